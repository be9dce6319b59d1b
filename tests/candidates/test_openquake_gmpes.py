"""OpenQuake's GMPEs as candidates, compared with OpenQuake called one row at a time."""

import itertools
import pickle
import tomllib
from pathlib import Path

import numpy as np
import pytest
from assertions import raises_input_error
from gsim_calls import SCENARIOS, evaluate_by_row

from seismocombo.candidates import evaluate_pool, import_hazardlib, load_candidates
from seismocombo.candidates.pools import load_bundled_pools
from seismocombo.candidates.probing.scenarios import build_scenarios, with_default_site_columns
from seismocombo.core.imts import get_imt_type


def compute_ln_medians(source, scenarios=SCENARIOS, imt="PGA", component=None):
    return evaluate_pool(load_candidates(source), scenarios, [imt], component).ln_median[0, 0]


@pytest.mark.slow
def test_default_pool_equals_single_row_calls():
    pool, imts = load_candidates("active-crust"), ["PGA", "SA(0.33)", "SA(3.0)"]
    values = evaluate_pool(pool, SCENARIOS, imts, None)
    assert len(pool) >= 12
    for (i, imt), (c, candidate) in itertools.product(enumerate(imts), enumerate(pool)):
        actual = [kind[i, c] for kind in (values.ln_median, values.sigma, values.tau, values.phi)]
        np.testing.assert_allclose(actual, evaluate_by_row(candidate.name, SCENARIOS, imt), atol=1e-9)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["EasternCan15Mid", "Boore2015NGAEastA04"])
def test_gmpes_that_fail_on_mixed_ruptures_are_batched_by_rupture(name):
    assert load_candidates(name)[0].batch == "rupture"
    np.testing.assert_allclose(
        compute_ln_medians(name), evaluate_by_row(name, SCENARIOS, "PGA")[0], atol=1e-9
    )


def test_integer_columns_give_the_same_values():
    integers = {**SCENARIOS, **{name: SCENARIOS[name].astype(int) for name in ("rake", "rjb", "vs30")}}
    np.testing.assert_array_equal(
        compute_ln_medians("BooreEtAl2014", integers), compute_ln_medians("BooreEtAl2014")
    )


