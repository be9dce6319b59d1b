"""Group medians and the outlier mixture."""

import numpy as np
import pandas as pd
import pytest

from seismocombo.stats.outliers import OutlierMixture, Spectra, compute_group_medians


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_group_medians_match_pandas_and_resolve_even_counts_toward_zero(rng):
    codes, values = rng.permutation(77) % 7, rng.normal(size=77)
    medians, counts = compute_group_medians(values, codes, 8)
    np.testing.assert_allclose(medians, [*pd.Series(values).groupby(codes).median(), 0], atol=1e-12)
    assert counts.tolist() == [11] * 7 + [0]
    assert compute_group_medians(np.array([0.25, 4, -4, -0.5]), np.array([0, 0, 1, 1]), 2)[0].tolist() == [
        0.25,
        -0.5,
    ]


MIXTURE = OutlierMixture(
    [5.5], diffuse_sd=10, prior_fraction=0.001, prior_count=5, tail_fraction=0.05, tail_width=2
)


def build_spectra(values):
    """Build the spectra of `values` (measure, item) or (item,), with unit variances."""
    values = np.atleast_2d(values)
    return Spectra.from_values(values, np.ones(values.shape), np.ones(values.shape[1], bool), 5)


def draw_correlated_values(rng, item_count=5000):
    """Draw standard normal values (10, `item_count`) whose neighbouring measures correlate at 0.8."""
    correlation = 0.8 ** np.abs(np.subtract.outer(range(10), range(10)))
    return rng.multivariate_normal(np.zeros(10), correlation, item_count).T


def test_mixture_keeps_inliers_and_detects_a_frequent_offset(rng):
    values = rng.normal(size=5000)
    assert not MIXTURE.find_outliers(build_spectra(values)).any()
    assert MIXTURE.find_outliers(build_spectra(np.append(values, [3.5, -12])))[-2:].tolist() == [False, True]
    has_offset = np.arange(5000) < 1500
    assert np.mean(MIXTURE.find_outliers(build_spectra(values + 5.5 * has_offset)) != has_offset) < 0.01


def test_levels_have_their_stated_variance_whichever_values_are_missing(rng):
    values = draw_correlated_values(rng)
    values[3:, :2500] = np.nan
    spectra = build_spectra(values)
    z_scores = (spectra.levels / np.sqrt(spectra.level_variances)).reshape(2, -1)
    np.testing.assert_allclose(z_scores.std(axis=1), 1, atol=0.04)
    assert spectra.level_variances[-1] < 0.7 * spectra.level_variances[0]


def test_repeating_a_measure_adds_no_evidence(rng):
    values = rng.normal(size=1000)
    single, repeated = build_spectra(values), build_spectra([values] * 6)
    np.testing.assert_allclose(repeated.compute_z_scores(), np.abs(values))
    np.testing.assert_allclose(repeated.level_variances, single.level_variances)


def test_a_level_is_an_error_but_a_peak_may_be_an_inlier(rng):
    values = draw_correlated_values(rng)
    values[:, :2] = 0.0
    values[:, 0], values[4, 1] = 4.5, 12.0
    assert np.flatnonzero(MIXTURE.find_outliers(build_spectra(values))).tolist() == [0, 1]
    assert np.flatnonzero(MIXTURE.find_outliers(build_spectra(values), peaks_are_inliers=True)).tolist() == [
        0
    ]
    # No one of its values would have been enough.
    assert not MIXTURE.find_outliers(build_spectra(values[0]))[0]
