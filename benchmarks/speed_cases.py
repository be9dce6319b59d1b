"""The cases that speed.py times through the Python interface. Each result row is printed as a JSON line."""

import json
import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from speed import IMTS, POOL, get_peak_megabytes

import seismocombo as sc
from seismocombo.candidates import evaluate_pool, import_hazardlib
from seismocombo.core.columns import COORDINATES, FLAGS, PREDICTORS
from seismocombo.exporting.writers.export import FORMATS
from seismocombo.model.scenarios import extract_arrays
from seismocombo.records import complete_scenarios

RECIPE = sc.Recipe(imts=IMTS, nonergodic=False)
ITALY = Path(__file__).resolve().parents[2] / "shared" / "benchmark" / "italy.csv.gz"
FEW_IMTS = ["PGA", "SA(0.2)", "SA(1.0)"]


def time_call(function, repeat_count=1):
    """Return the timing of the fastest of `repeat_count` calls to `function`, and the peak memory so far."""
    runs = []
    for _ in range(repeat_count):
        start, cpu_start = time.perf_counter(), time.process_time()
        function()
        runs.append((time.perf_counter() - start, time.process_time() - cpu_start))
    seconds, cpu = min(runs)
    return {
        "seconds": seconds,
        "cpu": cpu,
        "peak": get_peak_megabytes(resource.getrusage(resource.RUSAGE_SELF)),
    }


def build_baseline_evaluator(names, table, imts, rows_per_call):
    """Build a function that only calls `compute` of each of the OpenQuake models `names` on `table`."""
    from openquake.hazardlib import imt, valid

    gsims, engine_imts = [valid.gsim(name) for name in names], [imt.from_string(name) for name in imts]
    context = table[[*PREDICTORS, *FLAGS]].assign(sids=np.arange(len(table))).to_records(index=False)

    def evaluate():
        for start in range(0, len(context), rows_per_call):
            rows = context[start : start + rows_per_call]
            for gsim in gsims:
                gsim.compute(rows.copy(), engine_imts, *np.zeros((4, len(engine_imts), len(rows))))

    return evaluate


def sample_hundred_records(records):
    return records.sample(100, random_state=0)


def replicate_tenfold(records):
    """Concatenate ten copies of `records`, with distinct ids and perturbed magnitudes and intensities."""
    generator = np.random.default_rng(0)
    copies = []
    for index in range(10):
        copy = records.assign(**{name: records[name] + f"/{index}" for name in ("event_id", "station_id")})
        copy["mag"] += 0.003 * index
        # Separate the copies in time and location, or reading would deduplicate their earthquakes.
        copy["event_time"] += pd.Timedelta(days=400 * index)
        copy[["lon", "hypo_lon"]] += 10.0 * index
        copy[IMTS] = copy[IMTS].mul(np.exp(generator.normal(0, 0.1, len(copy))), axis=0)
        copies.append(copy)
    return pd.concat(copies, ignore_index=True)


def generate_models(records, directory):
    """Yield (size, model, records) for a fit to 100 of `records`, then for the build in `directory`."""
    subset, recipe = sample_hundred_records(records), sc.Recipe(imts=FEW_IMTS)
    yield "small", sc.combine(subset, POOL, recipe).with_validation(sc.validate(subset, POOL, recipe)), subset
    yield "large", sc.Composite.load(directory / "build" / "model.json"), records


def build_synthetic_hazard():
    """Build synthetic tables of hazard curves and spectra at one site, for timing their plots."""
    trees = ["composite", "original"]
    curves = pd.MultiIndex.from_product(
        [trees, FEW_IMTS, np.geomspace(0.005, 3, 25)], names=["tree", "imt", "level"]
    )
    spectra = pd.MultiIndex.from_product(
        [trees, [0.1, 0.02], np.geomspace(0.01, 10, 21)], names=["tree", "poe", "period"]
    )
    return [
        curves.to_frame(index=False).eval("poe = 1 / (1 + (level / 0.02) ** 2)"),
        spectra.to_frame(index=False).eval("level = 0.05 / poe / (1 + period)"),
    ]


