"""Maps of the network, of the source, site and path terms, and of their epistemic uncertainty."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize

from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError
from seismocombo.model.composite import Composite
from seismocombo.model.terms.nonergodic.posterior import PARTS
from seismocombo.plot.figures import ensure_axes
from seismocombo.plot.map_region import MapRegion, format_map_axes, wrap_longitude
from seismocombo.plot.plot_data import ModelLike, PlotData, format_scenario, require_composite
from seismocombo.plot.style import BLACK, BLUE, GREY, VERMILION, add_legend, format_motion_name

_GRID_SIZE = 48
_MAX_PATHS = 4000
# In ln units. Scaled to its own range, a negligible term would look like a pattern.
_MIN_COLOR_LIMIT = 0.3


@dataclass(frozen=True)
class MapData:
    """A composite, an intensity measure, the mapped region, and the scenario that a map holds fixed."""

    model: Composite
    imt: str
    region: MapRegion
    scenario: dict[str, Any]

    @classmethod
    def from_model(cls, model: ModelLike, imt: str | None, scenario: Mapping[str, Any]) -> Self:
        """Create from `model`, `imt` and `scenario`. The source and site default to the best recorded."""
        composite = require_composite(model, "non-ergodic")
        plot_data, terms = PlotData.from_model(composite), composite.equation.nonergodic
        name = plot_data.resolve_imt(imt or (None if "PGA" in composite.imts else composite.imts[0]))
        region = MapRegion.from_terms(terms, composite.imts.index(name) if name in composite.imts else 0)
        site, source = region.sites.loc[region.sites["records"].idxmax()], region.reference_source
        defaults = {
            "hypo_lon": round(source["lon"], 2),
            "hypo_lat": round(source["lat"], 2),
            "hypo_depth": round(float(region.sources["hypo_depth"].median())),
            "lon": site["lon"],
            "lat": site["lat"],
            "vs30": round(float(region.sites["vs30"].median()), -1),
        }
        return cls(
            composite, name, region, plot_data.resolve_scenario(defaults | dict(scenario), at_distance=False)
        )

    def predict(self, *, nonergodic: bool = True, **varying: Any) -> xr.Dataset:
        """Predict at `scenario` with the arrays of `varying` substituted, and the terms if `nonergodic`."""
        predictors = (
            PlotData.from_model(self.model).underivable_predictors
            | self.scenario
            | {name: np.ravel(values) for name, values in varying.items()}
        )
        return self.model.predict(predictors, imts=self.imt, nonergodic=nonergodic).isel(imt=0)

    def format_title(self, heading: str, *, without: tuple[str, ...] = ()) -> str:
        predictors = {name: self.scenario[name] for name in ("mag", "vs30", "hypo_depth")}
        name = format_motion_name(self.imt, self.model.component)
        return f"{heading}\n{name}, {format_scenario(predictors, without)}"

    def build_source_grid(self) -> tuple[Floats, Floats]:
        return self.region.build_grid_around(self.scenario["hypo_lon"], self.scenario["hypo_lat"], _GRID_SIZE)

    def build_term_grid(self, part: str) -> tuple[Floats, Floats, dict[str, Any]]:
        """Build the longitudes and latitudes of a map of the term `part`, and the predictors they vary."""
        lon, lat = (
            self.build_source_grid()
            if part == "path"
            else self.region.build_grid(_GRID_SIZE, of_sources=part == "source")
        )
        return lon, lat, {"hypo_lon": lon, "hypo_lat": lat} if part == "source" else {"lon": lon, "lat": lat}

    @cached_property
    def station_predictions(self) -> xr.Dataset:
        return self.predict(**self.region.sites[["lon", "lat", "vs30"]])

    @cached_property
    def source_grid_predictions(self) -> xr.Dataset:
        """The predictions on the grid of `build_source_grid`."""
        lon, lat = self.build_source_grid()
        return self.predict(lon=lon, lat=lat)

    def draw_source(self, ax: Axes) -> None:
        """Mark the scenario's epicentre on `ax` with a star."""
        lon = wrap_longitude(self.scenario["hypo_lon"], self.region.reference_source["lon"])
        ax.plot(
            lon,
            self.scenario["hypo_lat"],
            "*",
            color="gold",
            markeredgecolor=BLACK,
            markersize=14,
            gid="source",
        )

    def draw_locations(self, ax: Axes, locations: pd.DataFrame) -> None:
        ax.plot(
            locations["lon"], locations["lat"], ".", color=BLACK, markersize=2, alpha=0.5, markeredgewidth=0
        )


