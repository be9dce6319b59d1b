"""The section "The model": attenuation curves, the ratio to the pool, local models, and fit statistics."""

from typing import Any

import numpy as np
import pandas as pd

from seismocombo import plot
from seismocombo.core.imts import get_imt_type, get_spectral_positions
from seismocombo.model.composite import Composite
from seismocombo.plot.plot_data import PlotData
from seismocombo.plot.scaling import draw_curves
from seismocombo.plot.structure import compute_local_ln_median
from seismocombo.report.findings import FigureKey
from seismocombo.report.html.images import AMPLITUDE_MARGIN, create_axes
from seismocombo.report.html.tables import HtmlTable
from seismocombo.report.residual_diagnostics import select_displayed_imts
from seismocombo.report.sections.section import MIN_PLOTTED_LN_CHANGE, Figures, ReportInputs, Section


def build_section(inputs: ReportInputs) -> Section:
    """Build the section. Any records in `inputs` are drawn over the attenuation curves."""
    figures = {
        "attenuation": _draw_attenuation(inputs),
        "pool_ratios": _draw_pool_ratios(inputs),
        "local_models": _draw_local_models(inputs),
    }
    return Section("model", "The model", figures, tables={"measures": _build_fit_table(inputs.model)})


def _draw_attenuation(inputs: ReportInputs) -> Figures:
    """Draw the model in `inputs` at two periods and two magnitudes, and its optional measures."""
    plot_data, imts = inputs.plot_data, inputs.plot_data.representative_imts
    low, high = inputs.model.equation.support.get_range("mag")
    large_mag, middle_mag = round(high - min(0.2, (high - low) / 2), 1), round((low + high) / 2, 1)
    if diagnostics := inputs.diagnostics:
        records, study = diagnostics.records, diagnostics.study
        ln_medians = pd.DataFrame(study.values.ln_median[:, 0].T, records.index, study.imts)
        plot_data = PlotData(plot_data.pool, inputs.model, records, ln_medians)
        large_mag = plot_data.default_scenario["mag"]
        middle_mag = round(float(records["mag"].quantile(0.5, "lower")), 1)
        spectral_imts = [imt for imt in diagnostics.residuals if get_imt_type(imt).has_period]
        nearest_one_second = sorted(spectral_imts, key=lambda imt: abs(get_spectral_positions([imt])[0]))[:1]
        imts = [diagnostics.displayed_imts[0], *nearest_one_second]
    main_imts = [imts[0], imts[-1]]
    for imt in dict.fromkeys([*main_imts, *plot_data.optional_imts]):
        for mag in (
            [large_mag, middle_mag] if large_mag - middle_mag > 0.5 and imt in main_imts else [large_mag]
        ):
            scenario, ax = {"mag": mag, "vs30": plot_data.median_vs30}, create_axes(left=AMPLITUDE_MARGIN)
            draw_curves(plot_data, imt, plot_data.design.distance_metric, scenario, True, "grey", ax)
            yield ax, f"{imt} against distance at magnitude {mag:g}.", FigureKey("attenuation")


def _draw_pool_ratios(inputs: ReportInputs) -> Figures:
    """Draw the median over the pool's average, unless the model in `inputs` is that average."""
    if not inputs.model.recipe.adjust:
        return
    imts = select_displayed_imts(inputs.model, inputs.diagnostics)
    for key in inputs.list_figure_keys("pool_ratio", ((imt, inputs.plot_data.median_vs30) for imt in imts)):
        ax = create_axes(small=True, left=0.6, right=0.2)
        plot.pool_ratio(inputs.model, imt=key.imt, vs30=key.variant, ax=ax)
        ax.set_title(f"{key.imt}, Vs30 {key.variant:g} m/s", loc="left", fontsize=10, y=1.0)
        yield ax, f"{key.imt} over the pool's average. Red is higher.", key


def _draw_local_models(inputs: ReportInputs) -> Figures:
    """Draw the local models of `inputs`, if they differ visibly at a boundary between regimes."""
    model, plot_data = inputs.model, inputs.plot_data
    if not len(model.regimes):
        return
    imt = plot_data.resolve_imt(None)
    mag = round(float(np.average(model.equation.support.get_range("mag"), weights=[1, 3])), 1)
    scenario: dict[str, Any] = {"mag": mag, "vs30": plot_data.median_vs30}
    boundaries = plot_data.build_scenarios(
        **plot_data.default_scenario | scenario, rjb=model.regimes["boundary"].to_numpy()
    )
    ln_medians = [
        compute_local_ln_median(model, regime, boundaries, imt) for regime in range(len(model.regimes) + 1)
    ]
    if np.ptp(ln_medians, axis=0).max() > MIN_PLOTTED_LN_CHANGE:
        ax = plot.local_models(model, ax=create_axes(left=AMPLITUDE_MARGIN), **scenario)
        yield ax, "Each regime's own model, dotted where it does not apply, and their mixture."


def _build_fit_table(model: Composite) -> HtmlTable:
    """Tabulate the fit statistics of `model` at each intensity measure."""
    columns = {
        "Measure": "{imt}",
        "Records": "{records:,}",
        "Earthquakes": "{events:,}",
        "Effective dimension": "{effective_dimension:.1f}",
        "Noise shape": "{noise_shape:.2f}",
        "Offset": "{offset:+z.3f}",
        "tau": "{tau:.3f}",
        "phi_S2S": "{phi_s2s:.3f}",
        "phi_SS": "{phi_ss:.3f}",
    }
    caption = (
        "The fit at each measure, and the scatter of its residuals in ln units. A noise shape of 2 is normal."
    )
    # Tau cannot be estimated from one earthquake.
    rows = model.measures.assign(tau=model.measures["tau"].where(model.measures["events"] > 1))
    return HtmlTable.from_frame(caption, rows, columns)
