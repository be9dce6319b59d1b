"""A network that records crustal, interface and slab earthquakes, with correlated site terms."""

import numpy as np
import pandas as pd

from seismocombo.candidates import evaluate_pool, load_candidates
from seismocombo.core.columns import FLAGS, PREDICTORS, ROTD50
from seismocombo.core.sphere import to_cartesian
from seismocombo.model.scenarios import extract_arrays
from seismocombo.records import complete_scenarios

POOLS = {
    "crust": ["BooreEtAl2014", "ChiouYoungs2014"],
    "interface": ["AbrahamsonEtAl2015SInter", "ZhaoEtAl2006SInter"],
    "slab": ["AbrahamsonEtAl2015SSlab", "ZhaoEtAl2006SSlab"],
}
CANDIDATES = [name for names in POOLS.values() for name in names]
_SOURCES = {"crust": (0, 6, 14), "interface": (90, 20, 40), "slab": (-90, 60, 100)}
PHI_S2S = 0.42


def simulate_national_records(
    correlation=0.7, *, events=(25, 20, 20), per_event=20, stations=80, imts=("PGA",), seed=0
):
    """Return records, and each station's true term in each setting, with `correlation` between settings."""
    rng = np.random.default_rng(seed)
    sites = pd.DataFrame(
        {
            "station_id": [f"s{index:03d}" for index in range(stations)],
            "lon": 140 + rng.uniform(-1, 1, stations),
            "lat": 37 + rng.uniform(-1, 1, stations),
            "vs30": np.exp(rng.uniform(np.log(250), np.log(900), stations)),
        }
    )
    common, tables = rng.normal(size=stations), []
    for (setting, (rake, *depths)), count in zip(_SOURCES.items(), events, strict=True):
        sites[setting] = PHI_S2S * (
            correlation**0.5 * common + (1 - correlation) ** 0.5 * rng.normal(size=stations)
        )
        if not count:
            continue
        event = np.repeat(np.arange(count), per_event)
        table = sites.iloc[
            np.concatenate([rng.choice(stations, per_event, replace=False) for _ in range(count)])
        ]
        table = table.reset_index(drop=True).assign(
            event_id=[f"{setting}{index:03d}" for index in event],
            mag=rng.uniform(5, 7.2, count).round(2)[event],
            rake=float(rake),
            hypo_depth=rng.uniform(*depths, count)[event],
            hypo_lon=140 + rng.uniform(-1, 1, count)[event],
            hypo_lat=37 + rng.uniform(-1, 1, count)[event],
        )
        offsets = to_cartesian(table["lon"], table["lat"]) - to_cartesian(
            table["hypo_lon"], table["hypo_lat"]
        )
        predictors = table[["mag", "rake", "hypo_depth", "vs30"]].assign(repi=np.linalg.norm(offsets, axis=1))
        completed = complete_scenarios(predictors, [*PREDICTORS, *FLAGS], setting)
        scenarios = extract_arrays(completed, [*PREDICTORS, *FLAGS])
        medians = evaluate_pool(load_candidates(POOLS[setting]), scenarios, imts, ROTD50).ln_median.mean(
            axis=1
        )
        noise = rng.normal(0, 0.35, (len(imts), count))[:, event] + rng.normal(0, 0.5, medians.shape)
        motions = np.exp(medians + noise + table[setting].to_numpy())
        tables.append(
            table.drop(columns=list(_SOURCES), errors="ignore").assign(
                tectonic_region=setting, repi=predictors["repi"], **dict(zip(imts, motions, strict=True))
            )
        )
    return pd.concat(tables, ignore_index=True), sites