def time_baseline(records, _):
    yield (
        "F, the bare evaluation",
        time_call(build_baseline_evaluator(POOL, records, IMTS, len(records)), repeat_count=3),
    )


def time_first_and_best(name, function, target):
    """Time the first call to `function`, which also probes the candidates, and the best of three, like F."""
    yield f"{name}, first call", {**time_call(function), "target": target}
    yield f"{name}, best of three", {**time_call(function, repeat_count=3), "target": target}


def time_assess(records, _):
    yield from time_first_and_best("assess", partial(sc.assess, records, POOL, IMTS), 2.5)


def time_combine(records, _):
    yield from time_first_and_best("combine", partial(sc.combine, records, POOL, RECIPE), 6)


def time_small(records, _):
    function = partial(sc.combine, sample_hundred_records(records), POOL, RECIPE.changed(imts=["PGA"]))
    yield from time_first_and_best("combine, 100 records x 1", function, 0.3)


def time_predict(records, directory):
    """Time `predict` at three sizes, against evaluating the model's candidates directly."""
    model = sc.Composite.load(directory / "build" / "model.json")
    names = [candidate.name for candidate in model.pool]
    for count, imts in [(1000, IMTS), (100_000, IMTS), (1_000_000, FEW_IMTS)]:
        table = records[[*PREDICTORS, *FLAGS]].sample(count, replace=True, random_state=0)
        repeat_count = 5 if count < len(records) else 1
        row = time_call(partial(model.predict, table, imts=imts), repeat_count)
        reference = [
            "its candidates",
            time_call(build_baseline_evaluator(names, table, imts, len(records)), repeat_count),
        ]
        yield (
            f"predict, {count:,} scenarios x {len(imts)} measures",
            {**row, "reference": reference, "target": 1.3},
        )


def time_nonergodic(records, _):
    """Time non-ergodic fits. The Italian table is not distributed, so it is skipped if absent."""
    combine_subset = partial(sc.combine, sample_hundred_records(records), POOL, sc.Recipe(imts=["PGA"]))
    yield from time_first_and_best("non-ergodic, 100 records x 1", combine_subset, None)
    if ITALY.exists():
        function = partial(sc.combine, sc.read_flatfile(ITALY), POOL, sc.Recipe(imts=["PGA"]))
        yield from time_first_and_best("non-ergodic, Italy x 1", function, 1)


def simulate_large_network(events=2000, stations=5000, per_event=100):
    """Simulate a network 1,000 km wide, recording each earthquake at `per_event` of the nearer stations."""
    rng = np.random.default_rng(0)
    sources, sites = (rng.uniform([10, 38], [22, 47], (count, 2)) for count in (events, stations))
    nearest = KDTree(sites).query(sources, 4 * per_event)[1]
    event = np.repeat(np.arange(events), per_event)
    station = np.concatenate(
        [rng.choice(station_indices, per_event, replace=False) for station_indices in nearest]
    )

    def draw_terms(coordinates, sd):
        waves = np.cos(coordinates @ rng.normal(0, 2, (2, 20)) + rng.uniform(0, 7, 20)).sum(axis=1)
        return rng.normal(0, 0.3, len(coordinates)) + sd * waves / 10**0.5

    table = pd.DataFrame(np.hstack([sources[event], sites[station]]), columns=COORDINATES).assign(
        event_id=event,
        station_id=station,
        mag=(3.8 + rng.exponential(0.6, events)).clip(max=7.2)[event],
        hypo_depth=rng.uniform(4, 18, events)[event],
        vs30=np.exp(rng.uniform(5.4, 7, stations))[station],
        PGA=0.01,
    )
    table = sc.read_flatfile(table)
    median = evaluate_pool(
        sc.load_candidates(POOL[1]), extract_arrays(table, [*PREDICTORS, *FLAGS]), ["PGA"], None
    )
    scatter = (
        draw_terms(sources, 0.15)[event] + draw_terms(sites, 0.25)[station] + rng.normal(0, 0.35, len(event))
    )
    return table.assign(PGA=np.exp(median.ln_median[0, 0] + scatter[table.index]))


