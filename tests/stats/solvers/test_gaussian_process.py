"""The Gaussian process solver against dense algebra and an exact reference implementation."""

import runpy

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from simulated_records import compute_ln_medians

from seismocombo.fitting.nonergodic.explained_variance import compute_explained_variance_weights
from seismocombo.stats.solvers import gaussian_process
from seismocombo.stats.solvers.gaussian_process import (
    LikelihoodBlock,
    NodeCovariance,
    ProductCovariance,
    build_sum_operator,
    solve_weights,
)


def build_problem(row_count, column_count, record_count, length, seed=0):
    """Build products on a grid with `record_count` filled cells, their variances (noise last), and values."""
    rng = np.random.default_rng(seed)
    cells = rng.choice(row_count * column_count, record_count, replace=False)
    grid = tuple(np.unique(nodes, return_inverse=True)[1] for nodes in np.divmod(cells, column_count))

    def build_node_covariance(nodes, length):
        x = np.random.default_rng(nodes.max()).random(nodes.max() + 1)
        matrix = np.exp(-np.abs(x[:, None] - x) / length)
        return NodeCovariance(np.where(matrix < 1e-9, 0, matrix).astype(np.float32), nodes)

    first, second = build_node_covariance(grid[0], 0.3), build_node_covariance(grid[1], length)
    products = [
        ProductCovariance(first, second),
        ProductCovariance(build_node_covariance(grid[0], 0.01), second),
        ProductCovariance(first, build_node_covariance(grid[1], 1.0)),
        ProductCovariance(first, build_node_covariance(grid[1], 0.1)),
    ]
    return products, np.array([0.1, 0.05, 0.2, 0.07, 0.06]), rng.normal(0, 0.6, record_count), grid


def build_dense_covariance(products, variances):
    rows = np.arange(len(products[0].first.nodes))
    return sum(
        variance * product.build_submatrix(rows).astype(float)
        for product, variance in zip(products, variances, strict=False)
    )


@pytest.mark.parametrize("length", [0.2, 1e-4], ids=["dense", "sparse"])
@pytest.mark.parametrize("shape", [(20, 40), (150, 300), (300, 150)], ids=["full", "wide", "tall"])
def test_posterior_mean_matches_dense_algebra(shape, length):
    products, variances, values, grid = build_problem(*shape, 500, length)
    values[::7] = np.nan
    is_observed, covariance = np.isfinite(values), build_dense_covariance(products, variances)
    exact = np.linalg.solve(
        covariance[is_observed][:, is_observed] + variances[-1] * np.eye(is_observed.sum()),
        values[is_observed],
    )
    weights = solve_weights(products, variances, values, grid)
    assert not weights[~is_observed].any()
    assert build_sum_operator(products, variances[:-1])(weights) == pytest.approx(
        covariance @ weights, abs=1e-3
    )
    # The solver stops at a root mean square residual of 0.006.
    assert np.std(covariance @ weights - covariance[:, is_observed] @ exact) < 0.01


@pytest.mark.parametrize("shape", [(20, 40), (150, 300)], ids=["full", "sparse"])
@pytest.mark.parametrize("has_shared_variances", [True, False])
def test_several_right_hand_sides_match_dense_algebra(shape, has_shared_variances, monkeypatch):
    monkeypatch.setattr(gaussian_process, "_MAX_BATCH_CELLS", 2400)
    monkeypatch.setattr(gaussian_process, "_MAX_BLOCK_SIZE", 16)
    products, variances, _, grid = build_problem(*shape, 500, 0.2)
    rng = np.random.default_rng(1)
    values = rng.normal(size=(5, 500)) * np.array([1.0, 0.1, 3.0, 0.0, np.nan])[:, None]
    values[rng.random(values.shape) < 0.1] = np.nan
    set_variances = variances * (np.ones((5, 5)) if has_shared_variances else rng.uniform(0.5, 2, (5, 5)))
    weights = solve_weights(products, variances if has_shared_variances else set_variances, values, grid)
    assert not weights[np.isnan(values)].any()
    for set_weights, set_values, variances in zip(weights[:4], values, set_variances, strict=False):
        fitted = (build_dense_covariance(products, variances) + variances[-1] * np.eye(500)) @ set_weights
        assert np.sqrt(np.nanmean((fitted - set_values) ** 2)) < 0.0061


