"""The optional measures, verticals, V/H and conditional Arias intensity in the engine."""

import numpy as np
import pytest
from assertions import raises_input_error
from engine_calls import OUTPUT_NAMES, evaluate_in_engine, run_plans
from hazard_jobs import build_tree_xml, write_point_job
from hazard_scenarios import draw_scenarios
from scipy.stats import norm
from simulated_measures import fit_measures, simulate_measures

import seismocombo as sc
from seismocombo.exporting.hazard import HazardPlan
from seismocombo.exporting.hazard.original_tree import describe_incomparable_tree

CRUST = "Active Shallow Crust"
LOCATION = {"hypo_lon": -117.5, "hypo_lat": 35.7, "lon": -117.4, "lat": 35.8}
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def interface_model():
    table = simulate_measures(["PGA", "SA(1.0)"]).assign(tectonic_region="interface")
    return sc.combine(table, None, sc.Recipe(imts=["IA"], confirm_units=True))


@pytest.mark.parametrize("nonergodic", [False, True])
@pytest.mark.parametrize("component", ["RotD50", "vertical", "V/H", "interface"])
def test_the_class_equals_predict(component, nonergodic, export_branches, interface_model):
    model = interface_model if component == "interface" else fit_measures(component)[1]
    table = draw_scenarios(model, 40).assign(**LOCATION)
    expected = model.predict(table, nonergodic=nonergodic)
    gsim = export_branches(model, branches=3, nonergodic=nonergodic)[1]
    actual = evaluate_in_engine([gsim], table, expected["imt"].to_numpy().tolist())[:, 0]
    np.testing.assert_allclose(actual, [expected[name].T for name in OUTPUT_NAMES], atol=1e-6)
    assert ("VERTICAL" in gsim.DEFINED_FOR_INTENSITY_MEASURE_COMPONENT.name) == (
        component in ("vertical", "V/H")
    )


@pytest.mark.parametrize("nonergodic", [False, True])
def test_conditional_arias_intensity_follows_macedo_and_others(interface_model, nonergodic):
    out = interface_model.predict(mag=8.0, rrup=60, vs30=400, **LOCATION, nonergodic=nonergodic).isel(
        record=0
    )
    pga, sa, arias = (out.sel(imt=imt) for imt in ("PGA", "SA(1.0)", "IA"))
    # Their equations 2 and 6, with the global coefficients for interface earthquakes.
    expected = 0.85 - 0.36 * np.log(400) + 0.53 * 8 + 1.54 * pga["ln_median"] + 0.17 * sa["ln_median"]
    assert float(arias["ln_median"]) == pytest.approx(float(expected))
    first, second = 1.54 * float(pga["sigma"]), 0.17 * float(sa["sigma"])
    variance = 0.36**2 + first**2 + second**2 + 2 * 0.52 * first * second
    assert float(arias["sigma"]) == pytest.approx(np.sqrt(variance), rel=0.01)
    for name in ("sigma_mu", "site_term")[: 1 + nonergodic]:
        assert float(arias[name]) == pytest.approx(float(1.54 * pga[name] + 0.17 * sa[name]))


def test_a_crustal_model_has_no_conditional_measure(small_model):
    with raises_input_error("imt_not_covered", imt="IA"):
        small_model.predict(mag=7, rjb=10, vs30=400, imts="IA")


@pytest.mark.parametrize(
    ("component", "gmpe", "is_mixed"),
    [
        ("vertical", "BooreEtAl2014", True),
        ("V/H", "StewartEtAl2016", True),
        ("RotD50", "StewartEtAl2016", True),
        ("vertical", "StewartEtAl2016", False),
    ],
)
def test_a_tree_has_one_motion(component, gmpe, is_mixed, tmp_path, read_tree):
    (tree := tmp_path / "tree.xml").write_text(build_tree_xml({CRUST: [(gmpe, 1.0)]}))
    model = fit_measures(component)[1]
    if is_mixed:
        with raises_input_error("mixed_motions"):
            sc.export(model, tmp_path / "out", tree=tree, weight=0.5)
    else:
        assert len(read_tree(sc.export(model, tmp_path / "out", tree=tree, weight=0.5)).branches) == 4


@pytest.mark.usefixtures("compiled_engine")
def test_hazard_curves_of_one_rupture_are_the_closed_form(tmp_path):
    levels = {
        "RotD50": {"CAV": [0.2, 0.6], "RSD595": [8, 16], "IA": [0.2, 1]},
        "vertical": {"PGA": [0.1, 0.3]},
    }
    plans = {}
    for component, component_levels in levels.items():
        fit_measures(component)[1].save(path := tmp_path / f"{component}.json")
        gmpes = {"gsim_logic_tree_file": None, "gsim": "BooreEtAl2014" if component == "vertical" else None}
        parameters = {
            "sites": "-117.5 35.7",
            "site_model_file": None,
            "reference_vs30_value": 500,
            "truncation_level": 9,
        }
        job = write_point_job(
            tmp_path / component, intensity_measure_types_and_levels=component_levels, **parameters, **gmpes
        )
        plans[component] = HazardPlan(path, job, branches=1)
    for component, tables in run_plans(plans, tmp_path).items():
        curves = tables.curves().query("fractile.isna()")
        # The job's horizontal GMPE is not compared with a vertical model.
        assert set(curves["tree"]) == {"composite"}
        rupture = {
            "mag": 6.5,
            "rake": 0,
            "dip": 90,
            "hypo_depth": 10,
            "ztor": 10,
            "width": 0.01,
            "rx": 0,
            "ry0": 0,
        }
        out = fit_measures(component)[1].predict(**rupture, rjb=0, repi=0, rrup=10, vs30=500).isel(record=0)
        rows = out.sel(imt=curves["imt"].to_numpy())
        rates = 0.02 * norm.sf(np.log(curves["level"]), rows["ln_median"], rows["sigma"])
        np.testing.assert_allclose(-np.log1p(-curves["poe"]) / tables.investigation_time, rates, rtol=0.02)


@pytest.mark.parametrize(
    ("gmpe", "imt", "is_defective"),
    [
        ("WangEtAl2025", "RSD595", True),
        ("[AvgGMPE]\na.CampbellBozorgnia2008.weight=0.5\nb.WangEtAl2025.weight=0.5", "CAV", True),
        ("CampbellBozorgnia2008", "CAV", False),
        ("CampbellBozorgnia2019", "PGA", False),
    ],
)
def test_an_uncorrected_gmpe_is_not_compared(gmpe, imt, is_defective, tmp_path):
    (tree := tmp_path / "tree.xml").write_text(build_tree_xml({CRUST: [(gmpe, 1.0)]}))
    assert ("WangEtAl2025" in describe_incomparable_tree(tree, [imt], None)) == is_defective


def test_tables_omit_what_the_engine_cannot_read(tmp_path):
    records, model = fit_measures()
    readme = (sc.export(model, tmp_path / "tables", to="table", branches=1) / "README.txt").read_text()
    assert "They omit CAV, IA, PGD, RSD575, RSD595," in " ".join(readme.split())
    with raises_input_error("imts_not_tabulated", imts="CAV"):
        sc.export(sc.combine(records, "cav", sc.Recipe(nonergodic=False)), tmp_path / "cav", to="table")
