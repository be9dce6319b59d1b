"""Candidates of the optional measures: their units and standard deviations."""

import numpy as np
import pytest
from assertions import raises_input_error
from gsim_calls import evaluate_by_row

import seismocombo as sc
from seismocombo.candidates import evaluate_pool
from seismocombo.candidates.probing.scenarios import build_scenarios

SCENARIOS = build_scenarios([4.5, 6.0, 6.25, 7.0], 20)


def compute_values(source, imt):
    return evaluate_pool(sc.load_candidates(source), SCENARIOS, [imt], None)


def test_every_cav_model_is_in_g_s():
    # Campbell and Bozorgnia (2008) is in g s in every version of the engine.
    medians = compute_values(["cav", "CampbellBozorgnia2014"], "CAV").ln_median[0, :, 1]
    assert np.abs(medians - evaluate_by_row("CampbellBozorgnia2008", SCENARIOS, "CAV")[0, 1]).max() < 0.6


def test_units_are_measured_for_each_member_of_an_average_and_inside_a_wrapper():
    first, second = compute_values(["CampbellBozorgnia2008", "CampbellBozorgnia2019"], "CAV").ln_median[0]
    average = "[AvgGMPE]\na.CampbellBozorgnia2008.weight=0.5\nb.CampbellBozorgnia2019.weight=0.5"
    np.testing.assert_allclose(compute_values(average, "CAV").ln_median[0, 0], (first + second) / 2)
    scaled = (
        "ModifiableGMPE(gmpe={'CampbellBozorgnia2008': {}}, set_scale_median_scalar={'scaling_factor': 3.5})"
    )
    np.testing.assert_allclose(compute_values(scaled, "CAV").ln_median[0, 0], first + np.log(3.5))


def test_the_sigmas_of_wang_and_others_are_those_of_their_table():
    values = compute_values("WangEtAl2025", "RSD595")
    np.testing.assert_allclose(values.tau[0, 0], [0.195, 0.195, 0.1825, 0.17])
    np.testing.assert_allclose(values.phi[0, 0], [0.35, 0.322, 0.315, 0.308])
    np.testing.assert_allclose(values.sigma, np.hypot(values.tau, values.phi))


@pytest.mark.parametrize(
    ("imt", "median", "wrong_factor"), [("CAV", 0.25, 9.81), ("IA", 0.1, 100), ("RSD595", 10, 100)]
)
def test_a_function_in_another_unit_is_rejected(imt, median, wrong_factor):
    def build_relation(factor):
        slope = 0.3 if imt == "RSD595" else -1.0
        return sc.gmpe(
            lambda mag, rjb: np.log(factor * median) + mag - 6 + slope * np.log((rjb + 5) / 25), imts=[imt]
        )

    assert sc.load_candidates(build_relation(1))[0].non_spectral_imts == {imt}
    with raises_input_error("implausible_amplitude", imt=imt):
        sc.load_candidates(build_relation(wrong_factor))


def test_a_last_branch_for_pgv_gives_no_optional_measure():
    relation = sc.gmpe(
        lambda imt, mag, rjb: mag - np.log(rjb + 5) - (5.0 if imt == "PGA" or imt.period else 0.5)
    )
    assert sc.load_candidates(relation)[0].non_spectral_imts == {"PGA", "PGV"}


def test_pools_share_a_candidate_for_their_own_measures():
    by_name = {candidate.name: candidate for candidate in sc.load_candidates("cav", "arias")}
    assert by_name["CampbellBozorgnia2019"].non_spectral_imts == {"CAV", "IA"}
    assert not any(candidate.supports("SA(1.0)") for candidate in by_name.values())