def test_gradient_matches_finite_differences():
    products, variances, values, _ = build_problem(15, 20, 120, 0.2)

    def compute_log_likelihood(trial_variances):
        return multivariate_normal(
            cov=build_dense_covariance(products, trial_variances) + trial_variances[-1] * np.eye(120)
        ).logpdf(values)

    steps = np.exp(1e-4 * np.eye(5))
    expected = [
        (compute_log_likelihood(variances * step) - compute_log_likelihood(variances / step)) / 2e-4
        for step in steps
    ]
    gradient, information = LikelihoodBlock(
        products, values, np.arange(120)
    ).compute_gradient_and_information(variances)
    assert gradient == pytest.approx(expected, rel=1e-3, abs=1e-2)
    assert np.linalg.eigvalsh(information).min() > 0


def test_explained_variance_is_exact_for_one_record():
    products, _, _, _ = build_problem(10, 10, 60, 0.2)
    [[weights]] = compute_explained_variance_weights(
        products[:1], [True], [None], np.array([[0.1, 0.06]]), np.arange(60)[None] == 3
    )
    exact = (0.1 * build_dense_covariance(products[:1], [1.0])[3]) ** 2 / 0.16
    assert (products[0] * products[0]).multiply_vector(weights) == pytest.approx(exact, rel=1e-4)


@pytest.mark.slow
def test_solver_matches_the_exact_reference_given_its_terms(shared):
    reference = runpy.run_path(str(shared / "benchmark" / "reference_gp.py"))
    table = pd.read_csv(shared / "benchmark" / "italy.csv.gz", dtype={"event_id": str, "station_id": str})
    residuals = np.log(table["PGA"].to_numpy()) - compute_ln_medians(["BindiEtAl2014Rjb"], table, "PGA")[0]
    residuals -= residuals.mean()
    covariances = reference["Covariances"](table)
    held_out = covariances.event % 5 == 0
    train, test, rows = np.flatnonzero(~held_out), np.flatnonzero(held_out), np.arange(len(table))
    exact_mean, exact_sd = reference["predict"](covariances, residuals, train, test)
    learned = reference["learn_variances"](covariances, residuals.astype(np.float32), train)

    grid, constant_covariance = (
        (covariances.event, covariances.station),
        NodeCovariance(np.ones((1, 1), np.float32), 0 * rows),
    )

    def build_product(name):
        if name in covariances.features:
            return ProductCovariance(
                NodeCovariance(covariances.between(name, rows, rows), rows), constant_covariance
            )
        return ProductCovariance(*map(NodeCovariance, covariances.products[name], grid))

    # Fields from broad to narrow, each mapped to the next field that is nested in it.
    nested_fields = {
        "constant": "source_far", "magnitude": "source_far", "source_far": "source_near", "source_near": None,
        "distance": None, "magnitude_distance": None, "attenuation": None, "site_far": "site_near",
        "site_near": "station", "station": "station_magnitude", "station_magnitude": "path_station",
        "path_region": "path_station", "path_station": None,
    }  # fmt: skip
    names = [*nested_fields, *sorted(reference["ALEATORY"] - {"noise"})]
    products, variances = (
        list(map(build_product, names)),
        np.array([learned[name] for name in (*names, "noise")]),
    )
    weights = solve_weights(products, variances, np.where(held_out, np.nan, residuals), grid)
    mean = build_sum_operator(products[: len(nested_fields)], variances[: len(nested_fields)])(weights)[test]
    assert np.sqrt(np.mean((mean - exact_mean) ** 2)) < 0.02

    varies_by_site = [
        name == "attenuation" or product.second.matrix.min() < 1
        for name, product in zip(names, products, strict=True)
    ]
    nested_field_indices = [
        nested_field and names.index(nested_field) for nested_field in nested_fields.values()
    ]
    [explained_weights] = compute_explained_variance_weights(
        products, varies_by_site, nested_field_indices, variances[None], ~held_out[None]
    )
    explained = sum(
        (product * product).multiply_vector(product_weights)
        for product, product_weights in zip(products, explained_weights, strict=False)
    )
    prior = variances[-1] + sum(
        variance * product.compute_diagonal() for product, variance in zip(products, variances, strict=False)
    )
    ratios = np.sqrt(prior - explained)[test] / exact_sd
    assert np.sqrt(np.mean((ratios - 1) ** 2)) < 0.1
    assert np.mean(np.abs(ratios - 1) < 0.1) > 0.9
