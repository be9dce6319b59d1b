"""The tornado plot of a sensitivity study."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seismocombo.core.errors import InputError
from seismocombo.core.imts import normalize_imts
from seismocombo.plot.figures import ensure_axes
from seismocombo.plot.style import BLACK, PALETTE, SMALL_FONT_SIZE, escape_label, format_axes

_COLORS = dict(zip(("sequence", "earthquake", "station", "candidate"), PALETTE, strict=False))
_QUANTITY_LABELS = {"ln_median": "ln median", "sigma": "sigma (ln units)"}


def summarise_omissions(table: pd.DataFrame, quantity: str = "ln_median") -> pd.DataFrame:
    """Return the row of `table` with each omission's largest change in `quantity`, the largest first.

    `low` and `high` are added: the range of that change over the omission's rows.
    """
    changes = table[f"{quantity}_change"]
    groups = changes.groupby([table["kind"], table["id"]])
    ranged = table.assign(low=groups.transform("min"), high=groups.transform("max"))[changes.notna()]
    ordered = ranged.sort_values(f"{quantity}_change", key=np.abs, ascending=False, kind="stable")
    return ordered.drop_duplicates(["kind", "id"])


def tornado(
    table: pd.DataFrame,
    *,
    imt: str | None = None,
    quantity: str = "ln_median",
    max_count: int = 15,
    ax: Axes | None = None,
) -> Axes:
    """Draw how far each omission moves the model: a bar spans its changes, and a dot is one scenario.

    Args:
        table: The result of `sc.compute_sensitivity`.
        imt: The measure, such as "SA(1.0)" (period in s). By default all of them together.
        quantity: "ln_median" or "sigma".
        max_count: The largest number of omissions that are drawn.
        ax: The axes to draw on. By default a new figure.

    Returns:
        The axes, in ln units, with the most influential omission at the top.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> table = sc.compute_sensitivity(records, pool, sc.Recipe(imts=["PGA"]), refit_count=1)
        >>> ax = sc.plot.tornado(table)
    """
    available = list(table["imt"].unique())
    imts = list(normalize_imts(imt)) if imt else available
    for name, value, choices in (("quantity", quantity, list(_QUANTITY_LABELS)), ("imt", imts[0], available)):
        if value not in choices:
            raise InputError(
                "`{name}` is {value!r}. Choose from {choices}.",
                code=f"unknown_{name}",
                name=name,
                value=value,
                choices=", ".join(choices),
            )
    rows = table[table["imt"].isin(imts)]
    leading = summarise_omissions(rows, quantity).head(max_count)
    ax = ensure_axes(ax, rows=len(leading))
    low, high = np.minimum(leading["low"], 0), np.maximum(leading["high"], 0)
    ax.barh(range(len(leading)), high - low, 0.7, low, color=leading["kind"].map(_COLORS), alpha=0.6)
    points = rows.merge(leading[["kind", "id"]].assign(position=range(len(leading))), on=["kind", "id"])
    ax.plot(points[f"{quantity}_change"], points["position"], ".", color=BLACK, markersize=3)
    ax.axvline(0, color=BLACK, linewidth=0.8)
    labels = [f"{row.kind} {escape_label(row.id, 24)}" for row in leading.itertuples()]
    limit = 1.08 * max(high.max(), -low.min(), 0.005)
    ax.set(xlim=(-limit, limit), ylim=(len(leading) - 0.4, -0.6))
    measures = imts[0] if len(imts) == 1 else f"{len(imts)} measures"
    format_axes(
        ax, f"Change in {_QUANTITY_LABELS[quantity]}", title=f"Effect of each omission: {measures}", grid="x"
    )
    ax.locator_params(axis="x", nbins=6)
    ax.set_yticks(range(len(leading)), labels, fontsize=SMALL_FONT_SIZE)
    return ax
