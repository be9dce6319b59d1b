"""Predictions in another horizontal component."""

import numpy as np
import pytest
from simulated_records import simulate_records

import seismocombo as sc
from seismocombo.core.history import strip_history
from seismocombo.model.conversions.horizontal import compute_component_ratio

SCENARIO = {"mag": 6.5, "rjb": 10, "vs30": 400, "imts": ["PGA", "SA(0.2)", "SA(0.5)", "SA(1.0)"]}
# Shahi and Baker (2014), table 1.
PUBLISHED_RATIOS = np.array([1.192, 1.206, 1.229, 1.241])


def compute_ratios(model):
    converted = model.predict(component="RotD100", **SCENARIO)
    return np.exp(converted.ln_median - model.predict(**SCENARIO).ln_median)[0].to_numpy()


def test_without_records_of_both_the_published_ratio_and_scatter_apply(small_model):
    assert compute_ratios(small_model) == pytest.approx(PUBLISHED_RATIOS, abs=1e-3)
    reference, converted = (
        small_model.predict(**SCENARIO),
        small_model.predict(component="RotD100", **SCENARIO),
    )
    assert converted.phi.to_numpy() == pytest.approx(np.hypot(reference.phi, 0.08).to_numpy())
    assert converted.tau.to_numpy() == pytest.approx(np.hypot(reference.tau, 0.01).to_numpy())
    assert converted.attrs["component"] == "RotD100"


@pytest.mark.parametrize(("pair_count", "low", "high"), [(450, 0.9, 1.0), (2, 0.03, 0.2)])
def test_the_ratio_of_the_records_counts_by_their_number(tmp_path, pair_count, low, high):
    table = strip_history(simulate_records(imts=("PGA", "SA(0.2)", "SA(1.0)"))).drop(columns="derived")
    for imt, ratio in zip(("PGA", "SA(0.2)", "SA(1.0)"), PUBLISHED_RATIOS[[0, 1, 3]], strict=True):
        table[f"{imt}_RotD100"] = table[imt].head(pair_count) * ratio * np.exp(0.1)
    sc.read_flatfile(table).to_csv(tmp_path / "records.csv", index=False)
    sc.combine(tmp_path / "records.csv", ["BooreEtAl2014"]).save(tmp_path / "model.json")
    weights = np.log(compute_ratios(sc.Composite.load(tmp_path / "model.json")) / PUBLISHED_RATIOS) / 0.1
    assert ((low < weights) & (weights < high)).all()


def test_impossible_ratios_are_ignored():
    table = strip_history(simulate_records(imts=("PGA",))).drop(columns="derived")
    model = sc.combine(table.assign(PGA_RotD100=table["PGA"] * 981), ["BooreEtAl2014"])
    assert model.equation.rotd100_ratios == {}


@pytest.mark.parametrize("component", ["RotD100", "larger", "random", "geometric_mean", "GMRotI50"])
def test_a_conversion_and_its_inverse_cancel(small_model, component):
    reference = {name: values.to_numpy().T for name, values in small_model.predict(**SCENARIO).items()}
    outputs, recorded = reference, {"SA(0.2)": 0.25}
    for source, target in (("RotD50", component), (component, "RotD50")):
        outputs = compute_component_ratio(source, target, SCENARIO["imts"], recorded).multiply(outputs)
    for name in ("ln_median", "sigma", "tau", "phi_ss"):
        assert outputs[name] == pytest.approx(reference[name])


def test_a_recorded_ratio_does_not_reach_measures_off_the_spectrum():
    ratio = compute_component_ratio("RotD50", "RotD100", ["PGV", "SA(3.0)"], {"SA(1.0)": 0.316})
    assert ratio.ln_median[:, 0] == pytest.approx([np.log(1.218), 0.321])
