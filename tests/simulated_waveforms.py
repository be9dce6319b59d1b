"""Synthetic accelerogram files, and an assertion for sources that give no record."""

import io
from contextlib import contextmanager

import numpy as np
import pytest
from assertions import count_history, raises_input_error
from scipy import signal

G = 980.665
TIME_STEP = 0.01
TIME = np.arange(3000) * TIME_STEP
ENVELOPE = signal.windows.tukey(len(TIME), 0.3)


def build_sine(frequency, amplitude=0.1, phase=0.0):
    """Return a tapered sine of `frequency` (Hz) and `amplitude` (g), sampled at `TIME`."""
    return amplitude * ENVELOPE * np.sin(2 * np.pi * frequency * TIME + phase)


def format_at2(samples, label, station="Town", event="Quake, Chile", time_step=TIME_STEP):
    """Return the text of an AT2 file of `samples` (g), whose direction is `label`."""
    lines = ["".join(f"{value:14.7E}" for value in row) for row in np.reshape(samples, (-1, 5))]
    header = f"PEER NGA\n{event}, 7/29/2008, {station}, {label}\nACCELERATION TIME SERIES IN UNITS OF G"
    return "\n".join([header, f"NPTS= {len(samples)}, DT= {time_step} SEC", *lines])


def format_esm(samples, stream, data_type="ACCELERATION", start="20230206_102431.000"):
    """Return the text of an ESM file of `samples` (g), whose channel is `stream`."""
    header = {
        "EVENT_NAME": "None",
        "EVENT_ID": "e1",
        "EVENT_DEPTH_KM": 10,
        "MAGNITUDE_W": 6.5,
        "NETWORK": "TK",
    }
    header |= {"FOCAL_MECHANISM": "Normal faulting", "STATION_CODE": "0409", "VS30_M/S": "", "STREAM": stream}
    header |= {
        "EPICENTRAL_DISTANCE_KM": 54.6,
        "DATE_TIME_FIRST_SAMPLE_YYYYMMDD_HHMMSS": start,
        "DATA_TYPE": data_type,
    }
    header |= {
        "SAMPLING_INTERVAL_S": TIME_STEP,
        "NDATA": len(samples),
        "UNITS": "cm/s^2",
        "LOW_CUT_FREQUENCY_HZ": 0.2,
    }
    return "\n".join([*(f"{key}: {value}" for key, value in header.items()), *map(str, samples * G)])


def encode_with_obspy(format, channels, scale, **stats):
    """Return a file in ObsPy's `format` that holds a 1 Hz sine times `scale` on each of `channels`."""
    obspy = pytest.importorskip("obspy")
    stats |= {
        "network": "CI",
        "station": "CCC",
        "delta": TIME_STEP,
        "starttime": obspy.UTCDateTime(2019, 7, 6, 3, 20),
    }
    traces = [
        obspy.Trace(np.float32(build_sine(1) * scale), stats | {"channel": channel}) for channel in channels
    ]
    buffer = io.BytesIO()
    obspy.Stream(traces).write(buffer, format)
    return buffer.getvalue()


@contextmanager
def raises_no_usable_accelerograms(event_code, count=1, **expected_values):
    """Expect that no record is read, and that `count` items were lost to events with `event_code`."""
    with raises_input_error("no_usable_accelerograms") as raised:
        yield raised
    assert count_history(raised.value.values["events"], event_code, **expected_values) == count, raised.value


def format_knet(direction, peak_gal):
    """Return the text of a K-NET file of a 1 Hz sine with amplitude `peak_gal`, plus an offset."""
    header = {
        "Origin Time": "2018/01/24 19:51:00",
        "Lat.": 41.0,
        "Long.": 142.5,
        "Depth. (km)": 30,
        "Mag.": 6.2,
    }
    header |= {
        "Station Code": "AOM001",
        "Station Lat.": 41.5,
        "Station Long.": 140.9,
        "Station Height(m)": 39,
    }
    header |= {"Record Time": "2018/01/24 19:51:43", "Sampling Freq(Hz)": "100Hz", "Duration Time(s)": 30}
    header |= {"Dir.": direction, "Scale Factor": "2000(gal)/2000000", "Max. Acc. (gal)": peak_gal}
    header |= {"Last Correction": "2018/01/24 19:51:43", "Memo.": ""}
    counts = np.round(build_sine(1, peak_gal * 1000) - 12000).astype(int).reshape(-1, 8)
    return "\n".join(
        [*(f"{key:18}{value}" for key, value in header.items()), *(" ".join(map(str, row)) for row in counts)]
    )
