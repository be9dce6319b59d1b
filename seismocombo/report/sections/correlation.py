"""The "Correlation" section: the residuals' correlation over period and space, and OpenQuake's models."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seismocombo.assessment.correlation import published
from seismocombo.assessment.correlation.jackknife_sums import Standing
from seismocombo.core.imts import get_spectral_positions
from seismocombo.core.messages import join_names
from seismocombo.plot.style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    PALETTE,
    PURPLE,
    VERMILION,
    add_legend,
    format_axes,
)
from seismocombo.report.diagnostic_plots import PERIOD_LABEL
from seismocombo.report.html.images import create_axes
from seismocombo.report.html.tables import HtmlTable
from seismocombo.report.residual_diagnostics import ResidualDiagnostics
from seismocombo.report.sections.section import MIN_POINT_COUNT, Figures, ReportInputs, Section

# The rms difference in correlation above which the advice warns that even the best model fits poorly.
_MAX_GOOD_MISFIT = 0.15
_SPATIAL_PARAMETER = "ground_motion_correlation_model"
# What each correlation parameter of an OpenQuake job controls.
_PARAMETER_SCOPES = {
    _SPATIAL_PARAMETER: "Between sites",
    "cross_correlation": "Between the periods of event terms, in event-based and scenario jobs",
    "corr_func": "Between the periods of AvgSA",
}
# For each part of the residuals: its label, and the column and name of the published model of it.
_RESIDUAL_PARTS = {
    "total": ("Total residuals", "baker_jayaram", "Baker and Jayaram (2008)"),
    "between": ("Event terms", "goda_atkinson", "Goda and Atkinson (2009)"),
}


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the section, or return None if `inputs` has no records."""
    if not (diagnostics := inputs.diagnostics):
        return None
    figures, tables, advice = {}, {}, []
    if period_correlation := diagnostics.period_correlation:
        pairs = period_correlation.to_table()
        tables["period_correlation"] = _build_period_table(pairs)
        if len(period_correlation.imts) >= MIN_POINT_COUNT:
            imts = [imt for imt in diagnostics.displayed_imts if imt in period_correlation.imts]
            figures["periods"] = _draw_period_figures(pairs, imts)
    if spatial_correlation := diagnostics.spatial_correlation:
        bins, ranges = spatial_correlation.to_table(), spatial_correlation.estimate_ranges()
        tables |= {"ranges": _build_range_table(ranges), "spatial_correlation": _build_spatial_table(bins)}
        figures["spatial"] = _draw_spatial_figures(bins, ranges)
    if rankings := _rank_job_models(diagnostics):
        tables["job_settings"] = _build_ranking_table(rankings)
        advice = [_format_advice(parameter, ranking, diagnostics) for parameter, ranking in rankings.items()]
    return Section("correlation", "Correlation", figures, tables, variables={"advice": advice})


def _rank_job_models(diagnostics: ResidualDiagnostics) -> dict[str, pd.DataFrame]:
    """Rank the models of each job parameter that `diagnostics` can test, by `misfit` and `standing`."""
    rankings = {}
    if diagnostics.spatial_correlation:
        rankings[_SPATIAL_PARAMETER] = diagnostics.spatial_correlation.rank_models()
    if diagnostics.period_correlation:
        rankings["cross_correlation"] = diagnostics.period_correlation.rank_between_event_models()
        rankings["corr_func"] = diagnostics.period_correlation.rank_total_models()
    return {parameter: ranking for parameter, ranking in rankings.items() if len(ranking)}


