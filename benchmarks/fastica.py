"""Compare the convergence of scikit-learn's FastICA and ours, on the deviations within each bundled pool.

    python benchmarks/fastica.py

A run has converged if one more undamped fixed-point step rotates no component by more than 5 degrees.
"""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.decomposition import FastICA

import seismocombo as sc
from seismocombo.candidates import evaluate_pool
from seismocombo.candidates.pools import load_bundled_pools
from seismocombo.core.parallel import limit_blas_threads
from seismocombo.stats.decomposition import decompose
from seismocombo.study.scenario_grid import build_grid

SEEDS = range(5)


def compute_whitened_deviations(pool_name):
    """Compute up to ten whitened principal components of the PGA deviations in the pool `pool_name`."""
    pool = sc.load_candidates(pool_name)
    required = frozenset({"mag", "rjb"}).union(*(candidate.requires for candidate in pool))
    record = pd.DataFrame({"mag": [5.0], "rjb": 20.0, "hypo_depth": 10.0, "xvf": 100.0, "region": 0.0})
    medians = evaluate_pool(pool, build_grid(record, pool, required).scenarios, ["PGA"], None)
    values = medians.ln_median[0][np.isfinite(medians.ln_median[0, :, 0]), ::3].T
    deviations = values - values.mean(axis=1, keepdims=True)
    return deviations @ decompose(deviations, method="pca", component_count=10, centre=False)


def has_converged(components):
    slope = np.tanh(components)
    left, _, right = np.linalg.svd(slope.T @ components / len(slope) - np.diag(1 - np.mean(slope**2, axis=0)))
    return np.abs(np.diag(left @ right)).min() > np.cos(np.radians(5))


def run_seismocombo(whitened, seed):
    return whitened @ decompose(whitened, contrast="logcosh", seed=seed, centre=False)


def run_scikit_learn(whitened, seed):
    with warnings.catch_warnings(action="ignore"):
        return whitened @ FastICA(whiten=False, max_iter=1000, random_state=seed).fit(whitened).components_.T


def main():
    for pool_name in load_bundled_pools():
        whitened = compute_whitened_deviations(pool_name)
        for label, run_ica in {"ours": run_seismocombo, "sklearn": run_scikit_learn}.items():
            with limit_blas_threads():
                start = time.perf_counter()
                converged_count = sum(has_converged(run_ica(whitened, seed)) for seed in SEEDS)
            seconds = (time.perf_counter() - start) / len(SEEDS)
            print(f"{pool_name:24}{label:8}{converged_count} of {len(SEEDS)} converged, {seconds:.3f} s each")


if __name__ == "__main__":
    main()
