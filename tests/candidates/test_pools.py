"""The bundled pools: their members, weights and regions, against OpenQuake and its own logic trees."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from assertions import raises_input_error
from gsim_calls import SCENARIOS, evaluate_by_row

from seismocombo.candidates import evaluate_pool, import_hazardlib, load_candidates
from seismocombo.candidates.pools import load_bundled_pools
from seismocombo.candidates.probing.scenarios import build_scenarios, with_default_site_columns
from seismocombo.candidates.specs import deserialize_pool

# The region code of Abrahamson and Gulerce and of Kuehn and others; then Parker's region and subregions.
CODES = {
    "Alaska": ("USA-AK", "AK", ["AK", "Aleutian"]),
    "Cascadia": ("CAS", "Cascadia", [None]),
    "CentralAmericaMexico": ("CAM", "CAM", ["CAM_N", "CAM_S"]),
    "Japan": ("JPN", "JP", ["JP_Pac", "JP_Phi"]),
    "NewZealand": ("NZL", None, [None]),
    "SouthAmerica": ("SAM", "SA", ["SA_N", "SA_S"]),
    "Taiwan": ("TWN", "TW", ["TW_E", "TW_W"]),
}


def format_branch(gsim, **arguments):
    """Return the TOML of a logic tree branch, omitting falsy `arguments`."""
    lines = (
        f"{key} = {str(value).lower() if isinstance(value, bool) else repr(value)}"
        for key, value in arguments.items()
        if value
    )
    return "\n".join([f"[{gsim}]", *lines])


def evaluate_stacked(pool, scenarios, imt):
    """Return values shaped (candidate, quantity, row), with OpenQuake's 0 for absent deviations."""
    values = evaluate_pool(pool, scenarios, [imt], None)
    return np.nan_to_num(
        np.stack([values.ln_median[0], values.sigma[0], values.tau[0], values.phi[0]], axis=1)
    )


