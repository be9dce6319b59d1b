"""Reading a user's OpenQuake job, and building its parameters for a run with another tree."""

import ast
import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

from openquake.calculators import base
from openquake.commonlib import logs, readinput
from openquake.hazardlib import valid
from openquake.hazardlib.source.rupture import get_ruptures_aw

from seismocombo.core.errors import InputError
from seismocombo.core.io.logic_tree import (
    REGION_ATTRIBUTE,
    find_branch_sets,
    find_default_branch_sets,
    list_regions,
    read_tree,
)
from seismocombo.exporting.hazard.parameters import (
    CONDITIONAL_SPECTRUM,
    Parameters,
    build_comparison_parameters,
)
from seismocombo.exporting.hazard.plan import ANY_REGION
from seismocombo.exporting.logic_trees import nrml
from seismocombo.exporting.logic_trees.regions import match_regions

# The percentiles of the three default branches.
_DEFAULT_FRACTILES = "0.05 0.5 0.95"
# `SeismoComboGMPE` estimates unknown basin depths, as `predict` does.
_UNKNOWN_BASIN_DEPTHS = dict.fromkeys(
    ("reference_depth_to_1pt0km_per_sec", "reference_depth_to_2pt5km_per_sec"), "-999"
)
# The engine reads no sources without a GMPE. This one has no requirements, and is never evaluated.
_PLACEHOLDER_GMPE = {"gsim": "DummyGMPE", "vs30_tolerance": "-1"}
# 10% and 2% in 50 years.
_DESIGN_RATES = tuple(-math.log1p(-poe) / 50 for poe in (0.1, 0.02))
# Ruptures x sites x measures, about 15 s of work. Below this, starting workers costs more than it saves.
_MIN_PARALLEL_WORK = 1_500_000
# Setting up a rupture costs as much as computing this many sites.
_SITES_PER_RUPTURE = 30


