"""Reading a finished run from the engine's datastore."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from openquake.baselib.performance import Monitor
from openquake.calculators import event_based
from openquake.hazardlib.calc.filters import SourceFilter
from openquake.hazardlib.contexts import ContextMaker
from openquake.hazardlib.imt import from_string

from seismocombo.core.arrays import Floats
from seismocombo.exporting.engine_patches.patch import ONLY_3_25, get_engine_version
from seismocombo.exporting.hazard.conditional_spectrum import compute_conditional_spectra
from seismocombo.exporting.hazard.contributions import compute_branch_weights, read_contributions
from seismocombo.exporting.hazard.curve_results import HazardCurves, get_spectral_period
from seismocombo.exporting.hazard.disaggregation import Binning, Disaggregation
from seismocombo.exporting.hazard.field_results import GroundMotionFields


def read_curves(datastore: Any, oq: Any) -> HazardCurves:
    """Read the mean and fractile curves from `datastore`. `oq` holds the engine's parameters of the run."""
    fractiles = {
        index: np.nan if name == "mean" else float(name.removeprefix("quantile-"))
        for index, name in enumerate(oq.hazard_stats())
        if name == "mean" or name.startswith("quantile-")
    }
    imts, sites = tuple(oq.imtls), datastore["sitecol"]
    # After amplification the curves are at the soil's levels.
    levels = np.array([oq.imtls[imt] if oq.soil_intensities is None else oq.soil_intensities for imt in imts])
    poes = datastore["hcurves-stats"][()][:, list(fractiles), : len(imts)]
    return HazardCurves(
        sites.lons.round(5), sites.lats.round(5), tuple(fractiles.values()), imts, levels, poes
    )


def add_disaggregation(curves: HazardCurves, datastore: Any, oq: Any, epsilon_bin_count: int) -> HazardCurves:
    """Return `curves` with the disaggregation of the mean hazard in `datastore`.

    It does not depend on which outputs and realizations the job requests from the engine.
    """
    mean_poes = curves.poes[:, 0].astype(float)
    if oq.iml_disagg:
        levels, poes = np.broadcast_to(curves.levels, mean_poes.shape), mean_poes
    else:
        levels = curves.interpolate_levels(oq.poes)[:, 0]
        poes = np.broadcast_to(oq.poes, levels.shape)
    mag, rrup, epsilon = (datastore[f"disagg-bins/{name}"][()] for name in ("Mag", "Dist", "Eps"))
    # The engine uses a single epsilon bin if none of its own outputs needs more.
    if "eps" not in oq.disagg_bin_edges:
        epsilon = np.linspace(-oq.truncation_level, oq.truncation_level, epsilon_bin_count + 1)
    binning = Binning(mag, rrup, epsilon, oq.truncation_level, oq.epsilon_star)
    disaggregation = Disaggregation.from_contributions(read_contributions(datastore), levels, binning)

    def add_labels(table: pd.DataFrame) -> pd.DataFrame:
        indices = tuple(table.index.get_level_values(axis) for axis in range(3))
        labels = _build_labels(curves, *indices[:2]).assign(poe=poes[indices], level=levels[indices])
        return labels.assign(**{name: column.to_numpy() for name, column in table.items()})

    return replace(
        curves,
        disaggregation=add_labels(disaggregation.summarize()),
        bins=add_labels(disaggregation.tabulate_bins()),
    )


def add_conditional_spectra(curves: HazardCurves, datastore: Any, oq: Any) -> HazardCurves:
    """Return `curves` with the spectra conditioned on the mean design levels of `oq.imt_ref`."""
    reference_index, levels = curves.imts.index(oq.imt_ref), curves.interpolate_levels(oq.poes)[:, 0]
    periods = np.array([get_spectral_period(imt) for imt in curves.imts])
    imts = list(map(from_string, curves.imts))
    correlations = [[oq.cross_correl.get_correlation(first, second) for second in imts] for first in imts]
    mean, covariance = compute_conditional_spectra(
        datastore,
        levels[:, reference_index],
        reference_index,
        np.array(correlations, float),
        oq.truncation_level,
    )
    sigma = np.sqrt(np.diagonal(covariance, axis1=2, axis2=3).clip(min=0.0))

    def build_table(site_index: Any, poe_index: Any, imt_index: Any, *_: Any) -> pd.DataFrame:
        return _build_labels(curves, site_index, imt_index).assign(
            period=periods[imt_index], imt_ref=oq.imt_ref, poe=np.take(oq.poes, poe_index)
        )

    spectra = build_table(*np.indices(mean.shape).reshape(3, -1)).assign(
        median=np.exp(mean).ravel(), sigma=sigma.ravel()
    )
    indices = np.indices(covariance.shape).reshape(4, -1)
    covariances = build_table(*indices).assign(
        other_imt=np.take(curves.imts, indices[3]),
        other_period=periods[indices[3]],
        covariance=covariance.ravel(),
    )
    return replace(
        curves,
        conditional_spectra=spectra.dropna(subset="period"),
        conditional_covariance=covariances.dropna(subset=["period", "other_period"]),
    )


