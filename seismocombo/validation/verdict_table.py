"""The table that leads the verdict: the composite beside its baseline, in up to four tests."""

from typing import Any

import pandas as pd

from seismocombo.validation.nonergodic import CROSS_VALIDATIONS

CAPTION = "Squared error as a ratio to the best single candidate's; lower is better"
_HEADERS = ("Test", "Composite", "90% interval", "Baseline", "The baseline is", "In 90% band", "Earthquakes")
_ALL_RECORD_COLUMNS = ("events", "mse_ratio", "ratio_low", "ratio_high", "cover90")
_ZONE_SUFFIXES = ("events", "ratio", "low", "high", "cover90")
_BASELINE_LABELS = {
    "best_single": "the best single candidate",
    "best_single_at_stations": "that, with station terms",
}


def build_verdict_table(overall: pd.DataFrame) -> pd.DataFrame:
    """Build the table, as text, from `overall`: the "all" rows of the scores, indexed by method.

    A test that the scores lack, as those of an older model file may, has no row.
    """
    is_held_out = overall.loc["composite", "estimator"] in CROSS_VALIDATIONS
    site_method = "nonergodic" if "nonergodic" in overall.index else "composite_at_stations"
    site_baseline = "best_single_at_stations" if "best_single_at_stations" in overall.index else "best_single"
    recorded_zone = "recorded" if "recorded_ratio" in overall else None
    rows = [
        _format_row(overall, "Ergodic", "composite", "best_single", None),
        _format_row(overall, "Near field", "composite", "best_single", "near") if is_held_out else None,
        _format_row(overall, "At stations", site_method, site_baseline, recorded_zone),
        _format_row(overall, "At new sites", site_method, site_baseline, "new_site"),
    ]
    return pd.DataFrame(filter(None, rows), columns=_HEADERS)


def _format_row(
    overall: pd.DataFrame, label: str, method: str, baseline: str, zone: str | None
) -> tuple[str, ...] | None:
    """Format the scores of `method` and `baseline` in `zone`, or on all records; None if there are none."""
    columns = [f"{zone}_{suffix}" for suffix in _ZONE_SUFFIXES] if zone else list(_ALL_RECORD_COLUMNS)
    scores: Any = overall.reindex([method, baseline], columns=columns).to_numpy(float)
    (event_count, ratio, low, high, coverage), (_, baseline_ratio, *_) = scores
    if pd.isna(ratio):
        return None
    return (
        label,
        f"{ratio:.2f}",
        "-" if pd.isna(low) else f"{low:.2f} to {high:.2f}",
        f"{baseline_ratio:.2f}",
        _BASELINE_LABELS[baseline],
        "-" if pd.isna(coverage) else f"{coverage:.0%}",
        f"{event_count:,.0f}",
    )


def format_verdict_table(table: pd.DataFrame) -> str:
    """Format `table` as left-aligned columns below its caption."""
    rows = [list(table.columns), *table.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join([CAPTION, *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)])
