"""Validation before any run: rejects jobs that a composite does not cover or that the engine gets wrong."""

import numpy as np

from seismocombo.core.basin import BASIN_DEPTH_ESTIMATORS, UNKNOWN_DEPTH
from seismocombo.core.errors import InputError
from seismocombo.core.imts import parse_imt
from seismocombo.core.sphere import to_cartesian
from seismocombo.exporting.engine_patches.job_checks import check_amplified_outputs
from seismocombo.exporting.engine_patches.nonlinear_soil import check_nonlinear_job
from seismocombo.exporting.hazard.curve_results import get_spectral_period
from seismocombo.exporting.hazard.job import Job
from seismocombo.exporting.logic_trees.options import TreeOptions
from seismocombo.exporting.stations import check_station, check_station_location
from seismocombo.model.amplification import Amplification
from seismocombo.model.average_sa import is_average_sa
from seismocombo.model.conditional import list_conditional_imts
from seismocombo.model.equation import Equation
from seismocombo.model.station_sites import describe_unfilled_sites

# Larger than rounding, and than the difference between two estimates for one site.
_LN_VS30_TOLERANCE = 0.2


def check_job(job: Job, options: TreeOptions) -> None:
    """Reject parameters of `job` that conflict with each other or with `options`."""
    if options.weight < 1 and not job.has_gmpes:
        raise InputError(
            "With a weight of {weight:g}, other GMPEs must keep the rest, and {job} has none. Give it a "
            "gsim_logic_tree_file.",
            code="weight_without_gmpes",
            weight=options.weight,
            job=job.path,
        )
    if (options.station is not None or options.amplification) and len(job.sites) > 1:
        raise InputError(
            "A model {qualifier} is for one site, and {job} has {site_count}"
            + ", with its stations" * job.has_stations
            + ". Keep only that site in the job.",
            code="site_specific_with_several_sites",
            qualifier="with an amplification" if options.amplification else f"of station {options.station}",
            job=job.path,
            site_count=len(job.sites),
            has_stations=job.has_stations,
        )
    if "amplification" in job.oq.inputs:
        _check_job_amplification(job, options)
    if job.has_stations:
        _check_station_conditioning(options)
    if options.has_conversion_options:
        _check_conversion(job, options)
    if options.build_variant().has_nonlinear_site:
        check_nonlinear_job(job.oq, is_hazard_process=True)
    if job.has_conditional_spectra:
        _check_conditional_spectra(job)


def _check_conversion(job: Job, options: TreeOptions) -> None:
    """Reject inputs of `job` that are for another motion than the one to which `options` convert."""
    changes_motion = options.conversion.changes_damping or options.vertical_ratio is not None
    conflicts = {
        "horiz_comp_to_geom_mean": job.oq.horiz_comp_to_geom_mean
        and (options.component or options.vertical_ratio),
        "station_data_file": job.has_stations and changes_motion,
        "amplification_csv": "amplification" in job.oq.inputs and changes_motion,
    }
    for parameter in filter(conflicts.get, conflicts):
        raise InputError(
            "The {parameter} of {job} is for another component or damping than the converted motion. Remove "
            "it, or omit --component, --damping and --vertical-ratio.",
            code="conversion_conflicts_with_job",
            parameter=parameter,
            job=job.path,
        )


def check_vertical_ratio_coverage(job: Job, ratio: Equation) -> None:
    """Reject magnitudes and sites of `job` that the V/H model `ratio` does not cover in any region."""
    for region in job.regions:
        _check_magnitudes(job, ratio, region)
    _check_site_columns(job, ratio)


def _check_job_amplification(job: Job, options: TreeOptions) -> None:
    """Reject `options` and outputs that are wrong when `job` has its own amplification file."""
    site_options = {
        "--nonergodic": options.nonergodic,
        "--amplification": options.amplification is not None,
        "--station": options.station is not None,
    }
    for option, is_set in site_options.items():
        if is_set:
            raise InputError(
                "{job} amplifies rock motion itself, so {option} would count the site's response twice. Omit "
                "one or the other.",
                code="amplified_twice",
                job=job.path,
                option=option,
            )
    check_amplified_outputs(job.oq, job.has_conditional_spectra)


