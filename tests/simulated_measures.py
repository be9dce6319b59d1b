"""Simulated networks with the optional measures, or with vertical motion."""

from functools import cache

import numpy as np
from simulated_network import simulate_network

import seismocombo as sc
from seismocombo.candidates import evaluate_pool
from seismocombo.core.columns import FLAGS, PREDICTORS
from seismocombo.core.imts import get_imt_type
from seismocombo.records import complete_scenarios

SPECTRUM = ("PGA", "SA(1.0)")
OPTIONAL_IMTS = ("CAV", "IA", "PGD", "RSD575", "RSD595")
# The GMPE that is the truth of each optional measure, and of the spectrum in each component.
TRUTHS = {
    "CAV": "CampbellBozorgnia2019",
    "IA": "CampbellBozorgnia2019",
    "PGD": "CampbellBozorgnia2008",
    "RSD575": "AfshariStewart2016",
    "RSD595": "AfshariStewart2016",
    "RotD50": "BooreEtAl2014",
    "vertical": "StewartEtAl2016",
    "V/H": "BozorgniaCampbell2016VH",
}


def compute_true_median(table, imt, component="RotD50"):
    """Compute the true ergodic ln median of `imt` in `component` for the rows of `table`."""
    table = complete_scenarios(table, [*PREDICTORS, *FLAGS])
    scenarios = {name: table[name].to_numpy() for name in (*PREDICTORS, *FLAGS)}
    pool = sc.load_candidates(TRUTHS.get(imt, TRUTHS[component]))
    return evaluate_pool(pool, scenarios, [imt], component).ln_median[0, 0]


def simulate_measures(imts=(*SPECTRUM, *OPTIONAL_IMTS), component="RotD50"):
    """Simulate `imts` in `component`, with independent terms in proportion to each one's typical sigma.

    The column "site IMT" has the planted station terms.
    """
    table = simulate_network(events=30, stations=50, per_event=20, centre=(-117.5, 35.7))
    events, stations = (table[name].factorize()[0] for name in ("event_id", "station_id"))
    for imt in imts:
        rng, scale = np.random.default_rng(list(imt.encode())), get_imt_type(imt, component).sigma_scale
        table[f"site {imt}"] = rng.normal(0, 0.4 * scale, 50)[stations]
        scatter = rng.normal(0, 0.3 * scale, 30)[events] + rng.normal(0, 0.4 * scale, len(table))
        table[imt] = np.exp(compute_true_median(table, imt, component) + table[f"site {imt}"] + scatter)
    return table


@cache
def fit_measures(component="RotD50"):
    """Return the records and the default model of `component`: every measure if it is horizontal."""
    imts = (*SPECTRUM, *OPTIONAL_IMTS) if component == "RotD50" else SPECTRUM
    records = sc.read_flatfile(simulate_measures(imts, component), component=component)
    return records, sc.combine(records, None, sc.Recipe(imts=imts))
