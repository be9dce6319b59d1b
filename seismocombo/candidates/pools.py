"""Load the bundled pools, and the published ranges and components of GMPEs, from `gmpes/`."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from seismocombo.candidates.candidate import Range
from seismocombo.core.columns import HORIZONTAL, get_motion
from seismocombo.core.errors import InputError
from seismocombo.core.imts import get_imt_type
from seismocombo.core.io.bundled import get_bundled_directory
from seismocombo.core.tectonics import REGIONS, parse_region


@dataclass(frozen=True)
class NamedPool:
    """A file of `gmpes/pools`. The fields are its TOML keys.

    Attributes:
        description: One line for listings.
        tectonic_region: OpenQuake's name for the region of all members.
        candidates: Unweighted members, which may be other pools.
        branches: Logic tree branches, each with one weight or with one for each of `measures`.
        measures: The intensity measures at which `branches` have weights.
        regions: For each geographic region, the regional versions that replace some `candidates`.
        labels: Display names for members with long arguments.
        imt_types: The optional measures for which it is the default pool. Its members serve no others.
        component: "vertical" or "V/H", if it is the default pool for spectra of that component.
    """

    description: str
    tectonic_region: str
    candidates: list[str] = field(default_factory=list)
    branches: dict[str, float | list[float]] = field(default_factory=dict)
    measures: list[str] = field(default_factory=list)
    regions: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    imt_types: list[str] = field(default_factory=list)
    component: str = HORIZONTAL

    @property
    def members(self) -> list[str]:
        return [*self.candidates, *self.branches]


@cache
def load_bundled_pools() -> dict[str, NamedPool]:
    paths = sorted((get_bundled_directory("gmpes") / "pools").glob("*.toml"))
    return {path.stem: NamedPool(**tomllib.loads(path.read_text(encoding="utf-8"))) for path in paths}


def find_pool(text: str) -> NamedPool | None:
    """Return the pool for `text`, which is `NAME` or `NAME:REGION` in any case; None if NAME is unknown.

    >>> find_pool("subduction-inslab:new zealand").members[:3]
    ['AbrahamsonGulerce2020SSlabNewZealand', 'KuehnEtAl2020SSlabNewZealand', 'ParkerEtAl2020SSlab']
    """
    name, colon, region = (part.strip() for part in text.partition(":"))
    pool = load_bundled_pools().get(name.lower().replace("_", "-"))
    if pool is None or not colon:
        return pool
    if not pool.regions:
        raise InputError(
            "The pool {pool} has no regional versions. Remove ':{region}'.",
            code="pool_not_regional",
            pool=name,
            region=region,
        )
    versions = {
        _normalize_region(region_name): versions for region_name, versions in pool.regions.items()
    }.get(_normalize_region(region))
    if versions is None:
        raise InputError(
            "The pool {pool} has no region {region!r}. Choose from {choices}, or name the pool alone for its "
            "global models.",
            code="unknown_pool_region",
            pool=name,
            region=region,
            choices=", ".join(pool.regions),
        )
    regional = [version for member in pool.candidates for version in versions.get(member, [member])]
    return replace(pool, candidates=regional, regions={})


def find_default_pool(region: str, component: str, imt: str) -> str | None:
    """Return the name of the default pool for `imt` in `component` and `region` (a key of `REGIONS`), if any.

    >>> find_default_pool("crust", "RotD50", "CAV"), find_default_pool("stable", "vertical", "PGA")
    ('cav', None)
    """
    motion, is_optional = get_motion(component), get_imt_type(imt).is_optional
    if motion == HORIZONTAL and not is_optional:
        return REGIONS[region].pool
    matches = (
        name
        for name, pool in load_bundled_pools().items()
        if (parse_region(pool.tectonic_region), pool.component) == (region, motion)
        and (imt in pool.imt_types if is_optional else not pool.imt_types)
    )
    return next(matches, None)


def _normalize_region(region: str) -> str:
    """Normalize `region` so that "Central America and Mexico" equals NGA-Sub's "CentralAmerica&Mexico"."""
    return re.sub("and|[^a-z]", "", region.lower())


def get_published_ranges(gsim: str) -> tuple[Range | None, Range | None]:
    """Return the magnitude and distance (km) ranges that the authors of `gsim` recommend, if recorded."""
    for prefix, ranges in _load_toml("ranges").items():
        if gsim.startswith(prefix):
            return tuple(ranges["magnitude"]), tuple(ranges["distance"])
    return None, None


def get_corrected_component(class_names: Iterable[str]) -> str | None:
    """Return the component of a GMPE with the base `class_names`, if OpenQuake's declaration is wrong."""
    corrections = _load_toml("components")
    return next((corrections[name] for name in class_names if name in corrections), None)


@cache
def _load_toml(name: str) -> dict[str, Any]:
    return tomllib.loads((get_bundled_directory("gmpes") / f"{name}.toml").read_text(encoding="utf-8"))
