"""The assignment of each composite to a tectonic region of a logic tree or a job."""

from collections.abc import Iterable, Sequence

from seismocombo.core.errors import InputError
from seismocombo.core.io.logic_tree import match_region
from seismocombo.core.tectonics import REGIONS, parse_region


def assign_regions(
    model_regions: Sequence[str | None], region_option: str | Sequence[str] | None
) -> list[str | None]:
    """Return the region of each model: from `region_option` if given, or else `model_regions`."""
    if not model_regions:
        raise InputError("There is no model. Give at least one.", code="no_model")
    option_regions = [region_option] if isinstance(region_option, str) else list(region_option or ())
    if option_regions and len(option_regions) != len(model_regions):
        raise InputError(
            "There are {model_count} models and {region_count} regions. Give --region once for each model, "
            "in their order, or not at all.",
            code="region_count_mismatch",
            model_count=len(model_regions),
            region_count=len(option_regions),
        )
    return [*option_regions] or [*model_regions]


def resolve_requested_regions(
    model_regions: Sequence[str | None], region_option: str | Sequence[str] | None
) -> list[str | None]:
    """Assign regions from `model_regions` and `region_option`, and check that they are named and distinct."""
    requested = assign_regions(model_regions, region_option)
    if len(requested) > 1 and None in requested:
        raise InputError(
            "Model {model_number} names no tectonic region. Give --region once for each model.",
            code="model_without_region",
            model_number=requested.index(None) + 1,
        )
    keys = [str(name).strip().lower() for name in requested]
    for index, key in enumerate(keys):
        if (first_index := keys.index(key)) < index:
            raise InputError(
                "Models {first_number} and {second_number} are both for the region {region!r}. Give one "
                "model for each region, or name their regions with --region.",
                code="duplicate_region",
                first_number=first_index + 1,
                second_number=index + 1,
                region=requested[first_index],
            )
    _check_region_order(model_regions, requested)
    return requested


def _check_region_order(model_regions: Sequence[str | None], requested: Sequence[str | None]) -> None:
    """Reject a `requested` region that belongs to another model, if that model is also reassigned."""
    reassigned = {
        index: (parse_region(model_region), parse_region(name))
        for index, (model_region, name) in enumerate(zip(model_regions, requested, strict=True))
        if parse_region(model_region) != parse_region(name)
    }
    for index, (_, region) in reassigned.items():
        other_indices = [key for key, (model_region, _) in reassigned.items() if model_region == region]
        if region and other_indices:
            raise InputError(
                "--region gives {region!r} to model {model_number}, which is for {model_region}, though "
                "model {other_number} is for {other_region}. Give the regions in the models' order.",
                code="regions_out_of_order",
                region=requested[index],
                model_number=index + 1,
                model_region=model_regions[index],
                other_number=other_indices[0] + 1,
                other_region=model_regions[other_indices[0]],
            )


def match_regions(
    requested: Sequence[str | None], available: Iterable[str] | None, source: object
) -> list[str]:
    """Return the `requested` regions as they are spelled in `available`, the regions of `source`.

    `available` is None for a new tree, which accepts any region.
    """
    if available is None:
        return [name or REGIONS["crust"].name for name in requested]
    names = list(dict.fromkeys(available))
    matched = []
    for name in requested:
        if (region := match_region(names, name)) is None:
            problem = "{source} has no region {region!r}" if name else "The model names no tectonic region"
            raise InputError(
                problem + ". Omit that model, or give its region with --region: {choices}.",
                code="region_not_in_tree",
                source=source,
                region=name,
                choices=", ".join(map(repr, names)),
            )
        matched.append(region)
    return matched
