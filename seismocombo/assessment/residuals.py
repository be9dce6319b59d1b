"""Tables of the residuals of candidates or of a composite, partitioned by REML."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.assessment.candidate_scores import MIN_EVENT_COUNT
from seismocombo.assessment.partition import Partition
from seismocombo.assessment.trends import AXES, build_trend_columns, fit_trends
from seismocombo.candidates import PoolLike
from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.columns import COORDINATES
from seismocombo.core.errors import InputError
from seismocombo.core.progress import track_progress
from seismocombo.model.composite import Composite
from seismocombo.records import RecordsLike, read_flatfile, recorded_imts
from seismocombo.screening.fitted_records import prepare_scoring_study
from seismocombo.screening.preparation import prepare_study
from seismocombo.stats.scoring.scores import compute_group_terms
from seismocombo.study.study import Study

PREDICTED_FIELDS = ("ln_median", "sigma", "tau", "phi")
_TERM_COLUMNS = ("total", "bias", "event_term", "station_term", "remaining", "z", "event_z", "within_z")


def residuals(
    records: RecordsLike,
    source: Composite | PoolLike,
    imts: str | Iterable[str] | None = None,
    *,
    convert_components: bool = True,
    confirm_units: bool = False,
) -> pd.DataFrame:
    """Split each record's residual into the parts due to its earthquake, its station and the rest.

    In ln units, `total` (observed less predicted) = `bias` + `event_term` + `station_term` + `remaining`, by
    crossed mixed effects (REML). `bias` is the partition's offset, which all records share. `z`, `event_z`
    and `within_z` use the model's own sigma, tau and phi instead. A composite is named "composite"; its
    station terms are not applied.

    Args:
        records: A table of records, or anything that `read_flatfile` takes.
        source: A composite, or candidates as `load_candidates` takes them.
        imts: The intensity measures, such as "PGA" or "SA(1.0)" (period in s). By default all that the
            records and the source share.
        convert_components: Convert the medians to the records' horizontal component. False compares them
            unconverted.
        confirm_units: Skip the unit check, which rejects intensities so far from the expected values that
            their unit is probably wrong.

    Returns:
        One row per measure, candidate and record that has the measure: the terms above, the record's ids and
        main predictors, and its coordinates (degrees) and `event_time` if the records have them.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> table = sc.residuals(records, "BooreEtAl2014", "PGA")
        >>> parts = table[["bias", "event_term", "station_term", "remaining"]].sum(axis=1)
        >>> bool((parts - table["total"]).abs().max() < 1e-9)
        True
    """
    return build_residual_table(
        _compute_source_residuals(records, source, imts, convert_components, confirm_units)
    )


def residual_summary(
    records: RecordsLike,
    source: Composite | PoolLike,
    imts: str | Iterable[str] | None = None,
    *,
    convert_components: bool = True,
    confirm_units: bool = False,
) -> pd.DataFrame:
    """Estimate the bias, standard deviations and trends of the residuals, in ln units.

    Args:
        records: A table of records, or anything that `read_flatfile` takes.
        source: A composite, or candidates as `load_candidates` takes them.
        imts: The intensity measures, such as "PGA" or "SA(1.0)" (period in s). By default all that the
            records and the source share.
        convert_components: Convert the medians to the records' horizontal component. False compares them
            unconverted.
        confirm_units: Skip the unit check, which rejects intensities so far from the expected values that
            their unit is probably wrong.

    Returns:
        One row per measure and candidate. `tau`, `phi_s2s` and `phi_ss` are REML estimates, NaN where the
        records cannot identify them. For each of `mag`, `rrup` (per ln km), `hypo_depth` (per km) and `vs30`
        (per ln m/s) there is a slope with its standard error and p-value, as `mag_slope`, `mag_slope_error`
        and `mag_p_value`.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> summary = sc.residual_summary(records, pool, "PGA")
        >>> summary[["candidate", "bias", "phi", "rrup_slope"]].shape
        (2, 4)
    """
    return build_summary_table(
        _compute_source_residuals(records, source, imts, convert_components, confirm_units)
    )


@dataclass(frozen=True, eq=False)
class ModelResiduals:
    """The predictions (record,) of the model named `candidate`, at the measure `imt_index` of `study`."""

    study: Study
    candidate: str
    imt_index: int
    ln_median: Floats
    sigma: Floats
    tau: Floats
    phi: Floats

    @property
    def imt(self) -> str:
        return self.study.imts[self.imt_index]

    @property
    def rows(self) -> Ints:
        """The indices of the records that have the measure."""
        return self.study.find_recorded_rows(self.imt_index)

    def compute_partition(self) -> Partition:
        """Partition the residuals about `ln_median`."""
        return Partition.from_ln_median(self.study, self.imt_index, self.ln_median)


def compute_candidate_residuals(study: Study) -> list[ModelResiduals]:
    """Return the residuals of each candidate of `study`, at each recorded measure that it predicts."""
    names = [candidate.name for candidate in study.pool]
    return _list_model_residuals(study, names, [getattr(study.values, name) for name in PREDICTED_FIELDS])


def prepare_composite_study(
    model: Composite, records: RecordsLike, imts: str | Iterable[str], *, confirm_units: bool = False
) -> Study:
    """Prepare a study of `records` at `imts` with the pool of `model`, within its recipe's ranges."""
    return prepare_study(
        records,
        model.pool,
        imts,
        confirm_units=confirm_units or model.recipe.confirm_units,
        magnitudes=model.recipe.magnitudes,
        distances=model.recipe.distances,
    )


