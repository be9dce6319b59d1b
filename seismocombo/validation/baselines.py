"""The baselines: the conventional ways to use a pool of candidates (Xu 2004, section 1.2.2).

Each is `offset + weights @ candidates` for one measure. Arrays of candidates' values are (candidate, record).
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.priors import PRIORS
from seismocombo.stats.sampling.resampling import draw_bootstrap_counts, encode_groups
from seismocombo.stats.scoring.criteria import compute_bic, compute_model_weights
from seismocombo.stats.scoring.scores import compute_log_score_bits

BASELINES = (
    "best_single",
    "best_recalibrated",
    "equal_weights",
    "llh_weights",
    "akaike_weights",
    "bayesian_average",
    "stacking",
    "bagging",
    "regression",
)
_BAG_COUNT = 200
# Keeps the LLH finite after an exact fit to a handful of records.
_MIN_SIGMA = 0.01


def compute_effective_weights(events: Ints) -> Floats:
    """Return each record's effective number of independent records, 1 / (1 + (n - 1) tau^2 / sigma^2).

    n is the number of records of its earthquake in `events`.
    """
    record_weights: Floats = 1 / (1 + PRIORS.tau_share**2 * (np.bincount(events)[events] - 1.0))
    return record_weights


class _Combination(NamedTuple):
    """One baseline. With `sigma` NaN it is a logic tree, in which every branch keeps its own sigma."""

    weights: Floats
    offset: float = 0.0
    sigma: float = np.nan
    dimension: float = 0.0


@dataclass(frozen=True)
class Baselines:
    """The fitted `BASELINES`, along the first axis of each array but `scatter`.

    `scatter` is each candidate's RMS residual, which replaces its sigma if it has none.
    """

    weights: Floats
    offsets: Floats
    sigmas: Floats
    dimensions: Floats
    scatter: Floats

    def predict(self, ln_medians: Floats, sigmas: Floats) -> tuple[Floats, Floats]:
        """Return each baseline's ln median and sigma (baseline, record) from `ln_medians` and `sigmas`.

        The sigma of a logic tree is that of its mixture distribution.
        """
        medians = self.offsets[:, None] + self.weights @ ln_medians
        total_sigmas = np.repeat(self.sigmas[:, None], medians.shape[1], axis=1)
        is_tree = np.isnan(self.sigmas)
        second_moments = self.weights[is_tree] @ (
            _fill_missing_sigmas(sigmas, self.scatter) ** 2 + ln_medians**2
        )
        total_sigmas[is_tree] = np.sqrt(second_moments - medians[is_tree] ** 2)
        return medians, total_sigmas


def fit_baselines(
    ln_observed: Floats, ln_medians: Floats, sigmas: Floats, events: Ints, prior_weights: Floats, seed: int
) -> Baselines:
    """Fit every baseline to `ln_observed`, given the candidates' `ln_medians`, `sigmas` and `prior_weights`.

    Every record has the measure, and every candidate covers it. `events` gives each record's earthquake,
    and `seed` fixes the draws of bagging.
    """
    residuals = ln_observed - ln_medians
    scatter = np.maximum(np.sqrt(np.einsum("ij,ij->i", residuals, residuals) / len(events)), _MIN_SIGMA)
    bits = compute_log_score_bits(residuals, _fill_missing_sigmas(sigmas, scatter))
    llh, record_weights = bits.mean(axis=1), compute_effective_weights(events)
    best = np.eye(len(llh))[llh.argmin()]
    moments = _Moments(residuals, record_weights)
    combinations = {
        "best_single": _Combination(best),
        "best_recalibrated": moments.recalibrate(best),
        "equal_weights": _Combination(np.full(len(llh), 1 / len(llh))),
        "llh_weights": _Combination(compute_model_weights(_compute_deviance(llh))),
        "akaike_weights": _Combination(compute_model_weights(_compute_deviance(bits @ record_weights))),
        "bayesian_average": moments.recalibrate(moments.compute_posterior(prior_weights)),
        "bagging": _Combination(_compute_bagging_weights(bits, events, seed)),
        **_fit_regressions(ln_observed, ln_medians),
    }
    weights, offsets, total_sigmas, dimensions = zip(*(combinations[name] for name in BASELINES), strict=True)
    return Baselines(
        np.array(weights), np.array(offsets), np.array(total_sigmas), np.array(dimensions), scatter
    )


def _fill_missing_sigmas(sigmas: Floats, scatter: Floats) -> Floats:
    has_sigma = sigmas > 0
    return sigmas if has_sigma.all() else np.where(has_sigma, sigmas, scatter[:, None])


def _compute_deviance(bits: Floats) -> Floats:
    """Convert `bits` to -2 ln L. That is also the AIC of a published candidate, which fits no parameter."""
    return np.asarray(2 * np.log(2) * bits)


def _estimate_sigma(sse: float, count: float, dimension: float) -> float:
    """Estimate sigma from the sum of squares `sse` of `count` records and `dimension` parameters."""
    return max(float(np.sqrt(max(sse, 0.0) / max(count - dimension, 1.0))), _MIN_SIGMA)


class _Moments:
    """The weighted means and centred cross-products of the candidates' residuals."""

    def __init__(self, residuals: Floats, record_weights: Floats) -> None:
        self.count = float(record_weights.sum())
        self.means = residuals @ record_weights / self.count
        self.products = (residuals * record_weights) @ residuals.T - self.count * np.outer(
            self.means, self.means
        )

    def recalibrate(self, weights: Floats) -> _Combination:
        """Return the candidates' average with `weights`, with an offset and a sigma from the records."""
        sigma = _estimate_sigma(float(weights @ self.products @ weights), self.count, 1)
        return _Combination(weights, float(weights @ self.means), sigma, 1)

    def compute_posterior(self, prior_weights: Floats) -> Floats:
        """Return each candidate's probability by BIC, given its own offset and sigma (equation 1.67)."""
        return compute_model_weights(compute_bic(np.diag(self.products), self.count, 2), prior_weights)


