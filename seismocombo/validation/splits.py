"""The training and test records of each refit of a validation."""

from dataclasses import replace

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.errors import InputError
from seismocombo.model.recipe.validation import ValidationOptions
from seismocombo.screening.admission import get_source_name
from seismocombo.stats.sampling import resampling
from seismocombo.stats.sampling.resampling import Split
from seismocombo.study.study import ORIGINAL_EVENT_COLUMN, Study
from seismocombo.validation.blocks import Blocks, build_blocks

BOOTSTRAPS = ("bootstrap", ".632", ".632+")
_MAX_REFIT_COUNT = 1000
# With fewer groups, five folds would hold out too much of the data, so each group is its own fold.
_MIN_GROUPS_FOR_FIVE_FOLDS = 10


def plan_splits(study: Study, options: ValidationOptions, seed: int) -> list[Split]:
    """Return the splits of `study` for the estimator in `options`; none if it needs no refit.

    `seed` fixes the random ones.
    """
    estimator = options.chosen_estimator
    if options.split in ("date", "magnitude"):
        return [_split_by_order(study, options)]
    if options.chosen_split == "sequence" and estimator == "k-fold":
        fold_count = _count_folds(options, int(study.events.max()) + 1)
        return resampling.split_leave_one_out(
            build_blocks(study, fold_count).assign_folds(fold_count)[study.events]
        )
    groups = assign_split_groups(study, options)
    group_count = resampling.encode_groups(groups)[1]
    if estimator == "k-fold":
        return resampling.split_k_fold(groups, _count_folds(options, group_count), seed)
    if estimator == "hold-out":
        return [resampling.split_hold_out(groups, options.test_share, seed)]
    if estimator == "monte-carlo":
        return resampling.split_monte_carlo(groups, options.test_share, options.repeats, seed)
    if estimator == "leave-one-out":
        if group_count > _MAX_REFIT_COUNT:
            raise InputError(
                "Leaving out each {split} takes {refit_count:,} refits; the limit is {limit:,}. Use k-fold.",
                code="too_many_refits",
                split=options.chosen_split,
                refit_count=group_count,
                limit=_MAX_REFIT_COUNT,
            )
        return resampling.split_leave_one_out(groups)
    return resampling.split_bootstrap(groups, options.repeats, seed) if estimator in BOOTSTRAPS else []


def _count_folds(options: ValidationOptions, group_count: int) -> int:
    return options.folds or (group_count if group_count < _MIN_GROUPS_FOR_FIVE_FOLDS else 5)


def build_fold_blocks(study: Study, options: ValidationOptions) -> Blocks:
    """Group the earthquakes of `study` into blocks that suit the number of folds in `options`."""
    return build_blocks(study, _count_folds(options, int(study.events.max()) + 1))


def assign_split_groups(study: Study, options: ValidationOptions) -> Ints:
    """Return the group of each record of `study`. A split keeps each group on one side.

    In a split by station, a record at an unknown station is a group of its own.
    """
    rows, split = np.arange(len(study.records)), options.chosen_split
    if split == "sequence":
        return build_fold_blocks(study, options).groups[study.events]
    if split == "record":
        return rows
    if split != "station":
        return study.events
    if len(study.station_ids) < 2:
        raise InputError(
            "A split by station needs two or more in the station_id column of {source}. Name your column "
            "with --column station_id=NAME, or split by earthquake.",
            code="too_few_stations",
            source=get_source_name(study.records),
        )
    return np.where(study.stations >= 0, study.stations, len(study.station_ids) + rows)


def build_training_study(study: Study, rows: Ints, split: str) -> Study:
    """Return the study of the ascending `rows`. An earthquake or station that is drawn twice gets two ids.

    `split` says which of the two is drawn. Copies with one id would share one term, and so count hardly more
    than once. The original id is kept too, so that no step of the fit tests one copy against another.
    """
    training = study.select_rows(rows)
    copy_number = np.arange(len(rows)) - np.searchsorted(rows, rows)
    column = {"sequence": "event_id", "earthquake": "event_id", "station": "station_id"}.get(split)
    if column is None or not copy_number.any():
        return training
    ids = training.records[column].astype("string")
    ids = ids.where(copy_number == 0, ids + " #" + pd.Series(copy_number).astype("string"))
    return replace(
        training,
        records=training.records.assign(**{ORIGINAL_EVENT_COLUMN: training.records["event_id"], column: ids}),
    )


def _split_by_order(study: Study, options: ValidationOptions) -> Split:
    """Train on the earlier or smaller earthquakes of `study`, by `options.split`, and test on the rest."""
    sort_keys = _extract_event_days(study) if options.split == "date" else study.scenarios["mag"]
    threshold = options.test_from_magnitude
    if threshold is None:
        split = resampling.split_hold_out_last(study.events, sort_keys, options.test_share)
    else:
        split = resampling.split_by_mask(np.isin(study.events, study.events[sort_keys >= threshold]))
    if len(split.train) and len(split.test):
        return split
    if threshold is None:
        raise InputError(
            "Every earthquake of {source} has the same {split}. Split by earthquake.",
            code="constant_split_key",
            source=get_source_name(study.records),
            split=options.split,
        )
    raise InputError(
        "The magnitudes of {source} run from {min_magnitude:g} to {max_magnitude:g}, so a split at "
        "{threshold:g} leaves one side empty. Choose a magnitude between them.",
        code="split_magnitude_out_of_range",
        source=get_source_name(study.records),
        min_magnitude=float(sort_keys.min()),
        max_magnitude=float(sort_keys.max()),
        threshold=threshold,
    )


def _extract_event_days(study: Study) -> Floats:
    """Return the time in days of each record's earthquake. An earthquake without one is an error."""
    record_times = study.scenarios.get("event_time", np.full(len(study.records), np.nan))
    times = pd.Series(record_times).groupby(study.events).transform("min")
    if times.isna().any():
        undated_ids = study.records["event_id"][times.isna()]
        raise InputError(
            "A split by date needs an event_time for every earthquake, and {source} has none for "
            "{event_count} of them, such as {event_id}. Name your column with --column event_time=NAME, or "
            "split by earthquake.",
            code="missing_event_time",
            source=get_source_name(study.records),
            event_count=undated_ids.nunique(),
            event_id=undated_ids.iloc[0],
        )
    days: Floats = times.to_numpy()
    return days
