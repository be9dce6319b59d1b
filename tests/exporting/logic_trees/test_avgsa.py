"""AvgSA, against the engine's own wrappers around the same branch."""

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from engine_calls import OUTPUT_NAMES, evaluate_in_engine
from hazard_jobs import CRUST, build_tree_xml
from hazard_scenarios import draw_scenarios

import seismocombo as sc
from seismocombo.candidates import import_hazardlib

PERIODS = [0.2, 0.35, 1.0]


def wrap_branch(wrapper, gsim, **arguments):
    return import_hazardlib().gsim.base.registry[wrapper](
        gmpe_name="SeismoComboGMPE", **gsim.kwargs, **arguments
    )


@pytest.mark.slow
@pytest.mark.parametrize("correlation", ["baker_jayaram", "akkar", "eshm20", "none"])
def test_an_average_over_given_periods_is_the_engines(small_model, export_branches, correlation):
    table = draw_scenarios(small_model, 20)
    unaveraged = export_branches(small_model)
    engine_wrapper = [
        wrap_branch("GenericGmpeAvgSA", member, avg_periods=np.array(PERIODS), corr_func=correlation)
        for member in unaveraged
    ]
    options = {"avg_periods": PERIODS, "correlation": correlation}
    actual = evaluate_in_engine(export_branches(small_model, **options), table, ["AvgSA"])
    assert actual[:2] == pytest.approx(evaluate_in_engine(engine_wrapper, table, ["AvgSA"])[:2], abs=1e-6)
    assert np.hypot(actual[2], actual[3]) == pytest.approx(actual[1])
    predicted = small_model.predict(table, imts=["PGA", "avgsa"], **options).sel(imt="AvgSA")
    assert actual[:, 1, 0] == pytest.approx(predicted[OUTPUT_NAMES].to_dataarray().to_numpy(), abs=1e-6)
    assert actual[0, 2, 0] - actual[0, 1, 0] == pytest.approx(
        1.644854 * predicted.sigma_mu.to_numpy(), abs=1e-6
    )


@pytest.mark.slow
def test_an_average_around_a_period_is_the_engines(small_model, export_branches):
    table, imts = draw_scenarios(small_model, 20), ["AvgSA(0.5)", "AvgSA(0.6)"]
    [unaveraged] = export_branches(small_model, branches=1)
    engine_wrapper = wrap_branch(
        "GmpeIndirectAvgSA", unaveraged, corr_func="baker_jayaram", t_low=0.4, t_high=1.5, n_per=7
    )
    actual = evaluate_in_engine(export_branches(small_model, branches=1, avg_band=(0.4, 1.5, 7)), table, imts)
    assert actual[:2] == pytest.approx(evaluate_in_engine([engine_wrapper], table, imts)[:2], abs=1e-5)


def test_an_average_of_one_period_is_that_period(small_model):
    out = small_model.predict(mag=7, rjb=10, vs30=400, imts=["AvgSA", "SA(1.0)"], avg_periods=[1])
    values = out.drop_vars("outside_data").to_dataarray().to_numpy()
    assert values[:, 0, 0] == pytest.approx(values[:, 0, 1])


def test_the_predict_command_gives_avgsa(run_cli, model_file, small_model, tmp_path):
    (tmp_path / "s.csv").write_text("mag,rjb,vs30\n7,10,400\n")
    options = ["--imt", "AvgSA", "--avg-periods", "0.2, 0.35, 1", "-o", tmp_path / "out.csv"]
    assert run_cli("predict", model_file, tmp_path / "s.csv", *options)[0] == 0
    expected = small_model.predict(mag=7, rjb=10, vs30=400, imts=[f"SA({period})" for period in PERIODS])
    assert pd.read_csv(tmp_path / "out.csv")["median"].item() == pytest.approx(
        np.exp(expected.ln_median.mean().item()), rel=1e-5
    )


