"""One component of one recording, validated on creation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError
from seismocombo.core.imts import PGA
from seismocombo.records.waveforms.channel_labels import parse_seed_codes

MAX_SAMPLE_COUNT = 5_000_000
# Limits on the peak, in g. The largest recorded ground motion is about 3 g. Below the minimum of its kind,
# a sensor records only noise.
_MAX_PEAK, MIN_PEAK, _MIN_SEISMOMETER_PEAK = PGA.max_value, 1e-7, 1e-9


@dataclass(frozen=True)
class Channel:
    """`acceleration` in g, sampled every `time_step` s from `start` (POSIX seconds, if known).

    The channels of one recording share `instrument` and differ in `label`, such as "090" or "HNE".
    """

    path: Path
    instrument: tuple[object, ...]
    label: str
    acceleration: Floats
    time_step: float
    vertical: bool | None  # None if the file does not state the orientation
    azimuth: float | None
    start: float | None = None
    corrected: bool = True
    metadata: dict[str, Any] = field(default_factory=dict)
    corners: tuple[float | None, float | None] = (None, None)  # Hz, of the band-pass already applied
    flag: str | None = None  # the reason why this is not a usable free-field record

    def __post_init__(self) -> None:
        if not 1e-5 <= self.time_step <= 1:
            raise InputError(
                "its time step is {time_step:g} s; the limits are 1e-5 and 1 s",
                code="invalid_time_step",
                time_step=self.time_step,
            )
        if not 2 <= len(self.acceleration) <= MAX_SAMPLE_COUNT:
            raise InputError(
                "it has {sample_count:,} samples; the limits are 2 and {max_count:,}",
                code="invalid_sample_count",
                sample_count=len(self.acceleration),
                max_count=MAX_SAMPLE_COUNT,
            )
        if not np.isfinite(self.acceleration).all():
            raise InputError("some samples are not finite", code="non_finite_samples")
        if not self.vertical:
            self.check_amplitude()

    def check_amplitude(self) -> None:
        """Reject constant or impossible samples. A vertical is checked only if it is measured."""
        if not np.ptp(self.acceleration):
            raise InputError("all its samples are equal", code="constant_samples")
        check_peak(self.acceleration, _MIN_SEISMOMETER_PEAK if self.is_seismometer else MIN_PEAK)

    @property
    def is_seismometer(self) -> bool:
        """Whether `label` denotes a weak-motion sensor, which clips in strong shaking."""
        return parse_seed_codes(self.label)[0].endswith(("H", "P"))


# Channels are parsed lazily, so that an error in one does not discard the others in its file.
ChannelLoader: TypeAlias = Callable[[], Channel]


def check_peak(acceleration: Floats, min_peak: float) -> None:
    """Raise if the peak of `acceleration` (g) is below `min_peak` or above the physical limit."""
    peak = np.abs(acceleration).max()
    if not min_peak <= peak <= _MAX_PEAK:
        raise InputError(
            "a peak of {peak:.2g} g is impossible, so its unit is probably wrong. Correct the header or, "
            "for SAC and miniSEED, state the unit, as in --units samples=g",
            code="impossible_peak",
            peak=peak,
        )
