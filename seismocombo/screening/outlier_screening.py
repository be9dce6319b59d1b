"""The screening that precedes every fit: outliers are masked, and trigger-level truncation is corrected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools, Floats, Ints
from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.history import History, HistoryEvent
from seismocombo.core.imts import group_related_imts
from seismocombo.core.priors import PRIORS, Priors
from seismocombo.model.recipe import Recipe
from seismocombo.screening.outliers import Classification, Outliers, find_outliers
from seismocombo.screening.truncation import correct_truncation
from seismocombo.screening.units import LN_GRAVITY
from seismocombo.study.study import ORIGINAL_EVENT_COLUMN, Study

_SET_ASIDE_COLUMNS = ["kind", "id", "reason"]


@dataclass(frozen=True)
class ScreenedRecords:
    """The result of `screen_records`.

    Attributes:
        study: The input study, with NaN in `ln_observed` at every excluded value.
        trend: A robust, approximate ln median (imt, record).
        set_aside: The outlier earthquakes and stations, with the columns `kind`, `id` and `reason`.
        gross_errors: The values of the single records that are outliers, as `build_outlier_table` lists them.
        history: The events that count what was excluded.
    """

    study: Study
    trend: Floats
    set_aside: pd.DataFrame
    gross_errors: pd.DataFrame
    history: list[HistoryEvent]


def check_kept_ids(study: Study, recipe: Recipe) -> None:
    """Reject an id that `recipe` keeps and `study` lacks, since a misspelt one would have no effect."""
    for kept_ids, column in ((recipe.keep_earthquakes, "event_id"), (recipe.keep_stations, "station_id")):
        known_ids = set(study.records[column].dropna()) if kept_ids else set()
        if unknown_ids := [name for name in kept_ids if name not in known_ids]:
            raise InputError(
                "The recipe keeps {id!r}, which is no record's {column}.{hint}",
                code="unknown_kept_id",
                id=unknown_ids[0],
                column=column,
                hint=suggest_names(unknown_ids[0], known_ids) or " Remove it.",
            )


def screen_records(study: Study, recipe: Recipe, priors: Priors = PRIORS, jobs: int = 1) -> ScreenedRecords:
    """Mask the outliers of `study` and, if `recipe.adjust`, correct for trigger-level truncation.

    An outlier of the spectrum is masked at every measure. Each optional measure is then screened alone, so it
    never changes the fit of another. The intensity measures are shared among `jobs` threads.
    """
    ln_observed, trend = study.ln_observed.copy(), np.full(study.ln_observed.shape, np.nan)
    parts: list[ScreenedRecords] = []
    for imt_indices in group_related_imts(study.imts):
        group = replace(study, ln_observed=ln_observed).with_imts(
            [study.imts[index] for index in imt_indices]
        )
        if parts and not group.recorded.any():
            continue
        part, is_outlier = _screen_group(group, recipe, priors.adapt_to(group.imt_types[0]), jobs)
        # Masked and not removed, since removing rows would copy every candidate's values.
        ln_observed[
            np.ix_(imt_indices if group.imt_types[0].is_optional else range(len(trend)), is_outlier)
        ] = np.nan
        trend[imt_indices] = part.trend
        parts.append(part)
    screened, events = (
        replace(study, ln_observed=ln_observed),
        [event for part in parts for event in part.history],
    )
    if recipe.adjust:
        screened, truncation_events = correct_truncation(screened, priors)
        events += truncation_events
    set_aside = pd.concat([part.set_aside for part in parts]).drop_duplicates(
        ["kind", "id"], ignore_index=True
    )
    gross_errors = pd.concat([part.gross_errors for part in parts], ignore_index=True)
    return ScreenedRecords(screened, trend, set_aside, gross_errors, events)


def _screen_group(study: Study, recipe: Recipe, priors: Priors, jobs: int) -> tuple[ScreenedRecords, Bools]:
    """Describe the outliers of `study`, whose measures are related, and mark their records."""
    event_ids = _list_event_ids(study)
    exempt = (
        event_ids.isin(recipe.keep_earthquakes).to_numpy() | (not recipe.set_aside),
        np.array([name in recipe.keep_stations for name in study.station_ids], bool) | (not recipe.set_aside),
    )
    outliers = find_outliers(study, exempt, priors, jobs)
    in_outlier_group = outliers.events.is_outlier[study.events] | outliers.stations.is_outlier[study.stations]
    is_gross = outliers.records.is_outlier
    history = History("")
    scope = f", at {study.imts[0]}" * study.imt_types[0].is_optional
    history.add_rows(
        "set aside",
        in_outlier_group,
        "records of outlier earthquakes and stations" + scope,
        code="outlier_group",
    )
    history.add_rows("set aside", is_gross, "records that are gross errors" + scope, code="gross_error")
    set_aside = pd.DataFrame(
        [
            *_describe_outliers(study, "earthquake", list(event_ids), outliers.events),
            *_describe_outliers(study, "station", study.station_ids, outliers.stations),
        ],
        columns=_SET_ASIDE_COLUMNS,
    )
    gross_errors = _list_gross_errors(study, outliers)
    return ScreenedRecords(
        study, outliers.trend, set_aside, gross_errors, history.events
    ), in_outlier_group | is_gross


def build_outlier_table(study: Study, outliers: list[tuple[int, Ints, Floats, Floats]]) -> pd.DataFrame:
    """Build a table with one row for each outlying value of `study`.

    Each item of `outliers` has an imt index, its rows, their residuals in ln units, and their remaining
    terms in standard deviations.
    """
    imt_indices, rows, residuals, sigmas = zip(*outliers, strict=True)
    labels = study.records.reindex(columns=["record", "event_id", "station_id", "mag", "rrup"])
    imts = np.repeat(np.array(study.imts)[list(imt_indices)], list(map(len, rows)))
    table = labels.iloc[np.concatenate(rows)].reset_index(drop=True)
    return table.assign(imt=imts, residual=np.concatenate(residuals), sigmas=np.concatenate(sigmas))


def _list_event_ids(study: Study) -> pd.Series:
    """Return the id that each earthquake of `study` has in the user's table."""
    ids = study.records.get(ORIGINAL_EVENT_COLUMN, study.records["event_id"])
    return ids.iloc[np.unique(study.events, return_index=True)[1]]


