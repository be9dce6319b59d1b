"""The `Study`. Each candidate is evaluated once, and every fold of a validation reuses its values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seismocombo.candidates import Pool, PoolValues
from seismocombo.core.arrays import Bools, Floats, Ints, Scenarios
from seismocombo.core.columns import COLUMNS, EXTRAS, IDENTIFIERS
from seismocombo.core.imts import ImtType, get_imt_type
from seismocombo.model.scenarios import extract_arrays
from seismocombo.study.scenario_grid import Grid
from seismocombo.study.sequences import cluster_basins, cluster_sequences, compute_origins

# The column in which a bootstrap draw keeps the ids that its earthquakes had before they were copied.
ORIGINAL_EVENT_COLUMN = "original_event_id"


def _take_values(values: PoolValues, indices: Any, axis: int) -> PoolValues:
    """Select `indices` along `axis` of every array of `values`."""
    arrays = (values.ln_median, values.sigma, values.tau, values.phi)
    return PoolValues(*(np.take(array, indices, axis) for array in arrays))


@dataclass(frozen=True, eq=False)
class Study:
    """Records, and the candidates' predictions for them. `screening.preparation.prepare_study` builds one.

    Attributes:
        records: The admitted records. The column `record` has their row indices in the user's table.
        pool: The candidates.
        imts: The intensity measures.
        horizontal: The component of the records: a horizontal one, "vertical" or "V/H".
        ln_observed: The ln intensities (imt, record); NaN where missing or excluded.
        values: The candidates' predictions at the records (imt, candidate, record).
        grid: Scenarios that span the model's coverage.
        grid_values: The candidates' predictions on the grid (imt, candidate, scenario).
    """

    records: pd.DataFrame
    pool: Pool
    imts: tuple[str, ...]
    horizontal: str
    ln_observed: Floats
    values: PoolValues
    grid: Grid
    grid_values: PoolValues

    @cached_property
    def scenarios(self) -> Scenarios:
        """The records' standard columns as arrays, except the ids and unused extra predictors."""
        unused = {*IDENTIFIERS, *EXTRAS} - self.grid.scenarios.keys()
        return extract_arrays(self.records, COLUMNS.keys() & set(self.records.columns) - unused)

    @cached_property
    def imt_types(self) -> list[ImtType]:
        """The type of each measure, in the records' component."""
        return [get_imt_type(imt, self.horizontal) for imt in self.imts]

    @cached_property
    def recorded(self) -> Bools:
        """Whether each record has each measure: (imt, record)."""
        return np.isfinite(self.ln_observed)

    def find_recorded_rows(self, imt_index: int) -> Ints:
        """Return the indices of the records that have the measure at `imt_index`."""
        return np.flatnonzero(self.recorded[imt_index])

    @property
    def recorded_imt_indices(self) -> list[int]:
        """The indices of the measures that some record has."""
        return [int(index) for index in np.flatnonzero(self.recorded.any(axis=1))]

    @cached_property
    def events(self) -> Ints:
        """The earthquake of each record, numbered from 0 in the order of their ids."""
        codes: Ints = pd.factorize(self.records["event_id"], sort=True)[0]
        return codes

    @cached_property
    def original_events(self) -> Ints:
        """As `events`, but the copies of an earthquake in a bootstrap draw have one number."""
        codes: Ints = pd.factorize(
            self.records.get(ORIGINAL_EVENT_COLUMN, self.records["event_id"]), sort=True
        )[0]
        return codes

    @cached_property
    def sequences(self) -> Ints:
        """The sequence of each earthquake."""
        return cluster_sequences(*compute_origins(self.scenarios, self.events))

    @cached_property
    def basins(self) -> Ints:
        """The basin of each record; -1 if it has no coordinates."""
        return cluster_basins(self.scenarios)

    @property
    def same_sequence_probability(self) -> float:
        """The probability that two different earthquakes are of one sequence: 1 if all are, 0 if none."""
        sizes = np.bincount(self.sequences)
        return float(sizes @ (sizes - 1) / max(len(self.sequences) * (len(self.sequences) - 1), 1))

    @cached_property
    def _station_codes(self) -> tuple[Ints, pd.Index]:
        ids = self.records.get("station_id", pd.Series(None, self.records.index, dtype=object))
        codes, names = pd.factorize(ids, sort=True)
        return codes, names

    @property
    def stations(self) -> Ints:
        """The station of each record, as an index into `station_ids`; -1 if it is unknown."""
        return self._station_codes[0]

    @cached_property
    def station_ids(self) -> tuple[str, ...]:
        return tuple(self._station_codes[1].tolist())

    @property
    def record_station_ids(self) -> NDArray[Any]:
        """The id of each record's station, or None."""
        return np.array([*self.station_ids, None], dtype=object)[self.stations]

    @property
    def available(self) -> Bools:
        """Whether each candidate has each measure: (imt, candidate)."""
        return np.isfinite(self.grid_values.ln_median[:, :, 0])

    def format_imts(self, imt_indices: Sequence[int] | Ints) -> str:
        """Name the measures at `imt_indices` for a message. A long list is given by its count and ends."""
        names = [self.imts[imt_index] for imt_index in imt_indices]
        return ", ".join(names) if len(names) < 6 else f"{len(names)} measures ({names[0]}, ..., {names[-1]})"

    def select_rows(self, rows: Ints) -> Self:
        """Return the study of the records at `rows`, which may contain duplicates.

        Every fold holds such a copy, so the candidates' standard deviations are stored in single precision.
        """
        sigmas = np.empty((3, *self.values.sigma.shape[:2], len(rows)), np.float32)
        for selected, source in zip(
            sigmas, (self.values.sigma, self.values.tau, self.values.phi), strict=True
        ):
            for imt_index, values in enumerate(source):
                selected[imt_index] = values.take(rows, axis=1)
        return replace(
            self,
            records=self.records.iloc[rows].reset_index(drop=True),
            ln_observed=self.ln_observed[:, rows],
            values=PoolValues(self.values.ln_median.take(rows, axis=2), *sigmas),
        )

    def with_candidates(self, indices: Sequence[int] | Ints) -> Self:
        """Return the study of the candidates at `indices` of the pool."""
        if list(indices) == list(range(len(self.pool))):
            return self
        return replace(
            self,
            pool=tuple(self.pool[index] for index in indices),
            values=_take_values(self.values, indices, 1),
            grid_values=_take_values(self.grid_values, indices, 1),
        )

    def with_availability(self, usable: Bools) -> Self:
        """Return the study in which a candidate is `available` only where `usable` (imt, candidate)."""
        ln_median = np.where(usable[:, :, None], self.grid_values.ln_median, np.nan)
        return replace(self, grid_values=replace(self.grid_values, ln_median=ln_median))

    def with_imts(self, imts: Sequence[str]) -> Self:
        """Return the study of `imts`, in that order."""
        if tuple(imts) == self.imts:
            return self
        indices = [self.imts.index(imt) for imt in imts]
        return replace(
            self,
            imts=tuple(imts),
            ln_observed=self.ln_observed[indices],
            values=_take_values(self.values, indices, 0),
            grid_values=_take_values(self.grid_values, indices, 0),
        )
