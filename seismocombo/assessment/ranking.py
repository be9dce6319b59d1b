"""The ranking of candidates against records."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from seismocombo.assessment.candidate_scores import (
    EXPENSIVE_SCORES,
    MIN_EVENT_COUNT,
    RANKING_SCORES,
    convert_score_to_loss,
    parse_ranking_score,
    score_candidates,
)
from seismocombo.assessment.comparison import Comparison, iterate_comparisons
from seismocombo.assessment.selection.prior_weights import choose_candidates
from seismocombo.candidates import PoolLike
from seismocombo.core.arrays import Floats
from seismocombo.core.parallel import run_tasks
from seismocombo.model.candidate_sources import CandidatesLike
from seismocombo.model.recipe import Recipe
from seismocombo.records import RecordsLike
from seismocombo.screening.fitted_records import UNKNOWN_FIT_CODE, add_fitted_columns, prepare_scoring_study
from seismocombo.screening.outlier_screening import screen_records
from seismocombo.stats.sampling.group_bootstrap import compute_ranks
from seismocombo.stats.scoring.diversity import compute_group_diversity, compute_off_diagonal_means
from seismocombo.study.study import Study

_INTERVAL_QUANTILES = (0.05, 0.95)


def assess(
    records: RecordsLike,
    pool: CandidatesLike,
    imts: str | Iterable[str] | None = None,
    *,
    recipe: Recipe | None = None,
    rank_by: str = "llh",
    convert_components: bool = True,
    confirm_units: bool = False,
    include_fitted: bool = False,
    jobs: int = 1,
) -> pd.DataFrame:
    """Score and rank candidates: one row per measure and candidate that has it, the best first.

    At each measure all candidates are scored on the same records. The default score is LLH, the mean of -log2
    of the normal density of the ln residuals (Scherbaum and others 2009). Intervals (90%) and the stability
    of the ranks come from resampling earthquakes.

    Args:
        records: A table of records, or anything that `read_flatfile` takes.
        pool: The candidates, or anything that `load_candidates` takes.
        imts: The intensity measures, such as "PGA" or "SA(1.0)" (period in s). By default the recipe's, or
            else all that the records and the candidates share.
        recipe: Supplies the seed, the `[choice]` options and, unless `imts` is given, the measures.
        rank_by: The score that ranks: "llh", "multivariate_llh", "lh", "edr", "stochastic_area" or "error".
        convert_components: Convert the medians to the records' horizontal component. False compares them
            unconverted.
        confirm_units: Skip the unit check, which rejects intensities so far from the expected values that
            their unit is probably wrong.
        include_fitted: Also score the earthquakes that a composite in `pool` was fitted to. By default they
            are left out for every candidate.
        jobs: The number of threads; -1 for every core.

    Returns:
        A table with `candidate`, `imt`, `records`, `rank`, `mean_z`, `std_z`, `lh`, `llh` (bits), `edr` and
        the other columns that docs/assessment.md defines. With a composite in `pool`, `fitted_event_ids`
        lists the earthquakes of `records` that were in its fit, and `fitted_events_scored` counts those used.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> ranking = sc.assess(records, pool, "PGA")
        >>> ranking["rank"].tolist()
        [1.0, 2.0]
    """
    rank_by = parse_ranking_score(rank_by)
    recipe = recipe or Recipe()
    study = prepare_assessment_study(
        records, pool, imts, recipe, convert_components, confirm_units, include_fitted=include_fitted
    )
    for event in study.records.attrs["history"]:
        if event.get("code") == UNKNOWN_FIT_CODE:
            warnings.warn(f"{event['count']:,} {event['detail']}.", stacklevel=2)
    return assess_study(study, recipe, rank_by=rank_by, jobs=jobs)


def choose(records: RecordsLike, pool: PoolLike, recipe: Recipe | None = None) -> pd.DataFrame:
    """Select candidates by `recipe.choice` and compute their prior weights, without fitting a composite.

    Args:
        records: A table of records, or anything that `read_flatfile` takes.
        pool: The candidates, or anything that `load_candidates` takes.
        recipe: Supplies the measures and the `[choice]` options. Its stepwise method is that of Xu (2004),
            section 2.7.

    Returns:
        One row per candidate: whether it is kept, its prior weight and the reason.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> choice = sc.choose(records, pool, sc.Recipe(imts=["PGA"]))
        >>> sorted(choice["candidate"])
        ['BooreEtAl2014', 'ChiouYoungs2014']
    """
    recipe = recipe or Recipe()
    return compute_choice_table(prepare_assessment_study(records, pool, None, recipe, True, False), recipe)


def compute_choice_table(study: Study, recipe: Recipe) -> pd.DataFrame:
    """Compute the table of `choose` for `study`, after screening its records as a fit by `recipe` does."""
    return choose_candidates(screen_records(study, recipe).study, recipe)


def prepare_assessment_study(
    records: RecordsLike,
    pool: CandidatesLike | None,
    imts: str | Iterable[str] | None,
    recipe: Recipe,
    convert_components: bool,
    confirm_units: bool,
    *,
    include_fitted: bool = False,
) -> Study:
    """Prepare the study for the arguments of `assess`. `recipe` supplies the ranges, and `imts` if None."""
    return prepare_scoring_study(
        records,
        pool,
        recipe.imts if imts is None else imts,
        convert_components=convert_components,
        confirm_units=confirm_units or recipe.confirm_units,
        include_fitted=include_fitted,
        magnitudes=recipe.magnitudes,
        distances=recipe.distances,
    )


def assess_study(
    study: Study, recipe: Recipe | None = None, *, rank_by: str = "llh", jobs: int = 1
) -> pd.DataFrame:
    """Compute the table of `assess` for a prepared `study`."""
    rank_by = parse_ranking_score(rank_by)
    comparisons = iterate_comparisons(study, recipe or Recipe())
    # Each task works on a copy, so its cached arrays are freed when it ends.
    rankings = run_tasks(
        lambda comparison: _rank_at_imt(replace(comparison), rank_by), comparisons, jobs, "Scoring"
    )
    return add_fitted_columns(pd.concat(rankings, ignore_index=True), study.records)


def compute_overall_ranking(ranking: pd.DataFrame, rank_by: str = "llh") -> pd.DataFrame:
    """Rank the candidates of `ranking`, a table of `assess`, by their mean `rank_by` score.

    Only the measures that all candidates have count. The result is empty if there are none.
    """
    is_common = ranking.groupby("imt")["candidate"].transform("size") == ranking["candidate"].nunique()
    table = ranking[is_common].assign(first=ranking["rank"][is_common] == 1)
    overall = table.groupby("candidate", sort=False).agg(
        measures=("imt", "size"),
        **{rank_by: (rank_by, "mean")},
        mean_z=("mean_z", "mean"),
        std_z=("std_z", "mean"),
        mean_rank=("rank", "mean"),
        times_first=("first", "sum"),
    )
    return overall.sort_values(
        rank_by, key=partial(convert_score_to_loss, rank_by), kind="stable"
    ).reset_index()


def _rank_at_imt(comparison: Comparison, rank_by: str) -> pd.DataFrame:
    """Compute the rows of `assess` for one `comparison`, sorted by the score `rank_by`."""
    scores = score_candidates(comparison, rank_by)
    ranks = compute_ranks(convert_score_to_loss(rank_by, scores[rank_by]))
    point_estimates = {name: values[:, 0] for name, values in scores.items()}
    leading_columns = (
        "mean_z",
        "std_z",
        "lh",
        "llh",
        "llh_standardised",
        "edr",
        "stochastic_area",
        "multivariate_llh",
    )
    preference_model = comparison.preference_model
    columns = {
        "candidate": comparison.names,
        "imt": comparison.study.imts[comparison.imt_index],
        "records": len(comparison.rows),
        "events": comparison.bootstrap.group_count,
        "rank": ranks[:, 0],
        **{name: point_estimates[name] for name in leading_columns},
        **point_estimates,
        "llh_weight": _compute_llh_weights(point_estimates["llh"]),
        "measured_error": comparison.measured_error,
        "measured_error_sd": comparison.measured_error_sd,
        "diversity": compute_off_diagonal_means(preference_model.diversity),
        "group_diversity": compute_group_diversity(preference_model.diversity),
        "error_covariance": compute_off_diagonal_means(preference_model.covariance),
        "preference": preference_model.compute_scores(),
    }
    resampled_names = [
        name for name in ("mean_z", *RANKING_SCORES) if name == rank_by or name not in EXPENSIVE_SCORES
    ]
    intervals = _compute_interval_columns({name: scores[name] for name in resampled_names}, ranks)
    if comparison.bootstrap.group_count < MIN_EVENT_COUNT:
        intervals = {name: np.full_like(values, np.nan) for name, values in intervals.items()}
    return pd.DataFrame(columns | intervals).take(np.argsort(ranks[:, 0], kind="stable"))


def _compute_interval_columns(scores: dict[str, Floats], ranks: Floats) -> dict[str, Floats]:
    """Compute 90% intervals of `ranks` and `scores`, and the share of draws that rank each candidate first.

    Every array is shaped (candidate, 1 + draw), with the value on the records in column 0.
    """
    columns = {"first_share": np.where(np.isnan(ranks[:, 0]), np.nan, np.mean(ranks[:, 1:] == 1, axis=1))}
    for name, values in {"rank": ranks, **scores}.items():
        ordered = np.sort(values[:, 1:], axis=1)
        # NaN sorts last. A draw can lack a score that the records have: EDR needs three different records.
        last_finite = np.maximum(np.isfinite(ordered).sum(axis=1, keepdims=True) - 1, 0)
        limits = np.take_along_axis(
            ordered, np.rint(last_finite * _INTERVAL_QUANTILES).astype(np.intp), axis=1
        )
        # Resampling adds noise to a distance, so a near-perfect score can lie below all of its draws.
        columns[f"{name}_low"] = np.minimum(limits[:, 0], values[:, 0])
        columns[f"{name}_high"] = np.maximum(limits[:, 1], values[:, 0])
    return columns


def _compute_llh_weights(llh: Floats) -> Floats:
    """Return 2^-`llh`, normalised: the logic-tree weights of Scherbaum and others (2009)."""
    weights: Floats = np.exp2(np.fmin.reduce(llh) - llh)
    return weights / (np.nansum(weights) or np.nan)
