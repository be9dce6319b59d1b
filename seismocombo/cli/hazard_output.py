"""The printed tables and the figures of `hazard`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from seismocombo import plot
from seismocombo.cli.output import print_table
from seismocombo.core.errors import InputError
from seismocombo.exporting.hazard.curve_results import HazardTables
from seismocombo.exporting.hazard.field_results import FieldTables
from seismocombo.exporting.hazard.launcher import ResultTables
from seismocombo.plot.hazard_disaggregation import draw_conditional_spectra, draw_disaggregation
from seismocombo.plot.hazard_fields import draw_field_maps

_MAX_DRAWN_SITES = 4
_MAX_PRINTED_ROWS = 24
# Fractiles are narrow if ln width is below this fraction of the original tree's.
_NARROW_WIDTH_FRACTION = 0.8
# The files that an earlier run into the same directory may have written, and this run may not replace.
RUN_OUTPUT_PATTERNS = (
    *(f"{name}_site*.png" for name in ("curves", "spectra", "disaggregation", "conditional_spectra")),
    *(f"hazard_{name}.png" for name in ("change", "fields")),
    *(f"hazard_{name}.csv" for name in ("widths", "variance")),
    *(f"hazard_{name}.csv" for name in ("curves", "fractiles", "spectra", "fields", "conditional_spectra")),
    *(f"hazard_{name}.csv" for name in ("disaggregation", "disaggregation_bins", "conditional_covariance")),
)


def print_tables(tables: ResultTables) -> None:
    """Print the first rows of each comparison in `tables`."""
    for index, (title, table) in enumerate(_list_comparisons(tables)):
        truncation_note = f", the first {_MAX_PRINTED_ROWS} of {len(table):,}" * (
            len(table) > _MAX_PRINTED_ROWS
        )
        motion_note = f" ({tables.motion.format_label('')})" if tables.motion else ""
        print("\n" * (index > 0) + f"{title}{motion_note}{truncation_note}:")
        # Significant digits, since the motions of small earthquakes would round to zero at fixed decimals.
        motions = {
            name: table[name].map("{:#.3g}".format, na_action="ignore")
            for name in (*tables.runs, "median", "level")
            if name in table
        }
        printed = table.drop(columns=["component", "damping"], errors="ignore")
        print_table(printed.assign(**motions).head(_MAX_PRINTED_ROWS))


def _list_comparisons(tables: ResultTables) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the title and the table of each comparison that `tables` allow."""
    if isinstance(tables, FieldTables):
        if (summary := _average_over_sites(tables)).size:
            yield "Over the sites without a station: geometric mean of the median, and mean sigmas", summary
        medians = tables.side_by_side()
        strongest = medians.groupby(["lon", "lat"])["composite"].transform("first")
        yield (
            "Medians, strongest sites first",
            medians.loc[strongest.sort_values(ascending=False, kind="stable").index],
        )
        return
    if (levels := tables.side_by_side())[list(tables.runs)].notna().any(axis=None):
        yield "Mean design levels", levels
    if (widths := tables.compare_fractile_widths())[list(tables.runs)].notna().any(axis=None):
        yield "Width of the fractiles: the 95th over the 5th", widths
    if len(shares := tables.get_variance_shares()) and shares["share"].notna().any():
        yield _tabulate_variance_shares(shares)
    if len(contributions := tables.get_disaggregation()):
        # Adjacent rows compare the trees at one level of one site.
        order = contributions.groupby(["lon", "lat", "imt"], sort=False).ngroup()
        rank = contributions.groupby(["tree", "lon", "lat", "imt"]).cumcount()
        poes = contributions["poe"].map("{:.3g}".format)
        yield (
            "Disaggregation",
            contributions.assign(poe=poes).iloc[np.lexsort([rank, order])].drop(columns="modal_share"),
        )
    if len(spectra := tables.get_conditional_spectra()):
        medians = tables.compare_conditional_spectra()
        title = f"Conditional mean spectra, given {spectra['imt_ref'].iloc[0]}"
        yield title, medians.assign(poe=medians["poe"].map("{:.3g}".format))


