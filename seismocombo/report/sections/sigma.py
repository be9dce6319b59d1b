"""The "Sigma" section: the aleatory standard deviation and its parts."""

import numpy as np
import pandas as pd

from seismocombo import plot
from seismocombo.plot.plot_data import PlotData, format_scenario
from seismocombo.report.html.images import create_axes
from seismocombo.report.html.tables import HtmlTable
from seismocombo.report.sections.extrapolation import evaluate_design_grid
from seismocombo.report.sections.section import Figures, ReportInputs, Section

# In ln units: the smallest range of a sigma over magnitude for which that figure is included.
_MIN_SIGMA_CHANGE = 0.02


def build_section(inputs: ReportInputs) -> Section:
    """Build the section from the model in `inputs`."""
    tables = {"sigma": _build_sigma_table(inputs.plot_data)}
    return Section("sigma", "Sigma", {"sigma": _draw_figures(inputs)}, tables)


def _draw_figures(inputs: ReportInputs) -> Figures:
    """Draw the sigma of `inputs` against period, and against magnitude if it varies or has no spectrum."""
    caption = "Sigma and its parts against {}, with each candidate's total in grey."
    if has_spectrum := len(inputs.plot_data.spectral_imts) > 1:
        yield plot.sigma(inputs.model, against="period", ax=create_axes()), caption.format("period")
    ax = plot.sigma(inputs.model, against="mag", ax=create_axes())
    if not has_spectrum or max(np.ptp(np.asarray(line.get_ydata())) for line in ax.lines) > _MIN_SIGMA_CHANGE:
        yield ax, caption.format("magnitude")


def _build_sigma_table(plot_data: PlotData) -> HtmlTable:
    """Tabulate sigma and its parts at two magnitudes, for each representative measure of `plot_data`."""
    rjb = plot_data.design.default_rjb
    rows = pd.concat(
        evaluate_design_grid(plot_data, imt, [rjb]).iloc[[0, 2]].assign(imt=imt)
        for imt in plot_data.representative_imts
    )
    columns = {"Measure": "{imt}", "M": "{mag:g}"}
    columns |= {name: f"{{{name.lower()}:.3f}}" for name in ("sigma", "tau", "phi", "phi_S2S", "phi_SS")}
    scenario = format_scenario(plot_data.default_scenario, without=["mag"])
    return HtmlTable.from_frame(f"Standard deviations in ln units; Rjb {rjb:g} km, {scenario}", rows, columns)
