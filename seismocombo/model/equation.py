"""The composite as a function of scenarios. `Composite` and the OpenQuake class both evaluate it here."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from seismocombo.candidates import Pool, PoolValues, evaluate_pool
from seismocombo.core.arrays import Bools, Floats, Ints, Scenarios
from seismocombo.core.columns import VERTICAL
from seismocombo.core.errors import InputError
from seismocombo.core.priors import PRIORS
from seismocombo.model.median import Median, zero_absent_candidates
from seismocombo.model.period_interpolation import SIGMA_MU_INTERPOLATION, Bracket, find_bracket
from seismocombo.model.scaling_uncertainty import ScalingDirections, compute_error_vectors
from seismocombo.model.support import Support
from seismocombo.model.terms.nonergodic.cross_covariance import order_by_site
from seismocombo.model.terms.nonergodic.posterior import NonErgodicTerms
from seismocombo.model.terms.protocol import SIGMA_MU_TERMS, Term
from seismocombo.model.terms.stations import StationTerms
from seismocombo.model.variability import Variability

OUTPUTS = (
    "ln_median",
    "sigma",
    "tau",
    "phi",
    "sigma_mu",
    "phi_s2s",
    "phi_ss",
    "sigma_mu_parameter",
    "sigma_mu_structure",
)
NO_NONERGODIC_TERMS = (
    "The model has no non-ergodic terms. Build it again from records with hypo_lon, hypo_lat, lon and lat, "
    "and a recipe that does not set nonergodic = false."
)
# Scenarios per chunk, whose candidate values are in memory at once, and per block, whose design matrix fits
# in the processor's cache.
_CHUNK_SIZE = 16_384
_BLOCK_SIZE = 2048


@dataclass(frozen=True)
class Equation:
    """The ergodic composite, and the `terms` that can be added to it.

    `imts` are the fitted intensity measures, and `horizontal` is their component. `magnitude_range` and
    `distance_range` (km) bound the domain in which the median was checked to be monotonic. `scaling` is
    not saved: a logic tree sets it if its branches need it. `spectral_variance_share` and
    `spectral_departure_share` are the `shares` of `Bracket.compute_adjustment_effect`.

    `rotd100_ratios` holds ln(RotD100 / RotD50) for the measures whose records had both. A V/H model has
    `horizontal_correlations`: by measure, those of its event, site and remaining residuals with the
    horizontal motion's. `vertical_ratio` is not saved: it is the V/H model by which a `Variant` multiplies.
    """

    pool: Pool
    imts: tuple[str, ...]
    horizontal: str
    tectonic_region: str | None
    magnitude_range: tuple[float, float]
    distance_range: tuple[float, float]
    median: Median
    variability: Variability
    support: Support
    terms: tuple[Term, ...]
    scaling: ScalingDirections | None = None
    spectral_variance_share: float = PRIORS.spectral_share
    spectral_departure_share: float = PRIORS.spectral_share
    rotd100_ratios: dict[str, float] = field(default_factory=dict)
    horizontal_correlations: dict[str, tuple[float, ...]] = field(default_factory=dict)
    vertical_ratio: "Equation | None" = None

    @cached_property
    def requires(self) -> frozenset[str]:
        """The predictors that the ergodic composite needs."""
        predictors = self.median.layout.requires.union(self.support.ranges)
        ratio_predictors = self.vertical_ratio.requires if self.vertical_ratio else ()
        return predictors.union(ratio_predictors, *(candidate.requires for candidate in self.pool))

    @property
    def output_component(self) -> str:
        """The component of a `Variant` that converts to no other."""
        return VERTICAL if self.vertical_ratio else self.horizontal

    @cached_property
    def _pooled_support(self) -> Support:
        """The support in which each intensity measure also counts the records of neighbouring periods."""
        return self.support.with_neighbouring_periods(self.imts)

    def list_required_columns(self, tags: Sequence[str]) -> frozenset[str]:
        """List the columns that `evaluate` needs with the terms `tags`."""
        return self.requires.union(*(self.get_term(tag).requires for tag in tags))

    def get_term(self, tag: str) -> Term:
        """Return the term named `tag`, or raise an `InputError`."""
        for term in self.terms:
            if term.tag == tag:
                return term
        raise InputError(
            "The model has no term {tag!r}. It has {available}.",
            code="missing_term",
            tag=tag,
            available=", ".join(term.tag for term in self.terms),
        )

    @property
    def stations(self) -> StationTerms:
        return cast(StationTerms, self.get_term(StationTerms.tag))

    @property
    def has_nonergodic_terms(self) -> bool:
        return any(term.tag == NonErgodicTerms.tag for term in self.terms)

    @property
    def nonergodic(self) -> NonErgodicTerms:
        if not self.has_nonergodic_terms:
            raise InputError(NO_NONERGODIC_TERMS, code="no_nonergodic_terms")
        return cast(NonErgodicTerms, self.get_term(NonErgodicTerms.tag))

    def with_candidate_sigma(self) -> Self:
        """Return the equation with the candidates' average published sigma, without regional factors."""
        return replace(self, variability=self.variability.with_unit_factors(self.median.prior_weights))

    def with_scaling(self, corners: Scenarios) -> Self:
        """Return the equation that also outputs the median's shifts with its magnitude and distance slopes.

        The slopes are measured between the four scenarios of `corners`.
        """
        pool_values = evaluate_pool(self.pool, corners, self.imts, self.horizontal)
        sigma_mu = self.evaluate_from_pool_values(corners, self.imts, pool_values)["sigma_mu"]
        basis, distances = (
            self.median.layout.evaluate_basis(corners),
            self._pooled_support.compute_distance(corners, range(len(self.imts))),
        )
        error_vectors = [
            compute_error_vectors(
                self.median, index, pool_values.ln_median[index], basis, distances[index], sigma_mu[index]
            )
            for index in range(len(self.imts))
        ]
        return replace(self, scaling=ScalingDirections.from_error_vectors(np.array(error_vectors)))

    def _list_output_names(self, tags: Sequence[str]) -> tuple[str, ...]:
        """List the names of the outputs of `evaluate` with the terms `tags`."""
        term_outputs = (SIGMA_MU_TERMS, SIGMA_MU_INTERPOLATION, *self._list_term_names(tags)) if tags else ()
        return (*OUTPUTS, *(self.scaling.output_names if self.scaling else ()), *term_outputs)

    def _list_term_names(self, tags: Sequence[str]) -> list[str]:
        return [name for tag in tags for name in self.get_term(tag).output_names]

    def has_imt(self, imt: str) -> bool:
        """Return whether `imt` was fitted, or its period lies between two fitted periods."""
        return imt in self.imts or find_bracket(self.imts, imt) is not None

    def create_missing_imt_error(self, imt: str, required_imts: str) -> InputError:
        """Create the error for an `imt` that the model would cover if it were built with `required_imts`."""
        return InputError(
            "The model does not cover {imt}. It has {available}, and any period between two of these. Build "
            "it again with {required_imts}.",
            code="imt_not_covered",
            imt=imt,
            available=", ".join(self.imts),
            required_imts=required_imts,
        )

    def evaluate(
        self, scenarios: Scenarios, imts: Sequence[str], tags: Sequence[str] = ()
    ) -> dict[str, Floats]:
        """Evaluate each of `OUTPUTS` at `imts` and `scenarios`, as an array (imt, scenario) in ln units.

        The result is ergodic unless `tags` name terms to add.
        """
        evaluated_imts, names = self._add_bracketing_imts(imts), self._list_output_names(tags)
        scenario_count = len(scenarios["mag"])
        outputs = np.empty((len(names), len(evaluated_imts), scenario_count))
        chunks = self._split_into_chunks(scenarios, tags)

        def fill_chunk(rows: slice | Ints, chunk: Scenarios, pool_values: PoolValues) -> None:
            chunk_outputs = (
                outputs[:, :, rows] if isinstance(rows, slice) else np.empty((*outputs.shape[:2], len(rows)))
            )
            self._fill_outputs(chunk_outputs, chunk, evaluated_imts, pool_values, tags)
            if not isinstance(rows, slice):
                outputs[:, :, rows] = chunk_outputs

        # While this thread evaluates the candidates for one chunk, others combine the previous chunks.
        thread_count = 2 if NonErgodicTerms.tag in tags else 1
        with ThreadPoolExecutor(thread_count) as executor:
            pending: deque[Future[None]] = deque()
            for rows in chunks:
                chunk = {name: np.asarray(column)[rows] for name, column in scenarios.items()}
                pool_values = evaluate_pool(self.pool, chunk, evaluated_imts, self.horizontal)
                if len(pending) == thread_count:
                    pending.popleft().result()
                if rows is chunks[-1]:
                    fill_chunk(rows, chunk, pool_values)
                else:
                    pending.append(executor.submit(fill_chunk, rows, chunk, pool_values))
            for future in pending:
                future.result()
        return dict(zip(names, outputs[:, : len(imts)], strict=True))

    def _split_into_chunks(self, scenarios: Scenarios, tags: Sequence[str]) -> list[slice | Ints]:
        """Split the rows of `scenarios` into chunks, of nearby sites if `tags` has the non-ergodic terms."""
        count = len(scenarios["mag"])
        slices = [slice(start, start + _CHUNK_SIZE) for start in range(0, count, _CHUNK_SIZE)]
        # Other candidates are called once for each rupture of a chunk, so its rows must stay together.
        can_reorder = all(candidate.batch == "table" for candidate in self.pool)
        order = (
            order_by_site(scenarios)
            if NonErgodicTerms.tag in tags and len(slices) > 1 and can_reorder
            else None
        )
        return [rows if order is None else order[rows] for rows in slices]

    def evaluate_from_pool_values(
        self, scenarios: Scenarios, imts: Sequence[str], values: PoolValues, *, with_sigma_mu: bool = True
    ) -> dict[str, Floats]:
        """Evaluate the ergodic outputs for the fitted `imts`, given the pool's `values` at `scenarios`."""
        names = self._list_output_names(())
        outputs = np.empty((len(names), len(imts), len(scenarios["mag"])))
        self._fill_outputs(outputs, scenarios, imts, values, (), with_sigma_mu)
        return {
            name: array
            for name, array in zip(names, outputs, strict=True)
            if with_sigma_mu or "sigma_mu" not in name
        }

    def apply_terms(
        self, ergodic: dict[str, Floats], scenarios: Scenarios, imts: Sequence[str], tags: Sequence[str]
    ) -> dict[str, Floats]:
        """Return the `ergodic` outputs for the fitted `imts` with the terms `tags` added."""
        outputs = ergodic | {name: np.empty_like(ergodic[name]) for name in ("phi", "sigma")}
        for tag in tags:
            self.get_term(tag).compute_effect(
                scenarios, [self.imts.index(imt) for imt in imts], outputs
            ).apply_to(outputs)
        fill_total_sigmas(outputs)
        return outputs

    def is_outside_data(self, scenarios: Scenarios, imts: Sequence[str]) -> Bools:
        """Return whether each of `scenarios` is outside the records of any of `imts`.

        An interpolated period is judged by its two fitted neighbours.
        """
        imt_indices = [self.imts.index(imt) for imt in self._add_bracketing_imts(imts) if imt in self.imts]
        chunks = (
            {name: scenarios[name][start : start + _CHUNK_SIZE] for name in self.support.ranges}
            for start in range(0, len(scenarios["mag"]), _CHUNK_SIZE)
        )
        return np.concatenate([self.support.is_outside(chunk, imt_indices) for chunk in chunks])

    def _fill_outputs(
        self,
        outputs: Floats,
        scenarios: Scenarios,
        imts: Sequence[str],
        pool_values: PoolValues,
        tags: Sequence[str],
        with_sigma_mu: bool = True,
    ) -> None:
        """Fill `outputs` (output, imt, scenario) in place from `pool_values`.

        `imts` must include the fitted neighbours of each period that is interpolated.
        """
        names = self._list_output_names(tags)
        results = [dict(zip(names, outputs[:, index], strict=True)) for index in range(len(imts))]
        fitted_indices = {index: self.imts.index(imt) for index, imt in enumerate(imts) if imt in self.imts}
        for start in range(0, outputs.shape[2], _BLOCK_SIZE):
            rows = slice(start, start + _BLOCK_SIZE)
            block = {name: scenarios[name][rows] for name in self.requires}
            distances = self._pooled_support.compute_distance(block, list(fitted_indices.values()))
            earthquake_counts = (
                self.support.count_nearby_earthquakes(block, list(fitted_indices.values()))
                if with_sigma_mu
                else None
            )
            medians = self.median.evaluate(
                fitted_indices, pool_values.ln_median[:, :, rows], block, distances, earthquake_counts
            )
            basis = self.median.layout.evaluate_basis(block) if self.scaling else None
            for (index, median), distance in zip(medians, distances, strict=True):
                if self.scaling and basis:
                    candidates, sigma_mu = pool_values.ln_median[index, :, rows], median["sigma_mu"]
                    error_vectors = compute_error_vectors(
                        self.median, fitted_indices[index], candidates, basis, distance, sigma_mu
                    )
                    median |= self.scaling.compute_shifts(fitted_indices[index], error_vectors)
                for name, array in median.items():
                    results[index][name][rows] = array
        rescale_sigmas = self.variability.build_rescaler(scenarios)
        for index, imt_index in fitted_indices.items():
            pool_sigmas = self.variability.compute_pool_sigmas(pool_values, index, imt_index)
            for name, array in rescale_sigmas(imt_index, *pool_sigmas).items():
                results[index][name][:] = array
        brackets = {
            index: bracket for index, imt in enumerate(imts) if (bracket := find_bracket(self.imts, imt))
        }
        for index, bracket in brackets.items():
            self._interpolate_period(index, bracket, imts, results, pool_values)
        if tags:
            ergodic_names, fitted_imts = (
                self._list_output_names(()),
                [imts[index] for index in fitted_indices],
            )
            ergodic = dict(
                zip(ergodic_names, outputs[: len(ergodic_names), list(fitted_indices)], strict=True)
            )
            with_terms = self.apply_terms(ergodic, scenarios, fitted_imts, tags)
            with_terms[SIGMA_MU_INTERPOLATION] = np.zeros_like(ergodic["sigma_mu"])
            outputs[:, list(fitted_indices)] = [with_terms[name] for name in names]
            for index, bracket in brackets.items():
                pair = list(map(fitted_imts.index, bracket.imts))
                before, after = (
                    {name: array[pair] for name, array in fitted.items()} for fitted in (ergodic, with_terms)
                )
                changed = bracket.interpolate_terms(
                    results[index], before, after, self._list_term_names(tags)
                )
                for name, array in changed.items():
                    results[index][name][:] = array
        for result in results:
            fill_total_sigmas(result)

    def _add_bracketing_imts(self, imts: Sequence[str]) -> list[str]:
        """List `imts`, followed by the fitted periods from which the unfitted ones are interpolated."""
        evaluated_imts = list(imts)
        for imt in imts:
            if imt in self.imts:
                continue
            bracket = find_bracket(self.imts, imt)
            if bracket is None:
                raise self.create_missing_imt_error(imt, imt)
            evaluated_imts += [name for name in bracket.imts if name not in evaluated_imts]
        return evaluated_imts

    def _interpolate_period(
        self,
        target: int,
        bracket: Bracket,
        imts: Sequence[str],
        results: list[dict[str, Floats]],
        pool_values: PoolValues,
    ) -> None:
        """Fill the ergodic outputs of `results[target]` from those at `bracket`.

        The curvature of the candidates' median and sigma between the two fitted periods is preserved.
        """
        result, (low, high) = results[target], map(imts.index, bracket.imts)
        for name in set(self._list_output_names(())) - {"phi", "sigma"}:
            result[name][:] = bracket.blend([results[low][name], results[high][name]])
        departures = np.zeros((2, len(result["ln_median"])))
        imt_indices = list(map(self.imts.index, bracket.imts))
        prior_weights = self.median.prior_weights[imt_indices].min(axis=0)
        if prior_weights.any():
            pool_medians = [
                prior_weights
                @ zero_absent_candidates(pool_values.ln_median[index], prior_weights)
                / prior_weights.sum()
                for index in (target, low, high)
            ]
            departures = np.array([results[index]["ln_median"] for index in (low, high)]) - pool_medians[1:]
            result["ln_median"][:] = pool_medians[0] + bracket.blend(departures)
            tau, phi = zip(
                *(
                    self.variability.compute_pool_sigmas(pool_values, index, imt_indices)
                    for index in (target, low, high)
                ),
                strict=True,
            )
            for name, sigma in {"tau": tau, "phi_s2s": phi, "phi_ss": phi}.items():
                result[name] *= sigma[0] / np.maximum(bracket.blend(sigma[1:]), 1e-12)
        shares = self.spectral_variance_share, self.spectral_departure_share
        for name, array in bracket.compute_adjustment_effect(result, departures, shares).items():
            result[name][:] = array


def fill_total_sigmas(result: dict[str, Floats]) -> None:
    """Compute phi and sigma in `result` from tau, phi_s2s and phi_ss, in place."""
    within_event_variance = result["phi_s2s"] ** 2 + result["phi_ss"] ** 2
    np.sqrt(within_event_variance, out=result["phi"])
    np.sqrt(within_event_variance + result["tau"] ** 2, out=result["sigma"])
