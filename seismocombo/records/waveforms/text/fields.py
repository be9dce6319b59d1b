"""Parsers of the header fields and sample blocks that the text formats have in common."""

import re
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError
from seismocombo.records.mapping.units import find_unit

NUMBER = r"(\d*\.?\d+(?:[eE][+-]?\d+)?)"


def create_uneven_sampling_error() -> InputError:
    return InputError(
        "its samples are not evenly spaced. Use the agency's corrected file", code="uneven_sampling"
    )


def require_match(pattern: str, text: str, field: str) -> re.Match[str]:
    """Return the case-insensitive match of `pattern` in `text`, or raise an error that names `field`."""
    match = re.search(pattern, text, re.I)
    if not match:
        raise InputError("its header does not give {field}", code="missing_header_field", field=field)
    return match


def find_number(pattern: str, text: str) -> float | None:
    """Return the first group of `pattern` in `text` as a number, or None if there is no match."""
    match = re.search(pattern, text, re.I)
    return float(match[1]) if match else None


def parse_numbers(text: str, count: int, width: int | None = None) -> Floats:
    """Parse `count` values from `text`. Unseparated ones are split by `width`, or at minus signs."""
    text = text.replace("\x1a", "").replace("D", "E")
    try:
        values = np.array(text.split(), float)
    except ValueError:
        values = np.array([] if width else re.sub(r"(?<=\d)-", " -", text).split(), float)
    if width and len(values) < count:
        cells = "".join(line.rstrip() for line in text.split("\n")).encode()
        values = np.frombuffer(cells, f"S{width}", len(cells) // width).astype(float)
    # The last line may be padded with zeros.
    if len(values) < count or values[count:].any():
        raise InputError(
            "it holds {actual:,} values where its header states {expected:,}",
            code="value_count_mismatch",
            actual=len(values),
            expected=count,
        )
    return values[:count]


def convert_to_g(samples: Floats, unit: str, *, raw: bool = False) -> Floats:
    """Convert `samples` from `unit` to g. If `raw`, also subtract their mean (the sensor's offset)."""
    source_unit = find_unit(unit, "PGA")
    if source_unit is None:
        raise InputError("its unit, {unit!r}, is not an acceleration", code="not_acceleration", unit=unit)
    return source_unit.to_standard(samples - samples.mean() if raw and len(samples) else samples)


def split_blocks(text: str, first_line: str) -> list[str]:
    """Split `text` before every line that matches `first_line`, which gives one block per channel."""
    starts = [0, *(match.start() + 1 for match in re.finditer(rf"\n(?i:{first_line})", text))]
    return [text[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


def parse_time(text: str, *, day_first: bool = False, first_year: int = 1969) -> pd.Timestamp | None:
    """Parse the first date in `text`, with any time after it. A two-digit year is `first_year` or later."""
    match = re.search(
        r"(\d+)[/.-] ?(\d\d?)[/.-] ?(\d+)(?:[, T_]+(\d\d?): ?(\d\d?)(?:: ?(\d*\.?\d+))?)?", text
    )
    if not match:
        return None
    first, second, third, hour, minute, seconds = (float(part or 0) for part in match.groups())
    year, month, day = (
        (first, second, third)
        if first > 31
        else (third, second, first)
        if day_first
        else (third, first, second)
    )
    if year < 100:
        year = first_year + (year - first_year) % 100
    return build_timestamp(year, month, day, hour, minute, seconds)


def build_timestamp(*parts: float) -> pd.Timestamp | None:
    """Build a timestamp from `parts`, year to seconds. Return None if it is invalid or a zero placeholder."""
    year, month, day, hour, minute, seconds = parts
    try:
        date = pd.Timestamp(int(year), int(month), int(day))
        return date + pd.Timedelta(hours=hour, minutes=minute, seconds=seconds) if year > 1900 else None
    except ValueError:
        return None


def to_posix_seconds(time: pd.Timestamp | None) -> float | None:
    return None if time is None else float(time.timestamp())


def apply_hemisphere_sign(degrees: float, hemisphere: str) -> float:
    return -degrees if hemisphere.upper() in "SW" else degrees


def parse_coordinates(text: str, prefix: str = "") -> dict[str, float]:
    """Parse `text` such as "35.908N, 120.458W" into the columns `lat` and `lon`, each with `prefix`."""
    match = re.search(rf"{NUMBER} ?([NS])\W+{NUMBER} ?([EW])", text, re.I)
    if not match:
        return {}
    lat, lon = (
        apply_hemisphere_sign(float(match[1]), match[2]),
        apply_hemisphere_sign(float(match[3]), match[4]),
    )
    return {f"{prefix}lat": lat, f"{prefix}lon": lon}


def build_event_metadata(time: pd.Timestamp | None) -> dict[str, Any]:
    """Return `event_id` and `event_time` for an earthquake that is identified only by its origin `time`."""
    if time is None:
        return {}
    return {"event_id": time.round("s").strftime("%Y%m%dT%H%M%S"), "event_time": time.round("s")}


def select_magnitude(**by_type: float | None) -> dict[str, Any]:
    """Return `mag` and `mag_type` for the first finite, non-zero magnitude in `by_type`."""
    available = ((name, value) for name, value in by_type.items() if value and np.isfinite(value))
    return next(({"mag": value, "mag_type": name} for name, value in available), {})