def list_candidate_names(source):
    return [candidate.name for candidate in load_candidates(source)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("region", CODES)
@pytest.mark.parametrize(("setting", "kind"), [("interface", "SInter"), ("inslab", "SSlab")])
def test_regional_pool_replaces_only_the_nga_sub_models(setting, kind, region):
    code, parker_region, subregions = CODES[region]
    expected = [
        format_branch(f"AbrahamsonGulerce2020{kind}", region=code),
        *[format_branch(f"AbrahamsonGulerce2020{kind}", region=code, apply_usa_adjustment=True)]
        * (code in ("USA-AK", "CAS")),
        format_branch(f"KuehnEtAl2020{kind}", region=code),
        *(
            format_branch(
                f"ParkerEtAl2020{kind}",
                region=parker_region,
                saturation_region=subregion != parker_region and subregion,
            )
            for subregion in subregions
        ),
    ]
    pool = load_candidates(f"subduction-{setting}:{region}")
    assert [candidate.name for candidate in pool[len(expected) :]] == list_candidate_names(
        f"subduction-{setting}"
    )[3:]
    depths = {
        "z2pt5": np.array([-999, 0.1, 3, 7, -999, 1]),
        "z1pt0": np.array([-999, 20, 300, 80, -999, 500.0]),
    }
    scenarios = {**SCENARIOS, **depths}
    # Parker's model reads z2pt5 without declaring it. An unknown depth disables its defective basin term.
    unknown = {**scenarios, "z2pt5": np.full(6, -999.0)}
    for actual, text in zip(evaluate_stacked(pool, scenarios, "SA(2.0)"), expected, strict=False):
        np.testing.assert_allclose(
            actual, evaluate_by_row(text, unknown if "Parker" in text else scenarios, "SA(2.0)"), atol=1e-9
        )


@pytest.mark.parametrize("name", ["subduction-interface:Japan", "subduction-inslab:Cascadia"])
def test_deep_basin_never_lowers_long_periods(name):
    sites = {**build_scenarios(7.5, [80, 80], vs30=300, hypo_depth=40), "z2pt5": np.array([-999, 7.0])}
    default_depth, deep_basin = evaluate_stacked(load_candidates(name), sites, "SA(3.0)")[:, 0].T
    assert (deep_basin >= default_depth).all()
    assert (deep_basin[:2] > default_depth[:2] + 0.05).all()


@pytest.mark.parametrize(
    "name",
    ["induced", *(f"subduction-{kind}:{region}" for kind in ("interface", "inslab") for region in CODES)],
)
def test_member_names_show_no_arguments(name):
    assert not any("(" in member_name for member_name in list_candidate_names(name))


def test_model_infinite_at_the_source_at_a_few_periods_is_clipped_to_1_km():
    pool = load_candidates("DouglasEtAl2013StochasticSD010Q600K020")
    at_source, at_1_km = evaluate_stacked(
        pool, {"mag": np.full(2, 3.0), "rhypo": np.array([0, 1.0])}, "SA(0.3)"
    )[0].T
    np.testing.assert_array_equal(at_source, at_1_km)


def test_region_name_ignores_case_and_punctuation():
    expected = list_candidate_names("subduction-interface:CentralAmericaMexico")
    for text in ("central america and mexico", "CentralAmerica&Mexico", " CENTRAL-AMERICA-MEXICO"):
        assert list_candidate_names(f"Subduction_Interface:{text}") == expected


@pytest.mark.parametrize(
    ("text", "code", "values"),
    [
        ("subduction-inslab:Chile", "unknown_pool_region", {"region": "Chile", "choices": ", ".join(CODES)}),
        ("subduction-inslab:", "unknown_pool_region", {"region": ""}),
        ("active-crust:Japan", "pool_not_regional", {"pool": "active-crust"}),
    ],
)
def test_unknown_region_is_rejected_with_the_choices(text, code, values):
    with raises_input_error(code, **values):
        load_candidates(text)


def test_misspelt_regional_pool_gets_a_suggestion():
    with raises_input_error("unknown_candidate") as raised:
        load_candidates("subduction-slab:Japan")
    assert "subduction-inslab" in raised.value.values["hint"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "region"),
    [
        ("crust", "Shallow Default"),
        ("craton", "Craton"),
        ("interface", "Subduction Interface"),
        ("inslab", "Subduction Inslab"),
    ],
)
def test_eshm20_equals_the_tree_that_openquake_installs(name, region):
    path = Path(import_hazardlib().__file__).parents[1] / "qa_tests_data/mosaic/EUR/in/gmmLT.xml"
    if not path.exists():
        pytest.skip("this OpenQuake has no tree for Europe")
    bundled, installed = load_candidates(f"eshm20-{name}"), load_candidates(f"{path}:{region}")
    assert [candidate.prior_weight for candidate in bundled] == [
        candidate.prior_weight for candidate in installed
    ]
    scenarios = with_default_site_columns({**SCENARIOS, "xvf": np.linspace(-120, 120, 6)})
    np.testing.assert_allclose(
        *(evaluate_stacked(pool, scenarios, "SA(0.2)") for pool in (bundled, installed)), atol=1e-9
    )


@pytest.mark.slow
def test_nga_east_weights_depend_on_period_and_survive_serialization():
    pool = load_candidates("nga-east")
    assert [candidate.name for candidate in pool] == [
        f"NGAEastUSGSSammons{number}" for number in range(1, 18)
    ]
    for imt in [*load_bundled_pools()["nga-east"].measures, "SA(0.6)"]:
        assert sum(candidate.interpolate_prior_weight(imt) for candidate in pool) == pytest.approx(
            1, abs=5e-4
        )
    [second] = deserialize_pool([pool[1].to_spec()])
    assert second == pool[1]
    actual = [
        second.interpolate_prior_weight(imt) for imt in ("PGA", "PGV", "SA(0.1)", "SA(10.0)", "SA(2.44949)")
    ]
    assert actual == pytest.approx([0.1606, 0.0678, 0.1175, 0.0833, (0.0897 + 0.0617) / 2])


