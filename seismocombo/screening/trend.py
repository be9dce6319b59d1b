"""A smooth, approximate median, about which outliers are found before they can bias the fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.parallel import run_tasks
from seismocombo.core.priors import Priors
from seismocombo.model.regional_terms import RegionalTerm, build_gaussian_basis, transform_predictor
from seismocombo.stats.outliers import compute_group_medians
from seismocombo.stats.random_effects.crossed_covariance import CrossedCovariance
from seismocombo.study.study import Study


def _build_basis(study: Study, priors: Priors) -> Floats:
    """Build functions (record, coefficient) at the records of `study`, too smooth to absorb an event term."""
    records = {name: study.scenarios[name] for name in ("mag", "rrup", "vs30")}
    basis_functions = [
        RegionalTerm((build_gaussian_basis(records, name, priors.trend_basis_width),)).evaluate(records)
        for name in records
    ]
    mag, distance = (transform_predictor(name, records[name]) for name in ("mag", "rrup"))
    interaction = np.tanh((mag - mag.mean()) / 2) * (distance - distance.mean())
    basis: Floats = np.ascontiguousarray(np.vstack([np.ones(len(mag)), interaction, *basis_functions]).T)
    return basis * (priors.max_regional_offset / 2)


@dataclass(frozen=True)
class _RidgeRegression:
    """The regression for the measures `imt_indices`, which the same records `rows` have.

    The coefficients are the residuals at `rows` times `gain` (row, coefficient).
    """

    imt_indices: list[int]
    rows: Ints
    gain: Floats

    @classmethod
    def from_basis(cls, basis: Floats, study: Study, imt_indices: list[int], priors: Priors) -> Self:
        """Build the generalised ridge regression on `basis` for `imt_indices` of `study`."""
        rows, (between, site, remaining) = study.find_recorded_rows(imt_indices[0]), priors.typical_variances
        factors = [(study.events[rows], np.sqrt(between)), (study.stations[rows], np.sqrt(site))]
        design = basis[rows]
        solved = CrossedCovariance(np.full(len(rows), 1 / remaining), factors).solve(design)
        gain = solved @ np.linalg.inv(design.T @ solved + np.eye(basis.shape[1]))
        return cls(imt_indices, rows, gain.astype(np.float32))


@dataclass(frozen=True)
class SmoothTrend:
    """The trend of the residuals from the pool. Arrays are (imt, record), with NaN where there is no value.

    They are in single precision, which is ample for screening and twice as fast.

    Attributes:
        pool_residuals: The ln intensities less the median of the candidates' ln medians.
        offsets: A robust first estimate of their trend.
        basis: The functions (record, coefficient) that refine it, scaled by their prior spread.
        regressions: The regressions on them.
    """

    pool_residuals: Floats
    offsets: Floats
    basis: Floats
    regressions: list[_RidgeRegression]

    @classmethod
    def from_study(cls, study: Study, priors: Priors, jobs: int) -> Self:
        """Prepare the trend at each recorded measure of `study`, on `jobs` threads."""
        pool_residuals, offsets = np.full((2, *study.ln_observed.shape), np.nan, np.float32)
        imts_by_mask: dict[bytes, list[int]] = {}
        for imt_index in study.recorded_imt_indices:
            imts_by_mask.setdefault(study.recorded[imt_index].tobytes(), []).append(imt_index)
            rows, pool_median = (
                study.find_recorded_rows(imt_index),
                _compute_pool_median(study.values.ln_median[imt_index]),
            )
            pool_residuals[imt_index] = study.ln_observed[imt_index] - pool_median
            offsets[imt_index, rows] = _estimate_offset(
                pool_residuals[imt_index, rows], study.events[rows], study.scenarios["mag"][rows], priors
            )

        basis = _build_basis(study, priors)

        def build_regression(imt_indices: list[int]) -> _RidgeRegression:
            return _RidgeRegression.from_basis(basis, study, imt_indices, priors)

        return cls(
            pool_residuals,
            offsets,
            basis.astype(np.float32),
            run_tasks(build_regression, imts_by_mask.values(), jobs, "Screening outliers"),
        )

    def fit_residuals(self, residuals: Floats) -> Floats:
        """Return the trend of `residuals`, which are `pool_residuals` with the outliers replaced."""
        centred = residuals - self.offsets
        coefficients = np.zeros((len(centred), self.basis.shape[1]), centred.dtype)
        for regression in self.regressions:
            values = centred[regression.imt_indices].take(regression.rows, axis=1)
            coefficients[regression.imt_indices] = values @ regression.gain
        fitted: Floats = self.offsets + coefficients @ self.basis.T
        return fitted


def _compute_pool_median(ln_medians: Floats) -> Floats:
    """Return the median of `ln_medians` (candidate, record) over the candidates that have the measure.

    Unlike the mean, it is unaffected by one extreme candidate.
    """
    ordered = np.ascontiguousarray(ln_medians.astype(np.float32)[np.isfinite(ln_medians[:, 0])].T)
    ordered.sort(axis=1)
    count = ordered.shape[1]
    median: Floats = (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2
    return median


def _estimate_offset(residuals: Floats, events: Ints, magnitudes: Floats, priors: Priors) -> Floats:
    """Estimate the offset of `residuals` at each record: that of the median earthquake, plus a slope.

    The slope is a Theil-Sen estimate over the `magnitudes` that are too small for most candidates.
    """
    by_event, counts = compute_group_medians(residuals, events, int(events.max()) + 1)
    deficit = np.maximum(priors.min_fitted_magnitude - magnitudes, 0.0)
    medians, event_deficit = (
        by_event[counts > 0],
        np.bincount(events, deficit)[counts > 0] / counts[counts > 0],
    )
    deficits, codes = np.unique(event_deficit.round(1), return_inverse=True)
    slope = 0.0
    if np.count_nonzero(deficits) >= priors.sufficient_earthquake_count:
        by_deficit = compute_group_medians(medians, codes, len(deficits))[0]
        first, second = np.triu_indices(len(deficits), 1)
        slope = np.median((by_deficit[second] - by_deficit[first]) / (deficits[second] - deficits[first]))
    intercept = compute_group_medians(medians - slope * event_deficit, np.zeros(len(medians), np.intp), 1)[0]
    offset: Floats = intercept + slope * deficit
    return offset
