"""The geographic extent of a map, and its axes. Maps have no coastlines, which would need a download."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from seismocombo.core.arrays import Floats
from seismocombo.core.sphere import EARTH_RADIUS, to_lon_lat
from seismocombo.model.terms.nonergodic.posterior import UNKNOWN_LOCATION_KM, NonErgodicTerms
from seismocombo.plot.style import format_axes

_PATH_ENDS = "source", "site"
# In km. Of a worldwide table, a map shows the paths with both ends within about this of the reference source.
_MAX_MAP_RADIUS = 1200.0
# In km.
_SOURCE_GRID_RADIUS_RANGE = 60.0, 400.0
_MIN_MARGIN_DEGREES = 0.4
# In km. The margins shrink for a network whose longest path is shorter.
_REGIONAL_DISTANCE = 100.0


def wrap_longitude(lon: Any, centre: float) -> Any:
    """Wrap `lon` to within 180 degrees of `centre`, so that a map is continuous across the date line."""
    return (lon - centre + 180) % 360 - 180 + centre


@dataclass(frozen=True)
class MapRegion:
    """The `sources` and `sites` with coordinates, indexed by node, and the records' `paths` between them.

    `reference_source` is the row of the earthquake with the most records.
    """

    sources: pd.DataFrame
    sites: pd.DataFrame
    paths: pd.DataFrame
    reference_source: pd.Series

    @classmethod
    def from_terms(cls, terms: NonErgodicTerms, imt_index: int) -> Self:
        """Create the region of the records to which `terms` were fitted at `imt_index`."""
        paths = pd.DataFrame({axis: terms.node_indices[axis] for axis in _PATH_ENDS})
        paths["rrup"] = terms.nodes["distance"]["rrup"][terms.node_indices["distance"]]
        has_coordinates = np.all(
            [terms.nodes[axis]["place"][paths[axis], 0] < UNKNOWN_LOCATION_KM for axis in _PATH_ENDS], axis=0
        )
        is_fitted = has_coordinates & (terms.weights[imt_index] != 0)
        paths = paths[is_fitted if is_fitted.any() else has_coordinates]
        sources, sites = (_build_location_table(terms.nodes[axis], paths[axis]) for axis in _PATH_ENDS)
        reference = sources.sort_values(["records", "mag"], kind="stable").iloc[-1]
        centre = terms.nodes["source"]["place"][reference.name, :3]
        reference_sites = terms.nodes["site"]["place"][paths["site"][paths["source"] == reference.name]]
        radius = _MAX_MAP_RADIUS + np.linalg.norm(reference_sites - centre, axis=1).min()
        sources, sites = (
            table[
                np.linalg.norm(terms.nodes[axis]["place"][table.index, :3] - centre, axis=1) < radius
            ].assign(lon=lambda table: wrap_longitude(table["lon"], reference["lon"]))
            for axis, table in zip(_PATH_ENDS, (sources, sites), strict=True)
        )
        is_in_region = paths["source"].isin(sources.index) & paths["site"].isin(sites.index)
        return cls(sources, sites, paths[is_in_region], reference)

    @property
    def _margin_scale(self) -> float:
        """A factor below one for a local network, which the default margins would reduce to a point."""
        return float(np.clip(self.paths["rrup"].max() / _REGIONAL_DISTANCE, 0.05, 1.0))

    def build_grid(self, size: int, *, of_sources: bool = False) -> tuple[Floats, Floats]:
        """Build longitudes and latitudes (`size`, `size`) that span the locations, with a margin.

        The outermost 0.5% on each side are ignored. `of_sources` leaves out the sites.
        """
        locations = self.sources if of_sources else pd.concat([self.sources, self.sites])
        low, high = locations[["lon", "lat"]].quantile([0.005, 0.995], interpolation="nearest").to_numpy()
        margin = max(0.1 * (high - low).max(), _MIN_MARGIN_DEGREES * self._margin_scale)
        lon, lat = np.meshgrid(*np.linspace(low - margin, high + margin, size).T)
        return lon, lat.clip(-89.9, 89.9)

    def build_grid_around(self, lon: float, lat: float, size: int) -> tuple[Floats, Floats]:
        """Build a (`size`, `size`) grid centred on `lon` and `lat`, as wide as 90% of the paths are long.

        Farther out, the ergodic uncertainty would dominate the colour scale.
        """
        degrees = np.degrees(
            np.clip(
                self.paths["rrup"].quantile(0.9),
                _SOURCE_GRID_RADIUS_RANGE[0] * self._margin_scale,
                _SOURCE_GRID_RADIUS_RANGE[1],
            )
            / EARTH_RADIUS
        )
        steps = np.linspace(-degrees, degrees, size)
        lons, lats = np.meshgrid(
            wrap_longitude(lon, self.reference_source["lon"]) + steps / np.cos(np.radians(lat)), lat + steps
        )
        return lons, lats.clip(-89.9, 89.9)


def _build_location_table(nodes: Any, record_nodes: pd.Series) -> pd.DataFrame:
    """Tabulate the `nodes` that occur in `record_nodes`, with their coordinates and record counts."""
    lon, lat = to_lon_lat(nodes["place"][:, :3])
    table = pd.DataFrame({**{name: nodes[name] for name in nodes if name != "place"}, "lon": lon, "lat": lat})
    return table.assign(records=record_nodes.value_counts()).dropna()


def format_map_axes(ax: Axes, lon: Any, lat: Any, title: str) -> Axes:
    """Fit `ax` to `lon` and `lat` (degrees), with equal km scales east and north, and label it."""
    ax.set(xlim=(np.min(lon), np.max(lon)), ylim=(np.min(lat), np.max(lat)))
    ax.set_aspect(1 / np.cos(np.radians(np.mean(lat))))
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.xaxis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{wrap_longitude(value, 0.0):zg}".replace("-", "\N{MINUS SIGN}"))
    )
    return format_axes(ax, "Longitude (°)", "Latitude (°)", title, grid=None)
