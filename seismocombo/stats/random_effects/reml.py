"""The restricted likelihood of two crossed random factors, and its maximum.

With g the factors' variances as ratios to the residual variance, H = I + g1 Z1 Z1' + g2 Z2 Z2' and P the
projection H^-1 - H^-1 X (X' H^-1 X)^-1 X' H^-1, the profiled deviance is

    (n - p) ln(y' P y) + ln |H| + ln |X' H^-1 X|.

The second factor, which should be the one with more groups, is absorbed (eliminated in closed form). One
dense system in M = [Z1, X] remains, and is built from group sums only. The optimiser takes Newton steps, with
the average information (Gilmour, Thompson and Cullis 1995) as the Hessian.

Rows have equal weight. For given variances and weighted rows, see `crossed_covariance`.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from seismocombo.stats.arrays import Bools, Floats, Ints
from seismocombo.stats.random_effects.incidence import build_incidence

# Bounds of a variance ratio, within which the system is well conditioned. The lower bound represents zero.
MIN_VARIANCE_RATIO = 1e-9
_MAX_VARIANCE_RATIO = 1e6
# A decrease in deviance of this size changes an estimate by 1% of its standard error.
_TOLERANCE = 1e-4
_MAX_ITERATIONS = 100


@dataclass(frozen=True)
class RemlSolution:
    """The model at the variance `ratios`. `*_variances` are error variances, in units of `variance`."""

    ratios: Floats
    deviance: float
    gradient: Floats
    information: Floats
    variance: float
    dense_effects: Floats
    dense_variances: Floats
    fixed_covariance: Floats
    absorbed_effects: Floats
    absorbed_variances: Floats


class RemlSystem:
    """The sufficient statistics of `y` for the factors `first` and `second`, whose codes have no gaps.

    `basis` holds the fixed terms. It must be orthonormal, and orthogonal to `y`.
    """

    def __init__(self, y: Floats, first: Ints, second: Ints, basis: Floats) -> None:
        self.counts = np.bincount(first).astype(float), np.bincount(second).astype(float)
        self._first_group_count = len(self.counts[0])
        self._degrees_of_freedom = len(y) - basis.shape[1]
        self._crossings = sparse.csr_array((np.ones(len(y)), (first, second)))
        self._first_basis, second_basis = (
            np.array([np.bincount(codes, column) for column in basis.T]) for codes in (first, second)
        )
        self._incidence_matrix = sparse.vstack(
            [self._crossings, sparse.csr_array(second_basis)], format="csr"
        ).tocsc()
        self._incidence = build_incidence(self._incidence_matrix)
        self._dense_diagonal = np.concatenate([self.counts[0], np.ones(basis.shape[1])])
        self._dense_sums = np.concatenate([np.bincount(first, y), np.zeros(basis.shape[1])])
        self._absorbed_sums = np.bincount(second, y)
        self._sum_of_squares = float(y @ y)

    def estimate_initial_ratios(self) -> Floats:
        """Estimate the variance ratios by a few backfitting sweeps that ignore the effects' correlation."""
        sums = self._dense_sums[: self._first_group_count], self._absorbed_sums
        crossings = self._crossings, self._crossings.T
        ratios, effects = np.ones(2), [np.zeros(len(count)) for count in self.counts]
        for _ in range(8):
            shrinkages = [ratio * n / (1 + ratio * n) for ratio, n in zip(ratios, self.counts, strict=True)]
            for k in (0, 1):
                effects[k] = shrinkages[k] * (sums[k] - crossings[k] @ effects[1 - k]) / self.counts[k]
            residual_squares = self._sum_of_squares - effects[0] @ sums[0] - effects[1] @ sums[1]
            variance = max(residual_squares, 1e-3 * self._sum_of_squares) / self._degrees_of_freedom
            effect_variances = [
                effect.var() / shrinkage.mean() for effect, shrinkage in zip(effects, shrinkages, strict=True)
            ]
            ratios = np.clip(np.array(effect_variances) / variance, 1e-2, 1e2)
        return ratios

    def solve(self, ratios: Floats) -> RemlSolution:
        """Compute the effects, the deviance and its derivatives at the variance `ratios`."""
        group_count, counts = self._first_group_count, self.counts[1]
        unexplained_fractions = 1 / (1 + ratios[1] * counts)
        absorbed_variances = ratios[1] * unexplained_fractions
        lower, log_determinant = self._invert_dense_system(ratios[0], absorbed_variances)
        diagonal = 2 * lower.diagonal()
        forms = self._incidence.compute_quadratic_forms(lower)

        reduced = self._dense_sums - self._incidence_matrix @ (absorbed_variances * self._absorbed_sums)
        dense = lower @ reduced + reduced @ lower
        second_scores = unexplained_fractions * (self._absorbed_sums - dense @ self._incidence_matrix)
        scores = dense[:group_count] / ratios[0], second_scores
        residual_squares = (
            self._sum_of_squares - absorbed_variances @ self._absorbed_sums**2 - reduced @ dense
        )
        residual_squares = max(residual_squares, 1e-12 * self._sum_of_squares)

        squared_norms = np.array([score @ score for score in scores])
        first_trace = np.sum(1 - diagonal[:group_count] / ratios[0]) / ratios[0]
        traces = np.array([first_trace, counts @ unexplained_fractions - unexplained_fractions**2 @ forms])
        precision = self._degrees_of_freedom / residual_squares
        fixed = lower[group_count:, group_count:]
        return RemlSolution(
            ratios=ratios,
            deviance=self._degrees_of_freedom * np.log(residual_squares)
            - np.log(unexplained_fractions).sum()
            + log_determinant,
            gradient=traces - precision * squared_norms,
            information=precision
            * (
                self._project_variates(scores, absorbed_variances, lower)
                - np.outer(squared_norms, squared_norms) / residual_squares
            ),
            variance=1 / precision,
            dense_effects=dense,
            dense_variances=diagonal,
            fixed_covariance=fixed + fixed.T,
            absorbed_effects=ratios[1] * second_scores,
            absorbed_variances=absorbed_variances + absorbed_variances**2 * forms,
        )

    def _invert_dense_system(self, ratio: float, absorbed_variances: Floats) -> tuple[Floats, float]:
        """Invert the dense system at the first factor's `ratio`, and compute its log determinant.

        `absorbed_variances` are those of the second factor's effects, given the dense effects. The inverse is
        returned as a lower triangle with a halved diagonal.
        """
        group_count = self._first_group_count
        system = self._incidence.compute_gram(absorbed_variances)
        np.negative(system, out=system)
        diagonal = np.diag_indices_from(system)
        system[diagonal] += self._dense_diagonal + (np.arange(len(system)) < group_count) / ratio
        system[group_count:, :group_count] += self._first_basis
        # The transpose is in Fortran order, so LAPACK works in place.
        factor, status = lapack.dpotrf(system.T, overwrite_a=True)
        if status:
            raise np.linalg.LinAlgError("The mixed-effects system is not positive definite.")
        log_determinant = 2 * np.log(factor.diagonal()).sum() + group_count * np.log(ratio)
        lower = lapack.dpotri(factor, overwrite_c=True)[0].T
        lower[diagonal] /= 2
        return lower, log_determinant

    def _project_variates(
        self, scores: tuple[Floats, Floats], absorbed_variances: Floats, lower: Floats
    ) -> Floats:
        """Compute v' P v (2, 2) for the working variates v = Z Z' P y, where `scores` holds each Z' P y."""
        first, second = scores
        absorbed = np.column_stack([first @ self._crossings, self.counts[1] * second])
        dense_sums = np.concatenate([self.counts[0] * first, self._first_basis @ first])
        reduced = np.column_stack([dense_sums, self._incidence_matrix @ second]) - self._incidence_matrix @ (
            absorbed_variances[:, None] * absorbed
        )
        cross_product = absorbed[:, 0] @ second
        gram = np.array(
            [[self.counts[0] @ first**2, cross_product], [cross_product, self.counts[1] @ second**2]]
        )
        half = reduced.T @ (lower @ reduced)
        projected: Floats = gram - absorbed.T @ (absorbed_variances[:, None] * absorbed) - half - half.T
        return projected


