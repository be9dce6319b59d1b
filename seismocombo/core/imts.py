"""The registry of intensity measure types, and the parsing of their names.

An `imt` is the standard spelling of one intensity measure, such as "PGA" or "SA(0.2)". Everything that
depends on its type is a field of `ImtType`, so a new type needs an entry in `IMT_TYPES` and a pool.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import VERTICAL, VERTICAL_RATIO
from seismocombo.core.errors import InputError

# The typical ratio of a vertical amplitude to the horizontal: the median for PGA in ESM's Italian records.
TYPICAL_VERTICAL_RATIO = 0.57
# Above this magnitude, no measure grows in proportion to PGA as it does below.
_MAX_SCALING_MAGNITUDE = 8.0


@dataclass(frozen=True)
class ImtType:
    """One type of intensity measure.

    Attributes:
        name: OpenQuake's name, in upper case and without a period.
        quantity: The physical quantity. Types of one quantity share a `unit`.
        unit: The unit of tables and medians.
        max_value: The physical limit in `unit`. A larger value is an error in the data or its unit.
        min_value: The smallest value in `unit` that an instrument can record; 0 if there is no such limit.
        mistaken_units: The units that tables with values above `max_value` are usually in, likeliest first.
        has_period: Whether each measure of the type has an oscillator period, as in "SA(0.2)".
        equivalent_period: For a type without periods, the period in s whose SA it behaves like, if any.
        min_bandwidth: The low-pass corner in Hz below which a record's value is unusable; 0 if the
            record's usable period band decides.
        pga_scaling: The typical value in `unit` at a horizontal PGA of 1 g and M 6, and the slopes of its
            logarithm in ln PGA and in magnitude.
        gain_exponent: The power by which a sensor's gain multiplies the value.
        sigma_scale: The typical standard deviation of its residuals, relative to that of SA.
        max_model_ratio: The factor by which a model may differ from the typical value. It is below the
            factor of any unit with which `unit` is confused.
        engine_unit_factor: How many of the unit that some of OpenQuake's GMPEs use instead make one `unit`.
        magnitude_trend: 1 if the median is expected to rise with magnitude, -1 if to fall, and 0 if neither.
        distance_trend: The same for distance.
        vs30_trend: The same for Vs30.
        is_fitted: False if the type is computed from other measures, and is never read or fitted.
        is_optional: Whether the type is fitted only on request. It then has its own pool, and its values
            never decide whether a table or a record is valid.
    """

    name: str
    quantity: str
    unit: str
    max_value: float
    min_value: float = 0.0
    mistaken_units: tuple[str, ...] = ()
    has_period: bool = False
    equivalent_period: float | None = None
    min_bandwidth: float = 0.0
    pga_scaling: tuple[float, float, float] = (1.0, 1.0, 0.0)
    gain_exponent: int = 1
    sigma_scale: float = 1.0
    # The geometric mean of a poor model's error (a factor of 10) and the smallest unit error to detect (100).
    max_model_ratio: float = math.sqrt(1000)
    engine_unit_factor: float = 1.0
    magnitude_trend: Literal[-1, 0, 1] = 1
    distance_trend: Literal[-1, 0, 1] = -1
    vs30_trend: Literal[-1, 0, 1] = -1
    is_fitted: bool = True
    is_optional: bool = False

    def estimate_ln_value(self, ln_pga: Any, mag: Any) -> Any:
        """Estimate the ln value in `unit`, to a factor of about 2, from horizontal `ln_pga` (g) and `mag`."""
        value, pga_slope, magnitude_slope = self.pga_scaling
        return (
            math.log(value)
            + pga_slope * ln_pga
            + magnitude_slope * (np.minimum(mag, _MAX_SCALING_MAGNITUDE) - 6)
        )

    @property
    def is_on_spectrum(self) -> bool:
        """Whether the type has a position on the response spectrum."""
        return self.has_period or self.equivalent_period is not None


# The strongest records reach about 3 g (PGA), 300 cm/s (PGV) and 12 g (SA); 1e-10 g is below the noise of
# the quietest sites. Above 10 Hz an oscillator follows the slower motion, so a low-pass corner there leaves
# PGA and short periods usable (Douglas and Boore 2011).
PGA = ImtType(
    "PGA",
    "acceleration",
    "g",
    max_value=5.0,
    min_value=1e-10,
    mistaken_units=("cm/s2", "%g"),
    equivalent_period=0.01,
    min_bandwidth=10.0,
)
PGV = ImtType(
    "PGV",
    "velocity",
    "cm/s",
    max_value=600.0,
    mistaken_units=("mm/s",),
    min_bandwidth=3.0,
    pga_scaling=(100.0, 1.0, 0.0),
)
SA = ImtType("SA", "acceleration", "g", max_value=15.0, mistaken_units=("cm/s2", "%g"), has_period=True)
# The geometric mean of SA over several periods. The T of "AvgSA(T)" selects a band, and is no oscillator's.
AVGSA = replace(SA, name="AvgSA", has_period=False, is_fitted=False)
# The `pga_scaling` of these is a regression on ESM's Italian records, and their `sigma_scale` is typical of
# their pools. Tsukidate in 2011 had about 100 m/s (IA) and 12 g s (CAV); faults slip by up to 10 m.
IA = ImtType(
    "IA",
    "Arias intensity",
    "m/s",
    max_value=200.0,
    mistaken_units=("cm/s",),
    min_bandwidth=10.0,
    pga_scaling=(4.6, 1.64, 0.75),
    gain_exponent=2,
    sigma_scale=1.6,
    max_model_ratio=20.0,
    is_optional=True,
)
CAV = ImtType(
    "CAV",
    "cumulative absolute velocity",
    "g s",
    max_value=30.0,
    mistaken_units=("cm/s", "m/s"),
    min_bandwidth=10.0,
    pga_scaling=(1.0, 0.64, 0.71),
    sigma_scale=0.75,
    max_model_ratio=4.0,
    engine_unit_factor=9.80665,
    is_optional=True,
)
PGD = ImtType(
    "PGD",
    "displacement",
    "cm",
    max_value=1500.0,
    mistaken_units=("mm",),
    min_bandwidth=1.0,
    pga_scaling=(5.5, 0.57, 1.63),
    sigma_scale=1.1,
    max_model_ratio=20.0,
    is_optional=True,
)
# The times in which Arias intensity builds up from 5% to 95%, and to 75%.
RSD595 = ImtType(
    "RSD595",
    "significant duration",
    "s",
    max_value=1000.0,
    min_bandwidth=10.0,
    pga_scaling=(4.6, -0.4, 0.75),
    gain_exponent=0,
    sigma_scale=0.62,
    max_model_ratio=8.0,
    distance_trend=1,
    is_optional=True,
)
RSD575 = replace(RSD595, name="RSD575", pga_scaling=(2.1, -0.4, 0.75), sigma_scale=0.72)
# The types that are read and fitted, by name.
IMT_TYPES = {imt_type.name: imt_type for imt_type in (PGA, PGV, SA, IA, CAV, RSD575, RSD595, PGD)}

# The distance in ln period between types that are not on the spectrum: so large that no kernel links them.
_OFF_SPECTRUM_SPACING = 1000.0
_SA_PATTERN = re.compile(r"SA\s*\(\s*(\d+[.,]?\d*|[.,]\d+)\s*s?\s*\)", re.IGNORECASE)


def get_imt_type(imt: str, component: str | None = None) -> ImtType:
    """Return the type of `imt`, which is a standard spelling or a type's name. Any other is an error.

    In the `component` V/H, every type is a ratio with no trends.

    >>> get_imt_type("SA(0.2)").unit, get_imt_type("PGV").is_on_spectrum, get_imt_type("PGA", "V/H").unit
    ('g', False, 'ratio')
    """
    name = imt.partition("(")[0]
    if name != AVGSA.name and (name not in IMT_TYPES or (name != imt and not IMT_TYPES[name].has_period)):
        raise _build_unknown_imt_error(imt)
    imt_type = IMT_TYPES.get(name, AVGSA)
    return _adapt_to_component(imt_type, component) if component in (VERTICAL, VERTICAL_RATIO) else imt_type


@lru_cache
def _adapt_to_component(imt_type: ImtType, component: str) -> ImtType:
    """Return the horizontal `imt_type` as it is in the vertical or V/H `component`."""
    ratio = TYPICAL_VERTICAL_RATIO**imt_type.gain_exponent
    if component == VERTICAL:
        return replace(imt_type, pga_scaling=(ratio * imt_type.pga_scaling[0], *imt_type.pga_scaling[1:]))
    return replace(
        imt_type,
        unit="ratio",
        max_value=100.0,
        min_value=0.0,
        mistaken_units=(),
        pga_scaling=(ratio, 0.0, 0.0),
        gain_exponent=0,
        sigma_scale=0.65,
        max_model_ratio=4.0,
        engine_unit_factor=1.0,
        magnitude_trend=0,
        distance_trend=0,
        vs30_trend=0,
    )


def group_related_imts(imts: Sequence[str]) -> list[list[int]]:
    """Group the indices of `imts` that share estimates: PGA, PGV and SA first, then each optional measure.

    >>> group_related_imts(["CAV", "PGA", "IA", "SA(1.0)"])
    [[1, 3], [0], [2]]
    """
    optional = [index for index, imt in enumerate(imts) if get_imt_type(imt).is_optional]
    spectrum = [index for index in range(len(imts)) if index not in optional]
    return [spectrum] * bool(spectrum) + [[index] for index in optional]


def describe_imt_types() -> str:
    """List the types for a message.

    >>> describe_imt_types()
    'PGA, PGV, SA(period), IA, CAV, RSD575, RSD595 or PGD'
    """
    *names, last = (name + "(period)" * imt_type.has_period for name, imt_type in IMT_TYPES.items())
    return f"{', '.join(names)} or {last}"


def describe_units(imts: Iterable[str] = (), component: str | None = None) -> str:
    """State the units of `imts` in `component`, for a message or a caption; by default, of every type.

    >>> describe_units(["PGA", "PGV", "SA(1.0)", "CAV"]), describe_units(["PGA"], "V/H")
    ('PGA and SA in g, PGV in cm/s, CAV in g s', 'PGA as a ratio')
    """
    names_by_unit: dict[str, list[str]] = {}
    for imt_type in dict.fromkeys(get_imt_type(imt, component) for imt in imts or IMT_TYPES):
        names_by_unit.setdefault(imt_type.unit, []).append(imt_type.name)
    preposition = "as a" if component == VERTICAL_RATIO else "in"
    return ", ".join(f"{' and '.join(names)} {preposition} {unit}" for unit, names in names_by_unit.items())


def _build_unknown_imt_error(name: object) -> InputError:
    return InputError(
        "{imt!r} is not an intensity measure. Write {choices}, as SA(0.2).",
        code="unknown_imt",
        imt=name,
        choices=describe_imt_types(),
    )


def _build_not_fitted_error(name: str) -> InputError:
    return InputError(
        "{imt} is computed from spectra, and is not fitted or plotted. Build the model with SA at periods "
        "that span it: `predict` and exported trees then give it.",
        code="imt_not_fitted",
        imt=name,
    )


def parse_imt(name: object) -> str | None:
    """Return the standard spelling of `name`, or None if it is no measure of `IMT_TYPES`.

    >>> parse_imt("sa(1.000)"), parse_imt("mag")
    ('SA(1.0)', None)
    """
    text = str(name).strip()
    imt_type = IMT_TYPES.get(text.upper())
    return imt_type.name if imt_type and not imt_type.has_period else _parse_sa(text)


@lru_cache(4096)
def _parse_sa(text: str) -> str | None:
    match = _SA_PATTERN.fullmatch(text)
    period = float(match[1].replace(",", ".")) if match else 0.0
    return format_spectral_imt(period) if period > 0 else None


def parse_avgsa(name: object) -> str | None:
    """Return the standard spelling of `name` if it is "AvgSA" or "AvgSA(T)", and otherwise None.

    >>> parse_avgsa("avgsa"), parse_avgsa("AvgSA(1)"), parse_avgsa("SA(1)")
    ('AvgSA', 'AvgSA(1.0)', None)
    """
    text = str(name).strip().upper()
    suffix = SA.name if text[3:] == SA.name else _parse_sa(text[3:].strip())
    return f"Avg{suffix}" if text[:3] == "AVG" and suffix else None


def format_spectral_imt(period: float) -> str:
    """Return the name of SA at `period` (s), rounded to six digits so that float32 periods match."""
    return f"SA({float(f'{period:.6g}')})"


def convert_frequency_to_period(frequency: float) -> float:
    """Return 1 / `frequency` (Hz), or a rounder period whose rounded reciprocal is `frequency`.

    >>> [convert_frequency_to_period(frequency) for frequency in (3.33, 0.3333, 4.0)]
    [0.3, 3.0, 0.25]
    """
    _, digits, exponent = Decimal(repr(frequency)).normalize().as_tuple()
    resolution = 10.0 ** int(exponent)
    for digit_count in range(1, min(len(digits), 4)):
        period = float(f"{1 / frequency:.{digit_count}g}")
        if abs(1 / period - frequency) < min(resolution, 0.011 * frequency):
            return period
    return 1 / frequency


def normalize_imts(names: str | Iterable[str]) -> tuple[str, ...]:
    """Return the standard spellings of a user's `names`, in order and without duplicates."""
    imts = []
    for name in [names] if isinstance(names, str) else names:
        imt = parse_imt(name)
        if imt is None and parse_avgsa(name):
            raise _build_not_fitted_error(name)
        if imt is None:
            raise _build_unknown_imt_error(name)
        imts.append(imt)
    return tuple(dict.fromkeys(imts))


