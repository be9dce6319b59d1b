"""The composite's median and its epistemic uncertainty.

    ln Y = anchor(x) + taper(x) [ sum_r mu_r(R) (c_r + sum_j b_rj h_j(x)) + regional terms ]

The anchor and the components h_j are linear in the candidates' ln medians. Both recipes take this form: the
published one has a zero anchor, the candidates themselves as components, no regional terms and no taper.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.model.extrapolation import Z90, Extrapolation
from seismocombo.model.regional_terms import RegionalTerm, compute_row_products
from seismocombo.stats.regimes import Regimes


@dataclass(frozen=True)
class DesignLayout:
    """The columns of the design matrix: an intercept and the components per regime, then regional terms."""

    regimes: Regimes
    distance: str = "rrup"
    regional: tuple[RegionalTerm, ...] = ()

    @property
    def requires(self) -> frozenset[str]:
        return frozenset(
            {self.distance, *(factor.predictor for term in self.regional for factor in term.factors)}
        )

    def evaluate_basis(self, scenarios: Scenarios) -> "Basis":
        """Evaluate the regime weights and the regional terms at `scenarios`."""
        distance = scenarios[self.distance]
        regional = np.vstack(
            [np.empty((0, len(distance))), *(term.evaluate(scenarios) for term in self.regional)]
        )
        return Basis(self.regimes.compute_memberships(distance), regional)


@dataclass(frozen=True)
class Basis:
    """The parts of the design matrix that all intensity measures share: (regime or column, scenario)."""

    regime_weights: Floats
    regional: Floats

    def build_design(self, components: Floats) -> Floats:
        """Build one measure's design (column, scenario) from its `components` (component, scenario)."""
        return np.vstack(
            [compute_row_products(self.regime_weights, prepend_intercept(components)), self.regional]
        )

    def compute_adjustment(self, components: Floats, coefficients: Floats) -> Floats:
        """Compute `coefficients @ build_design(components)` without forming the design matrix."""
        regime_column_count = len(coefficients) - len(self.regional)
        regime_coefficients = coefficients[:regime_column_count].reshape(len(self.regime_weights), -1)
        by_regime = regime_coefficients[:, :1] + regime_coefficients[:, 1:] @ components
        regional = coefficients[regime_column_count:].astype(self.regional.dtype) @ self.regional
        total: Floats = np.sum(self.regime_weights * by_regime, axis=0) + regional
        return total

    def compute_untapered_median(
        self, candidates: Floats, anchor: Floats, loadings: Floats, coefficients: Floats
    ) -> Floats:
        """Compute one measure's anchor plus its full adjustment, in ln units.

        `candidates` (candidate, scenario) are ln medians, which must be zero for an absent candidate.
        """
        anchor_median: Floats = anchor @ candidates
        return anchor_median + self.compute_adjustment(loadings.T @ candidates, coefficients)


