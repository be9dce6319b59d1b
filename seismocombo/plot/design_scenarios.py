"""The scenarios that control hazard in a tectonic setting, at which figures and findings examine a model."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.tectonics import DEFAULT_SOURCES, parse_setting
from seismocombo.model.equation import Equation

# By tectonic setting: the magnitude range of hazard studies, a typical magnitude, a near and a far Rjb (km).
_DEFAULTS_BY_SETTING = {
    "crust": ((4.0, 8.5), 6.5, (10.0, 30.0)),
    "interface": ((5.0, 9.5), 8.0, (30.0, 100.0)),
    "slab": ((4.0, 8.5), 7.0, (30.0, 100.0)),
}
# A model whose range ends at or below this magnitude is for small earthquakes, whose hazard is local.
_SMALL_MAX_MAGNITUDE, _SMALL_MAGNITUDES, _SMALL_DISTANCES, _SMALL_DEPTH = 6.5, (1.0, 6.0), (2.0, 10.0), 3.0
_SMALL_MAX_DISTANCE = 40.0


@dataclass(frozen=True)
class DesignScenarios:
    """The ranges and the controlling scenarios of a model's use in hazard.

    Attributes:
        magnitude_range: The limits of a magnitude axis.
        mag: The magnitude that typically controls hazard.
        distances: A near and a far controlling Rjb, in km.
        default_rjb: The Rjb in km of a figure at one distance.
        max_distance: The limit of a distance axis, in km.
        source: The default `rake` and `hypo_depth`.
    """

    magnitude_range: tuple[float, float]
    mag: float
    distances: tuple[float, float]
    default_rjb: float
    max_distance: float
    source: dict[str, float]

    @classmethod
    def from_tectonic_region(cls, tectonic_region: str, equation: Equation | None) -> Self:
        """Create the scenarios of `tectonic_region`, within the ranges of `equation` if it is given."""
        (low, high), mag, distances = _DEFAULTS_BY_SETTING[parse_setting(tectonic_region)]
        source = {
            name: DEFAULT_SOURCES[parse_setting(tectonic_region)][name] for name in ("rake", "hypo_depth")
        }
        depth, max_distance = _SMALL_DEPTH, _SMALL_MAX_DISTANCE
        if equation:
            model_min, model_max = equation.magnitude_range
            low = model_min if model_min < 4 or model_max <= low else max(low, model_min)
            high = model_max if low >= high else min(high, model_max)
            depth, max_distance = (
                float(np.mean(equation.support.get_range("hypo_depth"))),
                equation.distance_range[1],
            )
        elif re.search("induced|geotherm", tectonic_region, re.I):
            low, high = _SMALL_MAGNITUDES
        mag = max(min(mag, np.floor(2 * (high - (high - low) / 4)) / 2), low)
        if high > _SMALL_MAX_MAGNITUDE:
            return cls((low, high), mag, distances, 20.0, 300.0, source)
        source["hypo_depth"] = max(round(depth), 1)
        return cls((low, high), mag, _SMALL_DISTANCES, 5.0, float(np.clip(max_distance, 10, 300)), source)

    @property
    def magnitude_steps(self) -> Floats:
        """Four evenly spaced magnitudes that end half a step below the maximum."""
        low, high = self.magnitude_range
        mags: Floats = high - min(1.0, (high - low) / 4) * np.array([3.5, 2.5, 1.5, 0.5])
        return mags.round(1)

    @property
    def scenarios(self) -> list[tuple[float, float]]:
        """The design scenarios: two magnitudes, each at a near and a far Rjb."""
        return [(self.mag + step, rjb) for step in (0.5, -0.5) for rjb in self.distances]

    @property
    def distance_metric(self) -> str:
        """The distance metric of the x axis: Rrup for deep or small ruptures, which Rjb describes poorly."""
        is_small = self.magnitude_range[1] <= _SMALL_MAX_MAGNITUDE
        return "rrup" if is_small or self.source["hypo_depth"] > self.default_rjb else "rjb"

    @property
    def hazard_distance(self) -> float:
        """The distance in km within which most hazard arises."""
        return 3 * self.distances[1]
