"""Estimators of a fitted model's error on new data (Verleysen and Lendasse 2002).

The apparent error is the training error of the fit to all the data. Errors may be arrays, with one value per
model. Cross-validation needs no formula: it is the mean error over the splits of `sampling.resampling`.
Equation numbers refer to Xu (2004).
"""

import numpy as np
from numpy.typing import ArrayLike

from seismocombo.stats.arrays import Floats
from seismocombo.stats.sampling.resampling import encode_groups
from seismocombo.stats.scoring.criteria import compute_gcv

_IN_BAG_FRACTION = 0.632  # 1 - 1/e: the expected fraction of the data in a bootstrap draw.


def estimate_bootstrap_error(apparent: Floats, full_sample_error: Floats, in_bag_error: Floats) -> Floats:
    """Add the bootstrap optimism to the `apparent` error (equations 1.14 to 1.17; Efron 1983).

    The fits to bootstrap draws have `full_sample_error` on all the data, and `in_bag_error` on their own
    draws.
    """
    return apparent + full_sample_error - in_bag_error


def estimate_632_error(apparent: Floats, out_of_bag: Floats) -> Floats:
    """Compute 0.368 `apparent` + 0.632 `out_of_bag` (equation 1.18; Efron 1983).

    `out_of_bag` is the error on the data that each bootstrap draw omits.
    """
    return (1 - _IN_BAG_FRACTION) * apparent + _IN_BAG_FRACTION * out_of_bag


def estimate_632_plus_error(apparent: Floats, out_of_bag: Floats, no_information: Floats) -> Floats:
    """Shift the .632 error toward `out_of_bag`, according to how much the model overfits.

    With E' = min(out_of_bag, no_information) and the relative overfitting rate
    R = (E' - apparent) / (no_information - apparent), or 0 where E' is not above the apparent error, it adds
    (E' - apparent) 0.368 x 0.632 R / (1 - 0.368 R) (Efron and Tibshirani 1997).
    """
    excess = np.maximum(np.minimum(out_of_bag, no_information) - apparent, 0.0)
    rate = excess / np.where(excess > 0, no_information - apparent, 1.0)
    gain = (1 - _IN_BAG_FRACTION) * _IN_BAG_FRACTION * rate / (1 - (1 - _IN_BAG_FRACTION) * rate)
    return np.asarray(estimate_632_error(apparent, out_of_bag) + excess * gain)


def compute_no_information_loss(y: Floats, fitted: Floats, weights: Floats | None = None) -> Floats:
    """Compute the mean squared error of each `fitted` value against all of `y`, with optional `weights`.

    This is the expected loss if the predictors are independent of `y`.
    """
    mean = np.average(y, weights=weights)
    return np.asarray(np.average((y - mean) ** 2, weights=weights) + (fitted - mean) ** 2)


def estimate_penalised_error(
    apparent: ArrayLike, count: ArrayLike, dimension: ArrayLike, criterion: str
) -> Floats:
    """Correct the `apparent` mean squared error E for p = `dimension` parameters and n = `count` points.

    With s2 = n E / (n - p), the `criterion` "aic" gives E + 2 p s2 / n and "bic" gives E + ln(n) p s2 / n,
    as in Verleysen and Lendasse (2002). "aicc" adds 2 p (p + 1) / (n - p - 1) to AIC's 2 p (equation 1.26),
    and "gcv" is equation 1.13. The result is infinite where no degrees of freedom remain.
    """
    error, n, p = (np.asarray(value, dtype=float) for value in (apparent, count, dimension))
    if criterion == "gcv":
        return compute_gcv(error, 1.0, p / n)
    degrees_of_freedom = n - p - (criterion == "aicc")
    with np.errstate(divide="ignore", invalid="ignore"):
        penalty = {"aic": 2 * p, "aicc": 2 * p + 2 * p * (p + 1) / degrees_of_freedom, "bic": p * np.log(n)}[
            criterion
        ]
        return np.where(degrees_of_freedom <= 0, np.inf, error * (1 + penalty / (n - p)))


def press_residuals(design: Floats, y: Floats, groups: ArrayLike | None = None) -> Floats:
    """Compute leave-one-out residuals of the least-squares fit of `y` on `design` (row, column).

    A row's residual is e / (1 - h) (equation 1.11; Allen 1974). With `groups`, one label per row, each group
    g is left out together and has (I - H_gg)^-1 e_g. Here e is the residual of the full fit, and H is the
    hat matrix with diagonal h. The mean square of the result is PRESS. One fit suffices, except that a group
    which alone determines a parameter needs a refit.
    """
    left, singular, _ = np.linalg.svd(design, full_matrices=False)
    rank = int(np.sum(singular > singular.max(initial=0.0) * 1e-9))
    basis = left[:, :rank]
    residuals: Floats = y - basis @ (basis.T @ y)
    codes, _ = encode_groups(np.arange(len(y)) if groups is None else groups)
    order = np.argsort(codes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        # By Woodbury's identity the system has one equation per parameter, however large the group.
        group_basis = basis[rows]
        information, directions = np.linalg.eigh(np.eye(rank) - group_basis.T @ group_basis)
        if information.min(initial=1.0) > 1e-9:
            residuals[rows] += (
                group_basis @ directions @ (directions.T @ (group_basis.T @ residuals[rows]) / information)
            )
        else:
            training_rows = np.delete(np.arange(len(y)), rows)
            residuals[rows] = (
                y[rows] - design[rows] @ np.linalg.lstsq(design[training_rows], y[training_rows], 1e-9)[0]
            )
    return residuals
