"""The "Branches" section: the logic-tree branches that carry sigma_mu into hazard."""

import pandas as pd

from seismocombo import plot
from seismocombo.model.branches import build_branches
from seismocombo.model.composite import Composite
from seismocombo.report.html.tables import HtmlTable
from seismocombo.report.sections.section import Figures, ReportInputs, Section


def build_section(inputs: ReportInputs) -> Section:
    """Build the section for the default branches of the model in `inputs`."""
    rows = pd.DataFrame([{"epsilon": branch.epsilon, "weight": branch.weight} for branch in build_branches()])
    columns = {"Shift of the ln median, in sigma_mu": "{epsilon:+z.3f}", "Weight": "{weight:.4f}"}
    tables = {"branches": HtmlTable.from_frame("The branches that are exported by default", rows, columns)}
    return Section("branches", "Branches", {"model_space": _draw_model_space(inputs.model)}, tables)


def _draw_model_space(model: Composite) -> Figures:
    caption = "The candidates, the composite and its branches. Models that agree lie close together."
    yield plot.model_space(model, legend="below"), caption
