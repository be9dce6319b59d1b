"""The residuals of the ergodic composite, to which the source, site and path terms are fitted."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seismocombo.assessment.partition import Partition
from seismocombo.core.arrays import Floats
from seismocombo.core.priors import Priors
from seismocombo.fitting.nonergodic.geometry import Geometry
from seismocombo.fitting.variability.influence import SiteResiduals
from seismocombo.fitting.variability.station_terms import compute_max_ln_medians
from seismocombo.model.variability import Variability
from seismocombo.study.study import Study


@dataclass(frozen=True, eq=False)
class ErgodicResiduals:
    """Residuals in which no station with several records exceeds clip_sigmas standard deviations.

    That keeps an outlier from biasing its neighbours (Huber 1964).

    Attributes:
        imts: The intensity measures.
        station_ids: The ids of the first sites; any further sites have none.
        geometry: The records' nodes and correlations.
        values: The clipped residuals r (imt, record) in ln units, NaN where missing.
        bounded_values: Those with each record's influence on its site limited. The terms are fitted to
            these, and their variances to `values`.
        level_excesses: The influence (imt, record) that this limit withholds.
        excesses: The part (imt, site) clipped from each station's term. It applies to that station alone.
        ergodic_variances: The mean ergodic tau^2 and phi_SS^2 at the records, shaped (imt, 2).
        max_ln_medians: The ln median (imt, site) up to which a site's term is known to hold.
        sigma_scales: The typical sigma (imt,) of each measure, relative to that of SA.
    """

    imts: tuple[str, ...]
    station_ids: tuple[str, ...]
    geometry: Geometry
    values: Floats
    bounded_values: Floats
    level_excesses: Floats
    excesses: Floats
    ergodic_variances: Floats
    max_ln_medians: Floats
    sigma_scales: Floats

    @classmethod
    def from_partitions(
        cls, study: Study, partitions: dict[int, Partition], variability: Variability, priors: Priors
    ) -> Self:
        """Clip `partitions`, keyed by the measure's index in `study`. `variability` is its sigma."""
        geometry = Geometry.from_records(
            study.scenarios, study.events, study.stations, study.sequences, priors
        )
        sites, rescale_sigmas = geometry.node_indices["site"], variability.build_rescaler(study.scenarios)
        values, excesses = (
            np.full(study.ln_observed.shape, np.nan),
            np.zeros((len(study.imts), sites.max() + 1)),
        )
        ergodic_variances = np.ones((len(study.imts), 2))
        for imt_index, partition in partitions.items():
            rows, station_terms = partition.rows, partition.station_terms
            limit = priors.clip_sigmas * np.sqrt(partition.estimate_variances(priors)[1])
            values[imt_index, rows] = partition.total
            excesses[imt_index, sites[rows]] = station_terms - station_terms.clip(-limit, limit)
            sigmas = rescale_sigmas(
                imt_index, *variability.compute_pool_sigmas(study.values, imt_index, imt_index)
            )
            ergodic_variances[imt_index] = [np.mean(sigmas[name][rows] ** 2) for name in ("tau", "phi_ss")]
        # One record cannot show that its station is extraordinary.
        excesses *= [np.bincount(sites, is_recorded) > 1 for is_recorded in study.recorded]
        values -= excesses[:, sites]
        at_sites = SiteResiduals.from_partitions(partitions, sites, priors)
        at_sites = replace(at_sites, values=at_sites.values - excesses[:, sites])
        sigma_scales = np.array([imt_type.sigma_scale for imt_type in study.imt_types])
        # A smaller sigma leaves the limit as it is, since errors of gain are no smaller.
        limits = priors.max_field_influence * sigma_scales.clip(min=1.0)
        level_excesses = at_sites.compute_level_excesses(limits[:, None])
        max_ln_medians = compute_max_ln_medians(study, partitions, sites, priors)
        return cls(
            study.imts,
            study.station_ids,
            geometry,
            values,
            values - level_excesses / at_sites.leverages,
            level_excesses,
            excesses,
            ergodic_variances,
            max_ln_medians,
            sigma_scales,
        )
