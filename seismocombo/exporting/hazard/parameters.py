"""A job's parameters, modified to produce the outputs that are compared."""

import copy
from pathlib import Path
from typing import Any

from openquake.commonlib import readinput
from openquake.commonlib.oqvalidation import OqParam
from openquake.hazardlib import valid

from seismocombo.core.errors import InputError
from seismocombo.core.imts import get_imt_type, parse_imt
from seismocombo.model.average_sa import is_average_sa

Parameters = dict[str, Any]

CONDITIONAL_SPECTRUM = "conditional_spectrum.main"
_HAZARD_MODES = ("classical", "disaggregation", "event_based", "scenario")
# Of a loss calculation, only the hazard is compared, at the assets' sites and intensity measures.
HAZARD_MODES_BY_LOSS_MODE = {
    **dict.fromkeys(("classical_risk", "classical_damage", "classical_bcr"), "classical"),
    **dict.fromkeys(("event_based_risk", "event_based_damage", "ebrisk"), "event_based"),
    **dict.fromkeys(("scenario_risk", "scenario_damage"), "scenario"),
}
# The default levels of an event-based job end at the measure's physical limit, and span this ratio.
_DEFAULT_LEVEL_RATIO, _DEFAULT_LEVEL_COUNT = 1e5, 60
_EXTERNAL_RESULT_PARAMETERS = ("hazard_calculation_id", "job_id", "shakemap_id", "shakemap_uri")
_EXTERNAL_RESULT_INPUTS = ("gmfs", "hazard_curves", "shakemap", "multi_peril")


def build_comparison_parameters(
    original_parameters: Parameters, path: Path, scratch_directory: Path
) -> Parameters:
    """Modify the `original_parameters` of the job at `path` to give mean curves or a scenario's fields.

    The engine's own exports are disabled, and directed to `scratch_directory`.
    """
    parameters = {OqParam.ALIASES.get(name, name): value for name, value in original_parameters.items()}
    _check_supported(parameters, path)
    is_loss_job = parameters["calculation_mode"] in HAZARD_MODES_BY_LOSS_MODE
    mode = HAZARD_MODES_BY_LOSS_MODE.get(parameters["calculation_mode"], parameters["calculation_mode"])
    parameters["calculation_mode"] = mode
    if mode != "scenario":
        _check_sources(parameters, path)
    if mode == "event_based":
        parameters = _request_event_based_curves(parameters, path, is_loss_job)
    if mode == "scenario":
        # The engine runs every branch of a scenario, even if it then weights them as samples.
        parameters |= {"number_of_logic_tree_samples": "0", "ground_motion_fields": "true"}
    # A post-processor's results would stay in the scratch datastore.
    parameters.pop("postproc_func", None)
    return parameters | {
        "mean": "true",
        "exports": "",
        "export_dir": str(scratch_directory),
        "cache": "false",
    }


def _request_event_based_curves(parameters: Parameters, path: Path, is_loss_job: bool) -> Parameters:
    """Return the `parameters` of the event-based job at `path`, changed to give curves."""
    has_fields = valid.boolean(parameters.get("ground_motion_fields", "true"))
    if not (is_loss_job or has_fields or valid.boolean(parameters.get("hazard_curves_from_gmfs", "false"))):
        raise InputError(
            "{job} generates only ruptures, so no GMPE is run. Set hazard_curves_from_gmfs = true.",
            code="job_without_ground_motion",
            job=path,
        )
    parameters = parameters | {"hazard_curves_from_gmfs": "true", "ground_motion_fields": "true"}
    if "intensity_measure_types_and_levels" not in parameters:
        parameters["intensity_measure_types_and_levels"] = _format_default_levels(parameters, path)
        parameters.pop("intensity_measure_types", None)
    # With fields at many sites, the engine requires this. The value is its default, which discards nothing.
    return parameters if has_fields else {"minimum_intensity": "1e-10"} | parameters


