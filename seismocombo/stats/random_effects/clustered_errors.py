"""The standard error of a weighted sum of residuals that share earthquakes, stations and paths."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from seismocombo.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error, and the degrees of freedom of that error."""

    value: float
    error: float
    degrees_of_freedom: float

    @property
    def margin(self) -> float:
        """The half-width of the 90% confidence interval."""
        return float(self.error * stdtrit(self.degrees_of_freedom, 0.95))

    @property
    def p_value(self) -> float:
        """The two-sided p-value of the hypothesis that the value is zero, by Student's t."""
        return (
            float(2 * stdtr(self.degrees_of_freedom, -abs(self.value) / self.error))
            if self.error > 0
            else np.nan
        )


@dataclass(frozen=True, eq=False)
class ResidualClusters:
    """Each record's earthquake, station and area, coded from 0, and the variance components.

    `variances` holds tau^2, phi_S2S^2 and phi_SS^2. An area is a group of stations whose residuals may be
    correlated.
    """

    events: Ints
    stations: Ints
    areas: Ints
    variances: tuple[float, float, float]

    @cached_property
    def _event_area_codes(self) -> Ints:
        codes: Ints = pd.factorize(self.events * (self.areas.max() + 1) + self.areas)[0]
        return codes

    def estimate_weighted_sum(
        self, weights: Floats, values: Floats, residuals: Floats, degrees_of_freedom: float
    ) -> Estimate:
        """Estimate `weights @ values` with its standard error.

        The variance components, which have `degrees_of_freedom`, give a lower bound on the variance.
        Earthquakes also have individual slopes, and errors at neighbouring stations are correlated, so any
        excess of the variance of `residuals` clustered by earthquake and by area is added. The excess has
        few degrees of freedom if few clusters carry the weight; Satterthwaite's approximation combines the
        two.
        """
        event_variance, station_variance, residual_variance = self.variances
        model_variance = event_variance * _sum_squared_totals(
            weights, self.events
        ) + station_variance * _sum_squared_totals(weights, self.stations)
        model_variance += residual_variance * float(weights @ weights)
        by_event, by_area, by_both = (
            _sum_squared_totals(weights * residuals, codes)
            for codes in (self.events, self.areas, self._event_area_codes)
        )
        variance = max(model_variance, by_event, by_area, by_event + by_area - by_both)
        if not variance > 0:
            return Estimate(float(weights @ values), 0.0, degrees_of_freedom)
        cluster_weights = np.bincount(self.events if by_event >= by_area else self.areas, weights**2)
        cluster_dof = max(float(cluster_weights.sum() ** 2 / (cluster_weights @ cluster_weights)) - 1, 1.0)
        degrees_of_freedom = variance**2 / (
            model_variance**2 / degrees_of_freedom + (variance - model_variance) ** 2 / cluster_dof
        )
        return Estimate(float(weights @ values), float(np.sqrt(variance)), degrees_of_freedom)


def _sum_squared_totals(values: Floats, codes: Ints) -> float:
    """Sum the squares of the totals of `values` in the groups `codes`."""
    sums = np.bincount(codes, values)
    return float(sums @ sums)
