"""A user's amplification of one site, from a site response analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.basin import BASIN_DEPTH_ESTIMATORS, UNKNOWN_DEPTH
from seismocombo.core.errors import InputError
from seismocombo.core.imts import get_period, get_spectral_positions
from seismocombo.model.conversions.random_ratio import RESIDUAL_SCALE, replace_moments
from seismocombo.model.scaling_uncertainty import ScalingDirections
from seismocombo.model.terms.protocol import TermEffect

# A nonlinear amplification keeps the outputs on rock under names with this prefix.
ROCK_PREFIX = "rock_"
# It also adds the part of sigma_mu that comes from the rock's, and the slope of ln soil against ln rock.
SIGMA_MU_ROCK, SOIL_SLOPE = "sigma_mu_rock", "soil_slope"


@dataclass(frozen=True)
class Amplification:
    """The ratio of a site's motion to that at `reference_vs30` (m/s). The tuples are columns of one table.

    Each row holds the median factor of one of `imts`, when that measure has one of `rock_levels` on rock.
    `ln_errors` are the standard errors of ln `factors`, and `ln_scatters` their aleatory standard deviations.
    Without `rock_levels` each measure has one row, and without `ln_scatters` there is no scatter.

    All three are linear in ln period and in ln rock level. They are constant beyond the first and last level.
    """

    reference_vs30: float
    imts: tuple[str, ...]
    factors: tuple[float, ...]
    ln_errors: tuple[float, ...]
    rock_levels: tuple[float, ...] = ()
    ln_scatters: tuple[float, ...] = ()

    @property
    def is_nonlinear(self) -> bool:
        """Whether any measure has several rock levels."""
        return len(self.distinct_imts) < len(self.imts)

    @property
    def distinct_imts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.imts))

    @property
    def reference_site(self) -> dict[str, float]:
        """The site parameters to predict with. `factors` already include the soil and basin effects."""
        return {"vs30": self.reference_vs30, **dict.fromkeys(BASIN_DEPTH_ESTIMATORS, UNKNOWN_DEPTH)}

    def has_imt(self, imt: str) -> bool:
        """Return whether `imt` is tabulated, or its period lies between two tabulated periods."""
        periods, period = list(filter(None, map(get_period, self.distinct_imts))), get_period(imt)
        return imt in self.imts or bool(period and periods and min(periods) < period < max(periods))

    def check_imts(self, imts: Sequence[str]) -> None:
        """Reject any of `imts` that the amplification does not cover."""
        if missing_imts := [imt for imt in imts if not self.has_imt(imt)]:
            raise InputError(
                "The amplification has no value for {imt}. It has {available}, and any period between two of "
                "these. Add a row for {imt}, or omit that intensity measure.",
                code="amplification_missing_imt",
                imt=missing_imts[0],
                available=", ".join(self.distinct_imts),
            )

    def interpolate(self, imt: str, ln_rock: Floats) -> Floats:
        """Return the ln factor of `imt`, its standard error and its scatter, each shaped as `ln_rock`."""
        ln_levels, columns = _build_curves(self, imt)
        return np.array([np.interp(ln_rock, ln_levels, column) for column in columns])

    def apply(self, outputs: Mapping[str, Floats], imts: Sequence[str]) -> dict[str, Floats]:
        """Convert the ergodic `outputs` at the reference site and `imts` to the site's.

        Rock has single-station sigma. ln soil motion is linearized over one sigma on either side of the
        rock's median (Bazzurro and Cornell 2004), which is exact for constant factors. `SoilDistribution`
        has the exact distribution for other factors.
        """
        variances = {"tau": outputs["tau"] ** 2, "phi_ss": outputs["phi_ss"] ** 2}
        variances["phi_s2s"] = np.zeros_like(outputs["phi_s2s"])
        unit_scale = np.ones_like(outputs["sigma"])
        rock = replace_moments(outputs, outputs["ln_median"], variances, unit_scale)
        ln_rock = rock["ln_median"] + np.multiply.outer([-1.0, 0.0, 1.0], rock["sigma"])
        ln_factors, ln_errors, ln_scatters = np.stack(
            [self.interpolate(imt, ln_rock[:, index]) for index, imt in enumerate(imts)], axis=2
        )
        slope = 1 + (ln_factors[2] - ln_factors[0]) / np.maximum(2 * rock["sigma"], 1e-12)
        variances = {name: slope**2 * variance for name, variance in variances.items()}
        variances["phi_ss"] += ln_scatters[1] ** 2
        soil = replace_moments(rock, rock["ln_median"], variances, unit_scale)
        soil |= {name: abs(slope) * rock[name] for name in rock if name.startswith("sigma_mu")}
        soil |= {name: slope * rock[name] for name in ScalingDirections.output_names if name in rock}
        if self.is_nonlinear:
            soil |= {ROCK_PREFIX + name: values for name, values in rock.items()}
            soil |= {SIGMA_MU_ROCK: soil["sigma_mu"], SOIL_SLOPE: slope, RESIDUAL_SCALE: unit_scale}
        TermEffect(ln_factors[1], ln_errors[1] ** 2, {}).apply_to(soil)
        return soil


@lru_cache(maxsize=256)
def _build_curves(amplification: Amplification, imt: str) -> tuple[Floats, Floats]:
    """Return the ln rock levels of `amplification`, and the result of `interpolate` there for `imt`."""
    row_count, row_imts = len(amplification.imts), np.array(amplification.imts)
    row_levels = np.log(amplification.rock_levels or np.ones(row_count))
    ln_scatters = amplification.ln_scatters or np.zeros(row_count)
    columns = np.array([np.log(amplification.factors), amplification.ln_errors, ln_scatters])
    ln_levels = np.unique(row_levels)

    def resample_columns(name: str) -> Floats:
        rows = np.flatnonzero(row_imts == name)
        rows = rows[np.argsort(row_levels[rows])]
        return np.array([np.interp(ln_levels, row_levels[rows], column[rows]) for column in columns])

    if imt in amplification.imts:
        return ln_levels, resample_columns(imt)
    spectral_imts = sorted(
        filter(get_period, amplification.distinct_imts), key=lambda name: get_period(name) or 0.0
    )
    positions, [position] = get_spectral_positions(spectral_imts), get_spectral_positions([imt])
    weights = [np.interp(position, positions, indicator) for indicator in np.eye(len(positions))]
    return ln_levels, np.tensordot(weights, list(map(resample_columns, spectral_imts)), 1)
