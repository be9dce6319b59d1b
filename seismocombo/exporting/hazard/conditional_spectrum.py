"""The spectrum conditioned on its level at one period, over all ruptures and branches (Lin et al. 2013).

As in the engine, each is weighted by how often it exceeds the level. There are two differences:

- The engine normalizes these weights by the count that the job's probability implies, which is not their
  sum, and so scales ln SA by the ratio.
- A branch shifts all periods together. But the location-specific part of sigma_mu was aleatory in the ergodic
  model, so it is correlated between periods only as aleatory residuals are.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.exporting.gsim import SeismoComboGMPE
from seismocombo.exporting.hazard.contributions import (
    Contribution,
    compute_exceedance_probability,
    read_contributions,
)
from seismocombo.exporting.serialization import deserialize_model
from seismocombo.model.branches import Branch
from seismocombo.model.variant import Variant


def compute_conditional_spectra(
    datastore: Any, levels: Floats, reference: int, correlations: Floats, truncation: float
) -> tuple[Floats, Floats]:
    """Compute the mean (site, level, imt) and covariance (site, level, imt, imt) of ln SA from `datastore`.

    The conditioning measure has the index `reference`, and `levels` (site, level). `correlations` (imt, imt)
    are those of the residuals. `truncation` is in standard deviations.
    """
    shape, imt_count = levels.shape, len(correlations)
    total, mean = np.zeros((*shape, 1)), np.zeros((*shape, imt_count))
    mean_product = np.zeros((*shape, imt_count, imt_count))
    for contribution in read_contributions(datastore, _compute_epistemic_parts):
        for index in np.flatnonzero(np.isfinite(levels[contribution.site_index])):
            cell = contribution.site_index, index
            sums = _sum_moments(contribution, np.log(levels[cell]), reference, correlations, truncation)
            for accumulator, values in zip((total, mean, mean_product), sums, strict=True):
                accumulator[cell] += values
    total[total == 0] = np.nan
    mean /= total
    covariance = mean_product / total[..., None] - mean[..., None] * mean[..., None, :]
    return mean, covariance.round(12) + 0.0


def _sum_moments(
    contribution: Contribution, ln_level: float, reference: int, correlations: Floats, truncation: float
) -> tuple[float, Floats, Floats]:
    """Sum 1, ln SA (imt) and its products (imt, imt) over the exceedances of `ln_level` in `contribution`."""
    rho = correlations[reference]
    epsilon = contribution.compute_epsilon(reference, ln_level)
    weight = contribution.expected_count[:, reference] * compute_exceedance_probability(epsilon, truncation)
    ln_median, sigma, scatter = contribution.linearize(reference, epsilon, rho)
    # The change in ln SA for each unit of `epsilon`. The scatter is correlated between periods as sigma is.
    slope = (
        rho[:, None]
        * (sigma * sigma[:, [reference]] + scatter * scatter[:, [reference]])
        / np.hypot(sigma, scatter)[:, [reference]]
    )
    centre, sigma_mu, local_fraction = contribution.extra_arrays
    common_fraction = np.sqrt(1 - local_fraction**2)
    # The correlation between a branch's offset at each period and at the conditioning period.
    offset_correlation = (
        common_fraction * common_fraction[:, [reference]]
        + rho[:, None] * local_fraction * local_fraction[:, [reference]]
    )
    # A sampled branch has another offset at each period, so only that at the conditioning one is used.
    offset = (contribution.ln_median - centre) / np.where(sigma_mu > 0, sigma_mu, np.inf)
    mean = (
        ln_median
        + (offset_correlation * offset[:, [reference]] - offset) * sigma_mu
        + slope * epsilon[:, None]
    )
    mean[:, reference] = ln_level

    def sum_products(values: Floats) -> Floats:
        products: Floats = np.tensordot(weight[:, None] * values, values, ((0, 2), (0, 2)))
        return products

    return (
        weight.sum(),
        np.einsum("br,bir->i", weight, mean),
        sum_products(mean)
        + correlations * sum(map(sum_products, (sigma, scatter, local_fraction * sigma_mu)))
        + sum_products(common_fraction * sigma_mu)
        - sum_products(slope)
        - sum_products(offset_correlation * sigma_mu),
    )


def _compute_epistemic_parts(context_maker: Any, ruptures: Any) -> Floats:
    """Compute the central ln median, sigma_mu and its location-specific fraction at `ruptures`.

    The result is (3, branch, imt, rupture), and is zero except for branches of a composite with terms.
    """
    parts, cache = np.zeros((3, len(context_maker.gsims), len(context_maker.imts), len(ruptures))), {}
    composite_gsims = {
        index: gsim for index, gsim in enumerate(context_maker.gsims) if isinstance(gsim, SeismoComboGMPE)
    }
    # A tree with only the median branch represents none of sigma_mu.
    branched_models = {
        gsim.serialized_model for gsim in composite_gsims.values() if not gsim.branch.is_median
    }
    for index, gsim in composite_gsims.items():
        ergodic_variant = replace(gsim.variant, term_tags=(), station=None, amplification=None)
        if ergodic_variant == gsim.variant or gsim.serialized_model not in branched_models:
            continue
        if gsim.variant.has_nonlinear_site:
            # The amplification has branches of its own, and all of its sigma_mu belongs to the site.
            branches = [replace(gsim.branch, site_epsilon=epsilon) for epsilon in (0.0, 1.0)]
            parts[:2, index] = _evaluate_median_and_shift(
                gsim, gsim.variant, context_maker, ruptures, branches
            )
            parts[2, index] = 1.0
            continue
        if (key := (gsim.serialized_model, gsim.variant)) not in cache:
            (centre, sigma_mu), (_, ergodic_sigma_mu) = (
                _evaluate_median_and_shift(gsim, variant, context_maker, ruptures, [Branch(0.0), Branch(1.0)])
                for variant in (gsim.variant, ergodic_variant)
            )
            common_fraction = np.divide(
                ergodic_sigma_mu,
                sigma_mu,
                out=np.ones_like(ergodic_sigma_mu),
                where=sigma_mu > ergodic_sigma_mu,
            )
            cache[key] = centre, sigma_mu, np.sqrt(1 - common_fraction**2)
        parts[:, index] = cache[key]
    return parts


def _evaluate_median_and_shift(
    gsim: Any, variant: Variant, context_maker: Any, ruptures: Any, branches: Sequence[Branch]
) -> tuple[Floats, Floats]:
    """Evaluate `gsim` with `variant` at `ruptures`: the first of two `branches`, and the second's excess."""
    modified, ln_medians = copy.copy(gsim), []
    modified.variant = variant
    modified.predictors = sorted(
        deserialize_model(gsim.serialized_model).list_required_columns(variant.term_tags)
    )
    for branch in branches:
        modified.branch = branch
        ln_medians.append(context_maker.get_4MN([ruptures], modified)[0])
    return ln_medians[0], ln_medians[1] - ln_medians[0]
