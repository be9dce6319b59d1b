"""Pair the two horizontal channels of each recording."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError
from seismocombo.records.waveforms.channel import Channel
from seismocombo.records.waveforms.channel_labels import is_third_channel, parse_seed_codes

_MAX_SKEW = 5.0  # degrees by which two horizontals may differ from a right angle


@dataclass(frozen=True)
class ChannelInfo:
    """What pairing needs from the channel at `channel_index` in the file `path`, without its samples.

    Of several sensors with the same `site_key`, the one with the lowest `rank` is preferred.
    """

    path: Path
    channel_index: int
    instrument: tuple[object, ...]
    label: str
    vertical: bool | None
    start: float
    end: float
    flag: str | None
    depth: float
    site_key: tuple[object, ...]
    rank: tuple[float, ...]

    @classmethod
    def from_channel(cls, channel: Channel, channel_index: int) -> "ChannelInfo":
        """Summarise `channel`. One with no start time overlaps every other."""
        start = -np.inf if channel.start is None else channel.start
        end = np.inf if channel.start is None else start + channel.time_step * len(channel.acceleration)
        metadata, depth = channel.metadata, channel.metadata.get("sensor_depth") or 0.0
        site_key = tuple(map(metadata.get, ("station_id", "event_id", "event_time")))
        # Without SEED codes, a different sampling rate may indicate a different record with the same title.
        time_step = channel.time_step if parse_seed_codes(channel.label)[0] else 0.0
        return cls(
            *(channel.path, channel_index, channel.instrument, channel.label, channel.vertical, start, end),
            channel.flag,
            depth,
            site_key if site_key[0] and (site_key[1] or channel.start is not None) else (),
            (channel.is_seismometer, not channel.corrected, abs(depth), time_step),
        )

    @property
    def unlabelled_path(self) -> str:
        """`path` without the channel's label, which the two files of a pair usually have in common."""
        label = re.escape(self.label.lstrip("0") or "0")
        return f"{self.path.parent}/" + re.sub(rf"(?i)0*{label}(?!.*{label})", "", self.path.name, count=1)


def group_channels(
    channels: Iterable[ChannelInfo], key: Callable[[ChannelInfo], Hashable]
) -> list[list[ChannelInfo]]:
    """Group `channels` by `key`, in order of first appearance."""
    groups: dict[Hashable, list[ChannelInfo]] = {}
    for channel in channels:
        groups.setdefault(key(channel), []).append(channel)
    return list(groups.values())


def group_overlapping(channels: list[ChannelInfo]) -> Iterator[list[ChannelInfo]]:
    """Sort `channels` by start time, and split them wherever one ends before the next starts."""
    group: list[ChannelInfo] = []
    for channel in sorted(channels, key=lambda channel: channel.start):
        if group and channel.start > group[-1].end:
            yield group
            group = []
        group.append(channel)
    yield group


def infer_orientations(channels: list[ChannelInfo]) -> list[ChannelInfo]:
    """Infer `vertical` for the `channels` that do not state it, from the others of the same instrument."""
    inferred = []
    for siblings in group_channels(channels, lambda channel: channel.instrument):
        has_vertical = any(channel.vertical for channel in siblings)
        has_pair = len({channel.label for channel in siblings if channel.vertical is False}) > 1
        for channel in siblings:
            if channel.vertical is None and has_vertical and not has_pair:
                inferred.append(replace(channel, vertical=False))
            elif channel.vertical is None and is_third_channel(channel.label):
                inferred.append(replace(channel, vertical=True))
            else:
                inferred.append(channel)
    return inferred


def group_horizontals(channels: Iterable[ChannelInfo]) -> list[list[ChannelInfo]]:
    """Group `channels` into recordings by instrument and time, then by file name if over two remain."""
    recordings = []
    for instrument in group_channels(channels, lambda channel: channel.instrument):
        for group in group_overlapping(instrument):
            recordings += (
                group_channels(group, lambda channel: channel.unlabelled_path) if len(group) > 2 else [group]
            )
    return [sorted(group, key=lambda channel: (channel.path, channel.channel_index)) for group in recordings]


def find_verticals(pair: list[ChannelInfo], verticals: Iterable[ChannelInfo]) -> list[ChannelInfo]:
    """Return those `verticals` of the instrument of `pair` that overlap it; of several, those named alike."""
    overlapping = [
        channel for channel in verticals if channel.start <= pair[0].end and channel.end >= pair[0].start
    ]
    if len(overlapping) == 1:
        return overlapping
    return [channel for channel in overlapping if channel.unlabelled_path == pair[0].unlabelled_path]


def align_horizontals(first: Channel, second: Channel) -> Floats:
    """Return `first` and `second` on one time axis, shaped (2, sample) and zero-padded at the ends."""
    if first.label == second.label:
        raise InputError("both are the {label} component", code="duplicate_channel", label=first.label)
    if first.azimuth is not None and second.azimuth is not None:
        angle = abs((first.azimuth - second.azimuth + 90) % 180 - 90)
        if angle < 90 - _MAX_SKEW:
            raise InputError(
                "the horizontals are {angle:g} degrees apart, not at right angles",
                code="non_orthogonal_horizontals",
                angle=angle,
            )
    if abs(first.time_step / second.time_step - 1) > 1e-6:
        raise InputError(
            "the horizontals have different time steps, {first:g} and {second:g} s",
            code="time_step_mismatch",
            first=first.time_step,
            second=second.time_step,
        )
    lag = 0
    if first.start is not None and second.start is not None:
        lag = round((second.start - first.start) / first.time_step)
    shifted = ((max(-lag, 0), first.acceleration), (max(lag, 0), second.acceleration))
    pair = np.zeros((2, max(offset + len(samples) for offset, samples in shifted)))
    for row, (offset, samples) in zip(pair, shifted, strict=True):
        row[offset : offset + len(samples)] = samples
    return pair
