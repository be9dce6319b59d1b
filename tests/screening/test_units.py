"""The possible units are weighed against each other, down to the smallest earthquakes."""

import numpy as np
import pytest
from assertions import raises_input_error
from scipy.stats import norm
from simulated_records import POOL, build_mixture_truth, simulate_records, simulate_small_earthquakes

import seismocombo as sc
from seismocombo.report.findings import collect_findings
from seismocombo.screening.preparation import prepare_study
from seismocombo.screening.unit_posterior import compute_unit_posterior

POOLS = ["induced", POOL, "Atkinson2015", "PezeshkEtAl2011"]


def find_unit_error(records, pool, factor=1.0, imt="PGA"):
    """Return the error that `imt` of `records` gives when multiplied by `factor`, or None."""
    try:
        prepare_study(records.assign(**{imt: records[imt] * factor}), pool, imt)
    except sc.InputError as error:
        assert error.code == "implausible_units"
        return error
    return None


def get_cause(error):
    """Return the code and the unit of the likeliest cause of `error`."""
    return error and (error.values["cause"].code, error.values["cause"].values["unit"])


@pytest.mark.slow
@pytest.mark.parametrize("magnitudes", [(-1.0, 1.0), (0.0, 2.7), (2.0, 4.0)])
@pytest.mark.parametrize(
    "truth",
    [
        "Atkinson2015",
        "DouglasEtAl2013StochasticSD010Q600K060",
        "DouglasEtAl2013StochasticSD100Q1800K005",
        "ZalachorisRathje2019",
    ],
)
def test_small_earthquakes_in_stated_units_pass_however_weak_or_strong_their_region(truth, magnitudes):
    records = simulate_small_earthquakes(truth, magnitudes=magnitudes, imts=["PGA", "PGV", "SA(0.3)"])
    stated = sc.read_flatfile(records, units={"acceleration": "g", "PGV": "cm/s"})
    assert len(prepare_study(stated, "BooreEtAl2014").imts) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("imt", "factor", "expected"),
    [
        ("PGA", 1, None),
        ("PGA", 100, ("undeclared_unit", "%g")),
        ("PGA", 981, ("undeclared_unit", "cm/s2")),
        ("PGA", 0.01, ("misdeclared_unit", "%g")),
        ("PGV", 0.01, ("undeclared_unit", "m/s")),
    ],
)
def test_small_earthquakes_get_one_diagnosis_whatever_the_pool(imt, factor, expected):
    records = sc.read_flatfile(simulate_small_earthquakes(magnitudes=(0, 2.2), imts=[imt]))
    errors = [find_unit_error(records, pool, factor, imt) for pool in (POOLS if imt == "PGA" else POOLS[:3])]
    assert set(map(get_cause, errors)) == {expected}


def test_stable_hard_rock_passes_at_high_frequencies_and_its_unit_errors_do_not():
    imt = "SA(0.05)"
    records = simulate_records(imts=(), magnitudes=(4.5, 5.5), distances=(10, 100)).assign(vs30=2000.0)
    records[imt] = np.exp(build_mixture_truth({"PezeshkEtAl2011": 1.0})(records, imt))
    for table in (records, records.assign(tectonic_region="stable")):
        assert find_unit_error(table, "PezeshkEtAl2011", 1, imt) is None
        assert find_unit_error(table, "PezeshkEtAl2011", 9.81, imt) is not None
    assert get_cause(find_unit_error(table, "PezeshkEtAl2011", 9.81, imt)) == ("undeclared_unit", "m/s2")
    assert get_cause(find_unit_error(table, "PezeshkEtAl2011", 1 / 9.81, imt)) == ("misdeclared_unit", "m/s2")


@pytest.mark.parametrize(("truth", "depth"), [("ZhaoEtAl2006SSlab", 60.0), ("ZhaoEtAl2006SInter", 25.0)])
def test_subduction_records_are_checked_against_a_subduction_reference(truth, depth):
    records = simulate_records(imts=(), magnitudes=(5.5, 7.5), distances=(10, 80))
    records = records[["event_id", "mag", "rjb", "vs30"]].assign(hypo_depth=depth)
    records["PGA"] = np.exp(build_mixture_truth({truth: 1.0})(records, "PGA"))
    assert find_unit_error(records, truth) is None
    assert get_cause(find_unit_error(records, truth, 1 / 9.81)) == ("misdeclared_unit", "m/s2")


def test_an_offset_that_two_units_would_explain_names_both():
    records = sc.read_flatfile(simulate_small_earthquakes(magnitudes=(1, 3.5), offset=1.5))
    error = find_unit_error(records, "induced", 9.81)
    causes = [error.values["cause"], *error.values["other_causes"]]
    assert {"%g", "m/s2"} <= {cause.values["unit"] for cause in causes}


