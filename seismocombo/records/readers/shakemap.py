"""Read ShakeMap station lists and ruptures. A station list is flattened to cells for its column map."""

import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.errors import InputError
from seismocombo.core.history import History
from seismocombo.core.imts import IMT_TYPES
from seismocombo.core.io.cells import Cells, is_number
from seismocombo.core.io.contents import decode_text, read_bytes
from seismocombo.records.derivation.finite_rupture import FiniteRupture
from seismocombo.records.mapping.units import parse_unit, strip_period

# Suffixes of the names of two horizontals. Where there is a channel 3 and no Z, channel 1 is the vertical.
_HORIZONTAL_SUFFIXES = (
    *((east, north) for east in ("EW", "WE", "E-W") for north in ("NS", "SN", "N-S")),
    *(("EAST", "NORTH"), ("E", "N"), ("2", "3"), ("1", "2"), ("X", "Y"), ("L", "T"), ("R", "T")),
)
# In a SEED code the first letter is the band and the second the instrument.
_SEISMOMETER_CHANNEL = re.compile(r"(^|\.)[A-Z][HP].$")
_LOW_RATE_CHANNEL = re.compile(r"(^|\.)[LVU][HN].$")
_AZIMUTH_CHANNEL = re.compile(r"(.*?)(\d{2,3}|(?<!\w)0)")
_BEARING_CHANNEL = re.compile(r"(.*\.)?[A-Z]{2}[NSEW12]")
_UNDIRECTED_CHANNEL = re.compile(r"(.*\.)?(UNK|UNKNOWN|H1?|MAX|)")


def reject_xml_station_list(data: bytes, path: Path) -> None:
    """Raise an `InputError` if `data`, the contents of `path`, is a station list of ShakeMap 3."""
    if re.match(rb"\W*<", data[:20]) and re.search(rb"<(shakemap-data|stationlist)\b", data[:20000]):
        raise InputError(
            "{path} is a ShakeMap 3 station list, in XML. Give the stationlist.json of ShakeMap 4, "
            "with its rupture.json beside it.",
            code="shakemap3_station_list",
            path=path,
        )


def is_json(data: bytes) -> bool:
    return bool(re.match(rb"[\xef\xbb\xbf\xff\xfe\s\0]*\{", data[:200]))


@contextmanager
def _open_document(data: bytes, path: Path, kind: str, encoding: str | None) -> Iterator[Any]:
    """Yield the JSON in `data`, and report any malformed content that the block meets as an `InputError`."""
    try:
        yield json.loads(decode_text(data, path, encoding))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError) as error:
        raise InputError(
            "{path} cannot be read as a ShakeMap {kind}: {reason}. Download it again.",
            code="malformed_shakemap",
            path=path,
            kind=kind,
            reason=f"it has no {error}" if isinstance(error, KeyError) else str(error),
        ) from error


def is_rupture_file(source: str | os.PathLike[str], encoding: str | None = None) -> bool:
    """Return whether `source` is a ShakeMap rupture: GeoJSON with a magnitude and no channels."""
    if not {".json", ".geojson"} & set(Path(source).suffixes):
        return False
    with _open_document(
        read_bytes(Path(source)), Path(source), "station list or rupture", encoding
    ) as document:
        return "mag" in document.get("metadata", {}) and not any(
            "channels" in (feature.get("properties") or {}) for feature in document["features"]
        )


def read_rupture(path: Path, encoding: str | None = None) -> FiniteRupture:
    with _open_document(read_bytes(path), path, "rupture", encoding) as document:
        return FiniteRupture.from_geojson(document)


