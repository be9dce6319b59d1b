"""The bundled relations: Spudich and others (1997, 1999) and Idriss (1991, 1995)."""

import math

import numpy as np
import pandas as pd
import pytest

from seismocombo.candidates import evaluate_pool, load_candidates
from seismocombo.candidates.probing.scenarios import build_scenarios
from seismocombo.core.imts import format_spectral_imt

ROCK_AND_SOIL = build_scenarios(7.0, 10.0, vs30=[620, 310])


def evaluate_source(source, scenarios, imts):
    return evaluate_pool(load_candidates(source), scenarios, imts, None)


def test_spudich_1999_matches_opensha_pga():
    values = evaluate_source("SpudichEtAl1999", ROCK_AND_SOIL, ["PGA"])
    np.testing.assert_allclose(np.exp(values.ln_median[0, 0]), [0.239371, 0.309793], rtol=1e-4)
    assert (values.sigma[0, 0, 0], values.tau[0, 0, 0]) == pytest.approx((0.467646, 0.248679), rel=1e-4)


def test_spudich_1999_matches_all_opensha_values(shared):
    """The relation predicts the geometric mean, so skip the random component's sigma and phi."""
    table = pd.read_csv(shared / "data" / "reference" / "sea99_verification_opensha.csv")
    table = table[(table.component == "Average Horizontal") | (table.std_type == "Inter-Event")]
    imts = [format_spectral_imt(period) if period else "PGA" for period in table.period_s]
    values = evaluate_source("SpudichEtAl1999", ROCK_AND_SOIL, imts)
    values_by_type = {
        "": np.exp(values.ln_median),
        "Total": values.sigma,
        "Inter-Event": values.tau,
        "Intra-Event": values.phi,
    }
    rows = zip(table.std_type.fillna(""), table.site, strict=True)
    actual = [
        values_by_type[std_type][row, 0, int(site == "Soil")] for row, (std_type, site) in enumerate(rows)
    ]
    assert len(actual) == 235
    np.testing.assert_allclose(actual, table.value, rtol=1e-4)


def test_spudich_1997_converts_pseudo_velocity_to_g():
    velocity = 10 ** (1.912 + 0.45 - 0.014 - 0.837 * math.log10(math.hypot(10, 2.9)))
    actual = np.exp(evaluate_source("SpudichEtAl1997", ROCK_AND_SOIL, ["SA(1.0)"]).ln_median[0, 0])
    np.testing.assert_allclose(actual, 2 * math.pi * velocity / 980 * np.array([1, 10**0.214]))


@pytest.mark.parametrize(("name", "reverse"), [("Idriss1991", 0.2), ("Idriss1995", 0.28)])
def test_idriss_reverse_faulting_raises_the_median(name, reverse):
    imts = ["PGA", "SA(0.2)", "SA(1.0)"]
    faulting = evaluate_source(name, build_scenarios(7.0, 20.0, rake=[0, -90, 45, 90]), imts).ln_median[:, 0]
    np.testing.assert_allclose(faulting - faulting[:, :1], [[0, 0, reverse / 2, reverse]] * 3, atol=1e-12)


def test_idriss_1991_changes_its_coefficients_above_magnitude_six():
    actual = evaluate_source(
        "Idriss1991", build_scenarios([6.0, 6.1], 10.0, hypo_depth=0), ["PGA"]
    ).ln_median[0, 0]
    small = -0.15 + math.exp(2.261 - 0.083 * 6.0) - math.exp(1.602 - 0.142 * 6.0) * math.log(30)
    large = -0.05 + math.exp(3.477 - 0.284 * 6.1) - math.exp(2.475 - 0.286 * 6.1) * math.log(30)
    np.testing.assert_allclose(actual, [small, large])


def test_idriss_1995_combines_its_pga_with_the_spectral_shape_of_1991():
    scenarios = build_scenarios([7.0, 7.5], 10.0, hypo_depth=0)
    old, new = (evaluate_source(name, scenarios, ["PGA", "SA(1.0)"]) for name in ("Idriss1991", "Idriss1995"))
    ln_pga = math.exp(2.763 - 0.262 * 7) - math.exp(2.215 - 0.288 * 7) * math.log(20)
    assert new.ln_median[0, 0, 0] == pytest.approx(ln_pga)
    np.testing.assert_allclose(np.diff(new.ln_median, axis=0), np.diff(old.ln_median, axis=0))
    np.testing.assert_allclose([old.sigma[0, 0], new.sigma[0, 0]], [[0.41, 0.38], [0.45, 0.42]])


def test_six_thesis_relations_agree_on_rock():
    values = evaluate_source(
        "thesis-1997", build_scenarios(6.5, 15.0, vs30=760, hypo_depth=5), ["PGA", "SA(1.0)"]
    )
    assert values.ln_median.shape[1] == 6
    assert np.nanmax(np.abs(values.ln_median - np.nanmean(values.ln_median, axis=1, keepdims=True))) < 0.5
