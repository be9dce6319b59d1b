"""GeoNet's V1A and V2A. Each channel is a block: 16 lines of text, 10 of numbers, then samples in mm/s2."""

import re
from functools import partial
from pathlib import Path

from seismocombo.records.waveforms.channel import Channel, ChannelLoader
from seismocombo.records.waveforms.channel_labels import is_vertical, parse_azimuth
from seismocombo.records.waveforms.sensor_flags import infer_sensor_flag
from seismocombo.records.waveforms.text import fields
from seismocombo.records.waveforms.text.fields import NUMBER, find_number, require_match

_TEXT_LINES, _HEADER_LINES, _COLUMNS, _WIDTH = 16, 26, 10, 8
_BAND = rf"transition bands are +{NUMBER} *- *{NUMBER} *Hz and +{NUMBER}"


def read_channels(text: str, path: Path) -> list[ChannelLoader]:
    """Return a loader for each channel in `text`, the contents of `path`."""
    return [
        partial(_parse_channel, block, path)
        for block in fields.split_blocks(text, "(un)?corrected accelerogram")
    ]


def _parse_channel(block: str, path: Path) -> Channel:
    """Parse the headers and acceleration samples of one channel's `block`."""
    lines = block.split("\n")
    header, corrected = "\n".join(lines[:_TEXT_LINES]), block[0] in "Cc"
    table = fields.parse_numbers("\n".join(lines[_TEXT_LINES:_HEADER_LINES]), 100, _WIDTH).reshape(
        -1, _COLUMNS
    )
    sample_count, time_step = (
        int(require_match(r"Number of points +(\d+)", header, "the number of points")[1]),
        table[6, 5],
    )
    body = "\n".join(lines[_HEADER_LINES : _HEADER_LINES - sample_count // -_COLUMNS])
    samples = fields.parse_numbers(body, sample_count, _WIDTH) * (
        find_number(rf"in units of +{NUMBER}", header) or 1.0
    )
    unit = require_match(r"\nAcceleration: +peak +\S+ +(\S+)", header, "the unit")[1]
    station = require_match(r"\nSite +(\w+)", header, "the site")[1]
    label = require_match(r"\nComponent +(\S+)", header, "the component")[1]
    band = require_match(_BAND, header, "the filter's corners") if corrected else None
    magnitude = re.search(rf"km +(M\w*) +{NUMBER}", lines[8])
    # Filtering prepends samples, which moves the start time back.
    seconds = table[3, 9] / 1000 - table[3, 1] * time_step
    start = fields.build_timestamp(*table[0, 8:], *table[1, 8:], table[3, 8], seconds)
    metadata = {
        "station_id": f"NZ.{station}",
        **_parse_dms_coordinates(lines[1], ""),
        **_parse_dms_coordinates(lines[8], "hypo_"),
        "hypo_depth": find_number(rf"Depth +{NUMBER} *km", lines[8]),
        **fields.build_event_metadata(fields.build_timestamp(*table[0, :5], table[0, 5] / 10)),
        **(fields.select_magnitude(**{magnitude[1]: float(magnitude[2])}) if magnitude else {}),
    }
    return Channel(
        path,
        # The record's name ends with the sensor's location code.
        (station, lines[0].split()[2], corrected),
        label,
        fields.convert_to_g(samples, unit, raw=not corrected),
        time_step,
        is_vertical(label),
        parse_azimuth(label),
        fields.to_posix_seconds(start),
        corrected,
        metadata,
        # For each transition band, use the end that is in the pass band.
        (float(band[2]), float(band[3])) if band else (None, None),
        infer_sensor_flag(lines[2]),
    )


def _parse_dms_coordinates(line: str, prefix: str) -> dict[str, float]:
    """Parse `lat` and `lon`, each with `prefix`, from a `line` such as "42 37 10S 173 03 13E"."""
    angles = re.findall(r"\b(\d+) +(\d+) +(\d+)([NSEW])\b", line)
    return {
        prefix + ("lat" if hemisphere in "NS" else "lon"): fields.apply_hemisphere_sign(
            round(int(degrees) + int(minutes) / 60 + int(seconds) / 3600, 5), hemisphere
        )
        for degrees, minutes, seconds, hemisphere in angles
    }
