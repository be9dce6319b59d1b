"""The OpenQuake class, called as the engine calls it."""

import pickle
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from assertions import raises_input_error
from engine_calls import IMTS, OUTPUT_NAMES, evaluate_in_engine
from hazard_scenarios import draw_scenarios

import seismocombo as sc
from seismocombo.model.equation import Equation


def test_the_class_reproduces_predict(small_model, export_branches):
    table = draw_scenarios(small_model)
    expected = small_model.predict(table, imts=IMTS)
    low, central, high = evaluate_in_engine(export_branches(small_model), table).transpose(1, 0, 3, 2)
    for values, name in zip(central, OUTPUT_NAMES, strict=True):
        assert np.abs(values - expected[name].to_numpy()).max() < 1e-6
    assert (high[0] - low[0]) / 2 == pytest.approx(1.644854 * expected["sigma_mu"].to_numpy(), abs=1e-6)
    assert (high[1:] == central[1:]).all()


def test_the_tree_keeps_the_uncertainty_of_median_and_sigma(small_model, read_tree, tmp_path):
    tree = read_tree(sc.export(small_model, tmp_path, branches=5, sigma_spread=0.1))
    table = draw_scenarios(small_model, 5)
    expected = small_model.predict(table, imts=IMTS).transpose()
    weights = [branch.weight["weight"] for branch in tree.branches]
    median, sigma, tau, phi = evaluate_in_engine([branch.gsim for branch in tree.branches], table)
    mean = np.average(median, 0, weights)
    assert len(weights) == 15
    assert not tree.has_imt_weights()
    assert mean == pytest.approx(expected["ln_median"].to_numpy())
    assert np.average((median - mean) ** 2, 0, weights) == pytest.approx(expected["sigma_mu"].to_numpy() ** 2)
    assert np.average(sigma**2, 0, weights) == pytest.approx(expected["sigma"].to_numpy() ** 2)
    assert np.hypot(tau, phi) == pytest.approx(sigma)


def test_a_station_gets_its_term_and_single_station_sigma(small_model, small_records, export_branches):
    station, vs30 = small_records.loc[0, ["station_id", "vs30"]]
    table = draw_scenarios(small_model, 20, vs30=vs30)
    expected = small_model.predict(table, imts=IMTS, station_id=station, station_terms=True)
    gsims = export_branches(small_model, station=station)
    _, central, high = evaluate_in_engine(gsims, table).transpose(1, 0, 3, 2)
    assert central == pytest.approx(expected[OUTPUT_NAMES].to_dataarray().to_numpy(), abs=1e-6)
    assert high[0] - central[0] == pytest.approx(1.644854 * expected["sigma_mu"].to_numpy(), abs=1e-6)
    assert (central[1] < small_model.predict(table, imts=IMTS)["sigma"]).all()
    with raises_input_error("station_vs30_mismatch", station_vs30=pytest.approx(vs30)):
        evaluate_in_engine(gsims, table.assign(vs30=vs30 * 1.2))


def test_an_unknown_basin_depth_is_estimated_as_predict_does(small_model, export_branches):
    gsims, table = export_branches(small_model, branches=1), draw_scenarios(small_model, 20)
    assert "z1pt0" in gsims[0].REQUIRES_SITES_PARAMETERS
    predicted = small_model.predict(table.drop(columns="z1pt0"), imts=IMTS).ln_median.T.to_numpy()
    assert evaluate_in_engine(gsims, table.assign(z1pt0=-999.0))[0, 0] == pytest.approx(predicted)
    assert evaluate_in_engine(gsims, table.assign(z1pt0=900.0)) != pytest.approx(
        evaluate_in_engine(gsims, table)
    )


def test_branches_share_one_evaluation_but_never_a_stale_one(small_model, export_branches, monkeypatch):
    gsims, table = export_branches(small_model), draw_scenarios(small_model, 7)
    calls, evaluate = [], Equation.evaluate
    monkeypatch.setattr(Equation, "evaluate", lambda *arguments: calls.append(1) or evaluate(*arguments))
    first_values = evaluate_in_engine(gsims, table, split_by_mag=False)
    assert len(calls) == 1
    assert (
        evaluate_in_engine(gsims, table.assign(vs30=123.0), split_by_mag=False)[0] != first_values[0]
    ).all()
    assert evaluate_in_engine(gsims, table, ["SA(1.0)"], False)[:, :, 0] == pytest.approx(
        first_values[:, :, 3]
    )


