"""The weights, epsilons and sigma factors of a composite's branches."""

import numpy as np
import pytest
from scipy.stats import norm

from seismocombo import InputError
from seismocombo.model.branches import build_branches


def compute_weighted_mean(branches, get_value):
    return sum(branch.weight * get_value(branch) for branch in branches)


@pytest.mark.parametrize("count", [3, 5])
@pytest.mark.parametrize("spread", [0.0, 0.1])
def test_branches_keep_the_mean_and_variance(count, spread):
    branches = build_branches(count, spread)
    assert len(branches) == count * (3 if spread else 1)
    assert [
        compute_weighted_mean(branches, lambda b, p=power: b.epsilon**p) for power in (0, 1, 2)
    ] == pytest.approx([1, 0, 1], abs=1e-8)
    assert compute_weighted_mean(branches, lambda b: b.sigma_factor**2) == pytest.approx(1)
    assert compute_weighted_mean(branches, lambda b: (b.sigma_factor**2 - 1) ** 2) == pytest.approx(
        (2 * spread) ** 2
    )


def test_one_branch_is_the_median():
    [branch] = build_branches(1)
    assert (branch.epsilon, branch.sigma_factor, branch.weight) == (0, 1, 1)


@pytest.mark.parametrize(("count", "tolerance"), [(3, 0.02), (5, 0.001)])
def test_the_mean_exceedance_is_that_of_a_continuous_median(count, tolerance):
    sigma, sigma_mu, levels = 0.65, 0.25, np.linspace(-1, 1.5, 6)
    mean = compute_weighted_mean(
        build_branches(count), lambda b: norm.sf(levels, b.epsilon * sigma_mu, sigma)
    )
    assert mean == pytest.approx(norm.sf(levels, 0, np.hypot(sigma, sigma_mu)), rel=tolerance)


@pytest.mark.parametrize("arguments", [(2, 0.0), (0, 0.0), (3, -0.1), (3, 10.0), (3, float("nan"))])
def test_invalid_branch_options_are_rejected(arguments):
    with pytest.raises(InputError):
        build_branches(*arguments)
