"""Figures of the effect of the non-ergodic terms on design levels and on one site's spectrum."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from scipy.special import ndtr

from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError
from seismocombo.core.imts import get_period
from seismocombo.plot.figures import ensure_axes
from seismocombo.plot.map_region import format_map_axes, wrap_longitude
from seismocombo.plot.nonergodic_maps import MapData, draw_color_grid
from seismocombo.plot.plot_data import ModelLike, PlotData, format_scenario
from seismocombo.plot.style import (
    BLUE,
    GREEN,
    GREY,
    add_legend,
    escape_label,
    format_axes,
    format_spectrum_label,
)
from seismocombo.plot.table_selection import select_rows, validate_table

_GRID_SIZE, _MAX_SOURCES = 24, 10
# The magnitudes of the hypothetical sources, relative to the scenario's.
_MAGNITUDE_STEPS = np.array([-1.0, 0.0, 1.0])
_EVENTS_PER_EXCEEDANCE = 500
_MIN_COLOR_RATIO = 1.5
_RATIO_LABEL = "Non-ergodic / ergodic level"


def hazard_change_map(
    model: ModelLike, *, imt: str | None = None, ax: Axes | None = None, **scenario: Any
) -> Axes:
    """Map the change in design level if future earthquakes occur where recorded ones did. It needs no job.

    The sources are up to ten of the epicentres, with three magnitudes at Gutenberg-Richter rates (b = 1).
    The level is the one that 1 in 500 of these earthquakes exceeds, sigma_mu included.

    Args:
        model: A composite with non-ergodic terms.
        imt: The measure, such as "SA(1.0)" (period in s). By default PGA, if there is one.
        ax: The axes to draw on. By default a new figure.
        **scenario: Predictors to hold fixed, such as vs30=400 (m/s). `mag` is the middle magnitude.

    Returns:
        The axes, in degrees.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
        >>> ax = sc.plot.hazard_change_map(model)
    """
    map_data, ax = MapData.from_model(model, imt, scenario), ensure_axes(ax)
    sources = map_data.region.sources.sort_values(["lat", "lon"])
    sources = sources.iloc[np.unique(np.linspace(0, len(sources) - 1, _MAX_SOURCES).round().astype(int))]
    lon, lat = map_data.region.build_grid(_GRID_SIZE)
    mags = np.minimum(map_data.scenario["mag"] + _MAGNITUDE_STEPS, map_data.model.equation.magnitude_range[1])
    site_indices, source_indices, mag_indices = np.indices((lon.size, len(sources), len(mags))).reshape(3, -1)
    varying = {"lon": lon.ravel()[site_indices], "lat": lat.ravel()[site_indices], "mag": mags[mag_indices]}
    varying |= {f"hypo_{name}": sources[name].to_numpy()[source_indices] for name in ("lon", "lat")}
    rates = np.tile(10**-_MAGNITUDE_STEPS, len(sources))
    ln_levels = []
    for nonergodic in (True, False):
        predictions = map_data.predict(nonergodic=nonergodic, **varying)
        ln_median, total_sigma = (
            np.reshape(values.to_numpy(), (lon.size, -1))
            for values in (
                predictions["ln_median"],
                (predictions["sigma"] ** 2 + predictions["sigma_mu"] ** 2) ** 0.5,
            )
        )
        ln_levels.append(_solve_ln_level(ln_median, total_sigma, rates / rates.sum()))
    ratios = np.exp(ln_levels[0] - ln_levels[1])
    format_ratio_colorbar(draw_color_grid(ax, lon, lat, ratios, _RATIO_LABEL, **build_ratio_colormap(ratios)))
    ax.plot(
        sources["lon"], sources["lat"], "*", color="gold", markeredgecolor=GREY, markersize=9, gid="sources"
    )
    site_label = format_scenario({"vs30": map_data.scenario["vs30"]})
    title = f"Change in hazard from the stars\n{map_data.imt}, M {mags[0]:g} to {mags[-1]:g}, {site_label}"
    return format_map_axes(ax, lon, lat, title)


def _solve_ln_level(ln_median: Floats, total_sigma: Floats, rate_shares: Floats) -> Floats:
    """Solve by bisection for the ln level at each site that one in `_EVENTS_PER_EXCEEDANCE` exceeds.

    `ln_median` and `total_sigma` are (site, earthquake); `rate_shares` (earthquake) sums to one.
    """
    low, high = ln_median.min(axis=1), (ln_median + 5 * total_sigma).max(axis=1)
    for _ in range(16):
        middle: Floats = (low + high) / 2
        is_too_low = (
            ndtr((ln_median - middle[:, None]) / total_sigma) @ rate_shares > 1 / _EVENTS_PER_EXCEEDANCE
        )
        low, high = np.where(is_too_low, middle, low), np.where(is_too_low, high, middle)
    return middle


def hazard_ratio_map(table: pd.DataFrame, *, imt: str | None = None, ax: Axes | None = None) -> Axes:
    """Map the non-ergodic over the ergodic mean design level at a job's sites, at its lowest probability.

    Args:
        table: The hazard_spectra.csv of `seismocombo hazard --nonergodic`.
        imt: The measure. By default the first in the table.
        ax: The axes to draw on. By default a new figure.

    Returns:
        The axes, in degrees.

    Examples:
        >>> import pandas as pd
        >>> import seismocombo as sc
        >>> site = {"lon": 13.0, "lat": 42.0, "imt": "PGA", "poe": 0.1}
        >>> table = pd.DataFrame({"tree": ["nonergodic", "composite"], "level": [0.3, 0.2], **site})
        >>> ax = sc.plot.hazard_ratio_map(table)
    """
    rows = select_rows(
        validate_table(table, ["tree", "lon", "lat", "imt", "poe", "level"], "seismocombo hazard", imt), "imt"
    )
    rows = rows[rows.reindex(columns=["fractile"])["fractile"].isna() & (rows["poe"] == rows["poe"].min())]
    levels = rows.pivot_table("level", ["lon", "lat"], "tree").reindex(columns=["nonergodic", "composite"])
    sites = (levels["nonergodic"] / levels["composite"]).dropna().rename("ratio").reset_index()
    if sites.empty:
        raise InputError(
            "The table has no level of both composites. Run `seismocombo hazard` with --nonergodic.",
            code="no_nonergodic_levels",
        )
    ax, lon, lat = ensure_axes(ax), wrap_longitude(sites["lon"], sites["lon"].iloc[0]), sites["lat"]
    size = np.clip(25_000 / len(sites), 4, 150)
    markers = ax.scatter(
        lon,
        lat,
        size,
        sites["ratio"],
        edgecolors=GREY,
        linewidths=0.2,
        gid="sites",
        **build_ratio_colormap(sites["ratio"]),
    )
    format_ratio_colorbar(ax.figure.colorbar(markers, ax=ax, label=_RATIO_LABEL))
    margin = max(0.15 * max(np.ptp(lon), np.ptp(lat)), 0.02)
    limits = [(min(values) - margin, max(values) + margin) for values in (lon, lat)]
    title = f"Change in hazard\n{escape_label(rows['imt'].iloc[0])}, probability {rows['poe'].iloc[0]:g}"
    return format_map_axes(ax, limits[0], limits[1], title)


def build_ratio_colormap(ratios: Any) -> dict[str, Any]:
    """Return `cmap` and `norm` options that span `ratios`, symmetric about one on a logarithmic scale."""
    color_limit = max(np.exp(np.abs(np.log(ratios)).max()), _MIN_COLOR_RATIO)
    return {"cmap": "RdBu_r", "norm": LogNorm(1 / color_limit, color_limit)}


def format_ratio_colorbar(colorbar: Any) -> None:
    colorbar.ax.yaxis.set_major_locator(LogLocator(subs=(1, 1.2, 1.5, 2, 3, 5, 7, 8)))
    colorbar.ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    colorbar.ax.yaxis.set_minor_locator(NullLocator())


def site_spectra(
    model: ModelLike,
    *,
    ax: Axes | None = None,
    component: str | None = None,
    damping: float | None = None,
    **scenario: Any,
) -> Axes:
    """Plot the median spectrum of one source at one site, with and without the non-ergodic terms.

    Args:
        model: A composite with non-ergodic terms and spectral accelerations.
        ax: The axes to draw on. By default a new figure.
        component: The horizontal component to convert the curves to, such as "RotD100".
        damping: The damping of SA, as a fraction of critical. By default 0.05.
        **scenario: hypo_lon, hypo_lat, lon and lat (degrees), vs30 (m/s), mag and any other predictor. By
            default, the best-recorded source and station.

    Returns:
        The axes. The bands are one sigma_mu.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> recipe = sc.Recipe(imts=["SA(0.2)", "SA(1.0)"])
        >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], recipe)
        >>> ax = sc.plot.site_spectra(model, lon=-117.67, lat=35.62, vs30=400)
    """
    map_data = MapData.from_model(model, None, scenario)
    plot_data, fixed_scenario, sites = (
        PlotData.from_model(map_data.model).with_conversion(component, damping),
        map_data.scenario,
        map_data.region.sites,
    )
    if not (imts := plot_data.spectral_imts):
        raise InputError(
            "The model has no spectral accelerations. Build it again with some.", code="no_spectral_imts"
        )
    if not scenario.keys() & {"lon", "lat", "vs30"}:
        fixed_scenario = fixed_scenario | {"vs30": round(sites.loc[sites["records"].idxmax(), "vs30"])}
    ax, periods = ensure_axes(ax), [get_period(imt) or 0.0 for imt in imts]
    ax.set(xscale="log", yscale="log")
    for nonergodic, label, color in ((False, "Ergodic", BLUE), (True, "Non-ergodic", GREEN)):
        predictions = map_data.model.predict(
            plot_data.underivable_predictors | fixed_scenario,
            imts=imts,
            nonergodic=nonergodic,
            component=component,
            damping=damping,
        ).isel(record=0)
        median, band = np.exp(predictions["ln_median"].to_numpy()), np.exp(predictions["sigma_mu"].to_numpy())
        ax.plot(periods, median, "o-", color=color, markersize=3, label=f"{label} ± sigma_mu", gid=label)
        ax.fill_between(
            periods, median / band, median * band, color=color, alpha=0.2, linewidth=8 * (len(imts) == 1)
        )
    add_legend(ax, "lower left")
    title = "From {hypo_lon:.2f}, {hypo_lat:.2f} to {lon:.3f}, {lat:.3f}\n".format(**fixed_scenario)
    title += plot_data.format_title(fixed_scenario, without=("hypo_lon", "hypo_lat", "lon", "lat"))
    return format_axes(ax, "Period (s)", format_spectrum_label(plot_data.component), title)
