"""The ranking, localised errors and residuals of a composite or a pool, each computed on first use."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from seismocombo.assessment.localised_error import compute_localised_errors
from seismocombo.assessment.ranking import assess_study
from seismocombo.assessment.residuals import (
    build_residual_table,
    compute_candidate_residuals,
    compute_composite_residuals,
    prepare_composite_study,
)
from seismocombo.candidates import Pool
from seismocombo.core.arrays import Bools
from seismocombo.model.composite import Composite
from seismocombo.model.recipe import Recipe
from seismocombo.plot.plot_data import PlotData
from seismocombo.screening.fitted_records import prepare_scoring_study
from seismocombo.study.study import Study

_ID_COLUMNS = {"earthquake": "event_id", "station": "station_id"}


def select_ranking_imt(model: Composite, recorded_imts: list[str]) -> str:
    """Select the first representative measure of `model` in `recorded_imts`, or else the first of those."""
    representative_imts = PlotData.from_model(model).representative_imts
    return next((imt for imt in representative_imts if imt in recorded_imts), recorded_imts[0])


def find_excluded_records(
    model: Composite, records: pd.DataFrame, kinds: Iterable[str] = _ID_COLUMNS
) -> Bools:
    """Mask the `records` of the earthquakes and stations (`kinds`) that the fit of `model` excluded.

    In a figure, their residuals would look like errors of the model.
    """
    excluded, is_excluded = model.set_aside, np.zeros(len(records), dtype=bool)
    for kind in kinds:
        is_excluded |= records[_ID_COLUMNS[kind]].isin(excluded["id"][excluded["kind"] == kind]).to_numpy()
    return is_excluded


@dataclass(frozen=True, eq=False)
class AssessmentTables:
    """The tables that assess `model` on `records`. `ranking` covers all `imts`, the others the first.

    `prepared_study` is an existing study of the records, which saves evaluating the candidates again.
    `include_fitted` keeps the earthquakes to which a composite in a pool was fitted.
    """

    model: Composite | Pool
    records: pd.DataFrame
    imts: tuple[str, ...]
    prepared_study: Study | None = None
    include_fitted: bool = False

    @property
    def recipe(self) -> Recipe:
        return self.model.recipe if isinstance(self.model, Composite) else Recipe()

    @cached_property
    def study(self) -> Study:
        """The study at `imts`, with NaN for the observations that a composite's fit excluded."""
        if not isinstance(self.model, Composite):
            return prepare_scoring_study(
                self.records, self.model, self.imts, include_fitted=self.include_fitted
            )
        study = (
            self.prepared_study or prepare_composite_study(self.model, self.records, self.imts)
        ).with_imts(self.imts)
        is_excluded = find_excluded_records(self.model, study.records)
        return replace(study, ln_observed=np.where(is_excluded, np.nan, study.ln_observed))

    @cached_property
    def ranking(self) -> pd.DataFrame:
        return assess_study(self.study, self.recipe)

    @cached_property
    def localised_errors(self) -> pd.DataFrame:
        return compute_localised_errors(self.study.with_imts(self.imts[:1]), self.recipe)

    @cached_property
    def residuals(self) -> pd.DataFrame:
        """The `sc.residuals` table of the composite, or for a pool, of its best candidate."""
        if isinstance(self.model, Composite):
            return build_residual_table(compute_composite_residuals(self.study, self.model)[:1])
        best = self.ranking["candidate"].iloc[0]
        by_candidate = compute_candidate_residuals(self.study)
        return build_residual_table(
            [residuals for residuals in by_candidate if residuals.candidate == best][:1]
        )
