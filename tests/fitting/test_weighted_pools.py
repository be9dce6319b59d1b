"""Composites of pools that are logic trees keep the tree's mean and spread."""

import numpy as np
import pandas as pd
import pytest
from engine_calls import evaluate_in_engine
from simulated_records import simulate_records

import seismocombo as sc
from seismocombo.candidates import evaluate_pool, import_hazardlib
from seismocombo.core.columns import FLAGS, PREDICTORS, ROTD50
from seismocombo.records import complete_scenarios
from seismocombo.validation import fold

IMTS = ["PGA", "SA(1.0)"]
TREES = ["nga-east", "eshm20-crust", "eshm20-craton", "eshm20-interface", "eshm20-inslab"]


def compute_tree_moments(pool):
    """Return scenarios far above the records, and `pool`'s mean and spread (scenario, imt) there."""
    table = pd.DataFrame({"mag": [7.5, 8.0, 7.5], "rjb": [20.0, 10, 250], "vs30": 760.0, "hypo_depth": 30.0})
    table = complete_scenarios(table, [*PREDICTORS, *FLAGS], pool[0].tectonic_region)
    table = table.assign(xvf=100.0, region=0.0)
    medians = evaluate_pool(pool, {name: table[name].to_numpy() for name in table}, IMTS, ROTD50).ln_median
    weights = np.array([[branch.interpolate_prior_weight(imt) for branch in pool] for imt in IMTS])
    weights /= weights.sum(axis=1, keepdims=True)
    mean = np.einsum("ib,ibs->is", weights, medians)
    return table, mean.T, np.sqrt(np.einsum("ib,ibs->si", weights, (medians - mean[:, None]) ** 2))


@pytest.fixture(scope="module")
def records():
    table = simulate_records(events=20, magnitudes=(4.0, 5.5), distances=(10.0, 150.0))
    return table[["event_id", "station_id", "mag", "rjb", "vs30", *IMTS]].assign(hypo_depth=30.0, xvf=100.0)


@pytest.mark.slow
@pytest.mark.parametrize("name", TREES)
def test_the_unadjusted_composite_is_the_tree(records, name):
    pool = sc.load_candidates(name)
    table, mean, spread = compute_tree_moments(pool)
    predicted = sc.combine(records, pool, sc.Recipe(adjust=False)).predict(table)
    np.testing.assert_allclose(predicted["ln_median"], mean, atol=1e-9)
    np.testing.assert_allclose(predicted["sigma_mu"], spread, rtol=0.01)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TREES)
def test_a_fitted_composite_keeps_the_spread_far_from_the_records_also_in_the_engine(records, name, tmp_path):
    pool = sc.load_candidates(name)
    table, _, spread = compute_tree_moments(pool)
    sc.combine(records, pool).save(tmp_path / "model.json")
    model = sc.Composite.load(tmp_path / "model.json")
    predicted = model.predict(table)
    assert model.choice["kept"].all()
    assert (predicted["sigma_mu"] > 0.98 * spread).all()

    sc.export(model, tmp_path / "out")
    tree = import_hazardlib().gsim_lt.GsimLogicTree(str(tmp_path / "out" / "gmpe_logic_tree.xml"))
    medians = evaluate_in_engine([branch.gsim for branch in tree.branches], table, IMTS)[0]
    weights = [branch.weight["default"] for branch in tree.branches]
    np.testing.assert_allclose(
        np.average(medians, axis=0, weights=weights).T, predicted["ln_median"], atol=1e-4
    )


def test_bayesian_baseline_uses_the_tree_weights_at_each_imt(records, monkeypatch):
    pool, passed_weights, fit_baselines = sc.load_candidates("nga-east"), [], fold.fit_baselines
    monkeypatch.setattr(
        fold,
        "fit_baselines",
        lambda *arguments: passed_weights.append(tuple(arguments[4])) or fit_baselines(*arguments),
    )
    sc.validate(records, pool, sc.Recipe(adjust=False, imts=IMTS))
    assert set(passed_weights) == {
        tuple(branch.interpolate_prior_weight(imt) for branch in pool) for imt in IMTS
    }