def parse_station_list(
    data: bytes, path: Path, ruptures: Sequence[FiniteRupture], history: History, encoding: str | None = None
) -> tuple[Cells, FiniteRupture]:
    """Flatten the station list `data` to one row per station, and return it with the earthquake's rupture.

    The rupture is one of `ruptures` or, if there are none, the file beside `path`. `encoding` is of both.
    """
    with _open_document(data, path, "station list", encoding) as document:
        event_id = document.get("metadata", {}).get("eventid")
        rupture = _find_rupture(event_id, path, ruptures, encoding)
        features = document["features"]
        stations = [feature for feature in features if feature["properties"]["station_type"] == "seismic"]
        history.add(
            "dropped",
            len(features) - len(stations),
            "entries are felt reports, not records",
            code="felt_report",
        )
        origin = {f"origin.{key}": value for key, value in rupture.origin.items()}
        if origin.get("origin.mech") == "ALL" and not origin.get("origin.rake"):
            origin.pop("origin.rake", None)  # ShakeMap writes 0 for an unknown mechanism.
        origin["eventid"] = event_id or rupture.origin["id"]
        rows = [
            origin | _extract_site_columns(station, is_finite_rupture=bool(rupture.strands)) | amplitudes
            for station, amplitudes in zip(
                stations, _extract_amplitudes(stations, path, history), strict=True
            )
            if amplitudes is not None
        ]
    if not rows:
        raise InputError(
            "{path} has no instrument with horizontal channels. Give a list with records.",
            code="no_horizontal_channels",
            path=path,
        )
    return Cells(pd.DataFrame(rows, index=pd.RangeIndex(1, len(rows) + 1)), str(path)), rupture


def _find_rupture(
    event_id: str | None, path: Path, ruptures: Sequence[FiniteRupture], encoding: str | None
) -> FiniteRupture:
    """Return the rupture of `event_id` among `ruptures` or, if there are none, in a file beside `path`."""
    if not ruptures:
        names = dict.fromkeys([path.name.replace("stationlist", "rupture"), "rupture.json"])
        ruptures = [
            read_rupture(sibling, encoding)
            for sibling in map(path.with_name, names)
            if sibling != path and sibling.is_file()
        ]
    for rupture in ruptures:
        if rupture.origin.get("id") == event_id or (event_id is None and len(ruptures) == 1):
            return rupture
    raise InputError(
        "{path} has no magnitude or origin, and no rupture of event {event_id} was found. Put its "
        "rupture.json beside it, or name that file too.",
        code="missing_rupture",
        path=path,
        event_id=event_id,
    )


def _extract_site_columns(station: dict[str, Any], *, is_finite_rupture: bool) -> dict[str, Any]:
    """Return the id, coordinates, Vs30 and distances of the GeoJSON feature `station`."""
    properties = station["properties"]
    lon, lat = station["geometry"]["coordinates"][:2]
    distances = dict(properties.get("distances") or {})
    # A point source has no strike to measure from, and ShakeMap writes 0.
    if not is_finite_rupture or not (distances.get("rx") or distances.get("ry0")):
        distances = {name: value for name, value in distances.items() if name not in ("rx", "ry0") or value}
    site = {"station.id": station["id"], "station.lon": lon, "station.lat": lat}
    return site | {"vs30": properties.get("vs30")} | distances


