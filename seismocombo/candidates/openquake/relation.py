"""Evaluate OpenQuake's GMPEs. No other module of the package calls their `compute`."""

import json
import math
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from seismocombo.candidates.candidate import Columns, Range, decode_geology
from seismocombo.candidates.interpolation import compute_log_distance, evaluate_or_interpolate
from seismocombo.candidates.openquake.arguments import Arguments, is_builtin_gsim, unpack_files
from seismocombo.candidates.openquake.corrections import (
    build_probe_columns,
    correct_sigmas,
    measure_ln_unit_factor,
)
from seismocombo.candidates.openquake.hazardlib import import_hazardlib
from seismocombo.candidates.openquake.nga_east import VectorisedNgaEast, is_unadjusted_nga_east
from seismocombo.core.arrays import Floats
from seismocombo.core.columns import PREDICTORS
from seismocombo.core.imts import PGA, get_imt_type, get_period, parse_imt

# Our extra GMPE argument: constant values for predictors, such as `kappa0`, that records do not carry.
FIXED = "fixed"
# From OpenQuake 3.27, some GMPEs have aftershock terms. These values turn them off, as in earlier versions.
MAINSHOCK_PREDICTORS = {"is_aftershock": False, "crjb": 0.0}


@dataclass(frozen=True)
class GsimRelation:
    """An OpenQuake GMPE, stored as its name and JSON `arguments`. Each process instantiates it once.

    `listed_imts` holds the measures of a GMPE that does not interpolate between its periods itself.
    """

    gsim: str
    arguments: str = "{}"
    listed_imts: tuple[str, ...] = ()

    @property
    def instance(self) -> Any:
        return _load_gsim(self.gsim, self.arguments).instance

    @property
    def table(self) -> "TableExtent | None":
        return _load_gsim(self.gsim, self.arguments).table

    @property
    def has_embedded_table(self) -> bool:
        return isinstance(json.loads(self.arguments).get("gmpe_table"), dict)

    def to_spec(self) -> dict[str, Any]:
        arguments = json.loads(self.arguments)
        return {
            "kind": "openquake",
            "gsim": self.gsim,
            "arguments": arguments,
            "listed": list(self.listed_imts),
        }

    def compute(self, columns: Columns, imts: Sequence[str], out: Floats) -> None:
        """Fill `out` (4, imt, row), interpolating in period or extrapolating a table where necessary."""
        loaded = _load_gsim(self.gsim, self.arguments)
        if self.listed_imts:
            evaluate = partial(_evaluate_single_imt, loaded, columns, out.shape[-1])
            for index, imt in enumerate(imts):
                out[:, index] = evaluate_or_interpolate(imt, self.listed_imts, evaluate)
        elif loaded.table is None:
            _evaluate_gsim(loaded, columns, imts, out)
        else:
            _evaluate_table_gsim(loaded, loaded.table, columns, imts, out)


@dataclass(frozen=True)
class TableExtent:
    """The magnitude and distance (km) ranges of a table-based GMPE, and the name of its `distance` metric."""

    magnitudes: Range
    distance: str
    distances: Range


@dataclass(frozen=True)
class _LoadedGsim:
    """An instantiated GMPE, with its fixed predictors, whether it gives tau and phi, and any table extent."""

    instance: Any
    # `instance`, or a faster object with the same `compute`.
    equations: Any
    fixed: Arguments
    splits_sigma: bool
    table: TableExtent | None
    # The measured ln factor of each unit in doubt, by the id of the GMPE (this or a member) and the measure.
    ln_unit_factors: dict[tuple[int, str], float] = field(default_factory=dict)