def _tabulate_variance_shares(shares: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """Return a title and the `shares` of one design level: the rarest, at the first site and measure."""
    labels = ["return_period", "lon", "lat", "imt"]
    level = shares.loc[shares.dropna(subset="share")["return_period"].idxmax(), labels]
    rows = shares[(shares[labels] == level).all(axis=1)]
    table = rows.pivot_table("share", ["kind", "branch_set"], "tree", sort=False).round(3)
    title = "Shares in the variance of ln {imt} at {return_period:,.0f} years, at {lon:g} {lat:g}"
    order = np.argsort(-table.max(axis=1).to_numpy(), kind="stable")
    return title.format(**level), table.iloc[order].rename_axis(columns=None).reset_index()


def _average_over_sites(tables: FieldTables) -> pd.DataFrame:
    """Average the fields of `tables` over the sites without a station. The median's mean is geometric."""
    fields = tables.tabulate_fields().query("not station")
    groups = fields.assign(median=np.log(fields["median"])).groupby(["imt", "tree"], sort=False)
    means = groups[["median", "sigma", "sigma_mu"]].mean().reset_index()
    means = means.sort_values("imt", key=lambda imts: pd.factorize(imts)[0], kind="stable")
    return means.assign(median=np.exp(means["median"]))


def list_notes(tables: ResultTables) -> Iterator[str]:
    """Yield remarks on the fractiles of `tables`, and an explanation of any blank cells in the comparison."""
    if isinstance(tables, HazardTables):
        yield from _list_spread_notes(tables)
    if not tables.side_by_side()[list(tables.runs)].isna().any(axis=None):
        return
    if isinstance(tables, FieldTables):
        yield "A blank site lies beyond the job's maximum_distance."
    # A disaggregation at stated levels has curves of only one point.
    elif tables.runs["composite"].levels.shape[1] > 1:
        yield "A blank level lies beyond the job's curve. Add intensity levels, or simulate longer."


def _list_spread_notes(tables: HazardTables) -> Iterator[str]:
    """Yield a note on each tree of `tables` with narrow fractiles, or whose variance could not be split."""
    widths = tables.compare_fractile_widths()
    for tree, run in tables.runs.items():
        if (widths[tree] > 1).any() and run.variance_shares.empty:
            yield (
                f"The variance of the {tree} tree is not split. That needs a classical job without site "
                "labels, and 10 sampled paths for each branch."
            )
        if tree != "original" and "original" in widths:
            width, original_width = widths[[tree, "original"]].dropna().median()
            if np.log(width) < _NARROW_WIDTH_FRACTION * np.log(original_width):
                yield (
                    f"The {tree} tree states less epistemic uncertainty than the original: its 95th fractile "
                    f"is typically {width:.2f} times its 5th, against {original_width:.2f}. To widen it, see "
                    "--sigma-mu-floor, --sigma-spread and --weight."
                )


def draw_figures(tables: ResultTables, directory: Path) -> None:
    """Draw the figures of `tables` into `directory`: the maps, and the curves of the strongest sites."""
    with plot.off_screen():
        if isinstance(tables, FieldTables):
            plot.save(draw_field_maps(tables.side_by_side()), directory / "hazard_fields.png")
            return
        if "nonergodic" in tables.runs and len(tables.runs["composite"].lon) > 1:
            # If the job's levels span no design level there is nothing to map, and `list_notes` says so.
            with suppress(InputError):
                plot.save(plot.hazard_ratio_map(tables.design_levels()), directory / "hazard_change.png")
        for site in tables.find_highest_hazard_sites(_MAX_DRAWN_SITES):
            _draw_site(tables.at_site(site), directory, f"site{site + 1}.png")


def _draw_site(site_tables: HazardTables, directory: Path, file_suffix: str) -> None:
    """Draw the figures of `site_tables` into `directory`, in files that end with `file_suffix`."""
    plot.save(plot.hazard_curves(site_tables.curves()), directory / f"curves_{file_suffix}")
    if (spectra := site_tables.design_levels().dropna(subset="period"))["level"].notna().any():
        plot.save(plot.hazard_spectra(spectra), directory / f"spectra_{file_suffix}")
    if len(bins := site_tables.get_disaggregation_bins()):
        plot.save(draw_disaggregation(bins), directory / f"disaggregation_{file_suffix}")
    if len(spectra := site_tables.get_conditional_spectra()) and spectra["median"].notna().any():
        plot.save(draw_conditional_spectra(spectra), directory / f"conditional_spectra_{file_suffix}")
