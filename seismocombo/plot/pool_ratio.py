"""The ratio of the composite to the average of its pool, which shows where the records changed it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.errors import InputError
from seismocombo.plot.figures import ensure_axes
from seismocombo.plot.magnitude_distance import draw_support_boundary
from seismocombo.plot.plot_data import ModelLike, PlotData, format_scenario, require_composite
from seismocombo.plot.style import BLACK, format_axes, format_motion_name, format_predictor_label

# The median leaves the pool if it is beyond every candidate by one sigma_mu, clipped to these factors.
_OVERSHOOT_TOLERANCE_RANGE = 1.25, 1.5
_CONTOUR_FACTORS = np.array([1.1, 1.25, 1.5, 2.0, 3.0])
# Used, in pale colours, when every ratio is within the first of `_CONTOUR_FACTORS`.
_FINE_CONTOUR_FACTORS = np.array([1.01, 1.03, 1.06, 1.1])


@dataclass(frozen=True)
class PoolRatio:
    """The composite's median relative to its pool. The arrays are (imt, scenario), in ln units.

    Attributes:
        scenarios: The scenarios evaluated.
        ln_ratio: The median relative to the candidates' average under their prior weights.
        ln_overshoot: The median relative to the nearest candidate if it is beyond them all, and else zero.
        sigma_mu: The composite's epistemic standard deviation.
    """

    scenarios: Scenarios
    ln_ratio: Floats
    ln_overshoot: Floats
    sigma_mu: Floats

    @property
    def excess(self) -> Floats:
        """The overshoot less its tolerance, which is positive where the median leaves the pool."""
        excess: Floats = np.abs(self.ln_overshoot) - self.sigma_mu.clip(*np.log(_OVERSHOOT_TOLERANCE_RANGE))
        return excess

    @classmethod
    def from_scenario(cls, plot_data: PlotData, imts: Sequence[str], scenario: Mapping[str, Any]) -> Self:
        """Compute the ratios at the fitted `imts`, for the scenarios to which `scenario` broadcasts."""
        assert plot_data.composite
        equation, scenarios = plot_data.composite.equation, plot_data.build_scenarios(**scenario)
        evaluation = plot_data.evaluate(scenarios, imts)
        assert evaluation.composite
        weights = equation.median.prior_weights[[equation.imts.index(imt) for imt in imts], :, None]
        candidates, median = (
            np.where(weights > 0, evaluation.candidates.ln_median, np.nan),
            evaluation.central_ln_median,
        )
        return cls(
            scenarios,
            median - np.nansum(weights * candidates, axis=1),
            median - median.clip(np.nanmin(candidates, axis=1), np.nanmax(candidates, axis=1)),
            evaluation.composite["sigma_mu"],
        )


def pool_ratio(model: ModelLike, *, imt: str | None = None, ax: Axes | None = None, **scenario: Any) -> Axes:
    """Plot the ratio of the median to the candidates' prior-weighted average, by magnitude and distance.

    It is hatched where it is beyond every candidate by one sigma_mu, clipped to factors of 1.25 and 1.5.

    Args:
        model: A composite.
        imt: A fitted measure, such as "SA(1.0)" (period in s). By default PGA, if there is one.
        ax: The axes to draw on. By default a new figure.
        **scenario: Predictors to hold fixed, one value each, such as vs30=400 (m/s) or rake=90 (degrees).
            Depths are in km. The rest take typical values.

    Returns:
        The axes, with Rjb in km.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
        >>> ax = sc.plot.pool_ratio(model, vs30=400)
    """
    composite = require_composite(model, "pool ratio")
    plot_data = PlotData.from_model(composite)
    name, fixed_scenario = plot_data.resolve_imt(imt), plot_data.resolve_scenario(scenario, at_distance=False)
    if name not in composite.imts:
        raise InputError(
            "{imt} was not fitted. Choose from {choices}.",
            code="imt_not_fitted",
            imt=name,
            choices=", ".join(composite.imts),
        )
    mag, rjb = plot_data.build_magnitude_distance_grid(plot_data.design.max_distance)
    ratios = PoolRatio.from_scenario(plot_data, [name], {**fixed_scenario, "mag": mag, "rjb": rjb})
    ax = ensure_axes(ax)
    ax.set_xscale("log")
    is_small = np.abs(ratios.ln_ratio).max() < np.log(_CONTOUR_FACTORS[0])
    factors, color_limit = (_FINE_CONTOUR_FACTORS, 0.2) if is_small else (_CONTOUR_FACTORS, 1.2)
    levels = np.log(np.r_[1 / factors[::-1], factors])
    color_options: dict[str, Any] = {
        "cmap": "RdBu_r",
        "norm": Normalize(-color_limit, color_limit),
        "extend": "both",
    }
    mesh = ax.contourf(rjb, mag, ratios.ln_ratio.reshape(mag.shape), levels, **color_options)
    colorbar = ax.figure.colorbar(mesh, ax=ax, label="Composite / pool's average")
    colorbar.set_ticks(
        levels.tolist(),
        labels=[f"{factor:.3g}" if factor > 1 else f"{factor:.2g}" for factor in np.exp(levels)],
    )
    if ratios.excess.max() > 0:
        ax.contourf(rjb, mag, ratios.excess.reshape(mag.shape), [0.0, np.inf], colors="none", hatches=["///"])
        ax.fill([], [], facecolor="none", edgecolor=BLACK, hatch="///", label="Beyond every candidate")
    draw_support_boundary(
        ax, rjb, mag, composite.equation.is_outside_data(ratios.scenarios, [name]).reshape(mag.shape)
    )
    title = (
        f"{format_motion_name(name, plot_data.component)}, {format_scenario(fixed_scenario, without=['mag'])}"
    )
    return format_axes(ax, format_predictor_label("rjb"), format_predictor_label("mag"), title, grid=None)