def _check_station_conditioning(options: TreeOptions) -> None:
    """Reject `options` with which a job cannot be conditioned on its stations."""
    if options.nonergodic and not options.samples:
        raise InputError(
            "Conditioning on stations would absorb a branch's uniform shift into the event term, and so hide "
            "each site's uncertainty. Omit --branches: the branches are then sampled maps.",
            code="conditioning_with_parallel_branches",
        )


def _check_conditional_spectra(job: Job) -> None:
    """Reject a `job` that requests conditional spectra without what they require."""
    oq = job.oq
    if oq.calculation_mode not in ("classical", "disaggregation"):
        raise InputError(
            "A conditional spectrum needs calculation_mode = classical, not {mode}. Set that in {job}.",
            code="conditional_spectrum_mode",
            mode=oq.calculation_mode,
            job=job.path,
        )
    if not (oq.cross_correl and len(oq.poes) and oq.imt_ref in oq.imtls):
        raise InputError(
            "The conditional spectrum of {job} needs cross_correlation (such as BakerJayaram2008), poes, and "
            "an imt_ref among its intensity measures. Set all three.",
            code="conditional_spectrum_incomplete",
            job=job.path,
        )
    if np.isnan(get_spectral_period(oq.imt_ref)):
        raise InputError(
            "The imt_ref of {job} is {imt}, which has no period. Give PGA or an SA.",
            code="non_spectral_imt_ref",
            job=job.path,
            imt=oq.imt_ref,
        )
    if len(job.sites) > oq.max_sites_disagg:
        raise InputError(
            "For a conditional spectrum, set max_sites_disagg = {site_count} in {job}.",
            code="conditional_spectrum_too_many_sites",
            site_count=len(job.sites),
            job=job.path,
        )
    if job.has_dependent_ruptures:
        raise InputError(
            "A conditional spectrum sums independent ruptures, and {job} has a cluster or mutually exclusive "
            "ones. Remove postproc_func, or that source group.",
            code="conditional_spectrum_dependent_ruptures",
            job=job.path,
        )


def check_model(job: Job, equation: Equation, region: str, options: TreeOptions) -> None:
    """Reject intensity measures, magnitudes and sites of `job` that `equation` does not cover in `region`."""
    imts = [parse_imt(imt) or imt for imt in job.oq.imtls]
    derived_imts = {*filter(is_average_sa, imts), *list_conditional_imts(equation)}
    if missing_imts := [imt for imt in imts if not (imt in derived_imts or equation.has_imt(imt))]:
        raise InputError(
            "{job} requests {imts}. The model{qualifier} has {available}, and any period between two of "
            "these. Change the job, or build the model with those intensity measures.",
            code="job_imts_not_covered",
            job=job.path,
            imts=", ".join(missing_imts),
            qualifier=f" for {region!r}" * (len(job.regions) > 1),
            available=", ".join(equation.imts),
        )
    options.build_variant().resolve_imts(options.attach_vertical_ratio(equation), imts)
    _check_magnitudes(job, equation, region)
    _check_site_columns(job, equation)
    if options.station is not None:
        check_station_location(equation, options.station, job.sites.lons, job.sites.lats)
        check_station(equation, options.station, job.sites.vs30)


def _check_site_columns(job: Job, equation: Equation) -> None:
    """Reject `job` if its sites lack a column that `equation` needs and that has no default in the engine."""
    sites = job.sites.array
    for name in sorted(equation.requires.intersection(("vs30", "slope", "geology"))):
        if name not in sites.dtype.names or (name == "vs30" and np.isnan(sites[name]).any()):
            raise InputError(
                "The composite needs {column}, which {job} does not give. Add it to the site model{hint}.",
                hint=", or set reference_vs30_value" * (name == "vs30"),
                code="missing_job_predictor",
                column=name,
                job=job.path,
            )


