"""An amplification that depends on the rock motion."""

from dataclasses import replace

import numpy as np
import pytest
from assertions import raises_input_error
from hazard_scenarios import draw_scenarios
from scipy import stats
from soil_convolution import build_soil_table, convolve_rupture, interpolate_soil

import seismocombo as sc
from seismocombo.model.amplification_reader import read_amplification
from seismocombo.model.branches import Branch, build_branches
from seismocombo.model.conversions.conversion import Conversion
from seismocombo.model.scenarios import extract_arrays
from seismocombo.model.soil_distribution import SoilDistribution
from seismocombo.model.variant import Variant

CSV = """imt,rock_level,amplification,sigma_ln,scatter_ln,reference_vs30
PGA,0.01,2,0.1,0.2,760
PGA,1,0.8,0.2,0.3,760
SA(1.0),0.1,2,0.1,0.2,760
"""


def build_distributions(model, table, scenario, imt, branches, **options):
    """Build the `SoilDistribution` of each of `branches` for `scenario` on the soil `table`."""
    variant = Variant(amplification=read_amplification(table), **options)
    outputs = variant.evaluate(model.equation, extract_arrays(scenario, model.equation.requires), [imt])
    return [
        SoilDistribution.from_outputs(
            variant.amplification, outputs, [imt], branch, total_variance=variant.total_variance
        )[0]
        for branch in branches
    ]


@pytest.mark.parametrize("branch_count", [1, 3])
@pytest.mark.parametrize(
    ("strength", "scatter", "ln_error"),
    [(0.3, 0.2, 0.15), (0.95, 0.25, 0.2), (1.1, 0.15, 0.1), (0.7, 0, 0), (0.9, 0.3, 0.35)],
)
@pytest.mark.parametrize(("mag", "rjb"), [(5.5, 30), (7.5, 3)])
def test_design_levels_match_a_numerical_convolution(
    small_model, mag, rjb, strength, scatter, ln_error, branch_count
):
    table = build_soil_table(strength, scatter, ln_error)
    scenario = draw_scenarios(small_model, 1, mag=mag, rjb=rjb, vs30=760)
    rock = small_model.predict(scenario.drop(columns=["z1pt0", "z2pt5"], errors="ignore"), imts="PGA")
    ln_levels, branches = np.linspace(-5, 2, 71), build_branches(branch_count, nonlinear_site=True)
    distributions = build_distributions(
        small_model, table, scenario, "PGA", branches, total_variance=branch_count == 1
    )
    poes = sum(
        branch.weight * distribution.compute_exceedance(ln_levels, 4.0)[:, 0]
        for branch, distribution in zip(branches, distributions, strict=True)
    )
    expected_poes = convolve_rupture(table, "PGA", rock, ln_levels, 4.0)
    design_levels, expected_levels = (
        np.exp(np.interp(-np.log([0.5, 0.1, 0.01, 0.002]), -np.log(values + 1e-30), ln_levels))
        for values in (poes, expected_poes)
    )
    assert design_levels == pytest.approx(expected_levels, rel=0.02)


def test_a_power_law_has_the_sigma_of_bazzurro_and_cornell(small_model):
    table = build_soil_table().query("imt == 'PGA'").iloc[[0, -1]].assign(sigma_ln=0.1, scatter_ln=0.2)
    table["amplification"] = table["rock_level"] ** -0.4
    scenario = {"mag": 6.5, "rjb": 20, "imts": "PGA"}
    rock, soil = (
        small_model.predict(vs30=760, **scenario),
        small_model.predict(amplification=table, **scenario),
    )
    assert soil.ln_median.item() == pytest.approx(0.6 * rock.ln_median.item())
    assert soil.sigma.item() == pytest.approx(np.hypot(0.6 * np.hypot(rock.tau, rock.phi_ss), 0.2).item())
    assert soil.sigma_mu.item() == pytest.approx(np.hypot(0.6 * rock.sigma_mu, 0.1).item())
    assert set(soil) == set(rock)


