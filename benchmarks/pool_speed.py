"""Time loading and evaluating each pool, in CPU seconds, against one OpenQuake call per magnitude.

    python benchmarks/pool_speed.py [POOL...]

A flatfile is 60 earthquakes at 50 sites each; a rupture, as in a hazard run, is one of them.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from seismocombo.candidates import Pool, evaluate_pool, import_hazardlib, load_candidates
from seismocombo.candidates.openquake.relation import GsimRelation
from seismocombo.candidates.pools import load_bundled_pools
from seismocombo.candidates.probing.scenarios import (
    build_scenarios,
    slice_scenarios,
    with_default_site_columns,
)
from seismocombo.core.arrays import Scenarios

IMTS = ("PGA", "SA(0.1)", "SA(0.2)", "SA(0.3)", "SA(0.4)", "SA(0.5)")
EVENT_COUNT, SITE_COUNT = 60, 50


def measure_cpu_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeat_count):
        function()
    return (time.process_time() - start) / repeat_count


def call_openquake(pool: Pool, scenarios: Scenarios) -> None:
    """Evaluate `pool` at `scenarios` directly in OpenQuake, with one call per magnitude."""
    hazardlib = import_hazardlib()
    columns = {**scenarios, "sids": np.arange(len(scenarios["mag"]))}
    context = np.rec.fromarrays(list(columns.values()), names=list(columns))
    for candidate in pool:
        if not isinstance(candidate.relation, GsimRelation):
            continue
        imts = [hazardlib.imt.from_string(imt) for imt in IMTS if candidate.supports(imt)]
        for mag in np.unique(context.mag):
            rows = context[context.mag == mag]
            candidate.relation.instance.compute(rows, imts, *np.zeros((4, len(imts), len(rows))))


def main() -> None:
    warnings.simplefilter("ignore")
    rng, row_count = np.random.default_rng(0), EVENT_COUNT * SITE_COUNT
    mag = np.repeat(np.linspace(4, 8, EVENT_COUNT).round(2), SITE_COUNT)
    flatfile = with_default_site_columns(
        build_scenarios(mag, rng.uniform(1, 300, row_count), vs30=rng.uniform(200, 1500, row_count))
    )
    rupture = slice_scenarios(flatfile, slice(-SITE_COUNT, None))
    load_candidates("BooreEtAl2014")
    print(f"{'pool':28} {'load':>6} {'flatfile':>9} {'OpenQuake':>9} {'rupture':>9} {'OpenQuake':>9}")
    for name in sys.argv[1:] or [name for name, pool in load_bundled_pools().items() if not pool.imt_types]:
        load_seconds, pool = measure_cpu_seconds(partial(load_candidates, name)), load_candidates(name)
        times = [
            measure_cpu_seconds(function, repeat_count)
            for scenarios, repeat_count in ((flatfile, 1), (rupture, 10))
            for function in (
                partial(evaluate_pool, pool, scenarios, IMTS, None),
                partial(call_openquake, pool, scenarios),
            )
        ]
        print(f"{name:28} {load_seconds:6.2f}", *(f"{seconds:9.4f}" for seconds in times))


if __name__ == "__main__":
    main()