def _extract_amplitudes(stations: list[Any], path: Path, history: History) -> list[dict[str, Any] | None]:
    """Return the amplitudes of both horizontals for each of `stations`, or None if it has no pair.

    If most stations report only their larger peak, that is returned for every station.
    """
    station_channels = [
        {channel["name"].upper(): channel["amplitudes"] for channel in station["properties"]["channels"]}
        for station in stations
    ]
    station_pairs = [_find_horizontal_pairs(channels) for channels in station_channels]
    peak_channels = [
        None if pairs else _find_undirected_channel(channels)
        for channels, pairs in zip(station_channels, station_pairs, strict=True)
    ]
    use_peaks = sum(name is not None for name in peak_channels) > sum(map(bool, station_pairs))
    rows: list[dict[str, Any] | None] = []
    flagged_count = 0
    for channels, pairs, peak in zip(station_channels, station_pairs, peak_channels, strict=True):
        usable_pairs = [
            pair for pair in pairs if all(not all(map(_is_flagged, channels[name])) for name in pair)
        ]
        names = (
            (usable_pairs or pairs)[0] if pairs else (peak, peak) if use_peaks and peak is not None else ()
        )
        flagged_count += sum(_is_flagged(amplitude) for name in set(names) for amplitude in channels[name])
        horizontals = [
            {
                amplitude["name"].strip().lower(): _parse_amplitude(amplitude, path)
                for amplitude in channels[name]
            }
            for name in names
        ]
        if not horizontals:
            rows.append(None)
        elif use_peaks:
            h1, h2 = horizontals
            larger = {f"peak.{name}": np.maximum(value, h2.get(name, np.nan)) for name, value in h1.items()}
            rows.append(larger | {"component": "larger"})
        else:
            rows.append(
                {
                    f"h{number}.{name}": value
                    for number, values in enumerate(horizontals, 1)
                    for name, value in values.items()
                }
            )
    history.add(
        "dropped",
        rows.count(None),
        "stations have no pair of horizontal channels",
        code="station_without_pair",
    )
    history.add(
        "masked", flagged_count, "horizontal amplitudes are flagged by ShakeMap", code="flagged_amplitude"
    )
    history.add(
        "repeated",
        sum(len(pairs) > 1 for pairs in station_pairs),
        "stations list their channels twice; an accelerometer's pair comes first",
        code="several_channel_pairs",
    )
    return rows


def _is_flagged(amplitude: dict[str, Any]) -> bool:
    return str(amplitude.get("flag") or "0") != "0"


def _parse_amplitude(amplitude: dict[str, Any], path: Path) -> float:
    """Return `amplitude` in its standard unit; NaN if it is flagged, not a number, or of an unknown type."""
    type_name = strip_period(amplitude["name"].strip().upper())
    if _is_flagged(amplitude) or not is_number(str(amplitude["value"])) or type_name not in IMT_TYPES:
        return np.nan
    unit = parse_unit(amplitude["units"], type_name, str(path))
    return float(unit.to_standard(np.array(float(amplitude["value"]))))


def _find_horizontal_pairs(names: Collection[str]) -> list[tuple[str, str]]:
    """Return the horizontal pairs among the upper-case channel `names`.

    Accelerometers come first, since a co-located seismometer may clip.
    """
    pairs = [
        pair
        for pair in list(_generate_orthogonal_pairs(names)) or _find_bearing_pairs(names)
        if not _LOW_RATE_CHANNEL.search(pair[0])
    ]
    return sorted(pairs, key=lambda pair: bool(_SEISMOMETER_CHANNEL.search(pair[0])))


def _generate_orthogonal_pairs(names: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield the pairs of `names` that differ only in azimuths 90 degrees apart, or in paired suffixes."""
    azimuth_matches = [match for name in names if (match := _AZIMUTH_CHANNEL.fullmatch(name))]
    for match_a, match_b in combinations(azimuth_matches, 2):
        if match_a[1] == match_b[1] and (int(match_a[2]) - int(match_b[2])) % 180 == 90:
            yield match_a[0], match_b[0]
    for name in names:
        for first, second in _HORIZONTAL_SUFFIXES:
            stem = name.removesuffix(first)
            is_vertical = first == "1" and stem + "3" in names and stem + "Z" not in names
            if name.endswith(first) and stem + second in names and not is_vertical:
                yield name, stem + second


def _find_bearing_pairs(names: Collection[str]) -> list[tuple[str, str]]:
    """Return the sensors of `names` with just two horizontals, each named by the first letter of a bearing.

    HNS and HNN may be S10W and N80W. A sensor's two horizontals are orthogonal whatever their labels.
    """
    channels_by_sensor: dict[str, list[str]] = {}
    for name in filter(_BEARING_CHANNEL.fullmatch, names):
        channels_by_sensor.setdefault(name[:-1], []).append(name)
    return [(channels[0], channels[1]) for channels in channels_by_sensor.values() if len(channels) == 2]


def _find_undirected_channel(names: Collection[str]) -> str | None:
    """Return the one of `names` without a direction, under which networks report their larger peak."""
    return next((name for name in names if _UNDIRECTED_CHANNEL.fullmatch(name)), None)
