"""Import OpenQuake's hazardlib without the minute of numba compilation that its first import takes."""

import os
import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

# OpenQuake sets these variables on import. They would limit the user's child processes to one thread.
_SET_ON_IMPORT = ("OPENBLAS_NUM_THREADS", "PYTHONUTF8")


def import_hazardlib() -> ModuleType:
    """Import `openquake.hazardlib`, deferring the compilation of each numba function to its first call.

    The GMPEs call none of those functions. Numba stays enabled, so the engine and the user's own code still
    run compiled in the same process.
    """
    if "openquake.hazardlib" in sys.modules:
        return import_module("openquake.hazardlib")
    import numba

    njit = numba.njit
    environment = {name: os.environ.get(name) for name in _SET_ON_IMPORT}
    numba.njit = _create_lazy_njit(njit)
    try:
        with warnings.catch_warnings():
            return import_module("openquake.hazardlib")
    finally:
        numba.njit = njit
        for name, value in environment.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})


def _create_lazy_njit(njit: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `njit` so that it compiles declared signatures on the first call instead of at definition."""

    def compile_lazily(*arguments: Any, **options: Any) -> Any:
        from numba.core.typing import Signature

        if not arguments or not isinstance(arguments[0], str | list | Signature):
            return njit(*arguments, **options)
        signatures = arguments[0] if isinstance(arguments[0], list) else [arguments[0]]
        return lambda function: _defer_compilation(njit(function, **options), signatures)

    return compile_lazily


def _defer_compilation(dispatcher: Any, signatures: list[Any]) -> Any:
    """Make the first compilation of `dispatcher` act as `njit(signatures)`: compile those and no others."""

    def compile_declared(_requested: Any) -> Any:
        del dispatcher.compile
        for signature in signatures:
            dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    if hasattr(dispatcher, "compile"):  # It is a plain function if the user has disabled numba.
        dispatcher.compile = compile_declared
    return dispatcher
