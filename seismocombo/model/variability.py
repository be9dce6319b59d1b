"""Aleatory variability: the candidates' tau and phi, rescaled to the region."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seismocombo.candidates import PoolValues
from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.model.interpolation import GridInterpolator
from seismocombo.model.regional_terms import transform_predictor

# Bounds on tau / sigma. Some older GMPEs give a tau of zero, which no factor could rescale.
_TAU_SHARE_RANGE = (0.25, 0.95)


def _average_candidates(values: Floats, sigma_weights: Floats) -> Floats | None:
    """Average `values` (candidate, scenario) by `sigma_weights`, over the candidates that define them."""
    is_defined = (sigma_weights > 0) & np.isfinite(values[:, :1]).all(axis=1)
    if not is_defined.any():
        return None
    mean: Floats = (
        sigma_weights[is_defined]
        / sigma_weights[is_defined].sum()
        @ (values if is_defined.all() else values[is_defined])
    )
    return mean


@dataclass(frozen=True)
class Variability:
    """Factors on the pool's tau (imt, magnitude) and phi (imt, magnitude, distance).

    The grid nodes are `magnitudes`, and `distances` in ln(Rrup + 5). `site_share` (imt, magnitude) is
    phi_S2S / phi. `sigma_weights` (imt, candidate) weight the candidates' sigmas. `typical_sigma` is the
    fallback if no candidate has a sigma, and `tau_share` (tau / sigma) if none partitions it.
    """

    sigma_weights: Floats
    typical_sigma: float
    tau_share: float
    magnitudes: Floats
    distances: Floats
    tau_factor: Floats
    phi_factor: Floats
    site_share: Floats

    def with_unit_factors(self, sigma_weights: Floats) -> Self:
        """Return the candidates' unscaled sigma under `sigma_weights`, with the fitted partition of phi."""
        tau, phi = np.ones_like(self.tau_factor), np.ones_like(self.phi_factor)
        return replace(self, sigma_weights=sigma_weights, tau_factor=tau, phi_factor=phi)

    def compute_pool_sigmas(
        self, values: PoolValues, index: int, imt_indices: int | list[int]
    ) -> tuple[Floats, Floats]:
        """Compute the pool's tau and phi from row `index` of `values`, scaled to give its mean sigma.

        The weights are those of the fitted measure at `imt_indices`, or the minimum over several.
        """
        weights = np.atleast_2d(self.sigma_weights[imt_indices]).min(axis=0)
        sigma, tau, phi = (
            _average_candidates(sigmas[index], weights) for sigmas in (values.sigma, values.tau, values.phi)
        )
        if sigma is None:
            sigma = np.full(values.sigma.shape[2], self.typical_sigma)
        tau_share = self.tau_share if tau is None or phi is None else tau / np.sqrt(tau**2 + phi**2)
        tau_share = np.clip(tau_share, *_TAU_SHARE_RANGE)
        return sigma * tau_share, sigma * np.sqrt(1 - tau_share**2)

    def build_rescaler(self, scenarios: Scenarios) -> Callable[[int, Floats, Floats], dict[str, Floats]]:
        """Build a function that rescales one measure's pool tau and phi at `scenarios`, and splits phi."""
        points = [scenarios["mag"], transform_predictor("rrup", scenarios["rrup"])]
        by_magnitude, by_magnitude_and_distance = (
            GridInterpolator([self.magnitudes], points[:1]),
            GridInterpolator([self.magnitudes, self.distances], points),
        )

        def rescale(imt_index: int, pool_tau: Floats, pool_phi: Floats) -> dict[str, Floats]:
            phi, site_share = (
                pool_phi * by_magnitude_and_distance.interpolate(self.phi_factor[imt_index]),
                by_magnitude.interpolate(self.site_share[imt_index]),
            )
            tau = pool_tau * by_magnitude.interpolate(self.tau_factor[imt_index])
            return {"tau": tau, "phi_s2s": phi * site_share, "phi_ss": phi * np.sqrt(1 - site_share**2)}

        return rescale
