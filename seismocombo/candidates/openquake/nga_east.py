"""A version of OpenQuake's NGAEastUSGSGMPE that evaluates many magnitudes in one call.

The original takes one magnitude per call and rebuilds its interpolators each time, which makes it a hundred
times slower than other GMPEs on a flatfile. The tables, site terms and sigmas here are all OpenQuake's.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seismocombo.candidates.openquake.hazardlib import import_hazardlib
from seismocombo.core.arrays import Floats, Ints

# Tau and phi are linear between these magnitudes, and constant outside them.
_SIGMA_MAGNITUDES = (4.5, 5.0, 5.5, 6.0, 6.5, 7.0)
_MIN_DISTANCE = 1e-5  # km. It replaces a table's first distance, 0, which has no logarithm.


def is_unadjusted_nga_east(instance: Any) -> bool:
    """Return whether `instance` is an NGAEastUSGSGMPE without the adjustments of the 2023 US model."""
    return type(instance).__name__ == "NGAEastUSGSGMPE" and not (
        instance.usgs_2023_bias_adj or instance.coastal_plains_site_amp
    )


class VectorisedNgaEast:
    """Replaces the `compute` method of `instance`, for magnitudes at or above its table's minimum."""

    def __init__(self, instance: Any) -> None:
        import h5py

        self._instance = instance
        self._magnitudes = instance.m_w.astype(float)
        self._ln_distances = np.log(np.maximum(instance.distances[:, 0, 0].astype(float), _MIN_DISTANCE))
        with h5py.File(instance.filename, "r") as file:
            self._ln_tables: dict[str, Floats] = {
                name: np.log(table[()].astype(float)) for name, table in file["IMLs"].items()
            }

    def compute(
        self, context: Any, imts: Sequence[Any], mean: Floats, sigma: Floats, tau: Floats, phi: Floats
    ) -> None:
        """Fill `mean`, `sigma`, `tau` and `phi` (imt, row) for `context`, as OpenQuake's `compute` does."""
        mag, vs30 = np.round(context.mag, 2), context.vs30
        ln_distance = np.log(np.maximum(context[self._instance.distance_type], _MIN_DISTANCE))
        (row, distance_fraction), (column, mag_fraction) = (
            _find_intervals(ln_distance, self._ln_distances),
            _find_intervals(mag, self._magnitudes),
        )
        corners = row * len(self._magnitudes) + column + np.array([[0], [1]]) * len(self._magnitudes)

        def interpolate_rock_median(table: Floats) -> Floats:
            lower, upper = table.take(corners), table.take(corners + 1)
            near, far = lower + mag_fraction * (upper - lower)
            ln_median: Floats = near + distance_fraction * (far - near)
            return ln_median

        rock_pga = np.exp(interpolate_rock_median(self._ln_tables["PGA"]))
        for index, imt in enumerate(imts):
            mean[index] = interpolate_rock_median(self._interpolate_ln_table(imt)) + self._compute_site_term(
                imt, rock_pga, vs30
            )
            sigma[index], tau[index], phi[index] = self._compute_deviations(imt, mag, vs30)

    def _interpolate_ln_table(self, imt: Any) -> Floats:
        """Return the ln medians of `imt` on hard rock, shaped (distance, magnitude)."""
        if not imt.period:
            return self._ln_tables[imt.string]
        ln_periods, ln_period = self._ln_tables["T"], np.log(imt.period)
        if not ln_periods[0] - 1e-6 <= ln_period <= ln_periods[-1] + 1e-6:
            raise ValueError(f"{imt.string} is outside its table")
        cell, fraction = _find_intervals(ln_period, ln_periods)
        table: Floats = (1 - fraction) * self._ln_tables["SA"][:, cell] + fraction * self._ln_tables["SA"][
            :, cell + 1
        ]
        return table

    def _compute_site_term(self, imt: Any, rock_pga: Floats, vs30: Floats) -> Floats:
        """Return the ln amplification of `imt` at `vs30` (m/s), given `rock_pga` (g)."""
        site = import_hazardlib().gsim.nga_east
        term: Floats = site.get_site_amplification(self._instance, imt, rock_pga, vs30)
        if self._instance.epistemic_site:  # Average the amplitudes of three branches, one sigma apart.
            nonlinear = site.COEFFS_NONLINEAR[imt]
            nonlinear_factor = np.log1p(rock_pga / nonlinear["f3"])
            site_sigma = site.get_site_amplification_sigma(
                self._instance,
                vs30,
                nonlinear_factor,
                site.COEFFS_LINEAR[imt],
                site.COEFFS_F760[imt],
                nonlinear,
            )
            term += np.log(0.63 + 0.37 * np.cosh(site_sigma))
        return term

    def _compute_deviations(
        self, imt: Any, mag: Floats, vs30: Floats
    ) -> tuple[Floats, Floats | float, Floats | float]:
        """Return sigma, tau and phi of `imt` for the GMPE's sigma model. A collapsed one has only sigma."""
        usgs = import_hazardlib().gsim.usgs_ceus_2019

        def interpolate_tau_phi(model: Any) -> list[Floats]:
            at_knots = np.array([model(imt, knot) for knot in _SIGMA_MAGNITUDES])
            return [np.interp(mag, _SIGMA_MAGNITUDES, values) for values in at_knots.T]

        epri, panel = interpolate_tau_phi(usgs.get_epri_tau_phi), interpolate_tau_phi(usgs.get_panel_tau_phi)
        panel[1] = np.hypot(panel[1], usgs.get_stewart_2019_phis2s(imt, vs30))
        if self._instance.sigma_model == "COLLAPSED":
            return 0.8 * np.hypot(*epri) + 0.2 * np.hypot(*panel), 0.0, 0.0
        tau, phi = epri if self._instance.sigma_model == "EPRI" else panel
        return np.hypot(tau, phi), tau, phi


def _find_intervals(values: Floats, edges: Floats) -> tuple[Ints, Floats]:
    """Return the interval of `edges` that holds each of `values`, and the fraction along it, clipped."""
    position = np.interp(values, edges, np.arange(len(edges)))
    indices = np.minimum(position.astype(np.intp), len(edges) - 2)
    return indices, position - indices
