"""Select the number of regimes and their boundaries by held-out error (Xu 2004, section 7.3).

A search scores hundreds of partitions, so it uses cross-products computed once, in narrow bins of the
regime variable. Its local models are fuzzy regressions on principal components, whose memberships have a
closed form. The independent components of the final fit are a rotation of the same space.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from seismocombo.stats.arrays import Floats, Ints
from seismocombo.stats.fuzzy import compute_uncorrelated_memberships
from seismocombo.stats.local_models import compute_max_components, select_fold_groups
from seismocombo.stats.published.cross_products import compute_grouped_products, compute_means_and_covariances
from seismocombo.stats.published.evolution import evolve_population
from seismocombo.stats.regimes import Regimes
from seismocombo.stats.sampling.resampling import assign_folds
from seismocombo.stats.scoring.criteria import compute_normal_deviance

_MAX_BIN_COUNT = 120
_INFEASIBLE_DEVIANCE = 1e12


@dataclass(frozen=True)
class Response:
    """One quantity to fit: `target` (row,) and `candidates` (row, candidate) at the indices `rows` of x."""

    rows: Ints
    candidates: Floats
    target: Floats


@dataclass(frozen=True)
class RegimeSearch:
    """Options of `search_regimes`.

    `min_row_count` is the smallest allowed sum of a regime's memberships over the response with most rows.

    Equation 7.29 assumes independent rows and ignores that the boundaries were selected on them, so it often
    splits data that have one regime. An additional regime must therefore also reduce the held-out error by
    `evidence` standard errors, computed between groups. The default is a one-sided 5% test; 0 leaves 7.29
    alone.
    """

    max_regimes: int = 3
    min_row_count: float = 20
    shape: str = "trapezoid"
    fold_count: int = 5
    evidence: float = 1.645
    seed: int = 0


@dataclass(frozen=True)
class Partition:
    """Regimes, their held-out `score`, and whether they are `accepted` over the partition with one fewer.

    The score is n ln(SSE / n) + k ln n (7.29), for n rows and k boundary parameters.
    """

    regimes: Regimes
    score: float
    accepted: bool


def search_regimes(
    x: Floats, responses: Sequence[Response], groups: Ints, search: RegimeSearch
) -> list[Partition]:
    """Find the best partition of `x` into 1, 2, ... regimes, up to the first that is rejected (7.3.3).

    The `responses` must have the same number of candidates. They share the boundaries, and their scores are
    averaged. Rows with the same code in `groups`, numbered from 0, are held out together.
    """
    groups = select_fold_groups(groups)
    scorer = _PartitionScorer(x, responses, assign_folds(groups, search.fold_count, search.seed), search)
    partitions = [
        Partition(Regimes((), search.shape), float(scorer.compute_deviances(np.empty((1, 0)))[0]), True)
    ]
    losses = scorer.compute_row_losses(np.empty(0))
    for regime_count in range(
        2, min(search.max_regimes, int(scorer.row_counts.sum(axis=1).max() // search.min_row_count)) + 1
    ):
        edge_fractions, deviance = _optimise_edges(scorer, regime_count, search.seed)
        if deviance >= _INFEASIBLE_DEVIANCE:
            break
        regimes = scorer.build_regimes(edge_fractions)
        score = deviance + _count_boundary_parameters(regimes, x) * scorer.log_count
        previous_losses, losses = losses, scorer.compute_row_losses(edge_fractions)
        gains = np.bincount(groups, previous_losses - losses)
        is_significant = gains.sum() >= search.evidence * gains.std(ddof=1) * np.sqrt(len(gains))
        partitions.append(Partition(regimes, score, bool(is_significant and score < partitions[-1].score)))
        if not partitions[-1].accepted:
            break
    return partitions


def select_best_regimes(partitions: Sequence[Partition]) -> Regimes:
    """Return the regimes of the last accepted item of `partitions`."""
    return [partition.regimes for partition in partitions if partition.accepted][-1]


def compute_fitting_weights(
    regime_weights: Floats, regime_row_counts: Floats, min_row_count: float
) -> Floats:
    """Return `regime_weights` (..., row), with all ones for a regime that has too few rows of its own.

    Such a regime has `regime_row_counts` below `min_row_count`, and is fitted to all rows.
    """
    return np.where(regime_row_counts[..., None] >= min_row_count, regime_weights, 1.0)


def _count_boundary_parameters(regimes: Regimes, x: Floats) -> float:
    """Count 2 parameters for each transition of `regimes`, or 1.5 if no `x` is inside it (7.14)."""
    return sum(2.0 if np.any((x > start) & (x < end)) else 1.5 for start, end in regimes.edges)


def _optimise_edges(scorer: "_PartitionScorer", regime_count: int, seed: int) -> tuple[Floats, float]:
    """Return the best edge fractions for `regime_count` regimes and their deviance.

    A global search is followed by a local one.
    """
    edge_count = 2 * regime_count - 2
    population = evolve_population(
        scorer.compute_deviances,
        edge_count,
        population_size=max(40, 8 * edge_count),
        max_generations=20,
        tolerance=0.25,
        seed=seed,
    )
    result = minimize(
        lambda edge_fractions: scorer.compute_deviances(edge_fractions[None])[0],
        population[0],
        method="Nelder-Mead",
        bounds=[(0.0, 1.0)] * edge_count,
        options={"xatol": 1e-3, "fatol": 0.02, "maxfev": 30 * edge_count},
    )
    return result.x, float(result.fun)


def _assign_bins(x: Floats) -> Ints:
    """Return the bin index of each `x`. Bins are narrow in both dense and sparse ranges."""
    distinct, indices = np.unique(x, return_inverse=True)
    if len(distinct) <= _MAX_BIN_COUNT:
        return indices
    fractions = np.linspace(0, 1, _MAX_BIN_COUNT // 2 + 1)[1:-1]
    cuts = np.union1d(np.quantile(x, fractions), distinct[0] + fractions**2 * np.ptp(distinct))
    return np.unique(np.searchsorted(cuts, x), return_inverse=True)[1]


class _PartitionScorer:
    """Computes the held-out error of many partitions at once.

    A partition is given by its edge fractions: the ends of its transitions, from 0 to 1 along the bins.
    """

    def __init__(self, x: Floats, responses: Sequence[Response], folds: Ints, search: RegimeSearch) -> None:
        bins = _assign_bins(x)
        self._bin_centres = np.bincount(bins, x) / np.bincount(bins)
        self._min_row_count, self._shape = search.min_row_count, search.shape
        grid_shape = (int(folds.max()) + 1, len(self._bin_centres))
        self._cell_indices = np.ravel_multi_index((folds, bins), grid_shape)
        self._tables = [(response.rows, _build_centred_table(response)) for response in responses]
        products = [
            compute_grouped_products(table, self._cell_indices[rows], count=grid_shape[0] * grid_shape[1])
            for rows, table in self._tables
        ]
        # Both are (response, fold, bin, column, column).
        self._test_products = np.reshape(products, (len(responses), *grid_shape, *products[0].shape[1:]))
        self._training_products = self._test_products.sum(axis=1, keepdims=True) - self._test_products
        self.row_counts: Floats = self._test_products[..., 0, 0].sum(axis=1)
        self.log_count = float(np.log(self.row_counts.sum(axis=1).mean()))

    def build_regimes(self, edge_fractions: Floats) -> Regimes:
        """Convert `edge_fractions`, in any order, to regimes along x."""
        ends = np.interp(
            np.sort(edge_fractions), np.linspace(0, 1, len(self._bin_centres)), self._bin_centres
        )
        return Regimes(tuple((float(start), float(end)) for start, end in ends.reshape(-1, 2)), self._shape)

    def compute_deviances(self, population: Floats) -> Floats:
        """Compute n ln(SSE / n) (7.28), averaged over the responses, for each partition in `population`."""
        regime_weights = np.array(
            [self.build_regimes(row).compute_memberships(self._bin_centres) for row in population]
        )
        regime_row_counts = regime_weights @ self.row_counts[self.row_counts.sum(axis=1).argmax()]
        # Penalising the shortfall directs the search toward partitions with enough rows in every regime.
        shortfall = np.maximum(self._min_row_count - regime_row_counts, 0.0).sum(axis=1)
        feasible = (shortfall == 0) | (regime_weights.shape[1] == 1)
        deviances = _INFEASIBLE_DEVIANCE * (1 + shortfall)
        if feasible.any():
            contrasts = self._fit_contrasts(regime_weights[feasible])
            squares = np.einsum("ifbpc,ifbpc->ip", contrasts @ self._test_products, contrasts)
            # Without a floor, round-off would choose among partitions that all fit exactly.
            squares = np.maximum(squares, 1e-8 * self._test_products[..., -1, -1].sum(axis=(1, 2))[:, None])
            pairs = zip(squares, self.row_counts.sum(axis=1), strict=True)
            deviances[feasible] = np.mean(
                [compute_normal_deviance(sse, count) for sse, count in pairs], axis=0
            )
        return np.asarray(deviances)

    def compute_row_losses(self, edge_fractions: Floats) -> Floats:
        """Compute each row's held-out squared error at `edge_fractions`, summed over the responses."""
        contrasts = self._fit_contrasts(
            self.build_regimes(edge_fractions).compute_memberships(self._bin_centres)[None]
        )
        losses = np.zeros(len(self._cell_indices))
        for (rows, table), response_contrasts in zip(self._tables, contrasts, strict=True):
            losses[rows] += (
                np.einsum(
                    "nc,nc->n",
                    table,
                    response_contrasts.reshape(-1, table.shape[1])[self._cell_indices[rows]],
                )
                ** 2
            )
        return losses

    def _fit_contrasts(self, regime_weights: Floats) -> Floats:
        """Fit the mixtures of `regime_weights` (partition, regime, bin), leaving out each fold in turn.

        Returns their residual contrasts (response, fold, bin, partition, column).
        """
        response_count, fold_count, bin_count, column_count, _ = self._training_products.shape
        weights = compute_fitting_weights(
            regime_weights, np.einsum("prb,ib->ipr", regime_weights, self.row_counts), self._min_row_count
        )
        local_products = weights.reshape(response_count, 1, -1, bin_count) @ self._training_products.reshape(
            response_count, fold_count, bin_count, -1
        )
        contrasts = _compute_residual_contrasts(
            local_products.reshape(
                response_count, fold_count, *regime_weights.shape[:2], column_count, column_count
            )
        )
        return np.asarray((regime_weights.swapaxes(1, 2) @ contrasts).swapaxes(2, 3))


