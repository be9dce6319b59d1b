"""Vertical motion from a horizontal model and a V/H model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from engine_calls import IMTS, OUTPUT_NAMES, evaluate_in_engine
from hazard_jobs import CRUST, build_tree_xml
from hazard_scenarios import draw_scenarios
from simulated_verticals import RATIO_POOL, simulate_verticals
from soil_convolution import build_soil_table

import seismocombo as sc
from seismocombo.candidates import import_hazardlib
from seismocombo.exporting.engine_patches.patch import Scope
from seismocombo.exporting.engine_patches.registry import apply_patches
from seismocombo.model.conversions.damping import compute_damping_ratio
from seismocombo.model.conversions.vertical import TYPICAL_CORRELATIONS

pytestmark = pytest.mark.slow

CORRELATIONS = (0.3, -0.8, -0.1)
SCENARIO = {"mag": 6.0, "rrup": 20.0, "vs30": 400, "imts": "SA(0.2)"}


@pytest.fixture(scope="module")
def table():
    return simulate_verticals(CORRELATIONS, events=100, stations=120)


@pytest.fixture(scope="module")
def models(table):
    """The horizontal model and the V/H model of `table`."""
    ratios = sc.read_flatfile(table, component="V/H")
    return sc.combine(table, ["BooreEtAl2014", "AkkarEtAlRjb2014"]), sc.combine(ratios, RATIO_POOL)


def test_the_planted_correlations_are_recovered_and_saved(models, tmp_path):
    models[1].save(tmp_path / "ratio.json")
    correlations = sc.Composite.load(tmp_path / "ratio.json").equation.horizontal_correlations
    assert list(correlations) == ["PGA", "SA(0.2)", "SA(1.0)"]
    # About twice the standard error of each, and for the first its shrinkage.
    assert (np.abs(np.subtract(correlations["PGA"], CORRELATIONS)) < [0.3, 0.1, 0.06]).all()
    assert not models[0].equation.horizontal_correlations


def test_the_horizontals_survive_ingest(table, tmp_path):
    sc.read_flatfile(table, component="V/H").to_csv(tmp_path / "ratios.csv", index=False)
    assert sc.read_flatfile(tmp_path / "ratios.csv")["denominator[PGA]"].tolist() == pytest.approx(
        table["PGA"].tolist()
    )


def test_new_vertical_records_have_standard_residuals(models):
    new = simulate_verticals(CORRELATIONS, events=300, stations=400, seed=7)
    predicted = models[0].predict(new, imts="SA(1.0)", vertical_ratio=models[1])
    z = (np.log(new["SA(1.0)_vertical"]) - predicted.ln_median[:, 0]) / predicted.sigma[:, 0].to_numpy()
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.12)
    assert predicted.attrs["component"] == "vertical"


@pytest.mark.parametrize("is_recorded", [True, False])
def test_each_part_of_the_variance_has_its_correlation(models, is_recorded):
    model, ratio_model = models
    correlations = (
        ratio_model.equation.horizontal_correlations["SA(0.2)"] if is_recorded else TYPICAL_CORRELATIONS
    )
    if not is_recorded:
        ratio_model = replace(ratio_model, equation=replace(ratio_model.equation, horizontal_correlations={}))
    horizontal, ratio = model.predict(**SCENARIO), ratio_model.predict(**SCENARIO)
    vertical = model.predict(vertical_ratio=ratio_model, **SCENARIO)
    assert vertical.ln_median.item() == pytest.approx((horizontal.ln_median + ratio.ln_median).item())
    for name, rho in zip(("tau", "phi_s2s", "phi_ss", "sigma_mu"), (*correlations, 0), strict=True):
        variance = horizontal[name] ** 2 + ratio[name] ** 2 + 2 * rho * horizontal[name] * ratio[name]
        assert vertical[name].item() ** 2 == pytest.approx(variance.item())


def test_damping_takes_the_vertical_coefficients(models):
    reference, damped = (
        models[0].predict(vertical_ratio=models[1], damping=damping, **SCENARIO) for damping in (0.05, 0.02)
    )
    ratio = compute_damping_ratio(0.02, {"mag": 6.0, "rrup": 20.0}, ["SA(0.2)"], is_vertical=True)
    assert (damped.ln_median - reference.ln_median).item() == pytest.approx(ratio.ln_median.item())


def test_station_terms_of_both_models_predict_the_vertical_better(models, table):
    residuals = [
        np.log(table["PGA_vertical"])
        - models[0]
        .predict(table, imts="PGA", vertical_ratio=models[1], station_terms=has_terms)
        .ln_median[:, 0]
        for has_terms in (False, True)
    ]
    station_means = [values.groupby(table["station_id"]).mean().std() for values in residuals]
    assert station_means[1] < 0.5 * station_means[0]


def test_a_horizontal_resonance_reaches_the_vertical_only_in_part(models):
    site = pd.DataFrame({"imt": ["SA(0.2)"], "amplification": 1.5, "sigma_ln": 0.1, "reference_vs30": 760})
    low, high = (
        models[0].predict(
            vertical_ratio=models[1], amplification=site.assign(amplification=factor), **SCENARIO
        )
        for factor in (1.5, 3.0)
    )
    # The planted regression of the vertical site term on the horizontal one is 1 - 0.8 * 0.3 / 0.4.
    assert (high.ln_median - low.ln_median).item() / np.log(2) == pytest.approx(0.4, abs=0.15)


def read_gsims(directory):
    """Construct the GMPEs of the tree in `directory`."""
    apply_patches(Scope.REGISTERED)
    tree = import_hazardlib().gsim_lt.GsimLogicTree(str(directory / "gmpe_logic_tree.xml"))
    return [branch.gsim for branch in tree.branches]


@pytest.mark.parametrize("options", [{}, {"damping": 0.02, "amplification": build_soil_table()}])
def test_the_class_equals_predict(models, tmp_path, options):
    model, ratio_model = models
    gsims = read_gsims(sc.export(model, tmp_path, vertical_ratio=ratio_model, **options))
    scenarios = draw_scenarios(
        replace(model, equation=replace(model.equation, vertical_ratio=ratio_model.equation)), 9
    )
    expected = model.predict(scenarios, imts=IMTS, vertical_ratio=ratio_model, **options)
    central = evaluate_in_engine(gsims, scenarios).transpose(1, 0, 3, 2)[len(gsims) // 2]
    assert central == pytest.approx(expected[OUTPUT_NAMES].to_dataarray().to_numpy(), abs=1e-6)
    assert gsims[0].DEFINED_FOR_INTENSITY_MEASURE_COMPONENT.name == "VERTICAL"


def test_the_other_branches_of_a_tree_become_vertical(models, tmp_path):
    (tree := tmp_path / "mine.xml").write_text(build_tree_xml({CRUST: [("BooreEtAl2014", 1.0)]}))
    directory = sc.export(models[0], tmp_path / "out", tree=tree, weight=0.5, vertical_ratio=models[1])
    converted, scenarios = read_gsims(directory)[0], draw_scenarios(models[1], 5)
    horizontal, vertical = (
        evaluate_in_engine([gsim], scenarios)[:, 0] for gsim in (converted.gmpe, converted)
    )
    ratio = models[1].predict(scenarios, imts=IMTS)
    assert vertical[0] - horizontal[0] == pytest.approx(ratio.ln_median.to_numpy().T)
    assert (vertical[1] < np.hypot(horizontal[1], np.hypot(ratio.sigma, ratio.sigma_mu).to_numpy().T)).all()


def test_models_in_the_wrong_roles_are_rejected(models, tmp_path):
    model, ratio_model = models
    with raises_input_error("not_a_vertical_ratio"):
        ratio_model.predict(vertical_ratio=model, **SCENARIO)
    with raises_input_error("vertical_ratio_of_vertical"):
        ratio_model.predict(vertical_ratio=ratio_model, **SCENARIO)
    with raises_input_error("unconvertible_component"):
        sc.export(model, tmp_path, vertical_ratio=ratio_model, component="RotD100")
    shorter = replace(ratio_model, equation=replace(ratio_model.equation, imts=("PGA", "SA(0.3)", "SA(1.0)")))
    with raises_input_error("vertical_ratio_incomplete", missing="SA(0.2)"):
        model.predict(vertical_ratio=shorter, **SCENARIO)


@pytest.mark.parametrize("row_count", [1, 4, 15])
def test_few_horizontals_leave_the_correlations_near_the_typical_ones(table, row_count):
    ratios = sc.read_flatfile(table.head(150).drop(columns="station_id"), component="V/H")
    ratios.loc[ratios.index[row_count:], "denominator[PGA]"] = np.nan
    model = sc.combine(ratios, RATIO_POOL[0], sc.Recipe(imts=["PGA"]))
    assert model.equation.horizontal_correlations["PGA"] == pytest.approx(TYPICAL_CORRELATIONS, abs=0.25)
