"""The registry of every patch to OpenQuake. Nothing is patched until `apply_patches` is called.

Each entry has a test in tests/exporting/engine_patches that shows the defect in the unpatched engine.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from seismocombo.exporting.curve_statistics import compute_fractile_curve
from seismocombo.exporting.engine_patches import (
    conditioning,
    convolution,
    defect_probes,
    distances,
    file_arguments,
    gridded_surfaces,
    gsim_trees,
    hazard_process,
    job_preparation,
    nonlinear_soil,
    rupture_batches,
    site_models,
    tree_checks,
)
from seismocombo.exporting.engine_patches.patch import (
    KNOWN_VERSIONS,
    ONLY_3_25,
    ONLY_3_26,
    EngineVersions,
    Patch,
    ResultGuard,
    Scope,
    get_engine_version,
    wrap_with,
)

_ALL_VERSIONS = EngineVersions()
# A job that uses a composite gives the same results under plain `oq` as under `hazard`.
_COMPOSITE_JOBS = (Scope.COMPOSITE_LOADED, Scope.HAZARD_PROCESS)

_STATION_GUARD = ResultGuard("station_data_file", lambda oq: "station_data" in oq.inputs)
_MINIMUM_DISTANCE_GUARD = ResultGuard(
    "minimum_distance", lambda oq: oq.minimum_distance, defect_probes.clamps_signed_distances
)

PATCHES = {
    "defer_numba_compilation": Patch(
        "numba:njit",
        _ALL_VERSIONS,
        (Scope.HAZARDLIB_IMPORT,),
        "Importing hazardlib compiles, for 80 s, numba functions that no GMPE calls.",
        applied_by="seismocombo.candidates:import_hazardlib",
    ),
    "load_gsim_classes": Patch(
        "sys:meta_path",
        _ALL_VERSIONS,
        (Scope.REGISTERED,),
        "The engine reads no entry points, so it does not find GMPE classes in other packages.",
        applied_by="seismocombo.exporting.import_hook:install",
    ),
    "resolve_file_arguments": Patch(
        "openquake.hazardlib.valid:gsim",
        _ALL_VERSIONS,
        (Scope.REGISTERED, Scope.COMPOSITE_LOADED, Scope.HAZARD_PROCESS),
        "A nested file argument is resolved against the working directory, and an absolute one loses its "
        "directory.",
        wrap_with(file_arguments.parse_gsim),
    ),
    "keep_modified_file_paths": Patch(
        "openquake.hazardlib.valid:modified_gsim",
        _ALL_VERSIONS,
        (Scope.REGISTERED, Scope.COMPOSITE_LOADED, Scope.HAZARD_PROCESS),
        "The modified GMPE gets only the base names of the original's files.",
        wrap_with(file_arguments.modify_gsim),
    ),
    "reject_missing_avgsa": Patch(
        "openquake.hazardlib.contexts:ContextMaker.__init__",
        _ALL_VERSIONS,
        (Scope.COMPOSITE_LOADED,),
        "A GMPE that lacks AvgSA returns SA(T) for AvgSA(T), without an error.",
        wrap_with(gsim_trees.initialize_context_maker),
        is_required=True,
    ),
    "prepare_job": Patch(
        "openquake.commonlib.oqvalidation:OqParam.validate",
        _ALL_VERSIONS,
        _COMPOSITE_JOBS,
        "A convolution drops the hazard outside the job's rock levels, and the job's distances are parsed "
        "before `keep_small_magnitudes` applies. The replacement also verifies every `guard`.",
        wrap_with(job_preparation.prepare_job),
        skip_unless_imported=True,
        is_required=True,
    ),
    "keep_footwall_sites": Patch(
        "openquake.hazardlib.contexts:ContextMaker.recarray",
        _ALL_VERSIONS,
        _COMPOSITE_JOBS,
        "`minimum_distance` also clamps the coordinates `rx` and `ry0`, which moves footwall sites to the "
        "hanging wall.",
        wrap_with(distances.build_clamped_context),
        guard=_MINIMUM_DISTANCE_GUARD,
    ),
    "keep_footwall_sites_of_point_sources": Patch(
        "openquake.hazardlib.contexts:_get_ctx_planar",
        _ALL_VERSIONS,
        _COMPOSITE_JOBS,
        "The contexts of point and area sources are clamped separately, in the same way.",
        wrap_with(distances.build_clamped_context),
        guard=_MINIMUM_DISTANCE_GUARD,
    ),
    "check_logic_tree": Patch(
        "openquake.commonlib.readinput:get_gsim_lt",
        _ALL_VERSIONS,
        (Scope.COMPOSITE_LOADED,),
        "Only enumerated classical curves use the weights by measure, and branches of different horizontal "
        "components are averaged unconverted.",
        wrap_with(tree_checks.read_checked_tree),
        skip_unless_imported=True,
        is_required=True,
    ),
    **{
        f"derive_gridded_{name}": Patch(
            f"openquake.hazardlib.geo.surface.gridded:GriddedSurface.{method}",
            _ALL_VERSIONS,
            _COMPOSITE_JOBS,
            f"A gridded rupture has no `{name}`, which stops any GMPE that needs it.",
            wrap_with(function),
        )
        for name, method, function in (
            ("width", "get_width", gridded_surfaces.compute_width),
            ("rx", "get_rx_distance", gridded_surfaces.compute_rx),
            ("ry0", "get_ry0_distance", gridded_surfaces.compute_ry0),
        )
    },
    "fill_site_model_depths": Patch(
        "openquake.commonlib.readinput:get_site_model",
        KNOWN_VERSIONS,
        _COMPOSITE_JOBS,
        "A site model in XML that lacks a basin depth is rejected, although the job states a reference one.",
        wrap_with(site_models.read_site_model),
        skip_unless_imported=True,
    ),
    "keep_uncollapsed_branches": Patch(
        "openquake.hazardlib.gsim_lt:GsimLogicTree.collapse",
        _ALL_VERSIONS,
        _COMPOSITE_JOBS,
        "Collapsing some branch sets drops all but the last branch of every other set.",
        wrap_with(gsim_trees.collapse_branch_sets),
        guard=ResultGuard("collapse_gsim_logic_tree", lambda oq: oq.collapse_gsim_logic_tree),
    ),
    "batch_ruptures": Patch(
        "openquake.calculators.event_based:_event_based",
        # The function is private, and differs in other versions. Results are the same without the patch.
        KNOWN_VERSIONS,
        (Scope.COMPOSITE_LOADED,),
        "GMPEs are called once per rupture, so the overhead of calling each candidate dominates. While it "
        "runs, the replacement also replaces `get_computer` in that module.",
        wrap_with(rupture_batches.compute_fields_in_batches),
        skip_unless_imported=True,
    ),
    "batch_magnitudes": Patch(
        "openquake.hazardlib.contexts:ContextMaker.gen_poes",
        # Results are the same without the patch.
        KNOWN_VERSIONS,
        (Scope.COMPOSITE_LOADED,),
        "GMPEs are called once per magnitude, so the overhead of calling each candidate dominates.",
        wrap_with(rupture_batches.generate_poes_in_batches),
    ),
    "extend_branch_id_alphabet": Patch(
        "openquake.hazardlib.gsim_lt:BASE183",
        _ALL_VERSIONS,
        (Scope.SAMPLED_TREE,),
        "A branch id has one character from this alphabet, which limits the size of a branch set.",
        gsim_trees.extend_alphabet,
    ),
    "extend_branch_key_alphabet": Patch(
        "openquake.hazardlib.gsim_lt:keyno.__defaults__",
        _ALL_VERSIONS,
        (Scope.SAMPLED_TREE,),
        "`keyno` has the same alphabet as its default argument.",
        lambda defaults: tuple(map(gsim_trees.extend_alphabet, defaults)),
    ),
    "bind_to_loopback": Patch(
        "openquake.baselib.parallel:Socket",
        _ALL_VERSIONS,
        (Scope.HAZARD_PROCESS,),
        "Up to 3.26 the engine listens for results on every interface, and unpickles what it receives.",
        wrap_with(hazard_process.create_loopback_socket),
    ),
    "unzip_to_temporary_directory": Patch(
        "openquake.commonlib.readinput:unzip_rename",
        _ALL_VERSIONS,
        (Scope.HAZARD_PROCESS,),
        "A zipped input is extracted into the user's directory.",
        wrap_with(hazard_process.unzip_to_temporary_directory),
    ),
    "keep_small_magnitudes": Patch(
        "openquake.hazardlib.calc.filters:MINMAG",
        _ALL_VERSIONS,
        _COMPOSITE_JOBS,
        "Ruptures below M 2.5 get an integration distance of zero, and are dropped without a warning.",
        lambda _: 0.0,
        guard=ResultGuard(
            "a job without a minimum_magnitude of 2.5 or more",
            lambda oq: min(oq.minimum_magnitude.values()) < distances.UNPATCHED_MIN_MAGNITUDE,
            defect_probes.drops_small_magnitudes,
        ),
    ),
    "accept_distances_for_small_magnitudes": Patch(
        "openquake.hazardlib.calc.filters:IntegrationDistance.new",
        _ALL_VERSIONS,
        (Scope.REGISTERED,),
        "A `maximum_distance` that lists a magnitude below 2.5 is rejected before any GMPE is constructed.",
        lambda original: staticmethod(wrap_with(distances.parse_maximum_distance)(original)),
    ),
    "copy_event_ids": Patch(
        "openquake.calculators.event_based:build_slice_by_event",
        _ALL_VERSIONS,
        _COMPOSITE_JOBS,
        "The read-only arrays of pandas 3 crash the calculation of fields with 1,000 sites or more.",
        wrap_with(hazard_process.build_event_slices),
        skip_unless_imported=True,
    ),
    "accept_gmpes_with_site_term": Patch(
        "openquake.hazardlib.site_amplification:Amplifier.check",
        _ALL_VERSIONS,
        _COMPOSITE_JOBS,
        "Amplification jobs reject a GMPE that declares no reference Vs30, even if Vs30 is its predictor.",
        wrap_with(convolution.check_reference_vs30),
    ),
    "refine_convolution": Patch(
        "openquake.hazardlib.site_amplification:Amplifier.amplify_one",
        _ALL_VERSIONS,
        _COMPOSITE_JOBS,
        "Bins of 5 to 10% in rock motion shift the soil's curve when the amplification has little scatter.",
        lambda _: convolution.convolve_curves,
        guard=ResultGuard(
            "amplification by convolution", convolution.is_convolved, defect_probes.misplaces_convolved_hazard
        ),
    ),
    "convolve_nonlinear_soil": Patch(
        "openquake.hazardlib.contexts:ContextMaker._gen_poes",
        _ALL_VERSIONS,
        (Scope.NONLINEAR_SITE,),
        "A GMPE can give only a lognormal distribution, which overstates strong motion on nonlinear soil.",
        wrap_with(nonlinear_soil.generate_soil_poes),
        is_required=True,
    ),
    "accept_unwrapped_avgsa": Patch(
        "openquake.commonlib.oqvalidation:OqParam.get_imts",
        EngineVersions(first=(3, 26)),
        (Scope.HAZARD_PROCESS,),
        "A job that requests AvgSA cannot be read before `hazard` has wrapped its GMPEs to compute it.",
        wrap_with(lambda original, oq: original(oq) - {"AvgSA"}),
    ),
    "centre_fractiles": Patch(
        "openquake.hazardlib.stats:quantile_curve",
        _ALL_VERSIONS,
        (Scope.HAZARD_PROCESS,),
        "Each branch is plotted at the top of its weight, which biases every fractile low.",
        lambda _: compute_fractile_curve,
        guard=ResultGuard("fractiles", lambda oq: oq.quantiles, defect_probes.biases_fractiles),
    ),
    "condition_each_imt": Patch(
        "openquake.hazardlib.calc.conditioned_gmfs:get_me_ta_ph",
        ONLY_3_25,
        _COMPOSITE_JOBS,
        "Conditioning on stations uses the first intensity measure's median and sigmas for all of them.",
        wrap_with(conditioning.condition_each_imt),
        guard=_STATION_GUARD,
    ),
    "condition_each_imt_3_26": Patch(
        "openquake.calculators.event_based:build_precomputed",
        ONLY_3_26,
        _COMPOSITE_JOBS,
        "As `condition_each_imt`.",
        wrap_with(conditioning.build_conditioners),
        skip_unless_imported=True,
        guard=_STATION_GUARD,
    ),
    "use_each_observation_error": Patch(
        "openquake.hazardlib.calc.conditioned_gmfs:create_result",
        ONLY_3_25,
        _COMPOSITE_JOBS,
        "Every observation at a station gets the LN_SIGMA of the first.",
        wrap_with(conditioning.create_result),
        guard=_STATION_GUARD,
    ),
    "use_each_observation_error_3_26": Patch(
        "openquake.hazardlib.calc.conditioned_gmfs:createD",
        ONLY_3_26,
        _COMPOSITE_JOBS,
        "As `use_each_observation_error`.",
        wrap_with(conditioning.create_station_matrices),
        guard=_STATION_GUARD,
    ),
    "fill_station_site_parameters": Patch(
        "openquake.commonlib.readinput:get_station_data",
        KNOWN_VERSIONS,
        _COMPOSITE_JOBS,
        "Without a site model, a station that is not one of the job's sites gets a Vs30 of 0.",
        wrap_with(conditioning.read_station_data),
        skip_unless_imported=True,
        guard=_STATION_GUARD,
    ),
    "set_worker_count": Patch(
        "openquake.baselib.parallel:num_cores",
        _ALL_VERSIONS,
        (Scope.HAZARD_PROCESS,),
        "The worker count is fixed at import, before the size of the job is known.",
        applied_by="seismocombo.exporting.hazard.engine_runs:set_worker_count",
    ),
}

_is_suspended = ContextVar("is_patching_suspended", default=False)
_applied_scopes: set[Scope] = set()


def apply_patches(scope: Scope) -> None:
    """Apply the patches of `scope` to this process. Calling it again changes nothing."""
    if not _is_suspended.get():
        _applied_scopes.add(scope)
        for patch in PATCHES.values():
            if scope in patch.scopes:
                patch.apply()


def is_scope_applied(scope: Scope) -> bool:
    return scope in _applied_scopes


def verify_patches(oq: Any) -> None:
    """On an engine that is not in `KNOWN_VERSIONS`, refuse the job `oq` if its results could be wrong."""
    if get_engine_version() not in KNOWN_VERSIONS:
        patches = [patch for patch in PATCHES.values() if _applied_scopes.intersection(patch.scopes)]
        for guard in dict.fromkeys(patch.guard for patch in patches if patch.guard):
            guard.verify(oq)


@contextmanager
def suspend_patching() -> Iterator[None]:
    """Make `apply_patches` do nothing in this block, so that a composite can be constructed to inspect it."""
    token = _is_suspended.set(True)
    try:
        yield
    finally:
        _is_suspended.reset(token)