def network_map(model: ModelLike, *, imt: str | None = None, ax: Axes | None = None) -> Axes:
    """Map the earthquakes, stations and paths to which the non-ergodic terms were fitted.

    Args:
        model: A composite with non-ergodic terms.
        imt: The measure whose records are drawn. By default PGA, if there is one.
        ax: The axes to draw on. By default a new figure.

    Returns:
        The axes, in degrees.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
        >>> ax = sc.plot.network_map(model)
    """
    return draw_network(MapData.from_model(model, imt, {}), ensure_axes(ax))


def draw_network(map_data: MapData, ax: Axes) -> Axes:
    """Draw the paths, stations and earthquakes of `map_data` on `ax`."""
    sources, sites, paths = map_data.region.sources, map_data.region.sites, map_data.region.paths
    sampled_paths = paths.iloc[:: 1 + len(paths) // _MAX_PATHS]
    ends = [
        table.loc[sampled_paths[axis], ["lon", "lat"]]
        for axis, table in (("source", sources), ("site", sites))
    ]
    alpha = min(0.6, 8 / np.sqrt(len(sampled_paths) + 1))
    ax.add_collection(
        LineCollection(
            list(np.stack(ends, axis=1)), colors=GREY, linewidths=0.3, alpha=alpha, rasterized=True
        )
    )
    ax.scatter(
        sites["lon"],
        sites["lat"],
        10,
        BLUE,
        marker="^",
        linewidths=0,
        label="Stations",
        gid="sites",
        zorder=2,
    )
    sizes = 4 * 2 ** (sources["mag"] - sources["mag"].min()).clip(upper=5)
    style: dict[str, Any] = {"facecolors": "none", "edgecolors": VERMILION, "linewidths": 0.8, "zorder": 3}
    ax.scatter(sources["lon"], sources["lat"], sizes, label="Earthquakes", gid="sources", **style)
    add_legend(ax, "upper right")
    title = f"{len(sources):,} earthquakes, {len(sites):,} stations\n{len(paths):,} paths with {map_data.imt}"
    return format_map_axes(ax, *map_data.region.build_grid(2), title)


def term_map(
    model: ModelLike, part: str = "site", *, imt: str | None = None, ax: Axes | None = None, **scenario: Any
) -> Axes:
    """Map one non-ergodic term: over sources, over sites, or over the sites of one source.

    Args:
        model: A composite with non-ergodic terms.
        part: "source", "site" or "path".
        imt: The measure, such as "SA(1.0)" (period in s). By default PGA, if there is one.
        ax: The axes to draw on. By default a new figure.
        **scenario: Predictors to hold fixed, such as mag=7 or vs30=400 (m/s), and for paths hypo_lon and
            hypo_lat (degrees). The rest take typical values.

    Returns:
        The axes, in degrees. Red raises the median, in ln units. Stations are drawn at their own Vs30.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
        >>> ax = sc.plot.term_map(model, "path", mag=7)
    """
    if part not in PARTS:
        raise InputError(
            "There is no {part!r} term. Choose from {choices}.",
            code="unknown_nonergodic_term",
            part=part,
            choices=", ".join(PARTS),
        )
    return draw_term(MapData.from_model(model, imt, scenario), part, ensure_axes(ax))


def draw_term(map_data: MapData, part: str, ax: Axes) -> Axes:
    """Draw the "source", "site" or "path" term, as `part` selects, on `ax`."""
    region, name = map_data.region, f"{part}_term"
    lon, lat, locations = map_data.build_term_grid(part)
    values = scale_values = (
        map_data.source_grid_predictions if part == "path" else map_data.predict(**locations)
    )[name].to_numpy()
    if part == "site":
        scale_values = map_data.station_predictions[name].to_numpy()
    color_limit = max(np.quantile(np.abs(scale_values), 0.98), _MIN_COLOR_LIMIT)
    color_options: dict[str, Any] = {"cmap": "RdBu_r", "norm": Normalize(-color_limit, color_limit)}
    draw_color_grid(ax, lon, lat, values, f"{part.capitalize()} term (ln units)", **color_options)
    if part == "site":
        ax.scatter(
            region.sites["lon"],
            region.sites["lat"],
            12,
            scale_values,
            edgecolors=GREY,
            linewidths=0.3,
            gid="sites",
            **color_options,
        )
    else:
        map_data.draw_locations(ax, region.sources if part == "source" else region.sites)
    if part == "path":
        map_data.draw_source(ax)
    heading, without = {
        "source": ("Source term; dots are earthquakes", ("vs30",)),
        "site": ("Site term; dots are stations", ("hypo_depth",)),
        "path": ("Path term from the star", ("vs30",)),
    }[part]
    return format_map_axes(ax, lon, lat, map_data.format_title(heading, without=without))


def sigma_mu_map(
    model: ModelLike, *, imt: str | None = None, ax: Axes | None = None, **scenario: Any
) -> Axes:
    """Map the non-ergodic sigma_mu over the sites of one source. It is lowest where that was recorded.

    Args:
        model: A composite with non-ergodic terms.
        imt: The measure, such as "SA(1.0)" (period in s). By default PGA, if there is one.
        ax: The axes to draw on. By default a new figure.
        **scenario: Predictors to hold fixed, as for `term_map`.

    Returns:
        The axes, in degrees, with sigma_mu in ln units.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
        >>> ax = sc.plot.sigma_mu_map(model)
    """
    return draw_sigma_mu(MapData.from_model(model, imt, scenario), ensure_axes(ax))


def draw_sigma_mu(map_data: MapData, ax: Axes) -> Axes:
    """Draw the non-ergodic sigma_mu around the source of `map_data` on `ax`."""
    sites = map_data.region.sites
    lon, lat = map_data.build_source_grid()
    values = map_data.source_grid_predictions["sigma_mu"].to_numpy()
    color_limit = 1.1 * np.quantile(values, 0.9)
    station_values = map_data.station_predictions["sigma_mu"].to_numpy()
    color_options: dict[str, Any] = {
        "cmap": "YlOrBr",
        "norm": Normalize(min(station_values.min(), values.min(), 0.6 * color_limit), color_limit),
    }
    draw_color_grid(ax, lon, lat, values, "sigma_mu (ln units)", **color_options)
    ax.scatter(
        sites["lon"],
        sites["lat"],
        12,
        station_values,
        edgecolors=GREY,
        linewidths=0.3,
        gid="sites",
        **color_options,
    )
    map_data.draw_source(ax)
    return format_map_axes(ax, lon, lat, map_data.format_title("Sigma_mu for the star; dots are stations"))


def draw_color_grid(
    ax: Axes, lon: Floats, lat: Floats, values: Floats, label: str, **color_options: Any
) -> Any:
    """Draw `values` on the grid `lon`, `lat`, and return the colour bar, which has `label`."""
    mesh = ax.pcolormesh(
        lon, lat, values.reshape(lon.shape), shading="gouraud", rasterized=True, gid="map", **color_options
    )
    return ax.figure.colorbar(mesh, ax=ax, label=label, extend="both")
