"""Overlaying records on a curve.

Only records near the curve's scenario are drawn. With `adjust`, each is scaled to that scenario,

    ln y' = ln y - ln f(record's predictors) + ln f(scenario, at the record's x value),

where f is the composite or else the candidates' mean. Its height above the curve is then its residual.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.columns import DISTANCES
from seismocombo.core.errors import InputError
from seismocombo.plot.curves import compute_amplitudes
from seismocombo.plot.plot_data import PlotData
from seismocombo.plot.style import BLACK, BLUE, compute_marker_style

MAGNITUDE_WINDOW = 0.5
DISTANCE_FACTOR = 1.5
# In km. It gives the distance window a width at zero distance.
DISTANCE_OFFSET = 5.0
# Records that are not adjusted must also resemble the scenario in Vs30, and more closely in magnitude.
_RAW_MAGNITUDE_WINDOW = 0.25
_RAW_VS30_FACTOR = 1.5
_MAX_BINS = 14
_MIN_BIN_SIZE = 5


@dataclass(frozen=True)
class NearbyRecords:
    """The `records` near a scenario, and a `window_label` that states the selection ranges."""

    records: pd.DataFrame
    window_label: str

    @classmethod
    def from_scenario(
        cls, records: pd.DataFrame, curve: Scenarios, x_predictor: str, *, adjust: bool
    ) -> "NearbyRecords":
        """Select the `records` near `curve` in every predictor but `x_predictor`; see the windows above."""
        mag, rjb, vs30 = (float(curve[name][0]) for name in ("mag", "rjb", "vs30"))
        windows = []
        if x_predictor != "mag":
            half_width = MAGNITUDE_WINDOW if adjust else _RAW_MAGNITUDE_WINDOW
            windows.append(("mag", mag - half_width - 1e-9, mag + half_width + 1e-9, "M {:.3g}-{:.3g}"))
        if x_predictor not in DISTANCES:
            low = max((rjb + DISTANCE_OFFSET) / DISTANCE_FACTOR - DISTANCE_OFFSET, 0.0)
            high = (rjb + DISTANCE_OFFSET) * DISTANCE_FACTOR - DISTANCE_OFFSET
            windows.append(("rjb", low, high, "Rjb {:.0f}-{:.0f} km"))
        if x_predictor != "vs30" and not adjust:
            windows.append(
                ("vs30", vs30 / _RAW_VS30_FACTOR, vs30 * _RAW_VS30_FACTOR, "Vs30 {:.0f}-{:.0f} m/s")
            )
        is_inside = np.all([records[name].between(low, high) for name, low, high, _ in windows], axis=0)
        return cls(
            records[is_inside], ", ".join(template.format(low, high) for _, low, high, template in windows)
        )

    def compute_residuals(self, plot_data: PlotData, imts: list[str]) -> Floats:
        """Compute total residuals (imt, record) at `imts`; NaN where a record lacks the measure."""
        ln_observed: Floats = np.log(self.records.reindex(columns=imts).to_numpy(float).T)
        if not len(self.records):
            return ln_observed
        if plot_data.ln_medians is not None and set(imts) <= set(plot_data.ln_medians):
            return np.asarray(ln_observed - plot_data.ln_medians.loc[self.records.index, imts].to_numpy().T)
        return (
            ln_observed
            - plot_data.evaluate_unconverted(plot_data.build_scenarios(self.records), imts).central_ln_median
        )

    def format_label(self, plot_data: PlotData, count: int, *, adjust: bool) -> str:
        """Format the legend entry of `count` drawn records, naming any other horizontal component."""
        if not count:
            return f"No records at {self.window_label}"
        other_components = sorted(set(self.records["component"].dropna()) - {plot_data.component})
        treatment = "adjusted to this scenario" if adjust else "as recorded"
        return f"{count:,} records, {self.window_label},\n{treatment}" + "".join(
            f" ({name})" for name in other_components
        )


def compute_bin_means(x: Floats, y: Floats, *, log: bool) -> pd.DataFrame:
    """Compute the mean `x`, and the `mean` and `std` of `y`, in the bins that have enough points.

    The bins have equal widths in `x`, or in its logarithm if `log` is set.
    """
    scaled_x = np.log(x) if log else x
    bin_count = int(np.clip(len(x) // 8, 3, _MAX_BINS))
    bins = np.digitize(scaled_x, np.linspace(scaled_x.min(), scaled_x.max(), bin_count + 1)[1:-1])
    bin_masks = [mask for mask in bins == np.arange(bin_count)[:, None] if mask.sum() >= _MIN_BIN_SIZE]
    rows = [(scaled_x[mask].mean(), y[mask].mean(), y[mask].std(ddof=1)) for mask in bin_masks]
    centres, means, stds = np.reshape(rows, (-1, 3)).T
    return pd.DataFrame({"x": np.exp(centres) if log else centres, "mean": means, "std": stds})


def draw_means(ax: Axes, x: Floats, y: Floats, label: str) -> None:
    ax.plot(x, y, "o", color=BLACK, markerfacecolor="white", markersize=5, zorder=6, label=label)


def draw_records(
    ax: Axes,
    plot_data: PlotData,
    imt: str,
    curve: Scenarios,
    ln_central: Floats,
    x_predictor: str,
    *,
    adjust: bool,
) -> Floats:
    """Draw the records of `imt` over `curve`, whose ln medians are `ln_central`. Return their ln values."""
    if plot_data.records is None:
        return np.empty(0)
    if plot_data.conversion.is_requested and not adjust:
        raise InputError(
            "Records as recorded cannot be drawn beside curves of {motion}. Let them be adjusted, or omit "
            "`component` and `damping`.",
            code="unadjusted_records_with_conversion",
            motion=plot_data.conversion.format_label(plot_data.component),
        )
    has_imt = plot_data.records.reindex(columns=[imt])[imt].notna()
    nearby = NearbyRecords.from_scenario(plot_data.records[has_imt], curve, x_predictor, adjust=adjust)
    # A logarithmic axis has no zero, and a record cannot be adjusted to an x before the curve starts.
    x = np.maximum(nearby.records[x_predictor].to_numpy(float), curve[x_predictor][0] if adjust else 1.0)
    if adjust:
        ln_y = nearby.compute_residuals(plot_data, [imt])[0] + np.interp(
            np.log(x), np.log(curve[x_predictor]), ln_central
        )
    else:
        ln_y = np.log(nearby.records.reindex(columns=[imt])[imt].to_numpy(float))
    ax.plot(x, compute_amplitudes(ln_y), color=BLUE, zorder=2, gid="records", **compute_marker_style(len(x)))
    legend_style: dict[str, Any] = {
        "linestyle": "none",
        "marker": "o" if len(x) else "none",
        "markersize": 3.5,
        "markeredgewidth": 0,
    }
    ax.plot(
        [],
        [],
        color=BLUE,
        label=nearby.format_label(plot_data, len(x), adjust=adjust),
        gid="records key",
        **legend_style,
    )
    if len(x) and len(means := compute_bin_means(x, ln_y, log=x_predictor != "mag")):
        draw_means(ax, means["x"], compute_amplitudes(means["mean"]), "Geometric means of the records")
    return np.asarray(ln_y)
