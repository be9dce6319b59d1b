"""An import hook that loads seismocombo's GMPE classes when OpenQuake's hazardlib is imported.

`seismocombo register` copies this file beside a .pth file that imports it. The copy runs at every start of
Python and outlives the package, so it imports nothing before hazardlib and never raises. It depends only on
the name of the `gsim` module, which detects the hook and applies the patches of a registered engine.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_HAZARDLIB_MODULE = "openquake.hazardlib"


def _load_gsim_module() -> None:
    """Import the `gsim` module if seismocombo is installed. A failure is reported as a warning."""
    from importlib import import_module
    from importlib.util import find_spec

    if find_spec("seismocombo") is None:
        return
    try:
        import_module("seismocombo.exporting.gsim")
    except Exception as error:
        print(f"Warning: seismocombo's GMPE class could not be loaded: {error!r}", file=sys.stderr)


class HazardlibFinder:
    """An import finder that delegates to the other finders, and adds one step to hazardlib's loader."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        """Return the spec of hazardlib with its loader extended, or None for any other `name`."""
        if name != _HAZARDLIB_MODULE:
            return None
        finders = (finder for finder in sys.meta_path if not isinstance(finder, HazardlibFinder))
        spec = next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)  # type: ignore[arg-type]
        if spec is None or spec.loader is None:
            return spec
        exec_module = spec.loader.exec_module

        def execute_then_load(module: "ModuleType") -> None:
            exec_module(module)
            _load_gsim_module()

        spec.loader.exec_module = execute_then_load  # type: ignore[method-assign]
        return spec


def install() -> None:
    """Put the finder on `sys.meta_path`, once."""
    # A virtual environment may read its .pth files twice.
    if not any(isinstance(finder, HazardlibFinder) for finder in sys.meta_path):
        sys.meta_path.insert(0, HazardlibFinder())
