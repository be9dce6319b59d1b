"""The taper of the median's adjustment, and the growth of sigma_mu, beyond the support of the records."""

from dataclasses import dataclass

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.model.regional_terms import RegionalTerm

# The half-width of a 90% interval, in standard deviations.
Z90 = 1.645


@dataclass(frozen=True)
class Extrapolation:
    """The effect of the extrapolation distance on the median and sigma_mu. Lengths are in magnitude units.

    Attributes:
        taper_length: The length over which the adjustment tapers to zero.
        ramp_length: The length over which sigma_mu grows to the spread of the candidates.
        min_spread: The lower bound on that spread, in ln units.
        far_parameter_sd: The parameter part of sigma_mu far from the records, in ln units.
        sufficient_earthquake_count: The number of nearby earthquakes below which sigma_mu has its full floor.
        far_term: The basis that replaces the adjustment where the taper alone would break monotonicity.
        far_coefficients: Its coefficients (imt, column).
        rms_adjustments: Each intensity measure's root mean square adjustment near the records.
        max_departure_sigmas: Where earthquakes are few, the candidates' average is within this many sigma_mu.
    """

    taper_length: float
    ramp_length: float
    min_spread: float
    far_parameter_sd: float
    sufficient_earthquake_count: float
    far_term: RegionalTerm
    far_coefficients: Floats
    rms_adjustments: Floats
    max_departure_sigmas: float = Z90

    def compute_taper(self, distance: Floats) -> Floats:
        """Compute the fraction in (0, 1] of the adjustment that remains at the extrapolation `distance`."""
        return np.exp(-0.5 * (distance / self.taper_length) ** 2)

    def compute_variance_floor(
        self, earthquake_counts: Floats, candidate_variance: Floats, departure: Floats
    ) -> Floats:
        """Compute the floor on sigma_mu squared where `earthquake_counts` are low.

        With at most one earthquake nearby, the floor is `candidate_variance`. Below the sufficient count,
        the median's `departure` from the candidates' average is at most `max_departure_sigmas` of sigma_mu.
        The floor vanishes at twice that count.
        """
        sufficient_count = self.sufficient_earthquake_count
        if not sufficient_count:
            return np.zeros_like(candidate_variance)
        variance_weight = (
            np.clip((sufficient_count - earthquake_counts) / (sufficient_count - 1), 0.0, 1.0) ** 2
        )
        departure_weight = np.clip(2 - earthquake_counts / sufficient_count, 0.0, 1.0)
        return np.maximum(
            variance_weight * candidate_variance,
            departure_weight * ((departure / self.max_departure_sigmas) ** 2 + self.far_parameter_sd**2),
        )

    def compute_epistemic_ramp(self, distance: Floats) -> Floats:
        """Compute the fraction in [0, 1] of the candidates' variance that applies at `distance`."""
        if self.ramp_length == 0:
            return np.ones_like(distance)
        return np.sin(0.5 * np.pi * np.minimum(distance / self.ramp_length, 1.0)) ** 2
