"""PCA and FastICA against planted sources and scikit-learn."""

import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.decomposition import PCA, FastICA

from seismocombo.stats.decomposition import (
    compute_mixing_importance,
    compute_mixing_matrix,
    compute_negentropy,
    decompose,
)

VARIANTS = [
    (contrast, algorithm) for contrast in ("logcosh", "exp") for algorithm in ("symmetric", "deflation")
]


@pytest.fixture(scope="module")
def mixed_sources():
    rng = np.random.default_rng(0)
    sources = np.column_stack([rng.laplace(size=(3000, 2)), rng.uniform(-1, 1, (3000, 2))])
    return sources, sources @ rng.normal(size=(4, 4)) + 5


def compute_min_correlation(actual, expected):
    """Compute the lowest correlation between a column of `expected` and its best match in `actual`."""
    column_count = actual.shape[1]
    return np.abs(np.corrcoef(actual.T, expected.T)[:column_count, column_count:]).max(axis=0).min()


@pytest.mark.parametrize(("contrast", "algorithm"), VARIANTS)
def test_ica_recovers_planted_sources_as_scikit_learn_does(mixed_sources, contrast, algorithm):
    sources, data = mixed_sources
    components = data @ decompose(data, contrast=contrast, algorithm=algorithm, restarts=3)
    assert compute_min_correlation(components, sources) > 0.99
    assert np.cov(components.T, bias=True) == pytest.approx(np.eye(4), abs=1e-9)
    reference = FastICA(fun=contrast, algorithm=algorithm.replace("symmetric", "parallel"), random_state=0)
    assert compute_min_correlation(components, reference.fit_transform(data)) > 0.995


def test_pca_matches_scikit_learn(mixed_sources):
    data = mixed_sources[1]
    reference = PCA().fit(data)
    deviations = np.sqrt(reference.explained_variance_ * (1 - 1 / len(data)))
    assert np.abs(decompose(data, method="pca")) == pytest.approx(
        np.abs(reference.components_.T) / deviations
    )


def test_components_reconstruct_the_data_and_are_sorted_by_importance(mixed_sources):
    data = mixed_sources[1]
    loadings = decompose(data)
    assert data @ loadings @ compute_mixing_matrix(loadings).T == pytest.approx(data)
    assert np.all(np.diff(compute_mixing_importance(loadings)) <= 0)


def test_uncentred_components_have_unit_mean_square(mixed_sources):
    components = mixed_sources[1] @ decompose(mixed_sources[1], component_count=3, centre=False)
    assert components.T @ components / len(components) == pytest.approx(np.eye(3), abs=1e-9)


@pytest.mark.parametrize(("contrast", "algorithm"), VARIANTS)
def test_components_are_invariant_to_row_order_and_duplicate_columns(mixed_sources, contrast, algorithm):
    data = mixed_sources[1]
    reordered = data[::-1, [2, 0, 1, 3, 3]]
    options = {"contrast": contrast, "algorithm": algorithm}
    actual = (reordered @ decompose(reordered, **options))[::-1]
    assert compute_min_correlation(actual, data @ decompose(data, **options)) > 1 - 1e-9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("algorithm", ["symmetric", "deflation"])
@pytest.mark.parametrize(("rows", "rank"), [(1, 0), (3, 2), (6, 5), (500, 5)])
def test_gaussian_or_small_samples_give_whitened_components(algorithm, rows, rank):
    data = np.random.default_rng(1).normal(size=(rows, 5))
    components = (data - data.mean(axis=0)) @ decompose(data, component_count=9, algorithm=algorithm)
    assert components.T @ components / rows == pytest.approx(np.eye(rank), abs=1e-9)


def test_constant_columns_have_no_components():
    assert decompose(np.full((7, 3), 0.1)).shape == (3, 0)


@pytest.mark.parametrize(
    ("contrast", "function"),
    [("logcosh", lambda u: np.log(np.cosh(u))), ("exp", lambda u: -np.exp(-u * u / 2))],
)
def test_negentropy_against_quadrature(contrast, function):
    normal = integrate.quad(lambda u: function(u) * stats.norm.pdf(u), -12, 12)[0]
    assert compute_negentropy(np.array([[-1.0], [1.0]]), contrast) == pytest.approx(
        (function(1.0) - normal) ** 2
    )