def _build_labels(curves: HazardCurves, site_indices: Any, imt_indices: Any) -> pd.DataFrame:
    columns = {
        "lon": curves.lon[site_indices],
        "lat": curves.lat[site_indices],
        "imt": np.take(curves.imts, imt_indices),
    }
    return pd.DataFrame(columns, np.asarray(site_indices))


def read_fields(calculator: Any) -> GroundMotionFields:
    """Compute the distribution from which the scenario `calculator` drew its fields.

    The statistics of the drawn fields themselves would have sampling error.
    """
    datastore, oq, sites = calculator.datastore, calculator.oqparam, calculator.sitecol.complete
    tree = datastore["full_lt"].init()
    [region] = tree.trts
    context_maker = ContextMaker(region, tree.get_rlzs_by_gsim(0), oq, extraparams=sites.array.dtype.names)
    [proxy] = event_based.get_proxies(datastore.filename, datastore["ruptures"][:1])
    observations, stations = _read_used_stations(datastore, sites)
    source_filter = SourceFilter(sites, oq.maximum_distance(region))
    if get_engine_version() in ONLY_3_25:
        context_maker.scenario = True
        computer = event_based.get_computer(context_maker, proxy, source_filter, observations, stations)
    else:
        close_sites = source_filter.get_close_sites(proxy, region)
        station_arguments = (observations, stations.sids) if stations else ()
        computer = event_based.get_computer(
            context_maker, proxy.to_ebr(region), close_sites, (), *station_arguments
        )
    if isinstance(computer, event_based.ConditionedGmfComputer):
        ln_median, sigma = _compute_conditioned_moments(computer)
    else:
        ln_median, sigma = context_maker.get_mean_stds([computer.ctx])[:2]
    if calculator.amplifier:
        _apply_amplification(calculator.amplifier, computer.ctx.ampcode, list(oq.imtls), ln_median, sigma)
    weights = compute_branch_weights(tree, context_maker)
    all_site_values = np.full((2, *weights.shape, len(sites)), np.nan)
    all_site_values[..., computer.ctx.sids] = ln_median, sigma
    is_station = np.isin(sites.sids, stations.sids if stations else [])
    # An exposure excludes the sites that have no assets.
    is_reported = is_station | np.isin(sites.sids, calculator.sitecol.sids)
    lon, lat = sites.lons[is_reported].round(5), sites.lats[is_reported].round(5)
    return GroundMotionFields.from_branches(
        lon, lat, is_station[is_reported], tuple(oq.imtls), weights, *all_site_values[..., is_reported]
    )


def _compute_conditioned_moments(computer: Any) -> tuple[Floats, Floats]:
    """Compute the ln median and sigma (branch, imt, site) of `computer`, conditioned on its stations."""
    if get_engine_version() in ONLY_3_25:
        ln_median, *covariances = computer.get_mea_tau_phi(None)
        variance = sum(np.diagonal(covariance, axis1=2, axis2=3) for covariance in covariances)
        return ln_median[..., 0], np.sqrt(variance)
    precomputed = event_based.build_precomputed(computer.rupture, computer.cmaker, computer.inp)
    monitor = Monitor()
    monitor.set_shared(**{name: getattr(precomputed, name) for name in ("YY", "YD", "DY", "DD")})
    moments = np.empty((2, len(precomputed.conditioners), len(computer.imts), len(computer.ctx)))
    for conditioner in precomputed.conditioners:
        for index, imt in enumerate(computer.imts):
            ln_median, within, between, _ = conditioner.get_mu_tau_phi(index, imt, monitor)
            moments[:, conditioner.g, index] = (
                ln_median[:, 0],
                np.sqrt(within.diagonal() + between.diagonal()),
            )
    return moments[0], moments[1]


def _read_used_stations(datastore: Any, sites: Any) -> tuple[Any, Any]:
    """Read the observations within the job's distance of the rupture, and select their `sites`."""
    if "stations_considered" not in datastore or not len(used := datastore["stations_considered"]):
        return None, None
    return datastore.read_df("station_data", "site_id").loc[used.sids], sites.filtered(used.sids)


def _apply_amplification(
    amplifier: Any, codes: Any, imts: list[str], ln_median: Floats, sigma: Floats
) -> None:
    """Convert `ln_median` and `sigma` (branch, imt, site) from rock to soil in place, by the sites' `codes`.

    The amplification is evaluated at the median and at one sigma on either side.
    """
    for code in np.unique(codes):
        for index, imt in enumerate(imts):
            selection = np.s_[:, index, codes == code]
            rock = ln_median[selection] + np.multiply.outer([-1, 0, 1], sigma[selection])
            factor, amplification_sigma = amplifier._interp(code, imt, np.exp(rock))
            low, ln_median[selection], high = rock + np.log(factor)
            sigma[selection] = np.hypot((high - low) / 2, amplification_sigma[1])
