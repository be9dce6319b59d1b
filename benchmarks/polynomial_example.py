"""Run the polynomial example of Verleysen and Lendasse (2002) with the package's error estimators.

    python benchmarks/polynomial_example.py [--samples 200] [--repeats 100]

Four polynomials are fitted to a few noisy points of y = b x + c x^2, and each estimator predicts their error
on new points. The slides give neither the points nor b, c and the noise, so ours are chosen to match their
scale, and our results are medians over many samples.
"""

import argparse

import numpy as np
import pandas as pd

from seismocombo.stats import error_estimators as estimators
from seismocombo.stats.sampling import resampling

POWERS = {"linear": [0, 1], "quadratic": [0, 1, 2], "true_form": [1, 2], "fifth_order": [0, 1, 2, 3, 4, 5]}
POINT_COUNT = 15
NOISE_SD = 0.1
# From the slides' tables, in the order of POWERS, with 100 repeats where there are repeats.
PUBLISHED = {
    "hold-out": [0.0370, 0.0181, 0.0118, 0.0038],
    "monte-carlo": [0.0652, 0.0275, 0.0251, 13.8062],
    "leave-one-out": [0.0488, 0.0153, 0.0146, 0.0045],
    "bootstrap": [0.0345, 0.0301, 0.0128, 703.74],
    ".632": [0.0342, 0.0152, 0.0128, 9.3315],
    "aic": [0.1752, 0.0858, 0.0570, 0.0319],
    "bic": [0.1973, 0.0974, 0.0641, 0.0366],
}


def evaluate_truth(x):
    return -x + 2 * x**2


def estimate_errors(x, y, powers, repeat_count, seed):
    """Apply each estimator to the polynomial with `powers` fitted to (`x`, `y`), and add its true error."""
    design, points = x[:, None] ** powers, np.arange(len(x))

    def fit_coefficients(rows):
        return np.linalg.lstsq(design[rows], y[rows])[0]

    def compute_losses(rows):
        return (y - design @ fit_coefficients(rows)) ** 2

    def compute_cv_error(splits):
        return np.concatenate([compute_losses(train)[test] for train, test in splits]).mean()

    apparent = compute_losses(points).mean()
    draws = resampling.split_bootstrap(points, repeat_count, seed)
    drawn_losses = np.array([compute_losses(draw.train) for draw in draws])
    counts = np.array([np.bincount(draw.train, minlength=len(x)) for draw in draws])
    out_of_bag = np.ma.array(drawn_losses, mask=counts > 0).mean(axis=0).mean()
    no_information = estimators.compute_no_information_loss(y, design @ fit_coefficients(points)).mean()
    test_x = np.linspace(0, 1, 1001)
    return {
        "true error": NOISE_SD**2
        + np.mean((evaluate_truth(test_x) - test_x[:, None] ** powers @ fit_coefficients(points)) ** 2),
        "apparent": apparent,
        "hold-out": compute_cv_error([resampling.split_hold_out(points, 1 / 3, seed)]),
        "monte-carlo": compute_cv_error(resampling.split_monte_carlo(points, 1 / 3, repeat_count, seed)),
        "k-fold": compute_cv_error(resampling.split_k_fold(points, 5, seed)),
        "leave-one-out": np.mean(estimators.press_residuals(design, y) ** 2),
        "bootstrap": estimators.estimate_bootstrap_error(
            apparent, drawn_losses.mean(), np.mean(counts * drawn_losses)
        ),
        ".632": estimators.estimate_632_error(apparent, out_of_bag),
        ".632+": estimators.estimate_632_plus_error(apparent, out_of_bag, no_information),
        **{
            name: estimators.estimate_penalised_error(apparent, len(x), len(powers), name)
            for name in ("aic", "aicc", "bic", "gcv")
        },
    }


def run_study(sample_count=200, repeat_count=100):
    """List each estimator's median over `sample_count` samples, and how often it selects the true form."""
    tables = []
    for seed in range(sample_count):
        generator = np.random.default_rng([1, seed])
        x = generator.uniform(0, 1, POINT_COUNT)
        y = evaluate_truth(x) + generator.normal(0, NOISE_SD, POINT_COUNT)
        columns = {name: estimate_errors(x, y, powers, repeat_count, seed) for name, powers in POWERS.items()}
        tables.append(pd.DataFrame(columns).astype(float))
    stacked = pd.concat(tables)
    stacked["picks_true_form"] = stacked.idxmin(axis=1) == "true_form"
    summaries = {**dict.fromkeys(POWERS, "median"), "picks_true_form": "mean"}
    return stacked.groupby(level=0, sort=False).agg(summaries)


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=100)
    options = parser.parse_args(arguments)
    print(f"Polynomial example: median estimates over {options.samples} samples of {POINT_COUNT} points")
    print(run_study(options.samples, options.repeats).to_string(float_format="{:.4f}".format))
    print("\nPrinted on the slides, for their one sample")
    print(pd.DataFrame(PUBLISHED, list(POWERS)).T.to_string(float_format="{:.4f}".format))


if __name__ == "__main__":
    main(None)
