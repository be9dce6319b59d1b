"""The "Data" section: the coverage of the records, what was excluded, and the history of reading them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seismocombo.core.history import HistoryEvent, partition_by_severity
from seismocombo.plot.design_scenarios import DesignScenarios
from seismocombo.plot.magnitude_distance import MIN_PLOTTED_DISTANCE, draw_coverage
from seismocombo.plot.style import (
    BLACK,
    BLUE,
    ORANGE,
    VERMILION,
    add_legend,
    compute_marker_style,
    format_axes,
    format_predictor_label,
)
from seismocombo.report.assessment_tables import find_excluded_records
from seismocombo.report.findings import FigureKey
from seismocombo.report.findings.data_support import MAX_SINGLE_DISTANCE_STD
from seismocombo.report.findings.finding import format_count
from seismocombo.report.html.images import create_axes
from seismocombo.report.html.tables import HtmlTable
from seismocombo.report.residual_diagnostics import ResidualDiagnostics
from seismocombo.report.sections.section import Figures, ReportInputs, Section

# The measure with the fewest usable records has its own figure if they are less than this share of all.
_SPARSE_IMT_SHARE = 0.8


def build_section(inputs: ReportInputs) -> Section:
    """Build the section. Its figures need the records in `inputs`; its tables need only the model."""
    model = inputs.model
    severe_events, routine_events = partition_by_severity(model.provenance["records"]["history"])
    tables = {
        "set_aside": HtmlTable.from_frame(
            "Earthquakes and stations with data errors, which were neither fitted nor scored. "
            "keep_earthquakes and keep_stations in the recipe put them back.",
            model.set_aside,
            {"Kind": "{kind}", "Id": "{id}", "Reason": "{reason}"},
        ),
        "to_check": _build_history_table("What to check in the records", severe_events),
        "history": _build_history_table("The routine steps of reading them", routine_events),
    }
    return Section("data", "Data", figures={"coverage": _draw_figures(inputs)}, tables=tables)


def _build_history_table(caption: str, events: list[HistoryEvent]) -> HtmlTable:
    rows = pd.DataFrame(events, columns=["step", "count", "detail"])
    return HtmlTable.from_frame(caption, rows, {"Step": "{step}", "Count": "{count:,}", "Detail": "{detail}"})


def _draw_figures(inputs: ReportInputs) -> Figures:
    """Draw the coverage of the records in `inputs`, and any confounding that a finding reports."""
    if not (diagnostics := inputs.diagnostics):
        return
    records = diagnostics.records
    ax = _draw_design_coverage(diagnostics, inputs.plot_data.design)
    yield ax, "Where the records lie in magnitude and distance.", FigureKey("coverage")
    counts = records.reindex(columns=inputs.model.imts).count().loc[lambda count: count > 0]
    if counts.min() < _SPARSE_IMT_SHARE * len(records):
        sparsest_imt = counts.idxmin()
        usable = records.loc[records[sparsest_imt].notna(), ["event_id", "mag", "rjb"]]
        ax = draw_coverage(create_axes(), usable, "rjb", sparsest_imt)
        yield ax, f"Those usable for {sparsest_imt}, the measure with the fewest."
    for key in inputs.list_figure_keys("confounding"):
        ax = _draw_confounding(diagnostics, *key.variant)
        yield ax, "Where the network cannot tell distance from site.", key


def _draw_design_coverage(diagnostics: ResidualDiagnostics, design: DesignScenarios) -> Axes:
    """Draw the records of `diagnostics`, marking the excluded ones and the scenarios of `design`."""
    records, model = diagnostics.records, diagnostics.model
    ax = draw_coverage(create_axes(), records, "rjb", None)
    outlier_records = model.outliers["record"][model.outliers["set_aside"].astype(bool)]
    excluded = records[find_excluded_records(model, records) | records["record"].isin(outlier_records)]
    if len(excluded):
        x = excluded["rjb"].clip(lower=MIN_PLOTTED_DISTANCE)
        ax.plot(x, excluded["mag"], "x", color=VERMILION, markersize=4, label="Set aside", gid="set aside")
    mag, rjb = np.array(design.scenarios).T
    ax.plot(rjb, mag, "*", color="gold", markeredgecolor=BLACK, markersize=13, label="Design scenarios")
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.1 * (high - low))
    add_legend(ax, "upper left", ncols=2)
    return format_axes(ax, ax.get_xlabel(), ax.get_ylabel(), ax.get_title("left"))


def _draw_confounding(
    diagnostics: ResidualDiagnostics, y_variable: str, min_rrup: float, max_rrup: float
) -> Axes:
    """Draw `y_variable` against Rrup, with the range from `min_rrup` to `max_rrup` (km) shaded.

    `y_variable` is "vs30", drawn for each record, or "ln_rrup_std", drawn for each station.
    """
    ax, stations, scenarios = create_axes(), diagnostics.stations.dropna(), diagnostics.study.scenarios
    ax.set_xscale("log")
    ax.axvspan(max(min_rrup, 1.0), max_rrup, color=ORANGE, alpha=0.15, linewidth=0, label="Distance or site")
    if y_variable == "vs30":
        x, y, label = np.maximum(scenarios["rrup"], 1.0), scenarios["vs30"], format_predictor_label("vs30")
        ax.set_yscale("log")
        title = format_count(len(x), "record")
    else:
        x, y = np.exp(stations["ln_rrup"]), stations["ln_rrup_std"]
        label = "Standard deviation of its ln distances"
        ax.axhline(
            MAX_SINGLE_DISTANCE_STD, color=BLACK, linewidth=0.8, label="Below this, about one distance"
        )
        ax.set_ylim(0, 1.3 * max(y.max(), MAX_SINGLE_DISTANCE_STD))
        title = f"{format_count(len(x), 'station')} with two records or more"
    ax.plot(x, y, color=BLUE, gid="sites", **compute_marker_style(len(x) // 3))
    add_legend(ax, "upper right")
    return format_axes(ax, format_predictor_label("rrup"), label, title)
