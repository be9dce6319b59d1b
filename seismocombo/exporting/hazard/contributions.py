"""Each rupture's and branch's contribution to a site's hazard, for disaggregation and conditional spectra."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from openquake.hazardlib.contexts import read_cmakers, read_ctx_by_grp
from scipy.special import ndtr, ndtri

from seismocombo.core.arrays import Floats
from seismocombo.exporting.gsim import build_soil_distributions
from seismocombo.model.soil_distribution import SoilDistribution

# The limit on branches x intensity measures x ruptures in memory at once.
_MAX_BLOCK_VALUES = 500_000


@dataclass(frozen=True)
class Contribution:
    """A block of ruptures at one site. `mag` and `rrup` are (rupture); other arrays (branch, imt, rupture).

    `expected_count` is a rupture's expected number of occurrences in the investigation time, times the
    branch's weight. `extra_arrays` stacks any further arrays of that shape. `soil_distributions` has, for
    each branch on nonlinear soil, its distribution at each measure, which `ln_median` and `sigma` only
    approximate. `truncation` is in standard deviations.
    """

    site_index: int
    mag: Floats
    rrup: Floats
    expected_count: Floats
    ln_median: Floats
    sigma: Floats
    extra_arrays: Floats
    soil_distributions: Mapping[int, Sequence[SoilDistribution]] = field(default_factory=dict)
    truncation: float = np.inf

    def compute_epsilon(self, imt_index: int, ln_level: float) -> Floats:
        """Compute the standard normal quantile (branch, rupture) of `ln_level` at the measure `imt_index`."""
        epsilon: Floats = (ln_level - self.ln_median[:, imt_index]) / self.sigma[:, imt_index]
        tail = ndtr(-self.truncation)
        for index, distributions in self.soil_distributions.items():
            [poes] = distributions[imt_index].compute_exceedance(np.array([ln_level]), self.truncation)
            epsilon[index] = -ndtri((tail + poes * (1 - 2 * tail)).clip(1e-300, 1 - 1e-16))
        return epsilon

    def linearize(self, reference: int, epsilon: Floats, correlations: Floats) -> Floats:
        """Linearize ln motion, given `epsilon` (branch, rupture) at the measure `reference`.

        `correlations` (imt) are those with that measure. Return the ln median, and sigma in two independent
        parts: the rock's, and that of the soil's scatter.
        """
        moments = np.array([self.ln_median, self.sigma, np.zeros_like(self.sigma)])
        for index, distributions in self.soil_distributions.items():
            rock_correlation = distributions[reference].compute_rock_correlation(epsilon[index])
            for imt_index, distribution in enumerate(distributions):
                moments[:, index, imt_index] = distribution.linearize(
                    correlations[imt_index] * rock_correlation, epsilon[index]
                )
        return moments


def compute_exceedance_probability(epsilon: Floats | float, truncation: float) -> Floats:
    """Compute the probability that a standard normal variable within +-`truncation` exceeds `epsilon`."""
    tail = ndtr(-truncation)
    probability: Floats = np.clip((ndtr(-np.asarray(epsilon)) - tail) / (1 - 2 * tail), 0, 1)
    return probability


def compute_branch_weights(tree: Any, context_maker: Any) -> Floats:
    """Sum the weights (branch, imt) of the paths through `tree` that use each GMPE of `context_maker`."""
    by_imt = [tree.gsim_lt.wget(tree.weights, imt) for imt in context_maker.imtls]
    return np.array([[weights[paths].sum() for weights in by_imt] for paths in context_maker.gsims.values()])


def read_contributions(
    datastore: Any, compute_extra_arrays: Callable[[Any, Any], Floats] | None = None
) -> Iterator[Contribution]:
    """Yield the contributions in the `datastore` of a finished classical run.

    The run must have so few sites that the engine stores every rupture.
    `compute_extra_arrays` receives the engine's context maker and a block of ruptures.
    """
    tree = datastore["full_lt"].init()
    context_makers = read_cmakers(datastore, tree).to_array()
    for group, ruptures in read_ctx_by_grp(datastore).items():
        context_maker = context_makers[group]
        weights = compute_branch_weights(tree, context_maker)
        for block in _split_ruptures(ruptures, max(_MAX_BLOCK_VALUES // weights.size, 1)):
            ln_median, sigma = context_maker.get_mean_stds([block], split_by_mag=False)[:2]
            expected_count = weights[..., None] * _compute_expected_counts(
                block, context_maker.investigation_time
            )
            extra_arrays = (
                compute_extra_arrays(context_maker, block)
                if compute_extra_arrays
                else np.empty((0, *sigma.shape))
            )
            for site_index in np.unique(block.sids):
                is_at_site = block.sids == site_index
                yield Contribution(
                    int(site_index),
                    block.mag[is_at_site],
                    block.rrup[is_at_site],
                    expected_count[..., is_at_site],
                    ln_median[..., is_at_site],
                    sigma[..., is_at_site],
                    extra_arrays[..., is_at_site],
                    build_soil_distributions(context_maker, block[is_at_site]),
                    context_maker.truncation_level,
                )


def _split_ruptures(ruptures: Any, max_size: int) -> Iterator[Any]:
    """Split `ruptures`, which are sorted by magnitude, into blocks of up to `max_size`.

    Each block has one magnitude, as tabulated GMPEs require.
    """
    for same_magnitude in np.split(ruptures, np.flatnonzero(np.diff(np.round(100 * ruptures.mag))) + 1):
        yield from np.split(same_magnitude, range(max_size, len(same_magnitude), max_size))


def _compute_expected_counts(ruptures: Any, years: float) -> Floats:
    """Compute the expected occurrences of each of `ruptures` in `years`.

    A non-parametric source gives the probabilities of 0, 1, 2... occurrences instead of a rate.
    """
    counts: Floats = ruptures.occurrence_rate * years
    for index in np.flatnonzero(np.isnan(counts)):
        probabilities = ruptures.probs_occur[index]
        counts[index] = probabilities @ np.arange(len(probabilities))
    return counts