def simulate_shifted_region(truth, offset, imts=("PGA",), **columns):
    """Simulate plain columns of `imts` that lie `offset` ln units from the GMPE `truth`."""
    records = simulate_records(imts=(), magnitudes=(5.5, 7.2), distances=(10, 80))
    records = sc.read_flatfile(records[["event_id", "mag", "rjb", "vs30"]].assign(PGA=0.1, **columns))
    records.attrs = {}
    compute_truth = build_mixture_truth({truth: 1.0})
    return records.assign(**{imt: np.exp(compute_truth(records, imt) + offset) for imt in imts})


def test_a_weak_crustal_region_passes_in_g_and_not_in_m_s2():
    records = simulate_shifted_region("BooreEtAl2014", -0.9)
    assert find_unit_error(records, POOL) is None
    assert get_cause(find_unit_error(records, POOL, 9.81)) == ("undeclared_unit", "m/s2")


def test_a_strong_interface_region_passes_in_stated_g_and_not_ten_times_weaker():
    pool = "ParkerEtAl2020SInter"
    records = simulate_shifted_region(pool, 1.3, hypo_depth=30.0, tectonic_region="interface")
    assert find_unit_error(sc.read_flatfile(records, units={"PGA": "g"}), pool) is None
    assert find_unit_error(records, pool, 1 / 9.81).values["hint"].code == "state_unit"


def test_induced_records_in_m_s2_are_refused():
    assert get_cause(find_unit_error(simulate_small_earthquakes(), "induced", 9.81))[1] == "m/s2"


def test_pgv_settles_the_unit_of_pga_even_if_it_is_not_fitted():
    records = simulate_shifted_region("BooreEtAl2014", -1.4, ["PGA", "PGV"])
    records = records.assign(PGA=records["PGA"] * 9.81)
    assert find_unit_error(records.drop(columns="PGV"), POOL) is None
    assert get_cause(find_unit_error(records, POOL)) == ("undeclared_unit", "m/s2")


def test_one_period_in_another_unit_is_named(small_records):
    with raises_input_error("implausible_units", imt="SA(1.0)"):
        prepare_study(small_records.assign(**{"SA(1.0)": small_records["SA(1.0)"] * 9.81}), POOL)


def test_a_stated_unit_settles_a_doubt_survives_ingest_and_lapses_on_rescaling(run_cli, tmp_path):
    records = simulate_shifted_region("BooreEtAl2014", -1.4)
    assert find_unit_error(records, POOL).values["hint"].code == "state_unit"
    records.rename(columns={"PGA": "PGA (g)"}).to_csv(tmp_path / "source.csv", index=False)
    assert run_cli("ingest", tmp_path / "source.csv", "-o", tmp_path / "records.csv")[0] == 0
    ingested = sc.read_flatfile(tmp_path / "records.csv")
    assert find_unit_error(ingested.iloc[::2], POOL) is None
    assert find_unit_error(ingested, POOL, np.exp(2.8)).values["hint"].code == "state_unit"


@pytest.mark.parametrize(("offset", "factor"), [(-0.5, 9.81), (0.5, 1 / 9.81)])
def test_a_wrongly_stated_tenfold_unit_is_refused_without_pgv(offset, factor):
    records = simulate_shifted_region("BooreEtAl2014", offset + np.log(factor))
    error = find_unit_error(sc.read_flatfile(records, units={"PGA": "g"}), POOL)
    assert (get_cause(error)[1], error.values["hint"].code) == ("m/s2", "correct_unit")


@pytest.mark.parametrize(("offset", "expected_count"), [(0.8, 0), (1.4, 1)])
def test_a_stated_unit_that_passes_against_the_evidence_is_a_finding(offset, expected_count):
    records = sc.read_flatfile(simulate_shifted_region("BooreEtAl2014", offset), units={"PGA": "g"})
    findings = collect_findings(sc.combine(records, "BooreEtAl2014"), None)
    assert [finding.code for finding in findings].count("doubtful_unit") == expected_count


def test_the_posterior_of_one_measure_matches_the_closed_form():
    ln_factors, posterior = compute_unit_posterior(
        ["PGA"], [np.array([[1.2]])], np.array([[0.25]]), np.array([True])
    )
    priors = np.where(ln_factors[:, 0] == 0, 1.0, 0.01)
    expected = priors * (
        0.9 * norm.pdf(1.2, ln_factors[:, 0], 0.5) + 0.1 * norm.pdf(1.2, ln_factors[:, 0], 0.8)
    )
    assert posterior == pytest.approx(expected / expected.sum())