def _format_advice(parameter: str, ranking: pd.DataFrame, diagnostics: ResidualDiagnostics) -> str:
    """State which value of the job `parameter` the records favour, given its models' `ranking`."""
    alternatives = ranking["model"][ranking["standing"] == Standing.NOT_RULED_OUT].tolist()
    best = f"{parameter} = {ranking['model'].iloc[0]}"
    if len(alternatives) == len(ranking) - 1:
        text = f"rule out no model, but slightly favour {best}."
    elif alternatives:
        text = f"favour {best}, but do not rule out {join_names(alternatives)}."
    else:
        text = f"clearly favour {best}."
    if (misfit := ranking["misfit"].iloc[0]) > _MAX_GOOD_MISFIT:
        text += f" Even the best is off by {misfit:.2f} (rms)."
    if parameter == _SPATIAL_PARAMETER and diagnostics.spatial_correlation:
        text += _format_jb2009_advice(ranking, diagnostics.spatial_correlation.estimate_ranges())
    if len(rejected := ranking.query("model == 'baker_jayaram' and standing == 'clearly worse'")):
        text += (
            " They rule out Baker and Jayaram's, which conditional-spectrum jobs use: it is off by "
            f"{rejected['misfit'].item():.2f} (rms)."
        )
    return f"{_PARAMETER_SCOPES[parameter]}, the records {text}"


def _format_jb2009_advice(ranking: pd.DataFrame, ranges: pd.DataFrame) -> str:
    """State which `vs30_clustering` is higher in `ranking`, and where `ranges` exceed both of JB2009's."""
    best_variant = ranking[ranking["model"].isin(published.JB2009.values())].iloc[0]
    text = ""
    if (ranges["unclustered"] != ranges["clustered"]).any() and best_variant["standing"] != Standing.FAVOURED:
        text = f" With JB2009, vs30_clustering {best_variant['model'] == published.JB2009[True]} fits better."
    if imts := ranges["imt"][ranges["low"] > ranges[["unclustered", "clustered"]].max(axis=1)].tolist():
        text += (
            f" At {join_names(imts)} the range is longer than either of JB2009's, which would understate the "
            "chance that many sites shake strongly at once."
        )
    return text


def _draw_period_figures(pairs: pd.DataFrame, imts: Sequence[str]) -> Figures:
    """Draw each part of the residuals for which `pairs` correlates any of `imts` with another measure."""
    is_plotted = pairs["imt"].isin(imts) & (pairs["imt"] != pairs["other"])
    for part, (label, _, _) in _RESIDUAL_PARTS.items():
        if pairs[part][is_plotted].notna().any():
            ax = _draw_period_correlation(pairs, part, imts)
            yield ax, f"The correlation of {label.lower()} between periods."


def _draw_period_correlation(pairs: pd.DataFrame, part: str, imts: Sequence[str]) -> Axes:
    """Draw the correlation of `part` between each of `imts` and every other measure in `pairs`."""
    ax, (title, model_column, model_name) = create_axes(), _RESIDUAL_PARTS[part]
    ax.set_xscale("log")
    for index, (imt, color) in enumerate(zip(imts, PALETTE, strict=False)):
        rows = pairs[pairs["imt"] == imt].dropna(subset=part)
        if rows.empty:
            continue
        x = np.exp(get_spectral_positions(rows["other"]))
        ax.plot(x, rows[model_column], "--", color=color, linewidth=1.2)
        # The offset keeps the intervals of different measures from overlapping.
        x = x * 1.04 ** (index - 1)
        ax.vlines(x, rows[f"{part}_low"], rows[f"{part}_high"], color=color, linewidth=2, alpha=0.4)
        ax.plot(x, rows[part], "o", color=color, markersize=4.5, label=f"With {imt}", gid=imt)
    ax.plot([], [], "--", color=GREY, label=model_name)
    ax.set_ylim(min(ax.get_ylim()[0], 0.0) - 0.15, 1.05)
    add_legend(ax, "lower center", ncols=4, columnspacing=0.8, handletextpad=0.3, handlelength=1.6)
    return format_axes(ax, PERIOD_LABEL, "Correlation", f"{title}, 90% intervals")


def _draw_spatial_figures(bins: pd.DataFrame, ranges: pd.DataFrame) -> Figures:
    for _, fit in ranges.iterrows():
        ax = _draw_spatial_correlation(bins[bins["imt"] == fit["imt"]], fit)
        yield ax, f"The correlation of {fit['imt']} between two sites in one earthquake."


