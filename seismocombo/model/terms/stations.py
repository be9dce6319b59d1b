"""The terms of recorded stations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from seismocombo.core.arrays import Floats, Ints, Scenarios
from seismocombo.core.sphere import to_cartesian
from seismocombo.model.interpolation import GridInterpolator
from seismocombo.model.terms.nonergodic.magnitude_scaling import MagnitudeScaling
from seismocombo.model.terms.protocol import TermEffect


def compute_soil_softness(vs30: Floats, linear_vs30: float) -> Floats:
    """Map `vs30` (m/s) to [0, 1]: 0 for a linear site, from `linear_vs30` up, and 1 for soft soil."""
    return np.clip(np.log(linear_vs30 / vs30), 0.0, 1.0)


def compute_retained_fraction(ln_excess: Floats, nonlinear_share: Floats, decay_length: float) -> Floats:
    """Compute the fraction of a site term that remains in shaking `ln_excess` above its verified level.

    `nonlinear_share` of the term decays over `decay_length` ln units.
    """
    retained: Floats = 1 + nonlinear_share * np.expm1(-0.5 * (np.maximum(ln_excess, 0.0) / decay_length) ** 2)
    return retained


@dataclass(frozen=True)
class StationTerms:
    """The site term of each recorded station.

    Attributes:
        station_ids: The stations, in the order of every station axis.
        vs30: The Vs30 (station) in m/s that each term is relative to.
        site_parameters: The site parameters (station) that the records gave, by column.
        typical_magnitudes: The typical magnitude of each station's records.
        record_counts: The number of records (imt, station).
        magnitudes: The magnitude nodes of `terms`.
        terms: The terms (imt, station, magnitude) in weak shaking, in ln units.
        standard_errors: Their standard errors, in the same shape.
        max_ln_medians: The ln median (imt, station) up to which a term is verified.
        nonlinear_shares: The fraction (station) of a term that becomes uncertainty in stronger shaking.
        decay_length: The excess in ln median over which that happens.
        coordinates: The longitude and latitude (station, 2) in degrees, or NaN.
        fills_unknown_parameters: Whether a site at or near a station takes its `site_parameters` in place of
            unknown ones. Files of format 2 keep their predictions, and do not.
        scaling: The limit on a term's decrease with magnitude. Files before format 3 have none.
    """

    tag: ClassVar[str] = "stations"
    requires: ClassVar[frozenset[str]] = frozenset({"station_id", "rrup"})
    output_names: ClassVar[tuple[str, ...]] = ()

    station_ids: tuple[str, ...]
    vs30: Floats
    site_parameters: dict[str, Floats]
    typical_magnitudes: Floats
    record_counts: Floats
    magnitudes: Floats
    terms: Floats
    standard_errors: Floats
    max_ln_medians: Floats
    nonlinear_shares: Floats
    decay_length: float
    coordinates: Floats
    fills_unknown_parameters: bool = True
    scaling: MagnitudeScaling | None = None

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.station_ids, dtype=object)

    def __contains__(self, station_id: object) -> bool:
        return station_id in self._index

    def find_indices(self, station_ids: ArrayLike) -> Ints:
        """Find the index of each of `station_ids` among the recorded stations, or -1."""
        station_indices: Ints = self._index.get_indexer(station_ids)
        return station_indices

    @cached_property
    def _tree(self) -> tuple[KDTree, Ints]:
        """The tree of the stations that have coordinates, and their indices."""
        indices = np.flatnonzero(np.isfinite(self.coordinates).all(axis=1))
        return KDTree(to_cartesian(*self.coordinates[indices].T)), indices

    def find_nearest(self, lon: Floats, lat: Floats, count: int, max_distance: float) -> tuple[Floats, Ints]:
        """Find the distances in km and the indices (site, `count`) of the stations nearest to `lon`, `lat`.

        Beyond `max_distance`, or for a site without coordinates, the distance is infinite and the index -1.
        """
        tree, indices = self._tree
        points = np.nan_to_num(to_cartesian(lon, lat))
        distances, nodes = tree.query(points, range(1, count + 1), distance_upper_bound=max_distance)
        return distances, np.append(indices, -1)[nodes]

    def get_site_parameters(self, station_id: str) -> dict[str, float]:
        station_index = self.station_ids.index(station_id)
        return {name: float(values[station_index]) for name, values in self.site_parameters.items()}

    def interpolate_terms(
        self, imt_indices: Sequence[int], station_indices: Ints, mag: Floats
    ) -> tuple[Floats, Floats]:
        """Interpolate the weak-shaking terms and errors (imt, scenario) of `station_indices` at `mag`."""
        if not len(station_indices):
            return np.zeros((len(imt_indices), 0)), np.zeros((len(imt_indices), 0))
        interpolator = GridInterpolator(
            [np.arange(len(self.station_ids), dtype=float), self.magnitudes],
            [station_indices.astype(float), mag],
        )
        terms, errors = (
            np.array([interpolator.interpolate(table[index]) for index in imt_indices])
            for table in (self.terms, self.standard_errors)
        )
        return terms, errors

    def compute_effect(
        self, scenarios: Scenarios, imt_indices: Sequence[int], outputs: Mapping[str, Floats]
    ) -> TermEffect:
        """Compute the station terms of `scenarios`. A station without records of a measure is ergodic."""
        station_indices, site_variance = self.find_indices(scenarios["station_id"]), outputs["phi_s2s"] ** 2
        if not self.station_ids:
            return TermEffect(np.zeros_like(site_variance), np.zeros_like(site_variance), {})
        record_counts, max_ln_medians = (
            table[list(imt_indices)][:, station_indices]
            for table in (self.record_counts, self.max_ln_medians)
        )
        is_recorded = (record_counts > 0) & (station_indices >= 0)
        terms, errors = self.interpolate_terms(imt_indices, station_indices, scenarios["mag"])
        retained = compute_retained_fraction(
            outputs["ln_median"] - max_ln_medians, self.nonlinear_shares[station_indices], self.decay_length
        )
        variance = (retained * errors) ** 2 + (1 - retained**2) * site_variance
        terms *= retained
        if self.scaling:
            nodes = self.scaling.select_magnitudes(scenarios["mag"])
            node_terms = self._interpolate_at_nodes(imt_indices, nodes)[:, :, station_indices]
            [terms] = self.scaling.interpolate_terms(
                (retained * node_terms)[None], imt_indices, scenarios["mag"], scenarios["rrup"]
            )
        return TermEffect(
            terms * is_recorded, variance * is_recorded, {"phi_s2s": site_variance * is_recorded}
        )

    def _interpolate_at_nodes(self, imt_indices: Sequence[int], nodes: Floats) -> Floats:
        """Interpolate the weak-shaking terms (node, imt, station) at the magnitudes `nodes`."""
        weights = np.array([np.interp(nodes, self.magnitudes, row) for row in np.eye(len(self.magnitudes))])
        return np.moveaxis(self.terms[list(imt_indices)] @ weights, -1, 0)
