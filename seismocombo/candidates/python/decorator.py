"""The `@gmpe` decorator, which marks a Python function as a ground-motion relation."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, overload

import numpy as np

from seismocombo.candidates.candidate import Range
from seismocombo.candidates.components import parse_component
from seismocombo.core.columns import CANDIDATE_COLUMNS, FLAGS, PREDICTORS, ROTD50
from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.imts import normalize_imts

Function = Callable[..., Any]
_DECLARATION_ATTRIBUTE = "_seismocombo_declaration"


@dataclass(frozen=True)
class Declaration:
    """The keywords given to `@gmpe`, and the `parameters` of the function that it supplies."""

    name: str
    parameters: tuple[str, ...]
    imts: tuple[str, ...] | None
    component: str
    tectonic_region: str | None
    magnitude_range: Range | None
    distance_range: Range | None


@overload
def gmpe(function: Function, /, **declared: Any) -> Function: ...
@overload
def gmpe(function: str | None = None, /, **declared: Any) -> Callable[[Function], Function]: ...
def gmpe(function: Function | str | None = None, /, **declared: Any) -> Any:
    """Mark a function as a ground-motion relation, for `load_candidates`. The function itself is unchanged.

    Its arguments are `imt` (text, with a `period` attribute) and predictors, named as the columns of the
    records. It returns the natural log of the median in g (cm/s for PGV): alone, as `(ln_median, sigma)`, or
    as `(ln_median, tau, phi)`. For an unsupported measure it returns None or raises KeyError.

    Args:
        function: The function, when used as a bare `@gmpe`; or the relation's name.
        **declared: Any of the following, all optional.

    Keyword Args:
        name: Its name in tables and figures. By default the function's.
        imts: The supported measures, as ["PGA", "SA(1.0)"], with periods in s. Values between its periods
            are interpolated. By default they are found by probing.
        component: The horizontal component that it predicts. By default RotD50.
        tectonic_region: OpenQuake's name for its region, as "Subduction Interface".
        magnitude_range: The minimum and maximum moment magnitude at which it is valid.
        distance_range: The minimum and maximum distance at which it is valid, in km.

    Returns:
        The marked function; or, if none was given, a decorator that marks one.

    >>> @gmpe(imts=["PGA"], component="geometric_mean")
    ... def local(imt, mag, rjb):
    ...     return 0.6 + 0.6 * (mag - 6) - np.log(np.hypot(rjb, 6)), 0.65
    >>> round(float(np.exp(local("PGA", mag=6.0, rjb=8.0)[0])), 3)
    0.182
    """
    if not callable(function):
        positional = {"name" if isinstance(function, str) else "imts": function} if function else {}
        return partial(gmpe, **positional, **declared)
    keywords = list(inspect.signature(_build_declaration).parameters)[1:]
    if unknown := sorted(declared.keys() - keywords):
        raise InputError(
            "@gmpe has no keyword {keyword}. It takes {choices}.",
            code="unknown_gmpe_keyword",
            keyword=unknown[0],
            choices=", ".join(keywords),
        )
    # Wrap a function that is already marked, so that its first declaration is not overwritten.
    marked = partial(function) if get_declaration(function) else function
    setattr(marked, _DECLARATION_ATTRIBUTE, _build_declaration(function, **declared))
    return marked


def _build_declaration(
    function: Function,
    name: str | None = None,
    imts: str | Iterable[str] | None = None,
    component: str = ROTD50,
    tectonic_region: str | None = None,
    magnitude_range: Range | None = None,
    distance_range: Range | None = None,
) -> Declaration:
    """Validate the keywords of `@gmpe` for `function`. This signature defines the accepted keywords."""
    name = name or getattr(function, "__name__", "relation")
    return Declaration(
        name,
        _find_input_parameters(name, function),
        None if imts is None else normalize_imts(imts),
        parse_component(component),
        tectonic_region,
        _validate_range(name, "magnitude_range", magnitude_range, minimum=-np.inf),
        _validate_range(name, "distance_range", distance_range, minimum=0.0),
    )


def _find_input_parameters(name: str, function: Function) -> tuple[str, ...]:
    """Return the parameters of `function` that receive `imt` or a column. Reject unknown required ones."""
    known_names = ("imt", *CANDIDATE_COLUMNS)
    parameters = inspect.signature(function).parameters.values()
    for parameter in parameters:
        is_optional = parameter.default is not parameter.empty or parameter.kind in (
            parameter.VAR_KEYWORD,
            parameter.VAR_POSITIONAL,
        )
        if parameter.name not in known_names and not is_optional:
            raise InputError(
                "{name} takes {parameter}, which is not a predictor.{hint} Name its arguments from: "
                "{choices}.",
                code="unknown_gmpe_parameter",
                name=name,
                parameter=parameter.name,
                hint=suggest_names(parameter.name, known_names),
                choices=", ".join(known_names),
            )
    # An extra column's name with a default, such as `slope=1.2`, is the function's own option.
    standard_names = ("imt", *PREDICTORS, *FLAGS)
    return tuple(
        parameter.name
        for parameter in parameters
        if parameter.name in (known_names if parameter.default is parameter.empty else standard_names)
    )


def _validate_range(name: str, keyword: str, bounds: Any, *, minimum: float) -> Range | None:
    """Return `bounds`, the value of `keyword`, as two increasing floats of at least `minimum`."""
    if bounds is None:
        return None
    if np.shape(bounds) != (2,) or not (np.isfinite(bounds).all() and minimum <= bounds[0] < bounds[1]):
        raise InputError(
            "The {keyword} of {name} is {bounds!r}. Give two numbers, the lower first.",
            code="invalid_gmpe_range",
            keyword=keyword,
            name=name,
            bounds=bounds,
        )
    return float(bounds[0]), float(bounds[1])


def get_declaration(function: object) -> Declaration | None:
    declaration = getattr(function, _DECLARATION_ATTRIBUTE, None)
    return declaration if isinstance(declaration, Declaration) else None
