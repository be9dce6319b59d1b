"""Convert medians between definitions of the horizontal component."""

import math
from functools import cache

import numpy as np

from seismocombo.candidates.candidate import Candidate
from seismocombo.core.columns import ALL_COMPONENTS, COMPONENTS, ROTD50, VERTICAL_COMPONENTS
from seismocombo.core.errors import InputError
from seismocombo.core.imts import get_imt_type, get_period

# A model that declares only "horizontal". It is treated as the geometric mean, as in OpenQuake's engine.
UNSPECIFIED = "unspecified"

# The ratios of the optional measures are geometric means over ESM's 4,962 Italian records (Lanzano and others
# 2019). RSD575 takes those of RSD595, and GMRotI50 those of the geometric mean.
_OVER_MEAN = {"IA": 1.021, "CAV": 1.009, "RSD575": 0.999, "RSD595": 0.999, "PGD": 1.025}
_ROTD100 = {"IA": 1.209, "CAV": 1.084, "RSD575": 1.117, "RSD595": 1.117, "PGD": 1.227}
_LARGER = {"IA": 1.131, "CAV": 1.052, "RSD575": 1.071, "RSD595": 1.071, "PGD": 1.126}
# Boore and Kishida (2017), BSSA 107(1): the ratios of measures that are not on the spectrum, then the
# (period in s, ratio) knots of a function that is linear in ln period and constant beyond its ends.
_ROTD50_OVER_GEOMETRIC_MEAN = (
    {"PGV": 1.021, **_OVER_MEAN},
    ((0.09, 1.009), (0.58, 1.028), (4.59, 1.042), (8.93, 1.077)),
)
_ROTD50_OVER_GMROTI50 = (
    {"PGV": 1.010, **_OVER_MEAN},
    ((0.06, 0.999), (0.71, 1.019), (4.21, 1.028), (10.0, 1.057)),
)
_ROTD100_OVER_ROTD50 = (
    {"PGV": 1.218, **_ROTD100},
    ((0.12, 1.188), (0.41, 1.225), (3.14, 1.241), (10.0, 1.287)),
)
_LARGER_OVER_ROTD50 = (
    {"PGV": 1.127, **_LARGER},
    ((0.10, 1.107), (0.45, 1.133), (4.36, 1.149), (8.78, 1.178)),
)

# Each component's ratio to RotD50, as a table and an exponent. The median of a randomly chosen component
# equals that of the geometric mean (Beyer and Bommer 2006).
_RATIOS = {
    "geometric_mean": (_ROTD50_OVER_GEOMETRIC_MEAN, -1),
    "random": (_ROTD50_OVER_GEOMETRIC_MEAN, -1),
    UNSPECIFIED: (_ROTD50_OVER_GEOMETRIC_MEAN, -1),
    "GMRotI50": (_ROTD50_OVER_GMROTI50, -1),
    "RotD100": (_ROTD100_OVER_ROTD50, 1),
    "larger": (_LARGER_OVER_ROTD50, 1),
}


def compute_ln_conversion(candidate: Candidate, component: str | None, imt: str) -> float:
    """Return the term that converts the ln median of `candidate` at `imt` to `component`; 0 for None."""
    if component is None or component == candidate.component:
        return 0.0
    if not {component, candidate.component} <= {ROTD50, *_RATIOS}:
        raise InputError(
            "{candidate} predicts the component {component}, and no published ratio converts it to "
            "{target} (there are ratios among {choices}). Remove that candidate.",
            code="unconvertible_component",
            candidate=candidate.name,
            component=candidate.component,
            target=component,
            choices=", ".join(COMPONENTS),
        )
    return compute_ln_ratio_to_rotd50(component, imt) - compute_ln_ratio_to_rotd50(candidate.component, imt)


@cache
def compute_ln_ratio_to_rotd50(component: str, imt: str) -> float:
    """Return ln(median in `component` / median in RotD50) at `imt`."""
    if component == ROTD50:
        return 0.0
    if component in VERTICAL_COMPONENTS:
        raise InputError(
            "No ratio converts between {component} and horizontal motion. Build a model of each from the "
            "records, with --component.",
            code="unconvertible_component",
            component=component,
        )
    (off_spectrum_ratios, knots), exponent = _RATIOS[component]
    if period := get_period(imt) or get_imt_type(imt).equivalent_period:
        periods, ratios = zip(*knots, strict=True)
        return exponent * math.log(np.interp(np.log(period), np.log(periods), ratios))
    if imt not in off_spectrum_ratios:
        raise InputError(
            "No published ratio converts {imt} between {component} and RotD50. Use records and candidates "
            "of one component, or set convert_components=False.",
            code="unconvertible_imt",
            imt=imt,
            component=component,
        )
    return exponent * math.log(off_spectrum_ratios[imt])


def parse_component(name: str) -> str:
    """Return the standard spelling of the component `name`."""
    spellings = {_normalize_name(component): component for component in (*ALL_COMPONENTS, UNSPECIFIED)}
    spellings["geomean"] = "geometric_mean"
    if _normalize_name(name) not in spellings:
        raise InputError(
            "{component!r} is not a component. Choose from {choices}.",
            code="unknown_component",
            component=name,
            choices=", ".join(ALL_COMPONENTS),
        )
    return spellings[_normalize_name(name)]


def _normalize_name(name: str) -> str:
    return "".join(filter(str.isalnum, str(name).lower()))
