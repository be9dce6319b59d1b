"""Detect misspelt arguments, which a GMPE that takes `**kwargs` accepts and ignores."""

import inspect
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from seismocombo.candidates.openquake.arguments import Arguments, is_builtin_gsim
from seismocombo.candidates.openquake.relation import walk_gsims
from seismocombo.candidates.probing.capabilities import create_rejection_error
from seismocombo.core.errors import suggest_names


def check_argument_names(name: str, arguments: Arguments, instance: Any) -> None:
    """Reject `arguments` of the GMPE `name` that no code of its `instance`, or of one it wraps, mentions."""
    classes: set[type] = {base for gsim in walk_gsims(instance) for base in type(gsim).__mro__[:-1]}
    parameters = {parameter for base in classes for parameter in _list_parameters(base)}
    for argument in _walk_argument_names(arguments):
        if argument not in parameters and not any(argument in _read_module_words(base) for base in classes):
            raise create_rejection_error(
                name,
                "it has no argument {argument}",
                "Correct or remove it.{suggestion}",
                code="unknown_gmpe_argument",
                argument=argument,
                suggestion=suggest_names(argument, parameters),
            )


def _walk_argument_names(arguments: Arguments, is_gsim_table: bool = True) -> Iterator[str]:
    """Yield the names of the plain values that `arguments` give a GMPE, and any GMPE nested in them."""
    for key, value in arguments.items():
        if isinstance(value, dict):
            yield from _walk_argument_names(value, is_builtin_gsim(key))
        elif is_gsim_table:
            yield key


@cache
def _list_parameters(gsim_class: type) -> tuple[str, ...]:
    """List the named parameters of the `__init__` that `gsim_class` itself defines."""
    code = getattr(vars(gsim_class).get("__init__"), "__code__", None)
    return code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount] if code else ()


@cache
def _read_module_words(gsim_class: type) -> frozenset[str]:
    """Read the words in the module of `gsim_class`. They include any key that it takes from `**kwargs`."""
    return frozenset(re.findall(r"\w+", inspect.getsource(inspect.getmodule(gsim_class) or gsim_class)))
