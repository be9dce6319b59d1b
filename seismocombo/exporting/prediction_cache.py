"""Predictions inside the engine, cached so that the branches of one composite share an evaluation.

A `table` is the bytes of a float array (predictor, row), which makes it hashable.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seismocombo.core.arrays import Floats
from seismocombo.core.basin import BASIN_DEPTH_ESTIMATORS, UNKNOWN_DEPTH
from seismocombo.core.errors import InputError
from seismocombo.core.imts import parse_avgsa, parse_imt
from seismocombo.exporting.serialization import SerializedModel, deserialize_model
from seismocombo.exporting.stations import check_station
from seismocombo.model.equation import Equation
from seismocombo.model.station_sites import describe_unfilled_sites
from seismocombo.model.terms.nonergodic.sampling import PosteriorSampler, compute_equiprobable_epsilons
from seismocombo.model.variant import Variant


def _decode_table(table: bytes, equation: Equation, term_tags: Sequence[str]) -> dict[str, Floats]:
    """Return the columns of `table`, which are those that `equation` requires with `term_tags`."""
    names = sorted(equation.list_required_columns(term_tags))
    return dict(zip(names, np.frombuffer(table).reshape(len(names), -1), strict=True))


@dataclass(frozen=True)
class PredictionRequest:
    """The part of a prediction's cache key that is common to all branches of a composite and all tables."""

    model: SerializedModel
    variant: Variant
    imts: tuple[str, ...]

    def normalize_imts(self) -> list[str]:
        return [parse_imt(imt) or parse_avgsa(imt) or imt for imt in self.imts]

    def evaluate(self, scenarios: dict[str, Floats]) -> dict[str, Floats]:
        """Check `scenarios`, whose invalid basin depths are replaced in place, and return their outputs."""
        equation = deserialize_model(self.model)
        for name in scenarios.keys() & BASIN_DEPTH_ESTIMATORS:
            scenarios[name][~(scenarios[name] >= 0)] = UNKNOWN_DEPTH
        for name, column in scenarios.items():
            if not np.isfinite(column).all():
                raise InputError(
                    "The composite needs {column}, which the job does not give. Add it to the job.",
                    code="missing_job_predictor",
                    column=name,
                )
        low, high = equation.magnitude_range
        if ((scenarios["mag"] < low) | (scenarios["mag"] > high)).any():
            warnings.warn(
                f"The composite is checked for M {low:g} to {high:g}, and is used outside that range.",
                stacklevel=1,
            )
        if equation.has_nonergodic_terms and (note := describe_unfilled_sites(equation.stations, scenarios)):
            warnings.warn(note, stacklevel=1)
        check_station(equation, self.variant.station, scenarios["vs30"])

        return self.variant.evaluate(equation, scenarios, self.normalize_imts())


class PredictionBatch:
    """The outputs of `request` for several `tables`, from one evaluation, and their samples when needed."""

    def __init__(self, request: PredictionRequest, tables: Sequence[bytes]) -> None:
        self._request, equation = request, deserialize_model(request.model)
        parts = [_decode_table(table, equation, request.variant.term_tags) for table in tables]
        bounds = pairwise(accumulate((len(part["mag"]) for part in parts), initial=0))
        self.rows = {table: slice(start, end) for table, (start, end) in zip(tables, bounds, strict=True)}
        self._scenarios = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        self.outputs = request.evaluate(self._scenarios)
        self._ranks: dict[tuple[int, int], NDArray[Any]] = {}

    def draw_ranks(self, sample_count: int, seed: int) -> NDArray[Any]:
        """Return the ranks (sample, imt, row) of `sample_count` maps for `seed`, drawing them only once."""
        if (sample_count, seed) not in self._ranks:
            request, equation = self._request, deserialize_model(self._request.model)
            expansions = [request.variant.expand_imt(equation, imt) for imt in request.normalize_imts()]
            sampler = _create_sampler(request.model, sample_count, seed)
            self._ranks[sample_count, seed] = sampler.draw_ranks(self._scenarios, self.outputs, expansions)
        return self._ranks[sample_count, seed]


_prefetched: dict[PredictionRequest, PredictionBatch] = {}


def fill_cache(batches: Iterable[tuple[PredictionRequest, Sequence[bytes]]]) -> None:
    """Replace the prefetched predictions by those of `batches`, evaluating each request once."""
    _prefetched.clear()
    _prefetched.update((request, PredictionBatch(request, tables)) for request, tables in batches)


@lru_cache(maxsize=1)
def _find_batch(request: PredictionRequest, table: bytes) -> tuple[PredictionBatch, slice]:
    """Return a batch that holds `table`, and its rows. The engine passes one table to each branch in turn."""
    batch = _prefetched.get(request)
    if batch is None or table not in batch.rows:
        batch = PredictionBatch(request, [table])
    return batch, batch.rows[table]


def predict_cached(request: PredictionRequest, table: bytes) -> dict[str, Floats]:
    """Return the outputs (imt, row) of `request` for `table`."""
    batch, rows = _find_batch(request, table)
    return {name: values[:, rows] for name, values in batch.outputs.items()}


@lru_cache(maxsize=8)
def _create_sampler(model: SerializedModel, sample_count: int, seed: int) -> PosteriorSampler:
    equation = deserialize_model(model)
    return PosteriorSampler(equation.nonergodic, equation.imts, sample_count, seed)


def draw_epsilons(
    request: PredictionRequest, table: bytes, sample_index: int, sample_count: int, seed: int
) -> Floats:
    """Return the epsilons (imt, row of `table`) of map `sample_index` of `sample_count` for `seed`."""
    batch, rows = _find_batch(request, table)
    ranks = batch.draw_ranks(sample_count, seed)[sample_index, :, rows]
    epsilons: Floats = compute_equiprobable_epsilons(sample_count)[ranks]
    return epsilons
