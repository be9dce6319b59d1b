"""Read K-NET, KiK-net, miniSEED and SAC accelerograms with ObsPy."""

import io
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError
from seismocombo.core.io.contents import read_bytes
from seismocombo.records.mapping.units import GRAVITY, Unit, find_unit
from seismocombo.records.waveforms.channel import MIN_PEAK, Channel, ChannelLoader, check_peak
from seismocombo.records.waveforms.channel_labels import (
    is_vertical,
    is_vertical_dip,
    parse_azimuth,
    parse_seed_codes,
)
from seismocombo.records.waveforms.sensor_flags import BOREHOLE, BUILDING
from seismocombo.records.waveforms.text.fields import build_event_metadata

_HEADER_KEYS = {
    "hypo_lat": "evla",
    "hypo_lon": "evlo",
    "hypo_depth": "evdp",
    "mag": "mag",
    "lat": "stla",
    "lon": "stlo",
    "sensor_depth": "stdp",
}
_SAC_MAGNITUDES = {52: "mb", 53: "Ms", 54: "ML", 55: "Mw", 56: "Md"}
_SAC_DISPLACEMENT, _SAC_VELOCITY, _SAC_ACCELERATION = 6, 7, 8
_METRE, _NANOMETRE = 100 / GRAVITY, 1e-7 / GRAVITY  # 1 m/s2 and 1 nm/s2, in g
_STOREY_HEIGHT = 3.0  # m
# ObsPy's miniSEED library reports errors through global state, so it is not thread-safe.
_READ_LOCK = threading.Lock()


@dataclass(frozen=True)
class Calibration:
    """The conversion of unitless samples to g: by the stated `unit`, or else by an ObsPy `inventory`."""

    unit: Unit | None = None
    inventory: Any = None


def _import_obspy() -> Any:
    try:
        import obspy
    except ImportError:
        raise InputError(
            "this format needs ObsPy. Run: pip install obspy", code="obspy_not_installed"
        ) from None
    return obspy


def read_inventory(paths: Sequence[Path]) -> Any:
    """Read the StationXML files at `paths` into one inventory. Return None if there are none."""
    inventory = None
    for path in paths:
        data = read_bytes(path)
        try:
            file_inventory = _import_obspy().read_inventory(io.BytesIO(data), format="STATIONXML")
        except Exception as error:  # ObsPy's readers raise plain Exception, among others.
            raise InputError(
                "{path} cannot be read as StationXML: {cause}",
                code="invalid_station_xml",
                path=path,
                cause=str(error),
            ) from error
        inventory = file_inventory if inventory is None else inventory + file_inventory
    return inventory


def read_with_obspy(data: bytes, format: str, path: Path, calibration: Calibration) -> list[ChannelLoader]:
    """Parse `data`, the contents of `path` in `format`, and return a loader for each channel."""
    obspy = _import_obspy()
    try:
        with _READ_LOCK, warnings.catch_warnings():
            # For a damaged miniSEED record ObsPy only warns, and returns a truncated trace.
            warnings.filterwarnings("error", module="obspy.io.mseed")
            warnings.filterwarnings("ignore", module="obspy.io.sac")
            # Always pass `format`: ObsPy's format detection would also try to unpickle the file.
            stream = obspy.read(io.BytesIO(data), format=format, check_compression=False).merge(-1)
    except Exception as error:
        raise InputError(
            "it is a damaged {format} file ({cause})",
            code="damaged_waveform",
            format=format,
            cause=str(error),
        ) from error
    if format == "KNET":
        return [partial(_build_knet_channel, trace, path) for trace in stream]
    traces_by_id: dict[str, list[Any]] = {}
    for trace in stream:
        traces_by_id.setdefault(trace.id, []).append(trace)
    return [
        partial(_build_seed_or_sac_channel, traces, path, calibration) for traces in traces_by_id.values()
    ]


def _read_header_values(header: Any) -> dict[str, Any]:
    """Return the numbers in `header` by column name, converted via text to remove float32 rounding noise."""
    return {column: float(str(header[key])) for column, key in _HEADER_KEYS.items() if key in header}


def _build_knet_channel(trace: Any, path: Path) -> Channel:
    """Build the channel of a K-NET or KiK-net `trace`, with its mean removed."""
    stats, label = trace.stats, trace.stats.channel
    if stats.npts < (stats.knet.duration - 1) * stats.sampling_rate:
        raise InputError(
            "it is shorter than the {duration:g} s in its header",
            code="truncated_waveform",
            duration=stats.knet.duration,
        )
    metadata = _read_header_values(stats.knet) | build_event_metadata(pd.Timestamp(stats.knet.evot.datetime))
    is_borehole = label.endswith("1")  # KiK-net's surface channels end in 2.
    return Channel(
        path,
        (metadata["event_id"], stats.station, is_borehole),
        label,
        (trace.data - trace.data.mean()) * stats.calib * _METRE,
        stats.delta,
        is_vertical(label),
        parse_azimuth(label),
        stats.starttime.timestamp,
        corrected=False,
        metadata=metadata | {"station_id": stats.station, "mag_type": "MJMA"},
        flag=BOREHOLE if is_borehole else None,
    )


