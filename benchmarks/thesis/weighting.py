"""Tables 5.1, 5.2 and 6.1: weighted against ordinary least squares, and selection under unknown noise."""

import numpy as np

from seismocombo.stats.regression import Regression
from seismocombo.stats.two_stage import NoiseModel, Selector, fit_two_stage, fit_weighted
from thesis.examples import (
    NOISES,
    build_cosine_basis,
    compute_mean_ratio,
    compute_series_error,
    evaluate_potential_well,
    evaluate_sinc,
)
from thesis.markdown import format_table, format_with_published

# Xu (2004), Tables 5.1 and 5.2: the error of least squares, then error and mean ratio by ML, and by REML.
PUBLISHED_WEIGHTING = {
    ("Laplace", evaluate_sinc): (1.64e-3, 1.41e-3, 1.18, 1.52e-3, 1.1),
    ("outliers", evaluate_sinc): (4.58e-3, 4.23e-3, 1.12, 4.46e-3, 1.044),
    ("log-normal sigma", evaluate_sinc): (1.19e-2, 2.36e-3, 3.61, 2.86e-3, 3.21),
    ("mixture of normals", evaluate_sinc): (7.25e-3, 6.24e-3, 1.2, 6.90e-3, 1.07),
    ("normal", evaluate_potential_well): (7.79e-2, 7.49e-2, 1.04, 7.48e-2, 1.04),
    ("normal", evaluate_sinc): (1.60e-3, 1.64e-3, 0.98, 1.61e-3, 0.999),
}
# Table 6.1: crisp error, fuzzy error and their mean ratio.
PUBLISHED_TWO_STAGE = {
    "log-normal sigma": (0.16, 0.122, 1.35),
    "mixture of normals": (0.054, 0.047, 1.19),
    "Laplace": (0.103, 0.072, 1.50),
    "outliers": (0.065, 0.028, 2.41),
}


def _simulate_regression(truth, noise, size, term_count, sigma, draw):
    x = np.linspace(-1, 1, size)
    return Regression.from_unweighted(
        build_cosine_basis(x, term_count), truth(x) + sigma * NOISES[noise](np.random.default_rng(draw), size)
    )


def simulate_weighting_errors(noise, truth, draw_count):
    """Compute the errors (3, `draw_count`) of least squares, ML and REML under `noise`."""
    models = [NoiseModel("normal"), NoiseModel(estimator="ml"), NoiseModel(estimator="reml")]
    samples = [_simulate_regression(truth, noise, 40, 5, 0.1, draw) for draw in range(draw_count)]
    return np.array(
        [
            [
                compute_series_error(truth, fit_weighted(sample, np.ones(5), model).coefficients)
                for sample in samples
            ]
            for model in models
        ]
    )


def simulate_two_stage_errors(noise, draw_count):
    """Compute the errors (2, `draw_count`) of crisp and fuzzy selection by BIC, with `noise` fitted."""
    samples = [_simulate_regression(evaluate_sinc, noise, 20, 9, 0.2, draw) for draw in range(draw_count)]
    return np.array(
        [
            [
                compute_series_error(
                    evaluate_sinc, fit_two_stage(sample, selector, NoiseModel()).coefficients
                )
                for sample in samples
            ]
            for selector in (Selector(fuzzy=False), Selector(fuzzy=True))
        ]
    )


def format_tables(draw_count):
    """Yield Tables 5.1, 5.2 and 6.1 as Markdown, from `draw_count` draws."""
    rows = []
    for (noise, truth), published in PUBLISHED_WEIGHTING.items():
        least_squares, ml, reml = simulate_weighting_errors(noise, truth, draw_count)
        actual = (
            least_squares.mean(),
            ml.mean(),
            compute_mean_ratio(least_squares, ml),
            reml.mean(),
            compute_mean_ratio(least_squares, reml),
        )
        rows.append(
            [
                noise if truth is evaluate_sinc else "normal, terms omitted",
                *map(format_with_published, actual, published),
            ]
        )
    header = ["Noise", "Least squares", "ML", "Ratio, ML", "REML", "Ratio, REML"]
    yield format_table(f"Tables 5.1 and 5.2, {draw_count} draws", header, rows)
    rows = []
    for noise, published in PUBLISHED_TWO_STAGE.items():
        crisp, fuzzy = simulate_two_stage_errors(noise, draw_count)
        rows.append(
            [
                noise,
                *map(
                    format_with_published,
                    (crisp.mean(), fuzzy.mean(), compute_mean_ratio(crisp, fuzzy)),
                    published,
                ),
            ]
        )
    yield format_table(f"Table 6.1, {draw_count} draws", ["Noise", "Crisp", "Fuzzy", "Ratio"], rows)
