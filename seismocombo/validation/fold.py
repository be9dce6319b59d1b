"""One refit: the composite and every baseline, fitted on some records and scored on others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from seismocombo.core.arrays import Bools, Floats, Ints
from seismocombo.core.errors import InputError
from seismocombo.fitting.nonergodic.fit import NonErgodicFit
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.model.composite import Composite
from seismocombo.model.extrapolation import Z90
from seismocombo.model.recipe import Recipe
from seismocombo.model.terms.stations import StationTerms
from seismocombo.stats.error_estimators import compute_no_information_loss
from seismocombo.stats.scoring.scores import compute_log_score_bits
from seismocombo.study.prediction import predict_study
from seismocombo.study.study import Study
from seismocombo.validation.baselines import BASELINES, Baselines, fit_baselines
from seismocombo.validation.nonergodic import NONERGODIC_METHODS, StationBaseline, is_at_stations
from seismocombo.validation.splits import build_training_study

METHODS = ("composite", "composite_at_stations", *BASELINES, *NONERGODIC_METHODS)
LOSSES = ("mse", "llh", "cover90", "no_information")


@dataclass(frozen=True)
class LossSums:
    """Weighted sums of losses (earthquake, imt, loss, method), and the sums of the weights (earthquake, imt).

    All the records of one earthquake share a weight of one. `scored` (imt, record) marks those that counted.
    """

    totals: Floats
    weights: Floats
    scored: Bools

    @classmethod
    def create_empty(cls, study: Study) -> Self:
        """Create zero sums for the earthquakes, measures and records of `study`."""
        shape = (study.events.max() + 1, len(study.imts))
        totals = np.zeros((*shape, len(LOSSES), len(METHODS)))
        return cls(totals, np.zeros(shape), np.zeros(study.ln_observed.shape, bool))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.totals + other.totals, self.weights + other.weights, self.scored | other.scored
        )

    def sum_by_group(self, groups: Ints) -> Self:
        """Add up the earthquakes of each of `groups`."""
        totals, weights = (
            np.zeros((groups.max() + 1, *sums.shape[1:])) for sums in (self.totals, self.weights)
        )
        np.add.at(totals, groups, self.totals)
        np.add.at(weights, groups, self.weights)
        return type(self)(totals, weights, self.scored)

    def normalise_weights(self) -> Self:
        """Rescale the sums so that every earthquake counts once, however often it was tested."""
        is_tested = self.weights > 0
        totals = self.totals / np.where(is_tested, self.weights, 1.0)[:, :, None, None]
        return type(self)(totals, is_tested.astype(float), self.scored)


@dataclass(frozen=True)
class Refit:
    """Every method, fitted to the training records of one split.

    Attributes:
        model: The composite.
        baselines: The baselines of each fitted measure, by its index in the whole study.
        training: The screened training records, at the measures that have non-ergodic terms.
        nonergodic: The fit from which those terms came, if there are any.
        station_baselines: The station baselines at those measures or, if there are none, at all.
    """

    model: Composite
    baselines: dict[int, Baselines]
    training: Study
    nonergodic: NonErgodicFit | None
    station_baselines: dict[int, StationBaseline]

    @classmethod
    def fit(
        cls, study: Study, recipe: Recipe, rows: Ints, nonergodic_imts: Sequence[str] = (), jobs: int = 1
    ) -> Self:
        """Run the pipeline of `recipe` and fit the baselines, on `rows` of `study` and no other record.

        A measure that `rows` lack is left out. Non-ergodic terms are fitted at `nonergodic_imts` only.
        """
        training = build_training_study(study, rows, recipe.validation.chosen_split)
        imt_indices = training.recorded_imt_indices
        if not imt_indices:
            raise InputError("The training records have no value of any measure.", code="empty_training_set")
        pipeline = Pipeline(
            training.with_imts([study.imts[imt_index] for imt_index in imt_indices]), recipe, jobs=jobs
        )
        # Every method is fitted to the same screened records.
        screened = pipeline.screened.study
        baselines = {
            imt_indices[training_index]: _fit_imt_baselines(screened, training_index, recipe.seed)
            for training_index in screened.recorded_imt_indices
        }
        result = pipeline.run(nonergodic_imts)
        station_baselines = {
            imt_index: _fit_station_baseline(screened, imt_indices.index(imt_index), imt_baselines)
            for imt_index, imt_baselines in baselines.items()
            if study.imts[imt_index] in (nonergodic_imts or study.imts)
        }
        imts_with_terms = [study.imts[imt_index] for imt_index in station_baselines if result.nonergodic]
        return cls(
            result.model, baselines, screened.with_imts(imts_with_terms), result.nonergodic, station_baselines
        )

    @property
    def recorded_stations(self) -> frozenset[str]:
        """The ids of the stations that have a record in `training`."""
        return frozenset(self.training.record_station_ids[self.training.recorded.any(axis=0)]) - {None}

    def refit_without_stations(self, station_ids: frozenset[str], jobs: int = 1) -> Self:
        """Refit the non-ergodic terms and the station baselines as if `station_ids` had no records."""
        masked = np.where(is_at_stations(self.training, station_ids), np.nan, self.training.ln_observed)
        training, equation = replace(self.training, ln_observed=masked), self.model.equation
        if not (self.nonergodic and station_ids and training.recorded.any(axis=1).all()):
            return self
        stations = replace(equation.stations, record_counts=np.zeros_like(equation.stations.record_counts))
        terms = stations, self.nonergodic.without_stations(station_ids).fit_terms(jobs)
        return replace(
            self,
            model=replace(self.model, equation=replace(equation, terms=terms)),
            training=training,
            station_baselines={
                imt_index: _fit_station_baseline(training, training_index, self.baselines[imt_index])
                for training_index, imt_index in enumerate(self.station_baselines)
            },
        )

    def count_parameters(self, study: Study) -> Floats:
        """Count the median's parameters (imt, method) for `study`; NaN for methods with station terms."""
        dimensions = np.full((len(study.imts), len(METHODS)), np.nan)
        composite = self.model.measures.set_index("imt")["effective_dimension"]
        for imt_index, baselines in self.baselines.items():
            counts = [composite[study.imts[imt_index]], np.nan, *baselines.dimensions]
            dimensions[imt_index, : len(counts)] = counts
        return dimensions

    def score(self, study: Study, rows: Ints, zones: Sequence[Bools | None] = (None,)) -> list[LossSums]:
        """Sum the losses of every method at `rows` of `study`, once for each of `zones`.

        A zone is a mask over the study's records, or None for all. A duplicate in `rows` counts twice.
        """
        all_sums = [LossSums.create_empty(study) for _ in zones]
        if not len(rows):
            return all_sums
        test_study = study.select_rows(rows)
        composite = self._predict_composite(test_study, self.training.imts)
        for imt_index, baselines in self.baselines.items():
            recorded_rows, observed, ln_medians, sigmas = _extract_imt_arrays(test_study, imt_index)
            if not len(recorded_rows):
                continue
            composite_outputs = composite[:, :, self.model.imts.index(study.imts[imt_index]), recorded_rows]
            baseline_outputs = np.array(baselines.predict(ln_medians, sigmas))
            station_baseline = baseline_outputs[:, 0]
            if imt_index in self.station_baselines:
                station_baseline = self.station_baselines[imt_index].predict(
                    test_study.record_station_ids[recorded_rows], baseline_outputs[0, 0]
                )
            medians, total_sigmas = np.concatenate(
                [
                    composite_outputs[:, :2],
                    baseline_outputs,
                    composite_outputs[:, 2:],
                    station_baseline[:, None],
                ],
                axis=1,
            )
            for sums, zone in zip(all_sums, zones, strict=True):
                is_counted = study.recorded[imt_index] if zone is None else study.recorded[imt_index] & zone
                in_zone = slice(None) if zone is None else np.flatnonzero(zone[rows[recorded_rows]])
                tested_rows = rows[recorded_rows][in_zone]
                if not len(tested_rows):
                    continue
                events = study.events[tested_rows]
                record_weights = 1 / np.bincount(study.events, is_counted)[events]
                by_event = sparse.coo_array(
                    (record_weights, (events, np.arange(len(tested_rows)))),
                    (len(sums.weights), len(tested_rows)),
                )
                losses = _compute_losses(
                    observed[in_zone], medians[:, in_zone], total_sigmas[:, in_zone], record_weights
                )
                sums.totals[:, imt_index] = np.stack([by_event @ loss.T for loss in losses], axis=1)
                sums.weights[:, imt_index] = by_event.sum(axis=1)
                sums.scored[imt_index, tested_rows] = True
        return all_sums

    def _predict_composite(self, test_study: Study, nonergodic_imts: Sequence[str]) -> Floats:
        """Predict the records of `test_study`, as an array (quantity, variant, imt, record).

        The quantities are the ln median and the total sigma. The variants are ergodic, with station terms,
        and with non-ergodic terms, which exist at `nonergodic_imts` only.
        """
        test_study, equation = test_study.with_imts(self.model.imts), self.model.equation
        ergodic = predict_study(self.model, test_study)
        scenarios = {**test_study.scenarios, "station_id": test_study.record_station_ids}
        nonergodic = {name: ergodic[name].copy() for name in ("ln_median", "sigma", "sigma_mu")}
        if imt_indices := [test_study.imts.index(imt) for imt in nonergodic_imts]:
            selected = {name: values[imt_indices] for name, values in ergodic.items()}
            selected = equation.apply_terms(selected, scenarios, nonergodic_imts, [equation.nonergodic.tag])
            for name, values in nonergodic.items():
                values[imt_indices] = selected[name]
        outputs = [
            ergodic,
            equation.apply_terms(ergodic, scenarios, test_study.imts, [StationTerms.tag]),
            nonergodic,
        ]
        medians = [output["ln_median"] for output in outputs]
        return np.array([medians, [np.hypot(output["sigma"], output["sigma_mu"]) for output in outputs]])


