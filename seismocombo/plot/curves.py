"""Drawing the candidates' curves, and the composite's median with its sigma and sigma_mu bands."""

from typing import Any, Literal, get_args

import numpy as np
from matplotlib.axes import Axes

from seismocombo.candidates import Pool
from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.errors import InputError
from seismocombo.plot.style import BLACK, GREY, MAX_NAMED_CANDIDATES, ORANGE, escape_label, get_line_style

# How candidates are drawn: coloured and listed in the legend, all in grey, or not at all.
CandidateStyle = Literal["named", "grey", "hidden"]


def compute_amplitudes(ln_values: Floats) -> Floats:
    """Return exp(`ln_values`), clipped to stay finite: the published recipe is unbounded beyond its data."""
    amplitudes: Floats = np.exp(np.clip(ln_values, -50.0, 50.0))
    return amplitudes


def has_named_candidates(pool: Pool, candidates: CandidateStyle) -> bool:
    """Return whether the style `candidates` gives each member of `pool` its own legend entry."""
    if candidates not in get_args(CandidateStyle):
        raise InputError(
            "candidates={value!r} is not a style. Choose named, grey or hidden.",
            code="unknown_candidate_style",
            value=candidates,
        )
    return candidates == "named" and len(pool) <= MAX_NAMED_CANDIDATES


def draw_candidates(ax: Axes, pool: Pool, x: Floats, values: Floats, candidates: CandidateStyle) -> None:
    """Draw `values` (candidate, point) against `x`, skipping candidates with no finite value."""
    indices = np.flatnonzero(np.isfinite(values).any(axis=1)).tolist()
    marker = "o" if len(x) == 1 else None
    if has_named_candidates(pool, candidates):
        for index in indices:
            label = escape_label(pool[index].name)
            ax.plot(
                x, values[index], linewidth=1.1, zorder=3, marker=marker, label=label, **get_line_style(index)
            )
    elif candidates != "hidden" and len(indices):
        lines = ax.plot(x, values[indices].T, color=GREY, linewidth=0.7, alpha=0.8, zorder=3, marker=marker)
        lines[0].set_label(f"{len(indices)} candidate{'s' * (len(indices) > 1)}")


def draw_composite(ax: Axes, x: Floats, composite: dict[str, Floats], is_outside: Bools) -> None:
    """Draw the median of `composite` against `x`, dashed where `is_outside` the data, with both bands."""
    ln_median = composite["ln_median"]
    median = compute_amplitudes(ln_median)
    line_style: dict[str, Any] = {
        "color": BLACK,
        "linewidth": 2.2,
        "zorder": 5,
        "marker": "o" if len(x) == 1 else None,
    }
    if not is_outside.all():
        ax.plot(x, np.where(is_outside, np.nan, median), label="Composite median", gid="median", **line_style)
    if is_outside.any():
        # One more point at each end joins the dashes to the solid line.
        is_dashed = is_outside | np.r_[is_outside[1:], False] | np.r_[False, is_outside[:-1]]
        dashed_median = np.where(is_dashed, median, np.nan)
        ax.plot(
            x,
            dashed_median,
            linestyle=(0, (2.5, 1.2)),
            label="Composite, beyond the records",
            gid="beyond",
            **line_style,
        )
    bands = (
        ("sigma_mu", ORANGE, 0.5, 2.5, "± sigma_mu (epistemic)"),
        ("sigma", GREY, 0.2, 1.0, "± sigma (aleatory)"),
    )
    for name, color, alpha, zorder, label in bands:
        low, high = (
            compute_amplitudes(ln_median - composite[name]),
            compute_amplitudes(ln_median + composite[name]),
        )
        width = 8 if len(x) == 1 else 0
        ax.fill_between(
            x, low, high, color=color, alpha=alpha, linewidth=width, zorder=zorder, label=label, gid=name
        )
