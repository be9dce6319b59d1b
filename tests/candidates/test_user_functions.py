"""A user's own relation, declared with `@sc.gmpe`."""

import json
import math
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest
from assertions import raises_input_error

import seismocombo as sc
from seismocombo.candidates import deserialize_pool, evaluate_pool
from seismocombo.candidates.probing.scenarios import build_scenarios
from seismocombo.core.imts import IMT_TYPES, ImtType
from seismocombo.core.io.bundled import get_bundled_directory

SCENARIOS = build_scenarios(mag=[5.0, 7.0, 6.0, 7.0], rjb=[0, 15, 120, 60], vs30=[300, 760, 450, 200])
MAG, RJB = SCENARIOS["mag"], SCENARIOS["rjb"]
EXAMPLE = get_bundled_directory("gmpes") / "example_relation.py"


def compute_ln_pga(mag, rjb):
    return 1.9 + 1.1 * (mag - 6) - 1.25 * np.log(np.hypot(rjb, 6)) - 0.009 * rjb


def evaluate_source(source, imts=("PGA",)):
    """Return ln median, sigma, tau and phi of the one candidate in `source`, shaped (4, imt, row)."""
    values = evaluate_pool(sc.load_candidates(source), SCENARIOS, imts, None)
    return np.array([values.ln_median, values.sigma, values.tau, values.phi])[:, :, 0]


@pytest.mark.parametrize("decorator", [sc.gmpe, sc.gmpe(), sc.gmpe(imts=["pga"], component="rotd50")])
def test_decorator_works_in_every_form(decorator):
    @decorator
    def local(imt, mag, rjb, vs30):
        return compute_ln_pga(mag, rjb) - 0.5 * np.log(vs30 / 760)

    [candidate] = sc.load_candidates(local)
    assert (candidate.name, candidate.component) == ("local", "RotD50")
    assert candidate.requires == {"mag", "rjb", "vs30"}
    np.testing.assert_allclose(evaluate_source(local)[0, 0], local("PGA", MAG, RJB, SCENARIOS["vs30"]))


@pytest.mark.parametrize(
    ("deviations", "expected"),
    [((), [np.nan] * 3), ((0.6,), [0.6, np.nan, np.nan]), ((0.3, 0.4), [0.5, 0.3, 0.4])],
)
def test_standard_deviations_are_optional(deviations, expected):
    local = sc.gmpe(lambda imt, mag, rjb: (compute_ln_pga(mag, rjb), *deviations))
    np.testing.assert_allclose(evaluate_source(local)[1:, 0, 0], expected)


def test_scalar_and_row_mixing_functions_give_per_row_values():
    def use_math_module(mag, rjb):
        return compute_ln_pga(math.fabs(mag), math.fabs(rjb))

    def use_conditional(mag, rjb):
        return compute_ln_pga(mag if mag > 0 else 0, rjb)

    def use_first_magnitude(mag, rjb):
        return compute_ln_pga(mag[0], rjb)

    def modify_argument(mag, rjb):
        rjb[:] *= 2
        return compute_ln_pga(mag, rjb / 2)

    for function in (use_math_module, use_conditional, use_first_magnitude, modify_argument):
        np.testing.assert_allclose(
            evaluate_source(sc.gmpe(function))[0, 0], compute_ln_pga(MAG, SCENARIOS["rjb"])
        )


def test_function_of_log_distance_is_finite_at_the_source():
    for log in (np.log, math.log):
        local = sc.gmpe(lambda mag, rjb, log=log: mag - 5 - log(rjb))
        assert evaluate_source(local)[0, 0, 0] == 0


@pytest.mark.parametrize("declared", [None, ["PGA", "SA(0.25)", "SA(1)"]])
def test_imts_are_probed_and_intermediate_periods_interpolated(declared):
    @sc.gmpe(imts=declared)
    def local(imt, mag, rjb):
        return compute_ln_pga(mag, rjb) + {"PGA": 0.0, "SA(0.25)": 0.8, "SA(1.0)": -0.4}[imt]

    actual = evaluate_source(local, ["SA(0.5)", "SA(1.0)", "SA(2.0)", "PGV"])[0] - compute_ln_pga(MAG, RJB)
    np.testing.assert_allclose(actual[:, 0], [0.2, -0.4, np.nan, np.nan])


def test_function_of_period_is_evaluated_without_interpolation():
    local = sc.gmpe(lambda imt, mag, rjb: compute_ln_pga(mag, rjb) - math.sqrt(imt.period))
    actual = evaluate_source(local, ["SA(0.137)", "PGV"])[0] - compute_ln_pga(MAG, RJB)
    np.testing.assert_allclose(actual[:, 0], [-math.sqrt(0.137), np.nan])


