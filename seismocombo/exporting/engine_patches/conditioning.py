"""Replacements in the engine's conditioning of fields on stations (Engler et al. 2022).

They apply to every GMPE of a job. `original` is the engine's function.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from seismocombo.exporting.engine_patches.job_checks import check_conditioned_imts


def condition_each_imt(
    original: Any,
    maker: Any,
    stations: Any,
    observed_imts: Any,
    imts: Any,
    station_moments: Any,
    site_moments: Any,
    *args: Any,
) -> Any:
    """Run `get_me_ta_ph` of 3.25 for each of `imts`, on its slice of `site_moments` (4, gsim, imt, site)."""
    results = [
        original(maker, stations, observed_imts, [imt], station_moments, site_moments[:, :, [index]], *args)
        for index, imt in enumerate(imts)
    ]
    return tuple(np.concatenate(parts, axis=1) for parts in zip(*results, strict=True))


@dataclass(frozen=True)
class _ConditionerByImt:
    """Replaces the `Conditioner` of GMPE number `g` with one of `conditioners` for each measure of `inp`."""

    g: int
    inp: Any
    conditioners: list[Any]

    def get_mu_tau_phi(self, imt_index: int, imt: Any, monitor: Any) -> Any:
        return self.conditioners[imt_index].get_mu_tau_phi(imt_index, imt, monitor)


def build_conditioners(original: Any, rupture: Any, maker: Any, inputs: Any) -> Any:
    """Replace `build_precomputed`, giving each measure of `inputs` its own moments at the sites."""
    from openquake.hazardlib.calc.conditioned_gmfs import Conditioner, get_precomputed

    if any(len(gsim.DEFINED_FOR_STANDARD_DEVIATION_TYPES) == 1 for gsim in maker.gsims):
        # The engine rejects a GMPE that gives no tau and phi.
        original(rupture, maker, inputs)
    precomputed = get_precomputed(rupture, maker, inputs)
    # Each is (4, gsim, imt, site).
    site_moments, station_moments = (
        maker.copy(imtls={imt.string: [0] for imt in imts}).get_mean_stds([context])
        for imts, context in ((inputs.imts_Y, precomputed.ctx_Y), (inputs.imts_D, precomputed.ctx_D))
    )
    for index, gsim in enumerate(maker.gsims):
        conditioners = [
            Conditioner(index, gsim, inputs, imt_moments, station_moments[:, [index]])
            for imt_moments in np.split(site_moments[:, [index]], len(inputs.imts_Y), axis=2)
        ]
        precomputed.conditioners.append(_ConditionerByImt(index, inputs, conditioners))
    return precomputed


def create_result(original: Any, *args: Any) -> Any:
    """Run `create_result` of 3.25 with each observation's own error."""
    stations, _, _, spatial_correlation, cross_correlation, _, distances = args[5:]
    return _invert_covariance(original(*args), stations, spatial_correlation, cross_correlation, distances)


def create_station_matrices(original: Any, *args: Any) -> Any:
    """Run `createD` of 3.26 with each observation's own error."""
    inputs, _, distances = args[3:]
    correlations = inputs.spatial_correl, inputs.cross_correl_within
    return _invert_covariance(original(*args), inputs.stations, *correlations, distances)


def _invert_covariance(
    result: Any, stations: Any, spatial_correlation: Any, cross_correlation: Any, distances: Any
) -> Any:
    """Return `result` with the inverse within-event covariance that includes the errors of `stations`."""
    from openquake.hazardlib.calc.conditioned_gmfs import compute_spatial_cross_covariance_matrix

    imts, phi = result.conditioning_imts, result.phi_D_diag
    covariance = compute_spatial_cross_covariance_matrix(
        spatial_correlation, cross_correlation, distances, imts, imts, phi, phi
    )
    errors = np.concatenate([stations[f"{imt.string}_std"] for imt in imts])
    result.cov_WD_WD_inv = np.linalg.pinv(covariance + np.diag(errors**2))
    return result


def read_station_data(original: Any, oq: Any, sites: Any, **kwargs: Any) -> Any:
    """Run `get_station_data`. Without a site model, stations added to `sites` get the job's site values."""
    check_conditioned_imts(oq)
    site_count = len(sites.complete)
    stations = original(oq, sites, **kwargs)
    if "site_model" not in oq.inputs or oq.prefer_global_site_params:
        table = sites.complete.array
        for name in set(table.dtype.names) - {"sids", "lon", "lat", "depth", "custom_site_id"}:
            table[name][site_count:] = table[name][0]
        if "custom_site_id" in table.dtype.names:
            added_count = len(table) - site_count
            table["custom_site_id"][site_count:] = [f"st{index + 1}" for index in range(added_count)]
    return stations
