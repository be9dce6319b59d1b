"""A composite's residuals across the spectrum, from which the findings, figures and tables are computed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from seismocombo.assessment.correlation.periods import PeriodCorrelation
from seismocombo.assessment.correlation.spatial import SpatialCorrelation
from seismocombo.assessment.partition import Partition
from seismocombo.assessment.residuals import PREDICTED_FIELDS, ModelResiduals, check_component
from seismocombo.assessment.trends import fit_trends
from seismocombo.candidates import PoolValues
from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.imts import get_imt_type, get_spectral_positions, select_imts
from seismocombo.core.priors import PRIORS
from seismocombo.core.sphere import to_cartesian
from seismocombo.fitting.period_kernels import select_key_imts
from seismocombo.model.composite import Composite
from seismocombo.report.assessment_tables import find_excluded_records
from seismocombo.screening.truncation import correct_truncation
from seismocombo.stats.random_effects.clustered_errors import Estimate
from seismocombo.stats.random_effects.mixed_effects import renumber_groups
from seismocombo.study.prediction import predict_study
from seismocombo.study.study import Study

# In s. Residuals at neighbouring periods are similar, so of many measures only those nearest these are used.
_EXAMINED_PERIODS = (0.01, 0.05, 0.1, 0.3, 0.5, 1.0, 1.5, 3.0, 10.0)
_DISPLAYED_IMT_COUNT = 3
# The number of measures predicted at once, which bounds the memory used.
_PREDICTION_BATCH_SIZE = 3


@dataclass(frozen=True, eq=False)
class CompositeResiduals(ModelResiduals):
    """The composite's residuals at one measure, with their partition, slopes and bias cached."""

    @cached_property
    def partition(self) -> Partition:
        return super().compute_partition()

    def compute_partition(self) -> Partition:
        return self.partition

    @cached_property
    def slopes(self) -> dict[str, Estimate]:
        return fit_trends(self.partition)

    @cached_property
    def bias(self) -> Estimate:
        """The mean residual. Where tau or phi_S2S cannot be estimated, priors give its minimum error."""
        partition, event_count = self.partition, self.partition.event_count
        event_variance, site_variance, _ = partition.estimate_variances(PRIORS)
        min_error = np.sqrt(
            event_variance / event_count + site_variance / (renumber_groups(partition.stations).max() + 1)
        )
        error = max(partition.fit.coefficient_errors[0], min_error)
        return Estimate(self.partition.offset, float(error), event_count - 1 + PRIORS.variance_strength)

    def get_record_values(self, name: str) -> Floats:
        """Return the predictor or model output `name` at the records that have this measure."""
        values = getattr(self, name) if name in PREDICTED_FIELDS else self.partition.study.scenarios[name]
        return np.asarray(values[self.partition.rows])

    def compute_event_means(self, values: Floats) -> pd.Series:
        """Average `values`, one for each record with this measure, by event index."""
        return pd.Series(values).groupby(self.partition.events).mean()


