"""The "Candidates" section: their prior and fitted weights, and their ranking on the records."""

import numpy as np

from seismocombo import plot
from seismocombo.model.composite import Composite
from seismocombo.plot.structure import format_regime_names
from seismocombo.report.assessment_tables import AssessmentTables, select_ranking_imt
from seismocombo.report.html.tables import HtmlTable
from seismocombo.report.sections.section import MIN_RECORD_COUNT, Figures, ReportInputs, Section


def build_section(inputs: ReportInputs) -> Section:
    """Build the section. The ranking needs the records in `inputs`."""
    tables = {"choice": _build_weight_table(inputs.model)}
    return Section("candidates", "Candidates", figures={"ranking": _draw_ranking(inputs)}, tables=tables)


def _draw_ranking(inputs: ReportInputs) -> Figures:
    """Draw the candidates' ranking at one measure, if `inputs` has several and enough records."""
    if not (study := inputs.study):
        return
    imt = select_ranking_imt(inputs.model, [study.imts[index] for index in study.recorded_imt_indices])
    assessment = AssessmentTables(inputs.model, study.records, (imt,), study)
    if len(assessment.study.pool) > 1 and assessment.study.recorded.sum() >= MIN_RECORD_COUNT:
        yield plot.ranking(assessment.ranking), "The candidates as published, ranked on these records."


def _build_weight_table(model: Composite) -> HtmlTable:
    """Tabulate each candidate's prior weight in `model`, and its effective weight in each regime."""
    columns = {"Candidate": "{candidate}", "Prior weight": "{prior_weight:.3f}"}
    reason_column = {"Reason": "{reason}"}
    if not model.recipe.adjust:
        return HtmlTable.from_frame("The weights of the average", model.choice, columns | reason_column)
    rows, regimes = model.choice.set_index("candidate"), model.equation.median.layout.regimes
    distances = np.r_[0.0, np.geomspace(1.0, 2000.0, 200)]
    peak_distances = distances[regimes.compute_memberships(distances).argmax(axis=1)]
    for index, (name, distance) in enumerate(zip(format_regime_names(model), peak_distances, strict=True)):
        rows[f"weight{index}"] = model.effective_weights([distance]).groupby("candidate")["weight"].mean()
        columns[f"Fitted, {name}" if regimes.count > 1 else "Fitted weight"] = f"{{weight{index}:z.3f}}"
    rows = rows.sort_values("weight0", ascending=False, kind="stable").reset_index()
    caption = "A fitted weight is the mean over the measures, and may be negative."
    return HtmlTable.from_frame(caption, rows, columns | reason_column)