def test_function_that_ignores_imt_supports_only_pga():
    [candidate] = sc.load_candidates(sc.gmpe(lambda imt, mag, rjb: compute_ln_pga(mag, rjb)))
    assert (candidate.non_spectral_imts, candidate.period_range) == ({"PGA"}, None)
    with raises_input_error("undeclared_imts"):
        sc.load_candidates(sc.gmpe(lambda imt, mag, rjb: compute_ln_pga(mag, rjb) - (imt != "PGA")))


@pytest.mark.parametrize("factor", [0.1, 10])
def test_relation_off_by_a_factor_of_ten_loads(factor):
    local = sc.gmpe(lambda mag, rjb: compute_ln_pga(mag, rjb) + math.log(factor))
    np.testing.assert_allclose(evaluate_source(local)[0, 0], compute_ln_pga(MAG, RJB) + math.log(factor))


@pytest.mark.parametrize(
    ("transform", "code", "cause"),
    [
        (lambda ln_median: ln_median + math.log(981), "implausible_amplitude", ""),
        (lambda ln_median: ln_median + math.log(100), "implausible_amplitude", ""),
        (lambda ln_median: ln_median - math.log(100), "implausible_amplitude", ""),
        (np.exp, "linear_median", ""),
        (lambda ln_median: ln_median / math.log(10), "log10_median", ""),
        (lambda ln_median: (ln_median, 65), "implausible_sigma", ""),
        (lambda ln_median: {"median": ln_median}, "candidate_probe_failed", "(ln_median, tau, phi)"),
        (lambda ln_median: None, "candidate_probe_failed", "LookupError"),
        (lambda ln_median: ln_median + {}["c1"], "candidate_probe_failed", "KeyError: 'c1'"),
    ],
)
def test_invalid_results_are_rejected_at_load_time(transform, code, cause):
    with raises_input_error(code, candidate="local") as raised:
        sc.load_candidates(sc.gmpe(name="local")(lambda imt, mag, rjb: transform(compute_ln_pga(mag, rjb))))
    assert cause in raised.value.values.get("cause", "")


def test_pgv_in_metres_per_second_is_rejected():
    local = sc.gmpe(
        lambda imt, mag, rjb: compute_ln_pga(mag, rjb) - 0.4 * (imt == "PGV"), imts=["PGA", "PGV"]
    )
    with raises_input_error("implausible_amplitude", imt="PGV"):
        sc.load_candidates(local)


def test_invalid_declaration_is_rejected():
    with raises_input_error("unknown_gmpe_parameter", parameter="r_jb") as raised:
        sc.gmpe(lambda imt, mag, r_jb: 0)
    assert "rjb" in raised.value.values["hint"]
    with raises_input_error("unknown_gmpe_keyword", keyword="periods"):
        sc.gmpe(periods=[1])(compute_ln_pga)
    with raises_input_error("unknown_component", component="radial"):
        sc.gmpe(component="radial")(compute_ln_pga)
    with raises_input_error("unmarked_function"):
        sc.load_candidates(compute_ln_pga)


def test_distinct_relations_with_one_name_are_both_kept():
    def build_shifted(shift):
        return sc.gmpe(lambda mag, rjb: compute_ln_pga(mag, rjb) + shift, name="local")

    pool = sc.load_candidates(build_shifted(0), build_shifted(0.3))
    assert [candidate.name for candidate in pool] == ["local", "local (2)"]
    restored = deserialize_pool(
        [candidate.to_spec() for candidate in pool], [build_shifted(0.3), build_shifted(0)]
    )
    np.testing.assert_allclose(
        np.diff(evaluate_pool(restored, SCENARIOS, ["PGA"], None).ln_median[0], axis=0), 0.3
    )


def test_function_marked_twice_gives_two_candidates():
    first = sc.gmpe(lambda mag, rjb: compute_ln_pga(mag, rjb), name="first")
    second = sc.gmpe(first, name="second", component="larger")
    assert [(candidate.name, candidate.component) for candidate in sc.load_candidates(first, second)] == [
        ("first", "RotD50"),
        ("second", "larger"),
    ]


