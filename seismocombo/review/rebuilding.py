"""The inputs of a build as its model records them, and the comparison of the model with a rebuilt one."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from seismocombo.candidates import Pool, PoolLike, deserialize_pool
from seismocombo.core.columns import COORDINATES
from seismocombo.core.errors import InputError
from seismocombo.model.composite import Composite
from seismocombo.model.recipe import Recipe
from seismocombo.model.variant import Variant
from seismocombo.records.replay import StepReplay
from seismocombo.records.source_files import SourceFiles
from seismocombo.screening.tectonic_subsets import SettingSubset, split_by_setting
from seismocombo.study.study import Study

# In ln units. Another processor or linear algebra library changes a prediction by rounding alone.
IDENTITY_TOLERANCE = 1e-6
_MAX_COMPARED_RECORD_COUNT = 500
_COMPARED_OUTPUTS = ("ln_median", "sigma", "tau", "phi", "sigma_mu")


@dataclass(frozen=True, eq=False)
class BuildInputs:
    """The arguments of `fit_settings` that made a model, and its `setting` if there are `subsets`."""

    records: pd.DataFrame
    pool: Pool
    subsets: list[SettingSubset]
    recipe: Recipe
    setting: str

    @classmethod
    def from_model(
        cls, model: Composite, files: SourceFiles, scratch_directory: Path, relations: PoolLike = ()
    ) -> Self:
        """Restore the inputs of `model` from its provenance and the `files`, which this verifies first.

        `relations` are as for `Composite.load`: no file that the model names is run.
        """
        provenance = model.provenance
        if "excluded_candidates" not in provenance:
            raise InputError(
                "The model was built by seismocombo {version}, which did not record its sources. Build it "
                "again with `seismocombo build`.",
                code="provenance_missing",
                version=provenance["versions"]["seismocombo"],
            )
        by_name = {
            candidate.name: candidate
            for candidate in (*model.pool, *deserialize_pool(provenance["excluded_candidates"], relations))
        }
        pool = tuple(by_name[name] for name in model.choice["candidate"])
        joint_build: dict[str, Any] = provenance.get("joint_build", {})
        setting = joint_build.get("setting", "")
        pools = {setting: pool} | {
            name: deserialize_pool(specs, relations) for name, specs in joint_build.get("pools", {}).items()
        }
        steps = provenance["records"]["steps"]
        files.verify(steps)
        records = StepReplay(files, scratch_directory).run(steps, provenance["records"]["source"])
        if not joint_build:
            return cls(records, pool, [], model.recipe, setting)
        subsets = [
            replace(subset, pool=pools[subset.setting])
            for subset in split_by_setting(records, list(pools.values()))
        ]
        return cls(records, pool, subsets, Recipe.from_record(joint_build["recipe"]), setting)


def measure_prediction_difference(original: Composite, rebuilt: Composite, study: Study) -> float:
    """Return the largest difference, in ln units, between the predictions of `original` and `rebuilt`.

    Medians and standard deviations are compared on the hazard grid of `study` and, with each kind of term,
    at a sample of its records. The result is infinite if the two differ in their measures or terms.
    """
    term_tags = [[term.tag for term in model.equation.terms] for model in (original, rebuilt)]
    if original.imts != rebuilt.imts or term_tags[0] != term_tags[1]:
        return np.inf
    records = study.records.sample(min(len(study.records), _MAX_COMPARED_RECORD_COUNT), random_state=0)
    outputs = []
    for model in (original, rebuilt):
        results: list[Any] = [
            Variant().evaluate(model.equation, study.grid.scenarios, model.imts),
            model.predict(records, station_terms=True),
        ]
        if model.equation.has_nonergodic_terms:
            results.append(model.predict(records.dropna(subset=list(COORDINATES)), nonergodic=True))
        outputs.append(
            np.concatenate([np.ravel(result[name]) for result in results for name in _COMPARED_OUTPUTS])
        )
    first, second = outputs
    differences = np.where(np.isnan(first) & np.isnan(second), 0.0, np.abs(first - second))
    return float(np.nan_to_num(differences, nan=np.inf, posinf=np.inf).max())


def list_input_changes(original: Composite, rebuilt: Composite) -> list[str]:
    """List what differs between the fits of `original` and `rebuilt`: versions, records and constants."""
    before, after = original.provenance, rebuilt.provenance
    changes = [
        f"{name} was {version} and is {after['versions'].get(name)}"
        for name, version in before["versions"].items()
        if version != after["versions"].get(name)
    ]
    if before["records"]["sha256"] != after["records"]["sha256"]:
        changes.append("the fitted records have other values")
    if json.dumps(original.priors, sort_keys=True) != json.dumps(rebuilt.priors, sort_keys=True):
        changes.append("the constants of the fit have changed")
    return changes
