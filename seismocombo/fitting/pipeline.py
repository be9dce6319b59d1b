"""The stages that turn records and candidates into a composite. `Pipeline.run` lists them in order.

Every fit goes through `Pipeline`: `sc.combine`, `sc.combine_settings`, `sc.validate` and each of its folds,
and the commands `build` and `validate`.
"""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from seismocombo.assessment.partition import Partition
from seismocombo.assessment.selection.prior_weights import compute_prior_weights
from seismocombo.candidates import PoolLike
from seismocombo.core.arrays import Floats
from seismocombo.core.history import HistoryEvent
from seismocombo.core.parallel import limit_blas_threads
from seismocombo.core.priors import PRIORS, Priors
from seismocombo.fitting.anchored.anchor import taper_prior_weights
from seismocombo.fitting.anchored.fit import build_unadjusted_fit, fit_anchored
from seismocombo.fitting.component_ratios import fit_horizontal_correlations, fit_rotd100_ratios
from seismocombo.fitting.median_fit import MedianFit
from seismocombo.fitting.nonergodic.allowances import build_magnitude_scaling
from seismocombo.fitting.nonergodic.fit import NonErgodicFit, check_network_size, has_coordinates
from seismocombo.fitting.nonergodic.residuals import ErgodicResiduals
from seismocombo.fitting.provenance import build_check_values, build_provenance
from seismocombo.fitting.variability.residuals import (
    build_large_residual_table,
    build_scatter_table,
    partition_residuals,
)
from seismocombo.fitting.variability.sigma import build_unadjusted_variability, fit_sigma
from seismocombo.fitting.variability.station_terms import fit_station_terms
from seismocombo.fitting.xu2004 import fit_published
from seismocombo.model.composite import Composite
from seismocombo.model.equation import Equation
from seismocombo.model.recipe import Recipe
from seismocombo.model.support import Support
from seismocombo.model.terms.nonergodic.magnitude_scaling import MagnitudeScaling
from seismocombo.model.terms.protocol import Term
from seismocombo.model.variability import Variability
from seismocombo.records import RecordsLike
from seismocombo.screening.outlier_screening import ScreenedRecords, check_kept_ids, screen_records
from seismocombo.screening.preparation import prepare_study
from seismocombo.study.scenario_grid import find_pool_tectonic_region
from seismocombo.study.study import Study


@dataclass(frozen=True, eq=False)
class PipelineResult:
    """The fitted `model`, and the `nonergodic` fit from which its non-ergodic terms came, if it has any."""

    model: Composite
    nonergodic: NonErgodicFit | None


