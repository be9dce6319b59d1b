"""The "Residuals" section: bias, scatter, trends, and the terms of each earthquake and station."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pandas as pd

from seismocombo.assessment.residuals import build_residual_table
from seismocombo.assessment.trends import build_trend_columns
from seismocombo.model.composite import Composite
from seismocombo.plot.style import escape_label
from seismocombo.report import diagnostic_plots
from seismocombo.report.findings import FigureKey
from seismocombo.report.findings.bias_and_trends import PREDICTOR_LABELS
from seismocombo.report.findings.finding import format_count
from seismocombo.report.html.tables import HtmlTable
from seismocombo.report.residual_diagnostics import ResidualDiagnostics, select_displayed_imts
from seismocombo.report.sections.section import (
    MIN_POINT_COUNT,
    MIN_RECORD_COUNT,
    Figures,
    ReportInputs,
    Section,
)

_SMALL_FIGURES_PER_ROW = 3
_TREND_CAPTIONS = {
    "mag": "Event terms against magnitude",
    "rrup": "Within-event residuals against distance",
    "vs30": "What the sites add, against Vs30",
    "hypo_depth": "Event terms against depth",
}
# Returns the `sc.residuals` table of an intensity measure.
_TableGetter = Callable[[str], pd.DataFrame]


def build_section(inputs: ReportInputs) -> Section:
    """Build the section. Without records in `inputs`, it has only the tables that the model stores."""
    model, diagnostics = inputs.model, inputs.diagnostics
    figures: dict[str, Figures] = {}
    tables = {
        "stations": _build_station_table(model, select_displayed_imts(model, diagnostics)),
        "outliers": _build_outlier_table(model),
    }
    if diagnostics:
        get_table = cache(lambda imt: build_residual_table([diagnostics.residuals[imt]]))
        figures = {
            "overview": _draw_overview(inputs, diagnostics, get_table),
            "trends": _draw_trends(inputs, diagnostics, get_table),
            "earthquakes": _draw_earthquakes(inputs, diagnostics),
        }
        tables |= {"trends": _build_trend_table(diagnostics), "earthquakes": _build_event_table(diagnostics)}
    is_truncated = any(event["step"] == "truncation" for event in model.provenance["records"]["history"])
    return Section("residuals", "Residuals", figures, tables, variables={"is_truncated": is_truncated})


def _draw_overview(
    inputs: ReportInputs, diagnostics: ResidualDiagnostics, get_table: _TableGetter
) -> Figures:
    """Draw the bias, scatter and distribution in `diagnostics`, or every residual if there are few."""
    has_several_imts = len(diagnostics.residuals) > 1
    if has_several_imts or inputs.list_figure_keys("bias"):
        ax = diagnostic_plots.draw_bias(diagnostics)
        yield ax, "Bias. Above zero, the records exceed the median.", FigureKey("bias")
    table = get_table(diagnostics.displayed_imts[0])
    if len(table) < MIN_RECORD_COUNT:
        ax = diagnostic_plots.draw_event_residuals(
            diagnostics, list(diagnostics.earthquakes.index), diagnostics.displayed_imts, "All the records"
        )
        yield ax, "The residuals, in a band of one sigma. They are too few to show trends or scatter."
        return
    if has_several_imts:
        ax = diagnostic_plots.draw_tau_and_phi(diagnostics)
        yield ax, "The residuals' tau and phi, beside the model's own."
    yield diagnostic_plots.draw_distribution(table), "The residuals beside the scatter that the model states."


def _draw_trends(inputs: ReportInputs, diagnostics: ResidualDiagnostics, get_table: _TableGetter) -> Figures:
    """Draw the standard trends in `diagnostics`, and any others that findings in `inputs` report."""
    imts = diagnostics.displayed_imts
    defaults = [
        (imt, predictor)
        for predictor in ("mag", "rrup", "vs30")
        for imt in imts
        if len(np.unique(diagnostics.residuals[imt].get_record_values(predictor))) >= MIN_POINT_COUNT
        and len(diagnostics.residuals[imt].rows) >= MIN_RECORD_COUNT
    ]
    # A row of the page is one predictor if the measures fill it, and otherwise one measure.
    if len(imts) < _SMALL_FIGURES_PER_ROW:
        defaults.sort(key=lambda default: imts.index(default[0]))
    for key in inputs.list_figure_keys("trend", defaults):
        ax = diagnostic_plots.draw_trend(diagnostics.residuals[key.imt], get_table(key.imt), key.variant)
        yield ax, f"{_TREND_CAPTIONS[key.variant]}, {key.imt}.", key


def _draw_earthquakes(inputs: ReportInputs, diagnostics: ResidualDiagnostics) -> Figures:
    """Draw the largest earthquakes in `diagnostics`, and any that findings in `inputs` report."""
    events, linked_keys = diagnostics.earthquakes, inputs.list_figure_keys("earthquake")
    largest_ids = events["event_id"][events["records"] >= MIN_POINT_COUNT].head(_SMALL_FIGURES_PER_ROW)
    selected = events[events["event_id"].isin([*largest_ids, *(key.variant for key in linked_keys)])]
    for event_index, event in selected.iterrows():
        keys = [key for key in linked_keys if key.variant == event["event_id"]]
        imts = list(dict.fromkeys([*diagnostics.displayed_imts, *(key.imt for key in keys)]))
        label = escape_label(event["event_id"], 18)
        title = f"M {event['mag']:.1f}, id {label}, {format_count(event['records'], 'record')}"
        ax = diagnostic_plots.draw_event_residuals(diagnostics, [event_index], imts, title)
        yield ax, f"Earthquake {event['event_id']}.", *keys
    for key in inputs.list_figure_keys("large_earthquakes"):
        event_indices = list(events.index[events["mag"] >= key.variant])
        title = f"{len(event_indices)} earthquakes of M {key.variant:.1f} or more"
        ax = diagnostic_plots.draw_event_residuals(diagnostics, event_indices, [key.imt], title)
        yield ax, "The large earthquakes together.", key


def _build_trend_table(diagnostics: ResidualDiagnostics) -> HtmlTable:
    """Tabulate the bias and the slopes in `diagnostics`, with a row for each intensity measure."""
    rows = [
        {"imt": imt, "bias": residuals.bias.value, "bias_error": residuals.bias.error}
        | build_trend_columns(residuals.slopes)
        for imt, residuals in diagnostics.residuals.items()
    ]
    columns = {"Measure": "{imt}", "Bias": "{bias:+z.3f} ± {bias_error:.3f}"}
    for predictor, labels in PREDICTOR_LABELS.items():
        header = f"Per {labels.slope_unit}" + " of depth" * (predictor == "hypo_depth")
        columns[header] = f"{{{predictor}_slope:+z.3f}} ± {{{predictor}_slope_error:.3f}}"
    caption = (
        "Bias and slopes in ln units. Their standard errors allow for shared earthquakes, stations and areas."
    )
    return HtmlTable.from_frame(caption, pd.DataFrame(rows), columns)


def _build_event_table(diagnostics: ResidualDiagnostics) -> HtmlTable:
    """Tabulate the earthquakes in `diagnostics`, with their event terms at the displayed measures."""
    rows = diagnostics.earthquakes.copy()
    columns = {
        "Earthquake": "{event_id}",
        "M": "{mag:.1f}",
        "Depth (km)": "{hypo_depth:.1f}",
        "Nearest (km)": "{min_rrup:.1f}",
        "Records": "{records:,}",
    }
    for index, imt in enumerate(diagnostics.displayed_imts):
        partition = diagnostics.residuals[imt].partition
        events = np.unique(partition.events) if partition.fit.estimable[0] else np.empty(0, np.intp)
        rows[f"term{index}"] = pd.Series(partition.fit.first_effects[events], events)
        rows[f"error{index}"] = pd.Series(partition.fit.first_errors[events], events)
    caption = (
        f"{format_count(len(rows), 'earthquake')} from the largest down, with their event terms in ln units"
    )
    return HtmlTable.from_frame(caption, rows, columns | _build_term_columns(diagnostics.displayed_imts))


def _build_station_table(model: Composite, imts: Sequence[str]) -> HtmlTable:
    """Tabulate the terms at `imts` that `model.predict(station_terms=True)` applies."""
    stations, terms = model.equation.stations, model.stations.set_index("station_id")
    record_counts = stations.record_counts.max(axis=0).astype(int)
    rows = pd.DataFrame({"vs30": stations.vs30, "records": record_counts}, stations.station_ids)
    for index, imt in enumerate(imts):
        rows[[f"term{index}", f"error{index}"]] = terms.loc[terms["imt"] == imt, ["term", "error"]]
    rows = rows[rows["records"] > 0].sort_values("records", ascending=False, kind="stable")
    rows = rows.rename_axis("station_id").reset_index()
    columns = {"Station": "{station_id}", "Vs30 (m/s)": "{vs30:.0f}", "Records": "{records:,}"}
    caption = (
        f"{format_count(len(rows), 'station')} from the best recorded down, with their terms in ln units"
    )
    return HtmlTable.from_frame(caption, rows, columns | _build_term_columns(imts))


def _build_term_columns(imts: Sequence[str]) -> dict[str, str]:
    return {imt: f"{{term{index}:+z.2f}} ± {{error{index}:.2f}}" for index, imt in enumerate(imts)}


def _build_outlier_table(model: Composite) -> HtmlTable:
    """Tabulate each outlying record of `model` once, at the measure where it is most extreme."""
    outliers = model.outliers.sort_values("sigmas", key=np.abs, ascending=False, kind="stable")
    rows = outliers.drop_duplicates(["record", "event_id", "station_id", "rrup"])
    rows = rows.assign(set_aside=np.where(rows["set_aside"].astype(bool), "yes", "no"))
    columns = {
        "Earthquake": "{event_id}",
        "Station": "{station_id}",
        "M": "{mag:.1f}",
        "Rrup (km)": "{rrup:.1f}",
        "Worst measure": "{imt}",
        "Residual": "{residual:+.2f}",
        "Remaining / s.d.": "{sigmas:+.1f}",
        "Set aside": "{set_aside}",
    }
    caption = (
        f"{format_count(len(rows), 'record')} far from the model once event and station terms are taken off"
    )
    return HtmlTable.from_frame(caption, rows, columns)
