"""Time reading records: a large flatfile against pandas.read_csv, scenario completion, and accelerograms.

python benchmarks/reading.py [--records 250000] [--pairs 200]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import seismocombo as sc
from seismocombo.records import complete_scenarios


def measure_min_seconds(function: Callable[[], object], repeat_count: int = 3) -> tuple[float, float]:
    """Return the minimum CPU and wall seconds of `repeat_count` calls to `function`."""
    times = []
    for _ in range(repeat_count):
        cpu, wall = time.process_time(), time.perf_counter()
        function()
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
    return min(cpu for cpu, _ in times), min(wall for _, wall in times)


def simulate_flatfile(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Simulate `count` records with 25 intensity measures and one distance, so that the rest is derived."""
    event_count = count // 100 + 1
    event = np.sort(rng.integers(event_count, size=count))
    table = {
        "event_id": np.char.add("e", event.astype(str)),
        "station_id": np.char.add("Süd", rng.integers(5000, size=count).astype(str)),
        "mag": rng.uniform(4, 7.5, event_count).round(1)[event],
        "rake": rng.uniform(-180, 180, event_count).round()[event],
        "rjb": rng.uniform(0, 300, count),
        "vs30": rng.uniform(150, 1500, count),
    }
    imts = ["PGA", "PGV", *(f"SA({period:.3g})" for period in np.geomspace(0.01, 10, 23))]
    return pd.DataFrame(table | {imt: rng.lognormal(-4, 1, count) for imt in imts})


def simulate_ngawest2(rng: np.random.Generator, count: int = 21_540) -> pd.DataFrame:
    """Simulate a table of the shape of the complete NGA-West2 flatfile: 275 columns, of which 111 are SA."""
    headers = {
        "event_id": "EQID",
        "station_id": "Station Sequence Number",
        "mag": "Earthquake Magnitude",
        "rake": "Rake Angle (deg)",
        "rjb": "ClstD (km)",
        "vs30": "Vs30 (m/s) selected for analysis",
        "PGA": "PGA (g)",
    }
    table = simulate_flatfile(count, rng)[list(headers)].rename(columns=headers)
    table["Station Sequence Number"] = rng.integers(4000, size=count)
    spectra = {f"T{period:.3f}S": rng.lognormal(-4, 1, count) for period in np.geomspace(0.02, 20, 111)}
    numbers = {f"Parameter {index}": rng.uniform(0, 1000, count) for index in range(117)}
    texts = {
        f"Note {index}": rng.choice(["-999", "FREE FIELD", "USGS, Menlo Park"], count) for index in range(40)
    }
    return table.join(pd.DataFrame(numbers | texts | spectra))


def time_flatfiles(directory: Path, count: int, rng: np.random.Generator) -> None:
    """Time `read_flatfile` against pandas on `count` records in two CSV dialects, and on a wide table."""
    plain = simulate_flatfile(count, rng)
    files = {
        "plain.csv": (plain, "%.6g", {}),
        "semicolons.csv": (plain, "%.6g", {"sep": ";", "decimal": ",", "encoding": "cp1252"}),
        "ngawest2.csv": (simulate_ngawest2(rng), "%.15g", {}),
    }
    for name, (table, float_format, style) in files.items():
        path = directory / name
        table.to_csv(path, index=False, float_format=float_format, **style)
        _, flatfile_seconds = measure_min_seconds(lambda: sc.read_flatfile(path))  # noqa: B023
        _, pandas_seconds = measure_min_seconds(lambda: pd.read_csv(path, **style))  # noqa: B023
        print(
            f"{name}, {len(table):,} x {table.shape[1]}: {flatfile_seconds:.2f} s, "
            f"{flatfile_seconds / pandas_seconds:.1f} x read_csv ({pandas_seconds:.2f} s)"
        )


def time_scenarios(rng: np.random.Generator, count: int = 1_000_000) -> None:
    table = pd.DataFrame({"mag": rng.uniform(4, 8, count), "rjb": rng.uniform(0, 300, count), "vs30": 400.0})
    cpu, _ = measure_min_seconds(lambda: complete_scenarios(table, ["rrup"]))
    print(f"complete_scenarios, {count:,}: {cpu:.2f} CPU s")


def time_waveforms(
    directory: Path, pair_count: int, rng: np.random.Generator, sample_count: int = 16_000
) -> None:
    """Write `pair_count` pairs of accelerograms to `directory`, and time reading them."""
    envelope = np.exp(-(((np.arange(sample_count) - 4000) / 2500) ** 2))
    for index in range(pair_count):
        for azimuth in (90, 360):
            header = (
                f"PEER NGA STRONG MOTION DATABASE RECORD\nQuake, 1/2/2020, Station {index}, {azimuth}\n"
                f"ACCELERATION TIME SERIES IN UNITS OF G\nNPTS= {sample_count}, DT= 0.005 SEC"
            )
            acceleration = np.convolve(rng.normal(0, 0.01, sample_count), np.hanning(15), "same") * envelope
            np.savetxt(
                directory / f"{index}_{azimuth}.AT2",
                acceleration.reshape(-1, 5),
                "%14.7E",
                header=header,
                comments="",
            )
    for jobs in (1, -1):
        cpu, wall = measure_min_seconds(lambda: sc.read_waveforms(directory, jobs=jobs), repeat_count=2)  # noqa: B023
        print(
            f"{pair_count} pairs of 80 s at 200 Hz, 21 periods, jobs={jobs}: "
            f"{cpu:.1f} CPU s, {wall:.1f} s wall"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=250_000)
    parser.add_argument("--pairs", type=int, default=200)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as tables, tempfile.TemporaryDirectory() as accelerograms:
        time_flatfiles(Path(tables), arguments.records, rng)
        time_scenarios(rng)
        time_waveforms(Path(accelerograms), arguments.pairs, rng)


if __name__ == "__main__":
    main()
