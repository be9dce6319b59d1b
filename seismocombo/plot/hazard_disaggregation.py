"""Figures of one site's hazard disaggregation and conditional mean spectra."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from seismocombo.core.imts import get_unit
from seismocombo.plot.figures import AxesArray, ensure_axes_grid
from seismocombo.plot.hazard import (
    draw_spectral_panels,
    format_site_title,
    get_tree_style,
    validate_single_site,
)
from seismocombo.plot.style import BLACK, SMALL_FONT_SIZE, escape_label, format_axes
from seismocombo.plot.table_selection import validate_table

_MAX_IMTS = 3
# In square points: the marker area of a bin with a share of 1.
_FULL_SHARE_AREA = 1800
# The distance axis extends to include every bin with at least this share.
_MIN_SHARE = 0.002


def select_spanning_imts(rows: pd.DataFrame) -> list[str]:
    """Select the first, middle and last intensity measures in `rows`."""
    imts = list(rows["imt"].unique())
    return [imts[index] for index in np.unique(np.linspace(0, len(imts) - 1, _MAX_IMTS).round().astype(int))]


def draw_disaggregation(table: pd.DataFrame, *, ax: Any = None) -> AxesArray:
    """Draw each bin's share of one site's hazard at its lowest probability: trees across, measures down.

    Args:
        table: One site's rows of hazard_disaggregation_bins.csv. Up to three of its measures are drawn.
        ax: One axes for each panel. By default a new figure.

    Returns:
        The axes (measure, tree). A circle's area is its bin's share, and its colour the mean epsilon.

    Examples:
        >>> import pandas as pd
        >>> bins = {"mag": [5.5, 6.5], "rrup": [10, 30], "mean_epsilon": 1.5, "share": [0.3, 0.7]}
        >>> table = pd.DataFrame({"tree": "composite", "imt": "PGA", "poe": 0.1, "level": 0.3, **bins})
        >>> axes = draw_disaggregation(table)
    """
    columns = ["tree", "imt", "poe", "level", "mag", "rrup", "mean_epsilon", "share"]
    rows = validate_single_site(validate_table(table, columns, "seismocombo hazard"))
    rows = rows[rows["poe"] == rows.groupby(["tree", "imt"])["poe"].transform("min")]
    imts, trees = select_spanning_imts(rows), list(rows["tree"].unique())
    bins = rows[rows["imt"].isin(imts)].groupby(columns[:-1], as_index=False)[["share"]].sum()
    bins = bins.sort_values("share", ascending=False)
    axes = ensure_axes_grid(ax, len(imts), len(trees), sharex=True, sharey=True)
    visible_bins, norm = bins[bins["share"] >= min(_MIN_SHARE, bins["share"].max())], Normalize(-0.5, 3)
    x_limit = 1.05 * visible_bins["rrup"].max() + bins["rrup"].min()
    for (row, column), panel in np.ndenumerate(axes):
        panel_bins = bins[(bins["imt"] == imts[row]) & (bins["tree"] == trees[column])]
        markers = panel.scatter(
            panel_bins["rrup"],
            panel_bins["mag"],
            _FULL_SHARE_AREA * panel_bins["share"],
            panel_bins["mean_epsilon"],
            norm=norm,
            gid="bins",
            edgecolors=BLACK,
            linewidths=0.3,
            alpha=0.85,
        )
        title = f"{get_tree_style(trees[column])[0]}\n{escape_label(imts[row])}"
        if len(panel_bins):
            largest = panel_bins.iloc[0]
            unit = get_unit(imts[row], largest.get("component"))
            title += f" above {largest['level']:.3g} {unit}, poe {largest['poe']:.3g}"
            label, position = f"{largest['share']:.0%}", (largest["rrup"], largest["mag"])
            offset = (3 + np.sqrt(_FULL_SHARE_AREA * largest["share"]) / 2, 0)
            panel.annotate(
                label, position, offset, textcoords="offset points", va="center", fontsize=SMALL_FONT_SIZE
            )
        panel.set(xlim=(-0.06 * x_limit, x_limit), ylim=(bins["mag"].min() - 0.4, bins["mag"].max() + 0.4))
        format_axes(panel, "Rrup (km)" * (row == len(imts) - 1), "Magnitude" * (column == 0), title)
    axes[0, 0].figure.colorbar(markers, ax=axes, label="Mean epsilon", extend="both", shrink=0.7)
    axes[0, 0].set_title(format_site_title(rows, axes[0, 0]), loc="left", fontsize=10)
    return axes


def draw_conditional_spectra(table: pd.DataFrame, *, ax: Any = None) -> Axes | AxesArray:
    """Draw conditional mean spectra ± one sigma at one site: a panel for each probability.

    Args:
        table: One site's rows of hazard_conditional_spectra.csv.
        ax: One axes for each panel. By default a new figure.

    Returns:
        The axes, or an array of them if there are several panels.

    Examples:
        >>> import pandas as pd
        >>> spectrum = {"period": [0.2, 1], "median": [0.6, 0.3], "sigma": [0.5, 0], "imt_ref": "SA(1.0)"}
        >>> ax = draw_conditional_spectra(pd.DataFrame({"tree": "composite", "poe": 0.1, **spectrum}))
    """
    columns = ["tree", "imt_ref", "poe", "period", "median", "sigma"]
    rows = validate_single_site(validate_table(table, columns, "seismocombo hazard"))

    def draw_spectra(panel: Axes, spectra: pd.DataFrame) -> None:
        """Draw each tree's median in `spectra` on `panel`, with a band of one sigma."""
        panel.set(yscale="log")
        for tree, tree_rows in spectra.sort_values("period").groupby("tree"):
            name, color, dash = get_tree_style(tree)
            period, median, band = tree_rows["period"], tree_rows["median"], np.exp(tree_rows["sigma"])
            style: dict[str, Any] = {"color": color, "linestyle": dash, "marker": "o", "markersize": 4}
            panel.plot(period, median, label=f"{name} ± sigma", gid=tree, **style)
            panel.fill_between(period, median / band, median * band, color=color, alpha=0.15, linewidth=0)

    heading = f"Given {escape_label(rows['imt_ref'].iloc[0])} at probability"
    return draw_spectral_panels(rows.assign(level=rows["median"]), draw_spectra, heading, "lower left", ax)
