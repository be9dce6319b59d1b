"""The text files of Türkiye's AFAD: lines of KEY : value, then three columns of raw samples in cm/s2."""

import re
from functools import partial
from pathlib import Path

from seismocombo.records.waveforms.channel import Channel, ChannelLoader
from seismocombo.records.waveforms.channel_labels import is_vertical, parse_azimuth
from seismocombo.records.waveforms.text import fields
from seismocombo.records.waveforms.text.fields import NUMBER, find_number, require_match


def read_channels(text: str, path: Path) -> list[ChannelLoader]:
    """Return a loader for each of the three channels in `text`, the contents of `path`."""
    column_titles = require_match(
        r"\n\s*(\w-\w)\s+(\w-\w)\s+(\w-\w)\s*\n", text[:4000], "the directions of its columns"
    )
    pairs = (line.partition(":") for line in text[: column_titles.start()].split("\n"))
    header = {" ".join(key.partition("(")[0].upper().split()): value.strip() for key, _, value in pairs}
    samples = fields.parse_numbers(
        text[column_titles.end() :], 3 * int(header["NUMBER OF DATA"]), 12
    ).reshape(-1, 3)
    station = f"TK.{header['STATION ID']}"
    magnitude = re.match(rf"{NUMBER} *(\w*)", header.get("EARTHQUAKE MAGNITUDE", ""))
    metadata = {
        "station_id": station,
        **fields.build_event_metadata(fields.parse_time(header.get("EARTHQUAKE DATE", ""), day_first=True)),
        **fields.parse_coordinates(header.get("EPICENTER COORDINATES", ""), "hypo_"),
        **fields.parse_coordinates(header.get("STATION COORDINATES", "")),
        "hypo_depth": find_number(NUMBER, header.get("EARTHQUAKE DEPTH", "")),
        **(fields.select_magnitude(**{magnitude[2] or "other": float(magnitude[1])}) if magnitude else {}),
    }
    return [
        partial(
            Channel,
            path,
            (station, metadata.get("event_id")),
            label,
            fields.convert_to_g(column, "cm/s2", raw=True),
            float(header["SAMPLING INTERVAL"]),
            is_vertical(label),
            parse_azimuth(label),
            fields.to_posix_seconds(fields.parse_time(header.get("RECORD TIME", ""), day_first=True)),
            corrected=False,
            metadata=metadata,
        )
        for label, column in zip(column_titles.groups(), samples.T, strict=True)
    ]