@dataclass(frozen=True, eq=False)
class ResidualDiagnostics:
    """A composite's residuals on a table of records, screened as they were in the fit.

    Attributes:
        model: The composite.
        study: The examined measures, with outliers masked and truncation corrected. The composite's outputs
            replace those of the pool, as its only candidate.
        records: The records with outliers masked, but no correction for truncation.
    """

    model: Composite
    study: Study
    records: pd.DataFrame

    @classmethod
    def from_study(cls, model: Composite, study: Study) -> Self:
        """Evaluate `model` on the records of `study`, and mask the outliers that its fit excluded."""
        check_component(study, model)
        imts = _select_examined_imts(
            [imt for imt in model.imts if imt in study.records and study.records[imt].count()]
        )
        predicted = _predict_records(model, study, imts)
        ln_observed = np.log(study.records[imts].to_numpy(float).T, order="C")
        ln_observed[find_outliers(model, study, imts)] = np.nan
        composite_values = PoolValues(*(values[:, None] for values in predicted))
        screened = replace(
            study,
            imts=tuple(imts),
            pool=(),
            ln_observed=ln_observed,
            values=composite_values,
            grid_values=composite_values,
        )
        records = study.records.assign(**dict(zip(imts, np.exp(ln_observed), strict=True)))
        return cls(
            model, correct_truncation(screened, PRIORS)[0] if model.recipe.adjust else screened, records
        )

    @cached_property
    def residuals(self) -> dict[str, CompositeResiduals]:
        """The residuals of each examined measure that has records."""
        study = self.study
        return {
            study.imts[index]: CompositeResiduals(
                study,
                "composite",
                index,
                *(getattr(study.values, name)[index, 0] for name in PREDICTED_FIELDS),
            )
            for index in study.recorded_imt_indices
        }

    @cached_property
    def displayed_imts(self) -> tuple[str, ...]:
        """Up to three measures for the figures: a short, a middle and a long period."""
        record_counts = np.array([len(residuals.partition.rows) for residuals in self.residuals.values()])
        return _select_spanning_imts(list(self.residuals), record_counts)

    @cached_property
    def earthquakes(self) -> pd.DataFrame:
        """The earthquakes with an inlier record, indexed by event index, the largest first."""
        is_inlier = self.study.recorded.any(axis=0)
        groups = self.study.records.loc[is_inlier, ["event_id", "mag", "hypo_depth", "rrup"]].groupby(
            self.study.events[is_inlier]
        )
        table = groups.agg(
            event_id=("event_id", "first"),
            mag=("mag", "median"),
            hypo_depth=("hypo_depth", "median"),
            min_rrup=("rrup", "min"),
            records=("rrup", "size"),
        )
        return table.sort_values(["mag", "records"], ascending=False, kind="stable")

    @cached_property
    def stations(self) -> pd.DataFrame:
        """The mean `ln_rrup` and the `ln_rrup_std` of each station's inlier records, by station index."""
        is_inlier = self.study.recorded.any(axis=0) & (self.study.stations >= 0)
        ln_rrup = pd.Series(np.log(np.maximum(self.study.scenarios["rrup"][is_inlier], 1.0)))
        return ln_rrup.groupby(self.study.stations[is_inlier]).agg(ln_rrup="mean", ln_rrup_std="std")

    @cached_property
    def period_correlation(self) -> PeriodCorrelation | None:
        """The correlation between periods; None unless two measures on the spectrum share enough records."""
        imts = [imt for imt in self.residuals if get_imt_type(imt).is_on_spectrum]
        if len(imts) < 2:
            return None
        imt_indices, values = [self.study.imts.index(imt) for imt in imts], self.study.values
        z = (self.study.ln_observed - values.ln_median[:, 0])[imt_indices] / values.sigma[imt_indices, 0]
        correlation = PeriodCorrelation.from_residuals(imts, z, self.study.events, self.study.stations)
        return correlation if np.triu(np.isfinite(correlation.total[0]), 1).any() else None

    @cached_property
    def spatial_correlation(self) -> SpatialCorrelation | None:
        """The correlation between sites; None unless enough stations with coordinates are close together."""
        if not {"lon", "lat"} <= self.study.scenarios.keys():
            return None
        z = np.full((len(self.displayed_imts), len(self.records)), np.nan)
        for row, residuals in zip(z, map(self.residuals.__getitem__, self.displayed_imts), strict=True):
            partition = residuals.partition
            row[partition.rows] = (
                partition.station_terms + partition.remaining
            ) / residuals.get_record_values("phi")
        coordinates = to_cartesian(self.study.scenarios["lon"], self.study.scenarios["lat"])
        correlation = SpatialCorrelation.from_residuals(
            self.displayed_imts, z, self.study.events, coordinates
        )
        return correlation if correlation.variograms else None


def select_displayed_imts(model: Composite, diagnostics: ResidualDiagnostics | None) -> tuple[str, ...]:
    """Select the measures for figures and tables: those of `diagnostics`, or without records, of `model`."""
    return (
        diagnostics.displayed_imts
        if diagnostics
        else _select_spanning_imts(list(model.imts), model.measures["records"].to_numpy())
    )


def _select_spanning_imts(imts: list[str], record_counts: Floats) -> tuple[str, ...]:
    """Select three of `imts` that span the spectrum and have high `record_counts`, padding from the rest."""
    selected = dict.fromkeys(
        [*(imts[index] for index in select_key_imts(imts, record_counts)), *reversed(imts)]
    )
    return select_imts(list(selected)[:_DISPLAYED_IMT_COUNT])


def _select_examined_imts(imts: list[str]) -> list[str]:
    """Select all `imts` if they are few, and else those nearest `_EXAMINED_PERIODS` or off the spectrum."""
    if len(imts) <= len(_EXAMINED_PERIODS) + 1:
        return list(select_imts(imts))
    nearest = np.abs(get_spectral_positions(imts)[:, None] - np.log(_EXAMINED_PERIODS)).argmin(axis=0)
    off_spectrum = [imt for imt in imts if not get_imt_type(imt).is_on_spectrum]
    return list(select_imts([*(imts[index] for index in nearest), *off_spectrum]))


def _predict_records(model: Composite, study: Study, imts: list[str]) -> Floats:
    """Predict `PREDICTED_FIELDS` (field, imt, record) at `imts`, reusing any candidate values in `study`."""
    predicted = np.empty((len(PREDICTED_FIELDS), len(imts), len(study.records)))
    for start in range(0, len(imts), _PREDICTION_BATCH_SIZE):
        batch = imts[start : start + _PREDICTION_BATCH_SIZE]
        if set(batch) <= set(study.imts):
            outputs = predict_study(model, study.with_imts(batch), with_sigma_mu=False)
        else:
            outputs = model.equation.evaluate(study.scenarios, batch)
        predicted[:, start : start + _PREDICTION_BATCH_SIZE] = [outputs[name] for name in PREDICTED_FIELDS]
    return predicted


def find_outliers(model: Composite, study: Study, imts: list[str]) -> Bools:
    """Mask (imt, record) what the fit of `model` excluded from `study` at `imts`."""
    records = study.records
    is_outlier = np.tile(find_excluded_records(model, records), (len(imts), 1))
    excluded = model.outliers[model.outliers["set_aside"].astype(bool)]
    rows = records[["record", "event_id"]].assign(row=np.arange(len(records)))
    excluded = excluded[excluded["imt"].isin(imts)].astype({"record": int, "event_id": str}).merge(rows)
    is_outlier[excluded["imt"].map(imts.index).to_numpy(int), excluded["row"]] = True
    return is_outlier
