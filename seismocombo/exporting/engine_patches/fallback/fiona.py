"""The part of fiona that OpenQuake reads maps with, implemented with pyogrio.

OpenQuake imports fiona unconditionally, and fiona has no wheel for Python 3.14. The wheel's .pth file appends
this directory to `sys.path`, so plain `oq` finds this module too. An installed fiona takes precedence.
"""

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any, Self

from pyproj import CRS as CRS


class Feature(dict[str, Any]):
    """A GeoJSON feature, whose `geometry` and `properties` are both items and attributes."""

    def __init__(self, geometry: Any, properties: dict[str, Any]) -> None:
        super().__init__(geometry=geometry, properties=properties)
        self.geometry, self.properties = geometry, properties


class Collection(list[Feature]):
    """The features of one layer, with their coordinate reference system `crs`."""

    crs: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


def listlayers(path: str) -> list[str]:
    """List the names of the layers in the file at `path`."""
    import pyogrio

    return [name for name, _ in pyogrio.list_layers(path)]


def open(path: str, mode: str = "r", *_: Any, layer: str | int = 0, **__: Any) -> Collection:
    """Read `layer` of the file at `path`. Only `mode` "r" is supported."""
    if mode != "r":
        raise NotImplementedError(f"seismocombo's substitute for fiona cannot write {path}. Install fiona.")
    import pyogrio
    import shapely

    metadata, table = pyogrio.read_arrow(path, layer=layer)
    geometry_column = metadata["geometry_name"] or "wkb_geometry"
    collection = Collection()
    collection.crs = metadata["crs"]
    for properties in table.to_pylist():
        # Like fiona, accept a ring that is not closed.
        shape = shapely.from_wkb(properties.pop(geometry_column, None), on_invalid="fix")
        collection.append(Feature(None if shape is None else shape.__geo_interface__, properties))
    return collection


if __name__ == "fiona":
    # An installed fiona can come later on the path: in the system's packages, after `pip install --user`.
    _other_directories = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
    if (_spec := PathFinder.find_spec(__name__, _other_directories)) and _spec.loader:
        sys.modules[__name__] = module_from_spec(_spec)
        _spec.loader.exec_module(sys.modules[__name__])
    else:
        sys.modules["fiona.crs"] = sys.modules[__name__]
