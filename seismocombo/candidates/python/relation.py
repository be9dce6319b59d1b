"""A `@gmpe` function as a relation, from memory or from a user's file."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from seismocombo.candidates.candidate import Columns, decode_geology
from seismocombo.candidates.interpolation import evaluate_or_interpolate, interpolate_period
from seismocombo.candidates.python.decorator import Declaration, Function, get_declaration
from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError
from seismocombo.core.imts import get_period


class ImtArgument(str):
    """The `imt` that a function receives: a string such as "SA(0.2)", with a `period` in s (0 if none)."""

    @property
    def period(self) -> float:
        return get_period(self) or 0.0

    @property
    def string(self) -> str:
        """The plain string, under the attribute name that OpenQuake's IMT objects use."""
        return str(self)


@dataclass(frozen=True)
class FunctionRelation:
    """A `@gmpe` function, with the results of probing it.

    Attributes:
        function: The marked function.
        declaration: Its declaration.
        listed_imts: The measures that it predicts. Other periods are interpolated if it rejects them.
        takes_scalars: Whether it receives scalars instead of arrays wherever a call allows.
        check_values: Means of its values at fixed scenarios, by which a saved model detects a change.
        bundled: Whether it is one of seismocombo's published relations.
    """

    function: Function
    declaration: Declaration
    listed_imts: tuple[str, ...] = ()
    takes_scalars: bool = False
    check_values: tuple[float, ...] = ()
    bundled: bool = False

    def to_spec(self) -> dict[str, Any]:
        kind = "published" if self.bundled else "function"
        return {"kind": kind, "function": self.declaration.name, "check_values": list(self.check_values)}

    def compute(self, columns: Columns, imts: Sequence[str], out: Floats) -> None:
        call = cache(partial(self._call_function, columns, out.shape[-1]))
        lookup = interpolate_period if self.declaration.imts and self.listed_imts else evaluate_or_interpolate
        for index, imt in enumerate(imts):
            out[:, index] = lookup(imt, self.listed_imts, call)

    def _call_function(self, columns: Columns, row_count: int, imt: str) -> Floats:
        """Call the function at `imt`, and return ln median, sigma, tau and phi, shaped (4, `row_count`)."""
        if "geology" in columns:
            columns = {**columns, "geology": decode_geology(columns["geology"])}
        # Pass copies, because a function may modify its arguments, as in `rjb[rjb < 1] = 1`.
        arguments = {
            name: value if self.takes_scalars and np.isscalar(value) else np.full(row_count, value)
            for name, value in columns.items()
        }
        arguments["imt"] = ImtArgument(imt)
        result = self.function(**{name: arguments[name] for name in self.declaration.parameters})
        if result is None:
            raise LookupError(f"it returned nothing for {imt}")
        return _unpack_result(result, row_count)


def _unpack_result(result: Any, row_count: int) -> Floats:
    """Convert a function's `result` to ln median, sigma, tau and phi, shaped (4, `row_count`)."""
    parts = list(result) if isinstance(result, tuple) else [result]
    if len(parts) == 3:
        parts.insert(1, np.hypot(parts[1], parts[2]))
    values = np.zeros((4, row_count))
    try:
        for index, part in enumerate(parts):
            values[index] = 0.0 if part is None else part
    except (IndexError, TypeError, ValueError):
        raise ValueError("it must return ln_median, (ln_median, sigma) or (ln_median, tau, phi)") from None
    return values


def create_function_relation(function: Function) -> FunctionRelation:
    """Create the relation of `function`, which must be marked with `@gmpe`."""
    declaration = get_declaration(function)
    if declaration is None:
        name = getattr(function, "__name__", repr(function))
        raise InputError(
            "{name} is not marked as a relation. Put @seismocombo.gmpe above its definition.",
            code="unmarked_function",
            name=name,
        )
    return FunctionRelation(function, declaration)


@dataclass(frozen=True)
class _FileFunction:
    """A picklable function from a user's file. It holds the file's `source`, so any worker can define it."""

    path: str
    source: bytes
    attribute: str

    def __call__(self, **arguments: Any) -> Any:
        return getattr(_run_file(self.path, self.source), self.attribute)(**arguments)


def load_relations_file(path: Path) -> list[FunctionRelation]:
    """Run the user's Python file at `path`, and return the relations that it marks with `@gmpe`."""
    if not path.is_file():
        raise InputError(
            "There is no file {path}. Check the name of your relations' file.",
            code="file_not_found",
            path=path,
        )
    source, resolved_path = path.read_bytes(), str(path.resolve())
    relations = {
        id(value): FunctionRelation(_FileFunction(resolved_path, source, attribute), declaration)
        for attribute, value in vars(_run_file(resolved_path, source)).items()
        if (declaration := get_declaration(value))
    }
    if not relations:
        raise InputError(
            "{path} defines no relation. Put @seismocombo.gmpe above each function to use.",
            code="no_relations",
            path=path,
        )
    return list(relations.values())


@cache
def _run_file(path: str, source: bytes) -> ModuleType:
    """Execute `source`, the contents of `path`, as a module, once per process."""
    module = ModuleType(f"seismocombo_relations_{abs(hash((path, source)))}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    # Like a script, the file can import modules from its own directory.
    sys.path.append(directory := str(Path(path).parent))
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(
            "{path} failed when it was run. Fix this error: {cause}",
            code="relations_file_failed",
            path=path,
            cause=f"{type(error).__name__}: {error}",
        ) from error
    finally:
        sys.path.remove(directory)
    return module
