"""Figures of a composite's structure: components, memberships, regimes, local models and weights."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.errors import InputError
from seismocombo.core.imts import select_imts
from seismocombo.model.composite import Composite
from seismocombo.plot.curves import compute_amplitudes
from seismocombo.plot.figures import ensure_axes
from seismocombo.plot.heatmap import draw_heatmap
from seismocombo.plot.plot_data import ModelLike, PlotData, format_scenario, require_composite
from seismocombo.plot.record_overlay import draw_records
from seismocombo.plot.scaling import build_sweep, compute_log_limits
from seismocombo.plot.style import (
    BLACK,
    GREY,
    PALETTE,
    add_legend,
    format_axes,
    format_imt_label,
    format_predictor_label,
    get_line_style,
    get_predictor_symbol,
)
from seismocombo.plot.table_selection import validate_table
from seismocombo.records import RecordsLike

# Blue is for the records.
_REGIME_COLORS = (*PALETTE[1:], GREY)
_WEIGHT_DISTANCES = (1, 5, 10, 20, 40, 80, 150, 300)


def components(model: ModelLike, *, imt: str | None = None, ax: Axes | None = None, **scenario: Any) -> Axes:
    """Plot the components, the modes in which candidates differ, against distance (Xu 2004, chapter 3).

    Args:
        model: A composite.
        imt: The measure, such as "SA(1.0)" (period in s). By default PGA, if there is one.
        ax: The axes to draw on. By default a new figure.
        **scenario: Predictors to hold fixed, one value each, such as mag=7, vs30=400 (m/s) or rake=90
            (degrees). Distances and depths are in km. The rest take typical values.

    Returns:
        The axes, with components in ln units against Rjb in km.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> model = sc.combine(records, pool, sc.Recipe(imts=["PGA"]))
        >>> ax = sc.plot.components(model, mag=6)
    """
    composite = require_composite(model, "components")
    plot_data = PlotData.from_model(composite)
    name, fixed_scenario = plot_data.resolve_imt(imt), plot_data.resolve_scenario(scenario, at_distance=False)
    scenarios = build_sweep(plot_data, "rjb", fixed_scenario)
    values = composite.components(scenarios, imt=name).to_numpy()
    ax = ensure_axes(ax)
    ax.set(xscale="log", xmargin=0.01)
    nonzero_indices = np.flatnonzero(values.any(axis=0)).tolist()
    for index in nonzero_indices:
        ax.plot(
            scenarios["rjb"], values[:, index], linewidth=1.4, label=str(index + 1), **get_line_style(index)
        )
    if len(nonzero_indices):
        add_legend(ax, "beside", title="Component", title_fontsize=8, ncols=1 + len(nonzero_indices) // 21)
    else:
        _draw_empty_notice(ax, "This composite has no components")
    return format_axes(
        ax,
        format_predictor_label("rjb"),
        "Component (ln units)",
        f"{name}, {format_scenario(fixed_scenario)}",
    )


def memberships(model: ModelLike, *, imt: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot each component's membership of each regime, from 0 to 1 (Xu 2004, chapter 4).

    Args:
        model: A composite.
        imt: The measure, such as "SA(1.0)" (period in s). By default PGA, if there is one.
        ax: The axes to draw on. By default a new figure.

    Returns:
        The axes.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> model = sc.combine(records, pool, sc.Recipe(imts=["PGA"]))
        >>> ax = sc.plot.memberships(model)
    """
    composite = require_composite(model, "memberships")
    name = PlotData.from_model(composite).resolve_imt(imt)
    ax = ensure_axes(ax)
    if composite.memberships.empty:
        _draw_empty_notice(ax, "This composite has no components")
        return format_axes(ax, "Component", "Membership", name)
    rows = validate_table(composite.memberships, ["regime", "component", "membership"], "the model", name)
    names = format_regime_names(composite)
    width = 0.8 / len(names)
    for regime, regime_rows in rows.groupby("regime"):
        centres = regime_rows["component"] + (regime - (len(names) + 1) / 2) * width
        ax.bar(
            centres,
            regime_rows["membership"],
            width,
            color=_REGIME_COLORS[regime - 1],
            label=names[regime - 1],
        )
    ax.set(xticks=rows["component"].unique(), ylim=(0, 1.2), yticks=np.linspace(0, 1, 6))
    add_legend(ax, "upper center", ncols=3, columnspacing=1.0)
    return format_axes(ax, "Component", "Membership (0 left out, 1 fitted freely)", name, grid="y")