def _build_seed_or_sac_channel(segments: list[Any], path: Path, calibration: Calibration) -> Channel:
    """Build the channel from the `segments` of one miniSEED or SAC trace id. More than one is an error."""
    trace, stats = segments[0], segments[0].stats
    if len(segments) > 1:
        raise InputError(
            "{trace_id} has gaps. Trim it to one continuous window per channel",
            code="waveform_gaps",
            trace_id=trace.id,
        )
    sac, sensor = stats.get("sac", {}), _find_sensor(trace, calibration.inventory)
    vertical, azimuth = _find_orientation(stats.channel, sac, sensor)
    label, metadata = stats.channel or f"{azimuth or 0:03.0f}", _build_metadata(stats, sac, sensor)
    return Channel(
        path,
        (stats.network, stats.station, stats.location, parse_seed_codes(label)[0]),
        label,
        _convert_trace_to_g(trace, sensor, calibration.unit),
        stats.delta,
        vertical,
        azimuth,
        stats.starttime.timestamp,
        corrected=False,
        metadata=metadata,
        flag=BUILDING if metadata.get("sensor_depth", 0) < -_STOREY_HEIGHT else None,
    )


def _find_orientation(label: str, sac: Any, sensor: Any) -> tuple[bool | None, float | None]:
    """Return (is vertical, azimuth) from the StationXML `sensor`, else the `sac` header, else `label`."""
    azimuth = sac.get("cmpaz", parse_azimuth(label))
    if sensor is not None and sensor.azimuth is not None:
        azimuth = float(sensor.azimuth)
    if sensor is not None and sensor.dip is not None:
        return is_vertical_dip(float(sensor.dip)), azimuth
    # SAC's `cmpinc` is measured from the upward vertical. A negative value is a dip, stored there by mistake.
    if sac.get("cmpinc", -1) >= 0:
        return is_vertical_dip(sac["cmpinc"] - 90), azimuth
    return is_vertical(label), azimuth


def _build_metadata(stats: Any, sac: Any, sensor: Any) -> dict[str, Any]:
    """Collect the station and event columns from a trace's `stats`, `sac` header and StationXML `sensor`."""
    metadata = _read_header_values(sac) | {
        "station_id": ".".join(filter(None, (stats.network, stats.station))) or None,
        "mag_type": _SAC_MAGNITUDES.get(sac.get("imagtyp")),
    }
    if "o" in sac:
        metadata |= build_event_metadata(
            pd.Timestamp((stats.starttime + float(sac["o"] - sac.get("b", 0))).datetime)
        )
    if sac.get("kevnm", "").strip():
        metadata["event_id"] = sac["kevnm"].strip()
    if sensor is None:
        return metadata
    coordinates = {"lat": float(sensor.latitude), "lon": float(sensor.longitude)}
    return coordinates | metadata | {"sensor_depth": float(sensor.depth)}


def _find_sensor(trace: Any, inventory: Any) -> Any:
    """Return the channel of `inventory` that recorded `trace`, or None."""
    if inventory is None:
        return None
    selection = inventory.select(*trace.id.split("."), time=trace.stats.starttime)
    return next((channel for network in selection for station in network for channel in station), None)


def _convert_trace_to_g(trace: Any, sensor: Any, stated_unit: Unit | None) -> Floats:
    """Demean `trace` and convert it to g: by `stated_unit`, else SAC's unit, else the gain of `sensor`."""
    samples = np.asarray(trace.data, float)
    samples = samples - samples.mean()
    quantity = trace.stats.get("sac", {}).get("idep")
    if quantity in (_SAC_DISPLACEMENT, _SAC_VELOCITY):
        raise InputError("it holds velocity or displacement, not acceleration", code="not_acceleration")
    if stated_unit:
        return stated_unit.to_standard(samples)
    if quantity == _SAC_ACCELERATION:
        # Many programs set this code without using SAC's unit, so check the peak for any sensor type.
        check_peak(samples * _NANOMETRE, MIN_PEAK)
        return np.asarray(samples * _NANOMETRE)
    sensitivity = sensor.response.instrument_sensitivity if sensor is not None and sensor.response else None
    if not sensitivity or not sensitivity.value:
        raise InputError(
            "its samples have no unit. Give the station's StationXML, or pass --units samples=m/s2",
            code="missing_sample_unit",
        )
    unit = find_unit(sensitivity.input_units or "", "PGA")
    if unit is None:
        raise InputError(
            "the sensor of {trace_id} measures {unit}, not acceleration",
            code="not_acceleration",
            trace_id=trace.id,
            unit=sensitivity.input_units,
        )
    return unit.to_standard(samples / sensitivity.value)