def test_pickled_branches_share_one_model_and_need_no_file(small_model, export_branches, tmp_path):
    gsims, table = export_branches(small_model, branches=5), draw_scenarios(small_model, 5)
    pickled = pickle.dumps(gsims)
    shutil.rmtree(tmp_path / "out")
    assert len(pickled) < 1.1 * len(pickle.dumps(gsims[0]))
    assert (evaluate_in_engine(pickle.loads(pickled), table) == evaluate_in_engine(gsims, table)).all()


@pytest.mark.parametrize("imt", ["PGV", "SA(2.0)", "SA(0.1)", "AvgSA(0.5)"])
def test_a_measure_that_is_not_covered_is_rejected(small_model, export_branches, imt):
    with raises_input_error("imt_not_covered", imt=imt):
        evaluate_in_engine(export_branches(small_model), draw_scenarios(small_model, 2), [imt])


def test_a_missing_vs30_is_rejected_and_an_out_of_range_magnitude_is_flagged(small_model, export_branches):
    gsims, table = export_branches(small_model), draw_scenarios(small_model, 2)
    with raises_input_error("missing_job_predictor", column="vs30"):
        evaluate_in_engine(gsims, table.assign(vs30=np.nan))
    with pytest.warns(UserWarning, match="checked for M 4 to 8.5"):
        evaluate_in_engine(gsims, table.assign(mag=8.9))


def test_a_relation_runs_only_when_its_file_is_named(own_relation, export_branches, monkeypatch, tmp_path):
    model, model_path, relation = own_relation
    with pytest.raises(ValueError, match=r"local.*SEISMOCOMBO_RELATIONS"):
        export_branches(model)
    from seismocombo.exporting.gsim import SeismoComboGMPE

    with raises_input_error("relations_not_loaded", variable="SEISMOCOMBO_RELATIONS"):
        SeismoComboGMPE(model_file=str(model_path))
    assert not list(tmp_path.rglob("*.py"))
    assert "SEISMOCOMBO_RELATIONS" in (tmp_path / "out" / "README.txt").read_text()
    monkeypatch.setenv("SEISMOCOMBO_RELATIONS", str(relation))
    table = draw_scenarios(model, 5)
    values = evaluate_in_engine(export_branches(model, branches=1), table)[0, 0].T
    assert values == pytest.approx(model.predict(table, imts=IMTS)["ln_median"].to_numpy(), abs=1e-6)


def test_prefetched_contexts_take_one_evaluation(small_model, export_branches, monkeypatch):
    gsims, table = export_branches(small_model), draw_scenarios(small_model, 9)
    from seismocombo.exporting.gsim import prefetch_predictions

    parts = [table.iloc[:2], table.iloc[2:3], table.iloc[3:]]
    expected = [evaluate_in_engine(gsims, part, split_by_mag=False) for part in parts]
    calls, evaluate = [], Equation.evaluate
    monkeypatch.setattr(Equation, "evaluate", lambda *arguments: calls.append(1) or evaluate(*arguments))
    prefetch_predictions(gsims, parts, [SimpleNamespace(string=imt) for imt in IMTS])
    for part, values in zip(parts, expected, strict=True):
        assert evaluate_in_engine(gsims, part, split_by_mag=False) == pytest.approx(values, abs=1e-12)
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"sigma": "own"}, "unknown_sigma"),
        ({"slopes": [1.0, 0.0]}, "invalid_slope_count"),
        ({"reference_vs30": 760}, "inconsistent_amplification"),
        ({"sample": 1, "samples": 2}, "invalid_sample"),
    ],
)
def test_inconsistent_branch_arguments_are_rejected(registered_hazardlib, model_file, arguments, code):
    with raises_input_error(code):
        registered_hazardlib.gsim.base.registry["SeismoComboGMPE"](model_file=str(model_file), **arguments)
