"""Heatmaps with a row for each candidate, which stay readable where twenty curves would not."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seismocombo.plot.style import BLACK, escape_label

_MAX_ANNOTATED_CELLS = 250


def set_row_labels(ax: Axes, names: Iterable[str]) -> None:
    """Label the unit-height rows of `ax` with `names`, the first at the top."""
    labels = [escape_label(name) for name in names]
    ax.set_yticks(np.arange(len(labels)) + 0.5, labels)
    ax.set_ylim(max(len(labels), 1), 0)


def draw_heatmap(ax: Axes, table: pd.DataFrame, label: str, **color_options: Any) -> None:
    """Draw `table` as coloured cells: annotated if it is small, and otherwise with a colour bar `label`."""
    values = table.to_numpy(float)
    mesh = ax.pcolormesh(np.ma.masked_invalid(values), edgecolors="white", linewidth=0.5, **color_options)
    labels_fit = sum(len(str(name)) + 1 for name in table.columns) < 50
    ax.set_xticks(np.arange(values.shape[1]) + 0.5, table.columns, rotation=0 if labels_fit else 90)
    set_row_labels(ax, table.index)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if values.size > _MAX_ANNOTATED_CELLS or values.shape[1] > 10:
        ax.figure.colorbar(mesh, ax=ax, label=label)
        return
    is_dark = mesh.to_rgba(values)[..., :3] @ [0.3, 0.59, 0.11] < 0.5
    for row, column in np.argwhere(np.isfinite(values)):
        color = "white" if is_dark[row, column] else BLACK
        text = f"{values[row, column]:z.2f}"
        ax.text(
            column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=7, color=color, in_layout=False
        )
