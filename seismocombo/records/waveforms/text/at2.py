"""PEER's AT2. Four header lines: database; event, date, station and direction; quantity; sampling."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from seismocombo.core.errors import InputError
from seismocombo.records.waveforms.channel import Channel, ChannelLoader
from seismocombo.records.waveforms.channel_labels import (
    is_third_channel,
    is_vertical,
    parse_azimuth,
    parse_seed_codes,
)
from seismocombo.records.waveforms.sensor_flags import BOREHOLE, infer_sensor_flag
from seismocombo.records.waveforms.text.fields import (
    NUMBER,
    convert_to_g,
    find_number,
    parse_numbers,
    parse_time,
    require_match,
)

_SAMPLING = rf"NPTS\s*=\s*(\d+)[\s,]*DT\s*=\s*{NUMBER}|(\d+)\s+{NUMBER}\s+NPTS"
_TITLE = re.compile(r"(.*?)[\s,]*(\d\d?/ ?\d\d?/\d+)([^,]*),(.*)")
_VERTICAL_FILE_NAME = re.compile(r"(?i).*([-_.](UP|UD|VER|VRT|[BHE][GHLN]Z([._]\d\d)?)|DWN)")
_FIRST_RECORD_YEAR = 1933


def read_channels(text: str, path: Path) -> list[ChannelLoader]:
    """Return a loader for the one channel in `text`, the contents of `path`."""
    return [partial(_parse_channel, text, path)]


def _parse_channel(text: str, path: Path) -> Channel:
    """Parse the header and samples in `text`. The name of `path` may supply the direction and record id."""
    _, title, quantity, sampling, body = text.split("\n", 4)
    sampling_match, unit = (
        require_match(_SAMPLING, sampling, "NPTS and DT"),
        re.search(r"(?i)UNITS OF\s+([\w/^*%]+)", quantity),
    )
    if not unit or re.search("(?i)VELOCITY|DISPLACEMENT", quantity):
        raise InputError("its third line does not state acceleration and its unit", code="not_acceleration")
    stem = re.sub(r"(?i)(\.at2|\.txt)?(\.gz|\.bz2|\.xz|\.zip)?$", "", path.name, count=1)
    recording, label = _split_title(title, stem)
    rsn = re.match(r"(?i)RSN(\d+)", stem)
    metadata = _parse_recording_name(recording) | ({"record_id": rsn[1]} if rsn else {})
    # KiK-net's station codes have an H, and its borehole channels end in 1.
    is_borehole = re.search(r"[A-Z]{3}H\d\d", recording) and re.fullmatch(r"(?i)(NS|EW)1", label)
    return Channel(
        path,
        (recording, *parse_seed_codes(label), bool(is_borehole)),
        label,
        convert_to_g(parse_numbers(body, int(sampling_match[1] or sampling_match[3])), unit[1]),
        float(sampling_match[2] or sampling_match[4]),
        bool(_VERTICAL_FILE_NAME.fullmatch(stem)) or is_vertical(label),
        parse_azimuth(label),
        metadata=metadata,
        corners=(
            find_number(rf"\bHP\s*=\s*{NUMBER}", quantity),
            find_number(rf"\bLP\s*=\s*{NUMBER}", quantity),
        ),
        flag=BOREHOLE if is_borehole else infer_sensor_flag(metadata.get("station_id", "")),
    )


def _split_title(title: str, stem: str) -> tuple[str, str]:
    """Split `title` into the recording's name and the channel label.

    The label ends `title`, apart from the station's owner in brackets. Otherwise it ends the file's `stem`.
    """
    recording, _, label = re.sub(r"\s*\([^()]*\)?[\s,]*$", "", title).strip(" \t,").rpartition(",")
    last_part = re.split(r"[_\-.]", stem)[-1]
    file_label = last_part if is_vertical(last_part) is not None else last_part[-3:]
    if recording and (
        is_vertical(label) is not None or is_third_channel(label) or is_vertical(file_label) is None
    ):
        return recording.strip(), label.strip()
    return title.strip(), file_label


def _parse_recording_name(recording: str) -> dict[str, Any]:
    """Parse the event id, station id and date from `recording`, if it has PEER's layout."""
    match = _TITLE.fullmatch(recording)
    if not match:
        return {}
    event, date, hour, station = (part.strip() for part in match.groups())
    # Older files do not number aftershocks, so the date and hour are needed to distinguish them.
    return {
        "event_id": f"{event} {date} {hour}" if hour else event,
        "station_id": station,
        "event_time": parse_time(date, first_year=_FIRST_RECORD_YEAR),
    }
