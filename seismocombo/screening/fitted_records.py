"""The exclusion from scoring of the earthquakes that a composite among the candidates was fitted to."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.candidates import Pool, PoolValues
from seismocombo.core.errors import InputError
from seismocombo.core.history import History
from seismocombo.core.messages import join_names
from seismocombo.core.sphere import to_cartesian
from seismocombo.model.candidate_sources import CandidatesLike
from seismocombo.model.composite import Composite
from seismocombo.model.composite_candidate import find_composites
from seismocombo.model.fitted_earthquakes import (
    find_fitted_event_ids,
    list_fitted_earthquakes,
    tabulate_earthquakes,
)
from seismocombo.records import RecordsLike
from seismocombo.screening.admission import get_source_name
from seismocombo.screening.preparation import prepare_study
from seismocombo.study.sequences import cluster_sequences
from seismocombo.study.study import Study

# The key in a table's `attrs` of the ids that each composite was fitted to, or None where that is unknown.
FITTED_EVENT_IDS = "fitted_event_ids"
UNKNOWN_FIT_CODE = "fitted_earthquakes_unknown"


def exclude_fitted_earthquakes(records: pd.DataFrame, pool: Pool, *, include_fitted: bool) -> pd.DataFrame:
    """Return `records` without the earthquakes that any composite of `pool` was fitted to.

    All candidates lose the same records, so their scores stay comparable. With `include_fitted` the
    earthquakes are only reported.
    """
    if not (composites := find_composites(pool)):
        return records
    # A model may be in the pool twice, with and without its terms. It is reported under its first name.
    names_by_model = {relation.model: name for name, relation in reversed(composites.items())}
    ids_by_model = {model: find_fitted_event_ids(model, records) for model in reversed(names_by_model)}
    excluded_ids = set() if include_fitted else set().union(*filter(None, ids_by_model.values()))
    history, remaining = History.from_table(records), records[~records["event_id"].isin(excluded_ids)]
    for model, event_ids in ids_by_model.items():
        name = names_by_model[model]
        if event_ids is None:
            history.add(
                "assumed",
                len(remaining),
                "records may have been in the fit of {candidate}, whose file does not list its earthquakes. "
                "If so its scores are too good. Select later earthquakes with --where, or build it again",
                code=UNKNOWN_FIT_CODE,
                candidate=name,
            )
            continue
        history.add_rows(
            "in-sample" if include_fitted else "left out",
            records["event_id"].isin(event_ids),
            "records of {earthquakes} that {candidate} was fitted to: {names}",
            code="fitted_earthquakes",
            earthquakes=f"{len(event_ids):,} earthquake" + "s" * (len(event_ids) > 1),
            candidate=name,
            names=join_names(event_ids),
        )
        _log_dependence(history, remaining[~remaining["event_id"].isin(event_ids)], name, model)
    history.attach(remaining).attrs[FITTED_EVENT_IDS] = {
        name: ids_by_model[relation.model] for name, relation in composites.items()
    }
    return remaining


def _log_dependence(history: History, records: pd.DataFrame, name: str, model: Composite) -> None:
    """Add to `history` how the unfitted `records` may still depend on the fit of `model`, called `name`."""
    fitted = list_fitted_earthquakes(model)
    if fitted is None or not len(records):
        return
    unfitted = tabulate_earthquakes(records)
    lon, lat, days = pd.concat([unfitted, fitted])[["hypo_lon", "hypo_lat", "event_time"]].to_numpy().T
    new_sequences, fitted_sequences = np.split(
        cluster_sequences(to_cartesian(lon, lat), days), [len(unfitted)]
    )
    history.add(
        "dependent",
        unfitted["records"][np.isin(new_sequences, fitted_sequences)].sum(),
        "records are of new earthquakes in a sequence that {candidate} was fitted to, which favours it",
        code="fitted_sequence",
        candidate=name,
    )
    if unfitted["event_time"].isna().all() or fitted["event_time"].isna().all():
        history.add(
            "assumed",
            len(records),
            "records are new to {candidate}. Without origin times in both, an earthquake that another "
            "catalogue gives a different id and location is not recognised",
            code="fitted_earthquakes_undated",
            candidate=name,
        )


def prepare_scoring_study(
    records: RecordsLike,
    pool: CandidatesLike | None,
    imts: str | Iterable[str] | None,
    *,
    include_fitted: bool = False,
    **options: Any,
) -> Study:
    """Run `prepare_study` on `records`, `imts` and `options`, to score a `pool` that may have composites.

    Their fitted earthquakes are left out unless `include_fitted`.
    """
    study = prepare_study(records, pool, imts, requires_grid=False, **options)
    if not find_composites(study.pool):
        return study
    remaining = exclude_fitted_earthquakes(study.records, study.pool, include_fitted=include_fitted)
    rows, values = remaining.index.to_numpy(), study.values
    if not study.recorded[:, rows].any():
        raise InputError(
            "Every earthquake of {source} was in the fit of {candidates}, so none is left to score. Give "
            "other records, or score the fitted ones with --include-fitted (include_fitted=True).",
            code="all_earthquakes_fitted",
            source=get_source_name(remaining),
            candidates=" or ".join(name for name, ids in remaining.attrs[FITTED_EVENT_IDS].items() if ids),
        )
    return replace(
        study,
        records=remaining.reset_index(drop=True),
        ln_observed=study.ln_observed[:, rows],
        values=PoolValues(
            *(array[..., rows] for array in (values.ln_median, values.sigma, values.tau, values.phi))
        ),
    )


def add_fitted_columns(ranking: pd.DataFrame, records: pd.DataFrame) -> pd.DataFrame:
    """Add to `ranking` the ids of each composite's fitted earthquakes, and how many are among `records`.

    `records` are from `exclude_fitted_earthquakes`. Without a composite, `ranking` is unchanged.
    """
    if not (ids_by_name := records.attrs.get(FITTED_EVENT_IDS)):
        return ranking
    scored_ids = set(records["event_id"].unique())
    event_ids = [ids_by_name.get(name, []) for name in ranking["candidate"]]
    return ranking.assign(
        fitted_events_scored=[
            np.nan if ids is None else len(scored_ids.intersection(ids)) for ids in event_ids
        ],
        fitted_event_ids=["unknown" if ids is None else "; ".join(ids) for ids in event_ids],
    )
