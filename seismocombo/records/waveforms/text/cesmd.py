"""CSMIP volumes 1 and 2, as distributed by CESMD. Each channel is a block: text, numbers, then samples."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from seismocombo.records.waveforms.channel import Channel, ChannelLoader
from seismocombo.records.waveforms.channel_labels import is_vertical, parse_azimuth
from seismocombo.records.waveforms.sensor_flags import STRUCTURE, infer_sensor_flag
from seismocombo.records.waveforms.text import fields
from seismocombo.records.waveforms.text.fields import NUMBER, find_number, require_match

_SAMPLING_BY_INTERVAL = (
    rf"(\d+) +points of accel data equally spaced at +{NUMBER} +sec\W+(?:units:|in) *([\w/]+).*\n"
)
_SAMPLING_BY_RATE = rf"(\d+) +accelerogram points at +{NUMBER} +pts/sec in units of +([\w/]+).*\n"
_BAND = rf"filtered with .*? at +(?:{NUMBER} *- *)?{NUMBER} +and +{NUMBER}"
_HOURS_BEHIND_UTC = {"UTC": 0, "GMT": 0, "PDT": 7, "PST": 8}
_STRUCTURES = r"(?i)\b(bldg|bridge|dam|array)\b"
_STOREYS = r"(?i)\d-story(?!.*(grounds|free|\bFF))"


def read_channels(text: str, path: Path) -> list[ChannelLoader]:
    """Return a loader for each channel in `text`, the contents of `path`."""
    # A corrected channel repeats the first line of the uncorrected one as its second.
    first_line = "corrected accelerogram" if text[0] in "Cc" else "uncorrected accelerogram"
    return [partial(_parse_channel, block, path) for block in fields.split_blocks(text, first_line)]


def _parse_channel(block: str, path: Path) -> Channel:
    """Parse the header and acceleration samples of one channel's `block`."""
    interval_match = re.search(_SAMPLING_BY_INTERVAL, block[:8000], re.I)
    sampling = interval_match or re.search(_SAMPLING_BY_RATE, block[:8000], re.I)
    if not sampling:
        raise fields.create_uneven_sampling_error()
    header, corrected = block[: sampling.start()], block[0] in "Cc"
    body = re.split(r"\n(?:/&| *\d+ +(?i:points of))", block[sampling.end() :], maxsplit=1)[0]
    # The width of the eight columns differs between the volumes, and older files do not state it.
    samples = fields.parse_numbers(body, int(sampling[1]), len(body.partition("\n")[0].rstrip()) // 8)
    station = require_match(r"\nStation (?:No|Id)\. *(\w+)(.*)\n(.{0,40})", header, "the station")
    sensor = require_match(
        r"\nChan *\d+: *(\S+)(?: +deg\w*)?(?: *\(.*?\))? *(?:Location:)?(.*)", header, "the channel"
    )
    label, location = sensor[1], sensor[2].strip()
    network = re.search(rf"\.(\w\w)\.{station[1]}\.", header)
    station_id = f"{network[1]}.{station[1]}" if network else station[1]
    band = require_match(_BAND, header, "the filter's corners") if corrected else None
    return Channel(
        path,
        (station_id, location.lower(), corrected),
        label,
        fields.convert_to_g(samples, sampling[3], raw=not corrected),
        float(sampling[2]) if interval_match else 1 / float(sampling[2]),
        is_vertical(label),
        parse_azimuth(label),
        fields.to_posix_seconds(_find_time("(?:start|trigger) time", header)),
        corrected,
        {"station_id": station_id, **fields.parse_coordinates(station[2]), **_parse_event(header)},
        # For a ramp filter, use the end that is in the pass band.
        (float(band[2]), float(band[3])) if band else (None, None),
        infer_sensor_flag(station[3], location, STRUCTURE if _is_structure(station, location) else None),
    )


def _is_structure(station: re.Match[str], location: str) -> bool:
    """Return whether `station` is in a structure: it is large and gives a sensor `location`, or has storeys.

    A ground station has three channels, and needs no sensor location.
    """
    channel_count = find_number(r"of +(\d+) at Sta", station[2])
    is_large = channel_count > 3 if channel_count else re.search(_STRUCTURES, station[3])
    return bool((is_large and location) or re.search(_STOREYS, station[3]))


def _find_time(key: str, header: str) -> pd.Timestamp | None:
    """Return the time after `key` in `header`, converted to UTC, or None."""
    match = re.search(rf"{key}[^:\n]*:([\d/,:. ]+)({'|'.join(_HOURS_BEHIND_UTC)})", header, re.I)
    time = fields.parse_time(match[1]) if match else None
    return time + pd.Timedelta(hours=_HOURS_BEHIND_UTC[match[2].upper()]) if match and time else None


def _parse_event(header: str) -> dict[str, Any]:
    """Parse the event columns from `header`. They are absent if it states "To be determined"."""
    line = header.upper().partition("\nHYPOCENTER")[2].partition("\n")[0]
    magnitudes = {name: find_number(rf"\b{name} *[=:] *{NUMBER}", line) for name in ("Mw", "ML", "Ms")}
    return {
        **fields.build_event_metadata(_find_time("origin", header)),
        **fields.parse_coordinates(line, "hypo_"),
        **fields.select_magnitude(**magnitudes),
        "hypo_depth": find_number(rf"\bH *= *{NUMBER}", line),
    }
