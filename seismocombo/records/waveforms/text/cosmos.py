"""COSMOS 1.2, volumes 0 to 2. Each channel is a block: text, integers, reals, comments, then samples."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from seismocombo.core.errors import InputError
from seismocombo.records.waveforms import sensor_flags
from seismocombo.records.waveforms.channel import Channel, ChannelLoader
from seismocombo.records.waveforms.channel_labels import is_vertical, parse_azimuth, parse_seed_codes
from seismocombo.records.waveforms.text import fields
from seismocombo.records.waveforms.text.fields import NUMBER, find_number, require_match

_WIDTH = r".*Format *= *\(\d*[A-Z]+(\d+).*\n"
_VERTICAL_CODES, _HORIZONTAL_CODES = (400, 401, 402), (500, 501, 600, 601, 700, 701)
# Type 5, the base of a building, is free-field.
_STATION_TYPES = {
    **dict.fromkeys((10, 13, 15, 20), sensor_flags.STRUCTURE),
    **dict.fromkeys((11, 12), sensor_flags.DAM_OR_BRIDGE),
    **dict.fromkeys((9, 14), "underground"),
    7: "sea floor",
    50: sensor_flags.BOREHOLE,
}
_UNCORRECTED_PROBLEM_CODE = 2
# Header values by their 1-based field numbers in the specification. Unknown values are omitted.
Header = dict[int, float]


def read_channels(text: str, path: Path) -> list[ChannelLoader]:
    """Return a loader for each acceleration channel in `text`, the contents of `path`."""
    blocks = fields.split_blocks(text, r"[a-z].{0,40}\(Format v")
    # Velocity and displacement may follow each acceleration.
    acceleration_blocks = [block for block in blocks if "accel" in block[:26].lower()] or blocks
    return [partial(_parse_channel, block, path) for block in acceleration_blocks]


def _parse_channel(block: str, path: Path) -> Channel:
    """Parse the headers and samples of one channel's `block`."""
    if "accel" not in block[:26].lower():
        raise InputError(
            "it holds {quantity}, not an accelerogram",
            code="not_acceleration",
            quantity=block.partition("(")[0].strip().lower(),
        )
    data_header = require_match(
        rf"\n *(\d+) +[a-z].*pts.*units *= *([\w/]+){_WIDTH}", block, "the sample count and unit"
    )
    header = block[: data_header.start()]
    integers, reals = _parse_numeric_header(header, "Integer"), _parse_numeric_header(header, "Real")
    body = re.split(r"\n *(?:/&|[Ee][Nn][Dd])", block[data_header.end() :], maxsplit=1)[0]
    samples = fields.parse_numbers(body, int(data_header[1]), int(data_header[3]))
    corrected, unit = block.lower().startswith("corrected"), data_header[2]
    if unit.lower() == "counts":
        samples, unit = samples * _compute_g_per_count(reals), "g"
    station = require_match(r"\nStatn No: *(\S*?) *(?:Code: *(..)-(\S*))? +(.*)", header, "the station")
    sensor = require_match(
        r"\nSta Chan?:? *[\d?]*: *([^(\n]*).*?(?:Location:(.*))?(?:\n|$)", header, "the channel"
    )
    seed = re.search(r"<SCNL>\s*\w+\.(\w+)\.\w*\.(\S*)", header)
    label, location = seed[1] if seed else sensor[1].strip(), (sensor[2] or "").strip()
    station_id = (
        ".".join(part for part in (station[2], station[3]) if part and part.strip("- ")) or station[1]
    )
    start = fields.build_timestamp(
        *(integers.get(field_number, 0) for field_number in (40, 42, 43, 44, 45)), reals.get(30, 0)
    )
    return Channel(
        path,
        (station_id, location.lower(), parse_seed_codes(label), seed and seed[2], block[:3].lower()),
        label,
        fields.convert_to_g(samples, unit, raw=not corrected),
        _read_time_step(reals, len(samples)),
        *_find_orientation(integers, sensor[1], label),
        fields.to_posix_seconds(start),
        corrected,
        {"station_id": station_id, **_build_metadata(header, reals)},
        _find_filter_corners(header, reals) if corrected else (None, None),
        _infer_flag(integers, reals, station[4], location),
    )