@dataclass(frozen=True)
class Median:
    """The coefficients of the median. A candidate that lacks a measure has zero weights for it.

    Attributes:
        layout: The columns of the design matrix.
        prior_weights: The candidates' prior weights (imt, candidate), which sum to one.
        anchor: The candidates' weights in the anchor (imt, candidate).
        loadings: The candidates' weights in each component (imt, candidate, component).
        coefficients: The adjustment's coefficients (imt, column).
        parameter_root: A matrix (imt, column, any) whose product with its transpose is the parameter part
            of the coefficients' covariance (Xu 2004, section 6.3).
        structure_root: The same for the structural part.
        extrapolation: The behaviour beyond the records; None in the published recipe.
    """

    layout: DesignLayout
    prior_weights: Floats
    anchor: Floats
    loadings: Floats
    coefficients: Floats
    parameter_root: Floats
    structure_root: Floats
    extrapolation: Extrapolation | None = None

    @cached_property
    def _triangular_roots(self) -> list[Floats]:
        """Upper triangular roots of the parameter covariance, which make sigma_mu cheaper to compute."""
        size = self.coefficients.shape[1]
        padded = (np.vstack([root.T, np.zeros((size, size))]) for root in self.parameter_root)
        return [np.ascontiguousarray(np.linalg.qr(root, mode="r")) for root in padded]

    def evaluate(
        self,
        imt_indices: Mapping[int, int],
        ln_medians: Floats,
        scenarios: Scenarios,
        extrapolation_distances: Floats,
        earthquake_counts: Floats | None,
    ) -> Iterator[tuple[int, dict[str, Floats]]]:
        """Yield each measure's index with its ln_median, sigma_mu and the two parts of sigma_mu.

        Args:
            imt_indices: Maps each requested row of `ln_medians` to its index among the fitted measures.
            ln_medians: The candidates' values (imt, candidate, scenario).
            scenarios: The predictors that the layout requires.
            extrapolation_distances: One row (scenario) for each item of `imt_indices`.
            earthquake_counts: The earthquakes recorded near each scenario, in the same shape. If None,
                only ln_median is computed, which is several times faster.
        """
        basis = self.layout.evaluate_basis(scenarios)
        far_columns = self.extrapolation.far_term.evaluate(scenarios) if self.extrapolation else None
        for row, (index, imt_index) in enumerate(imt_indices.items()):
            candidates = zero_absent_candidates(ln_medians[index], self.prior_weights[imt_index])
            anchor, components = self.anchor[imt_index] @ candidates, self.loadings[imt_index].T @ candidates
            adjustment = basis.compute_adjustment(components, self.coefficients[imt_index])
            distance, ln_median = extrapolation_distances[row], anchor + adjustment
            if self.extrapolation:
                taper = self.extrapolation.compute_taper(distance)
                far_adjustment = self.extrapolation.far_coefficients[imt_index] @ far_columns
                ln_median = anchor + far_adjustment * (1 - taper) + adjustment * taper
            if earthquake_counts is None:
                yield index, {"ln_median": ln_median}
                continue
            design = basis.build_design(components)
            parameter_variance = _sum_squares(_multiply_triangular(self._triangular_roots[imt_index], design))
            structure_variance = _sum_squares(self.structure_root[imt_index].T @ design)
            if self.extrapolation:
                epistemic_ramp = self.extrapolation.compute_epistemic_ramp(distance)
                min_variance = self.extrapolation.min_spread**2
                candidate_variance = self.prior_weights[imt_index] @ (candidates - anchor) ** 2
                spread_variance = np.maximum(candidate_variance, min_variance)
                # A linear fit's variance grows without bound, but that of the tapered median is bounded.
                parameter_variance = np.minimum(
                    parameter_variance,
                    2 * (1 - epistemic_ramp) * spread_variance
                    + epistemic_ramp * self.extrapolation.far_parameter_sd**2,
                )
                # The adjustment may still be valid here, so the 90% interval spans the part tapered away.
                taper_sd = (
                    (1 - taper)
                    * np.minimum(np.abs(adjustment), self.extrapolation.rms_adjustments[imt_index])
                    / Z90
                )
                structure_variance = np.maximum(
                    np.minimum(structure_variance, spread_variance) + taper_sd**2,
                    epistemic_ramp * spread_variance,
                )
                departure = ln_median - self.prior_weights[imt_index] @ candidates
                floor = self.extrapolation.compute_variance_floor(
                    earthquake_counts[row], candidate_variance, departure
                )
                parameter_variance = np.maximum(parameter_variance, floor - structure_variance)
            yield (
                index,
                {
                    "ln_median": ln_median,
                    "sigma_mu": np.sqrt(parameter_variance + structure_variance),
                    "sigma_mu_parameter": np.sqrt(parameter_variance),
                    "sigma_mu_structure": np.sqrt(structure_variance),
                },
            )

    def evaluate_untapered(self, imt_index: int, candidates: Floats, basis: Basis) -> Floats:
        """Compute only the untapered ln_median from the ln medians of `candidates` and their `basis`."""
        candidates = zero_absent_candidates(candidates, self.prior_weights[imt_index])
        return basis.compute_untapered_median(
            candidates, self.anchor[imt_index], self.loadings[imt_index], self.coefficients[imt_index]
        )

    def compute_effective_weights(self, imt_index: int, distances: Floats) -> Floats:
        """Compute the weights (candidate, distance) in the untapered median at `distances` (km)."""
        regimes, component_count = self.layout.regimes, self.loadings.shape[2]
        regime_coefficients = self.coefficients[imt_index, : regimes.count * (component_count + 1)].reshape(
            regimes.count, -1
        )
        by_regime = self.anchor[imt_index][:, None] + self.loadings[imt_index] @ regime_coefficients[:, 1:].T
        weights: Floats = by_regime @ regimes.compute_memberships(distances)
        return weights


def prepend_intercept(components: Floats) -> Floats:
    """Return the design of a single regime: a row of ones, then `components` (component, scenario)."""
    return np.vstack([np.ones(components.shape[1]), components])


def zero_absent_candidates(candidates: Floats, prior_weights: Floats) -> Floats:
    """Zero the rows of `candidates` that have no `prior_weights`, whose NaN would propagate through sums."""
    return candidates if prior_weights.all() else np.where(prior_weights[:, None] > 0, candidates, 0.0)


def _sum_squares(rows: Floats) -> Floats:
    total: Floats = np.einsum("ij,ij->j", rows, rows)
    return total


def _multiply_triangular(upper: Floats, design: Floats) -> Floats:
    """Compute `upper @ design`, skipping the lower left block of zeros."""
    half = len(upper) // 2
    product = np.empty_like(design)
    np.matmul(upper[:half], design, out=product[:half])
    np.matmul(upper[half:, half:], design[half:], out=product[half:])
    return product