def regimes(model: ModelLike, *, ax: Axes | None = None) -> Axes:
    """Plot the weight of each regime against distance (Xu 2004, Figure 7.4).

    Args:
        model: A composite.
        ax: The axes to draw on. By default a new figure.

    Returns:
        The axes, with weights from 0 to 1 against distance in km.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> model = sc.combine(records, pool, sc.Recipe(imts=["PGA"]))
        >>> ax = sc.plot.regimes(model)
    """
    composite = require_composite(model, "regimes")
    layout = composite.equation.median.layout
    distances = np.geomspace(1.0, max([500.0, *(1.2 * composite.regimes["end"])]), 300)
    ax = ensure_axes(ax)
    curves = zip(
        layout.regimes.compute_memberships(distances),
        format_regime_names(composite),
        _REGIME_COLORS,
        strict=False,
    )
    for weight, label, color in curves:
        ax.plot(distances, weight, color=color, linewidth=2, label=label)
        ax.fill_between(distances, weight, color=color, alpha=0.12, linewidth=0)
    ax.set(xscale="log", xlim=distances[[0, -1]], ylim=(0, 1.2), yticks=np.linspace(0, 1, 6))
    add_legend(ax, "upper center", ncols=3, columnspacing=1.0)
    count = layout.regimes.count
    return format_axes(
        ax,
        format_predictor_label(layout.distance),
        "Regime weight",
        f"{count} distance regime{'s' * (count > 1)}",
    )


def local_models(
    model: ModelLike,
    records: RecordsLike | None = None,
    *,
    imt: str | None = None,
    adjust: bool = True,
    ax: Axes | None = None,
    **scenario: Any,
) -> Axes:
    """Plot each regime's local model, dotted outside it, and their mixture (Xu 2004, Figures 7.5, 7.7).

    Args:
        model: A composite.
        records: Records to draw beside the curves, as `read_flatfile` takes them.
        imt: The measure, such as "SA(1.0)" (period in s). By default PGA, if there is one.
        adjust: Scale the records to the scenario. False draws a narrower bin of them as recorded.
        ax: The axes to draw on. By default a new figure.
        **scenario: Predictors to hold fixed, one value each, such as mag=7, vs30=400 (m/s) or rake=90
            (degrees). Distances and depths are in km. The rest take typical values.

    Returns:
        The axes, with medians in the measure's unit against distance in km.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> model = sc.combine(records, pool, sc.Recipe(imts=["PGA"]))
        >>> ax = sc.plot.local_models(model, records, mag=6.4)
    """
    composite = require_composite(model, "local models")
    plot_data, layout = PlotData.from_model(composite, records), composite.equation.median.layout
    name, fixed_scenario = plot_data.resolve_imt(imt), plot_data.resolve_scenario(scenario, at_distance=False)
    scenarios = build_sweep(plot_data, layout.distance, fixed_scenario)
    x, mixture = scenarios[layout.distance], plot_data.evaluate(scenarios, [name]).central_ln_median[0]
    ax = ensure_axes(ax)
    ax.set(xscale="log", yscale="log", xmargin=0.01)
    ax.plot(
        x, compute_amplitudes(mixture), color=BLACK, linewidth=1.4, zorder=5, label="Mixture", gid="mixture"
    )
    ln_extents = [mixture - 0.5, mixture + 0.5]
    for index, (weight, label) in enumerate(
        zip(layout.regimes.compute_memberships(x), format_regime_names(composite), strict=True)
    ):
        local = compute_amplitudes(compute_local_ln_median(composite, index, scenarios, name))
        style: dict[str, Any] = {"color": _REGIME_COLORS[index], "zorder": 4}
        ax.plot(x, local, linestyle=":", linewidth=1.4, gid=f"local {index + 1}", **style)
        ax.plot(
            x,
            np.where(weight > 0, local, np.nan),
            linewidth=4,
            alpha=0.8,
            label=f"Local: {label}",
            **style,
        )
    ln_extents.append(draw_records(ax, plot_data, name, scenarios, mixture, layout.distance, adjust=adjust))
    ax.set_ylim(compute_log_limits(*ln_extents))
    add_legend(ax, "lower left")
    return format_axes(
        ax,
        format_predictor_label(layout.distance),
        format_imt_label(name, plot_data.component),
        format_scenario(fixed_scenario),
    )


