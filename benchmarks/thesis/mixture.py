"""Table 7.1: one and two regimes on the artificial system."""

import numpy as np

from seismocombo.stats.boundaries import RegimeSearch, Response, search_regimes
from seismocombo.stats.local_models import LocalModelConfig, fit_local_model
from seismocombo.stats.two_stage import NoiseModel
from thesis.examples import SYSTEM_GRID, compute_system_error, draw_system_sample, evaluate_system_candidates
from thesis.markdown import format_number, format_table, format_with_published

# Xu (2004), Table 7.1.
PUBLISHED = {
    "Best single model": 104.67,
    "One regime": 18.02,
    "Two regimes": 11.68,
    "Chosen by 7.29 alone": None,
    "Chosen with evidence": None,
}


def _compute_mixture_error(x, y, regimes, seed):
    config = LocalModelConfig(noise=NoiseModel("normal"), seed=seed)
    models = [
        fit_local_model(evaluate_system_candidates(x), y, config, weights)
        for weights in regimes.compute_memberships(x)
    ]
    local_predictions = np.array([model.predict(evaluate_system_candidates(SYSTEM_GRID)) for model in models])
    return compute_system_error((regimes.compute_memberships(SYSTEM_GRID) * local_predictions).sum(axis=0))


def _simulate_errors(draw):
    """Return errors in the order of `PUBLISHED` for one `draw`, then whether each rule splits the data."""
    x, y = draw_system_sample(50, np.random.default_rng(draw))
    candidates, rows = evaluate_system_candidates(x), np.arange(50)
    search = RegimeSearch(max_regimes=2, min_row_count=8, seed=draw)
    one_regime, two_regimes = search_regimes(x, [Response(rows, candidates, y)], rows, search)
    best_index = np.square(candidates - y[:, None]).sum(axis=0).argmin()
    errors = [
        _compute_mixture_error(x, y, partition.regimes, draw) for partition in (one_regime, two_regimes)
    ]
    is_split = [two_regimes.score < one_regime.score, two_regimes.accepted]
    best_single_error = compute_system_error(evaluate_system_candidates(SYSTEM_GRID)[:, best_index])
    return [best_single_error, *errors, *(errors[int(choice)] for choice in is_split), *is_split]


def format_tables(draw_count):
    """Yield Table 7.1 as Markdown, from `draw_count` draws."""
    *errors, split_by_score, split_by_evidence = np.transpose(
        [_simulate_errors(draw) for draw in range(draw_count)]
    )
    rows = [
        [name, format_with_published(np.median(actual), published), format_number(actual.mean())]
        for (name, published), actual in zip(PUBLISHED.items(), errors, strict=True)
    ]
    chosen = (
        f"two regimes chosen in {split_by_score.sum():.0f}, with evidence in {split_by_evidence.sum():.0f}"
    )
    yield format_table(
        f"Table 7.1, {draw_count} draws; {chosen}", ["Model", "Median error", "Mean error"], rows
    )
