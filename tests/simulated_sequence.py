"""A simulated national table in which one sequence has most of the near records of large earthquakes."""

import numpy as np
import pandas as pd
from simulated_records import build_mixture_truth

IMTS = ["PGA", "SA(3.0)"]
_TRUTH = build_mixture_truth({"BooreEtAl2014": 0.5, "ChiouYoungs2014": 0.5})
_KM_PER_DEGREE = 111.19


def simulate_background(seed=0):
    """Simulate 70 unrelated earthquakes of M 4.2 to 6.8, with 12 records each, mostly beyond 50 km."""
    rng = np.random.default_rng([seed, 0])
    epicentres, sites = (rng.uniform(100, 600, (count, 2)) for count in (70, 250))
    return _simulate_network("background", epicentres, sites, rng.uniform(4.2, 6.8, 70), 12, 200, 1.0, rng)


def simulate_sequence(amplitude, scatter=0.6, seed=0, interval_days=5):
    """Simulate 14 earthquakes of M 5.3 to 7.2, recorded within about 50 km by 30 of 40 stations.

    At SA(3.0), ln motion gains `amplitude` at the source and none far away, and `amplitude` more on soft
    soil than on stiff. The standard deviations are `scatter` times the background's. If `interval_days`
    between the earthquakes is over 180, they share only their basin.
    """
    rng = np.random.default_rng([seed, 1])
    epicentres, sites = rng.normal(0, 6, (14, 2)), rng.normal(0, 12, (40, 2))
    magnitudes = rng.permutation(np.linspace(5.3, 7.2, 14))
    records = _simulate_network("sequence", epicentres, sites, magnitudes, 30, interval_days, scatter, rng)
    pattern = np.exp(-records["rjb"] / 30) - np.log(records["vs30"] / 450) / 1.5
    return records.assign(**{"SA(3.0)": records["SA(3.0)"] * np.exp(amplitude * pattern)})


def _simulate_network(name, epicentres, sites, magnitudes, per_event, interval_days, scatter, rng):
    """Record each of `epicentres` at `per_event` of the 60 nearest `sites`. Both are in km from 0 N, 10 E."""
    distances = np.linalg.norm(epicentres[:, None] - sites, axis=2)
    events = np.repeat(np.arange(len(epicentres)), per_event)
    stations = np.concatenate([rng.permutation(row.argsort()[:60])[:per_event] for row in distances])
    origins, locations = (points / _KM_PER_DEGREE + [10, 0] for points in (epicentres, sites))
    records = pd.DataFrame(
        {
            "event_id": [f"{name}_{index}" for index in events],
            "station_id": [f"{name}_s{index}" for index in stations],
            "event_time": pd.Timestamp("1980-01-01") + pd.to_timedelta(interval_days * events, unit="D"),
            "mag": magnitudes.round(2)[events],
            "rake": 0.0,
            "hypo_depth": 10.0,
            "hypo_lon": origins[events, 0],
            "hypo_lat": origins[events, 1],
            "lon": locations[stations, 0],
            "lat": locations[stations, 1],
            "rjb": distances[events, stations],
            "vs30": np.exp(rng.uniform(np.log(220), np.log(1000), len(sites)))[stations],
        }
    )
    for imt in IMTS:
        noise = rng.normal(0, 0.35, len(epicentres))[events] + rng.normal(0, 0.4, len(sites))[stations]
        records[imt] = np.exp(_TRUTH(records, imt) + scatter * (noise + rng.normal(0, 0.47, len(events))))
    return records
