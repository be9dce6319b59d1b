"""Monotonicity constraints on the tapered median ln Y = a + t A + (1 - t) q.

The directions are the `magnitude_trend` and `distance_trend` of the measure's `ImtType`. For two neighbouring
grid points, let D be the value at the point expected to be lower, minus that at the other. The constraint is

    D(t A + (1 - t) q) <= max_slope_share (max(0, max_k D(f_k)) - D(a))

So the median may go against the expected trend only where a candidate does. Along magnitude the limit is
tighter where the adjustment tapers off: see `_compute_limits`.
"""

import numpy as np
from scipy.linalg import block_diag

from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.imts import ImtType
from seismocombo.core.priors import Priors
from seismocombo.fitting.anchored.design import Design
from seismocombo.model.extrapolation import Extrapolation
from seismocombo.model.median import Median
from seismocombo.model.regional_terms import RegionalTerm, build_gaussian_basis
from seismocombo.model.support import Support
from seismocombo.stats.solvers.constraints import constrain_coefficients
from seismocombo.stats.solvers.ridge import Posterior
from seismocombo.study.scenario_grid import Grid
from seismocombo.study.study import Study


def fit_monotonic_median(
    study: Study,
    support: Support,
    prior_weights: Floats,
    design: Design,
    posteriors: list[Posterior],
    priors: Priors,
) -> Median:
    """Return the most probable median that satisfies the constraints on the whole grid of `study`.

    A large adjustment cannot taper off monotonically. To leave the fit among the records unchanged, a
    remainder q is fitted with theta. It is a product of Gaussian bases in M and L of width remainder_width.
    Its prior standard deviation is remainder_spread times the rms of A on the grid, weighted by t^4.

    The taper is t = g(d / taper_length), where d is the distance from `support` in magnitude units. Far from
    the records sigma_mu^2 is at least min_spread^2 + 2 pattern_spread^2 `study.same_sequence_probability`.

    Args:
        study: The study, for its grid and the candidates' values there.
        support: The extent of the records.
        prior_weights: The prior weights v (imt, candidate).
        design: The columns and the prior root R.
        posteriors: For each measure, the unconstrained posterior of u, where theta = R u.
        priors: The constants named here and in `_compute_limits`, and sufficient_earthquake_count.
    """
    grid, prior_root = study.grid.scenarios, design.build_prior_root()
    remainder_term = RegionalTerm(
        tuple(build_gaussian_basis(grid, name, priors.remainder_width) for name in ("mag", "rrup"))
    )
    remainders, adjustment_rms = (
        np.zeros((len(prior_weights), remainder_term.column_count)),
        np.zeros(len(prior_weights)),
    )
    extrapolation = Extrapolation(
        priors.taper_length,
        priors.ramp_length,
        # Beyond the records, the patterns of both a dominant sequence and its basin remain unresolved.
        float(np.sqrt(priors.min_spread**2 + 2 * priors.pattern_spread**2 * study.same_sequence_probability)),
        priors.far_parameter_spread,
        priors.sufficient_earthquake_count,
        remainder_term,
        remainders,
        adjustment_rms,
        priors.max_departure_sigmas,
    )
    tapers = extrapolation.compute_taper(
        support.with_neighbouring_periods(study.imts).compute_distance(grid, range(len(study.imts)))
    )
    basis, remainder_basis = design.layout.evaluate_basis(grid), remainder_term.evaluate(grid)
    imt_types = study.imt_types
    pairs_by_type = {imt_type: build_ordered_pairs(study.grid, imt_type) for imt_type in set(imt_types)}
    posterior_roots = np.array(
        [prior_root @ np.linalg.cholesky(posterior.covariance) for posterior in posteriors]
    )
    unconstrained = np.array([prior_root @ posterior.mean for posterior in posteriors])
    constrained = unconstrained.copy()
    for imt_index, (available, taper) in enumerate(zip(study.available, tapers, strict=True)):
        pairs = pairs_by_type[imt_types[imt_index]]
        ln_medians = np.where(available[:, None], study.grid_values.ln_median[imt_index], 0.0)
        taper_fraction = _compute_taper_fraction(grid["mag"], taper, support.get_range("mag")[1], priors)
        limits = (
            np.empty(0)
            if not pairs.size
            else _compute_limits(
                study.grid, pairs, ln_medians, design.anchor[imt_index], taper_fraction, priors
            )
        )
        components = design.loadings[imt_index].T @ ln_medians
        adjustment = basis.compute_adjustment(components, unconstrained[imt_index])
        adjustment_rms[imt_index] = np.sqrt(np.average(adjustment**2, weights=taper**4 + 1e-12))
        tapered = taper * adjustment
        if np.any(tapered[pairs[0]] - tapered[pairs[1]] > limits):
            remainder_sd = priors.remainder_spread * adjustment_rms[imt_index] / np.sqrt(np.pi)
            solution = constrain_coefficients(
                np.append(unconstrained[imt_index], np.zeros(remainder_term.column_count)),
                block_diag(posterior_roots[imt_index], remainder_sd * np.eye(remainder_term.column_count)),
                np.vstack([basis.build_design(components) * taper, remainder_basis * (1 - taper)]),
                pairs,
                np.maximum(limits, 0.0),
            )
            constrained[imt_index], remainders[imt_index] = np.split(solution, [-remainder_term.column_count])
    # The unconstrained fit is an alternative model, so its difference counts as structural uncertainty.
    structure_root = (unconstrained - constrained)[:, :, None]
    return Median(
        design.layout,
        prior_weights,
        design.anchor,
        design.loadings,
        constrained,
        posterior_roots,
        structure_root,
        extrapolation,
    )


