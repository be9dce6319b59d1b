"""Tectonic settings and regions: their names, default sources, and limits of depth and magnitude."""

import re
from math import inf
from typing import Literal, NamedTuple

from seismocombo.core.arrays import Floats

# The kinds of rupture. Stable regions have the crust's.
Setting = Literal["crust", "interface", "slab"]

DEFAULT_SOURCES: dict[Setting, dict[str, float]] = {
    "crust": {"rake": 0.0, "hypo_depth": 10.0},
    "interface": {"rake": 90.0, "dip": 20.0, "hypo_depth": 25.0},
    "slab": {"rake": -90.0, "hypo_depth": 60.0},
}


class Region(NamedTuple):
    """A value of `tectonic_region`: OpenQuake's name, its default pool, and the limits of its earthquakes."""

    name: str
    pool: str
    depth_range: tuple[float, float]
    max_magnitude: float


# The limits are well beyond the data of each region's models, so only another region's earthquakes fail them.
REGIONS = {
    "crust": Region("Active Shallow Crust", "active-crust", (-inf, 50.0), 8.5),
    "stable": Region("Stable Shallow Crust", "stable-continental", (-inf, 50.0), 8.5),
    "interface": Region("Subduction Interface", "subduction-interface", (-inf, 70.0), inf),
    "slab": Region("Subduction IntraSlab", "subduction-inslab", (20.0, inf), 8.5),
}
# The first match decides, so "deep" and "subduction" count only in a name with no more specific word.
_REGION_PATTERNS = (
    ("slab", "slab|vrancea"),
    ("interface", "interface"),
    ("stable", "stable|craton"),
    ("crust", "crust|volcan|geotherm|induced"),
    ("slab", "deep"),
    ("interface", "subduction"),
)


def parse_region(name: str | None) -> str | None:
    """Return the key in `REGIONS` for an OpenQuake `name` such as "Subduction IntraSlab", or None."""
    return next((key for key, pattern in _REGION_PATTERNS if re.search(pattern, name or "", re.I)), None)


def parse_setting(name: str | None) -> Setting:
    """Return the tectonic setting of a region, whose `name` is OpenQuake's or a key in `REGIONS`."""
    region = parse_region(name)
    return "slab" if region == "slab" else "interface" if region == "interface" else "crust"


def estimate_rupture_length(mag: Floats) -> Floats:
    """Estimate the subsurface rupture length (km) from `mag`: Wells and Coppersmith (1994)."""
    return 10 ** (0.59 * mag - 2.44)