def test_loaded_tree_is_weighted_like_a_named_tree():
    named = load_candidates("eshm20-crust", "BooreEtAl2014")
    assert sum(candidate.prior_weight for candidate in named) == pytest.approx(16)
    assert load_candidates(load_candidates("eshm20-crust"), "BooreEtAl2014") == named
    assert load_candidates(named) == named


def test_nga_east_has_two_thirds_of_the_stable_pool_weight():
    pool = load_candidates("stable-continental")
    weights = np.array([candidate.interpolate_prior_weight("PGA") for candidate in pool])
    assert weights[[candidate.is_branch for candidate in pool]].sum() / weights.sum() == pytest.approx(
        17 / 25, abs=1e-3
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "text",
    [
        "NGAEastUSGSSammons1",
        "NGAEastUSGSSeedB_bca10d",
        '[NGAEastUSGSGMPE]\ngmpe_table="nga_east_usgs_17.hdf5"\nsigma_model="EPRI"\nepistemic_site=false',
        '[NGAEastUSGSGMPE]\ngmpe_table = "nga_east_usgs_9.hdf5"\nsigma_model = "PANEL"',
        '[NGAEastUSGSGMPE]\ngmpe_table = "nga_east_usgs_9.hdf5"\nusgs_2023_bias_adj = true',
    ],
)
def test_vectorised_nga_east_matches_openquake_row_by_row(text):
    mag = [4.0, 4.304, 4.77, 5.0, 5.26, 5.9, 6.25, 6.81, 7.63, 8.0, 8.2, 8.6]
    rrup = [0, 0.3, 1, 7.7, 12, 50, 64, 133, 420, 990, 1500, 3]
    vs30 = [140, 200, 310, 450, 590, 760, 1100, 1350, 1800, 2400, 3000, 180]
    scenarios = {
        name: np.array(column, float) for name, column in {"mag": mag, "rrup": rrup, "vs30": vs30}.items()
    }
    pool = load_candidates(text)
    assert pool[0].batch == ("rupture" if "2023" in text else "table")
    assert pool[0].period_range == (0.01, 10.0)
    for imt in ("PGA", "PGV", "SA(0.01)", "SA(0.13)", "SA(1.0)", "SA(10.0)"):
        # OpenQuake interpolates in the tables' single precision.
        np.testing.assert_allclose(
            evaluate_stacked(pool, scenarios, imt)[0], evaluate_by_row(text, scenarios, imt), atol=1e-5
        )


@pytest.mark.filterwarnings("ignore")
def test_induced_pool_has_small_earthquake_scaling():
    pool = load_candidates("induced")
    mag, rjb, vs30 = np.array(list(itertools.product([0, 1.5, 3, 4.5], [1, 20], [250, 760]))).T
    scenarios = build_scenarios(mag, rjb, vs30=vs30, hypo_depth=3)
    for imt in ("PGA", "SA(0.3)"):
        values = evaluate_stacked(pool, scenarios, imt)
        for candidate, actual in zip(pool, values, strict=True):
            text = format_branch(candidate.relation.gsim, **candidate.relation.to_spec()["arguments"])
            np.testing.assert_allclose(actual, evaluate_by_row(text, scenarios, imt), atol=1e-9)
        medians = values[:, 0].reshape(len(pool), 4, 2, 2)
        assert (np.diff(medians, axis=1) > 1).all()
        assert (np.diff(medians, axis=2) < -1).all()
        # Soil amplifies, until the shaking of M 4.5 makes it nonlinear.
        assert (np.diff(medians[:, :3], axis=3) < -0.1).all()
    assert all(candidate.magnitude_range[0] <= 3 and candidate.distance_range for candidate in pool)
