"""The summary of a composite for a prompt, a notebook and the report."""

from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.imts import get_imt_type
from seismocombo.model.conditional import DRIVING_IMTS, list_conditional_imts
from seismocombo.model.equation import Equation
from seismocombo.model.recipe import Recipe


def get_caveat(recipe: Recipe, provenance: Mapping[str, Any]) -> str:
    """Return the caveat in `provenance`, or else that of `recipe`; empty if there is none."""
    return str(provenance.get("caveat", recipe.caveat))


def build_summary(
    equation: Equation,
    recipe: Recipe,
    provenance: Mapping[str, Any],
    initial_candidate_count: int,
    validation: pd.DataFrame,
) -> dict[str, str]:
    """Build the summary's text by label. `initial_candidate_count` includes candidates that were excluded."""
    optional = [imt for imt in equation.imts if get_imt_type(imt).is_optional]
    spectrum = [imt for imt in equation.imts if imt not in optional]
    imts = [*(spectrum if len(spectrum) <= 6 else (*spectrum[:3], "...", spectrum[-1])), *optional]
    regimes = equation.median.layout.regimes
    boundaries = ", ".join(f"{(start + end) / 2:.0f}" for start, end in regimes.edges)
    summary = {
        "Recipe": f"{recipe.method}, seed {recipe.seed}. {get_caveat(recipe, provenance)}".rstrip(". "),
        "Records": "{count:,} of {events:,} earthquake{s} at {stations:,} stations".format(
            **provenance["records"], s="s" * (provenance["records"]["events"] != 1)
        ),
        "Range": "M {:.1f}-{:.1f}, Rrup {:.0f}-{:.0f} km, Vs30 {:.0f}-{:.0f} m/s".format(
            *(end for name in ("mag", "rrup", "vs30") for end in equation.support.get_range(name))
        ),
        "Covers": "M {:g}-{:g}, to {:g} km".format(*equation.magnitude_range, equation.distance_range[1]),
        "Measures": f"{', '.join(imts)} ({len(equation.imts)}; {equation.horizontal})",
        "Candidates": f"{len(equation.pool)} kept of {initial_candidate_count}",
        "Regimes": f"{regimes.count}" + (f", changing at {boundaries} km" if boundaries else ""),
        "Held out": "not validated; see sc.validate",
    }
    if len(validation):
        score = validation.query("imt == 'all' and method == 'composite'").iloc[0]
        summary["Held out"] = f"{score['mse_ratio']:.3f} times the squared error of the best single candidate"
    if correlations_by_setting := provenance.get("site_term_correlations"):
        descriptions = (
            f"{setting} ({sum(correlations.values()) / len(correlations):.2f})"
            for setting, correlations in correlations_by_setting.items()
        )
        summary["Site terms"] = (
            f"shared as far as common stations correlate: with {' and '.join(descriptions)}"
        )
    if gsims := list_conditional_imts(equation):
        derived = ", ".join(f"{imt} by {gsim}" for imt, gsim in gsims.items())
        summary["Conditional"] = f"{derived}, from this model's {' and '.join(DRIVING_IMTS)}; not fitted"
    if equation.has_nonergodic_terms:
        summary["Non-ergodic"] = "source, site and path terms, with nonergodic=True or --nonergodic"
    return summary


def format_summary_text(summary: Mapping[str, str]) -> str:
    return "\n".join(["Composite", *(f"  {name:<11} {text}" for name, text in summary.items())])


def format_summary_html(summary: Mapping[str, str], tables: Mapping[str, pd.DataFrame]) -> str:
    """Format `summary` as an HTML table, followed by each of `tables` in a collapsed section."""
    rows = "".join(
        f'<tr><th style="text-align:left">{name}</th><td style="text-align:left">{escape(text)}</td></tr>'
        for name, text in summary.items()
    )
    details = "".join(
        f"<details><summary>{name}</summary>{table.round(3).to_html(index=False)}</details>"
        for name, table in tables.items()
    )
    return f"<div><strong>Composite</strong><table>{rows}</table>{details}</div>"


def build_station_table(equation: Equation) -> pd.DataFrame:
    """Tabulate the term and standard error of each station of `equation`, at each recorded measure."""
    stations = equation.stations
    terms, errors = stations.interpolate_terms(
        range(len(equation.imts)), np.arange(len(stations.station_ids)), stations.typical_magnitudes
    )
    imt_index, station_index = np.nonzero(stations.record_counts)
    return pd.DataFrame(
        {
            "station_id": np.array(stations.station_ids, dtype=object)[station_index],
            "imt": np.array(equation.imts, dtype=object)[imt_index],
            "records": stations.record_counts[imt_index, station_index].astype(int),
            "term": terms[imt_index, station_index],
            "error": errors[imt_index, station_index],
        }
    )