def _format_default_levels(parameters: Parameters, path: Path) -> str:
    """Format levels for the measures that the event-based job at `path` lists, or its risk functions use."""
    without_curves = {"hazard_curves_from_gmfs": "false", "ground_motion_fields": "false"}
    oq = readinput.get_oqparam(copy.deepcopy(parameters) | without_curves, validate=False)
    # This sets the measures, and any `minimum_intensity` that the risk functions imply.
    readinput.get_crmodel(oq)
    if not (imts := oq.get_primary_imtls()):
        raise InputError(
            "{job} requests no ground motion. Set intensity_measure_types.", code="job_without_imts", job=path
        )
    # The engine discards the motions below these, so that a curve would be too low there.
    min_levels, entries = dict(zip(oq.imtls, oq.min_iml, strict=True)), []
    for imt in imts:
        # `check_model` rejects a measure of any other type, whatever its levels.
        high = get_imt_type(imt).max_value if parse_imt(imt) or is_average_sa(imt) else _DEFAULT_LEVEL_RATIO
        low = max(high / _DEFAULT_LEVEL_RATIO, min_levels[imt])
        entries.append(f"{imt!r}: logscale({low:g}, {high:g}, {_DEFAULT_LEVEL_COUNT})")
    return "{" + ", ".join(entries) + "}"


def _check_sources(parameters: Parameters, path: Path) -> None:
    """Reject `parameters` that name no source model, without which there are no hazard curves."""
    if parameters["inputs"].keys() & {"source_model_logic_tree", "source_model"}:
        return
    if "rupture_model" in parameters["inputs"]:
        raise InputError(
            "{job} takes its ruptures from rupture_model_file, and curves are compared only for a source "
            "model. Give the job that made the ruptures, or run `seismocombo export --tree`, and then this "
            "job with `oq`.",
            code="job_imports_ruptures",
            job=path,
        )
    raise InputError(
        "{job} has no source model. Set source_model_logic_tree_file or, if the job continues an earlier "
        "calculation, give that calculation's job.",
        code="job_without_sources",
        job=path,
    )


def _check_supported(parameters: Parameters, path: Path) -> None:
    """Reject `parameters` whose calculation mode or inputs cannot be compared."""
    mode, inputs = parameters.get("calculation_mode"), parameters["inputs"]
    if mode == "conditional_spectrum":
        raise InputError(
            "This engine has no calculation_mode {mode}. In {job}, set it to classical, and add "
            "postproc_func = {function}.",
            code="obsolete_calculation_mode",
            mode=mode,
            job=path,
            function=CONDITIONAL_SPECTRUM,
        )
    if mode not in (*_HAZARD_MODES, *HAZARD_MODES_BY_LOSS_MODE):
        raise InputError(
            "The calculation_mode of {job} is {mode!r}. To compare its hazard, set it to one of {choices}. "
            "To run it as it is, run `seismocombo export --tree`, and then the job with `oq`.",
            code="unsupported_calculation_mode",
            job=path,
            mode=mode,
            choices=", ".join(_HAZARD_MODES),
        )
    external = [name for name in _EXTERNAL_RESULT_PARAMETERS if parameters.get(name)]
    external += [f"{name}_file" for name in _EXTERNAL_RESULT_INPUTS if name in inputs]
    if external:
        raise InputError(
            "{job} imports precomputed results through {parameter}, so no GMPE is run. Remove that line, or "
            "give the job that computed them.",
            code="job_imports_results",
            job=path,
            parameter=external[0],
        )
    if any(name.endswith(".hdf5") for name in inputs.get("exposure", ())):
        raise InputError(
            "{job} takes its GMPEs from an HDF5 exposure. Give the exposure as XML.",
            code="hdf5_exposure",
            job=path,
        )
    # The engine would overwrite the user's file with its conversion.
    if inputs.get("rupture_model", "").endswith(".json"):
        raise InputError(
            "The rupture_model_file of {job} is JSON. Give it as XML, or as rupture_dict.",
            code="json_rupture",
            job=path,
        )
    if "station_data" in inputs and not mode.startswith("scenario"):
        raise InputError(
            "Only a scenario can be conditioned on stations. Remove station_data_file from {job}.",
            code="station_data_without_scenario",
            job=path,
        )