def test_saved_relation_must_be_supplied_and_unchanged(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(EXAMPLE.read_text())
    specs = json.loads(json.dumps([candidate.to_spec() for candidate in sc.load_candidates(path)]))
    assert "mine.py" not in str(specs)
    with raises_input_error("missing_user_relation", name="example") as raised:
        deserialize_pool(specs)
    assert "--relations" in str(raised.value)
    np.testing.assert_array_equal(evaluate_source(deserialize_pool(specs, [path])), evaluate_source(EXAMPLE))
    path.write_text(EXAMPLE.read_text().replace("0.30, 1.55", "0.31, 1.55"))
    with raises_input_error("user_relation_changed", name="example"):
        deserialize_pool(specs, path)


@pytest.mark.parametrize(
    ("text", "code", "cause"),
    [("x = 1", "no_relations", ""), ("def (", "relations_file_failed", "SyntaxError")],
)
def test_file_without_a_valid_relation_is_rejected(tmp_path, text, code, cause):
    (tmp_path / "mine.py").write_text(text)
    with raises_input_error(code) as raised:
        sc.load_candidates(tmp_path / "mine.py")
    assert "mine.py" in str(raised.value)
    assert cause in raised.value.values.get("cause", "")


def test_relation_defined_in_a_notebook_reaches_joblib_workers():
    namespace = {"__name__": "__main__", "sc": sc, "np": np}
    exec("@sc.gmpe\ndef local(imt, mag, rjb): return mag - 5 - np.log(rjb + 5)", namespace)
    pool = sc.load_candidates(namespace["local"], EXAMPLE)
    [values] = joblib.Parallel(2)([joblib.delayed(evaluate_pool)(pool, SCENARIOS, ["PGA"], None)])
    np.testing.assert_array_equal(values.ln_median, evaluate_pool(pool, SCENARIOS, ["PGA"], None).ln_median)


def test_relation_from_a_file_survives_standard_pickle_for_openquake_workers(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(EXAMPLE.read_text())
    task = pickle.dumps((evaluate_pool, sc.load_candidates(path), SCENARIOS))
    path.unlink()
    script = (
        "import pickle, sys; evaluate, pool, scenarios = pickle.load(sys.stdin.buffer);"
        "print(evaluate(pool, scenarios, ['PGA'], None).ln_median.ravel().tolist())"
    )
    worker = subprocess.run([sys.executable, "-c", script], input=task, capture_output=True, check=True)
    assert json.loads(worker.stdout) == evaluate_source(EXAMPLE)[0, 0].tolist()


def build_small_magnitude_relation(ln_factor=0.0, **ranges):
    """Build a relation close to Atkinson (2015) at M 0 to 3, without saturation at larger magnitudes."""

    @sc.gmpe(imts=["PGA", "PGV"], **ranges)
    def field(imt, mag, rhypo):
        return (-11.8 if imt == "PGA" else -9.0) + 3.3 * mag - 1.75 * np.log(rhypo) + ln_factor

    return field


@pytest.mark.parametrize("max_mag", [0.5, 1.5, 2.7])
@pytest.mark.parametrize("max_distance", [3, 20])
def test_small_magnitude_relation_loads_only_in_correct_units(max_mag, max_distance):
    ranges = {"magnitude_range": (-0.5, max_mag), "distance_range": (0.5, max_distance)}
    assert sc.load_candidates(build_small_magnitude_relation(**ranges))[0].non_spectral_imts == {"PGA", "PGV"}
    for factor in (100, 981, 0.01):
        with raises_input_error("implausible_amplitude"):
            sc.load_candidates(build_small_magnitude_relation(np.log(factor), **ranges))


def test_small_magnitude_relation_without_a_range_gets_a_hint():
    with raises_input_error("implausible_amplitude") as raised:
        sc.load_candidates(build_small_magnitude_relation())
    assert "magnitude_range" in str(raised.value)


@pytest.fixture
def registered_cav(monkeypatch):
    """A registry with one more type, which neither the reference GMPE nor the component ratios have."""
    cav = ImtType("CAV5", "cumulative absolute velocity", "g s", max_value=20.0, pga_scaling=(3.0, 1.0, 0.0))
    monkeypatch.setitem(IMT_TYPES, cav.name, cav)


@pytest.mark.usefixtures("registered_cav")
def test_new_imt_type_is_probed_and_checked_from_its_registry_entry():
    def build_relation(factor):
        return sc.gmpe(
            lambda imt, mag, rjb: compute_ln_pga(mag, rjb) + np.log({"PGA": 1, "CAV5": factor}[imt])
        )

    pool = sc.load_candidates(build_relation(3))
    assert pool[0].non_spectral_imts == {"PGA", "CAV5"}
    np.testing.assert_allclose(evaluate_source(pool, ["CAV5"])[0, 0], compute_ln_pga(MAG, RJB) + np.log(3))
    with raises_input_error("implausible_amplitude", imt="CAV5", unit="g s"):
        sc.load_candidates(build_relation(3 * 981))
    with raises_input_error("unconvertible_imt", imt="CAV5"):
        evaluate_pool(pool, SCENARIOS, ["CAV5"], "geometric_mean")
