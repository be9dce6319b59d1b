"""The shares of a logic tree's branch sets in the variance of ln design level over its paths."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats

# Design levels whose ln has a smaller standard deviation differ only by rounding.
_MIN_DEVIATION = 1e-6
_MIN_SINGULAR_VALUE = 1e-8


def compute_variance_shares(
    values: Floats, weights: Floats, branch_sets: Sequence[Sequence[Any]]
) -> tuple[Floats, Floats]:
    """Split the variance of each column of `values` (path, column), whose paths have `weights`.

    Each of `branch_sets` gives every path's branch. Its share is the variance that its branches explain
    beyond the sets before it (sequential sums of squares). In an enumerated tree of independent sets that is
    its main effect, Var(E[value | branch]) / Var(value), in any order.

    Returns:
        The standard deviation (column), and the shares (set + 1, column). The last share is that of the
        interactions. A column is NaN if it has a NaN on a path with weight, and its shares if it is constant.
    """
    is_weighted = weights > 0
    fractions = weights[is_weighted] / weights.sum()
    scale = np.sqrt(fractions)[:, None]
    deviations = scale * (values[is_weighted] - fractions @ values[is_weighted])
    variance = (deviations**2).sum(axis=0)
    basis, parts = scale, []
    for branches in branch_sets:
        indicators = scale * pd.get_dummies(np.asarray(branches)[is_weighted]).to_numpy(float)
        vectors, singular_values, _ = np.linalg.svd(indicators - basis @ (basis.T @ indicators), False)
        new_vectors = vectors[:, singular_values > _MIN_SINGULAR_VALUE]
        basis = np.hstack([basis, new_vectors])
        parts.append(((new_vectors.T @ deviations) ** 2).sum(axis=0))
    parts.append(np.maximum(variance - sum(parts), 0))
    return np.sqrt(variance), np.array(parts) / np.where(variance > _MIN_DEVIATION**2, variance, np.nan)
