"""Empirical-Bayes scaling of the prior P: the default recipe's form of fuzzy selection (Xu 2004, 4.3)."""

from dataclasses import replace

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.priors import Priors
from seismocombo.fitting.anchored.design import Design, NormalEquations, fit_standardised_coefficients
from seismocombo.fitting.anchored.record_weights import WeightedSample
from seismocombo.stats.solvers.ridge import Posterior

_ITERATION_COUNT = 5


def estimate_offset_spread(samples: list[WeightedSample], prior_weights: Floats, priors: Priors) -> float:
    """Estimate s_c, the prior spread of the constant, in ln units.

        s_c^2 = regional_spread^2 + max(0, o^2 - offset_sigmas^2 (s_o^2 + regional_spread^2))

    Here o, with standard error s_o, is the records' offset from the average under `prior_weights` (imt,
    candidate), in the one of `samples` that maximises s_c. Some regions lie far from every candidate, and a
    narrow prior would push their offset into the other terms.
    """
    excess = 0.0
    for sample in (sample for sample in samples if len(sample.rows)):
        *error_products, precision = sample.error_gram[-1]
        offset, variance = prior_weights[sample.imt_index] @ error_products / precision, 1 / precision
        excess = max(excess, offset**2 - priors.offset_sigmas**2 * (variance + priors.regional_spread**2))
    return float(np.sqrt(priors.regional_spread**2 + excess))


def rescale_priors(design: Design, equations: list[NormalEquations], priors: Priors) -> Design:
    """Return `design` with the prior variance of each group of coefficients multiplied by a factor kappa.

    A group is the constant or one component (in all regimes), or one regional term. MacKay's (1992) update,

        kappa = (sum_i theta_i^2 / P0_ii + membership_strength kappa0) / (sum_i m_i + membership_strength)

    is iterated, with theta^2 and the memberships m averaged over `equations` (those of the key measures).
    P0 is the initial prior. Kappa0 is the same ratio for the group's family (the constant, the components or
    the regional terms), with 1 in place of kappa0.
    """
    regime_count, local_count, terms = (
        design.layout.regimes.count,
        len(design.spreads),
        design.layout.regional,
    )
    regional_groups = (
        np.repeat(np.arange(len(terms)), [term.column_count for term in terms]).astype(np.intp) + local_count
    )
    groups = np.append(np.tile(np.arange(local_count), regime_count), regional_groups)
    families = np.repeat([0, 1, 2], [1, local_count - 1, len(terms)])
    # The copies of a coefficient in the regimes count as one in total.
    column_weights = np.where(groups < local_count, 1 / regime_count, 1.0)
    initial_root = design.build_prior_root()
    initial_variances = np.sum(initial_root**2, axis=1)
    scales = np.ones(local_count + len(terms))
    for _ in range(_ITERATION_COUNT):
        root = scales[groups, None] * initial_root
        posteriors = [fit_standardised_coefficients(root, imt_equations) for imt_equations in equations]
        squares = (
            np.mean([(root @ posterior.mean) ** 2 for posterior in posteriors], axis=0) / initial_variances
        )
        memberships = np.mean([compute_memberships(root, posterior) for posterior in posteriors], axis=0)
        group_sums = np.array(
            [np.bincount(groups, column_weights * values) for values in (squares, memberships)], dtype=float
        )
        family_sums = group_sums @ (families[:, None] == np.arange(3))
        family_factors = _update_variance_factors(family_sums, 1.0, priors.membership_strength)
        scales = np.sqrt(
            _update_variance_factors(group_sums, family_factors[families], priors.membership_strength)
        )
    return replace(
        design,
        spreads=design.spreads * scales[:local_count],
        step_spreads=design.step_spreads * scales[:local_count],
        regional_spreads=design.regional_spreads * scales[regional_groups],
    )


def _update_variance_factors(sums: Floats, prior_factors: Floats | float, strength: float) -> Floats:
    """Return kappa from `sums` (2, group), which are those of theta^2 / P0 and of the memberships.

    The prior counts as `strength` coefficients whose factor is `prior_factors`.
    """
    factors: Floats = (sums[0] + strength * prior_factors) / (sums[1] + strength)
    return factors


def compute_memberships(prior_root: Floats, posterior: Posterior) -> Floats:
    """Return m_i = 1 - Q_ii / P_ii (column,), the share of each prior variance that the data remove.

    P = R R' and Q = R C R', where R is `prior_root` and C the covariance of `posterior`. It equals the
    thesis's membership 1 / (1 + lambda_i), for a ridge penalty lambda_i.
    """
    memberships: Floats = 1 - np.sum(prior_root @ posterior.covariance * prior_root, axis=1) / np.sum(
        prior_root**2, axis=1
    )
    return memberships
