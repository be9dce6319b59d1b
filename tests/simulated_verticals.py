"""Simulated records of horizontal and vertical motion, with planted correlations."""

import numpy as np
from simulated_records import simulate_records

import seismocombo as sc
from seismocombo.candidates import evaluate_pool
from seismocombo.core.columns import FLAGS, PREDICTORS
from seismocombo.core.history import strip_history

RATIO_POOL = ["StewartEtAl2016VH", "BozorgniaCampbell2016VH"]
# Between earthquakes, between stations and between records.
HORIZONTAL_SDS, RATIO_SDS = np.array([0.35, 0.4, 0.45]), np.array([0.15, 0.3, 0.3])


def simulate_verticals(correlations, imts=("PGA", "SA(0.2)", "SA(1.0)"), seed=0, **options):
    """Simulate RotD50 and `_vertical` columns whose V/H has the three `correlations` with the horizontal.

    `options` are those of `simulate_records`.
    """
    table = simulate_records(imts=imts, tau=0, phi_s2s=0, phi_ss=0, seed=seed, **options)
    scenarios = {name: table[name].to_numpy() for name in (*PREDICTORS, *FLAGS)}
    ln_ratios = evaluate_pool(sc.load_candidates(RATIO_POOL[0]), scenarios, imts, "V/H").ln_median[:, 0]
    groups = [table[name].factorize()[0] for name in ("event_id", "station_id")] + [np.arange(len(table))]
    rng, ln_residuals = np.random.default_rng(seed + 1), np.zeros((2, len(table)))
    for codes, rho, *sds in zip(groups, correlations, HORIZONTAL_SDS, RATIO_SDS, strict=True):
        ln_residuals += (sds * rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], codes.max() + 1))[
            codes
        ].T
    for imt, ln_ratio in zip(imts, ln_ratios, strict=True):
        table[imt] *= np.exp(ln_residuals[0])
        table[f"{imt}_vertical"] = table[imt] * np.exp(ln_ratio + ln_residuals[1])
    return strip_history(table).drop(columns="derived")
