"""The ratio of SA at another damping to SA at 5% (Rezaeian and others 2014).

With l = ln of the damping in percent and d = ln(damping / 5%),

    ln ratio = b0 + b1 l + b2 l^2 + (b3 + b4 l + b5 l^2) M + (b6 + b7 l + b8 l^2) ln(Rrup + 1),

and its standard deviation is |a0 d + a1 d^2|.
"""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.errors import InputError
from seismocombo.core.imts import get_period
from seismocombo.model.conversions.coefficients import interpolate_coefficients
from seismocombo.model.conversions.random_ratio import RandomRatio

REFERENCE_DAMPING = 0.05
_MIN_DAMPING, _MAX_DAMPING = 0.005, 0.3
_MAX_PERIOD = 10.0
# The model's lower limit. Extrapolated below it, SA at long periods would rise with damping.
_MIN_MAGNITUDE = 4.5


def check_damping(damping: object) -> None:
    """Reject a `damping` that is not a fraction of critical within the range of the model."""
    if not (isinstance(damping, Real) and _MIN_DAMPING <= float(damping) <= _MAX_DAMPING):
        raise InputError(
            "`damping` must be a fraction of critical from {low:g} to {high:g}, such as 0.02 for 2%; got "
            "{damping!r}.",
            code="damping_out_of_range",
            damping=damping,
            low=_MIN_DAMPING,
            high=_MAX_DAMPING,
        )


def has_damping_ratio(imt: str) -> bool:
    """Return whether `imt` is within the model's periods, or does not depend on damping."""
    return (get_period(imt) or 0.0) <= _MAX_PERIOD


def check_damped_imts(imts: Sequence[str]) -> None:
    """Reject any of `imts` whose period is beyond the model's."""
    for imt in imts:
        if not has_damping_ratio(imt):
            raise InputError(
                "The damping factors end at {max_period:g} s, so {imt} has none. Omit it, or `damping`.",
                code="damping_period_out_of_range",
                imt=imt,
                max_period=_MAX_PERIOD,
            )


def compute_damping_ratio(
    damping: float, scenarios: Scenarios, imts: Sequence[str], *, is_vertical: bool
) -> RandomRatio:
    """Compute the ratio for `damping` at `imts` and `scenarios`. It is 1 for a measure without a period."""
    rows = np.array([_compute_row(damping, get_period(imt), is_vertical) for imt in imts])
    constant, by_magnitude, by_distance, sigma, correlation = rows.T[:, :, None]
    ln_ratio = (
        constant
        + by_magnitude * np.maximum(scenarios["mag"], _MIN_MAGNITUDE)
        + by_distance * np.log1p(scenarios["rrup"])
    )
    return RandomRatio(ln_ratio, correlation * sigma, record_variance=(1 - correlation**2) * sigma**2)


def _compute_row(damping: float, period: float | None, is_vertical: bool) -> Floats:
    """Compute the three coefficients of ln ratio at `period`, its standard deviation and its correlation."""
    if period is None:
        return np.zeros(5)
    row = interpolate_coefficients("damping_vertical" if is_vertical else "damping_horizontal", period)
    ln_percent, ln_relative = np.log(100 * damping), np.log(damping / REFERENCE_DAMPING)
    coefficients = np.reshape([row[f"b{index}"] for index in range(9)], (3, 3)) @ ln_percent ** np.arange(3)
    sigma = abs(row["a0"] * ln_relative + row["a1"] * ln_relative**2)
    # The correlation changes sign at 5%, so it is interpolated within one side. It is tabulated for RotD50.
    correlations = {
        np.log(float(percent)): correlation
        for percent, correlation in interpolate_coefficients("damping_correlation", period).items()
        if (float(percent) / 100 > REFERENCE_DAMPING) == (damping > REFERENCE_DAMPING)
    }
    correlation = np.interp(ln_percent, list(correlations), list(correlations.values()))
    return np.array([*coefficients, sigma, correlation])
