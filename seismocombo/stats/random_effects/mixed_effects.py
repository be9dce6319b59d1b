"""A linear model with two crossed random intercepts, fitted by restricted maximum likelihood (REML)."""

from dataclasses import dataclass

import numpy as np

from seismocombo.stats.arrays import Floats, Ints
from seismocombo.stats.random_effects.reml import MIN_VARIANCE_RATIO, RemlSystem, maximise_likelihood


@dataclass(frozen=True)
class CrossedFit:
    """The fit y = design @ coefficients + first_effects[first] + second_terms + remaining.

    Effects are best linear unbiased predictions, indexed by code. Their errors are standard errors of
    prediction, including the coefficients' uncertainty. An unused code has effect 0, and its error is the
    factor's standard deviation. `second_terms` is the second effect of each row, including rows coded -1.
    `estimable` holds, for each factor, whether the data identify its variance.
    """

    coefficients: Floats
    coefficient_errors: Floats
    first_sd: float
    second_sd: float
    residual_sd: float
    first_effects: Floats
    second_effects: Floats
    first_errors: Floats
    second_errors: Floats
    second_terms: Floats
    remaining: Floats
    estimable: tuple[bool, bool]


@dataclass(frozen=True)
class _FactorEstimates:
    """One factor's estimates, for its groups numbered without gaps."""

    sd: float
    effects: Floats
    errors: Floats

    def index_by_code(self, codes: Ints) -> tuple[Floats, Floats]:
        """Return the effects and errors indexed by the original `codes`, which may have gaps."""
        used = np.bincount(codes[codes >= 0]) > 0
        effects, errors = np.zeros(len(used)), np.full(len(used), self.sd)
        if self.sd > 0:
            effects[used], errors[used] = self.effects[: used.sum()], self.errors[: used.sum()]
        return effects, errors


def fit_crossed_effects(
    y: Floats, first: Ints, second: Ints, design: Floats | None = None, *, approximate: bool = False
) -> CrossedFit:
    """Fit y = X b + a[first] + c[second] + e, with a, c and e independent and normal, by REML.

    The codes `first` and `second` start at 0; a row coded -1 forms its own group. X is `design` (row,
    column), an intercept by default. A factor whose variance is not identifiable (one group, or no group
    with two rows) gets standard deviation 0, and its scatter remains in the coefficients or the residual.
    Time is linear in the rows and in the larger number of groups, and cubic in the smaller. With
    `approximate`, the fit stops at the initial estimate of the variances, which is accurate enough for
    weights.
    """
    basis, to_coefficients = _compute_orthonormal_basis(np.ones((len(y), 1)) if design is None else design)
    fixed = basis.T @ y
    centred = y - basis @ fixed
    groups = [renumber_groups(first), renumber_groups(second)]
    estimable = _is_estimable(groups[0], basis), _is_estimable(groups[1], basis)
    # A factor that is not estimable becomes one group, which keeps the dense system small.
    groups = [codes * is_estimable for codes, is_estimable in zip(groups, estimable, strict=True)]
    if len(y) > basis.shape[1] and centred @ centred > 1e-24 * (y @ y):
        factors, variance, shift, covariance = _estimate_components(
            centred, groups, estimable, basis, approximate
        )
    else:
        factors = [_FactorEstimates(0.0, np.zeros(len(y)), np.zeros(len(y)))] * 2
        variance, shift, covariance = 0.0, np.zeros_like(fixed), np.zeros((len(fixed), len(fixed)))
    first_effects, first_errors = factors[0].index_by_code(first)
    second_effects, second_errors = factors[1].index_by_code(second)
    second_terms = factors[1].effects[groups[1]]
    return CrossedFit(
        coefficients=to_coefficients @ (fixed + shift),
        coefficient_errors=np.sqrt(np.diag(to_coefficients @ covariance @ to_coefficients.T)),
        first_sd=factors[0].sd,
        second_sd=factors[1].sd,
        residual_sd=float(np.sqrt(variance)),
        first_effects=first_effects,
        second_effects=second_effects,
        first_errors=first_errors,
        second_errors=second_errors,
        second_terms=second_terms,
        remaining=centred - basis @ shift - factors[0].effects[groups[0]] - second_terms,
        estimable=estimable,
    )


def _compute_orthonormal_basis(design: Floats) -> tuple[Floats, Floats]:
    """Compute an orthonormal basis of the columns of `design`, and the map from it to coefficients."""
    left, singular, right = np.linalg.svd(design, full_matrices=False)
    spanned = singular > 1e-10 * singular[0]
    return left[:, spanned], right[spanned].T / singular[spanned]


def renumber_groups(codes: Ints) -> Ints:
    """Renumber `codes` from 0 without gaps, in order. Each row coded -1 gets a new group after the others."""
    has_group = codes >= 0
    used = np.bincount(codes[has_group]) > 0
    groups = np.empty(len(codes), dtype=np.intp)
    groups[has_group] = (np.cumsum(used) - 1)[codes[has_group]]
    groups[~has_group] = used.sum() + np.arange(np.sum(~has_group))
    return groups


def _is_estimable(groups: Ints, basis: Floats) -> bool:
    """Return whether the factor `groups` is distinguishable from the residual and the fixed terms `basis`."""
    explained = sum(np.sum(np.bincount(groups, column) ** 2) for column in basis.T)
    return bool(groups.max() + 1 < len(groups) and explained < len(groups) * (1 - 1e-9))


def _estimate_components(
    y: Floats, groups: list[Ints], estimable: tuple[bool, bool], basis: Floats, approximate: bool
) -> tuple[list[_FactorEstimates], float, Floats, Floats]:
    """Estimate both factors `groups`, the residual variance, and the terms `basis` with their covariance."""
    order = 1 if groups[0].max() <= groups[1].max() else -1
    smaller_factor, larger_factor = groups[::order]
    solution = maximise_likelihood(
        RemlSystem(y, smaller_factor, larger_factor, basis), np.array(estimable[::order]), approximate
    )
    dense_group_count = smaller_factor.max() + 1
    parts = [
        (solution.dense_effects[:dense_group_count], solution.dense_variances[:dense_group_count]),
        (solution.absorbed_effects, solution.absorbed_variances),
    ]
    factors = [
        _FactorEstimates(
            float(np.sqrt(ratio * solution.variance)), effects, np.sqrt(variances * solution.variance)
        )
        if ratio > 2 * MIN_VARIANCE_RATIO
        else _FactorEstimates(0.0, np.zeros_like(effects), np.zeros_like(effects))
        for ratio, (effects, variances) in zip(solution.ratios, parts, strict=True)
    ]
    return (
        factors[::order],
        solution.variance,
        solution.dense_effects[dense_group_count:],
        solution.variance * solution.fixed_covariance,
    )
