"""Tables 3.2 and 3.3: composites of the artificial system's principal and independent components."""

from itertools import combinations

import numpy as np

from seismocombo.stats.local_models import LocalModelConfig, fit_local_model
from seismocombo.stats.two_stage import NoiseModel, Selector
from thesis.examples import SYSTEM_GRID, compute_system_error, draw_system_sample, evaluate_system_candidates
from thesis.markdown import format_table, format_with_published

NORMAL = NoiseModel("normal")

# Xu (2004), Table 3.2, for one to six components.
PUBLISHED_BY_SIZE = {
    "pca": {
        "RSS": (2418.8, 1585.4, 955.2, 671, 670.2, 669.5),
        "BIC": (161.7, 156, 149, 145, 148, 151),
        "CV": (108.8, 58.9, 49.9, 23.8, 22.4, 22.6),
        "error": (107.8, 67.9, 40.9, 17.7, 17.1, 18.3),
    },
    "ica": {
        "RSS": (4289.2, 1354.8, 728.9, 681.4, 671.3, 669.5),
        "BIC": (173.1, 153, 143.6, 145.3, 148, 151),
        "CV": (179.4, 21.48, 12.2, 16.2, 18.8, 22.5),
        "error": (204.5, 35, 16.1, 16.6, 19, 18.3),
    },
}
# Table 3.3: all models, PCA and ICA.
PUBLISHED_ERRORS = {20: (24.95, 19.82, 13.18), 50: (9.78, 9.62, 7.30)}


def create_chapter_three_config(method, seed, fuzzy=False):
    """Configure stepwise BIC for `method`: "pca" in order of variance, or "ica" greedily with eight runs."""
    selector = Selector(fuzzy=fuzzy, ordering="mixing" if method == "pca" else "greedy")
    return LocalModelConfig(method, restarts=8, selector=selector, noise=NORMAL, fold_count=5, seed=seed)


def _compute_error(model, memberships):
    intercept, *weights = model.candidate_transform @ model.fit.regression.fit_coefficients(memberships)
    return compute_system_error(intercept + evaluate_system_candidates(SYSTEM_GRID) @ weights)


def _score_best_subsets(method, draw):
    """Compute (size, [RSS, BIC, CV, error]) of the best subset of each size, in one `draw`."""
    x, y = draw_system_sample(20, np.random.default_rng(draw))
    model = fit_local_model(evaluate_system_candidates(x), y, create_chapter_three_config(method, draw))
    regression, rows = model.fit.regression, []
    for size in range(1, 7):
        subsets = [range(size)] if method == "pca" else combinations(range(6), size)
        trials = np.array([np.isin(range(6), subset) for subset in subsets], dtype=float)
        best = trials[[regression.compute_squared_errors(trials).argmin()]]
        # Equation 3.43 keeps the likelihood's constant, and counts the variance as a parameter.
        bic = regression.compute_scores(best, "bic")[0] + 20 * (1 + np.log(2 * np.pi)) + np.log(20)
        held_out = np.exp(regression.compute_scores(best, "cv")[0] / 20)
        rows.append(
            [regression.compute_squared_errors(best)[0], bic, held_out, _compute_error(model, best[0])]
        )
    return rows


def _simulate_errors(size, draw):
    x, y = draw_system_sample(size, np.random.default_rng(draw))
    configs = [
        create_chapter_three_config("pca", draw),
        create_chapter_three_config("ica", draw),
        create_chapter_three_config("ica", draw, True),
    ]
    models = [fit_local_model(evaluate_system_candidates(x), y, config) for config in configs]
    return [
        _compute_error(models[0], np.ones(6)),
        *(_compute_error(fitted_model, fitted_model.fit.memberships) for fitted_model in models),
    ]


def format_tables(draw_count):
    """Yield Tables 3.2 and 3.3 as Markdown, from `draw_count` draws."""
    rows = []
    for method, published in PUBLISHED_BY_SIZE.items():
        medians = np.median([_score_best_subsets(method, draw) for draw in range(draw_count)], axis=0)
        for (name, values), actual in zip(published.items(), medians.T, strict=True):
            rows.append([f"{method.upper()} {name}", *map(format_with_published, actual, values)])
    yield format_table(f"Table 3.2, medians of {draw_count} draws", ["Components", *range(1, 7)], rows)
    rows = [
        [
            size,
            *map(
                format_with_published,
                np.mean([_simulate_errors(size, draw) for draw in range(draw_count)], axis=0),
                (*published, None),
            ),
        ]
        for size, published in PUBLISHED_ERRORS.items()
    ]
    yield format_table(
        f"Table 3.3, means of {draw_count} draws", ["n", "All models", "PCA", "ICA", "ICA, fuzzy"], rows
    )
