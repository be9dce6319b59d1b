"""Maps of a scenario's median ground motion under each logic tree."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm

from seismocombo.plot.figures import AxesArray, ensure_axes_grid
from seismocombo.plot.hazard import TREE_STYLES
from seismocombo.plot.hazard_change import build_ratio_colormap, format_ratio_colorbar
from seismocombo.plot.hazard_disaggregation import select_spanning_imts
from seismocombo.plot.map_region import format_map_axes, wrap_longitude
from seismocombo.plot.style import BLACK, GREY, escape_label, format_imt_label, format_log_ticks
from seismocombo.plot.table_selection import validate_table

_RATIO_TITLES = {
    "ratio": "Composite / original tree",
    "nonergodic_ratio": "Non-ergodic / composite",
    "alternative_ratio": "Alternative / composite",
}


def draw_field_maps(table: pd.DataFrame, *, ax: Any = None) -> AxesArray:
    """Map the median of each tree, and their ratios, for up to three measures. Triangles are stations.

    Args:
        table: The comparison.csv of a scenario, from `seismocombo hazard`.
        ax: One axes for each panel. By default a new figure.

    Returns:
        The axes: measures down, and the trees and then their ratios across.

    Examples:
        >>> import pandas as pd
        >>> sites = {"lon": [13.0, 13.2], "lat": 42.0, "station": [True, False], "imt": "PGA"}
        >>> axes = draw_field_maps(pd.DataFrame({**sites, "composite": [0.3, 0.1]}))
    """
    rows = validate_table(table, ["lon", "lat", "station", "imt", "composite"], "seismocombo hazard")
    rows = rows.dropna(subset="composite").assign(lon=wrap_longitude(rows["lon"], rows["lon"].iloc[0]))
    imts, trees = select_spanning_imts(rows), [tree for tree in TREE_STYLES if tree in rows]
    titles = {tree: TREE_STYLES[tree][0] for tree in trees} | {
        name: _RATIO_TITLES[name] for name in _RATIO_TITLES if name in rows
    }
    axes = ensure_axes_grid(ax, len(imts), len(titles), sharex=True, sharey=True)
    margin = max(0.08 * max(np.ptp(rows["lon"]), np.ptp(rows["lat"])), 0.02)
    limits = [(rows[name].min() - margin, rows[name].max() + margin) for name in ("lon", "lat")]
    for imt, panels in zip(imts, axes, strict=True):
        sites = rows[rows["imt"] == imt]
        medians, ratios = sites[trees].to_numpy(), sites[list(titles)[len(trees) :]].to_numpy()
        median_colormap = {"cmap": "YlOrRd", "norm": LogNorm(medians.min() / 1.1, medians.max() * 1.1)}
        for (column, title), panel in zip(titles.items(), panels, strict=True):
            markers = _draw_sites(
                panel, sites, column, median_colormap if column in trees else build_ratio_colormap(ratios)
            )
            format_map_axes(panel, limits[0], limits[1], title)
            panel.locator_params(axis="x", nbins=3)
            panel.label_outer()
            if column == trees[-1]:
                label = f"Median {escape_label(format_imt_label(imt))}"
                format_log_ticks(panel.figure.colorbar(markers, ax=panel, label=label).ax.yaxis)
        if ratios.size:
            format_ratio_colorbar(panel.figure.colorbar(markers, ax=panel, label="Ratio of medians"))
    return axes


def _draw_sites(ax: Any, sites: pd.DataFrame, column: str, color_options: dict[str, Any]) -> Any:
    """Draw `sites` coloured by `column`, stations as triangles. Return the other sites' markers."""
    size = np.clip(9000 / len(sites), 2, 100)
    other_sites, stations = sites[~sites["station"]], sites[sites["station"]]
    ax.scatter(
        stations["lon"], stations["lat"], 45, stations[column], marker="^", edgecolors=BLACK, linewidths=0.6,
        zorder=3, gid="stations", **color_options,
    )  # fmt: skip
    edges = {"edgecolors": GREY, "linewidths": 0.2 * (size > 20)}
    return ax.scatter(
        other_sites["lon"],
        other_sites["lat"],
        size,
        other_sites[column],
        gid="sites",
        **edges,
        **color_options,
    )
