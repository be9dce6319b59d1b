"""Tables 4.1-4.5: fuzzy, crisp and bagged selection of cosine series; and the two searches compared."""

from functools import cache

import numpy as np

from seismocombo.stats.fuzzy import optimise_memberships
from seismocombo.stats.regression import Regression
from seismocombo.stats.sampling.resampling import assign_folds, split_bootstrap
from seismocombo.stats.two_stage import Selector
from thesis.examples import (
    build_cosine_basis,
    compute_mean_ratio,
    compute_series_error,
    evaluate_potential_well,
    evaluate_sinc,
)
from thesis.markdown import format_number, format_table, format_with_published

CRITERIA = ("aic", "bic", "cv", "gcv", "hybrid")
# Xu (2004). For each criterion: crisp error, fuzzy error and their mean ratio at sigma 0.2, then at 0.05.
PUBLISHED = {
    ("4.1", evaluate_sinc, 20): (
        (0.018, 0.014, 1.34, 1.18e-3, 8.86e-4, 1.39),
        (0.015, 0.011, 1.47, 1.14e-3, 8.51e-4, 1.39),
        (0.018, 0.014, 1.31, 1.28e-3, 9.91e-4, 1.28),
        (0.018, 0.015, 1.22, 1.25e-3, 9.88e-4, 1.28),
        (0.016, 0.011, 1.52, 1.08e-3, 7.38e-4, 1.5),
    ),
    ("4.2", evaluate_sinc, 50): (
        (1.40e-2, 8.56e-3, 1.65, 1.04e-3, 6.77e-4, 1.6),
        (1.52e-2, 7.86e-3, 1.94, 7.41e-4, 5.70e-4, 1.29),
        (1.25e-2, 8.83e-3, 1.37, 8.96e-4, 6.17e-4, 1.51),
        (1.54e-2, 9.46e-3, 1.65, 1.13e-3, 7.2e-4, 1.64),
        (1.03e-2, 6.99e-3, 1.43, 8.03e-4, 5.44e-4, 1.48),
    ),
    ("4.3", evaluate_potential_well, 20): (
        (0.116, 0.09, 1.3, 0.104, 0.066, 1.61),
        (0.115, 0.092, 1.23, 0.104, 0.063, 1.66),
        (0.114, 0.085, 1.34, 0.105, 0.058, 1.8),
        (0.118, 0.086, 1.39, 0.104, 0.06, 1.74),
        (0.11, 0.082, 1.32, 0.104, 0.06, 1.73),
    ),
    ("4.4", evaluate_potential_well, 50): (
        (3.75e-2, 3.35e-2, 1.12, 1.66e-2, 1.64e-2, 1.01),
        (4.26e-2, 3.37e-2, 1.26, 1.74e-2, 1.71e-2, 1.014),
        (3.94e-2, 3.71e-2, 1.07, 1.72e-2, 1.66e-2, 1.035),
        (3.61e-2, 3.16e-2, 1.146, 1.65e-2, 1.61e-2, 1.03),
        (4.12e-2, 3.38e-2, 1.22, 1.72e-2, 1.69e-2, 1.013),
    ),
}
# Table 4.5: crisp, bagged and fuzzy errors under the heading "smooth", then "non-smooth".
PUBLISHED_BAGGING = {
    "aic": (3.75e-2, 4.19e-2, 3.35e-2, 1.66e-2, 1.60e-2, 1.64e-2),
    "bic": (4.26e-2, 4.73e-2, 3.37e-2, 1.74e-2, 1.77e-2, 1.71e-2),
    "gcv": (3.61e-2, 3.82e-2, 3.16e-2, 1.65e-2, 1.66e-2, 1.61e-2),
}
BAG_COUNT = 20
TRUTH_LABELS = {evaluate_sinc: "smooth", evaluate_potential_well: "well"}