def _check_magnitudes(job: Job, equation: Equation, region: str) -> None:
    """Reject magnitudes of `job` in `region` that contribute hazard and that `equation` does not cover."""
    low, high = equation.magnitude_range
    get_max_distance = job.oq.maximum_distance(region)
    magnitudes = [magnitude for magnitude in job.magnitudes[region] if get_max_distance(magnitude) > 0]
    if not magnitudes or (low <= min(magnitudes) and max(magnitudes) <= high):
        return
    if job.sources is None:
        raise InputError(
            "The rupture of {job} has M {magnitude:g}, and the model covers M {low:g} to {high:g}. Change "
            "it, or build the model with `magnitudes = [low, high]` in its recipe.",
            code="rupture_magnitude_not_covered",
            job=job.path,
            magnitude=magnitudes[0],
            low=low,
            high=high,
        )
    raise InputError(
        "The {region} sources of {job} have M {min_magnitude:g} to {max_magnitude:g}, and the model covers M "
        "{low:g} to {high:g}. Set minimum_magnitude in the job, give larger earthquakes a region and GMPEs "
        "of their own, or build the model with `magnitudes = [low, high]` in its recipe.",
        code="source_magnitudes_not_covered",
        region=region,
        job=job.path,
        min_magnitude=min(magnitudes),
        max_magnitude=max(magnitudes),
        low=low,
        high=high,
    )


def describe_station_proximity(job: Job, equation: Equation) -> str:
    """Describe how near the sites of `job` are to the stations of `equation`, and any Vs30 mismatch."""
    terms = equation.nonergodic
    distances, nearest = terms.find_nearest_sites(to_cartesian(job.sites.lons, job.sites.lats), 1)
    is_near_station = distances[:, 0] < terms.station_length
    text = (
        f"{is_near_station.sum():,} of {len(distances):,} sites are within {terms.station_length:g} km of a "
        f"recorded station. The farthest is {distances.max():,.1f} km from one."
    )
    if terms.shared_sites is not None and terms.shared_sites.explained_variances.any():
        text += " This counts one tectonic setting's stations; the others' site terms are shared too."
    vs30_ratios = job.sites.vs30 / terms.nodes["site"]["vs30"][nearest[:, 0]]
    if mismatch_count := np.count_nonzero(
        is_near_station & (np.abs(np.log(vs30_ratios)) > _LN_VS30_TOLERANCE)
    ):
        text += f" {mismatch_count:,} of those differ from it in Vs30, which its term is relative to."
    sites = {"lon": job.sites.lons, "lat": job.sites.lats}
    for name in equation.requires.intersection(BASIN_DEPTH_ESTIMATORS):
        has_depths = name in job.sites.array.dtype.names
        depths = job.sites.array[name] if has_depths else np.full(len(job.sites), UNKNOWN_DEPTH)
        sites[name] = np.where(depths >= 0, depths, UNKNOWN_DEPTH)
    return f"{text} {describe_unfilled_sites(equation.stations, sites)}".strip()


def check_blend_with_amplification(job: Job, amplification: Amplification) -> str:
    """Return a note on the Vs30 that the GMPEs of `job` use beside a composite with `amplification`.

    Rejects a job at the reference Vs30, whose blend would average rock motion with soil motion.
    """
    vs30 = float(job.sites.vs30[0])
    if round(vs30) == round(amplification.reference_vs30):
        raise InputError(
            "The site of {job} has the amplification's reference Vs30, {vs30:g} m/s, so the job's own GMPEs "
            "would predict unamplified motion and be blended with the amplified composite. Give the job the "
            "site's real Vs30.",
            code="blend_at_reference_vs30",
            job=job.path,
            vs30=vs30,
        )
    return f"The job's own GMPEs keep a share. They take its Vs30 of {vs30:g} m/s, and not the amplification."
