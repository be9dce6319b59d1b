"""The section "Beyond the data": the composite at the large, near earthquakes that control hazard."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from seismocombo import plot
from seismocombo.plot.plot_data import PlotData, format_scenario
from seismocombo.plot.style import format_imt_label
from seismocombo.report.html.images import AMPLITUDE_MARGIN, create_axes
from seismocombo.report.html.tables import HtmlTable
from seismocombo.report.sections.section import Figures, ReportInputs, Section


def build_section(inputs: ReportInputs) -> Section:
    """Build the section from the model in `inputs`."""
    tables = {"scenarios": _build_median_table(inputs.plot_data)}
    return Section("beyond", "Beyond the data", {"scaling": _draw_figures(inputs)}, tables)


def _draw_figures(inputs: ReportInputs) -> Figures:
    """Draw the sigma_mu of the model in `inputs`, and its near-source scaling and spectrum."""
    model, plot_data, design = inputs.model, inputs.plot_data, inputs.plot_data.design
    options: dict[str, Any] = {"rjb": design.distances[0], "candidates": "grey"}
    mag = min(design.mag + 1, design.magnitude_range[1])
    ax = plot.uncertainty_map(model, vs30=plot_data.median_vs30, ax=create_axes(right=0.05))
    yield ax, "Epistemic uncertainty of the median, among the records and away from them."
    ax = plot.magnitude_scaling(model, ax=create_axes(left=AMPLITUDE_MARGIN), **options)
    yield ax, "Magnitude scaling near the source."
    ax = plot.vs30_scaling(model, mag=mag, ax=create_axes(left=AMPLITUDE_MARGIN), **options)
    yield ax, "Site scaling under strong shaking."
    if len(plot_data.spectral_imts) > 1:
        ax = plot.spectra(model, mag=mag, ax=create_axes(left=AMPLITUDE_MARGIN), **options)
        yield ax, "The spectrum of a large, near earthquake."


def evaluate_design_grid(plot_data: PlotData, imt: str, distances: Iterable[float]) -> pd.DataFrame:
    """Evaluate `imt` at the design's magnitude steps and each Rjb of `distances` (km), a row for each.

    The columns are the scenario, the composite's outputs, its `median`, the `low` and `high` of the
    candidates' medians, and `within_data` ("yes" or "no").
    """
    assert plot_data.composite
    mags = plot_data.design.magnitude_steps
    table = pd.DataFrame(
        [{**plot_data.default_scenario, "mag": mag, "rjb": rjb} for mag in mags for rjb in distances]
    )
    scenarios = plot_data.build_scenarios(table)
    evaluation = plot_data.evaluate(scenarios, [imt])
    return table.assign(
        **{name: output[0] for name, output in (evaluation.composite or {}).items()},
        median=np.exp(evaluation.central_ln_median[0]),
        low=np.exp(np.nanmin(evaluation.candidates.ln_median[0], axis=0)),
        high=np.exp(np.nanmax(evaluation.candidates.ln_median[0], axis=0)),
        within_data=np.where(plot_data.composite.equation.is_outside_data(scenarios, [imt]), "no", "yes"),
    )


def _build_median_table(plot_data: PlotData) -> HtmlTable:
    """Tabulate the composite of `plot_data` and its candidates at the default and optional measures."""
    imts, design = (
        list(dict.fromkeys([plot_data.resolve_imt(None), *plot_data.optional_imts])),
        plot_data.design,
    )
    near_rjb, far_rjb = design.distances
    distances = near_rjb / 2, far_rjb, max(design.max_distance / 2, design.hazard_distance)
    columns = {
        **({"Measure": "{imt}"} if len(imts) > 1 else {}),
        "M": "{mag:g}",
        "Rjb (km)": "{rjb:g}",
        "Median": "{median:.3g}",
        "Candidates": "{low:.3g} to {high:.3g}",
        "sigma_mu": "{sigma_mu:.2f}",
        "Among the records": "{within_data:s}",
    }
    labels = ", ".join(format_imt_label(imt, plot_data.component) for imt in imts)
    caption = f"Median {labels}; {format_scenario(plot_data.default_scenario, without=['mag'])}"
    rows = [evaluate_design_grid(plot_data, imt, distances).assign(imt=imt) for imt in imts]
    return HtmlTable.from_frame(caption, pd.concat(rows, ignore_index=True), columns)
