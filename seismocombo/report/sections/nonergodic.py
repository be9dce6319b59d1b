"""The section "Source, site and path": maps of the non-ergodic terms, their scores and their variances."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seismocombo import plot
from seismocombo.model.composite import Composite
from seismocombo.model.terms.nonergodic.posterior import PARTS
from seismocombo.plot.nonergodic_maps import MapData, draw_network, draw_sigma_mu, draw_term
from seismocombo.plot.scores import format_method_name
from seismocombo.report.html.images import create_axes
from seismocombo.report.html.tables import HtmlTable
from seismocombo.report.sections.section import MIN_PLOTTED_LN_CHANGE, Figures, ReportInputs, Section
from seismocombo.validation.nonergodic import NONERGODIC_METHODS

_TERM_CAPTIONS = {
    "source": "Red sources are stronger than the ergodic composite expects.",
    "site": "What sites add beyond their Vs30. A station's own part reaches about 1 km.",
    "path": "What paths add, from the location of the best-recorded earthquake.",
}


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the section, or return None if the model in `inputs` has no non-ergodic terms."""
    model = inputs.model
    if not model.equation.has_nonergodic_terms:
        return None
    tables = {"fields": _build_term_std_table(model)}
    if "nonergodic" in set(model.validation.get("method", ())):
        tables["located"] = _build_score_table(model.validation)
    return Section("nonergodic", "Source, site and path", {"maps": _draw_maps(model)}, tables)


def _create_map_axes() -> Axes:
    return create_axes(title_lines=2, left=0.75, fixed_aspect=True)


def _draw_maps(model: Composite) -> Figures:
    """Map the network of `model`, each term that is not negligible, sigma_mu, and the change in hazard."""
    map_data = MapData.from_model(model, None, {})
    ax = draw_network(map_data, _create_map_axes())
    yield ax, "The earthquakes, stations and paths that the terms were fitted to."
    for part, caption in _TERM_CAPTIONS.items():
        ax = draw_term(map_data, part, _create_map_axes())
        max_term = max(np.abs(np.asarray(collection.get_array())).max() for collection in ax.collections)
        if max_term > MIN_PLOTTED_LN_CHANGE:
            yield ax, caption
    ax = draw_sigma_mu(map_data, _create_map_axes())
    yield ax, "The remaining uncertainty of the median, for a source at that location."
    yield (
        plot.hazard_change_map(model, ax=_create_map_axes()),
        "The level that 1 in 500 earthquakes at these epicentres would exceed, with the terms over "
        "without. Run seismocombo hazard --nonergodic for your own sources.",
    )


def _build_score_table(scores: pd.DataFrame) -> HtmlTable:
    """Tabulate the held-out `scores` of the methods that have station or non-ergodic terms."""
    rows = scores[(scores["imt"] != "all") & scores["method"].isin(NONERGODIC_METHODS)]
    columns = {
        "Measure": "{imt}",
        "Method": "{name}",
        "All records": "{mse_ratio:.3f}",
        "At recorded stations": "{recorded_ratio:.3f}",
        "At new sites": "{new_site_ratio:.3f}",
        "Near field": "{near_ratio:.3f}",
        "In 90% band": "{cover90:.0%}",
    }
    caption = "Squared error on earthquakes left out of the fit, over that of the best single candidate"
    return HtmlTable.from_frame(caption, rows.assign(name=rows["method"].map(format_method_name)), columns)


def _build_term_std_table(model: Composite) -> HtmlTable:
    """Tabulate the standard deviation of the source, site and path terms of `model` at each measure."""
    terms = model.equation.nonergodic
    stds = {
        part: np.sqrt(terms.variances[:, [field.part == part for field in terms.fields]].sum(axis=1))
        for part in PARTS
    }
    columns = {"Measure": "{imt}", **{part.capitalize(): f"{{{part}:.2f}}" for part in PARTS}}
    caption = "How much each term varies with location: standard deviations in ln units"
    return HtmlTable.from_frame(caption, pd.DataFrame({"imt": model.imts, **stds}), columns)