@dataclass(frozen=True)
class Job:
    """A job file, as the engine has read it.

    Attributes:
        path: The .ini file.
        original_parameters: The parameters as the file states them.
        parameters: The parameters of the comparison's runs.
        oq: The engine's validated parameters.
        sites: The engine's site collection, including any stations.
        magnitudes: The magnitudes of the sources, by tectonic region.
        sources: The engine's composite source model; None for a scenario.
    """

    path: Path
    original_parameters: Parameters
    parameters: Parameters
    oq: Any
    sites: Any
    magnitudes: dict[str, list[float]]
    sources: Any = None

    @classmethod
    def read(cls, path: Path, scratch_directory: Path) -> Self:
        """Read and validate the job at `path`. The engine logs to `scratch_directory`."""
        original_parameters = readinput.get_params(str(path.absolute()))
        parameters = build_comparison_parameters(original_parameters, path, scratch_directory)
        tree = parameters["inputs"].get("gsim_logic_tree")
        if nrml.CLASS_NAME in (_read_tree_text(Path(tree)) if tree else parameters.get("gsim", "")):
            parameters = _UNKNOWN_BASIN_DEPTHS | parameters
        reading_parameters = copy.deepcopy(parameters) | ({} if tree else _PLACEHOLDER_GMPE)
        if parameters["calculation_mode"] == "scenario":
            return cls(
                path,
                original_parameters,
                parameters,
                *_read_scenario(reading_parameters, path, scratch_directory),
            )
        levels = readinput.get_oqparam(copy.deepcopy(reading_parameters), validate=False).imtls
        if not levels or not all(min(imt_levels) > 0 for imt_levels in levels.values()):
            raise InputError(
                "{job} has no levels for curves. Set intensity_measure_types_and_levels.",
                code="job_without_levels",
                job=path,
            )
        calculator = _read_inputs("preclassical", reading_parameters, scratch_directory)
        if calculator.sitecol is None:
            raise InputError(
                "{job} has no sites. Set sites, site_model_file or region.",
                code="job_without_sites",
                job=path,
            )
        magnitudes = {
            region: list(map(float, magnitude_texts))
            for region, magnitude_texts in calculator.oqparam.mags_by_trt.items()
        }
        return cls(
            path,
            original_parameters,
            parameters,
            calculator.oqparam,
            calculator.sitecol,
            magnitudes,
            calculator.csm,
        )

    @property
    def has_gmpes(self) -> bool:
        """Whether the job has GMPEs of its own to compare with."""
        return "gsim_logic_tree" in self.oq.inputs or bool(self.parameters.get("gsim"))

    @property
    def has_stations(self) -> bool:
        return "station_data" in self.oq.inputs

    @property
    def has_conditional_spectra(self) -> bool:
        return self.original_parameters.get("postproc_func") == CONDITIONAL_SPECTRUM

    @property
    def has_dependent_ruptures(self) -> bool:
        """Whether any ruptures are clustered or mutually exclusive, so that their rates are not additive."""
        return self.sources is not None and any(group.atomic for group in self.sources.src_groups)

    @property
    def regions(self) -> list[str]:
        return [region for region, magnitudes in self.magnitudes.items() if magnitudes]

    @property
    def design_poes(self) -> tuple[float, ...]:
        """The job's probabilities of exceedance, or else those equivalent to 10% and 2% in 50 years."""
        default_poes = (
            float(f"{-math.expm1(-rate * self.oq.investigation_time):.6g}") for rate in _DESIGN_RATES
        )
        return tuple(poe for poe in self.oq.poes if 0 < poe < 1) or tuple(default_poes)

    @property
    def is_large(self) -> bool:
        """Whether a pool of workers would save time."""
        work_per_rupture = (len(self.sites) + _SITES_PER_RUPTURE) * len(self.oq.imtls)
        if self.sources is None:
            return bool(self.oq.number_of_ground_motion_fields * work_per_rupture > _MIN_PARALLEL_WORK)
        work = accumulate(source.count_ruptures() * work_per_rupture for source in self.sources.get_sources())
        return any(total > _MIN_PARALLEL_WORK for total in work)

    def match_regions(self, requested_regions: Sequence[str | None]) -> list[str]:
        """Return the job's name for each of the models' `requested_regions`."""
        if self.regions != [ANY_REGION]:
            return match_regions(requested_regions, self.regions, self.path)
        if len(requested_regions) > 1:
            raise InputError(
                "{job} has one rupture, and so one region. Give only the model for that region.",
                code="several_models_for_scenario",
                job=self.path,
            )
        return self.regions

    def resolve_original_tree(self, composite_regions: Sequence[str], scratch_directory: Path) -> Path:
        """Return the path of the job's logic tree.

        For a job with a single GMPE or none, write a tree to `scratch_directory`. With none, every region
        must be one of `composite_regions`.
        """
        if "gsim_logic_tree" in self.oq.inputs:
            return Path(self.oq.inputs["gsim_logic_tree"])
        if not self.has_gmpes and (
            other_regions := [region for region in self.regions if region not in composite_regions]
        ):
            raise InputError(
                "{job} has no GMPEs for its other regions ({regions}). Give it a gsim_logic_tree_file.",
                code="regions_without_gmpes",
                job=self.path,
                regions=", ".join(other_regions),
            )
        branches = [(valid.to_toml(self.parameters["gsim"]), 1.0)] if self.has_gmpes else []
        root = nrml.build_tree(self.magnitudes if self.has_gmpes else self.regions, branches)
        nrml.copy_branch_files(root, Path(self.parameters["base_path"]), scratch_directory)
        nrml.write_tree(root, scratch_directory / nrml.TREE_FILE)
        return scratch_directory / nrml.TREE_FILE

    def build_original_parameters(self, original_tree: Path, *, rewritten: bool) -> Parameters:
        """Build the parameters of the run with `original_tree`.

        They name the GMPEs as the job does, unless the tree was `rewritten`.
        """
        parameters = self._build_run_parameters(original_tree)
        # A rewritten tree may have a V/H model that needs basin depths.
        return _replace_tree(_UNKNOWN_BASIN_DEPTHS | parameters, original_tree) if rewritten else parameters

    def build_composite_parameters(self, tree: Path, composite_regions: Sequence[str]) -> Parameters:
        """Build the parameters of the run with `tree`, which has composites in `composite_regions`."""
        # The engine cannot collapse branches that name a file.
        composite_set_ids = [
            branch_set.get("branchSetID")
            for branch_set in find_branch_sets(read_tree(tree))
            if branch_set.get(REGION_ATTRIBUTE) in composite_regions
        ]
        parameters = _replace_tree(
            _UNKNOWN_BASIN_DEPTHS | self._build_run_parameters(tree, composite_set_ids), tree
        )
        # This indexes the original tree's paths. Without it, the engine takes the one nearest the mean.
        parameters.pop("rlz_index", None)
        return parameters

    def _build_run_parameters(self, tree: Path, uncollapsed: Sequence[str | None] = ()) -> Parameters:
        """Build parameters for `tree` that request fractiles if feasible, and keep the sets `uncollapsed`."""
        # A collapsed set would lose its weights by measure.
        uncollapsible = [*uncollapsed, *nrml.find_imt_weighted_sets(read_tree(tree))]
        collapsed = [name for name in self.oq.collapse_gsim_logic_tree if name not in uncollapsible]
        parameters = copy.deepcopy(self.parameters) | {"collapse_gsim_logic_tree": " ".join(collapsed)}
        if "gsim_logic_tree" not in self.oq.inputs and "{" in parameters.get("maximum_distance", ""):
            parameters["maximum_distance"] = self._format_maximum_distance(list_regions(read_tree(tree)))
        # The spread between simulated branches includes sampling error, so they get no fractiles.
        if self.parameters["calculation_mode"] in ("event_based", "scenario"):
            return parameters
        path_count = self.oq.number_of_logic_tree_samples or math.prod(
            (
                len(branch_set.findall("logicTreeBranch"))
                for branch_set in find_default_branch_sets(read_tree(tree))
                if branch_set.get(REGION_ATTRIBUTE) in self.magnitudes
                and branch_set.get("branchSetID") not in collapsed
            ),
            start=self.sources.full_lt.source_model_lt.num_paths,
        )
        # The engine can compute only the mean of a tree with too many paths.
        if not (path_count > self.oq.max_potential_paths and self.oq.fastmean):
            parameters["quantiles"] = parameters.get("quantiles") or _DEFAULT_FRACTILES
        return parameters

    def _format_maximum_distance(self, regions: Sequence[str]) -> str:
        """Format the job's `maximum_distance` by region for only `regions`: a tree forbids any other."""
        stated = ast.literal_eval(self.parameters["maximum_distance"].strip())
        default = stated.get("default", float(self.oq.maximum_distance("default").y.max()))
        return repr({region: stated[region] for region in regions if region in stated} | {"default": default})