@lru_cache(maxsize=256)
def _load_gsim(name: str, arguments: str) -> _LoadedGsim:
    """Instantiate the GMPE `name` with the JSON `arguments`."""
    hazardlib = import_hazardlib()
    if not is_builtin_gsim(name):
        raise ValueError(f"OpenQuake has no GMPE called {name}")
    # Every worker would repeat the warnings about superseded or unverified models, which `gmpes` lists.
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        keywords = unpack_files(json.loads(arguments), Path(directory))
        fixed = keywords.pop(FIXED, {})
        instance = hazardlib.gsim.registry[name](**keywords)
        if "conditional_gmpe" in keywords:  # It instantiates that GMPE in its first call.
            compute_uncorrected(instance, build_probe_columns(fixed), [PGA.name], np.zeros((4, 1, 1)))
    if MAINSHOCK_PREDICTORS.keys() & set(instance.requires()):
        fixed = MAINSHOCK_PREDICTORS | fixed
    splits_sigma = hazardlib.const.StdDev.INTRA_EVENT in instance.DEFINED_FOR_STANDARD_DEVIATION_TYPES
    equations = VectorisedNgaEast(instance) if is_unadjusted_nga_east(instance) else instance
    return _LoadedGsim(instance, equations, fixed, splits_sigma, _find_table_extent(instance))


def _find_table_extent(instance: Any) -> TableExtent | None:
    """Return the extent of the table in `instance` or in a GMPE that it wraps, or None."""
    for gsim in walk_gsims(instance):
        if hasattr(gsim, "m_w") and hasattr(gsim, "distances"):
            min_mag = math.ceil(gsim.m_w[0] * 100 - 1e-9) / 100  # Tables are read at rounded magnitudes.
            distances = float(gsim.distances[0].max()), float(gsim.distances[-1].min())
            return TableExtent((min_mag, float(gsim.m_w[-1])), gsim.distance_type, distances)
    return None


def _evaluate_table_gsim(
    loaded: _LoadedGsim, table: TableExtent, columns: Columns, imts: Sequence[str], out: Floats
) -> None:
    """Fill `out`, extrapolating the last slope of `table` to smaller magnitudes and larger distances.

    OpenQuake itself raises below the minimum magnitude, and returns 1e-20 g beyond the maximum distance.
    """
    min_mag, max_distance = table.magnitudes[0], table.distances[1]
    clipped = {**columns, "mag": np.maximum(columns["mag"], min_mag)}
    edges: list[tuple[str, float, float, Any]] = [("mag", min_mag, min_mag + 0.1, np.asarray)]
    if table.distance in columns:
        clipped[table.distance] = np.minimum(columns[table.distance], max_distance)
        edges.append((table.distance, max_distance, 0.9 * max_distance, compute_log_distance))
    _evaluate_gsim(loaded, clipped, imts, out)
    edge_ln_median = out[0].copy()
    for name, edge, inner_value, scale in edges:
        steps = (scale(columns[name]) - scale(clipped[name])) / (scale(edge) - scale(inner_value))
        if np.any(steps):
            inner_out = np.zeros_like(out)
            _evaluate_gsim(loaded, {**clipped, name: inner_value}, imts, inner_out)
            out[0] += steps * np.minimum(edge_ln_median - inner_out[0], 0.0)


def _evaluate_single_imt(loaded: _LoadedGsim, columns: Columns, row_count: int, imt: str) -> Floats:
    out = np.zeros((4, 1, row_count))
    _evaluate_gsim(loaded, columns, [imt], out)
    return out[:, 0]


class _Context(np.recarray[Any, Any]):
    """A record array that caches its column views, since on few rows the lookups dominate the time."""

    __getattribute__ = object.__getattribute__

    def __getattr__(self, name: str) -> Any:
        if name not in (self.dtype.names or ()):
            raise AttributeError(f"the context has no attribute {name}", name=name)
        column = self.__dict__[name] = self.view(np.ndarray)[name]
        return column

    def __setattr__(self, name: str, value: Any) -> None:
        self.__dict__.pop(name, None)
        super().__setattr__(name, value)


def _evaluate_gsim(loaded: _LoadedGsim, columns: Columns, imts: Sequence[str], out: Floats) -> None:
    """Fill `out` (4, imt, row) from `columns` and the fixed predictors of `loaded`."""
    values = {**loaded.fixed, **columns, "sids": np.arange(out.shape[-1], dtype=np.uint32)}
    if "geology" in columns:
        values["geology"] = decode_geology(columns["geology"])
    _call_compute(loaded, loaded.equations, values, imts, out)
    if not loaded.splits_sigma:
        out[2:] = 0.0


