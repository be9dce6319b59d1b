"""The scores of one measure's candidates, on the records and on bootstrap draws of their earthquakes."""

import numpy as np

from seismocombo.assessment.comparison import Comparison
from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError, suggest_names
from seismocombo.stats.sampling.group_bootstrap import GroupBootstrap
from seismocombo.stats.scoring import scores
from seismocombo.stats.scoring.stochastic_area import compute_stochastic_area

RANKING_SCORES = ("llh", "multivariate_llh", "lh", "edr", "stochastic_area", "error")
# These are not sums over records, so resampling them is slow. It is done only for a ranking by them.
EXPENSIVE_SCORES = ("lh", "stochastic_area")
_DIAGNOSTIC_SCORES = (
    "mean_residual", "mean_z", "std_z", "event_mean_z", "event_std_z", "within_std_z",
    "llh_standardised", "mde", "kappa",
)  # fmt: skip
# With fewer earthquakes, the between-event variance is poorly known and intervals would be far too narrow.
MIN_EVENT_COUNT = 5


def score_candidates(comparison: Comparison, rank_by: str) -> dict[str, Floats]:
    """Return each score of `comparison` by name, shaped (candidate, 1 + draw). Column 0 is on the records.

    A score is NaN for a candidate without the standard deviations that it needs. A diagnostic that has no
    interval, and any of `EXPENSIVE_SCORES` other than `rank_by`, repeats column 0 for each draw.
    """
    shape = comparison.testing_errors.shape
    all_scores = {name: np.full(shape, np.nan) for name in (*RANKING_SCORES, *_DIAGNOSTIC_SCORES)}
    values, bootstrap = comparison.study.values, comparison.bootstrap
    no_resampling = GroupBootstrap(np.zeros_like(bootstrap.codes), 0, 0)
    bootstrap_by_score = {name: bootstrap if name == rank_by else no_resampling for name in EXPENSIVE_SCORES}
    for index, (pool_index, residual) in enumerate(
        zip(comparison.candidate_indices, comparison.residuals, strict=True)
    ):
        sigma, tau, phi = (
            array[comparison.imt_index, pool_index].take(comparison.rows)
            for array in (values.sigma, values.tau, values.phi)
        )
        candidate_scores: dict[str, Floats | float] = {"mean_residual": bootstrap.compute_mean(residual)}
        if (sigma > 0).all():
            candidate_scores |= _compute_total_sigma_scores(
                comparison.observed, residual, sigma, bootstrap, bootstrap_by_score
            )
        if (tau >= 0).all() and (phi > 0).all():
            candidate_scores |= _compute_event_term_scores(residual, tau, phi, bootstrap)
        for name, value in candidate_scores.items():
            all_scores[name][index] = value
    all_scores["error"] = comparison.blend_with_judgements(comparison.testing_errors.T).T
    all_scores["error"][:, 0] = comparison.error
    return all_scores


def parse_ranking_score(name: str) -> str:
    """Return the standard spelling of `name`, which must be one of `RANKING_SCORES`."""
    score = str(name).strip().lower().replace("-", "_")
    if score not in RANKING_SCORES:
        raise InputError(
            "Cannot rank by {name!r}.{suggestion} Choose from {choices}.",
            code="unknown_ranking_score",
            name=name,
            suggestion=suggest_names(score, RANKING_SCORES),
            choices=", ".join(RANKING_SCORES),
        )
    return score


def convert_score_to_loss(name: str, values: Floats) -> Floats:
    """Convert `values` of the score `name` so that lower is better. LH above 0.5 means too large a sigma."""
    return np.abs(values - 0.5) if name == "lh" else values


def _compute_total_sigma_scores(
    observed: Floats,
    residual: Floats,
    sigma: Floats,
    bootstrap: GroupBootstrap,
    bootstrap_by_score: dict[str, GroupBootstrap],
) -> dict[str, Floats | float]:
    """Compute the scores that need only the total `sigma`. `observed` and `residual` (row,) are in ln units.

    `bootstrap_by_score` replaces `bootstrap` for each of `EXPENSIVE_SCORES`.
    """
    z, ln_median = residual / sigma, observed - residual
    mean_z, std_z = bootstrap.compute_mean(z), z.std()
    likelihoods = scores.compute_likelihood(z)
    mde = np.sqrt(bootstrap.compute_mean(scores.compute_mean_distance(residual, sigma, likelihoods) ** 2))
    kappa = scores.compute_trend_factor(observed, ln_median, bootstrap)
    return {
        "mean_z": mean_z,
        "std_z": std_z,
        "lh": scores.compute_median_likelihood(likelihoods, bootstrap_by_score["lh"]),
        "llh": bootstrap.compute_mean(scores.compute_log_score_bits(residual, sigma)),
        "llh_standardised": scores.compute_log_score_bits(np.hypot(mean_z[0], std_z), 1.0),
        "mde": mde,
        "kappa": kappa,
        "edr": np.sqrt(kappa) * mde,
        "stochastic_area": compute_stochastic_area(
            observed, ln_median, sigma, bootstrap_by_score["stochastic_area"]
        ),
    }


def _compute_event_term_scores(
    residual: Floats, tau: Floats, phi: Floats, bootstrap: GroupBootstrap
) -> dict[str, Floats | float]:
    """Compute the scores that split `residual` (row,) between `tau` and `phi`."""
    terms = scores.compute_group_terms(residual, tau, phi, bootstrap.codes)
    return {
        "multivariate_llh": bootstrap.average_group_sums(terms.bits),
        "event_mean_z": terms.group_z.mean(),
        "event_std_z": terms.group_z.std(),
        "within_std_z": terms.within_z.std(),
    }
