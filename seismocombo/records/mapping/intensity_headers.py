"""Parse what a header or a file name states about intensities: measure, component, damping and unit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from seismocombo.core.columns import VERTICAL, VERTICAL_RATIO
from seismocombo.core.imts import IMT_TYPES, PGA, SA, convert_frequency_to_period, format_spectral_imt
from seismocombo.records.mapping.units import Unit, find_unit

UNSUPPORTED = "unsupported"
# ESM names its horizontals U and V, and its vertical W. Elsewhere U and V are vertical.
_ESM_AXES = {"u": "h1", "v": "h2", "w": VERTICAL}
_SEPARATOR = r"[\s_.-]?"
# In order of precedence. A space stands for an optional separator.
_COMPONENT_PATTERNS = {
    "GMRotI50": r"gm rot i(?: 50)?",
    "geometric_mean": r"gm rot d 50|geo(?:m|metric)? mean|geom(?:etric)?|gmean|gm|media geometrica",
    "RotD50": r"rot d(?:\W*percentile\W*)? 50(?:\.0)?",
    "RotD100": r"rot d(?:\W*percentile\W*)? 100(?:\.0)?",
    UNSUPPORTED: r"(?:gm )?rot [di] \d+|srss|resultant|vector(?: sum)?",
    VERTICAL_RATIO: r"v over h|v/h|vh(?: ratio)?",
    "larger": r"(?:larger|largest|greater(?: of two)?)(?: horizontals?)?(?: component)?|lhc",
    VERTICAL: r"verti[ck]al[es]?|vert|vrt|ver(?![\s_.-]?\d)|u-?d|dusey|düşey|上下|垂直|鉛直|竖向|竖直"
    r"|верт\w*",
}
# These are too short or too common to be trusted in a file name.
_HEADER_COMPONENT_PATTERNS = {
    "larger": r"max(?: h(?:or(?:izontal)?)?)?|h max",
    "h1": r"h 1|e-?w|east|(?:h[hnlg])?e|x|東西",
    "h2": r"h 2|n-?s|north|(?:h[hnlg])?n|y|南北",
    VERTICAL: r"(?:h[hnlg])?z|up",
    "u": "u",
    "v": "v",
    "w": "w",
    "": r"h|hor|horiz(?:ontal)?",
}
_NUMBER = r"\d+(?:(?:pt|[._,p])\d+)?"
_DAMPING = re.compile(
    r"(?<![a-z])(?:damp(?:ing|ed)?|xi|zeta|d(?==))[\s_=]*(?P<named>\d+(?:[.p]\d+)?) ?(?P<sign>%|pct?)?"
    r"|(?<![\d.])(?P<percent>\d\d?(?:[.p]\d)?)[ _]?(?:%|pct?|percent)(?![\s_]?g(?![a-z]))"
    r"(?:[\s_-]?damp(?:ing|ed)?)?(?![a-z])"
    r"|(?<![a-z\d])d(?P<per_mille>[0-3]\d[05])(?![a-z\d])"  # as in PEER's file names
)
_SPECTRUM = "p?sa"
_SPECTRAL_PATTERNS = tuple(
    re.compile(rf"(?<![a-z\d.]){pattern}(?![a-z\d])")
    for pattern in (
        rf"{_SPECTRUM}[\s_(\[-]*(?P<axis>[tf])?[\s_=]*(?P<number>{_NUMBER})[\s_]?(?P<unit>s|sec|hz)?",
        rf"(?P<axis>[tf])?[\s_=]*(?P<number>{_NUMBER})[\s_]?(?P<unit>s|sec|hz)?[\s_]*{_SPECTRUM}",
        rf"(?P<axis>t)[\s_=]*(?P<number>{_NUMBER})[\s_]?(?P<unit>s|sec)?",
    )
)
_PEAK_NAMES = {name.lower(): name for name, imt_type in IMT_TYPES.items() if not imt_type.has_period} | {
    "peak ground acceleration": "PGA",
    "peak ground velocity": "PGV",
    "peak ground displacement": "PGD",
    "arias intensity": "IA",
    "arias": "IA",
    "ds575": "RSD575",
    "ds595": "RSD595",
}
_PEAK_SYNONYMS = {
    "PGA": "peak acceleration|peak accel|peak acc|aceleración máxima|aceleracion maxima|"
    "accélération maximale|accelerazione massima|spitzenbeschleunigung|"
    "пиковое ускорение|最大加速度|峰值加速度",
    "PGV": "peak velocity|peak vel|velocidad máxima|velocidad maxima|vitesse maximale|velocità massima|"
    "spitzengeschwindigkeit|пиковая скорость|最大速度|峰值速度",
}
_PEAK_NAMES |= {name: imt for imt, names in _PEAK_SYNONYMS.items() for name in names.split("|")}
_PEAK = re.compile(rf"(?<![a-z])({'|'.join(_PEAK_NAMES).replace(' ', '[ _]?')})(?![a-z])")


def _compile_components(patterns: dict[str, str]) -> list[tuple[str, re.Pattern[str]]]:
    return [
        (component, re.compile(rf"(?<![a-z])(?:{pattern.replace(' ', _SEPARATOR)})(?![a-z\d])"))
        for component, pattern in patterns.items()
    ]


_NAME_COMPONENTS = _compile_components(_COMPONENT_PATTERNS)
_HEADER_COMPONENTS = _NAME_COMPONENTS + _compile_components(_HEADER_COMPONENT_PATTERNS)


@dataclass(frozen=True)
class IntensityHeader:
    """What a header states. Each field is empty if it states nothing of that.

    Attributes:
        imt: The intensity measure.
        component: A value of the `component` column, "h1", "h2" or `UNSUPPORTED`.
        damping: The damping in percent.
        unit: The unit of the values.
        family: The header without its period, which the other periods of one spectrum share.
        is_complete: Whether the fields account for all of the header.
        is_period_explicit: False for a bare integer, as in "SA10", which may be a period times 10 or 100.
    """

    imt: str = ""
    component: str = ""
    damping: float | None = None
    unit: Unit | None = None
    family: str = ""
    is_complete: bool = False
    is_period_explicit: bool = True


def _normalize_text(text: str) -> str:
    """Return `text` in lower case, with a separator where a component follows a measure, as in "PGAv"."""
    text = re.sub(r"(?<=PG[AV]|pg[av])(?=[^\W\d_])|(?<=[a-z]{2})(?=Rot|Vert|Geo|PG[AV])", "_", text)
    return text.lower()


def _parse_number(text: str) -> float:
    return float(re.sub("pt|[_,p]", ".", text))


def _extract_damping(text: str) -> tuple[float | None, str]:
    """Return the damping in percent that `text` states, and `text` without it."""
    match = _DAMPING.search(text)
    if not match:
        return None, text
    value = _parse_number(match["named"] or match["percent"] or match["per_mille"])
    scale = 0.1 if match["per_mille"] else 100 if match["named"] and not match["sign"] and value < 0.5 else 1
    return round(value * scale, 6), text.replace(match[0], " ", 1)


def parse_file_name(name: str) -> tuple[str, float | None]:
    """Return the component and the damping in percent that the file `name` states.

    >>> parse_file_name("flatfile_PSA_20pc_GeoMean.csv"), parse_file_name("records_ver2.csv")
    (('geometric_mean', 20.0), ('', None))
    """
    damping, text = _extract_damping(_normalize_text(name))
    components = []
    for component, pattern in _NAME_COMPONENTS:
        text, count = pattern.subn(" ", text)
        components += [component] * bool(count)
    return components[0] if len(components) == 1 else "", damping


@lru_cache(8192)
def parse_intensity_header(header: str) -> IntensityHeader:
    """Parse `header`, leaving ESM's axes as "u", "v" and "w".

    >>> parsed = parse_intensity_header("f5.0000SA_RotD100 (cm/s2)")
    >>> parsed.imt, parsed.component, parsed.unit.name
    ('SA(0.2)', 'RotD100', 'cm/s2')
    """
    damping, text = _extract_damping(_normalize_text(header))
    component = ""
    for name, pattern in _HEADER_COMPONENTS:
        text, count = pattern.subn(" ", text, 1)
        if count:
            component = name
            break
    imt, is_explicit = "", True
    if match := _PEAK.search(text):
        imt = next(
            imt for name, imt in _PEAK_NAMES.items() if re.fullmatch(name.replace(" ", ".?"), match[0])
        )
    elif match := next(filter(None, (pattern.search(text) for pattern in _SPECTRAL_PATTERNS)), None):
        value, is_frequency = _parse_number(match["number"]), match["axis"] == "f" or match["unit"] == "hz"
        is_explicit = not match["number"].isdigit() or bool(match["unit"]) or "(" in match[0]
        if re.match(r"0\d+$", match["number"]) or (is_frequency and not value):
            return IntensityHeader("", component, damping)
        period = convert_frequency_to_period(value) if is_frequency else value
        imt = format_spectral_imt(period) if period else PGA.name
    if not match:
        return IntensityHeader("", component, damping)
    remainder = text.replace(match[0], " ", 1).strip(" _,.-()[]").removeprefix("in ")
    unit = find_unit(re.sub(r"^([cm]?m)s(2?)$", r"\1/s\2", remainder), imt) if remainder else None
    family = re.sub(_NUMBER, "#", header.lower()) if imt.startswith(SA.name) else header
    is_complete = not remainder or unit is not None
    return IntensityHeader(imt, component, damping, unit, f"{family} {component}", is_complete, is_explicit)


def parse_intensity_headers(headers: Sequence[str]) -> list[IntensityHeader]:
    """Parse all `headers` of a table, which together decide what the axes U, V and W are."""
    parsed = list(map(parse_intensity_header, headers))
    components = {header.component for header in parsed if header.imt}
    # W is west only beside a north. Alone, it may be all that is left of ESM's axes.
    other_axes = {"u": VERTICAL, "v": VERTICAL, "w": "h1" if "h2" in components else VERTICAL}
    axes = _ESM_AXES if {"u", "v"} <= components else other_axes
    return [
        replace(header, component=axes[header.component]) if header.component in axes else header
        for header in parsed
    ]