def _list_gross_errors(study: Study, outliers: Outliers) -> pd.DataFrame:
    """List every value of the records of `study` that are `outliers` on their own."""
    spectra, errors_by_imt = outliers.records.spectra, []
    for imt_index, is_listed in enumerate(study.recorded & outliers.records.is_outlier):
        rows = np.flatnonzero(is_listed)
        residuals = study.ln_observed[imt_index, rows] - outliers.trend[imt_index, rows]
        z_scores = spectra.values[imt_index, rows] / np.sqrt(spectra.variances[imt_index, rows], dtype=float)
        errors_by_imt.append((imt_index, rows, residuals, z_scores))
    return build_outlier_table(study, errors_by_imt).assign(set_aside=True)


def _describe_outliers(
    study: Study, kind: str, ids: Sequence[str], groups: Classification
) -> list[tuple[str, str, str]]:
    """Return the `kind`, id and reason of each outlier among `groups`, whose names are `ids`."""
    rows, spectra, imt_type = [], groups.spectra, study.imt_types[0]
    causes = "magnitude, location and units" if kind == "earthquake" else "gain and units"
    for group in np.flatnonzero(groups.is_outlier).tolist():
        level, peak_index = spectra.levels[group], spectra.peak_indices[group]
        peak = f" ({np.exp(spectra.values[peak_index, group]):.3g} at {study.imts[peak_index]})"
        unit_hint = ", about the factor between g and m/s2" * bool(
            abs(abs(level) - imt_type.gain_exponent * LN_GRAVITY) < 0.4
        )
        reason = (
            f"Its records are {np.exp(level):.3g} times what the other records predict"
            f"{peak * (len(study.imts) > 1 or imt_type.is_optional)}{unit_hint}. Check its {causes}."
        )
        rows.append((kind, ids[group], reason))
    return rows
