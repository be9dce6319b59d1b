"""Each candidate's error as a function of magnitude, distance, depth and Vs30."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from seismocombo.assessment.comparison import Comparison, iterate_comparisons
from seismocombo.assessment.ranking import prepare_assessment_study
from seismocombo.assessment.trends import AXES, Axis
from seismocombo.candidates import PoolLike
from seismocombo.model.recipe import Recipe
from seismocombo.records import RecordsLike
from seismocombo.stats.scoring.competence import compute_local_error
from seismocombo.study.study import Study

_POINT_COUNT = 25


def localised_errors(
    records: RecordsLike,
    pool: PoolLike,
    imts: str | Iterable[str] | None = None,
    *,
    recipe: Recipe | None = None,
    convert_components: bool = True,
    confirm_units: bool = False,
) -> pd.DataFrame:
    """Compute each candidate's `error` along magnitude, distance, depth and Vs30 (Xu 2004, equation 2.21).

    Args:
        records: A table of records, or anything that `read_flatfile` takes.
        pool: The candidates, or anything that `load_candidates` takes.
        imts: The intensity measures, such as "PGA" or "SA(1.0)" (period in s). By default the recipe's, or
            else all that the records and the candidates share.
        recipe: Supplies the seed, the `[choice]` options and, unless `imts` is given, the measures.
        convert_components: Convert the medians to the records' horizontal component. False compares them
            unconverted.
        confirm_units: Skip the unit check, which rejects intensities so far from the expected values that
            their unit is probably wrong.

    Returns:
        One row per measure, candidate, `predictor` and `value` (km for distance and depth, m/s for Vs30).
        `error` is the mean loss near that value, by default in ln units squared. `events` is the effective
        number of earthquakes in that mean.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> errors = sc.localised_errors(records, pool, "PGA")
        >>> sorted(set(errors["predictor"]))
        ['hypo_depth', 'mag', 'rrup', 'vs30']
    """
    recipe = recipe or Recipe()
    return compute_localised_errors(
        prepare_assessment_study(records, pool, imts, recipe, convert_components, confirm_units), recipe
    )


def compute_localised_errors(study: Study, recipe: Recipe) -> pd.DataFrame:
    """Compute the table of `localised_errors` for a prepared `study`."""
    tables = [
        _compute_axis_errors(comparison, axis)
        for comparison in iterate_comparisons(study, recipe)
        for axis in AXES
    ]
    return pd.concat(tables, ignore_index=True)


def _compute_axis_errors(comparison: Comparison, axis: Axis) -> pd.DataFrame:
    """Smooth the losses of `comparison` along `axis` with a Gaussian kernel, at evenly spaced points."""
    scaled_values = axis.apply_scale(comparison.study.scenarios[axis.predictor][comparison.rows])
    points = np.unique(np.linspace(scaled_values.min(), scaled_values.max(), _POINT_COUNT))
    losses, weights = (
        comparison.compute_loss(comparison.residuals),
        comparison.weights * comparison.bootstrap.group_count,
    )
    errors, effective_event_counts = compute_local_error(
        losses, scaled_values, points, axis.bandwidth, weights
    )
    columns = {"error": errors, "events": np.broadcast_to(effective_event_counts, errors.shape)}
    table = comparison.build_long_table("value", axis.invert_scale(points), columns)
    table.insert(2, "predictor", axis.predictor)
    return table
