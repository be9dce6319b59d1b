"""A single definition of AvgSA for all branches of a logic tree."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import toml
from openquake.hazardlib import valid

from seismocombo.core.errors import InputError
from seismocombo.exporting.avgsa_gsim import SeismoComboAvgSA, lacks_avgsa
from seismocombo.exporting.engine_patches.file_arguments import parse_gsim
from seismocombo.exporting.engine_patches.registry import suspend_patching
from seismocombo.exporting.logic_trees.nrml import CLASS_NAME
from seismocombo.exporting.logic_trees.options import AVERAGING_OPTIONS, TreeOptions
from seismocombo.model.average_sa import AverageSAConfig

# The engine's wrappers, which average over listed periods and over a band around the T of AvgSA(T).
_PERIODS_WRAPPER, _BAND_WRAPPER = "GenericGmpeAvgSA", "GmpeIndirectAvgSA"
_BAND_ARGUMENTS = ("t_low", "t_high", "n_per")
_MIXTURES = ("AvgGMPE", "AvgPoeGMPE")
_SEISMOCOMBO_CLASSES = (CLASS_NAME, SeismoComboAvgSA.__name__)


def parse_gmpe(model: Element) -> tuple[str, dict[str, Any]]:
    """Return the GMPE's name and arguments in `model`, an uncertaintyModel element."""
    try:
        [(name, arguments)] = toml.loads(valid.to_toml(model)).items()
    except (ValueError, AttributeError) as error:
        raise InputError(
            "The branch {text!r} is not one GMPE ({cause}). Correct the tree.",
            code="invalid_branch_text",
            text=model.text,
            cause=str(error),
        ) from None
    return name, arguments


