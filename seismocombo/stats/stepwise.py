"""Crisp selection: components in order of importance, added one at a time (Xu 2004, section 3.5)."""

from typing import Literal

import numpy as np

from seismocombo.stats.arrays import Floats, Ints
from seismocombo.stats.regression import Criterion, Regression

Ordering = Literal["greedy", "mixing", "correlation", "reduction", "achievement"]


def compute_correlation_importance(regression: Regression) -> Floats:
    """Compute the absolute correlation of each column of `regression` with the target (3.32)."""
    return np.abs(regression.correlations[:-1, -1])


def compute_reduction_worth(regression: Regression) -> Floats:
    """Compute how much each column of `regression` alone reduces the squared error of the mean."""
    errors = regression.compute_squared_errors(
        np.vstack([np.zeros(regression.column_count), np.eye(regression.column_count)])
    )
    return np.asarray(errors[0] - errors[1:])


def compute_achievement_worth(regression: Regression) -> Floats:
    """Compute how much omitting each column of `regression` increases the squared error (Table 3.1)."""
    errors = regression.compute_squared_errors(
        1 - np.vstack([np.zeros(regression.column_count), np.eye(regression.column_count)])
    )
    return np.asarray(errors[1:] - errors[0])


def order_columns(regression: Regression, ordering: Ordering) -> Ints | None:
    """Sort the column indices of `regression` by decreasing importance, as defined by `ordering`.

    "greedy" has no fixed order and returns None. "mixing" keeps the existing order, because `decompose` sorts
    by variance (PCA) or by 3.31 (ICA).
    """
    if ordering == "greedy":
        return None
    if ordering == "mixing":
        return np.arange(regression.column_count)
    importance_functions = {
        "correlation": compute_correlation_importance,
        "reduction": compute_reduction_worth,
        "achievement": compute_achievement_worth,
    }
    return np.argsort(-importance_functions[ordering](regression), kind="stable")


def select_stepwise(
    regression: Regression, criterion: Criterion, order: Ints | None = None, start: Floats | None = None
) -> Floats:
    """Add columns to `start` until `criterion` stops decreasing, and return memberships of 0 or 1 (3.5.3).

    Each step tries the next column of `order`, or every unused column if `order` is None.
    """
    memberships = np.zeros(regression.column_count) if start is None else start
    score = regression.compute_scores(memberships[None], criterion)[0]
    while not memberships.all():
        unused = np.flatnonzero(memberships == 0) if order is None else order[memberships[order] == 0][:1]
        trials = memberships + np.eye(regression.column_count)[unused]
        scores = regression.compute_scores(trials, criterion)
        if scores.min() >= score:
            break
        memberships, score = trials[scores.argmin()], scores.min()
    return memberships
