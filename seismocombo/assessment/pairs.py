"""Pairwise comparison of candidates."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from seismocombo.assessment.candidate_scores import (
    MIN_EVENT_COUNT,
    convert_score_to_loss,
    parse_ranking_score,
    score_candidates,
)
from seismocombo.assessment.comparison import Comparison, iterate_comparisons
from seismocombo.assessment.ranking import prepare_assessment_study
from seismocombo.candidates import PoolLike
from seismocombo.model.recipe import Recipe
from seismocombo.records import RecordsLike
from seismocombo.stats.sampling.group_bootstrap import compute_distinctness
from seismocombo.stats.scoring.diversity import compute_correlation
from seismocombo.study.study import Study


def compare_pairs(
    records: RecordsLike,
    pool: PoolLike,
    imts: str | Iterable[str] | None = None,
    *,
    recipe: Recipe | None = None,
    rank_by: str = "llh",
    convert_components: bool = True,
    confirm_units: bool = False,
) -> pd.DataFrame:
    """Compute the similarity of each pair of candidates, and how consistently one scores better.

    Args:
        records: A table of records, or anything that `read_flatfile` takes.
        pool: The candidates, or anything that `load_candidates` takes.
        imts: The intensity measures, such as "PGA" or "SA(1.0)" (period in s). By default the recipe's, or
            else all that the records and the candidates share.
        recipe: Supplies the seed, the `[choice]` options and, unless `imts` is given, the measures.
        rank_by: The score that `distinctness` compares, as in `assess`.
        convert_components: Convert the medians to the records' horizontal component. False compares them
            unconverted.
        confirm_units: Skip the unit check, which rejects intensities so far from the expected values that
            their unit is probably wrong.

    Returns:
        One row per measure and ordered pair of candidates (`candidate`, `other`). `correlation`,
        `dissimilarity` and `diversity` (Xu 2004, equations 2.25, 2.27 and 2.30) compare the ln medians over a
        grid of hazard scenarios. `error_covariance` (2.31; ln units squared) is that of their residuals.
        `distinctness` is in [-1, 1], and is 1 if `candidate` scores better in every bootstrap draw.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> pairs = sc.compare_pairs(records, pool, "PGA")
        >>> table = pairs.pivot(index="candidate", columns="other", values="correlation")
    """
    recipe = recipe or Recipe()
    study = prepare_assessment_study(records, pool, imts, recipe, convert_components, confirm_units)
    return compute_pair_table(study, recipe, rank_by)


def compute_pair_table(study: Study, recipe: Recipe, rank_by: str = "llh") -> pd.DataFrame:
    """Compute the table of `compare_pairs` for a prepared `study`."""
    rank_by = parse_ranking_score(rank_by)
    return pd.concat(
        [_compare_pairs_at_imt(comparison, rank_by) for comparison in iterate_comparisons(study, recipe)],
        ignore_index=True,
    )


def _compare_pairs_at_imt(comparison: Comparison, rank_by: str) -> pd.DataFrame:
    """Compute the rows of `compare_pairs` for one `comparison`, with distinctness by the score `rank_by`."""
    distinctness = compute_distinctness(
        convert_score_to_loss(rank_by, score_candidates(comparison, rank_by)[rank_by])[:, 1:]
    )
    columns = {
        "correlation": compute_correlation(comparison.grid_ln_medians),
        "dissimilarity": comparison.dissimilarity,
        "diversity": comparison.preference_model.diversity,
        "error_covariance": comparison.preference_model.covariance,
        "distinctness": distinctness
        if comparison.bootstrap.group_count >= MIN_EVENT_COUNT
        else distinctness * np.nan,
    }
    return comparison.build_long_table("other", comparison.names, columns)
