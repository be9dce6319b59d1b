"""Logic trees and candidates that real studies have: unusual regions, wrappers, arguments and files."""

from pathlib import Path

import numpy as np
import pytest
from assertions import raises_input_error

import seismocombo as sc
from seismocombo.candidates import deserialize_pool, evaluate_pool
from seismocombo.candidates.probing.scenarios import build_scenarios
from seismocombo.core.tectonics import parse_region

CASES = Path(__file__).with_name("cases")
VOLCANO_RECORDS = CASES / "09_volcano_records.csv"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Volcanic Deep", "crust"),
        ("Deep Geothermal", "crust"),
        ("Subduction Forearc Crust", "crust"),
        ("Deep Stable Crust", "stable"),
        ("Deep Subduction Interface", "interface"),
        ("Subduction", "interface"),
        ("Subduction Deep", "slab"),
        ("Non-Subduction Deep", "slab"),
    ],
)
def test_deep_means_slab_only_without_a_more_specific_word(name, expected):
    assert parse_region(name) == expected


def test_a_deep_volcanic_tree_is_scored_as_its_gmpe_is():
    for pool in (CASES / "09_volcanic_deep.xml", "BindiEtAl2011"):
        assert sc.assess(VOLCANO_RECORDS, pool, "PGA")["llh"].item() == pytest.approx(1.361, abs=5e-4)


def test_a_gmpe_that_lacks_a_site_class_of_the_grid_is_scored_and_not_combined():
    name = "TusaLanger2016RepiBA08DE"
    assert sc.assess(VOLCANO_RECORDS, name, "PGA")["records"].item() == 4
    residuals = sc.residuals(VOLCANO_RECORDS, name, "PGA", convert_components=False)
    medians = [0.006, 0.003, 0.0015, 0.0009] / np.exp(residuals["total"])
    assert medians.tolist() == pytest.approx([0.001698, 0.000379, 0.0006, 0.000161], rel=3e-3)
    with raises_input_error("candidate_failed", candidate=name):
        sc.combine(VOLCANO_RECORDS, name)


def test_a_gmpe_for_each_measure_loads_and_survives_saving():
    pool = sc.load_candidates(CASES / "11_gmpe_by_measure.xml")
    for candidates in (pool, deserialize_pool([pool[0].to_spec()])):
        values = evaluate_pool(
            candidates, build_scenarios(6, 20, vs30=760), ["PGA", "SA(1.0)", "SA(2.0)"], None
        )
        assert np.exp(values.ln_median.ravel()) == pytest.approx(
            [0.09908, 0.03097, np.nan], rel=2e-4, nan_ok=True
        )


def test_a_gmpe_for_each_measure_is_interpolated_between_its_periods():
    pool = sc.load_candidates('[MultiGMPE."SA(0.35)".BooreEtAl2014]\n[MultiGMPE."SA(1.4)".AkkarEtAlRjb2014]')
    imts = ["SA(0.35)", "SA(0.7)", "SA(1.4)"]
    short, middle, long = evaluate_pool(pool, build_scenarios(6, 20), imts, None).ln_median.ravel()
    assert middle == pytest.approx((short + long) / 2)


@pytest.mark.parametrize(
    "source",
    [
        CASES / "12_misspelt_argument.xml",
        "BCHydroESHM20SInter(theta_6_adjustment=0.0015)",
        "[AvgGMPE]\nb1.BCHydroESHM20SInter = {weight = 1.0, theta_6_adjustment = 0.0015}",
    ],
    ids=["tree", "call", "nested"],
)
def test_a_misspelt_argument_is_refused_with_a_suggestion(source):
    with raises_input_error("unknown_gmpe_argument") as raised:
        sc.load_candidates(source)
    assert "Did you mean theta6_adjustment" in str(raised.value)


def test_arguments_that_a_gmpe_passes_on_are_accepted():
    assert sc.load_candidates("BCHydroESHM20SInter(faba_taper_model='SFunc', a=-100, b=100)")


def test_a_tree_that_names_a_missing_file_is_not_exported(small_model, tmp_path):
    with raises_input_error("missing_branch_file", name="../tables/absent.hdf5"):
        sc.export(small_model, tmp_path / "out", tree=CASES / "13_missing_table.xml")
    assert not (tmp_path / "out").exists()
