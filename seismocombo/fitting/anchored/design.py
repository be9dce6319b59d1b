"""The design matrix X of the adjustment A = X theta, and the prior covariance P of theta.

The columns of X are, for each regime r in turn, mu_r and mu_r h_j for every component j; and then the basis
functions B_l of each regional term. The fit works with standardised coefficients u, where theta = R u,
R R' = P, and the prior of u is standard normal.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.priors import Priors
from seismocombo.fitting.anchored.record_weights import WeightedSample
from seismocombo.model.median import Basis, DesignLayout, prepend_intercept, zero_absent_candidates
from seismocombo.model.regional_terms import RegionalTerm, build_gaussian_basis, compute_row_products
from seismocombo.stats.regimes import Regimes
from seismocombo.stats.solvers.ridge import Posterior, solve_ridge

_BLOCK_SIZE = 2048
# Above this count, single precision halves the time of X' Omega^-1 X. It changes a ln median by about 1e-5.
_MAX_FLOAT64_RECORD_COUNT = 8192
# Smaller values would make subnormal products in single precision, which are many times slower.
_MIN_BASIS_VALUE = 1e-9


def build_regional_terms(records: Scenarios, priors: Priors) -> tuple[tuple[RegionalTerm, ...], Floats]:
    """Build the regional terms over the range of `records`, and the prior spread of each of their columns.

    A term is a basis g((x - centre) / width) in one predictor x, with centres one width apart, or the product
    of two such bases. The widths are basis_width and joint_basis_width. The columns are scaled so that a
    whole term has the prior standard deviation regional_spread (one predictor) or joint_spread (two).
    """
    single_width, joint_width = priors.basis_width, priors.joint_basis_width
    term_widths = [
        {"rrup": single_width},
        {"mag": joint_width, "rrup": joint_width},
        {"vs30": single_width},
        # The effect of depth decreases with rupture size, so it must not carry over between magnitudes.
        {"mag": joint_width, "hypo_depth": single_width},
    ]
    terms = tuple(
        RegionalTerm(tuple(build_gaussian_basis(records, name, width) for name, width in widths.items()))
        for widths in term_widths
    )
    # The squares of basis functions one width apart sum to sqrt(pi).
    spreads = [priors.regional_spread, priors.joint_spread]
    column_spreads = [spreads[len(widths) - 1] * np.pi ** (-len(widths) / 4) for widths in term_widths]
    return terms, np.repeat(column_spreads, [term.column_count for term in terms])


@dataclass(frozen=True)
class NormalEquations:
    """The sufficient statistics of one intensity measure for generalised least squares.

    Attributes:
        gram: X' Omega^-1 X, shaped (column, column).
        moment: X' Omega^-1 (y - a), shaped (column,).
        station_covariance: The covariance (column, column) that `moment` has in addition to `gram`, because
            Omega treats most of a station's variance as independent between its records.
    """

    gram: Floats
    moment: Floats
    station_covariance: Floats


@dataclass(frozen=True)
class Design:
    """The columns of X, and the prior on their coefficients. All intensity measures share the prior.

    Attributes:
        layout: The regimes and the regional terms.
        anchor: The anchor weights w (imt, candidate).
        loadings: The components as combinations of the candidates, shaped (imt, candidate, component).
        spreads: The prior spreads (1 + component,) of the global constant and component coefficients.
        step_spreads: The prior spreads (1 + component,) of their change at a boundary.
        correlation_root: A root (1 + component, 1 + component) of the prior correlation of both.
        regional_spreads: The prior spread of each regional column's coefficient.
        step_weights: For each boundary, the factor eta in [0, 1] on its step.
    """

    layout: DesignLayout
    anchor: Floats
    loadings: Floats
    spreads: Floats
    step_spreads: Floats
    correlation_root: Floats
    regional_spreads: Floats
    step_weights: tuple[float, ...] = ()

    def with_boundary(self, edge: tuple[float, float], step_weight: float) -> Self:
        """Return a copy with a new transition `edge` (start, end in km); eta is `step_weight`."""
        regimes = self.layout.regimes
        edges, step_weights = zip(
            *sorted([*zip(regimes.edges, self.step_weights, strict=True), (edge, step_weight)]), strict=True
        )
        return replace(
            self,
            layout=replace(self.layout, regimes=Regimes(edges, regimes.shape)),
            step_weights=step_weights,
        )

    @property
    def step_root(self) -> Floats:
        """A root (1 + component, 1 + component) of the prior covariance of a step with eta = 1."""
        return self.step_spreads[:, None] * self.correlation_root

    def build_prior_root(self) -> Floats:
        """Build R (column, standardised coefficient), such that theta = R u for standard normal u.

        A regime's coefficient is a global one, plus eta / 2 times the step of each nearer boundary, minus
        that of each further one. This shrinks the local models toward the global model.
        """
        regime_count = self.layout.regimes.count
        global_root = np.tile(self.spreads[:, None] * self.correlation_root, (regime_count, 1))
        step_factors = (np.tri(regime_count, regime_count - 1, k=-1) - 0.5) * self.step_weights
        root: Floats = block_diag(
            np.hstack([global_root, np.kron(step_factors, self.step_root)]), np.diag(self.regional_spreads)
        )
        return root

    def build_basis(self, records: Scenarios) -> Basis:
        """Evaluate mu_r and B_l at `records`.

        B_l is contiguous by record in memory, since each measure gathers its own rows.
        """
        record_count = len(records["mag"])
        dtype = np.float32 if record_count > _MAX_FLOAT64_RECORD_COUNT else np.float64
        regional: Floats = np.empty((record_count, len(self.regional_spreads)), dtype).T
        for start in range(0, regional.shape[1], _BLOCK_SIZE):
            rows = slice(start, start + _BLOCK_SIZE)
            regional[:, rows] = self.layout.evaluate_basis(
                {name: records[name][rows] for name in self.layout.requires}
            ).regional
        regional[regional < _MIN_BASIS_VALUE] = 0.0
        return Basis(self.layout.regimes.compute_memberships(records[self.layout.distance]), regional)

    def build_augmented_matrix(
        self, sample: WeightedSample, basis: Basis, row_slice: slice = slice(None)
    ) -> Floats:
        """Build [X, y - a], shaped (row, column + 1), for `row_slice` of the rows of `sample`.

        `basis` covers all the records of the study.
        """
        imt_index, rows = sample.imt_index, sample.rows[row_slice]
        ln_medians = zero_absent_candidates(
            sample.study.values.ln_median[imt_index].take(rows, axis=1), self.anchor[imt_index]
        )
        target = sample.study.ln_observed[imt_index, rows] - self.anchor[imt_index] @ ln_medians
        local_columns = prepend_intercept(self.loadings[imt_index].T @ ln_medians)
        regime_columns = compute_row_products(basis.regime_weights.take(rows, axis=1), local_columns)
        return np.hstack(
            [regime_columns.T, basis.regional.T.take(rows, axis=0), target[:, None]],
            dtype=basis.regional.dtype,
        )

    def compute_normal_equations(self, sample: WeightedSample, basis: Basis) -> NormalEquations:
        """Compute the normal equations of `sample`. They are zero if it has no rows.

            station_covariance = sum_s (1 / psi - 1) (1 - 1 / n_s) p_s p_s'

        Station s has n_s rows, marked by z_s, and p_s = X' Omega^-1 z_s times its standard deviation in
        Omega. Psi is `sample.correlated_site_share`, and `basis` covers all the records of the study.
        """
        if not len(sample.rows):
            zeros = np.zeros((len(self.build_prior_root()),) * 2)
            return NormalEquations(zeros, zeros[0], zeros)
        augmented_gram, station_effects = sample.covariance.compute_gram_and_effects(
            partial(self.build_augmented_matrix, sample, basis)
        )
        # Omega already has the share psi of a station's variance, and one record's worth of the rest.
        unmodelled_ratio = (1 / sample.correlated_site_share - 1) * (1 - 1 / sample.covariance.second_counts)
        scaled_effects = station_effects[:, :-1] * np.sqrt(unmodelled_ratio)[:, None]
        return NormalEquations(
            augmented_gram[:-1, :-1], augmented_gram[:-1, -1], scaled_effects.T @ scaled_effects
        )

    def compute_residuals(self, sample: WeightedSample, basis: Basis, coefficients: Floats) -> Floats:
        """Return y - a - X theta at the rows of `sample`, where theta is `coefficients` (column,)."""
        imt_index, study = sample.imt_index, sample.study
        ln_medians = zero_absent_candidates(study.values.ln_median[imt_index], self.anchor[imt_index])
        fitted = basis.compute_untapered_median(
            ln_medians, self.anchor[imt_index], self.loadings[imt_index], coefficients
        )
        residuals: Floats = sample.observed - fitted[sample.rows]
        return residuals


def fit_standardised_coefficients(prior_root: Floats, equations: NormalEquations) -> Posterior:
    """Return the posterior of u, where theta = `prior_root` u, from one measure's `equations`.

    covariance = (R' X' Omega^-1 X R + I)^-1,   mean = covariance R' X' Omega^-1 (y - a)
    """
    return solve_ridge(prior_root.T @ equations.gram @ prior_root, prior_root.T @ equations.moment, 1.0)
