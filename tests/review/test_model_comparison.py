"""Two composites side by side."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from simulated_records import POOL

import seismocombo as sc

SAVED = Path(__file__).parents[1] / "model" / "saved"


@pytest.fixture(scope="module")
def models(small_records):
    """An old model of earthquakes 0 to 17, and a new one of 2 to 23 with another pool and recipe."""
    numbers = small_records["event_id"].str[1:].astype(int)
    return {
        "old": sc.combine(small_records[numbers < 18], POOL[:2]),
        "new": sc.combine(small_records[numbers.between(2, 23)], POOL[:3], sc.Recipe(max_regimes=1)),
    }


@pytest.fixture(scope="module")
def comparison(models, small_records):
    return sc.compare_models(models, small_records)


def relabel_component(model, component):
    """Return a model whose medians are those of `model`, converted to `component`."""
    return replace(model, equation=replace(model.equation, horizontal=component))


def test_the_ratios_and_sigmas_are_those_of_predict(models, comparison):
    rows = comparison.ratios.query("model == 'new' and imt == 'SA(1.0)'")
    scenarios = rows[["mag", "rjb", "vs30", "rake", "hypo_depth"]]
    old, new = (model.predict(scenarios).sel(imt="SA(1.0)") for model in models.values())
    assert rows["ratio"].to_numpy() == pytest.approx(np.exp(new["ln_median"] - old["ln_median"]))
    assert rows["sigma_mu"].to_numpy() == pytest.approx(new["sigma_mu"])
    assert not comparison.caveats


def test_the_differences_name_what_changed(comparison):
    values = comparison.differences.set_index(["item", "model"])["value"]
    assert values["max_regimes"].to_dict() == {"old": "3", "new": "1"}
    assert values[POOL[2], "old"] == "-"
    assert "component" not in set(comparison.differences["item"])
    changes = comparison.earthquakes.groupby("change")["event_id"].agg(list).to_dict()
    assert changes == {"added": [f"e{number:03d}" for number in range(18, 24)], "removed": ["e000", "e001"]}


def test_the_scores_are_on_earthquakes_that_no_model_has_seen(comparison):
    assert set(comparison.scores["events"]) == {6}
    assert set(comparison.scores["candidate"]) == {"old", "new"}


def test_a_model_equals_itself(models):
    same = sc.compare_models([models["old"]] * 2)
    assert (same.ratios["ratio"] == 1).all()
    assert same.differences.empty and same.earthquakes.empty and not same.stations["change"].any()


def test_another_component_is_converted_with_a_warning(models):
    with pytest.warns(UserWarning, match="RotD100"):
        converted = sc.compare_models([models["old"], relabel_component(models["old"], "RotD100")])
    assert converted.design["ratio"].to_numpy() == pytest.approx(1, abs=0.01)


def test_vertical_and_horizontal_models_are_not_compared(models):
    with raises_input_error("incomparable_components", component="vertical"):
        sc.compare_models([models["old"], relabel_component(models["old"], "vertical")])


def test_other_measures_are_named_in_a_warning(models, small_records):
    short, velocity = (
        sc.combine(small_records.assign(PGV=80 * small_records["PGA"])[:120], POOL[:1], sc.Recipe(imts=[imt]))
        for imt in ("PGA", "PGV")
    )
    with pytest.warns(UserWarning, match=r"SA\(0.2\) and SA\(1.0\)"):
        assert set(sc.compare_models([models["old"], short]).ratios["imt"]) == {"PGA"}
    with raises_input_error("no_common_imt"):
        sc.compare_models([models["old"], velocity])
    with raises_input_error("no_common_imt", imts="SA(1.0)"):
        sc.compare_models([models["old"], short], imts=["PGA", "SA(1.0)"])


def test_one_model_is_not_a_comparison(models):
    with raises_input_error("too_few_models"):
        sc.compare_models([models["old"]])


@pytest.mark.slow
def test_the_command_compares_files_of_earlier_formats(run_cli, tmp_path):
    hostile = tmp_path / "<b>$x{0}.json"
    hostile.write_bytes((SAVED / "format-2-nonergodic.json").read_bytes())
    code, _, notes = run_cli("compare", SAVED / "format-1.json", hostile, "-q", "-o", tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text()
    assert code == 0 and "Caution" in notes
    assert "<b>$x" not in page and "Site term of" in page and "does not list its earthquakes" in page
    assert pd.read_csv(tmp_path / "out" / "ratios.csv")["model"].nunique() == 2
