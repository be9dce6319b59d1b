"""A mixture of local models, each a regression on components of the candidates (Xu 2004, 3.5 and 7.2).

    f(x) = sum_r mu_r(x) [c_r + sum_j b_rj h_rj(x)]        (7.18, 7.19)

With one regime this is chapter 3's composite.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from seismocombo.stats.arrays import Floats, Ints
from seismocombo.stats.decomposition import Algorithm, Contrast, Method, decompose
from seismocombo.stats.regression import Regression
from seismocombo.stats.sampling.resampling import assign_folds
from seismocombo.stats.structures import Grouping, split_uncertainty
from seismocombo.stats.two_stage import NoiseModel, Selector, WeightedFit, fit_two_stage


@dataclass(frozen=True)
class LocalModelConfig:
    """Options for fitting one local model. The defaults are those of the thesis."""

    decomposition: Method = "ica"
    contrast: Contrast = "exp"
    algorithm: Algorithm = "deflation"
    restarts: int = 3
    selector: Selector = field(default_factory=Selector)
    noise: NoiseModel = field(default_factory=NoiseModel)
    fold_count: int = 10
    seed: int = 0


@dataclass(frozen=True)
class LocalModel:
    """A fit to the components `(candidates[rows] - centre) @ loadings`."""

    rows: Ints
    centre: Floats
    loadings: Floats
    fit: WeightedFit

    @property
    def candidate_transform(self) -> Floats:
        """The matrix that maps [intercept, component coefficients] to [intercept, candidate weights]."""
        matrix: Floats = block_diag(1.0, self.loadings)
        matrix[0, 1:] = -self.centre @ self.loadings
        return matrix

    @property
    def coefficients(self) -> Floats:
        """The intercept, then the weight of each candidate."""
        return self.candidate_transform @ self.fit.coefficients

    def predict(self, candidates: Floats) -> Floats:
        """Predict the target from `candidates` (row, candidate)."""
        intercept, *weights = self.coefficients
        return np.asarray(intercept + candidates @ np.array(weights))


def compute_max_components(observation_count: ArrayLike) -> Floats:
    """Compute the most components that n = `observation_count` observations may fit: n / 2 - 1 (4.66)."""
    return np.asarray(np.maximum(np.floor(np.asarray(observation_count) / 2 + 1e-9) - 1, 0.0))


def select_fold_groups(groups: Ints) -> Ints:
    """Return the units to assign to folds: `groups`, or single rows if there is only one group."""
    return groups if np.ptp(groups) else np.arange(len(groups))


def fit_local_model(
    candidates: Floats,
    target: Floats,
    config: LocalModelConfig,
    weights: Floats | None = None,
    groups: Ints | None = None,
) -> LocalModel:
    """Decompose `candidates` (row, candidate), select components and fit them to `target`.

    `weights` are the rows' memberships in the regime, and rows with the same code in `groups` share a fold.
    FastICA's result depends on its start, so the run with the best criterion on these rows is used.
    """
    weights = np.ones(len(target)) if weights is None else weights
    rows = np.flatnonzero(weights > 0)
    centre = candidates[rows].mean(axis=0)
    folds = assign_folds(
        rows if groups is None else select_fold_groups(groups[rows]), config.fold_count, config.seed
    )
    runs = [
        (loadings, Regression((candidates[rows] - centre) @ loadings, target[rows], weights[rows], folds))
        for loadings in _run_decompositions(
            candidates[rows], int(compute_max_components(weights.sum())), config
        )
    ]
    selector = config.selector

    def score_run(run: tuple[Floats, Regression]) -> float:
        return float(
            run[1].compute_scores(selector.select_memberships(run[1])[None], selector.final_criterion)[0]
        )

    loadings, regression = min(runs, key=score_run) if len(runs) > 1 else runs[0]
    return LocalModel(rows, centre, loadings, fit_two_stage(regression, selector, config.noise))


def _run_decompositions(candidates: Floats, component_count: int, config: LocalModelConfig) -> list[Floats]:
    """Compute the loadings of `candidates` for each FastICA restart in `config`, or once for PCA."""
    run_count = config.restarts if config.decomposition == "ica" else 1
    return [
        decompose(
            candidates,
            method=config.decomposition,
            component_count=component_count,
            contrast=config.contrast,
            algorithm=config.algorithm,
            seed=int(seed),
        )
        for seed in np.random.SeedSequence(config.seed).generate_state(run_count)
    ]


def compute_mixture_covariances(
    models: list[LocalModel], config: LocalModelConfig, grouping: Grouping
) -> tuple[Floats, Floats]:
    """Compute the parameter and structure covariances of the concatenated coefficients of `models`.

    Regimes share rows and the groups of `grouping`, so their parameters are correlated.
    """
    coefficient_count = len(models[0].centre) + 1
    influence = np.zeros((len(grouping.codes), len(models), coefficient_count))
    parameters, structures = [], []
    for index, model in enumerate(models):
        local_grouping = Grouping(grouping.codes[model.rows], grouping.correlation)
        uncertainty, transform = (
            split_uncertainty(model.fit, config.selector.final_criterion, local_grouping),
            model.candidate_transform,
        )
        influence[model.rows, index] = uncertainty.influence @ transform.T
        parameters.append(transform @ uncertainty.parameter @ transform.T)
        structures.append(transform @ uncertainty.structure @ transform.T)
    cross_covariance = grouping.compute_sum_covariance(influence.reshape(len(influence), -1))
    cross_covariance *= 1 - np.kron(np.eye(len(models)), np.ones((coefficient_count, coefficient_count)))
    return cross_covariance + block_diag(*parameters), block_diag(*structures)