def _build_centred_table(response: Response) -> Floats:
    """Stack [1, candidates, target] of `response`, centred to limit round-off in the cross-products."""
    values = np.column_stack([response.candidates, response.target])
    return np.column_stack([np.ones(len(values)), values - values.mean(axis=0)])


def _compute_residual_contrasts(products: Floats) -> Floats:
    """Fit a local model to `products`, the cross-products of [1, candidates, target].

    Returns the contrast c for which row @ c is the row's residual.
    """
    count = np.maximum(products[..., 0, 0], 1.0)
    means, covariance = compute_means_and_covariances(products)
    variances, directions = np.linalg.eigh(covariance[..., :-1, :-1])
    rank = np.arange(variances.shape[-1])[::-1]
    usable = (variances > 1e-10 * np.maximum(variances[..., -1:], 1e-4)) & (
        rank < compute_max_components(count)[..., None]
    )
    moments = (covariance[..., -1:, :-1] @ directions)[..., 0, :]
    slopes = np.divide(moments, variances, out=np.zeros_like(moments), where=usable)
    slopes *= compute_uncorrelated_memberships(
        slopes * moments, covariance[..., -1, -1], np.log(count) / count
    )
    contrast = np.concatenate(
        [-(directions @ slopes[..., None])[..., 0], np.ones((*count.shape, 1))], axis=-1
    )
    return np.concatenate([-(contrast * means).sum(axis=-1, keepdims=True), contrast], axis=-1)