@pytest.mark.parametrize(
    ("imt", "options", "code", "values"),
    [
        ("AvgSA(1)", {}, "imt_not_covered", {"imt": "AvgSA(1.0)", "required_imts": "SA(0.2) and SA(1.5)"}),
        ("AvgSA", {}, "missing_avgsa_periods", {}),
        ("AvgSA", {"avg_periods": [0, 1]}, "invalid_avgsa_periods", {}),
        ("AvgSA(0.6)", {"avg_band": [1.5, 0.4, 5]}, "invalid_avgsa_band", {}),
        ("AvgSA(0.6)", {"correlation": "baker"}, "unknown_correlation_model", {}),
    ],
)
def test_what_cannot_be_averaged_is_rejected_with_a_hint(small_model, imt, options, code, values):
    with raises_input_error(code, **values):
        small_model.predict(mag=7, rjb=10, vs30=400, imts=imt, **options)


def test_a_recipe_rejects_avgsa():
    with raises_input_error("imt_not_fitted"):
        sc.Recipe(imts=["AvgSA(1.0)"])


@pytest.mark.parametrize("kind", ["nonergodic", "amplification"])
def test_scatter_that_became_sigma_mu_averages_as_it_did(located_model, kind):
    """Far from the records, the terms only move variance from sigma to sigma_mu."""
    remote_scenario = {
        "mag": 6.5,
        "rjb": 20,
        "vs30": 500,
        "hypo_lon": 10,
        "hypo_lat": 45,
        "lon": 10.2,
        "lat": 45,
    }
    spectra = located_model.predict(**remote_scenario, imts=[f"SA({period})" for period in PERIODS])
    site = {"imt": spectra.imt, "amplification": 1.0, "sigma_ln": spectra.phi_s2s[0], "reference_vs30": 500}
    option = {kind: True if kind == "nonergodic" else pd.DataFrame(site)}
    ergodic, site_specific = (
        located_model.predict(**remote_scenario, imts="AvgSA", avg_periods=PERIODS, **member)
        for member in ({}, option)
    )
    assert site_specific.sigma.item() < 0.95 * ergodic.sigma.item()
    assert np.hypot(site_specific.sigma, site_specific.sigma_mu).item() == pytest.approx(
        np.hypot(ergodic.sigma, ergodic.sigma_mu).item(), rel=0.01
    )


def write_tree(directory, *models):
    path = directory / "mine.xml"
    path.write_text(build_tree_xml({CRUST: [(model, 1 / len(models)) for model in models]}))
    return path


def build_engine_average(name, periods, correlation, **arguments):
    wrapper = import_hazardlib().gsim.base.registry["GenericGmpeAvgSA"]
    return wrapper(gmpe_name=name, avg_periods=periods, corr_func=correlation, **arguments)


@pytest.mark.slow
@pytest.mark.parametrize("correlation", ["baker_jayaram", "akkar", "clemett_asc"])
def test_kept_branches_are_averaged_too_for_any_number_of_requested_imts(
    small_model, export_branches, tmp_path, correlation
):
    table, centres = draw_scenarios(small_model, 8), [0.3, 0.45, 0.7, 1.0, 1.7, 2.5]
    tree = write_tree(tmp_path, "ChiouYoungs2014", "[BooreEtAl2014]\nregion = 'JPN'")
    kept_gsims = export_branches(small_model, tree=tree, weight=0.4, correlation=correlation)[:2]
    for gsim, (name, arguments) in zip(
        kept_gsims, [("ChiouYoungs2014", {}), ("BooreEtAl2014", {"region": "JPN"})], strict=True
    ):
        actual = evaluate_in_engine([gsim], table, ["PGA", *(f"AvgSA({period})" for period in centres)])[:, 0]
        unaveraged = import_hazardlib().gsim.base.registry[name](**arguments)
        assert actual[:, 0] == pytest.approx(evaluate_in_engine([unaveraged], table, ["PGA"])[:, 0, 0])
        for index, period in enumerate(centres, 1):
            engine_wrapper = build_engine_average(
                name, np.linspace(0.2, 1.5, 10) * period, correlation, **arguments
            )
            assert actual[:2, index] == pytest.approx(
                evaluate_in_engine([engine_wrapper], table, ["AvgSA"])[:2, 0, 0], abs=1e-5
            )


