"""Site terms estimated from the records of other tectonic settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from seismocombo.core.arrays import Floats


@dataclass(frozen=True)
class SharedSites:
    """The posterior of each station's site term, given only the other tectonic settings' records.

    `means` and `explained_variances` (imt, station) are in units of the prior's standard deviation. They
    apply at this setting's `typical_magnitude`; `magnitude_share` of the term decorrelates over
    `decay_length` magnitude units from it. `coordinates` (station, 3) are Cartesian, in km.
    """

    station_ids: tuple[str, ...]
    coordinates: Floats
    means: Floats
    explained_variances: Floats
    typical_magnitude: float
    magnitude_share: float
    decay_length: float

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.coordinates)

    def evaluate(
        self, imt_indices: Sequence[int], coordinates: Floats, mag: Floats, station_length: float
    ) -> tuple[Floats, Floats]:
        """Evaluate the means and explained variances (imt, scenario) at `coordinates` and magnitudes `mag`.

        Both decay with distance from the nearest station, over `station_length` km.
        """
        distances, nearest = self._tree.query(coordinates)
        correlation = self.compute_magnitude_correlation(mag) * np.exp(-distances / station_length)
        means, explained_variances = (
            table[list(imt_indices)][:, nearest] for table in (self.means, self.explained_variances)
        )
        return correlation * means, correlation**2 * explained_variances

    def compute_magnitude_correlation(self, mag: Floats) -> Floats:
        """Compute the correlation between a site term at `mag` and at the typical magnitude."""
        scaled_difference = (mag - self.typical_magnitude) / self.decay_length
        correlation: Floats = 1 + self.magnitude_share * np.expm1(-0.5 * scaled_difference**2)
        return correlation


def combine_site_posteriors(
    mean: Floats, variance: Floats, prior_variance: Floats, shared_mean: Floats, shared_explained: Floats
) -> tuple[Floats, Floats]:
    """Update a site term's posterior `mean` and `variance` with the other tectonic settings' records.

    `shared_mean` and `shared_explained`, from `SharedSites.evaluate`, replace the zero-mean prior.
    """
    variance = np.maximum(variance, 0.0)
    normalizer = 1 - shared_explained * (1 - variance / prior_variance)
    weighted_sum = (1 - shared_explained) * mean + variance / np.sqrt(prior_variance) * shared_mean
    return weighted_sum / normalizer, (1 - shared_explained) * variance / normalizer
