"""A two-dimensional embedding that approximately preserves pairwise distances (Sammon 1969)."""

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform

from seismocombo.stats.arrays import Floats


def compute_sammon_map(points: Floats) -> tuple[Floats, float]:
    """Compute map coordinates (point, 2) for `points` (point, dimension), and their stress.

    The stress is sum((d - d_map)^2 / d) / sum(d) over the pairwise distances d. The search starts from the
    first two principal components, so it is deterministic.
    """
    distances = pdist(points)
    left, singular_values, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    start = np.zeros((len(points), 2))
    start[:, : len(singular_values[:2])] = (left * singular_values)[:, :2]
    if not distances.any():
        return start, 0.0
    # The floor keeps a pair of duplicate points from outweighing every other pair.
    weights = 1 / (np.maximum(distances, 0.05 * distances.mean()) * distances.sum())

    def compute_stress_and_gradient(flat: Floats) -> tuple[float, Floats]:
        coordinates = flat.reshape(-1, 2)
        mapped_distances = pdist(coordinates)
        pair_gradients = squareform(
            2 * weights * (mapped_distances - distances) / np.maximum(mapped_distances, 1e-12)
        )
        gradient = pair_gradients.sum(axis=1)[:, None] * coordinates - pair_gradients @ coordinates
        return float(weights @ (mapped_distances - distances) ** 2), gradient.ravel()

    result = minimize(compute_stress_and_gradient, start.ravel(), jac=True, method="L-BFGS-B")
    return result.x.reshape(-1, 2), float(result.fun)
