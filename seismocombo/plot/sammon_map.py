"""A map of model space, on which models that predict alike lie close together."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from seismocombo.core.arrays import Floats
from seismocombo.model.branches import build_branches
from seismocombo.plot.figures import ensure_axes
from seismocombo.plot.plot_data import ModelLike, PlotData, format_scenario
from seismocombo.plot.style import (
    BLACK,
    BLUE,
    MAX_NAMED_CANDIDATES,
    ORANGE,
    SMALL_FONT_SIZE,
    add_legend,
    escape_label,
    format_axes,
    format_motion_name,
)
from seismocombo.stats.scoring.sammon import compute_sammon_map


def model_space(
    model: ModelLike,
    *,
    imt: str | None = None,
    branches: int = 3,
    legend: str = "beside",
    ax: Axes | None = None,
    **scenario: Any,
) -> Axes:
    """Plot a Sammon map of the candidates, with the composite and its logic-tree branches.

    Distance on the map represents the rms difference in ln median over the magnitudes that control hazard and
    Rjb 1-200 km (less for small earthquakes). Stronger shaking lies to the right.

    Args:
        model: A composite, or candidates alone as `load_candidates` takes them.
        imt: The measure, such as "SA(1.0)" (period in s). By default PGA, if there is one.
        branches: The number of the composite's branches: 1, 3 or 5.
        legend: "beside" or "below".
        ax: The axes to draw on. By default a new figure.
        **scenario: Predictors to hold fixed, one value each, such as mag=7, vs30=400 (m/s) or rake=90
            (degrees). Distances and depths are in km. The rest take typical values.

    Returns:
        The axes, both in rms ln units.

    Examples:
        >>> import seismocombo as sc
        >>> ax = sc.plot.model_space(["BooreEtAl2014", "ChiouYoungs2014", "AkkarEtAlRjb2014"])
    """
    plot_data = PlotData.from_model(model)
    name, fixed_scenario = plot_data.resolve_imt(imt), plot_data.resolve_scenario(scenario, at_distance=False)
    magnitude_steps, max_distance = (
        plot_data.design.magnitude_steps,
        round(2 / 3 * plot_data.design.max_distance),
    )
    mags = np.linspace(magnitude_steps[0], magnitude_steps[-1], 7)
    grid = {"mag": scenario.get("mag", mags[:, None]), "rjb": np.geomspace(1.0, max_distance, 12)}
    evaluation = plot_data.evaluate(plot_data.build_scenarios(**{**fixed_scenario, **grid}), [name])
    candidate_indices = np.flatnonzero(np.isfinite(evaluation.candidates.ln_median[0, :, 0]))
    ln_medians = list(evaluation.candidates.ln_median[0, candidate_indices])
    tree = build_branches(branches) if evaluation.composite else []
    ln_medians += [branch.apply(evaluation.composite or {})["ln_median"][0] for branch in tree]
    positions, stress = _compute_positions(
        np.array(ln_medians), len(candidate_indices) + len(tree) // 2 if tree else None
    )

    ax = ensure_axes(
        ax,
        wide=legend == "beside",
        rows=len(candidate_indices) // 2 + 18 if legend == "below" else len(candidate_indices),
    )
    if tree:
        x, y = positions[len(candidate_indices) :].T
        ax.plot(
            x[len(tree) // 2], y[len(tree) // 2], "*", color=BLACK, markersize=15, zorder=5, label="Composite"
        )
        if len(tree) > 1:
            label = "Its branches, weighted\n" + ", ".join(f"{branch.weight:.3g}" for branch in tree)
            ax.plot(x, y, "D-", color=ORANGE, markeredgecolor=BLACK, zorder=4, label=label, gid="branches")
    _draw_numbered_points(ax, positions, [plot_data.pool[index].name for index in candidate_indices])
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.08)
    add_legend(ax, legend, handlelength=1.5)
    span = f"{scenario['mag']:g}" if "mag" in scenario else f"{mags[0]:g}-{mags[-1]:g}"
    title = f"{format_motion_name(name, plot_data.component)}, M {span}, Rjb 1-{max_distance} km; "
    title += f"stress {stress:.3f}\n"
    title += format_scenario(fixed_scenario, without=["mag"])
    return format_axes(
        ax, "Toward stronger shaking (rms ln units)", "Other differences (rms ln units)", title
    )


def _compute_positions(ln_medians: Floats, origin_index: int | None) -> tuple[Floats, float]:
    """Compute the Sammon map of `ln_medians` (model, scenario) and its stress.

    It is centred on the model at `origin_index`, or on the mean, and rotated so that the mean ln median
    increases to the right.
    """
    positions, stress = compute_sammon_map(ln_medians / np.sqrt(ln_medians.shape[1]))
    positions -= positions.mean(axis=0)
    levels = ln_medians.mean(axis=1)
    east, north = np.linalg.lstsq(positions, levels - levels.mean())[0]
    angle = np.arctan2(north, east)
    positions = positions @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return positions - (0.0 if origin_index is None else positions[origin_index]), stress


def _draw_numbered_points(ax: Axes, positions: Floats, names: list[str]) -> None:
    """Draw and number the first `positions`, one for each of `names`."""
    ax.plot(*positions[: len(names)].T, "o", color=BLUE, markersize=6, alpha=0.8, zorder=3, gid="candidates")
    for number, (position, name) in enumerate(zip(positions, names, strict=False), start=1):
        offset = _compute_label_direction(position, positions)
        text_options = {"textcoords": "offset points", "ha": "center", "va": "center", "zorder": 6}
        ax.annotate(str(number), position, 9 * offset, fontsize=SMALL_FONT_SIZE, **text_options)  # type: ignore[arg-type]
        if len(names) <= MAX_NAMED_CANDIDATES:
            ax.plot([], [], linestyle="none", label=f"{number}  {escape_label(name)}")


def _compute_label_direction(position: Floats, positions: Floats) -> Floats:
    """Compute a unit vector from `position` away from nearby `positions`, so that labels do not overlap."""
    offsets = position - positions
    repulsion = np.sum(offsets / np.maximum(np.hypot(*offsets.T), 1e-9)[:, None] ** 3, axis=0)
    return repulsion / np.hypot(*repulsion) if repulsion.any() else np.array([0.0, 1.0])