def _draw_spatial_correlation(bins: pd.DataFrame, fit: pd.Series) -> Axes:
    """Draw one measure's distance `bins`, its row `fit` of the fitted ranges, and the published models."""
    ax, separations = create_axes(small=True), np.geomspace(0.1, 100.0, 80)
    ax.set_xscale("log")
    ax.axhline(0.0, color=BLACK, linewidth=0.8)
    models = published.compute_spatial_models(fit["imt"], separations)
    curves = {"JB2009": (published.JB2009[True], GREEN)}
    if fit["unclustered"] != fit["clustered"]:
        curves = {
            "JB2009, clustering False": (published.JB2009[False], VERMILION),
            "JB2009, clustering True": (published.JB2009[True], GREEN),
        }
    for label, (name, color) in (curves | {"HM2018": ("HM2018", PURPLE)}).items():
        ax.plot(separations, models[name], "--", color=color, linewidth=1.3, label=label)
    x, fitted_curve = bins["km"].clip(lower=separations[0]), np.exp(-3 * separations / fit["range"])
    ax.plot(separations, fitted_curve, color=BLUE, linewidth=1, label="Records, and their fit")
    ax.vlines(x, bins["low"], bins["high"], color=BLUE, linewidth=2, alpha=0.4)
    ax.plot(x, bins["correlation"], "o", color=BLUE, markersize=4, gid="bins")
    ax.set_ylim(-0.45, 1.05)
    add_legend(ax, "lower center", ncols=2, columnspacing=0.7, handlelength=1.5, handletextpad=0.3)
    title = "{imt}: range {low:.0f} to {high:.0f} km".format(**fit)
    return format_axes(ax, "Separation (km)", "Correlation", title)


def _build_ranking_table(rankings: dict[str, pd.DataFrame]) -> HtmlTable:
    """Tabulate `rankings`, the ranked models of each job parameter."""
    rows = pd.concat(ranking.assign(parameter=parameter) for parameter, ranking in rankings.items())
    columns = {
        "Setting": "{parameter}",
        "Value": "{model}",
        "Misfit": "{misfit:.3f}",
        "Standing": "{standing}",
    }
    caption = "OpenQuake's models, by the rms difference of their correlations from the records'"
    return HtmlTable.from_frame(caption, rows, columns)


def _build_period_table(pairs: pd.DataFrame) -> HtmlTable:
    """Tabulate each unordered pair of different measures in `pairs`."""
    imt_indices = {imt: index for index, imt in enumerate(pairs["imt"].unique())}
    columns = {
        "Measure": "{imt}",
        "With": "{other}",
        "Total": "{total:z.2f}",
        "Its 90% interval": "{total_low:z.2f} to {total_high:z.2f}",
        "Baker and Jayaram": "{baker_jayaram:.2f}",
        "Event terms": "{between:z.2f}",
        "Their 90% interval": "{between_low:z.2f} to {between_high:z.2f}",
        "Goda and Atkinson": "{goda_atkinson:.2f}",
    }
    rows = pairs[pairs["imt"].map(imt_indices) < pairs["other"].map(imt_indices)]
    return HtmlTable.from_frame("The correlation between each two measures", rows, columns)


def _build_range_table(ranges: pd.DataFrame) -> HtmlTable:
    """Tabulate the fitted correlation `ranges` (km) beside those of JB2009."""
    columns = {
        "Measure": "{imt}",
        "Records": "{range:.1f}",
        "90% interval": "{low:.1f} to {high:.1f}",
        "JB2009, False": "{unclustered:.1f}",
        "JB2009, True": "{clustered:.1f}",
    }
    caption = (
        "The range b of exp(-3 h / b), sought from 1 to 300 km, beside JB2009's for each vs30_clustering"
    )
    return HtmlTable.from_frame(caption, ranges, columns)


def _build_spatial_table(bins: pd.DataFrame) -> HtmlTable:
    """Tabulate the correlation in each of the separation `bins`."""
    columns = {
        "Measure": "{imt}",
        "Separation (km)": "{km:.1f}",
        "Pairs": "{pairs:,}",
        "Correlation": "{correlation:z.2f}",
        "90% interval": "{low:z.2f} to {high:z.2f}",
    }
    return HtmlTable.from_frame("The correlation between sites, by their separation", bins, columns)