def test_long_table_keeps_its_row_order():
    long_table = {name: np.tile(values, 6000) for name, values in SCENARIOS.items()}
    np.testing.assert_allclose(
        compute_ln_medians("BooreEtAl2014", long_table), np.tile(compute_ln_medians("BooreEtAl2014"), 6000)
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", load_bundled_pools())
def test_every_pool_is_finite_and_follows_its_trend_with_distance(name):
    grid = np.array(list(itertools.product([3.5, 6, 8.5], [150, 760, 1500], [0, 30, 500]))).T
    pool, imts = load_candidates(name), load_bundled_pools()[name].imt_types or ["PGA", "SA(1.0)"]
    motion = load_bundled_pools()[name].component
    for component in ("RotD50", "geometric_mean") if motion == "horizontal" else (motion,):
        values = evaluate_pool(
            pool, with_default_site_columns(build_scenarios(grid[0], grid[2], vs30=grid[1])), imts, component
        )
        is_supported = np.array([[candidate.supports(imt) for candidate in pool] for imt in imts])
        assert (np.isfinite(values.ln_median).all(axis=2) == is_supported).all()
        assert (values.sigma[is_supported] > 0.1).all()
        change = values.ln_median[is_supported][:, 2::3] - values.ln_median[is_supported][:, 1::3]
        # A duration grows with distance, except that of a great earthquake, which its rupture decides.
        trend = get_imt_type(imts[0], motion).distance_trend
        assert not trend or (trend * change[:, : 6 if trend > 0 else None] > 0).all()
    assert {candidate.tectonic_region for candidate in pool} == {load_bundled_pools()[name].tectonic_region}


def test_benchmark_candidates_load(shared):
    tables = tomllib.loads((shared / "benchmark" / "tables.toml").read_text())
    for table in tables.values():
        values = evaluate_pool(load_candidates(table["pool"]), SCENARIOS, table["imts"], "RotD50")
        assert np.isfinite(values.ln_median).all()
        assert values.ln_median.shape[1] == len(table["pool"])


def test_unsupported_imts_are_nan():
    # Campbell1997 returns its PGA for any SA.
    pool = load_candidates("Campbell1997", "BooreEtAl1997GeometricMean")
    values = evaluate_pool(pool, SCENARIOS, ["PGA", "PGV", "SA(0.05)", "SA(2.0)", "SA(2.1)"], None)
    assert [candidate.period_range for candidate in pool] == [None, (0.1, 2.0)]
    assert np.isfinite(values.ln_median[:, :, 0]).T.tolist() == [[1, 0, 0, 0, 0], [1, 0, 0, 1, 0]]


def test_gmpe_without_period_interpolation_is_interpolated():
    name = "FrankelEtAl1996MwNSHMP2008"
    ends = [evaluate_by_row(name, SCENARIOS, imt)[0] for imt in ("SA(1.0)", "SA(2.0)")]
    np.testing.assert_allclose(compute_ln_medians(name, imt="SA(1.41421)"), np.mean(ends, axis=0), atol=1e-5)


def test_missing_standard_deviations_are_nan():
    values = evaluate_pool(
        load_candidates("SadighEtAl1997", "YenierAtkinson2015BSSA"), SCENARIOS, ["PGA"], None
    )
    assert np.isfinite(values.ln_median).all()
    assert np.isfinite(values.sigma[0]).all(axis=1).tolist() == [True, False]
    assert np.isnan(values.tau).all() and np.isnan(values.phi).all()


def test_model_infinite_at_the_source_is_clipped_to_1_km():
    near = compute_ln_medians("Campbell1997", build_scenarios(6.5, [0, 1, 2], hypo_depth=0, vs30=800))
    assert near[0] == near[1] > near[2]


def test_table_extrapolates_below_min_magnitude_and_beyond_max_distance():
    far = compute_ln_medians("Boore2015NGAEastA04", build_scenarios(6, [1200, 1490, 1600, 2000]))
    small = compute_ln_medians("Boore2015NGAEastA04", build_scenarios([4.1, 4.0, 3.9], 30, hypo_depth=0))
    assert (np.diff(far) < 0).all() and far[-1] > far[1] - 3
    assert small[2] - small[1] == pytest.approx(small[1] - small[0])


def test_arguments_in_every_syntax_reach_the_gmpe():
    toml = "[KothaEtAl2020]\nsigma_mu_epsilon = 1.5"
    expected = evaluate_by_row(toml, SCENARIOS, "PGA")[0]
    instance = import_hazardlib().gsim.registry["KothaEtAl2020"](sigma_mu_epsilon=np.float64(1.5))
    for source in (toml, toml.replace("\n", " "), "kothaetal2020(sigma_mu_epsilon=1.5)", instance):
        assert load_candidates(source)[0].name == "KothaEtAl2020(sigma_mu_epsilon=1.5)"
        np.testing.assert_allclose(compute_ln_medians(source), expected)
    assert (expected > compute_ln_medians("KothaEtAl2020")).all()


def test_alias_arguments_are_merged_with_user_arguments():
    alias = "KuehnEtAl2020SInterJapan"
    np.testing.assert_allclose(compute_ln_medians(alias), evaluate_by_row(alias, SCENARIOS, "PGA")[0])
    np.testing.assert_allclose(compute_ln_medians(f"{alias}(sigma_mu_epsilon=0)"), compute_ln_medians(alias))


def test_wrapped_gmpe_is_evaluated():
    wrapped = "[ModifiableGMPE]\ngmpe.BooreEtAl2014 = {}\nset_scale_median_scalar.scaling_factor = 2.0"
    np.testing.assert_allclose(compute_ln_medians(wrapped) - compute_ln_medians("BooreEtAl2014"), np.log(2))


def test_unsupported_predictor_can_be_fixed():
    with raises_input_error("unsupported_predictors", columns="kappa0", example="fixed={'kappa0': ...}"):
        load_candidates("LanzanoEtAl2019_RJB_OMO_RefRock")
    expected = evaluate_by_row("ZhaoEtAl2016Asc", {**SCENARIOS, "rvolc": np.full(6, 30.0)}, "PGA")[0]
    np.testing.assert_allclose(compute_ln_medians("ZhaoEtAl2016Asc(fixed={'rvolc': 30})"), expected)


@pytest.mark.parametrize(
    ("source", "code", "value_name", "expected_text"),
    [
        ("BooreEtAl2041", "unknown_candidate", "hint", "BooreEtAl2014"),
        ("active_crst", "unknown_candidate", "hint", "active-crust"),
        ("AllenEtAl2012", "no_supported_imts", "candidate", "AllenEtAl2012"),
        ("GMPETable", "gsim_setup_failed", "cause", "gmpe_table"),
        ("BooreEtAl2014(colour=1)", "gsim_setup_failed", "cause", "colour"),
        ("BooreEtAl2014(1", "malformed_gmpe", "text", "BooreEtAl2014(1"),
        ("BooreEtAl2014(fixed={'xvf': 1})", "unused_fixed_predictors", "columns", "xvf"),
        ("missing.csv", "file_not_found", "path", "missing.csv"),
        ({"BooreEtAl2014": 0.7}, "invalid_candidate_source", "source", "BooreEtAl2014"),
    ],
)
def test_unusable_source_is_rejected_with_its_code(source, code, value_name, expected_text):
    with raises_input_error(code) as raised:
        load_candidates(source)
    assert expected_text in str(raised.value.values[value_name])
    assert expected_text in str(raised.value)


def test_empty_source_list_is_rejected():
    with raises_input_error("no_candidates"):
        load_candidates([])


def test_all_rejections_are_reported_together():
    with raises_input_error("unusable_candidates") as raised:
        load_candidates("Nobody1900", "BooreEtAl2014", "AllenEtAl2012")
    assert [error.code for error in raised.value.values["errors"]] == [
        "unknown_candidate",
        "no_supported_imts",
    ]
    first_line, second_line = str(raised.value).splitlines()
    assert "Nobody1900" in first_line and "AllenEtAl2012" in second_line


def test_pgv_in_wrong_units_is_excluded():
    assert load_candidates("SabettaPugliese1996")[0].non_spectral_imts == {"PGA"}


@pytest.mark.parametrize(
    ("changes", "code", "values"),
    [
        (
            {"vs30": np.array([200, np.nan, 1, 1, 1, 1])},
            "missing_candidate_value",
            {"column": "vs30", "row": 2},
        ),
        ({"rrup": np.full(6, -1e3)}, "non_finite_median", {"imt": "PGA", "mag": 5.1}),
    ],
)
def test_invalid_scenarios_are_rejected(changes, code, values):
    with raises_input_error(code, candidate="SadighEtAl1997", **values):
        compute_ln_medians("SadighEtAl1997", {**SCENARIOS, **changes})


def test_loading_a_pool_is_idempotent_and_deduplicates():
    pool = load_candidates("active-crust")
    assert load_candidates(pool) == load_candidates(["active-crust"], "BooreEtAl2014") == pool
    assert pickle.loads(pickle.dumps(pool)) == pool
    assert len(pickle.dumps(pool)) < 10_000


@pytest.mark.parametrize("imt", ["PGA", "SA(0.05)", "SA(0.3)", "SA(2.0)", "SA(7.5)", "SA(10.0)"])
def test_conversion_to_the_geometric_mean_matches_openquake(imt):
    hazardlib = import_hazardlib()
    ratio = hazardlib.const.IMC.RotD50.apply_conversion(hazardlib.imt.from_string(imt))[0]
    for name, component, sign in (("BooreEtAl2014", "geometric_mean", -1), ("CauzziEtAl2014", "RotD50", 1)):
        difference = compute_ln_medians(name, imt=imt, component=component) - compute_ln_medians(
            name, imt=imt
        )
        np.testing.assert_allclose(difference, sign * np.log(ratio), atol=1e-9)


def test_components_are_ordered_as_their_definitions_require():
    for imt in ("PGA", "PGV", "SA(1.0)"):
        order = ("geometric_mean", "RotD50", "larger", "RotD100")
        assert (
            np.diff([compute_ln_medians("BooreEtAl2014", imt=imt, component=c)[0] for c in order]) > 0
        ).all()


def test_component_without_a_published_ratio_is_not_converted():
    assert np.isfinite(compute_ln_medians("MunsonThurber1997Vector")).all()
    with raises_input_error("unconvertible_component", component="vectorial", target="RotD50"):
        compute_ln_medians("MunsonThurber1997Vector", component="RotD50")


def test_average_of_gmpes_is_one_candidate():
    [average] = load_candidates(Path(__file__).with_name("average_gmpe.xml"))
    assert (average.component, average.non_spectral_imts) == ("RotD50", {"PGA", "PGV"})
    assert np.exp(compute_ln_medians(average, build_scenarios(6, 50, vs30=400))) == pytest.approx(
        0.04947, abs=5e-6
    )


def test_average_supports_the_common_imts_and_averages_variances():
    toml = "[AvgGMPE]\na.ChiouYoungs2014.weight=0.3\nb.BooreEtAl1997GeometricMean.weight=0.7"
    pool = load_candidates(toml)
    assert (pool[0].non_spectral_imts, pool[0].period_range, pool[0].component) == (
        {"PGA"},
        (0.1, 2),
        "geometric_mean",
    )
    values = evaluate_pool(pool, SCENARIOS, ["SA(1.0)"], None)
    actual = [array[0, 0] for array in (values.ln_median, values.sigma, values.tau, values.phi)]
    first, second = (
        evaluate_by_row(name, SCENARIOS, "SA(1.0)")
        for name in ("ChiouYoungs2014", "BooreEtAl1997GeometricMean")
    )
    np.testing.assert_allclose(actual[0], 0.3 * first[0] + 0.7 * second[0])
    np.testing.assert_allclose(actual[1:], np.sqrt(0.3 * first[1:] ** 2 + 0.7 * second[1:] ** 2))
    with raises_input_error("vertical_candidate"):
        load_candidates("[AvgGMPE]\na.BooreEtAl2014.weight=0.9\nb.BozorgniaCampbell2016.weight=0.1")


@pytest.mark.parametrize("name", ["ParkerEtAl2020SInter", "ParkerEtAl2020SSlabJapanPac", "PhungEtAl2020Asc"])
def test_published_component_overrides_the_openquake_label(name):
    assert load_candidates(name)[0].component == "RotD50"


@pytest.mark.parametrize(
    "name",
    [
        "AbrahamsonEtAl2015SInter_scaled",
        "AbrahamsonEtAl2015SSlab_scaled",
        "BindiEtAl2011scaled",
        "BindiEtAl2014RhypEC8scaled",
        "CauzziEtAl2014Eurocode8scaled",
        "LanzanoEtAl2019_RJB_OMOscaled",
        "LanzanoLuzi2019shallow_scaled",
        "LanzanoLuzi2019deep_scaled",
        "SkarlatoudisEtAlSSlab2013_scaled",
    ],
)
def test_model_scaled_to_the_larger_component_converts_back_to_its_parent(name):
    pool = load_candidates(name, name.removesuffix("scaled").rstrip("_"))
    ln_median = evaluate_pool(pool, SCENARIOS, ["PGA", "SA(0.2)", "SA(1.0)"], "RotD50").ln_median
    # On average, since our ratios vary with magnitude and distance and the models' factors do not.
    np.testing.assert_allclose((ln_median[:, 0] - ln_median[:, 1]).mean(axis=-1), 0, atol=0.04)