def normalize_predicted_imts(names: str | Iterable[str]) -> tuple[str, ...]:
    """Normalize `names` as `normalize_imts` does, but also accept AvgSA."""
    names = [names] if isinstance(names, str) else names
    return tuple(dict.fromkeys(parse_avgsa(name) or normalize_imts([name])[0] for name in names))


def get_period(imt: str) -> float | None:
    """Return the oscillator period of `imt` in s, or None if its type has no periods."""
    return float(imt.partition("(")[2][:-1]) if get_imt_type(imt).has_period else None


def get_spectral_positions(imts: Iterable[str]) -> Floats:
    """Return ln period for each of `imts`. A type that is not on the spectrum is far from all others."""
    off_spectrum = [name for name, imt_type in IMT_TYPES.items() if not imt_type.is_on_spectrum]
    positions = []
    for imt in imts:
        if not get_imt_type(imt).is_fitted:
            raise _build_not_fitted_error(imt)
        period = get_period(imt) or get_imt_type(imt).equivalent_period
        positions.append(np.log(period) if period else _OFF_SPECTRUM_SPACING * (1 + off_spectrum.index(imt)))
    return np.array(positions)


def select_imts(names: Iterable[object]) -> tuple[str, ...]:
    """Return the `names` that are standard spellings: PGA, PGV, SA by period, and then the optional ones."""
    imts = {str(name) for name in names if parse_imt(name) == name}
    return tuple(sorted(imts, key=lambda imt: (get_imt_type(imt).is_optional, get_period(imt) or 0.0, imt)))


def get_unit(imt: str, component: str | None = None) -> str:
    return get_imt_type(imt, component).unit
