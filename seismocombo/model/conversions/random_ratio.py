"""The product of a lognormal prediction and a lognormal ratio, which every conversion is."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from seismocombo.core.arrays import Floats

# An optional output: the factor by which conversions have multiplied the residual of the motion.
RESIDUAL_SCALE = "residual_scale"


@dataclass(frozen=True)
class RandomRatio:
    """A ratio of two motions, as arrays that broadcast to (imt, scenario), in ln units.

    Attributes:
        ln_median: The mean of its logarithm.
        correlated_sigma: Its standard deviation times its correlation with the motion's total residual.
        event_variance: The between-event variance that is independent of that residual.
        record_variance: The same within events. Both are negative for a ratio that is divided out.
    """

    ln_median: Floats
    correlated_sigma: Floats | float = 0.0
    event_variance: Floats | float = 0.0
    record_variance: Floats | float = 0.0

    def multiply(self, outputs: Mapping[str, Floats]) -> dict[str, Floats]:
        """Return the `outputs` of `Equation.evaluate` for the motion times this ratio."""
        sigma = outputs["sigma"]
        scale = 1 + np.divide(self.correlated_sigma, sigma, out=np.zeros_like(sigma), where=sigma > 0)
        added = {"tau": self.event_variance, "phi_s2s": 0.0, "phi_ss": self.record_variance}
        variances = {name: (scale * outputs[name]) ** 2 + variance for name, variance in added.items()}
        return replace_moments(outputs, outputs["ln_median"] + self.ln_median, variances, scale)


def replace_moments(
    outputs: Mapping[str, Floats], ln_median: Floats, variances: Mapping[str, Floats], scale: Floats
) -> dict[str, Floats]:
    """Return `outputs` with another `ln_median`, and the `variances` of tau, phi_s2s and phi_ss.

    `scale` is the slope of the new residual against the old one.
    """
    tau, phi_s2s, phi_ss = (np.sqrt(variances[name].clip(min=0.0)) for name in ("tau", "phi_s2s", "phi_ss"))
    phi = np.hypot(phi_s2s, phi_ss)
    sigmas = {"sigma": np.hypot(tau, phi), "tau": tau, "phi": phi, "phi_s2s": phi_s2s, "phi_ss": phi_ss}
    scales = {RESIDUAL_SCALE: outputs[RESIDUAL_SCALE] * scale} if RESIDUAL_SCALE in outputs else {}
    return {**outputs, "ln_median": ln_median, **sigmas, **scales}


def build_outputs(ln_median: Floats, sigma: Floats, tau: Floats, phi: Floats) -> dict[str, Floats]:
    """Build the outputs that a conversion needs from a GMPE's `ln_median`, `sigma`, `tau` and `phi`.

    The parts are scaled to sum to `sigma`, and phi is split equally between sites and records. If the GMPE
    has no parts, all three are equal.
    """
    has_parts = np.hypot(tau, phi) > 0
    tau, phi = np.where(has_parts, tau, 1.0), np.where(has_parts, phi, np.sqrt(2))
    scale = sigma**2 / (tau**2 + phi**2)
    variances = {"tau": scale * tau**2, "phi_s2s": scale * phi**2 / 2, "phi_ss": scale * phi**2 / 2}
    return replace_moments({}, ln_median, variances, scale)
