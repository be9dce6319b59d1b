"""The change in a composite at design scenarios when it is refitted without an influential part."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from seismocombo.candidates import PoolLike, PoolValues, evaluate_pool
from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.errors import InputError
from seismocombo.core.history import strip_history
from seismocombo.core.imts import get_imt_type
from seismocombo.core.parallel import limit_blas_threads, stream_tasks
from seismocombo.fitting.period_kernels import select_key_imts
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.fitting.variability.sigma import fit_sigma
from seismocombo.model.composite import Composite
from seismocombo.model.recipe import Recipe
from seismocombo.model.scenarios import (
    ScenariosLike,
    build_scenario_table,
    compute_typical_location,
    prepare_scenario_arrays,
)
from seismocombo.plot.plot_data import PlotData
from seismocombo.records import RecordsLike
from seismocombo.study.study import Study
from seismocombo.validation.influence import approximate_influence
from seismocombo.validation.omissions import Grouping, group_records

DEFAULT_REFIT_COUNT = 6
# Omissions are screened by their effect on a ground motion this many standard deviations above the median.
_SCREENING_EPSILON = 1.0
# The screen is least accurate for candidates, since omitting one changes the components too.
_CANDIDATE_REFIT_FACTOR = 2
_RESULT_COLUMNS = ("kind", "id", "imt", "ln_median_change", "sigma_change", "sigma_mu", "omitted_records")


def compute_sensitivity(
    records: RecordsLike,
    pool: PoolLike | None = None,
    recipe: Recipe | None = None,
    scenarios: ScenariosLike | None = None,
    *,
    refit_count: int = DEFAULT_REFIT_COUNT,
    jobs: int = 1,
) -> pd.DataFrame:
    """Refit the ergodic composite without each influential sequence, earthquake, station and candidate.

    A linear approximation selects the omissions, and every value returned comes from a whole refit. Omitting
    all the records leaves the candidates' average.

    Args:
        records: Anything that `read_flatfile` takes.
        pool: Anything that `load_candidates` takes. By default, the pool for the records' tectonic setting.
        recipe: The options of the fit. By default `Recipe()`.
        scenarios: A table or its file, as for `Composite.predict`. By default the design scenarios.
        refit_count: The largest number of omissions of each kind that are refitted; twice as many candidates.
        jobs: Threads among which the refits are shared; -1 uses every core.

    Returns:
        A row for each omission, scenario and measure, the omission with the largest change of median first:
        `kind`, `id`, the scenario's columns, `imt`, `ln_median_change` and `sigma_change` (the refit less the
        full fit, in ln units), the full fit's `sigma_mu`, and the count of `omitted_records`. A sequence has
        the id of its largest earthquake.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> table = sc.compute_sensitivity(records, pool, sc.Recipe(imts=["PGA"]), refit_count=1)
        >>> sorted(set(table["kind"]))
        ['candidate', 'earthquake', 'sequence', 'station']
    """
    check_refit_count(refit_count)
    table = None if scenarios is None else build_scenario_table(scenarios, {})
    pipeline = Pipeline.from_records(records, pool, (recipe or Recipe()).changed(nonergodic=False), jobs=jobs)
    return SensitivityStudy.from_pipeline(pipeline, table).run(refit_count)


def check_refit_count(refit_count: int) -> None:
    """Reject a `refit_count` that is not a positive whole number."""
    if not isinstance(refit_count, int | np.integer) or refit_count < 1:
        raise InputError(
            "The number of refits must be a whole number of at least 1; got {count!r}.",
            code="invalid_refit_count",
            count=refit_count,
        )


@dataclass(frozen=True, eq=False)
class SensitivityStudy:
    """A fit, and the scenarios at which its refits are compared with it.

    Attributes:
        pipeline: The full fit. Its study holds the candidates' values, which every refit reuses.
        model: Its result.
        table: The scenarios as the result lists them.
        scenarios: Their arrays.
        values: The values of the whole pool at `scenarios`.
        groupings: The records' groups, by kind.
    """

    pipeline: Pipeline
    model: Composite
    table: pd.DataFrame
    scenarios: Scenarios
    values: PoolValues
    groupings: dict[str, Grouping]

    @classmethod
    def from_pipeline(cls, pipeline: Pipeline, table: pd.DataFrame | None) -> Self:
        """Run `pipeline`, and evaluate its pool at `table`, or at the design scenarios if that is None."""
        study, model = pipeline.study, pipeline.run().model
        required = model.equation.requires.union(*(candidate.requires for candidate in study.pool))
        typical = {}
        if table is None:
            table = PlotData.from_model(model).build_design_table()
            typical = compute_typical_location(study.records, required)
        arrays, _ = prepare_scenario_arrays(
            table, required.difference(typical), model.equation.tectonic_region
        )
        scenarios = {**arrays, **{name: np.full(len(table), value) for name, value in typical.items()}}
        values = evaluate_pool(study.pool, scenarios, study.imts, study.horizontal)
        listed = strip_history(table).rename(columns={name: f"scenario_{name}" for name in _RESULT_COLUMNS})
        return cls(pipeline, model, listed.reset_index(drop=True), scenarios, values, group_records(study))

    def run(self, refit_count: int) -> pd.DataFrame:
        """Compute the table of `compute_sensitivity`, for its `refit_count`."""
        with limit_blas_threads():
            effects = self.screen_omissions()
        kinds = effects.index.get_level_values("kind")
        limits = refit_count * np.where(kinds == "candidate", _CANDIDATE_REFIT_FACTOR, 1)
        omissions = effects.index[effects.groupby("kind").cumcount() < limits].tolist()
        refit = partial(self._tabulate_refit, self._predict(self.model))
        with stream_tasks(refit, omissions, self.pipeline.jobs, "Refitting") as results:
            tables = sorted(results, key=lambda table: -np.nan_to_num(table["ln_median_change"].abs().max()))
        return pd.concat(tables, ignore_index=True)

    def screen_omissions(self) -> pd.Series:
        """Approximate each omission's largest effect, by `kind` and `id`, in descending order.

        It is taken over the key measures and those that are not on the spectrum.
        """
        study, model = self.pipeline.screened.study, self.model
        pool_indices = self._find_pool_indices(model)
        tables = []
        key_indices = select_key_imts(study.imts, study.recorded.sum(axis=1).astype(float))
        for index in study.recorded_imt_indices:
            if index not in key_indices and get_imt_type(study.imts[index]).is_on_spectrum:
                continue
            imt, values = study.imts[index], self._select_values(model, [study.imts[index]])
            tables.append(
                approximate_influence(
                    model, study.with_imts([imt]).with_candidates(pool_indices), self.scenarios, values, imt
                )
            )
        table = pd.concat(tables, ignore_index=True)
        effects = table["ln_median_change"].abs() + _SCREENING_EPSILON * table["sigma_change"].abs()
        return effects.groupby([table["kind"], table["id"]]).max().sort_values(ascending=False, kind="stable")

    def _find_pool_indices(self, model: Composite) -> list[int]:
        """Return the index in the whole pool of each candidate of `model`."""
        names = [candidate.name for candidate in self.pipeline.study.pool]
        return [names.index(candidate.name) for candidate in model.pool]

    def _select_values(self, model: Composite, imts: list[str]) -> PoolValues:
        """Select the values of the candidates of `model` at `imts`."""
        cells = np.ix_([self.model.imts.index(imt) for imt in imts], self._find_pool_indices(model))
        values = self.values
        return PoolValues(
            *(array[cells] for array in (values.ln_median, values.sigma, values.tau, values.phi))
        )

    def _predict(self, model: Composite) -> dict[str, Floats]:
        """Return the outputs (imt, scenario) of `model` at the full fit's measures; NaN if it lacks one."""
        imts = list(model.imts)
        outputs = model.equation.evaluate_from_pool_values(
            self.scenarios, imts, self._select_values(model, imts)
        )
        rows = pd.Index(imts).get_indexer(self.model.imts)
        return {name: np.where(rows[:, None] >= 0, output[rows], np.nan) for name, output in outputs.items()}

    def _with_prior_sigma(self, model: Composite) -> Composite:
        """Give the unadjusted `model` the sigma that a fit tends to as its records vanish."""
        study = self.pipeline.study.with_candidates(self._find_pool_indices(model))
        variability = fit_sigma(study, {}, model.equation.median.prior_weights, self.pipeline.priors)
        return replace(model, equation=replace(model.equation, variability=variability))

    def _tabulate_refit(self, full: dict[str, Floats], omission: tuple[str, str]) -> pd.DataFrame:
        """Refit without `omission`, a kind and an id, and tabulate its changes from the `full` outputs."""
        kind, omitted_id = omission
        study = replace(self.pipeline.study, records=strip_history(self.pipeline.study.records))
        recipe = self.pipeline.recipe
        rows = np.zeros(0, np.intp) if kind == "candidate" else self.groupings[kind].find_rows(omitted_id)
        if kind == "candidate":
            study, recipe = _omit_candidate(study, recipe, omitted_id)
        elif np.delete(study.recorded, rows, axis=1).any():
            study = study.select_rows(np.delete(np.arange(len(study.records)), rows))
        else:
            recipe = recipe.changed(adjust=False)
        try:
            model = Pipeline(study, recipe, self.pipeline.priors).run().model
        except InputError as error:
            raise InputError(
                "The model cannot be fitted without the {kind} {id}. {reason}",
                code=error.code,
                kind=kind,
                id=omitted_id,
                reason=error,
            ) from error
        if recipe.adjust != self.pipeline.recipe.adjust:
            model = self._with_prior_sigma(model)
        imts, outputs = self.model.imts, self._predict(model)
        table = self.table.loc[self.table.index.repeat(len(imts))].assign(
            imt=np.tile(imts, len(self.table)),
            **{f"{name}_change": (outputs[name] - full[name]).T.ravel() for name in ("ln_median", "sigma")},
            sigma_mu=full["sigma_mu"].T.ravel(),
            omitted_records=len(rows),
        )
        table.insert(0, "id", omitted_id)
        table.insert(0, "kind", kind)
        return table


def _omit_candidate(study: Study, recipe: Recipe, name: str) -> tuple[Study, Recipe]:
    """Remove the candidate `name` from `study` and from the judgements of `recipe`.

    A measure that only that candidate has is removed too.
    """
    study = study.with_candidates(
        [index for index, candidate in enumerate(study.pool) if candidate.name != name]
    )
    imts = [imt for imt, available in zip(study.imts, study.available, strict=True) if available.any()]
    choice = recipe.choice
    judgements = {
        "experts": tuple(expert for expert in choice.experts if expert.candidate != name),
        "diversity_scores": tuple(
            pair for pair in choice.diversity_scores if name not in (pair.first, pair.second)
        ),
    }
    return study.with_imts(imts), recipe.model_copy(update={"choice": choice.model_copy(update=judgements)})
