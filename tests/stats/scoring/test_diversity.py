"""Diversity measures, stepwise model selection and the weights of similar models."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from seismocombo.assessment.selection.candidate_distances import compute_tree_weights
from seismocombo.stats.scoring import diversity

X = (np.arange(2000) + 0.5) / 2000
# A line, the line raised by 2, and a flat function with the line's mean.
FUNCTIONS = np.array([X, X + 2, np.full_like(X, 0.5)])


def test_pairwise_measures_match_their_integrals():
    d = diversity.compute_dissimilarity(FUNCTIONS)
    np.testing.assert_allclose([d[0, 0], d[0, 1], d[0, 2], d[1, 2]], [0, 4, 1 / 6, 4 + 1 / 6], atol=1e-6)
    assert diversity.compute_group_diversity(d) == pytest.approx((8 + 1 / 3) / 3)
    assert diversity.compute_correlation(FUNCTIONS[:2])[0, 1] == pytest.approx(1)
    assert diversity.apply_subjective_scores(d, np.ones((3, 3)))[0, 1] == pytest.approx(4 * np.e)


def test_weighted_covariance_matches_numpy():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(3, 40)), rng.uniform(size=40)
    np.testing.assert_allclose(
        diversity.compute_covariance(values, weights), np.cov(values, aweights=weights, ddof=0)
    )


@pytest.fixture
def preference_model():
    pairwise_diversity = np.array(
        [[0, 0, 0.5, 0.1], [0, 0, 0.5, 0.1], [0.5, 0.5, 0, 0.3], [0.1, 0.1, 0.3, 0]]
    )
    return diversity.PreferenceModel(
        np.array([1.0, 1.01, 1.3, 1.2]), pairwise_diversity, 1 - pairwise_diversity, (1.0, 2.0, 3.0)
    )


def test_preference_is_equation_2_33(preference_model):
    assert preference_model.compute_scores([0, 3])[2] == pytest.approx(-1.3 + 2 * 0.4 - 3 * 0.6)


def test_stepwise_selection_stops_when_error_rises_and_skips_duplicates(preference_model):
    errors = {(0,): 1.0, (0, 2): 0.8, (0, 2, 3): 0.85}
    is_similar = preference_model.diversity == 0
    steps = diversity.select_models_stepwise(
        preference_model, lambda selected: errors[tuple(selected)], is_similar
    )
    assert [(step.model, step.kept) for step in steps] == [(0, True), (2, True), (3, False)]
    assert (
        len(
            diversity.select_models_stepwise(
                preference_model, lambda selected: errors[tuple(selected)], is_similar, limit=1
            )
        )
        == 1
    )


@pytest.mark.parametrize("seed", range(10))
def test_duplicates_and_near_duplicates_do_not_change_other_weights(seed):
    points = np.random.default_rng(seed).uniform(0, 2, (7, 2))
    weights = compute_tree_weights(cdist(points, points))
    assert ((weights > 0) & (weights < 1 + 1e-9)).all()
    for shift, tolerance in [(0.0, 1e-9), (1e-4, 0.01)]:
        extended_points = np.vstack([points, points[0] + shift])
        extended_weights = compute_tree_weights(cdist(extended_points, extended_points))
        np.testing.assert_allclose(
            [extended_weights[0] + extended_weights[7], *extended_weights[1:7]], weights, atol=tolerance
        )


def test_total_weight_of_two_models_rises_from_one_to_two_with_distance():
    totals = [compute_tree_weights(np.array([[0, d], [d, 0]])).sum() for d in (0.0, 0.25, 1.0, 7.0)]
    assert totals == pytest.approx([1, 1.25, 2, 2])