def time_network(*_):
    function = partial(sc.combine, simulate_large_network(), POOL, sc.Recipe(imts=["PGA"]))
    yield "non-ergodic, 200,000 records x 1", {**time_call(function), "target": 100, "max_megabytes": 8000}


def time_pairs(records, directory):
    """Time predictions for 1,000 sources by 1,000 sites, as in hazard, then for a million distinct pairs."""
    model, rng = sc.Composite.load(directory / "build" / "model.json"), np.random.default_rng(0)
    for name, count, target in (("1,000 x 1,000 pairs", 1000, 2), ("a million distinct pairs", 1_000_000, 4)):
        source, site = np.indices((1000, 1000)).reshape(2, -1) if count == 1000 else [np.arange(count)] * 2
        sources, sites = (rng.normal([-117.6, 35.7], sd, (count, 2)) for sd in (0.3, 0.8))
        table = pd.DataFrame(np.hstack([sources[source], sites[site]]), columns=COORDINATES)
        table = table.assign(mag=rng.uniform(5, 7.5, count)[source], vs30=rng.uniform(200, 900, count)[site])
        table = complete_scenarios(table, PREDICTORS)[[*PREDICTORS, *COORDINATES]]
        for imts in (FEW_IMTS[:1], FEW_IMTS):
            reference = ["ergodic", time_call(partial(model.predict, table, imts=imts))]
            row = time_call(partial(model.predict, table, imts=imts, nonergodic=True))
            yield f"predict, {name} x {len(imts)}", {**row, "reference": reference, "target": target}


def time_tenfold(records, _):
    replicated = replicate_tenfold(records)
    for function, arguments in [(sc.assess, (POOL, IMTS)), (sc.combine, (POOL, RECIPE))]:
        reference = [function.__name__, time_call(partial(function, records, *arguments))]
        row = time_call(partial(function, replicated, *arguments))
        yield (
            f"{function.__name__}, ten times the data",
            {**row, "reference": reference, "target": 12, "max_megabytes": 6000},
        )


def time_validate(records, _):
    yield (
        "validate, 100 records and one measure",
        time_call(partial(sc.validate, sample_hundred_records(records), POOL, RECIPE.changed(imts=["PGA"]))),
    )
    for jobs in (1, 2):
        yield f"validate, jobs={jobs}", time_call(partial(sc.validate, records, POOL, RECIPE, jobs=jobs))


def time_published(records, _):
    combine_subset = partial(
        sc.combine, sample_hundred_records(records), POOL, RECIPE.changed(method="published", imts=["PGA"])
    )
    yield "published recipe, 100 records and one measure", time_call(combine_subset)
    yield (
        "published recipe",
        time_call(partial(sc.combine, records, POOL, RECIPE.changed(method="published"))),
    )


def time_exports(records, directory):
    for size, model, _ in generate_models(records, directory):
        for to in FORMATS:
            yield (
                f"export to {to}, {size}",
                time_call(partial(sc.export, model, directory / f"{to}-{size}", to=to)),
            )


def time_plots(records, directory):
    """Time every figure and the report, for a small and a large model."""
    from seismocombo.report.figure_catalog import FigureCatalog

    def draw_figure(name, inputs):
        sc.plot.save(FigureCatalog(**inputs).draw(name), directory / "figure.png")

    def time_figures(size, **inputs):
        for name in FigureCatalog(**inputs).available_figures:
            yield f"plot {name}, {size}", time_call(partial(draw_figure, name, inputs))

    for table in build_synthetic_hazard():
        yield from time_figures("one site", hazard=table)
    for size, model, table in generate_models(records, directory):
        yield from time_figures(size, model=model, records=table)
        yield (
            f"report, {size}",
            time_call(partial(sc.write_report, model, directory / "report.html", records=table)),
        )


def main(case, directory):
    """Run `time_<case>` on the Ridgecrest records, with `directory` for its files."""
    import_hazardlib()
    # These names are imported lazily. Load them now, because only the build's row should include import time.
    for name in ("assess", "combine", "validate", "export"):
        getattr(sc, name)
    for label, row in globals()[f"time_{case}"](sc.read_flatfile("ridgecrest"), Path(directory)):
        print(json.dumps({"work": label, **row}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
