"""Simulated flatfiles whose truth is known."""

import numpy as np
import pandas as pd

import seismocombo as sc
from seismocombo.candidates import evaluate_pool
from seismocombo.core.columns import FLAGS, PREDICTORS, ROTD50
from seismocombo.records import complete_scenarios

POOL = ["BooreEtAl2014", "ChiouYoungs2014", "AkkarEtAlRjb2014", "CauzziEtAl2014", "ZhaoEtAl2006Asc"]


def compute_ln_medians(names, table, imt):
    """Compute the RotD50 ln medians (candidate, record) of the GMPEs in `names`, for `table` at `imt`."""
    table = complete_scenarios(table, [*PREDICTORS, *FLAGS])
    scenarios = {name: table[name].to_numpy() for name in table}
    return evaluate_pool(sc.load_candidates(names), scenarios, [imt], ROTD50).ln_median[0]


def build_mixture_truth(weights):
    """Build a `truth(table, imt)` that averages GMPEs. `weights` maps their names to their weights."""
    return lambda table, imt: np.array(list(weights.values())) @ compute_ln_medians(list(weights), table, imt)


def simulate_records(
    truth=None,
    *,
    events=30,
    per_event=15,
    stations=60,
    imts=("PGA", "SA(1.0)"),
    magnitudes=(4.5, 7.2),
    distances=(2.0, 200.0),
    tau=0.3,
    phi_s2s=0.35,
    phi_ss=0.45,
    seed=0,
):
    """Simulate records around `truth(table, imt)`, a ln median that by default mixes two GMPEs of `POOL`."""
    truth = truth or build_mixture_truth({"BooreEtAl2014": 0.6, "AkkarEtAlRjb2014": 0.4})
    rng = np.random.default_rng(seed)
    event = np.repeat(np.arange(events), per_event)
    station = np.concatenate([rng.choice(stations, per_event, replace=False) for _ in range(events)])
    table = pd.DataFrame(
        {
            "event_id": [f"e{index:03d}" for index in event],
            "station_id": [f"s{index:03d}" for index in station],
            "mag": rng.uniform(*magnitudes, events).round(2)[event],
            "rake": rng.choice([0.0, 90.0, -90.0], events)[event],
            "hypo_depth": rng.uniform(6, 14, events)[event],
            "rjb": np.exp(rng.uniform(*np.log(distances), len(event))),
            "vs30": np.exp(rng.uniform(np.log(220), np.log(1000), stations))[station],
        }
    )
    table = complete_scenarios(table, [*PREDICTORS, *FLAGS])
    for imt in imts:
        noise = rng.normal(0, tau, events)[event] + rng.normal(0, phi_s2s, stations)[station]
        table[imt] = np.exp(truth(table, imt) + noise + rng.normal(0, phi_ss, len(event)))
    return table


def simulate_small_earthquakes(
    truth="Atkinson2015", *, magnitudes=(0.0, 2.7), offset=0.0, imts=("PGA",), seed=0
):
    """Simulate 50 earthquakes 2-4 km deep at ten stations within 20 km, `offset` from the GMPE `truth`."""
    rng = np.random.default_rng(seed)
    event, station = np.divmod(np.arange(500), 10)
    table = pd.DataFrame(
        {
            "event_id": [f"e{index:02d}" for index in event],
            "station_id": [f"s{index}" for index in station],
            "mag": rng.permutation(np.linspace(*magnitudes, 50)).round(2)[event],
            "hypo_depth": rng.uniform(2, 4, 50)[event],
            "repi": np.exp(rng.uniform(np.log(0.5), np.log(20), 500)),
            "vs30": rng.uniform(300, 800, 10)[station],
        }
    )
    for imt in imts:
        noise = rng.normal(0, 0.35, 50)[event] + rng.normal(0, 0.3, 10)[station] + rng.normal(0, 0.45, 500)
        table[imt] = np.exp(compute_ln_medians([truth], table, imt)[0] + offset + noise)
    return table