def simulate_regression(truth, size, sigma, draw):
    x = np.linspace(-1, 1, size)
    y = truth(x) + np.random.default_rng(draw).normal(0, sigma, size)
    return Regression.from_unweighted(
        build_cosine_basis(x, size // 2 - 1), y, assign_folds(np.arange(size), 10, draw)
    )


def _fit_selected(regression, selector):
    return regression.fit_coefficients(selector.select_memberships(regression))


@cache
def simulate_errors(truth, size, sigma, criterion, fuzzy, draw_count):
    """Compute the error against `truth` in each of `draw_count` draws."""
    selector = Selector(fuzzy, criterion)
    return [
        compute_series_error(truth, _fit_selected(simulate_regression(truth, size, sigma, draw), selector))
        for draw in range(draw_count)
    ]


def _compute_bagged_error(truth, criterion, draw):
    """Compute the error against `truth` of crisp selection averaged over bootstrap draws of (x, y)."""
    regression = simulate_regression(truth, 50, 0.2, draw)
    bags = [
        Regression.from_unweighted(regression.design[rows], regression.target[rows])
        for rows, _ in split_bootstrap(range(50), BAG_COUNT, draw)
    ]
    return compute_series_error(
        truth, np.mean([_fit_selected(bag, Selector(False, criterion)) for bag in bags], axis=0)
    )


def _compare_crisp_and_fuzzy(truth, size, criterion, draw_count):
    for sigma in (0.2, 0.05):
        crisp, fuzzy = (
            simulate_errors(truth, size, sigma, criterion, fuzzy, draw_count) for fuzzy in (False, True)
        )
        yield from (np.mean(crisp), np.mean(fuzzy), compute_mean_ratio(crisp, fuzzy))


def _compare_bagging(criterion, draw_count):
    for truth in (evaluate_sinc, evaluate_potential_well):
        yield np.median(simulate_errors(truth, 50, 0.2, criterion, False, draw_count))
        yield np.median([_compute_bagged_error(truth, criterion, draw) for draw in range(draw_count)])
        yield np.median(simulate_errors(truth, 50, 0.2, criterion, True, draw_count))


def compute_search_gap(regression, criterion, seed):
    """Compute `criterion` at the gradient search's optimum minus that at the evolutionary one's."""
    optima = [
        optimise_memberships(regression, criterion, search, seed) for search in ("gradient", "evolution")
    ]
    return float(np.subtract(*regression.compute_scores(np.array(optima), criterion)))


def _compare_searches(criterion, draw_count):
    cases = [
        (truth, draw) for truth in (evaluate_sinc, evaluate_potential_well) for draw in range(draw_count)
    ]
    gaps = np.array(
        [
            compute_search_gap(simulate_regression(truth, 20, 0.2, draw), criterion, draw)
            for truth, draw in cases
        ]
    )
    counts = [np.sum(np.abs(gaps) <= 0.01), np.sum(gaps < -0.01), np.sum(gaps > 0.01)]
    return [criterion, *counts, format_number(round(max(gaps.max(), 0.0), 3))]


def format_tables(draw_count):
    """Yield Tables 4.1 to 4.5 and the comparison of searches as Markdown, from `draw_count` draws."""
    header = [f"{name}, sigma {sigma}" for sigma in (0.2, 0.05) for name in ("Crisp", "Fuzzy", "Ratio")]
    for (label, truth, size), published in PUBLISHED.items():
        rows = [
            [
                criterion,
                *map(
                    format_with_published,
                    _compare_crisp_and_fuzzy(truth, size, criterion, draw_count),
                    values,
                ),
            ]
            for criterion, values in zip(CRITERIA, published, strict=True)
        ]
        yield format_table(
            f"Table {label}: {TRUTH_LABELS[truth]}, n = {size}, {draw_count} draws",
            ["Criterion", *header],
            rows,
        )
    reduced_draw_count = max(draw_count // 4, 1)
    header = [f"{name}, {truth}" for truth in TRUTH_LABELS.values() for name in ("Crisp", "Bagged", "Fuzzy")]
    rows = [
        [name, *map(format_with_published, _compare_bagging(name, reduced_draw_count), values)]
        for name, values in PUBLISHED_BAGGING.items()
    ]
    yield format_table(
        f"Table 4.5: medians of {reduced_draw_count} draws, {BAG_COUNT} bags each",
        ["Criterion", *header],
        rows,
    )
    yield format_table(
        f"The gradient search against the evolutionary one: n = 20, {2 * reduced_draw_count} draws",
        ["Criterion", "Same within 0.01", "Better", "Worse", "Largest loss"],
        [_compare_searches(criterion, reduced_draw_count) for criterion in CRITERIA[:4]],
    )