def _parse_numeric_header(header: str, value_type: str) -> Header:
    """Parse the section of `header` for `value_type`, which is "Integer" or "Real"."""
    intro = require_match(
        rf"(\d+) +{value_type}.header values follow on +(\d+) lines{_WIDTH}", header, f"its {value_type}s"
    )
    lines = header[intro.end() :].split("\n")[: int(intro[2])]
    values = fields.parse_numbers("\n".join(lines), int(intro[1]), int(intro[3]))
    unknown = find_number(r"unspecified: *(-?\d+)", header) or -999
    return {field_number: value for field_number, value in enumerate(values.tolist(), 1) if value != unknown}


def _compute_g_per_count(reals: Header) -> float:
    """Return g per count from the recorder's microvolts per count, the sensor's volts per g, and the gain."""
    microvolts, volts, gain = reals.get(22), reals.get(42), reals.get(47, 1.0)
    if not (microvolts and volts and gain):
        raise InputError(
            "it holds counts, and its header lacks their scale. Use the agency's corrected file",
            code="missing_count_scale",
        )
    return 1e-6 * microvolts / (volts * gain)


def _read_time_step(reals: Header, sample_count: int) -> float:
    """Return the time step in s, checked against `sample_count` and the duration in `reals`."""
    if not reals.get(62):
        raise fields.create_uneven_sampling_error()
    time_step = reals[62] / 1000
    if not np.isclose(sample_count * time_step, reals.get(63, sample_count * time_step), rtol=0.5):
        raise InputError(
            "{sample_count:,} samples every {time_step:g} s do not span the {duration:g} s in its header",
            code="duration_mismatch",
            sample_count=sample_count,
            time_step=time_step,
            duration=reals[63],
        )
    return time_step


def _find_orientation(integers: Header, description: str, label: str) -> tuple[bool | None, float | None]:
    """Return (is vertical, azimuth). Integer 54 is from true north, and 55 from the structure's north."""
    code = integers.get(54, integers.get(55, 0))
    if (
        code in _VERTICAL_CODES
        or is_vertical(description)
        or (is_vertical(label) and parse_azimuth(description) is None)
    ):
        return True, None
    if 1 <= integers.get(54, 0) <= 360:
        return False, code
    direction = description if is_vertical(description) is False else label
    return False if code in _HORIZONTAL_CODES else is_vertical(direction), parse_azimuth(direction)


def _find_filter_corners(header: str, reals: Header) -> tuple[float | None, float | None]:
    """Return the corners in Hz. The text of `header` overrides `reals`, which some writers swap."""
    low, high = (find_number(rf"filtered .*?{side} +{NUMBER} *Hz", header) for side in ("below", "above"))
    return low or reals.get(54), high or reals.get(57)


def _infer_flag(integers: Header, reals: Header, name: str, location: str) -> str | None:
    """Return the flag from the problem code, the station type, or the text of `name` and `location`."""
    station_flag = _STATION_TYPES.get(int(integers.get(19, 0)))
    if station_flag == sensor_flags.BOREHOLE and reals.get(52) == 0:  # The array's sensor at the surface.
        station_flag = None
    return (
        sensor_flags.BAD_QUALITY
        if integers.get(76) == _UNCORRECTED_PROBLEM_CODE
        else sensor_flags.infer_sensor_flag(name, location, station_flag)
    )


def _build_metadata(header: str, reals: Header) -> dict[str, Any]:
    """Collect the station and event columns from the text `header` and `reals`."""
    field_numbers = {"lat": 1, "lon": 2, "hypo_lat": 10, "hypo_lon": 11, "hypo_depth": 12}
    vs30 = reals.get(4, 0)
    return {
        **{name: reals.get(field_number) for name, field_number in field_numbers.items()},
        **fields.build_event_metadata(fields.parse_time(header.partition("\nOrigin:")[2].partition("\n")[0])),
        **fields.select_magnitude(Mw=reals.get(13), ML=reals.get(15), Ms=reals.get(14), other=reals.get(16)),
        # Files give Vs30 in km/s or in m/s; the two ranges do not overlap.
        "vs30": (1000 * vs30 if vs30 < 5 else vs30) or None,
    }