def _extract_imt_arrays(study: Study, imt_index: int) -> tuple[Ints, Floats, Floats, Floats]:
    """Return the rows of `study` with `imt_index`, their ln values, and the candidates' medians and sigmas.

    Only the candidates that cover the measure are included.
    """
    recorded_rows = study.find_recorded_rows(imt_index)
    is_available = study.available[imt_index]
    medians, sigmas = (
        array[imt_index].compress(is_available, axis=0).take(recorded_rows, axis=1)
        for array in (study.values.ln_median, study.values.sigma)
    )
    return recorded_rows, study.ln_observed[imt_index, recorded_rows], medians, sigmas


def _fit_imt_baselines(study: Study, imt_index: int, seed: int) -> Baselines:
    """Fit the baselines to the records of `study` at `imt_index`."""
    recorded_rows, observed, medians, sigmas = _extract_imt_arrays(study, imt_index)
    weights = [candidate.interpolate_prior_weight(study.imts[imt_index]) for candidate in study.pool]
    prior_weights = np.array(weights)[study.available[imt_index]]
    return fit_baselines(observed, medians, sigmas, study.events[recorded_rows], prior_weights, seed)


def _fit_station_baseline(study: Study, imt_index: int, baselines: Baselines) -> StationBaseline:
    """Fit station terms to the best single candidate of `baselines`."""
    best = baselines.weights[BASELINES.index("best_single")]
    return StationBaseline.fit(
        study, imt_index, best @ study.values.ln_median[imt_index, study.available[imt_index]]
    )


def _compute_losses(
    observed: Floats, medians: Floats, total_sigmas: Floats, record_weights: Floats
) -> list[Floats]:
    """Compute each of `LOSSES` from `medians` and `total_sigmas`. All are arrays (method, record)."""
    residuals = observed - medians
    return [
        residuals**2,
        compute_log_score_bits(residuals, total_sigmas),
        (np.abs(residuals) <= Z90 * total_sigmas).astype(float),
        compute_no_information_loss(observed, medians, record_weights),
    ]