def check_component(study: Study, model: Composite) -> None:
    """Reject a `study` whose horizontal component differs from that of `model`."""
    if study.horizontal != model.component:
        raise InputError(
            "The model predicts {model_component}, but the records are {record_component}. Convert the "
            "records, or correct their component column.",
            code="component_mismatch",
            model_component=model.component,
            record_component=study.horizontal,
        )


def compute_composite_residuals(study: Study, model: Composite) -> list[ModelResiduals]:
    """Return the ergodic residuals of `model` at each recorded measure of `study`."""
    check_component(study, model)
    predicted = model.equation.evaluate(study.scenarios, study.imts)
    return _list_model_residuals(
        study, ["composite"], [predicted[name][:, None] for name in PREDICTED_FIELDS]
    )


def build_residual_table(models: Sequence[ModelResiduals]) -> pd.DataFrame:
    """Build the table of `residuals` for `models`. Text columns are categorical, as rows can be millions."""
    study, row_counts = models[0].study, [len(model.rows) for model in models]
    rows = np.concatenate([model.rows for model in models])
    columns: dict[str, Any] = {}
    for name in ("candidate", "imt"):
        codes, labels = pd.factorize(pd.Series([getattr(model, name) for model in models]))
        columns[name] = pd.Categorical.from_codes(codes, labels).repeat(row_counts)
    columns["record"] = study.records["record"].to_numpy()[rows]
    columns["event_id"] = pd.Categorical(study.records["event_id"]).take(rows)
    columns["station_id"] = pd.Categorical.from_codes(study.stations, study.station_ids).take(rows)
    columns |= {axis.predictor: study.scenarios[axis.predictor][rows] for axis in AXES}
    optional_columns = [name for name in (*COORDINATES, "event_time") if name in study.records]
    columns |= {name: study.records[name].array.take(rows) for name in optional_columns}
    terms = {name: np.empty(len(rows)) for name in _TERM_COLUMNS}
    for model, end in track_progress(
        zip(models, np.cumsum(row_counts), strict=True), "Partitioning residuals", len(models)
    ):
        for name, values in zip(_TERM_COLUMNS, _compute_term_columns(model), strict=True):
            terms[name][end - len(model.rows) : end] = values
    return pd.DataFrame(columns | terms, copy=False)


def build_summary_table(models: Sequence[ModelResiduals]) -> pd.DataFrame:
    """Build the table of `residual_summary` for `models`."""
    return pd.DataFrame([_summarise_model(model) for model in track_progress(models, "Fitting trends")])


def _compute_source_residuals(
    records: RecordsLike,
    source: Composite | PoolLike,
    imts: str | Iterable[str] | None,
    convert_components: bool,
    confirm_units: bool,
) -> list[ModelResiduals]:
    """Read `records`, and return the residuals of `source`. The arguments are those of `residuals`."""
    if not isinstance(source, Composite):
        return compute_candidate_residuals(
            prepare_scoring_study(
                records,
                source,
                imts,
                convert_components=convert_components,
                confirm_units=confirm_units,
            )
        )
    table = read_flatfile(records)
    if imts is None:
        recorded = recorded_imts(table)
        imts = [imt for imt in source.imts if imt in recorded] or source.imts
    return compute_composite_residuals(
        prepare_composite_study(source, table, imts, confirm_units=confirm_units), source
    )


def _list_model_residuals(study: Study, names: list[str], predicted: list[Floats]) -> list[ModelResiduals]:
    """List the residuals of the models `names`, at each recorded measure of `study` that they predict.

    `predicted` has an array (imt, model, record) for each of `PREDICTED_FIELDS`.
    """
    models = []
    for imt_index in study.recorded_imt_indices:
        for model_index, name in enumerate(names):
            predictions = [values[imt_index, model_index] for values in predicted]
            if np.isfinite(predictions[0][0]):
                models.append(ModelResiduals(study, name, imt_index, *predictions))
    return models


def _compute_term_columns(model: ModelResiduals) -> tuple[Floats, ...]:
    """Return the values of `_TERM_COLUMNS` at the rows of `model`. The bias is a scalar."""
    partition = model.compute_partition()
    total, rows, events = partition.total, partition.rows, partition.events
    model_terms = compute_group_terms(total, model.tau[rows], model.phi[rows], events)
    reml_terms = (
        np.array(partition.offset),
        partition.event_terms,
        partition.station_terms,
        partition.remaining,
    )
    return total, *reml_terms, total / model.sigma[rows], model_terms.group_z[events], model_terms.within_z


def _summarise_model(model: ModelResiduals) -> dict[str, Any]:
    """Return the row of `residual_summary` for `model`."""
    partition = model.compute_partition()
    fit, events, stations = partition.fit, partition.events, partition.stations
    has_tau, has_phi_s2s = fit.estimable
    event_count = len(np.unique(events))
    has_enough_events = event_count >= MIN_EVENT_COUNT
    phi = float(np.hypot(fit.second_sd, fit.residual_sd)) if len(events) > event_count else np.nan
    return {
        "candidate": model.candidate,
        "imt": model.imt,
        "records": len(model.rows),
        "events": event_count,
        "stations": len(np.unique(stations[stations >= 0])),
        "bias": partition.offset,
        "bias_error": fit.coefficient_errors[0] if has_enough_events else np.nan,
        "tau": fit.first_sd if has_tau and has_enough_events else np.nan,
        "phi_s2s": fit.second_sd if has_phi_s2s and has_tau else np.nan,
        "phi_ss": fit.residual_sd if has_phi_s2s and has_tau else np.nan,
        "phi": phi,
        "sigma": np.linalg.norm([fit.first_sd, fit.second_sd, fit.residual_sd])
        if has_enough_events
        else np.nan,
        **build_trend_columns(fit_trends(partition)),
    }