@lru_cache(maxsize=8)
def _draw_bootstrap_counts(event_count: int, seed: int) -> Floats:
    """Draw how often each of `event_count` earthquakes is in each bag. Drawing is slow, hence the cache."""
    return draw_bootstrap_counts(event_count, _BAG_COUNT, seed).astype(float)


def _compute_bagging_weights(bits: Floats, events: Ints, seed: int) -> Floats:
    """Return how often each candidate has the lowest `bits` in bootstrap draws of `events` (1.52)."""
    codes, event_count = encode_groups(events)
    by_event = np.array([np.bincount(codes, row) for row in bits])
    best_indices = (by_event @ _draw_bootstrap_counts(event_count, seed).T).argmin(axis=0)
    return np.bincount(best_indices, minlength=len(bits)) / _BAG_COUNT


def _fit_regressions(ln_observed: Floats, ln_medians: Floats) -> dict[str, _Combination]:
    """Regress `ln_observed` on `ln_medians` with an intercept: freely (1.50), and as stacking (1.55).

    Stacking constrains the weights to be non-negative.
    """
    candidate_means, observed_mean = ln_medians.mean(axis=1), ln_observed.mean()
    x, y = ln_medians - candidate_means[:, None], ln_observed - observed_mean
    variances, directions = np.linalg.eigh(x @ x.T)
    # Near-duplicate candidates leave directions that are only rounding error.
    is_significant = variances > 1e-12 * max(variances.max(), 1.0)
    singular_values, directions = np.sqrt(variances[is_significant]), directions[:, is_significant]
    root, target = singular_values[:, None] * directions.T, directions.T @ (x @ y) / singular_values
    unconstrained = directions @ (target / singular_values)
    stacked = nnls(root, target, maxiter=100 * len(x))[0] if is_significant.any() else unconstrained

    def build_combination(weights: Floats, dimension: int) -> _Combination:
        """Add the intercept and the sigma that go with `weights`, which have `dimension` parameters."""
        sse = float(y @ y - target @ target + np.sum((root @ weights - target) ** 2))
        return _Combination(
            weights,
            float(observed_mean - weights @ candidate_means),
            _estimate_sigma(sse, len(y), dimension),
            dimension,
        )

    return {
        "stacking": build_combination(stacked, 1 + int(np.count_nonzero(stacked))),
        "regression": build_combination(unconstrained, 1 + len(singular_values)),
    }
