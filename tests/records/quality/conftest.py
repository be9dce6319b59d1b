"""Fixtures for the tests of duplicates and coordinates."""

import numpy as np
import pandas as pd
import pytest

import seismocombo as sc
from seismocombo.core.columns import COORDINATES
from seismocombo.records.derivation.geometry import compute_distance_and_azimuth


@pytest.fixture
def table():
    """Ten earthquakes at each of twelve stations in Italy."""
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"event_id": [f"e{n}" for n in range(10)], "mag": np.linspace(4, 5.5, 10)}).assign(
        event_time=pd.date_range("2020-01-01 03:04:05", periods=10, freq="D"),
        hypo_lon=rng.uniform(12.5, 13.5, 10),
        hypo_lat=rng.uniform(42, 43, 10),
    )
    stations = pd.DataFrame({"station_id": [f"s{n}" for n in range(12)], "vs30": 400.0}).assign(
        lon=rng.uniform(11, 15, 12), lat=rng.uniform(41, 44, 12)
    )
    table = events.merge(stations, how="cross")
    repi = compute_distance_and_azimuth(*(table[name] for name in COORDINATES))[0]
    return table.assign(rjb=repi - 1, PGA=np.exp(table["mag"] - 5 + rng.normal(0, 0.6, 120)) / (repi + 5))


@pytest.fixture
def read_twice():
    """A function that reads its sources, and asserts that reading the result again changes nothing."""

    def read_records(*sources, **options):
        records = sc.read_flatfile(list(sources), **options)
        pd.testing.assert_frame_equal(sc.read_flatfile(records), records)
        return records

    return read_records