@pytest.mark.parametrize("options", [{}, {"conversion": Conversion("RotD100", 0.3)}, {"sigma_mu_floor": 0.5}])
@pytest.mark.parametrize("branch", [Branch(site_epsilon=0.0), Branch(1.0, 1.2, site_epsilon=-1.5)])
def test_constant_factors_give_the_lognormal_of_the_branch(small_model, branch, options):
    table = build_soil_table(strength=0).assign(sigma_ln=0.2, scatter_ln=0.25)
    scenarios = draw_scenarios(small_model, 5)
    [distribution] = build_distributions(small_model, table, scenarios, "SA(0.45)", [branch], **options)
    variant = Variant(amplification=read_amplification(table), **options)
    arrays = extract_arrays(scenarios, small_model.equation.requires)
    lognormal = branch.apply(variant.evaluate(small_model.equation, arrays, ["SA(0.45)"]))
    ln_levels = np.linspace(-6, 1, 8)
    expected = stats.norm.sf(ln_levels[:, None], lognormal["ln_median"], lognormal["sigma"])
    assert distribution.compute_exceedance(ln_levels, 99.0) == pytest.approx(expected, rel=5e-3, abs=1e-7)


def test_factors_are_interpolated_in_level_and_period_and_held_beyond_the_levels():
    table = build_soil_table()
    ln_rock = np.log([1e-5, 0.05, 0.4, 20])
    short, long = (np.array(interpolate_soil(table, imt, ln_rock)) for imt in ("SA(0.2)", "SA(1.0)"))
    fraction = np.log(0.5 / 0.2) / np.log(5)
    amplification = read_amplification(table.sample(frac=1, random_state=0))
    assert amplification.interpolate("SA(0.5)", ln_rock) == pytest.approx(short + fraction * (long - short))


def test_a_scatter_without_levels_joins_the_single_station_sigma(small_model):
    table = build_soil_table().drop_duplicates("imt").drop(columns="rock_level")
    with_scatter, without = (
        small_model.predict(mag=6, rjb=10, amplification=rows)
        for rows in (table, table.drop(columns="scatter_ln"))
    )
    assert with_scatter.phi.to_numpy() == pytest.approx(np.hypot(without.phi, 0.2).to_numpy())


def test_header_spellings_give_the_same_table(tmp_path):
    (tmp_path / "clean.csv").write_text(CSV)
    (tmp_path / "other.csv").write_text(
        CSV.replace("rock_level", "Level (g)").replace("scatter_ln", "phi_lnAF")
    )
    expected = read_amplification(tmp_path / "clean.csv")
    assert read_amplification(tmp_path / "other.csv") == expected
    assert expected.is_nonlinear
    assert not replace(expected, imts=("PGA", "PGV", "SA(1.0)")).is_nonlinear


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("PGA,1,", "PGA,0.010,", "duplicate_imt"),
        ("rock_level", "input", "duplicate_imt"),
        ("PGA,1,", "PGA,981,", "rock_level_out_of_range"),
        ("PGA,1,", "PGA,,", "rock_level_out_of_range"),
        ("PGA,0.01,", "PGA,0,", "rock_level_out_of_range"),
        ("scatter_ln", "aleatory_sd", "unread_scatter_column"),
        ("0.3,760", "30,760", "amplification_out_of_range"),
        ("rock_level", "scatter", "invalid_amplification_columns"),
    ],
)
def test_an_invalid_table_is_rejected(tmp_path, old, new, code):
    (tmp_path / "site.csv").write_text(CSV.replace(old, new))
    with raises_input_error(code):
        read_amplification(tmp_path / "site.csv")


def test_outputs_that_must_be_lognormal_are_rejected(small_model, tmp_path):
    with raises_input_error("avgsa_on_nonlinear_site"):
        small_model.predict(
            mag=6, rjb=10, imts="AvgSA", avg_periods=[0.3, 1], amplification=build_soil_table()
        )
    for to in ("table", "csv"):
        with raises_input_error("site_model_table"):
            sc.export(small_model, tmp_path, to, amplification=build_soil_table())