def weights(
    model: ModelLike,
    *,
    against: Literal["distance", "period"] = "distance",
    imt: str | None = None,
    at: float = 20.0,
    ax: Axes | None = None,
) -> Axes:
    """Plot each candidate's effective weight in the composite as a heatmap.

    Args:
        model: A composite.
        against: "distance", for one measure, or "period", for every measure at one distance.
        imt: The measure, such as "SA(1.0)" (period in s). By default PGA, if there is one.
        at: The distance in km, when drawing against period.
        ax: The axes to draw on. By default a new figure.

    Returns:
        The axes.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> model = sc.combine(records, pool, sc.Recipe(imts=["PGA"]))
        >>> ax = sc.plot.weights(model, against="period", at=10)
    """
    composite = require_composite(model, "weights")
    distance = composite.equation.median.layout.distance
    if against == "distance":
        name = PlotData.from_model(composite).resolve_imt(imt)
        rows = validate_table(composite.effective_weights(_WEIGHT_DISTANCES), [], "the model", name)
        table = rows.pivot(index="candidate", columns="distance", values="weight").rename(
            columns="{:g}".format
        )
        label, title = format_predictor_label(distance), name
    elif against == "period":
        table = composite.effective_weights([at]).pivot(index="candidate", columns="imt", values="weight")
        table, label, title = (
            table[list(select_imts(table.columns))],
            "",
            f"{get_predictor_symbol(distance)} {at:g} km",
        )
    else:
        raise InputError(
            "Weights cannot be drawn against {against!r}. Choose distance or period.",
            code="unknown_x_axis",
            against=against,
        )
    table = table.loc[table.mean(axis=1).sort_values(ascending=False).index]
    ax = ensure_axes(ax, wide=len(table.columns) > 10, rows=len(table))
    color_limit = max(float(table.abs().max(axis=None)), 1e-3)
    draw_heatmap(ax, table, "Effective weight", cmap="RdBu", vmin=-color_limit, vmax=color_limit)
    return format_axes(ax, label, "", f"Effective weights, {title}", grid=None)


def format_regime_names(model: Composite) -> list[str]:
    """Return a label for the distance range of each regime of `model`."""
    edges = [f"{boundary:.0f}" for boundary in model.regimes["boundary"]]
    if not edges:
        return ["all distances"]
    between = [f"{low}-{high} km" for low, high in pairwise(edges)]
    return [f"within {edges[0]} km", *between, f"beyond {edges[-1]} km"]


def compute_local_ln_median(model: Composite, regime: int, scenarios: Scenarios, imt: str) -> Floats:
    """Compute the ln median of `imt` at `scenarios` as if the regime of index `regime` applied everywhere.

    The transitions between regimes are moved below zero and beyond any real distance.
    """
    median = model.equation.median
    lower_count, upper_count = regime, median.layout.regimes.count - 1 - regime
    edges = ((-2.0, -1.0),) * lower_count + ((1e9, 2e9),) * upper_count
    layout = replace(median.layout, regimes=replace(median.layout.regimes, edges=edges))
    ln_median: Floats = replace(model.equation, median=replace(median, layout=layout)).evaluate(
        scenarios, [imt]
    )["ln_median"][0]
    return ln_median


def _draw_empty_notice(ax: Axes, message: str) -> None:
    ax.text(0.5, 0.5, message, ha="center", transform=ax.transAxes)
