"""The USGS's SMC, one channel a file: 11 lines of text, 48 integers, 50 reals, comments, then cm/s2."""

import re
from functools import partial
from pathlib import Path

from seismocombo.core.errors import InputError
from seismocombo.records.waveforms import sensor_flags
from seismocombo.records.waveforms.channel import Channel, ChannelLoader
from seismocombo.records.waveforms.channel_labels import is_vertical, is_vertical_dip, parse_azimuth
from seismocombo.records.waveforms.text import fields

_BUILDING, _BRIDGE, _DAM = 1, 2, 3
_COORDINATE_FIELDS = {"hypo_lat": 3, "hypo_lon": 4, "hypo_depth": 5, "lat": 11, "lon": 12}
# North and Central America and Hawaii, as ranges of latitude and of degrees west. Mirrored to degrees east,
# they exclude Japan and Taiwan, but not China.
_AMERICAN_BOUNDS = (
    ((7, 32), (60, 118)),
    ((32, 50), (60, 126)),
    ((50, 72), (60, 170)),
    ((18, 23), (154, 161)),
)
_NEAR_DATE_LINE = 170


def read_channels(text: str, path: Path) -> list[ChannelLoader]:
    """Return a loader for the one channel in `text`, the contents of `path`."""
    return [partial(_parse_channel, text, path)]


def _parse_channel(text: str, path: Path) -> Channel:
    """Parse the headers and samples in `text`."""
    lines = text.split("\n")
    if "ACCELEROGRAM" not in lines[0].upper():
        raise InputError(
            "it holds {quantity}, not an accelerogram",
            code="not_acceleration",
            quantity=lines[0][1:].strip().lower(),
        )
    integers, reals = _parse_numeric_header(lines[11:17], 48, 10), _parse_numeric_header(lines[17:27], 50, 15)
    if 2 not in reals:
        raise fields.create_uneven_sampling_error()
    samples = fields.parse_numbers(
        "\n".join(lines[27 + int(integers.get(16, 0)) :]), int(integers.get(17, 0)), 10
    )
    station_match = fields.require_match(
        r"station *=(.*)component *= *(\S*)", lines[5], "the station and component"
    )
    name, label, corrected = station_match[1].strip(), station_match[2], lines[0].startswith("2")
    station = f"{integers[30]:.0f}" if integers.get(30) else name
    date = re.sub(r"^ *(\d{4}) +(\d+) +(\d+) +(\d\d?)(\d\d)\b", r"\1/\2/\3 \4:\5", lines[3])
    metadata = {
        "event_id": " ".join(lines[3].split()).strip("*") or None,
        **fields.build_event_metadata(fields.parse_time(date)),
        "station_id": station,
        **_correct_longitude_signs(
            {
                column: reals[field_number]
                for column, field_number in _COORDINATE_FIELDS.items()
                if field_number in reals
            }
        ),
        **fields.select_magnitude(Mw=reals.get(6), ML=reals.get(8), Ms=reals.get(7)),
    }
    return Channel(
        path,
        # One station may have several recorders, and one recorder several floors.
        (metadata["event_id"], station, name, integers.get(8), integers.get(25), corrected),
        label or f"{integers.get(14, 0):.0f}",
        fields.convert_to_g(samples, "cm/s2", raw=not corrected),
        1 / reals[2],
        is_vertical_dip(90 - integers[13]) if 13 in integers else is_vertical(label),
        integers.get(14, parse_azimuth(label)),
        corrected=corrected,
        metadata=metadata,
        corners=(reals.get(33), reals.get(35)) if corrected else (None, None),
        flag=sensor_flags.BAD_QUALITY
        if integers.get(18) == 1
        else sensor_flags.infer_sensor_flag(name, station_flag=_infer_structure_flag(integers)),
    )


def _correct_longitude_signs(coordinates: dict[str, float]) -> dict[str, float]:
    """Negate the positive longitudes in `coordinates` that lie in America if read as degrees west.

    Some files count longitude westward without stating it. The format is American, so America is assumed.
    """
    longitudes = {name: coordinates[name] for name in ("hypo_lon", "lon") if name in coordinates}
    is_american = any(
        south <= coordinates.get(name.replace("lon", "lat"), 0) <= north and east <= abs(lon) <= west
        for name, lon in longitudes.items()
        for (south, north), (east, west) in _AMERICAN_BOUNDS
    )
    # A negative longitude together with a large positive one is a path across the date line.
    limit = _NEAR_DATE_LINE if any(lon < 0 for lon in longitudes.values()) else 180
    return coordinates | {name: -lon for name, lon in longitudes.items() if is_american and 0 < lon < limit}


def _parse_numeric_header(lines: list[str], count: int, width: int) -> dict[int, float]:
    """Parse `count` values by their 1-based field numbers. The first is the marker for unknown values."""
    values = fields.parse_numbers("\n".join(lines), count, width).tolist()
    return {field_number: value for field_number, value in enumerate(values, 1) if value != values[0]}


def _infer_structure_flag(integers: dict[int, float]) -> str | None:
    """Return the flag that the structure type and the sensor position in `integers` imply, or None."""
    structure_type = integers.get(19)
    if structure_type == _BUILDING and 25 in integers:  # The sensor's floor; 1 is the ground floor.
        return sensor_flags.BUILDING if integers[25] > 1 else None
    if structure_type in (_BRIDGE, _DAM):
        is_free_field = integers.get(27 if structure_type == _BRIDGE else 28) == 0
        return None if is_free_field else sensor_flags.DAM_OR_BRIDGE
    return sensor_flags.STRUCTURE if structure_type else None
