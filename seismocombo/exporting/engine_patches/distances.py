"""Replacements in the engine's minimum and maximum distances. `original` is the engine's function."""

from typing import Any

import numpy as np

# The engine's other "distances" are coordinates (`rx`, `ry0`, `azimuth`, `clon`) or path lengths (`rvolc`).
_SOURCE_TO_SITE_DISTANCES = frozenset({"rrup", "rjb", "rhypo", "repi"})
UNPATCHED_MIN_MAGNITUDE = 2.5


def build_clamped_context(original: Any, maker: Any, *args: Any, **kwargs: Any) -> Any:
    """Build a context with `original`, applying `maker.minimum_distance` to source-to-site distances only."""
    if not (minimum_distance := maker.minimum_distance):
        return original(maker, *args, **kwargs)
    maker.minimum_distance = 0
    try:
        context = original(maker, *args, **kwargs)
    finally:
        maker.minimum_distance = minimum_distance
    for name in _SOURCE_TO_SITE_DISTANCES.intersection(maker.REQUIRES_DISTANCES):
        context[name] = np.maximum(context[name], minimum_distance)
    return context


def parse_maximum_distance(original: Any, text: str) -> Any:
    """Run `IntegrationDistance.new` on `text`, accepting (magnitude, distance) pairs down to M 0."""
    from openquake.hazardlib.calc import filters

    try:
        return original(text)
    except ValueError:
        min_magnitude, filters.MINMAG = filters.MINMAG, 0.0
        try:
            return original(text)
        finally:
            filters.MINMAG = min_magnitude


def extend_maximum_distance(oq: Any) -> None:
    """Extend each scalar `oq.maximum_distance` down to the patched `MINMAG`.

    The engine parses a job's distances before it constructs the composite, which applies the patch.
    """
    from openquake.hazardlib.calc import filters

    distances = getattr(oq, "maximum_distance", {})
    for region, pairs in distances.items():
        max_magnitude, distance = pairs[-1]
        # A scalar ends with the module's own constant; a list in the job, with a number parsed from it.
        if max_magnitude is filters.MAXMAG and (UNPATCHED_MIN_MAGNITUDE, distance) in pairs:
            min_magnitude = filters.getdefault(oq.minimum_magnitude, region)
            distances[region] = [(min_magnitude or filters.MINMAG, distance), pairs[-1]]
