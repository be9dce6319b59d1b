"""Disaggregation of the mean hazard by magnitude, distance and epsilon (Bazzurro and Cornell 1999)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.exporting.hazard.contributions import Contribution, compute_exceedance_probability

_QUANTITIES = ("mag", "rrup", "epsilon")


@dataclass(frozen=True)
class Binning:
    """The bin edges. With `epsilon_star`, epsilon is that of the level, not of the motions that exceed it."""

    mag: Floats
    rrup: Floats
    epsilon: Floats
    truncation: float
    epsilon_star: bool


@dataclass(frozen=True)
class Disaggregation:
    """Expected exceedances by site, intensity measure, level, magnitude bin and distance bin.

    The last axis of `counts` is the epsilon bin. That of `sums` holds the count-weighted sums of magnitude,
    distance and epsilon, so that their means do not depend on the bins.
    """

    binning: Binning
    counts: Floats
    sums: Floats

    @classmethod
    def from_contributions(
        cls, contributions: Iterable[Contribution], levels: Floats, binning: Binning
    ) -> Self:
        """Accumulate `contributions` at `levels` (site, imt, level) into `binning`, skipping NaN levels."""
        shape = (*levels.shape, len(binning.mag) - 1, len(binning.rrup) - 1)
        counts, sums = np.zeros((*shape, len(binning.epsilon) - 1)), np.zeros((*shape, len(_QUANTITIES)))
        for contribution in contributions:
            # As in the engine, a magnitude on an edge is in the bin below, and a distance in the bin above.
            bins = (
                np.searchsorted(binning.mag[1:-1], contribution.mag),
                np.searchsorted(binning.rrup[1:-1], contribution.rrup, side="right"),
            )
            for imt_index, level_index in np.argwhere(np.isfinite(levels[contribution.site_index])):
                ln_level = np.log(levels[contribution.site_index, imt_index, level_index])
                epsilon = contribution.compute_epsilon(imt_index, ln_level)
                by_bin, epsilon_sums = _split_by_epsilon(
                    epsilon, contribution.expected_count[:, imt_index], binning
                )
                total = by_bin.sum(axis=1)
                np.add.at(counts[contribution.site_index, imt_index, level_index], bins, by_bin)
                moments = np.column_stack([total * contribution.mag, total * contribution.rrup, epsilon_sums])
                np.add.at(sums[contribution.site_index, imt_index, level_index], bins, moments)
        return cls(binning, counts, sums)

    def summarize(self) -> pd.DataFrame:
        """Tabulate the means by site, imt and level, overall and in the modal magnitude and distance bin."""
        counts = self.counts.sum(axis=-1).reshape(*self.counts.shape[:3], -1)
        indices = np.nonzero(counts.sum(axis=-1))
        counts, sums = counts[indices], self.sums.reshape(*counts.shape, -1)[indices]
        total, mode = counts.sum(axis=1), (np.arange(len(counts)), counts.argmax(axis=1))
        values = [sums.sum(axis=1) / total[:, None], sums[mode] / counts[mode][:, None]]
        table = pd.DataFrame(
            np.hstack(values),
            pd.MultiIndex.from_arrays(indices),
            [f"{kind}_{name}" for kind in ("mean", "modal") for name in _QUANTITIES],
        )
        return table.assign(modal_share=counts[mode] / total)

    def tabulate_bins(self) -> pd.DataFrame:
        """Tabulate the centre and the share of each non-empty bin, indexed by site, imt and level.

        `mean_epsilon` is the mean over all bins with that magnitude and distance.
        """
        indices = np.nonzero(self.counts)
        edges = (self.binning.mag, self.binning.rrup, self.binning.epsilon)
        centres = {
            name: ((edge[:-1] + edge[1:]) / 2).round(6)[index]
            for name, edge, index in zip(_QUANTITIES, edges, indices[3:], strict=True)
        }
        share = self.counts[indices] / self.counts.sum(axis=(3, 4, 5))[indices[:3]]
        mean_epsilon = self.sums[indices[:5]][:, 2] / self.counts.sum(axis=5)[indices[:5]]
        columns = {**centres, "share": share, "mean_epsilon": mean_epsilon}
        return pd.DataFrame(columns, pd.MultiIndex.from_arrays(indices[:3]))


def _split_by_epsilon(epsilon: Floats, expected_count: Floats, binning: Binning) -> tuple[Floats, Floats]:
    """Return the exceedances (rupture, epsilon bin) and their sum of epsilons (rupture).

    `epsilon` and `expected_count` are (branch, rupture).
    """
    truncation, inner_edges = binning.truncation, binning.epsilon[1:-1]
    probability = compute_exceedance_probability(epsilon, truncation)
    if binning.epsilon_star:
        probabilities_above = [probability * (epsilon > edge) for edge in inner_edges]
        epsilon_moment = probability * epsilon
    else:
        probabilities_above = [
            np.minimum(probability, compute_exceedance_probability(edge, truncation)) for edge in inner_edges
        ]
        untruncated_mass = 1 - 2 * compute_exceedance_probability(truncation, np.inf)
        epsilon_moment = (
            _compute_normal_density(np.clip(epsilon, -truncation, truncation))
            - _compute_normal_density(truncation)
        ) / untruncated_mass
    cumulative_counts = np.column_stack(
        [
            (expected_count * probability_above).sum(axis=0)
            for probability_above in (probability, *probabilities_above)
        ]
    )
    return np.abs(np.diff(cumulative_counts, append=0.0)), (expected_count * epsilon_moment).sum(axis=0)


def _compute_normal_density(epsilon: Floats | float) -> Floats:
    density: Floats = np.exp(-np.square(epsilon) / 2) / np.sqrt(2 * np.pi)
    return density
