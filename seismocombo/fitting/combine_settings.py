"""One composite for each tectonic setting of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from seismocombo.candidates import PoolLike
from seismocombo.core.errors import InputError
from seismocombo.core.history import History
from seismocombo.core.parallel import limit_blas_threads
from seismocombo.core.priors import PRIORS
from seismocombo.core.tectonics import parse_region
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.fitting.variability.shared_sites import share_site_terms
from seismocombo.model.composite import Composite
from seismocombo.model.recipe import Recipe
from seismocombo.records import RecordsLike, read_flatfile, recorded_imts
from seismocombo.screening.admission import build_unrecorded_imt_error, select_default_imts
from seismocombo.screening.tectonic_subsets import SettingSubset, split_by_setting

# With fewer, nothing is left to validate on, and a fit would hardly differ from the pool's average.
MIN_EVENT_COUNT, MIN_RECORD_COUNT = 5, 30


@dataclass(frozen=True, eq=False)
class SettingFit:
    """The `model` of one setting, with the `records` and `pipeline` that its report and validation need."""

    records: pd.DataFrame
    pipeline: Pipeline
    model: Composite


def combine_settings(
    records: RecordsLike, pool: PoolLike | None = None, recipe: Recipe | None = None, *, jobs: int = 1
) -> dict[str, Composite]:
    """Fit a composite for each `tectonic_region` of the records, with site terms shared between them.

    A setting with fewer than 5 earthquakes or 30 records gets its pool's average.

    Args:
        records: Anything that `read_flatfile` takes.
        pool: Candidates for any of the settings. A setting without any gets its default pool.
        recipe: The options of every fit.
        jobs: Threads among which the measures are shared; -1 uses every core.

    Returns:
        The composites, under "crust", "stable", "interface" and "slab".

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> list(sc.combine_settings(records, ["BooreEtAl2014"], sc.Recipe(imts=["PGA"])))
        ['crust']
    """
    table, recipe = read_flatfile(records), recipe or Recipe()
    fits = fit_settings(table, pool, split_by_setting(table, pool, recipe.imts), recipe, jobs)
    return {setting: fit.model for setting, fit in fits.items()}


def fit_settings(
    records: pd.DataFrame,
    pool: PoolLike | None,
    subsets: Sequence[SettingSubset],
    recipe: Recipe,
    jobs: int = 1,
) -> dict[str, SettingFit]:
    """Run one pipeline for each of the `subsets` of `records`, and then share site terms between the models.

    Without `subsets`, all `records` are fitted with `pool` as one setting. See `combine_settings`.
    """
    if not subsets:
        pipeline = Pipeline.from_records(records, pool, recipe, jobs=jobs)
        model = pipeline.run().model
        return {parse_region(model.equation.tectonic_region) or "crust": SettingFit(records, pipeline, model)}
    # Every setting is prepared before any is fitted, so that invalid input is rejected at once.
    recipes = {subset.setting: _derive_recipe(subset, subsets, recipe, records) for subset in subsets}
    pipelines = {
        subset.setting: _prepare_pipeline(subset, recipes[subset.setting], jobs) for subset in subsets
    }
    fits = {
        setting: (pipeline.run().model, pipeline.screened.study) for setting, pipeline in pipelines.items()
    }
    with limit_blas_threads():
        models = share_site_terms(fits, PRIORS)
    for setting in recipes:
        if recipes[setting].adjust != recipe.adjust:
            models[setting] = _add_unadjusted_caveat(models[setting], setting)
        models[setting] = _record_joint_build(models[setting], setting, pipelines, recipe)
    return {
        subset.setting: SettingFit(subset.records, pipelines[subset.setting], models[subset.setting])
        for subset in subsets
    }


def _record_joint_build(
    model: Composite, setting: str, pipelines: Mapping[str, Pipeline], recipe: Recipe
) -> Composite:
    """Return the `model` of `setting` with the user's `recipe` and the pools of the other `pipelines`.

    Its site terms depend on every setting, so a rebuild must fit them all.
    """
    pools = {
        other: [candidate.to_spec() for candidate in pipeline.study.pool]
        for other, pipeline in pipelines.items()
        if other != setting
    }
    joint_build = {"setting": setting, "recipe": recipe.model_dump(mode="json"), "pools": pools}
    return replace(model, provenance={**model.provenance, "joint_build": joint_build})


def _is_too_small(records: pd.DataFrame) -> bool:
    return records["event_id"].nunique() < MIN_EVENT_COUNT or len(records) < MIN_RECORD_COUNT


def _derive_recipe(
    subset: SettingSubset, subsets: Sequence[SettingSubset], recipe: Recipe, records: pd.DataFrame
) -> Recipe:
    """Adapt `recipe` to one `subset` of `records`.

    The result has every measure that the subset's pool supports, and no candidate or id that only other
    `subsets` have. It is unadjusted if the subset is too small to fit.
    """
    requested_imts = recipe.imts or recorded_imts(records)
    if unrecorded_imts := [imt for imt in requested_imts if imt not in recorded_imts(records)]:
        raise build_unrecorded_imt_error(records, unrecorded_imts[0])
    supported_imts = select_default_imts(requested_imts, subset.pool)
    foreign_names = set().union(*(other.names for other in subsets)) - subset.names
    choice = recipe.choice.model_dump()
    choice["experts"] = [expert for expert in choice["experts"] if expert["candidate"] not in foreign_names]
    choice["diversity_scores"] = [
        score
        for score in choice["diversity_scores"]
        if not foreign_names.intersection((score["first"], score["second"]))
    ]
    subset_recipe = recipe.changed(
        imts=recipe.imts or supported_imts or requested_imts,
        choice=choice,
        keep_earthquakes=[name for name in recipe.keep_earthquakes if name not in foreign_names],
        keep_stations=[name for name in recipe.keep_stations if name not in foreign_names],
    )
    if not _is_too_small(subset.records):
        return subset_recipe
    # One strong earthquake resembles a unit error, so the larger subsets check the table's units instead.
    confirm_units = recipe.confirm_units or not all(_is_too_small(other.records) for other in subsets)
    return subset_recipe.changed(
        adjust=False, confirm_units=confirm_units, choice={**choice, "method": "all", "max_candidates": None}
    )


def _add_unadjusted_caveat(model: Composite, setting: str) -> Composite:
    """Return `model` with the caveat that `setting` had too few records to fit."""
    caveat = (
        f"The {setting} records are too few to fit (under {MIN_EVENT_COUNT} earthquakes or "
        f"{MIN_RECORD_COUNT} records), so this is the pool's average, with the candidates' own sigma."
    )
    return replace(model, provenance={**model.provenance, "caveat": caveat})


def _prepare_pipeline(subset: SettingSubset, recipe: Recipe, jobs: int) -> Pipeline:
    """Prepare the pipeline of `subset`. Its `record` column holds row indices of the whole table."""
    try:
        pipeline = Pipeline.from_records(
            subset.records, subset.pool, recipe, jobs=jobs, allow_unrecorded=True
        )
    except InputError as error:
        raise InputError(
            "In the {setting} records: {cause}",
            code="invalid_setting_records",
            setting=subset.setting,
            cause=error,
        ) from None
    study = pipeline.study
    history = History.from_table(study.records)
    history.add(
        "assumed",
        len(study.imts) - len(study.recorded_imt_indices),
        "measures have no {setting} records, and follow the pool and any periods near them",
        code="imt_unrecorded_in_setting",
        setting=subset.setting,
    )
    renumbered = study.records.assign(record=subset.row_indices[study.records["record"]])
    return replace(pipeline, study=replace(study, records=history.attach(renumbered)))
