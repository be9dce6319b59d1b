"""The report of a comparison: one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

import pandas as pd

from seismocombo import plot
from seismocombo.core.history import HistoryEvent
from seismocombo.core.messages import Message
from seismocombo.model.fitted_earthquakes import list_fitted_earthquakes
from seismocombo.plot.plot_data import format_scenario
from seismocombo.report.html.images import ImageRenderer, freeze_existing_objects
from seismocombo.report.html.tables import HtmlTable
from seismocombo.report.html.templating import render_template
from seismocombo.review.aligned_models import AlignedModels
from seismocombo.review.comparison_figures import (
    draw_deviations,
    draw_ratios,
    draw_term_maps,
    tabulate_curves,
)

_LISTED_STATION_COUNT = 20
# For each table: its caption, and the template of each column by header.
_LAYOUTS = {
    "design": (
        "At the design scenarios",
        {
            **{"Measure": "{imt}", "M": "{mag:g}", "Rjb (km)": "{rjb:g}", "Model": "{model}"},
            **{"Median": "{median:.3g}", "Unit": "{unit}", "Ratio": "{ratio:.2f}"},
            **{"sigma": "{sigma:.3f}", "sigma_mu": "{sigma_mu:.3f}"},
        },
    ),
    "scores": (
        "A lower LLH is better. Mean z should be near 0, and the standard deviation of z near 1.",
        {
            **{
                "Measure": "{imt}",
                "Model": "{candidate}",
                "Earthquakes": "{events:d}",
                "Records": "{records:d}",
            },
            **{"LLH": "{llh:.3f}", "Best in resamples": "{first_share:.0%}"},
            **{"Mean z": "{mean_z:.2f}", "Std z": "{std_z:.2f}"},
        },
    ),
    "earthquakes": (
        "Earthquakes added, removed or revised",
        {
            **{"Model": "{model}", "Change": "{change}", "Earthquake": "{event_id}"},
            **{"M": "{mag:.2f}", "Records": "{records:.0f}"},
            **{"M before": "{reference_mag:.2f}", "Records before": "{reference_records:.0f}"},
        },
    ),
    "stations": (
        "The station terms that changed most, in ln units",
        {
            **{"Model": "{model}", "Station": "{station_id}", "Measure": "{imt}"},
            **{"Records before": "{reference_records:d}", "Records": "{records:d}"},
            **{"Term before": "{reference_term:.2f}", "Term": "{term:.2f}", "Change": "{change:+.2f}"},
        },
    ),
}


def render_comparison(
    aligned: AlignedModels,
    tables: Mapping[str, pd.DataFrame],
    caveats: Sequence[Message],
    history: Sequence[HistoryEvent],
) -> str:
    """Return the page for the models of `aligned`. The other arguments are a `ModelComparison`'s."""
    renderer, numbers, curves = ImageRenderer(), count(1), tabulate_curves(aligned)
    figures = {
        "ratios": draw_ratios(aligned, curves),
        "deviations": draw_deviations(aligned, curves),
        "maps": draw_term_maps(aligned),
    }
    with plot.off_screen(), freeze_existing_objects():
        images = {
            group: [replace(renderer.render(ax, caption), number=next(numbers)) for ax, caption in drawn]
            for group, drawn in figures.items()
        }
    design = tables["design"][tables["design"]["imt"].isin(aligned.displayed_imts)]
    compared_rows = tables["design"][tables["design"]["model"] != aligned.reference_name]
    by_scenario = design.iloc[design.groupby("model").cumcount().argsort(kind="stable")]
    frames = {**tables, "design": by_scenario, "stations": tables["stations"].head(_LISTED_STATION_COUNT)}
    html_tables = {
        name: HtmlTable.from_frame(caption, frames[name], columns)
        for name, (caption, columns) in _LAYOUTS.items()
        if name in frames
    }
    return render_template(
        "html/comparison.html.jinja",
        aligned=aligned,
        caveats=caveats,
        history=history,
        images=images,
        tables=html_tables | {"differences": _build_difference_table(aligned, tables["differences"])},
        ratio_ranges=compared_rows.groupby("model", sort=False)["ratio"].agg(["min", "max"]).to_dict("index"),
        earthquake_changes=tables["earthquakes"].groupby(["model", "change"], sort=False).size().to_dict(),
        unlisted=[name for name, model in aligned.models.items() if list_fitted_earthquakes(model) is None],
        scenario=format_scenario(aligned.plot_data.default_scenario, without=["mag"]),
    )


def _build_difference_table(aligned: AlignedModels, differences: pd.DataFrame) -> HtmlTable:
    """Tabulate `differences` with a column for each model of `aligned`."""
    frame = differences[["topic", "item"]].drop_duplicates()
    columns = {"Topic": "{topic}", "Item": "{item}"}
    for index, name in enumerate(aligned.models):
        frame[f"value{index}"] = differences["value"][differences["model"] == name].to_numpy()
        columns[name] = f"{{value{index}}}"
    return HtmlTable.from_frame("Only what differs is listed.", frame, columns)
