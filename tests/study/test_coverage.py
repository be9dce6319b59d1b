"""The magnitudes and distances that a model covers."""

import numpy as np
import pandas as pd
import pytest
from simulated_records import POOL, simulate_small_earthquakes

import seismocombo as sc
from seismocombo.screening.preparation import prepare_study
from seismocombo.study.coverage import Coverage, compute_coverage
from seismocombo.study.scenario_grid import find_pool_tectonic_region


@pytest.mark.parametrize(
    ("pool", "mag", "rjb", "magnitudes", "max_distance"),
    [
        ("induced", (0.1, 2.7), 20, (0, 6), 50),
        ("induced", (3.2, 6.3), 84, (2.5, 6.5), 90),
        ("ConvertitoEtAl2012Geysers", (1.2, 3), 20, (1, 6), 40),
        ("active-crust", (-0.8, 2.7), 20, (-1, 8.5), 500),
        ("active-crust", (5, 7), 200, (4, 8.5), 500),
        ("BindiEtAl2011", (5, 6), 100, (4, 8.5), 500),
        ("BooreEtAl2014", (5, 7), 612, (3, 8.5), 620),
        ("ParkerEtAl2020SInter", (6, 9.1), 300, (4, 9.5), 1000),
    ],
)
def test_coverage_spans_the_records_and_the_pool(pool, mag, rjb, magnitudes, max_distance):
    pool, records = sc.load_candidates(pool), pd.DataFrame({"mag": mag, "rjb": [1, rjb]})
    coverage = compute_coverage(records, pool, find_pool_tectonic_region(pool), None, None)
    assert coverage == Coverage(magnitudes, (0, max_distance))


@pytest.mark.parametrize(("magnitudes", "distances"), [((-0.3, 4.6), (0, 30)), ((6.9, 7.0), (700, 1200))])
def test_stated_ranges_override_the_coverage_and_the_grid_spans_them(magnitudes, distances):
    grid = prepare_study(
        simulate_small_earthquakes(), "induced", magnitudes=magnitudes, distances=distances
    ).grid
    assert grid.coverage == Coverage(magnitudes, distances)
    assert (grid.scenarios["mag"].min(), grid.scenarios["mag"].max()) == magnitudes
    assert grid.scenarios["rjb"].max() >= distances[1]
    assert len(grid.comparison_indices) > 100


def test_one_small_distant_record_does_not_change_the_comparison_scenarios(small_records):
    records = small_records[["event_id", "mag", "hypo_depth", "rjb", "vs30", "PGA"]]
    wider = pd.concat([records, records[:1].assign(event_id="small", mag=3.1, rjb=700.0, PGA=1e-7)])
    before, after = (prepare_study(table, POOL) for table in (records, wider))
    assert after.grid.coverage == Coverage((3, 8.5), (0, 700))
    np.testing.assert_array_equal(
        *(study.grid_values.ln_median[:, :, study.grid.comparison_indices] for study in (before, after))
    )


@pytest.mark.parametrize(
    "option",
    [
        {"magnitudes": [5, 2]},
        {"magnitudes": [3, 3]},
        {"magnitudes": [0, 12]},
        {"magnitudes": 5},
        {"magnitudes": [1, 2, 3]},
        {"distances": [-1, 50]},
        {"distances": [0, float("inf")]},
    ],
)
def test_a_recipe_rejects_an_invalid_range(option):
    with pytest.raises(sc.InputError) as raised:
        sc.Recipe(**option)
    assert raised.value.code in ("invalid_option", "invalid_option_range")
    assert raised.value.values["option"].partition(".")[0] == next(iter(option))


def test_a_model_keeps_its_recipes_ranges_in_its_file_and_its_export(tmp_path):
    recipe = sc.Recipe(magnitudes=[1, 5.2], distances=[0, 30])
    sc.combine(simulate_small_earthquakes(), "induced", recipe).save(tmp_path / "model.json")
    model = sc.Composite.load(tmp_path / "model.json")
    assert (model.equation.magnitude_range, model.equation.distance_range) == ((1, 5.2), (0, 30))
    sc.export(model, tmp_path / "out")
    assert "M 1 to 5.2 at 0 to 30 km" in next((tmp_path / "out").glob("*.txt")).read_text()