def test_a_kept_branch_with_sigma_alone_is_averaged(small_model, export_branches, tmp_path):
    table, tree = draw_scenarios(small_model, 4), write_tree(tmp_path, "SadighEtAl1997")
    kept_gsims = export_branches(small_model, tree=tree, weight=0.4, avg_periods=PERIODS)[0]
    engine_wrapper = build_engine_average("SadighEtAl1997", PERIODS, "baker_jayaram")
    assert evaluate_in_engine([kept_gsims], table, ["AvgSA"]) == pytest.approx(
        evaluate_in_engine([engine_wrapper], table, ["AvgSA"])
    )


def test_a_branch_that_would_return_sa_stops_the_job(small_model, export_branches, tmp_path):
    gsims = export_branches(small_model, tree=write_tree(tmp_path, "ChiouYoungs2014"), weight=0.4)
    with raises_input_error("gmpe_lacks_avgsa", gmpe="ChiouYoungs2014"):
        evaluate_in_engine(gsims, draw_scenarios(small_model, 2), ["AvgSA(0.6)"])


def test_an_export_follows_the_trees_own_average(small_model, export_branches, tmp_path):
    text = f"[GenericGmpeAvgSA]\ngmpe_name = 'BooreEtAl2014'\navg_periods = {PERIODS}\ncorr_func = 'akkar'"
    table = draw_scenarios(small_model, 4)
    [gsim] = export_branches(small_model, tree=write_tree(tmp_path, text), branches=1)
    expected = small_model.predict(table, imts="AvgSA", avg_periods=PERIODS, correlation="akkar")
    assert evaluate_in_engine([gsim], table, ["AvgSA"])[1, 0, 0] == pytest.approx(
        expected.sigma[:, 0].to_numpy()
    )


@pytest.mark.parametrize(
    ("model", "options", "code"),
    [
        ("Weatherill2024ESHM20AvgSA", {"avg_band": [0.2, 3, 10]}, "avgsa_periods_differ"),
        ("Weatherill2024ESHM20AvgSA", {"avg_periods": PERIODS}, "avgsa_needs_period"),
        ("NoSuchModel", {"correlation": "akkar"}, "tree_gmpe_not_loadable"),
        ("[NSHMP2014]\ngmpe_name = 'BooreEtAl2014'\nsgn = 0", {"correlation": "akkar"}, "avgsa_of_mixture"),
    ],
)
def test_a_tree_that_cannot_share_the_average_is_rejected(small_model, tmp_path, model, options, code):
    with raises_input_error(code, gmpe=model.splitlines()[0].strip("[]")):
        sc.export(small_model, tmp_path / "out", tree=write_tree(tmp_path, model), weight=0.5, **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*experimental")
@pytest.mark.parametrize(
    "model",
    [
        "[ModifiableGMPE]\ngmpe.SeismoComboGMPE.model_file = 'old.json'\ncy14_site_term = {}",
        "[AvgGMPE]\nb1.BooreEtAl2014.weight = 0.3\nb2.ChiouYoungs2014.weight = 0.7",
        "NGAEastUSGSSammons1",
    ],
)
def test_an_average_is_of_the_branchs_own_spectrum_and_survives_the_datastore(
    small_records, small_model, read_tree, tmp_path, model
):
    sc.combine(small_records, "BooreEtAl2014").save(tmp_path / "old.json")
    table = draw_scenarios(small_model, 4).assign(mag=6.5, vs30=300.0)
    options = {"tree": write_tree(tmp_path, model), "weight": 0.4, "avg_periods": PERIODS}
    tree = read_tree(sc.export(small_model, tmp_path / "out", **options))
    # The engine cannot read back any AvgGMPE.
    if "AvgGMPE" not in model:
        tree.__fromh5__(*tree.__toh5__())
    imts = ["AvgSA", *(f"SA({period})" for period in PERIODS)]
    average, *spectrum = evaluate_in_engine([tree.branches[0].gsim], table, imts)[0, 0]
    assert average == pytest.approx(np.mean(spectrum, axis=0))
