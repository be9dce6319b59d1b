"""Linear regression on a sample from which low values are missing, abruptly or gradually.

A value y is retained with probability floor + (1 - floor) Phi((y - level) / width). A width near 0 is plain
truncation, and the floor allows for a few values that escaped the selection.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from seismocombo.stats.arrays import Floats

# Once the width reaches the scatter, selection only shifts a normal distribution, and cannot be identified.
_WIDTH_BOUNDS, _FLOOR_BOUNDS = (0.01, 0.8), (1e-4, 0.05)
# The starts of the search: the quantile of the values at which the level lies, and the width.
_STARTS = ((0.02, 0.1), (0.1, 0.55))
_OPTIONS = {"ftol": 1e-7, "maxiter": 80}
# Most samples are complete, so the search ends early unless its first iterations gain this log-likelihood.
_TRIAL_ITERATION_COUNT, _MIN_TRIAL_GAIN = 8, 0.5


@dataclass(frozen=True)
class TruncatedFit:
    """The distribution before selection, the selection, and the gain in log-likelihood over no selection.

    `coefficients` give the mean, and `scale_coefficients` the ln standard deviation.
    """

    coefficients: Floats
    scale_coefficients: Floats
    level: float
    width: float
    floor: float
    log_likelihood_gain: float

    def compute_moments(self, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
        """Compute the bias and the standard deviation of the values retained from N(`mean`, `sd`)."""
        total_sd = np.hypot(sd, self.width)
        margin = (mean - self.level) / total_sd
        hazard = _compute_retention(margin, self.floor)[1]
        return sd**2 / total_sd * hazard, sd * np.sqrt(1 - (sd / total_sd) ** 2 * hazard * (hazard + margin))


def compute_inverse_mills_ratio(margin: float) -> float:
    """Compute the mean of a standard normal variable, given that it exceeds -`margin`."""
    return float(_compute_retention(np.array(margin), 0.0)[1])


def _compute_retention(margin: Floats, floor: float) -> tuple[Floats, Floats, Floats]:
    """Return the ln probability of retention at `margin`, and its derivatives by `margin` and ln `floor`."""
    cumulative = ndtr(margin)
    probability = floor + (1 - floor) * cumulative
    density = (1 - floor) * np.exp(-0.5 * np.minimum(margin**2, 200.0)) / np.sqrt(2 * np.pi)
    return np.log(probability), density / probability, floor * (1 - cumulative) / probability


def fit_truncated(design: Floats, y: Floats, scale_design: Floats, scale_prior_sds: Floats) -> TruncatedFit:
    """Fit `y` = `design` @ coefficients + normal noise, and its selection, by maximum likelihood.

    The noise's ln standard deviation is linear in `scale_design`, whose first column is 1. Its coefficients
    have normal priors about 0 with `scale_prior_sds`.
    """
    left, singular, right = np.linalg.svd(design, full_matrices=False)
    is_retained = singular > 1e-8 * singular[0]
    count, rank = len(y), int(is_retained.sum())
    basis = left[:, is_retained] * np.sqrt(count)
    to_coefficients = right[is_retained].T * np.sqrt(count) / singular[is_retained]
    scale_slice = slice(rank, rank + scale_design.shape[1])

    def compute_loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        scale, selection = parameters[scale_slice], parameters[scale_slice.stop :]
        mean, ln_sd = basis @ parameters[:rank], scale_design @ scale
        sd = np.exp(ln_sd)
        error = (y - mean) / sd
        loss = np.sum(ln_sd + 0.5 * error**2) + 0.5 * np.sum((scale / scale_prior_sds) ** 2)
        by_mean, by_ln_sd, by_selection = -error / sd, 1 - error**2, []
        if len(selection):
            level, (width, floor) = selection[0], np.exp(selection[1:])
            total_sd = np.hypot(sd, width)
            value_margin, mean_margin = (y - level) / width, (mean - level) / total_sd
            value_term, value_hazard, value_by_floor = _compute_retention(value_margin, floor)
            mean_term, mean_hazard, mean_by_floor = _compute_retention(mean_margin, floor)
            loss += np.sum(mean_term - value_term)
            by_variance = mean_hazard * mean_margin / total_sd**2
            by_mean += mean_hazard / total_sd
            by_ln_sd -= by_variance * sd**2
            by_selection = [
                np.sum(value_hazard / width - mean_hazard / total_sd),
                np.sum(value_hazard * value_margin - by_variance * width**2),
                np.sum(mean_by_floor - value_by_floor),
            ]
        by_scale = by_ln_sd @ scale_design + scale / scale_prior_sds**2
        return loss / count, np.concatenate([by_mean @ basis, by_scale, by_selection]) / count

    start = np.append(y @ basis / count, np.zeros(scale_design.shape[1]))
    least_squares_sd = float(np.std(y - basis @ start[:rank]))
    start[rank] = np.log(max(least_squares_sd, 1e-3))
    if least_squares_sd < 1e-3:
        return TruncatedFit(to_coefficients @ start[:rank], start[scale_slice], -np.inf, 1.0, 1.0, 0.0)
    bounds = [(-np.inf, np.inf)] * rank + [(-8.0, 3.0)] * scale_design.shape[1]
    complete = minimize(compute_loss_and_gradient, start, jac=True, bounds=bounds, options=_OPTIONS)
    bounds += [(y.min() - 3, np.median(y)), tuple(np.log(_WIDTH_BOUNDS)), tuple(np.log(_FLOOR_BOUNDS))]
    starts = (
        np.append(complete.x, [np.quantile(y, quantile), np.log(width), np.log(0.003)])
        for quantile, width in _STARTS
    )
    search = partial(minimize, compute_loss_and_gradient, jac=True, bounds=bounds)
    results = [search(x, options=_OPTIONS | {"maxiter": _TRIAL_ITERATION_COUNT}) for x in starts]
    if count * (complete.fun - min(result.fun for result in results)) > _MIN_TRIAL_GAIN:
        results = [search(result.x, options=_OPTIONS) for result in results]
    selected = min(results, key=lambda result: result.fun)
    return TruncatedFit(
        to_coefficients @ selected.x[:rank],
        selected.x[scale_slice],
        float(selected.x[-3]),
        float(np.exp(selected.x[-2])),
        float(np.exp(selected.x[-1])),
        float(count * (complete.fun - selected.fun)),
    )
