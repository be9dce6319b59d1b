"""The analyst's control of sigma and sigma_mu, and branches that differ in scaling."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from engine_calls import IMTS, evaluate_in_engine
from hazard_scenarios import draw_scenarios
from scipy.stats import norm
from simulated_records import POOL

import seismocombo as sc
from seismocombo.exporting.logic_trees.scaling_corners import build_corner_scenarios
from seismocombo.model.branches import build_scaling_branches

SLOPES = np.array([[-1, -1, 1, 1], [-1, 1, -1, 1]])


def compute_branch_moments(model, read_tree, directory, table, **options):
    tree = read_tree(sc.export(model, directory, **options))
    weights = [branch.weight["weight"] for branch in tree.branches]
    medians, sigma, _, _ = evaluate_in_engine(
        [branch.gsim for branch in tree.branches], table, split_by_mag=False
    )
    mean = np.average(medians, 0, weights)
    return mean, np.sqrt(np.average((medians - mean) ** 2, 0, weights)), sigma[0]


@pytest.mark.parametrize("floor", [0.0, 0.2])
@pytest.mark.parametrize("scaling", [False, True])
def test_branches_keep_the_mean_and_variance_above_any_floor(
    small_model, read_tree, tmp_path, scaling, floor
):
    table = draw_scenarios(small_model)
    expected = small_model.predict(table, imts=IMTS).transpose()
    mean, spread, sigma = compute_branch_moments(
        small_model, read_tree, tmp_path, table, scaling=scaling, sigma_mu_floor=floor
    )
    assert expected["sigma_mu"].min() < 0.2 < expected["sigma_mu"].max()
    assert mean == pytest.approx(expected["ln_median"].to_numpy(), abs=1e-7)
    assert spread == pytest.approx(np.maximum(expected["sigma_mu"].to_numpy(), floor), abs=1e-7)
    assert sigma == pytest.approx(expected["sigma"].to_numpy())


def test_scaling_branches_have_the_normals_hazard_in_any_direction():
    points = np.array([(branch.epsilon, *branch.slopes) for branch in build_scaling_branches()])
    weights = np.array([branch.weight for branch in build_scaling_branches()])
    directions = np.random.default_rng(0).normal(size=(3, 50))
    projections = points @ (directions / np.linalg.norm(directions, axis=0))
    for power, expected in enumerate([1, 0, 1, 0, 3, 0]):
        assert weights @ projections**power == pytest.approx(expected, abs=1e-7)
    for level in (0.0, 1.0, 2.0):
        rate = weights @ norm.sf(level, 0.3 * projections, 0.6)
        assert rate == pytest.approx(norm.sf(level, 0, np.hypot(0.3, 0.6)), rel=0.02)


def compute_slope_covariance(medians, weights):
    return np.cov(SLOPES @ medians.T, aweights=weights, ddof=0)


def compute_branch_slope_covariance(model, equation):
    corners = build_corner_scenarios(model)
    outputs = equation.with_scaling(corners).evaluate(corners, ["PGA"])
    medians = np.array([branch.apply(outputs)["ln_median"][0] for branch in build_scaling_branches()])
    return corners, compute_slope_covariance(medians, [branch.weight for branch in build_scaling_branches()])


def test_the_slopes_vary_as_in_refits_drawn_from_the_covariance(small_model):
    equation = small_model.equation
    median = replace(equation.median, extrapolation=None, structure_root=0 * equation.median.structure_root)
    equation = replace(equation, median=median)
    corners, actual = compute_branch_slope_covariance(small_model, equation)

    # The median is linear in its coefficients, so one step along each column of the root is exact.
    def evaluate_shifted(step):
        moved = replace(median, coefficients=median.coefficients + step)
        return replace(equation, median=moved).evaluate(corners, ["PGA"])["ln_median"][0]

    steps = (
        SLOPES
        @ np.array(
            [evaluate_shifted(column) - evaluate_shifted(0) for column in median.parameter_root[0].T]
        ).T
    )
    expected = steps @ steps.T
    assert np.diag(actual) == pytest.approx(np.diag(expected), rel=0.1)
    assert actual == pytest.approx(expected, abs=0.1 * expected.max())


def test_two_candidates_differ_in_scaling_as_their_branches_do(small_records):
    model = sc.combine(small_records, ["BooreEtAl2014", "CauzziEtAl2014"], sc.Recipe(adjust=False))
    corners, actual = compute_branch_slope_covariance(model, model.equation)
    candidate_values = model.predict_candidates(
        pd.DataFrame(corners).drop(columns=["z1pt0", "z2pt5"], errors="ignore"), imts="PGA"
    )
    expected = compute_slope_covariance(
        candidate_values["ln_median"].to_numpy()[:, 0].T, model.equation.median.prior_weights[0]
    )
    assert actual == pytest.approx(expected, abs=1e-6)


def test_one_candidate_has_no_scaling_uncertainty(small_records, read_tree, tmp_path):
    model = sc.combine(small_records, ["BooreEtAl2014"], sc.Recipe(adjust=False))
    _, spread, _ = compute_branch_moments(
        model, read_tree, tmp_path, draw_scenarios(model, 9), scaling=True, sigma_mu_floor=0.1
    )
    assert spread == pytest.approx(0.1)


def test_the_candidates_own_sigma_is_their_weighted_mean(small_model, read_tree, tmp_path):
    table = draw_scenarios(small_model, 30)
    mean, _, sigma = compute_branch_moments(small_model, read_tree, tmp_path, table, sigma="Candidates")
    candidate_values = small_model.predict_candidates(table, imts="PGA")["sigma"].to_numpy()[:, 0]
    fitted = small_model.predict(table, imts="PGA")
    assert len(small_model.pool) == len(POOL)
    assert sigma[0] == pytest.approx(candidate_values @ small_model.equation.median.prior_weights[0])
    assert np.abs(sigma[0] - fitted["sigma"][:, 0]).max() > 0.02
    assert mean[0] == pytest.approx(fitted["ln_median"][:, 0].to_numpy())


@pytest.mark.slow
def test_csv_tables_rebuild_the_scaling_branches(small_model, export_branches, tmp_path):
    options = {"scaling": True, "sigma_mu_floor": 0.15, "sigma": "candidates"}
    directory = sc.export(small_model, tmp_path / "csv", "csv", **options)
    table = pd.read_csv(directory / "ground_motion.csv").query("imt == 'PGA'").iloc[::97]
    branches = pd.read_csv(directory / "branches.csv")
    shifts = branches[["epsilon", "by_magnitude", "by_distance"]].to_numpy() @ (
        table[["parallel", "by_magnitude", "by_distance"]].to_numpy().T
    )
    medians, sigma, _, _ = evaluate_in_engine(export_branches(small_model, **options), table, ["PGA"], False)[
        :, :, 0
    ]
    assert np.log(table["median"].to_numpy()) + shifts == pytest.approx(medians, abs=1e-3)
    assert table["sigma"].to_numpy() == pytest.approx(sigma[0], abs=1e-4)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"sigma_mu_floor": -0.1}, "sigma_mu_floor_out_of_range"),
        ({"sigma_mu_floor": float("nan")}, "sigma_mu_floor_out_of_range"),
        ({"sigma": "own"}, "unknown_sigma"),
        ({"scaling": True, "branches": 5}, "scaling_option_conflict"),
        ({"scaling": True, "nonergodic": True}, "scaling_option_conflict"),
    ],
)
def test_invalid_options_are_rejected(small_model, tmp_path, options, code):
    with raises_input_error(code):
        sc.export(small_model, tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())
