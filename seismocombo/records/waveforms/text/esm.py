"""The DYNA 1.2 format of ESM, ITACA and AFAD's newer archive: lines of KEY: value, then one sample a line."""

import re
from functools import partial
from pathlib import Path

import pandas as pd

from seismocombo.core.errors import InputError
from seismocombo.records.waveforms.channel import Channel, ChannelLoader
from seismocombo.records.waveforms.channel_labels import is_vertical, parse_azimuth, parse_seed_codes
from seismocombo.records.waveforms.sensor_flags import BAD_QUALITY, LATE_TRIGGER
from seismocombo.records.waveforms.text.fields import (
    convert_to_g,
    parse_numbers,
    parse_time,
    select_magnitude,
    to_posix_seconds,
)

_HEADER_LINE = re.compile(r"[ \t]*([A-Za-z][^:\n]*):(.*)\n\s*")
_METADATA_KEYS = {
    "hypo_lat": "EVENT_LATITUDE_DEGREE",
    "hypo_lon": "EVENT_LONGITUDE_DEGREE",
    "hypo_depth": "EVENT_DEPTH_KM",
    "lat": "STATION_LATITUDE_DEGREE",
    "lon": "STATION_LONGITUDE_DEGREE",
    "sensor_depth": "SENSOR_DEPTH_M",
    "vs30": "VS30_M/S",
    "repi": "EPICENTRAL_DISTANCE_KM",
}


def read_channels(text: str, path: Path) -> list[ChannelLoader]:
    """Return a loader for the one channel in `text`, the contents of `path`."""
    return [partial(_parse_channel, text, path)]


def _parse_channel(text: str, path: Path) -> Channel:
    """Parse the header and samples in `text`. A record with a low-cut frequency counts as corrected."""
    header, offset = {}, 0
    while line := _HEADER_LINE.match(text, offset):
        header[line[1].strip().upper()], offset = line[2].strip(), line.end()
    if header["DATA_TYPE"].upper() != "ACCELERATION":
        raise InputError(
            "it holds {quantity}, not an accelerogram",
            code="not_acceleration",
            quantity=header["DATA_TYPE"].lower(),
        )

    def read_number(key: str) -> float | None:
        return None if header.get(key, "") in ("", "None") else float(header[key])

    label, station = header["STREAM"], f"{header['NETWORK']}.{header['STATION_CODE']}"
    mechanism = re.match("(?i)strike-slip|normal|thrust|reverse", header.get("FOCAL_MECHANISM", ""))
    metadata = {column: read_number(key) for column, key in _METADATA_KEYS.items()} | {
        "event_id": header["EVENT_ID"] or None,
        "station_id": station,
        "event_time": _parse_header_time(
            header.get("EVENT_DATE_YYYYMMDD", ""), header.get("EVENT_TIME_HHMMSS", "")
        ),
        "mechanism": mechanism and mechanism[0],
        **select_magnitude(Mw=read_number("MAGNITUDE_W"), ML=read_number("MAGNITUDE_L")),
    }
    start_parts = re.split("[_ T]", header.get("DATE_TIME_FIRST_SAMPLE_YYYYMMDD_HHMMSS", ""), maxsplit=1)
    corners = read_number("LOW_CUT_FREQUENCY_HZ"), read_number("HIGH_CUT_FREQUENCY_HZ")
    corrected = corners[0] is not None
    is_late = header.get("LATE/NORMAL_TRIGGERED", "").upper().startswith("L")
    return Channel(
        path,
        (header["EVENT_ID"], station, header.get("LOCATION", ""), parse_seed_codes(label), corrected),
        label,
        convert_to_g(parse_numbers(text[offset:], int(header["NDATA"])), header["UNITS"]),
        float(header["SAMPLING_INTERVAL_S"]),
        is_vertical(label),
        parse_azimuth(label),
        to_posix_seconds(_parse_header_time(*start_parts)),
        corrected,
        metadata,
        corners,
        LATE_TRIGGER if is_late else BAD_QUALITY if re.search(r"(?i)bad.quality", text[:offset]) else None,
    )


def _parse_header_time(date: str, time: str = "") -> pd.Timestamp | None:
    """Parse `date` and `time`. ESM writes only digits; AFAD adds separators, with the year or day first."""
    if date.isdigit():
        date = f"{date[:4]}/{date[4:6]}/{date[6:]}"
    if ":" not in time:
        digits, point, fraction = time.partition(".")
        time = re.sub(r"(\d\d)(\d\d)(\d\d)", r"\1:\2:\3", digits.zfill(6)) + point + fraction
    return parse_time(f"{date} {time}", day_first=True)
