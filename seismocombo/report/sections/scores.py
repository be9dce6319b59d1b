"""The "Scores" section: the held-out error of the composite and its baselines."""

import pandas as pd

from seismocombo import plot
from seismocombo.plot.scores import format_method_name
from seismocombo.report.html.tables import HtmlTable
from seismocombo.report.sections.section import Figures, ReportInputs, Section

_SCORE_COLUMNS = {
    "Squared error": "{mse:.3f}",
    "Ratio to best single": "{mse_ratio:.3f}",
    "90% interval": "{ratio_low:.3f} to {ratio_high:.3f}",
    "Near-field ratio": "{near_ratio:.3f}",
    "LLH (bits)": "{llh:.3f}",
    "In 90% band": "{cover90:.0%}",
}


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the section, or return None if the model in `inputs` has no validation scores."""
    scores = inputs.model.validation
    if scores.empty:
        return None
    overall = scores.query("imt == 'all' and method == 'composite'").iloc[0]
    return Section(
        "scores",
        "Scores",
        figures={"scores": _draw_scores(scores)},
        tables={"methods": _build_method_table(scores), "by_measure": _build_imt_table(scores)},
        variables={"estimator": overall["estimator"], "split": overall["split"]},
    )


def _draw_scores(scores: pd.DataFrame) -> Figures:
    """Draw the error ratios in `scores`: over all measures, and by measure if there are several."""
    if scores["mse_ratio"].isna().all():
        return
    caption = "Error beside the usual ways to choose or weight models. Left of the line is better."
    yield plot.held_out(scores), caption
    if scores["imt"].nunique() > 2:
        caption = "The same comparison at each measure. Below the line is better."
        yield plot.held_out_by_measure(scores), caption


def _build_method_table(scores: pd.DataFrame) -> HtmlTable:
    """Tabulate each method's `scores` over all measures, the best first."""
    rows = scores[scores["imt"] == "all"].sort_values(["mse_ratio", "mse"], kind="stable")
    rows = rows.assign(name=rows["method"].map(format_method_name))
    caption = "Scores over all measures. Each earthquake counts once; errors are in ln units squared."
    if scored_imts := scores["imt"][scores["method"] == "nonergodic"].tolist()[1:]:
        caption += f" Methods with station or non-ergodic terms are scored at {', '.join(scored_imts)}."
    return HtmlTable.from_frame(caption, rows, {"Method": "{name}", **_SCORE_COLUMNS})


def _build_imt_table(scores: pd.DataFrame) -> HtmlTable:
    rows = scores[(scores["imt"] != "all") & (scores["method"] == "composite")]
    columns = {"Measure": "{imt}", "Earthquakes": "{events:,}", **_SCORE_COLUMNS}
    return HtmlTable.from_frame("The composite's scores at each measure", rows, columns)
