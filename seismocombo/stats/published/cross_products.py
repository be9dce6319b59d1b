"""Cross-products of columns by group, from which a regression on any set of groups can be solved."""

import numpy as np

from seismocombo.stats.arrays import Floats, Ints


def compute_grouped_products(
    values: Floats, groups: Ints, weights: Floats | None = None, count: int = 0
) -> Floats:
    """Compute the cross-products (group, column, column) of `values` (row, column) within `groups`.

    `weights` apply to rows. The result has at least `count` groups.
    """
    order = np.argsort(groups, kind="stable")
    scaled = values[order] if weights is None else values[order] * np.sqrt(weights[order])[:, None]
    parts = np.split(scaled, np.cumsum(np.bincount(groups, minlength=count))[:-1])
    return np.array([part.T @ part for part in parts])


def compute_means_and_covariances(products: Floats) -> tuple[Floats, Floats]:
    """Convert `products` (..., 1 + k, 1 + k), cross-products of [1, k columns], to the columns' moments."""
    moments = products / np.maximum(products[..., :1, :1], 1e-300)
    means = moments[..., 0, 1:]
    return means, moments[..., 1:, 1:] - means[..., :, None] * means[..., None, :]
