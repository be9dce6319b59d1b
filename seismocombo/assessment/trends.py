"""Slopes of residuals against magnitude, distance, depth and Vs30."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from seismocombo.assessment.partition import Partition
from seismocombo.core.arrays import Floats
from seismocombo.core.priors import PRIORS
from seismocombo.core.sphere import to_cartesian
from seismocombo.stats.random_effects.clustered_errors import Estimate, ResidualClusters
from seismocombo.stats.random_effects.mixed_effects import fit_crossed_effects, renumber_groups


@dataclass(frozen=True)
class Axis:
    """A predictor, with the scale on which trends in it are measured.

    Attributes:
        predictor: The column's name.
        unit: The unit of the scale. Slopes are per this unit.
        logarithmic: Whether the scale is the predictor's logarithm.
        bandwidth: The width of the kernel for localised errors, in `unit`.
        varies_by: The unit of independent observation for a slope: "event", "station", or None for a record.
    """

    predictor: str
    unit: str
    logarithmic: bool
    bandwidth: float
    varies_by: str | None

    def apply_scale(self, values: Floats) -> Floats:
        """Convert `values` to the scale. A logarithmic one floors them at 1, so zero distance is finite."""
        return np.log(np.maximum(values, 1.0)) if self.logarithmic else values

    def invert_scale(self, values: Floats) -> Floats:
        """Convert `values` from the scale back to the predictor's unit."""
        return np.exp(values) if self.logarithmic else values


AXES = (
    Axis("mag", "magnitude unit", False, 0.35, "event"),
    Axis("rrup", "ln km", True, 0.35, None),
    Axis("hypo_depth", "km", False, 4.0, "event"),
    Axis("vs30", "ln m/s", True, 0.2, "station"),
)


# The degrees of freedom that must remain after a slope is fitted, for its standard error to be meaningful.
_MIN_DEGREES_OF_FREEDOM = 2
# Site and path terms are correlated over tens of km, so the stations in a cube of this side form a cluster.
_CLUSTER_SIZE_KM = 40.0
# From this many earthquakes, approximate variances give nearly the same standard errors in half the time.
_APPROXIMATION_EVENT_COUNT = 100


def fit_trends(partition: Partition) -> dict[str, Estimate]:
    """Estimate the slope of `partition.total` along each of `AXES` that is identifiable, keyed by predictor.

    The slopes are fitted jointly, by generalised least squares with event terms. A regression on the
    estimated terms would be attenuated by their shrinkage. Station terms enter the standard errors only. In
    the fit they would make the distance slope depend on the spread of each station's sources, which in one
    sequence does not measure attenuation.
    """
    total, events, stations = partition.total, partition.events, renumber_groups(partition.stations)
    degrees_of_freedom = {
        "event": partition.event_count - 1,
        "station": int(stations.max()),
        None: len(total) - 1,
    }
    columns, fitted_axes = [np.ones(len(total))], []
    for axis in AXES:
        scaled_values = axis.apply_scale(partition.study.scenarios[axis.predictor][partition.rows])
        if min(
            degrees_of_freedom[axis.varies_by], degrees_of_freedom[None]
        ) > _MIN_DEGREES_OF_FREEDOM and _is_linearly_independent(columns, scaled_values):
            columns.append(scaled_values - scaled_values.mean())
            fitted_axes.append(axis)
            for level in {axis.varies_by, None}:
                degrees_of_freedom[level] -= 1
    design = np.column_stack(columns)
    fit = fit_crossed_effects(
        total,
        events,
        partition.stations,
        design,
        approximate=partition.event_count >= _APPROXIMATION_EVENT_COUNT,
    )
    clusters = build_error_structure(replace(partition, fit=fit))
    between, within = clusters.variances[0], sum(clusters.variances[1:])
    shrinkage = between / np.maximum(within + between * np.bincount(events), 1e-12)
    weighted_columns = np.array(
        [column - (shrinkage * np.bincount(events, column))[events] for column in columns]
    )
    weights = np.linalg.pinv(weighted_columns @ design) @ weighted_columns
    unexplained = total - design @ (weights @ total)
    return {
        axis.predictor: clusters.estimate_weighted_sum(
            slope_weights, total, unexplained, degrees_of_freedom[axis.varies_by]
        )
        for axis, slope_weights in zip(fitted_axes, weights[1:], strict=True)
    }


def build_trend_columns(slopes: Mapping[str, Estimate]) -> dict[str, float]:
    """Flatten `slopes` to each axis's slope, standard error and two-sided p-value, with NaN where absent."""
    columns = {}
    for name in (axis.predictor for axis in AXES):
        slope = slopes.get(name, Estimate(np.nan, np.nan, np.nan))
        columns[f"{name}_slope"], columns[f"{name}_slope_error"] = slope.value, slope.error
        columns[f"{name}_p_value"] = slope.p_value
    return columns


def build_error_structure(partition: Partition) -> ResidualClusters:
    """Group the rows of `partition` by earthquake, station and area, for clustered standard errors.

    A station without coordinates is an area of its own. The variances are shrunk toward typical values,
    since a few records may agree by chance.
    """
    stations, scenarios = renumber_groups(partition.stations), partition.study.scenarios
    areas = stations
    if "lon" in scenarios and "lat" in scenarios:
        cells = np.floor(
            to_cartesian(scenarios["lon"][partition.rows], scenarios["lat"][partition.rows])
            / _CLUSTER_SIZE_KM
        )
        keys = cells @ [1.0, 1e3, 1e6]
        areas = pd.factorize(np.where(np.isnan(keys), stations + 0.5, keys))[0]
    return ResidualClusters(partition.events, stations, areas, partition.estimate_variances(PRIORS))


def _is_linearly_independent(columns: list[Floats], values: Floats) -> bool:
    """Return whether `values` have a part that no linear combination of `columns` explains."""
    design = np.array(columns)
    unexplained = values - np.linalg.solve(design @ design.T, design @ values) @ design
    return bool(unexplained.std() > 1e-6)
