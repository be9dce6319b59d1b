"""Parse the names of units, and convert values to the standard units."""

import re
from dataclasses import dataclass

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import PREDICTORS
from seismocombo.core.errors import InputError
from seismocombo.core.imts import IMT_TYPES

GRAVITY = 980.665  # cm/s2
VERTICAL_BAND_COLUMNS = ("highpass_vertical", "lowpass_vertical", "lowest_frequency_vertical")

# Each family gives the sizes of its units relative to each other.
_LENGTHS = {"km": 1000.0, "m": 1.0, "ft": 0.3048, "mi": 1609.344}
_SPEEDS = {"km/s": 1e5, "m/s": 100.0, "cm/s": 1.0, "kine": 1.0, "mm/s": 0.1, "ft/s": 30.48, "in/s": 2.54}
_ACCELERATIONS = {
    "g": GRAVITY,
    "%g": GRAVITY / 100,
    "mg": GRAVITY / 1000,
    "m/s2": 100.0,
    "cm/s2": 1.0,
    "gal": 1.0,
    "mm/s2": 0.1,
    "nm/s2": 1e-7,
    "ft/s2": 30.48,
    "in/s2": 2.54,
}
_ANGLES = {"degrees": 1.0, "deg": 1.0, "°": 1.0, "rad": 180 / np.pi}
_DISPLACEMENTS = {"m": 100.0, "cm": 1.0, "mm": 0.1}
_CUMULATIVE_SPEEDS = {"g s": GRAVITY, "m/s": 100.0, "cm/s": 1.0}
# A unit belongs to the first family that has it.
_FAMILIES = (
    *(_LENGTHS, _SPEEDS, _ACCELERATIONS, _ANGLES, {"s": 1.0}, {"hz": 1.0}),
    *(_DISPLACEMENTS, _CUMULATIVE_SPEEDS),
)
_ALL_UNITS = {name for family in _FAMILIES for name in family}
_STANDARD_UNITS = {name: predictor.unit for name, predictor in PREDICTORS.items()} | {
    **{name: imt_type.unit for name, imt_type in IMT_TYPES.items()},
    "vs30_proxy": "m/s",
    "length": "km",
    "strike": "degrees",
    "slope": "degrees",
    "sensor_depth": "m",
    "xvf": "km",
    "rvolc": "km",
    "longest_period": "s",
    "shortest_period": "s",
    "lowest_frequency": "hz",
    "highpass": "hz",
    "highpass_h2": "hz",
    "lowpass": "hz",
    "lowpass_h2": "hz",
    **dict.fromkeys(VERTICAL_BAND_COLUMNS, "hz"),
}
_SPELLING_RULES = (
    (r"\s+|\^|\*\*", ""),
    (r"sec(ond)?s?", "s"),
    (r"met(er|re)s?", "m"),
    (r"^kilom", "km"),
    (r"^miles?$", "mi"),
    (r"^(pct|percent)_?g$", "%g"),
    ("²", "2"),
    ("_", "/"),
    (r"/s/s$|[./]?s-2$", "/s2"),
    (r"[./]?s-1$|(?<=m)ps$", "/s"),
    (r"^g[-.*·]?s$", "g s"),
)
_STYLED_UNIT = re.compile(r"(signed|ln|log10)\b[\s(]*(.*?)\)?")
_BRACKETED_SUFFIX = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]")


@dataclass(frozen=True)
class Unit:
    """A unit that is `factor` times the standard one.

    `style` is "ln" or "log10" for logarithms, and "signed" for signed peaks.
    """

    name: str
    factor: float
    style: str = ""

    def to_standard(self, values: Floats) -> Floats:
        """Convert `values` from this unit to the standard one."""
        if self.style == "signed":
            values = np.abs(values)
        elif self.style:
            with np.errstate(over="ignore"):
                values = np.exp(values) if self.style == "ln" else 10**values
        return values * self.factor


def strip_period(column: str) -> str:
    """Return the type's name for a spectral `column`, as SA for SA(0.2). Other columns are unchanged."""
    return column.partition("(")[0]


def get_standard_unit(column: str) -> str:
    """Return the unit of the standard `column`, or "" if it has none."""
    return _STANDARD_UNITS.get(strip_period(column), "")


def _find_unit_family(column: str) -> dict[str, float]:
    return next((family for family in _FAMILIES if get_standard_unit(column) in family), {})


def _normalize_spelling(text: str) -> str:
    for pattern, replacement in _SPELLING_RULES:
        text = re.sub(pattern, replacement, text)
    return text


def is_unit(text: str) -> bool:
    return _normalize_spelling(text.lower().strip("()[] ")) in _ALL_UNITS


def find_unit(text: str, column: str) -> Unit | None:
    """Return the unit that `text` names, or None if it is not a unit of `column`."""
    lower_case = text.strip().lower()
    styled = _STYLED_UNIT.fullmatch(lower_case)
    style, name = styled.groups() if styled else ("", lower_case)
    family = _find_unit_family(column)
    size = family.get(_normalize_spelling(name))
    return None if size is None else Unit(text.strip(), size / family[get_standard_unit(column)], style)


def parse_unit(text: str, column: str, source: str) -> Unit:
    """Return the unit that `text` names. One that is not a unit of `column` is an error in `source`."""
    unit = find_unit(text, column)
    if unit is None:
        choices = ", ".join(_find_unit_family(column))
        raise InputError(
            "{source}: {unit!r} is not a unit of {column}. State one of {choices} with --units {column}=UNIT."
            if choices
            else "{source}: {unit!r} is not a unit of {column}. It has no unit.",
            code="unknown_unit",
            source=source,
            unit=text,
            column=column,
            choices=choices,
        )
    return unit


def split_header(header: str) -> tuple[str, str]:
    """Split `header` into its name and its unit suffix, which may be empty.

    >>> split_header("PGA (cm/s2)"), split_header("rjb_km"), split_header("SA(1.0)")
    (('PGA', 'cm/s2'), ('rjb', 'km'), ('SA(1.0)', ''))
    """
    bracketed = _BRACKETED_SUFFIX.fullmatch(header)
    if bracketed:
        is_period = re.match(r"(?i)\s*(T\s*=\s*)?[\d.,]", bracketed[2])
        return (header, "") if is_period else (bracketed[1], bracketed[2])
    if re.search(r"(?i)(sa|(?<![a-z])t)[ _=]*[\d.,p]*\d[ _](s|sec|hz)$", header):  # the unit of the period
        return header, ""
    for separator in re.finditer(r"[_ ,]+(in )?", header):
        if separator.start() and len(header) - separator.end() < 16 and is_unit(header[separator.end() :]):
            return header[: separator.start()], header[separator.end() :]
    return header, ""