def _compute_taper_fraction(
    magnitudes: Floats, taper: Floats, max_magnitude: float, priors: Priors
) -> Floats:
    """Return the fraction in [0, 1] to which the tighter limit applies at each grid point.

    It rises linearly as 1 - `taper` crosses taper_thresholds, or as `magnitudes` exceed `max_magnitude` (the
    largest recorded) by up to tolerated_gap. The regional terms decay from there on, before the taper starts.
    """
    magnitude_fraction = np.clip((magnitudes - max_magnitude) / priors.tolerated_gap, 0.0, 1.0)
    return np.maximum(np.interp(1 - taper, priors.taper_thresholds, (0.0, 1.0)), magnitude_fraction)


def _compute_limits(
    grid: Grid, pairs: Ints, ln_medians: Floats, anchor: Floats, taper_fraction: Floats, priors: Priors
) -> Floats:
    """Return the upper limit (pair,) on D(t A + (1 - t) q) for each of `pairs`.

    Along magnitude, as `taper_fraction` (point,) rises to 1, the module's limit falls linearly to at most

        max_magnitude_slope_share max(-D(a), saturated_slope delta M)

    So the median may follow a candidate against the trend among the records, but not where it tapers off.
    `ln_medians` (candidate, point) are f_k on `grid`, and `anchor` (candidate,) is w.
    """
    violations = ln_medians.take(pairs[0], axis=1) - ln_medians.take(pairs[1], axis=1)
    anchor_margins = -anchor @ violations
    limits: Floats = priors.max_slope_share * (violations.max(axis=0, initial=0.0) + anchor_margins)
    magnitude_steps = np.diff(grid.scenarios["mag"].reshape(grid.shape), axis=1).ravel()
    magnitude_pairs = slice(-len(magnitude_steps), None)
    tight_limits = priors.max_magnitude_slope_share * np.maximum(
        anchor_margins[magnitude_pairs], priors.saturated_slope * magnitude_steps
    )
    limits[magnitude_pairs] -= taper_fraction[pairs[:, magnitude_pairs]].max(axis=0) * np.maximum(
        limits[magnitude_pairs] - tight_limits, 0.0
    )
    return limits


def build_ordered_pairs(grid: Grid, imt_type: ImtType) -> Ints:
    """Return the indices (2, pair) of neighbouring points of `grid`, the one expected to be lower first.

    The order follows the trends of `imt_type`, and a type without them has no pairs. Pairs along distance
    precede those along magnitude.
    """
    if not (imt_type.distance_trend and imt_type.magnitude_trend):
        return np.empty((2, 0), np.intp)
    points = np.arange(np.prod(grid.shape)).reshape(grid.shape)
    # Each pair is in ascending order of its predictor, so a trend of -1 reverses it.
    distance_pairs = np.stack([points[:, :, :-1].ravel(), points[:, :, 1:].ravel()])
    magnitude_pairs = np.stack([points[:, :-1].ravel(), points[:, 1:].ravel()])
    return np.hstack(
        [distance_pairs[:: imt_type.distance_trend], magnitude_pairs[:: imt_type.magnitude_trend]]
    )