def _call_compute(
    loaded: _LoadedGsim, instance: Any, values: Columns, imts: Sequence[str], out: Floats
) -> None:
    """Fill `out` from `instance`, which is the GMPE of `loaded` or one of its members, in standard units."""
    if members := get_average_members(instance):
        # Average as AvgGMPE does, but without the ContextMaker that it would build on every call.
        member_values = np.zeros((len(members), *out.shape))
        for (member, _), member_out in zip(members, member_values, strict=True):
            _call_compute(loaded, member, values, imts, member_out)
        member_values[:, 1:] **= 2
        out[:] = np.average(member_values, axis=0, weights=instance.weights)
        out[1:] **= 0.5
        return
    if members_by_imt := get_members_by_imt(instance):
        # MultiGMPE's own `compute` evaluates every member at every measure, and fails on the shapes.
        for index, imt in enumerate(imts):
            _call_compute(loaded, members_by_imt[imt], values, [imt], out[:, index : index + 1])
        return
    compute_uncorrected(instance, values, imts, out)
    correct_sigmas(instance, values, [_to_openquake_imt(imt) for imt in imts], out)
    for index, imt in enumerate(imts):
        if get_imt_type(imt).engine_unit_factor == 1:
            continue
        # It is measured in each process and never saved, since it depends on the engine's version.
        if (key := (id(instance), imt)) not in loaded.ln_unit_factors:
            # A wrapper's own factor is no error of unit.
            compute = partial(compute_uncorrected, getattr(instance, "gmpe", instance))
            loaded.ln_unit_factors[key] = measure_ln_unit_factor(compute, loaded.fixed, imt)
        out[0, index] -= loaded.ln_unit_factors[key]


def compute_uncorrected(instance: Any, values: Columns, imts: Sequence[str], out: Floats) -> None:
    """Call `instance.compute` on a new context built from `values`, because some GMPEs modify theirs."""
    context = np.empty(out.shape[-1], _build_context_dtype(tuple(values)))
    for name, value in values.items():
        context[name] = value
    instance.compute(context.view(_Context), [_to_openquake_imt(imt) for imt in imts], *out)


def evaluate_conditional_gsim(name: str, columns: Columns, imts: Sequence[str], values: Floats) -> Floats:
    """Return the ln median, sigma, tau and phi (4, row) of the conditional GMPE `name` at `columns`.

    `values` (4, imt, row) are the same outputs of the `imts` on which it is conditioned.
    """
    context = np.rec.fromarrays([columns["mag"], columns["vs30"]], names="mag,vs30")
    predictions = {
        imt: dict(zip(("mean", "sig", "tau", "phi"), values[:, index], strict=True))
        for index, imt in enumerate(imts)
    }
    return np.array(_load_gsim(name, "{}").instance.compute(context, predictions))


def get_members_by_imt(instance: Any) -> dict[str, Any]:
    """Return the GMPE of each measure if `instance` is a MultiGMPE, and otherwise an empty mapping."""
    members = instance.gsim_by_imt if type(instance).__name__ == "MultiGMPE" else {}
    return {parse_imt(imt) or imt: member for imt, member in members.items()}


def get_average_members(instance: Any) -> list[tuple[Any, float]]:
    """Return the (GMPE, weight) pairs of `instance` if it is an AvgGMPE, and otherwise an empty list."""
    if type(instance).__name__ != "AvgGMPE":
        return []
    return list(zip(instance.gsims, instance.weights, strict=True))


@cache
def _build_context_dtype(names: tuple[str, ...]) -> np.dtype[Any]:
    """Build the dtype of a context with the columns `names`, using OpenQuake's types for site columns."""
    site_types = import_hazardlib().site.site_param_dt | {"is_aftershock": bool}
    types = [np.float64 if name in PREDICTORS else site_types.get(name, np.float64) for name in names]
    return np.dtype(list(zip(names, types, strict=True)), align=True)


@cache
def _to_openquake_imt(imt: str) -> Any:
    imt_module = import_hazardlib().imt
    period = get_period(imt)
    return imt_module.from_string(imt) if period is None else imt_module.SA(period)


def walk_gsims(instance: Any) -> Iterator[Any]:
    """Yield `instance`, then recursively the GMPEs that it wraps."""
    yield instance
    for value in (*vars(instance).values(), *get_members_by_imt(instance).values()):
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, import_hazardlib().gsim.base.GMPE):
                yield from walk_gsims(item)
