"""The section "Sensitivity": the omissions that would move the median most, by a linear approximation."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from seismocombo import plot
from seismocombo.candidates import evaluate_pool
from seismocombo.plot.plot_data import format_scenario
from seismocombo.plot.sensitivity import summarise_omissions
from seismocombo.report.assessment_tables import find_excluded_records
from seismocombo.report.html.images import create_axes
from seismocombo.report.html.tables import HtmlTable
from seismocombo.report.residual_diagnostics import ResidualDiagnostics
from seismocombo.report.sections.section import Figures, ReportInputs, Section
from seismocombo.validation.influence import approximate_influence

_LISTED_COUNT = 8
# In inches: room for an omission's kind and id.
_LABEL_MARGIN = 2.3
# A build makes its sections twice, before and after the validation ends.
_changes_by_diagnostics: WeakKeyDictionary[ResidualDiagnostics, pd.DataFrame] = WeakKeyDictionary()


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the section, or return None unless `inputs` has the records of an adjusted default fit."""
    recipe = inputs.model.recipe
    if not (inputs.study and inputs.diagnostics and recipe.adjust and recipe.method != "published"):
        return None
    # The report's study has only the measure of its ranking.
    imt = inputs.study.imts[0]
    if imt in inputs.diagnostics.study.imts and imt not in inputs.diagnostics.residuals:
        return None
    if inputs.diagnostics not in _changes_by_diagnostics:
        _changes_by_diagnostics[inputs.diagnostics] = _approximate_changes(inputs, imt)
    table = _changes_by_diagnostics[inputs.diagnostics]
    leading = summarise_omissions(table).head(_LISTED_COUNT)
    columns = {
        "Without the": "{kind}",
        "Id": "{id}",
        "Largest change in ln median": "{ln_median_change:+.2f}",
        "At M": "{mag:g}",
        "Rjb (km)": "{rjb:g}",
    }
    scenario = format_scenario(inputs.plot_data.default_scenario, without=["mag"])
    caption = f"Approximate changes in {imt} at the design scenarios; {scenario}"
    tables = {"sensitivity": HtmlTable.from_frame(caption, leading, columns)}
    return Section("sensitivity", "Sensitivity", {"tornado": _draw_figures(table)}, tables)


def _approximate_changes(inputs: ReportInputs, imt: str) -> pd.DataFrame:
    """Approximate the effect of every omission on the model of `inputs`, at `imt`."""
    assert inputs.study and inputs.diagnostics
    model, screened = inputs.model, inputs.diagnostics.study
    names = [candidate.name for candidate in inputs.study.pool]
    study = inputs.study.with_imts([imt]).with_candidates(
        [names.index(candidate.name) for candidate in model.pool]
    )
    ln_observed = (
        screened.ln_observed[[screened.imts.index(imt)]]
        if imt in screened.imts
        else np.where(find_excluded_records(model, study.records), np.nan, study.ln_observed)
    )
    study = replace(study, ln_observed=ln_observed)
    design_table = inputs.plot_data.build_design_table()
    scenarios = inputs.plot_data.build_scenarios(design_table)
    values = evaluate_pool(model.pool, scenarios, [imt], model.component)
    return (
        approximate_influence(model, study, scenarios, values, imt)
        .join(design_table, on="scenario")
        .assign(imt=imt)
    )


def _draw_figures(table: pd.DataFrame) -> Figures:
    """Draw the tornado plot of the approximate changes in `table`."""
    yield (
        plot.tornado(table, max_count=_LISTED_COUNT, ax=create_axes(left=_LABEL_MARGIN)),
        "Approximate change in the median without each part. Each dot is one design scenario.",
    )