def _replace_tree(parameters: Parameters, tree: Path) -> Parameters:
    """Return `parameters` with `tree` as the only source of GMPEs."""
    without_gsim = {name: value for name, value in parameters.items() if name != "gsim"}
    return without_gsim | {"inputs": parameters["inputs"] | {"gsim_logic_tree": str(tree)}}


def _read_tree_text(tree: Path) -> str:
    return "".join(read_tree(tree).itertext())


def _read_scenario(
    parameters: Parameters, path: Path, scratch_directory: Path
) -> tuple[Any, Any, dict[str, list[float]]]:
    """Read the engine's parameters, the sites and the magnitude by region of the scenario job at `path`.

    An exposure may determine the first two.
    """
    inputs = parameters["inputs"]
    tree, rupture_file = inputs.get("gsim_logic_tree"), inputs.get("rupture_model", "")
    magnitudes = get_ruptures_aw(rupture_file).array["mag"] if rupture_file.endswith(".csv") else []
    if len(magnitudes) > 1:
        raise InputError(
            "{path} has {rupture_count} ruptures. Compare one at a time.",
            code="scenario_with_several_ruptures",
            path=rupture_file,
            rupture_count=len(magnitudes),
        )
    regions = list_regions(read_tree(Path(tree))) if tree else [ANY_REGION]
    # The engine accepts further regions only with a rupture in CSV.
    if len(magnitudes) and parameters.get("keep_trt") in regions:
        regions = [parameters["keep_trt"]]
    if len(regions) > 1:
        raise InputError(
            "The scenario {job} has one rupture, and its logic tree has {region_count} regions. Keep only "
            "the branch set of the rupture's region.",
            code="scenario_with_several_regions",
            job=path,
            region_count=len(regions),
        )
    if not (rupture_file or parameters.get("rupture_dict")):
        raise InputError(
            "The scenario {job} has no rupture. Set rupture_model_file or rupture_dict or, if the job "
            "continues an earlier calculation, give that calculation's job.",
            code="scenario_without_rupture",
            job=path,
        )
    if not parameters.get("number_of_ground_motion_fields"):
        raise InputError(
            "The scenario {job} does not set number_of_ground_motion_fields. Add it.",
            code="scenario_without_field_count",
            job=path,
        )
    calculator = _read_inputs("scenario", parameters, scratch_directory)
    magnitude = magnitudes[0] if len(magnitudes) else readinput.get_rupture(calculator.oqparam).mag
    return calculator.oqparam, calculator.sitecol.complete, {regions[0]: [round(float(magnitude), 4)]}


def _read_inputs(calculation_mode: str, parameters: Parameters, scratch_directory: Path) -> Any:
    """Create the engine's calculator for `calculation_mode`, and have it only read and check the inputs."""
    with logs.init(parameters, log_file=str(scratch_directory / "reading.log")) as log:
        calculator = base.calculators[calculation_mode](log.get_oqparam(), log.calc_id)
        with calculator.datastore:
            calculator.read_inputs()
    # The engine gives a site model the reference Vs30 only if a GMPE needs it, as a composite will.
    sites = calculator.sitecol
    for collection in () if sites is None else (sites, sites.complete):
        if "vs30" not in collection.array.dtype.names and parameters.get("reference_vs30_value"):
            collection.add_col("vs30", float, calculator.oqparam.reference_vs30_value)
    return calculator
