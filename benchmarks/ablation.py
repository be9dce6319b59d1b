"""Measure what each part of the default recipe adds, by running the yardstick with one part changed.

    python benchmarks/ablation.py DIRECTORY

DIRECTORY contains yardstick.py, tables.toml and the tables that it names.
"""

import runpy
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import seismocombo as sc
from seismocombo.core.priors import PRIORS
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.screening.preparation import prepare_study
from seismocombo.study.prediction import predict_study

VARIANTS = {
    "The default recipe": {},
    "Nothing set aside": {"options": {"set_aside": False}},
    "No screening of candidates": {"options": {"choice": {"method": "all"}}},
    "Stepwise choice of candidates": {"options": {"choice": {"method": "stepwise"}}},
    "PCA for ICA": {"options": {"decomposition": "pca"}},
    "No components": {"priors": replace(PRIORS, max_components=0)},
    "No learned memberships": {"options": {"fuzzy": False}},
    "One regime": {"options": {"max_regimes": 1}},
    "Normal noise": {"options": {"noise": "normal"}},
    "No regional terms": {"options": {"regional_terms": False}},
    "No taper": {"priors": replace(PRIORS, taper_length=1000.0)},
    "No adjustment at all": {"options": {"adjust": False}},
    "The published recipe": {"options": {"method": "published"}},
    "Not a score: fitted on the test earthquakes too": {"train_on_test": True},
}
TRIALS = ["events", "near", "sparse", "large"]


def generate_trials(directory):
    """Yield each split of the tables in `directory`, its study and the best candidate's squared errors."""
    yardstick = runpy.run_path(str(directory / "yardstick.py"))
    for name, spec in tomllib.loads((directory / "tables.toml").read_text()).items():
        full_table = pd.read_csv(directory / f"{name}.csv.gz", dtype={"event_id": str, "station_id": str})
        for imt in spec["imts"]:
            table = full_table.loc[
                full_table[imt] > 0, ["event_id", "station_id", *yardstick["PREDICTORS"], imt]
            ]
            study = prepare_study(table, spec["pool"], imt)
            mean, sigma = yardstick["evaluate"](spec["pool"], study.records, imt)
            errors = study.ln_observed[0][:, None] - mean
            bits = yardstick["bits"](errors, sigma)
            for trial in TRIALS:
                for train, test in yardstick["splits"](study.records, trial, spec):
                    best_single_errors = errors[test, bits[train].mean(axis=0).argmin()] ** 2
                    yield (trial, name, imt), study, train, test, best_single_errors


def compute_error_ratios(trials, options=None, priors=PRIORS, train_on_test=False):
    """Compute the composite's mean squared error over the best candidate's, for each key of `trials`.

    `options` are Recipe fields. With `train_on_test`, the fit includes the test records.
    """
    event_errors, models = {}, {}
    for key, study, train, test, best_single_errors in trials:
        # The "near" trial reuses the fits of the "events" trial.
        model_key = key[1:], b"" if train_on_test else train.tobytes()
        if model_key not in models:
            training_study = study if train_on_test else study.select_rows(train)
            models[model_key] = Pipeline(training_study, sc.Recipe(**options or {}), priors).run().model
        error = (
            study.ln_observed[0, test]
            - predict_study(models[model_key], study.select_rows(test))["ln_median"][0]
        )
        squares = pd.DataFrame({"composite": error**2, "single": best_single_errors})
        event_errors.setdefault(key, []).append(squares.groupby(study.events[test]).mean())
    means = pd.DataFrame({key: pd.concat(tables).mean() for key, tables in event_errors.items()}).T
    return means["composite"] / means["single"]


def main(directory):
    trials = list(generate_trials(directory))
    print(f"| Recipe | {' | '.join(TRIALS)} | worst |\n|---|{'---|' * (len(TRIALS) + 1)}")
    for label, variant in VARIANTS.items():
        ratios = compute_error_ratios(trials, **variant)
        summary = [*np.exp(np.log(ratios).groupby(level=0).mean())[TRIALS], ratios.max()]
        print(f"| {label} | {' | '.join(f'{ratio:.3f}' for ratio in summary)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