@dataclass(frozen=True, eq=False)
class _Selection:
    """The candidates that a fit uses.

    Attributes:
        study: The screened study, reduced to those candidates.
        prior_weights: Their weights (imt, candidate).
        support: The range of the screened records.
        table: The decision on every candidate of the pool, which becomes `Composite.choice`.
    """

    study: Study
    prior_weights: Floats
    support: Support
    table: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Pipeline:
    """The fit of `recipe` to `study`, with `jobs` threads.

    `from_records` prepares the study, `screened` cleans it, and `run` fits it. A validation fold starts from
    some rows of a prepared study, so that the candidates are evaluated only once.
    """

    study: Study
    recipe: Recipe
    priors: Priors = PRIORS
    jobs: int = 1

    def run(self, nonergodic_imts: Collection[str] | None = None) -> PipelineResult:
        """Run every stage. Non-ergodic terms are fitted at `nonergodic_imts`; by default, at all measures."""
        with limit_blas_threads():
            screened = self.screened
            selection = self._select_candidates(screened.study)
            median_fit = self._fit_median(selection, screened.trend)
            partitions = partition_residuals(selection.study, median_fit, self.priors, self.jobs)
            variability = self._fit_variability(selection, partitions)
            ergodic = _build_equation(selection, median_fit, variability)
            scaling = build_magnitude_scaling(selection.study, ergodic, list(partitions), self.priors)
            nonergodic = self._fit_nonergodic(
                selection.study, partitions, variability, scaling, nonergodic_imts
            )
            terms = self._fit_terms(selection.study, partitions, variability, scaling, nonergodic)
            equation = replace(
                ergodic,
                terms=terms,
                rotd100_ratios=fit_rotd100_ratios(partitions, self.priors),
                horizontal_correlations=fit_horizontal_correlations(partitions, self.priors),
            )
        model = self._build_composite(selection, median_fit, partitions, equation)
        return PipelineResult(model, nonergodic)

    @classmethod
    def from_records(
        cls,
        records: RecordsLike,
        pool: PoolLike | None,
        recipe: Recipe,
        *,
        jobs: int = 1,
        allow_unrecorded: bool = False,
    ) -> Self:
        """Prepare the study of `records` and `pool`, and check that `recipe` can be fitted to it.

        With `allow_unrecorded`, a measure of the recipe may have no values.
        """
        study = prepare_study(
            records,
            pool,
            recipe.imts,
            confirm_units=recipe.confirm_units,
            allow_unrecorded=allow_unrecorded,
            sort_records=True,
            magnitudes=recipe.magnitudes,
            distances=recipe.distances,
        )
        check_kept_ids(study, recipe)
        if recipe.nonergodic and has_coordinates(study):
            check_network_size(study)
        return cls(study, recipe, jobs=jobs)

    @cached_property
    def screened(self) -> ScreenedRecords:
        """The study without outliers and truncation bias. The fit and its validation share it."""
        with limit_blas_threads():
            return screen_records(self.study, self.recipe, self.priors, self.jobs)

    @property
    def history(self) -> list[HistoryEvent]:
        """Everything that reading, preparation and screening did to the records."""
        return [*self.study.records.attrs.get("history", []), *self.screened.history]

    def _select_candidates(self, screened_study: Study) -> _Selection:
        """Weight the candidates on `screened_study`, and drop those that the recipe's `choice` leaves out."""
        choice = compute_prior_weights(screened_study, self.recipe, self.priors)
        kept = np.flatnonzero(choice.table["kept"])
        study = screened_study.with_availability(choice.prior_weights > 0).with_candidates(kept)
        rows_by_imt = [study.find_recorded_rows(imt_index) for imt_index in range(len(study.imts))]
        support = Support.from_records(
            study.scenarios, study.events, study.sequences, rows_by_imt, self.priors
        )
        prior_weights = taper_prior_weights(study, choice.prior_weights[:, kept], self.priors)
        return _Selection(study, prior_weights, support, choice.table)

    def _fit_median(self, selection: _Selection, trend: Floats) -> MedianFit:
        """Fit the ergodic median of `selection` by the recipe's method. `trend` is from the screening."""
        study, prior_weights, recipe = selection.study, selection.prior_weights, self.recipe
        if not recipe.adjust:
            return build_unadjusted_fit(study, prior_weights)
        if recipe.method == "published":
            return fit_published(study, recipe, self.jobs)
        return fit_anchored(study, trend, selection.support, prior_weights, recipe, self.priors, self.jobs)

    def _fit_variability(self, selection: _Selection, partitions: dict[int, Partition]) -> Variability:
        """Fit tau and phi to `partitions`. An unadjusted recipe keeps the candidates' own."""
        if not self.recipe.adjust:
            return build_unadjusted_variability(selection.prior_weights, self.priors)
        return fit_sigma(selection.study, partitions, selection.prior_weights, self.priors)

    def _fit_nonergodic(
        self,
        study: Study,
        partitions: dict[int, Partition],
        variability: Variability,
        scaling: MagnitudeScaling,
        imts: Collection[str] | None,
    ) -> NonErgodicFit | None:
        """Fit the spatial model to the `partitions` at `imts`, if the recipe and the coordinates allow it."""
        requested = {
            imt_index: partition
            for imt_index, partition in partitions.items()
            if imts is None or study.imts[imt_index] in imts
        }
        if not (requested and self.recipe.nonergodic and has_coordinates(study)):
            return None
        residuals = ErgodicResiduals.from_partitions(study, requested, variability, self.priors)
        return NonErgodicFit.from_residuals(residuals, scaling, self.priors, self.jobs)

    def _fit_terms(
        self,
        study: Study,
        partitions: dict[int, Partition],
        variability: Variability,
        scaling: MagnitudeScaling,
        nonergodic: NonErgodicFit | None,
    ) -> tuple[Term, ...]:
        """Fit the station terms, and the source, site and path terms of `nonergodic` if it is given."""
        nonergodic_terms = nonergodic.fit_terms(self.jobs) if nonergodic else None
        station_terms = fit_station_terms(
            study, partitions, variability, scaling, self.priors, nonergodic_terms
        )
        return (station_terms, nonergodic_terms) if nonergodic_terms else (station_terms,)

    def _build_composite(
        self,
        selection: _Selection,
        median_fit: MedianFit,
        partitions: dict[int, Partition],
        equation: Equation,
    ) -> Composite:
        """Assemble `equation` with its provenance and the diagnostic tables of the stages."""
        study = selection.study
        outliers = [self.screened.gross_errors, build_large_residual_table(study, partitions)]
        return Composite(
            equation,
            self.recipe.model_dump(mode="json"),
            asdict(self.priors),
            build_provenance(self.study, self.history, study.pool),
            build_check_values(study, equation.requires),
            selection.table,
            median_fit.memberships,
            build_scatter_table(study, partitions).merge(median_fit.measures, on="imt"),
            pd.concat(outliers, ignore_index=True),
            self.screened.set_aside,
        )


def _build_equation(selection: _Selection, median_fit: MedianFit, variability: Variability) -> Equation:
    """Assemble the ergodic equation of `selection`, which has no terms yet."""
    study = selection.study
    return Equation(
        pool=study.pool,
        imts=study.imts,
        horizontal=study.horizontal,
        tectonic_region=find_pool_tectonic_region(study.pool),
        magnitude_range=study.grid.coverage.magnitudes,
        distance_range=study.grid.coverage.distances,
        median=median_fit.median,
        variability=variability,
        support=selection.support,
        terms=(),
    )


def combine(
    records: RecordsLike, pool: PoolLike | None = None, recipe: Recipe | None = None, *, jobs: int = 1
) -> Composite:
    """Fit a composite of the candidates to the records, by the method of docs/method.md (after Xu 2004).

    It runs no outer validation: see `validate`.

    Args:
        records: Anything that `read_flatfile` takes, with intensities in the standard units once read.
        pool: Anything that `load_candidates` takes. By default, the pool for the records' tectonic setting.
        recipe: The options of the fit. By default `Recipe()`: every measure that records and pool share.
        jobs: Threads among which the measures are shared; -1 uses every core. The result is the same.

    Returns:
        The fitted `Composite`.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"])).imts
        ('PGA',)
    """
    return Pipeline.from_records(records, pool, recipe or Recipe(), jobs=jobs).run().model
