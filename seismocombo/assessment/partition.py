"""The mixed-effects partition of one intensity measure's residuals (Al Atik and others 2010).

    total = offset + dB + dS2S + dWS

The event term dB, the station term dS2S and the remaining term dWS have the standard deviations tau, phi_S2S
and phi_SS, estimated by restricted maximum likelihood (REML). The record weights, sigma, the station terms,
the residual tables and the report all use this partition. A fit first removes outliers in `screening`.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.imts import SA, ImtType
from seismocombo.core.priors import Priors
from seismocombo.stats.random_effects.mixed_effects import CrossedFit, fit_crossed_effects
from seismocombo.study.study import Study


@dataclass(frozen=True, eq=False)
class Partition:
    """The partition of the residuals at one intensity measure. Array properties are shaped (row,).

    Attributes:
        study: The study that holds the records.
        rows: The indices of the records that have the measure.
        total: Their ln observed minus ln predicted values.
        fit: The REML fit, with earthquakes as the first factor and stations as the second.
        imt_type: The type of the measure, which has its own typical sigma.
    """

    study: Study
    rows: Ints
    total: Floats
    fit: CrossedFit
    imt_type: ImtType = SA

    @classmethod
    def from_ln_median(
        cls, study: Study, imt_index: int, ln_median: Floats, *, approximate: bool = False
    ) -> Self:
        """Partition the residuals of `study` at `imt_index` about `ln_median` (record,).

        `approximate` is passed to `fit_crossed_effects`, and trades the variances' precision for speed.
        """
        rows = study.find_recorded_rows(imt_index)
        total = (study.ln_observed[imt_index] - ln_median)[rows]
        return cls(
            study,
            rows,
            total,
            fit_crossed_effects(total, study.events[rows], study.stations[rows], approximate=approximate),
            study.imt_types[imt_index],
        )

    def discount_events(self, weights: Floats) -> Self:
        """Return the partition in which each earthquake's term is evidence about tau by its `weights`.

        The terms must already be scaled by the roots of the weights (event,). The rest of each is unknown, so
        it adds to the term's error variance.
        """
        fit, recorded_weights = self.fit, weights[np.bincount(self.events, minlength=len(weights)) > 0]
        first_sd = fit.first_sd * np.sqrt(len(recorded_weights) / max(recorded_weights.sum(), 1.0))
        errors = np.sqrt(fit.first_errors**2 + (1 - weights[: len(fit.first_errors)]) * first_sd**2)
        return replace(self, fit=replace(fit, first_sd=float(first_sd), first_errors=errors))

    @property
    def events(self) -> Ints:
        return self.study.events[self.rows]

    @property
    def stations(self) -> Ints:
        return self.study.stations[self.rows]

    @property
    def event_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.events)))

    @property
    def offset(self) -> float:
        """The fixed effect, which is common to all earthquakes and stations."""
        return float(self.fit.coefficients[0])

    @property
    def event_terms(self) -> Floats:
        return self.fit.first_effects[self.events]

    @property
    def station_terms(self) -> Floats:
        return self.fit.second_terms

    @property
    def remaining(self) -> Floats:
        return self.fit.remaining

    def estimate_variances(self, priors: Priors) -> tuple[float, float, float]:
        """Return tau^2, phi_S2S^2 and phi_SS^2, shrunk from REML's toward `priors.typical_variances`.

            variance = (nu estimate + variance_strength typical) / (nu + variance_strength)

        Nu is one less than the number of earthquakes, stations or records. Before that, phi_S2S^2 / phi^2 is
        shrunk in the same way toward site_share^2, with nu the number of records that repeat a station.
        """
        fit, (typical_between, typical_site, typical_remaining) = (
            self.fit,
            priors.adapt_to(self.imt_type).typical_variances,
        )

        def shrink(value: float, degrees_of_freedom: int, typical: float) -> float:
            return (degrees_of_freedom * value + priors.variance_strength * typical) / (
                degrees_of_freedom + priors.variance_strength
            )

        record_count, event_count = len(self.rows), self.event_count
        known_stations = self.stations[self.stations >= 0]
        repeat_count = len(known_stations) - int(np.count_nonzero(np.bincount(known_stations)))
        between, site, remaining = fit.first_sd**2, fit.second_sd**2, fit.residual_sd**2
        if record_count == event_count:
            # With one record per earthquake, the remaining term includes the event term.
            between = min(priors.tau_share**2 * (site + remaining), remaining / 2)
            remaining -= between
        if fit.estimable[1] or not repeat_count:
            # With few repeated stations, only the sum of the two within-event variances is well constrained.
            within = site + remaining
            site = within * shrink(site / max(within, 1e-12), repeat_count, priors.site_share**2)
            remaining = within - site
        return (
            shrink(between, event_count - 1, typical_between),
            shrink(site, record_count - repeat_count - 1, typical_site),
            shrink(remaining, record_count - 1, typical_remaining),
        )