def maximise_likelihood(system: RemlSystem, is_free: Bools, approximate: bool = False) -> RemlSolution:
    """Find the REML solution of `system`, or only its initial estimate if `approximate`.

    A factor for which `is_free` is false is fixed at zero variance.
    """
    best = system.solve(np.where(is_free, system.estimate_initial_ratios(), MIN_VARIANCE_RATIO))
    max_group_sizes = np.array([count.max() for count in system.counts])
    for _ in range(0 if approximate else _MAX_ITERATIONS):
        step = _compute_newton_step(best, is_free, max_group_sizes)
        while True:
            if -best.gradient @ step < _TOLERANCE:
                return best
            trial = system.solve(np.maximum(best.ratios + step, MIN_VARIANCE_RATIO))
            if trial.deviance < best.deviance:
                break
            step = step / 3
        best = trial
    return best


def _compute_newton_step(solution: RemlSolution, is_free: Bools, max_group_sizes: Floats) -> Floats:
    """Compute a descent step from `solution`.

    It changes no ratio by more than a factor of 10, except to and from a negligible value.
    """
    negligible = solution.ratios * max_group_sizes < 0.1
    low = np.where(negligible, MIN_VARIANCE_RATIO, solution.ratios / 10) - solution.ratios
    high = np.minimum(10 * solution.ratios + 1 / max_group_sizes, _MAX_VARIANCE_RATIO) - solution.ratios
    low, high = low * is_free, high * is_free
    # The ridge keeps the step finite when the data cannot distinguish the two factors.
    curvature = np.abs(solution.information.diagonal()) * (1 + 1e-6) + 1e-12
    coupling = solution.information[0, 1]
    unconstrained_step = np.linalg.solve(
        [[curvature[0], coupling], [coupling, curvature[1]]], -solution.gradient
    )
    steps = [np.clip(unconstrained_step, low, high)]
    # If the unconstrained minimum is outside the bounds, the constrained one is on one of the four edges.
    for fixed_index in (0, 1):
        for bound in (low[fixed_index], high[fixed_index]):
            step = np.full(
                2, -(solution.gradient[1 - fixed_index] + coupling * bound) / curvature[1 - fixed_index]
            )
            step[fixed_index] = bound
            steps.append(np.clip(step, low, high))
    return min(
        steps,
        key=lambda step_candidate: float(
            solution.gradient @ step_candidate
            + curvature @ step_candidate**2 / 2
            + coupling * step_candidate[0] * step_candidate[1]
        ),
    )
