"""Simulated networks whose source, site and path terms are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from simulated_records import build_mixture_truth

from seismocombo.core.columns import COORDINATES, FLAGS, PREDICTORS
from seismocombo.core.sphere import to_cartesian
from seismocombo.records import complete_scenarios

ERGODIC = build_mixture_truth({"BooreEtAl2014": 0.6, "AkkarEtAlRjb2014": 0.4})


@dataclass(frozen=True)
class Truth:
    """Standard deviations of the planted terms; a field's is paired with its correlation length in km.

    The defaults are the first set of Lavrentiadis and others, with which the NHR3 tools were verified.
    """

    source: tuple = (0.1, 60.0)
    site: tuple = (0.35, 30.0)
    station: float = 0.25
    attenuation: tuple = (0.004, 75.0)
    tau: float = 0.3
    phi: float = 0.4


NHR3 = Truth(), Truth((0.2, 100.0), (0.4, 70.0), 0.3, (0.005, 120.0))
NO_FIELD = Truth((0.0, 1.0), (0.0, 1.0), 0.0, (0.0, 1.0), 0.3, 0.5)


def build_scenarios(sources, sites, event, station):
    """Build complete scenarios that pair the rows `event` of `sources` with the rows `station` of `sites`."""
    table = pd.concat(
        [part.iloc[rows].reset_index(drop=True) for part, rows in ((sources, event), (sites, station))],
        axis=1,
    )
    table = complete_scenarios(table, [*PREDICTORS, *FLAGS])
    return table[list(dict.fromkeys([*sources, *sites, *PREDICTORS, *FLAGS]))]


def draw_locations(count, kind, rng, centre=(13.0, 42.0), degrees=1.0):
    """Draw `count` sources (`kind` "e") or sites within `degrees` of `centre`, wrapping the longitudes."""
    lon, lat = (rng.uniform(-degrees, degrees, (count, 2)) + centre).T
    lon, ids = (lon + 180) % 360 - 180, [f"{kind}{index:04d}" for index in range(count)]
    if kind.startswith("e"):
        parameters = {"mag": rng.uniform(4.5, 7.0, count).round(2), "hypo_depth": rng.uniform(6, 14, count)}
        return pd.DataFrame({"event_id": ids, "hypo_lon": lon, "hypo_lat": lat, **parameters})
    return pd.DataFrame(
        {"station_id": ids, "lon": lon, "lat": lat, "vs30": np.exp(rng.uniform(5.5, 6.8, count))}
    )


def simulate_network(events=40, stations=80, per_event=25, seed=0, **region):
    rng = np.random.default_rng(seed)
    sources, sites = draw_locations(events, "e", rng, **region), draw_locations(stations, "s", rng, **region)
    station = np.concatenate([rng.choice(stations, per_event, replace=False) for _ in range(events)])
    return build_scenarios(sources, sites, np.repeat(np.arange(events), per_event), station)


def _draw_field(points, standard_deviation, length, rng):
    """Draw a Gaussian field at `points`, with an exponential kernel of `length` km."""
    distinct, point_indices = np.unique(points.round(3), axis=0, return_inverse=True)
    cholesky_factor = np.linalg.cholesky(
        np.exp(-cdist(distinct, distinct) / length) + 1e-8 * np.eye(len(distinct))
    )
    return standard_deviation * (cholesky_factor @ rng.normal(size=len(distinct)))[point_indices.ravel()]


def plant_terms(table, truth=NHR3[0], imts=("PGA",), seed=0):
    """Add intensities to `table`, and the true terms and ln `true_median` of the last of `imts`."""
    rng, table = np.random.default_rng(seed), table.copy()
    degrees = table[list(COORDINATES)].to_numpy().T
    sources, sites = to_cartesian(*degrees[:2]), to_cartesian(*degrees[2:])
    events, stations = (pd.factorize(table[name])[0] for name in ("event_id", "station_id"))
    # Attenuation is constant in cells of 25 km, which each path crosses in twenty steps.
    steps = sources[:, None] + (sites - sources)[:, None] * ((np.arange(20) + 0.5) / 20)[:, None]
    cells, cell_indices = np.unique(np.round(steps.reshape(-1, 3) / 25), axis=0, return_inverse=True)
    lengths = np.repeat(np.linalg.norm(sites - sources, axis=1) / 20, 20)
    path_lengths = sparse.csr_array((lengths, (np.repeat(np.arange(len(table)), 20), cell_indices.ravel())))
    table["true_source"] = _draw_field(sources, *truth.source, rng)
    table["true_site"] = (
        _draw_field(sites, *truth.site, rng) + rng.normal(0, truth.station, len(table))[stations]
    )
    table["true_path"] = path_lengths @ _draw_field(25 * cells, *truth.attenuation, rng)
    for imt in imts:
        table["true_median"] = ERGODIC(table, imt) + table[["true_source", "true_site", "true_path"]].sum(
            axis=1
        )
        scatter = rng.normal(0, truth.tau, len(table))[events] + rng.normal(0, truth.phi, len(table))
        table[imt] = np.exp(table["true_median"] + scatter)
    return table


def append_targets(records, seed=0, count=300):
    """Append to `records` new earthquakes with sites `at` its stations, `near` them and `far` from them."""
    rng = np.random.default_rng(seed)
    parts = [records.assign(kind="record")]
    for kind, offset_km in (("at", 0.0), ("near", 8.0), ("far", 60.0)):
        sampled = records.sample(count, replace=True, random_state=rng).reset_index(drop=True)
        sources = sampled[["hypo_lon", "hypo_lat", "mag", "hypo_depth"]].assign(
            event_id=kind + sampled.index.astype(str)
        )
        sources[["hypo_lon", "hypo_lat"]] += rng.normal(0, 10 / 111, (count, 2))
        sites = sampled[["station_id", "lon", "lat", "vs30"]].copy()
        if offset_km:
            sites["station_id"] = sources["event_id"]
            sites[["lon", "lat"]] += rng.normal(0, offset_km / 111, (count, 2))
        parts.append(build_scenarios(sources, sites, sampled.index, sampled.index).assign(kind=kind))
    return pd.concat(parts, ignore_index=True)[list(parts[-1])]