def _iterate_nested_gmpes(name: str, arguments: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the GMPE `name` with its `arguments`, and then any that it wraps as ModifiableGMPE does."""
    yield name, arguments
    if isinstance(inner := arguments.get("gmpe"), dict):
        yield from _iterate_nested_gmpes(*next(iter(inner.items())))


def _parse_averaging(name: str, arguments: dict[str, Any]) -> AverageSAConfig | None:
    """Return the definition of AvgSA that the GMPE `name` and its `arguments` imply, if any."""
    if name == _PERIODS_WRAPPER:
        return AverageSAConfig.from_options(
            arguments.get("corr_func", "none"), arguments.get("avg_periods"), None
        )
    if name == _BAND_WRAPPER:
        band = [
            arguments.get(key, default)
            for key, default in zip(_BAND_ARGUMENTS, AverageSAConfig.band, strict=True)
        ]
        return AverageSAConfig.from_options(arguments.get("corr_func"), None, band)
    if name in _SEISMOCOMBO_CLASSES and arguments.keys() & set(AVERAGING_OPTIONS):
        return AverageSAConfig.from_options(*map(arguments.get, AVERAGING_OPTIONS))
    # The GMPEs that were fitted to AvgSA(T), those of Weatherill (2024), use the default band.
    return AverageSAConfig() if "AvgSA" in name else None


def reconcile_averaging(options: TreeOptions, root: Element, imts: Sequence[str] = ()) -> TreeOptions:
    """Fill the unset averaging `options` from the tree, and reject conflicting definitions of `imts`."""
    definitions = [
        (name, averaging)
        for model in root.iter("uncertaintyModel")
        for name, arguments in _iterate_nested_gmpes(*parse_gmpe(model))
        if (averaging := _parse_averaging(name, arguments))
    ]
    if not definitions:
        return options
    # Branches of seismocombo's classes can be rewritten, so the other definitions take precedence.
    fixed_definitions = [
        (name, averaging) for name, averaging in definitions if name not in _SEISMOCOMBO_CLASSES
    ]
    first = (fixed_definitions or definitions)[0][1]
    options = replace(
        options,
        correlation=options.correlation or first.correlation,
        avg_periods=options.avg_periods or first.periods,
        avg_band=options.avg_band or first.band,
    )
    for imt in imts or ["AvgSA" if options.avg_periods else "AvgSA(1.0)"]:
        composite_imts = options.averaging.expand_imt(imt)
        for name, averaging in fixed_definitions:
            if imt == "AvgSA" and not averaging.periods:
                raise InputError(
                    "The tree's {gmpe} has only AvgSA(T). Request that, without --avg-periods.",
                    code="avgsa_needs_period",
                    gmpe=name,
                )
            if sorted(composite_imts) != sorted(
                gmpe_imts := averaging.expand_imt("AvgSA" if averaging.periods else imt)
            ):
                raise InputError(
                    "For {imt}, the tree's {gmpe} averages {gmpe_imts}, and the composite {composite_imts}. "
                    "Use the same periods in every branch, --avg-periods and --avg-band. For a GMPE that "
                    "lists its periods, request AvgSA without a period.",
                    code="avgsa_periods_differ",
                    imt=imt,
                    gmpe=name,
                    gmpe_imts=", ".join(gmpe_imts),
                    composite_imts=", ".join(composite_imts),
                )
    return options


def apply_averaging(root: Element, options: TreeOptions, directory: Path) -> None:
    """Rewrite composites, and GMPEs that lack AvgSA, to average by `options`. Files are in `directory`."""
    for model in root.iter("uncertaintyModel"):
        if (averaged := _add_averaging(*parse_gmpe(model), options, directory)) != dict([parse_gmpe(model)]):
            model.attrib.clear()
            model.text = toml.dumps(averaged)


def _add_averaging(
    name: str, arguments: dict[str, Any], options: TreeOptions, directory: Path
) -> dict[str, Any]:
    """Return the TOML table of the GMPE `name`, changed to give the AvgSA of `options`."""
    if name in _MIXTURES:
        members = {}
        for key, table in arguments.items():
            [(member_name, member_arguments)] = table.items()
            weight = {"weight": member_arguments.pop("weight", None)}
            averaged = _add_averaging(member_name, member_arguments, options, directory)
            members[key] = {gmpe: gmpe_arguments | weight for gmpe, gmpe_arguments in averaged.items()}
        return {name: members}
    if name not in _SEISMOCOMBO_CLASSES and _needs_avgsa_wrapper(name, arguments, directory):
        name, arguments = SeismoComboAvgSA.__name__, {"averaged": name, **arguments}
    for gmpe, gmpe_arguments in _iterate_nested_gmpes(name, arguments):
        if gmpe in _SEISMOCOMBO_CLASSES:
            for key in AVERAGING_OPTIONS:
                gmpe_arguments.pop(key, None)
            gmpe_arguments.update(options.build_averaging_arguments())
            break
    return {name: arguments}


def construct_gmpe(name: str, arguments: dict[str, Any], directory: Path) -> Any:
    """Construct the GMPE `name` with `arguments`, whose files are in `directory`, to inspect it."""
    # The GMPE may wrap a composite, whose class must be registered.
    import seismocombo.exporting.gsim  # noqa: F401

    try:
        with suspend_patching():
            return parse_gsim(valid.gsim, toml.dumps({name: arguments}), str(directory))
    except Exception as error:
        raise InputError(
            "OpenQuake cannot load the tree's {gmpe} ({cause}). Correct the tree.",
            code="tree_gmpe_not_loadable",
            gmpe=name,
            cause=str(error),
        ) from None


def _needs_avgsa_wrapper(name: str, arguments: dict[str, Any], directory: Path) -> bool:
    """Return whether the GMPE `name` with `arguments`, whose files are in `directory`, lacks AvgSA."""
    gsim = construct_gmpe(name, arguments, directory)
    # The engine recognizes by this attribute a GMPE that is a mixture of three.
    if hasattr(gsim, "weights_signs"):
        raise InputError(
            "{gmpe} is a mixture, which has no single AvgSA. Give each of its members a branch.",
            code="avgsa_of_mixture",
            gmpe=name,
        )
    return lacks_avgsa(gsim)
