"""Tables 3.4 and 7.2: the six relations of 1997 on 102 records of PGA, a third of them held out."""

from typing import Any

import numpy as np

import seismocombo as sc
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.screening.preparation import prepare_study
from seismocombo.stats.sampling.resampling import split_hold_out
from seismocombo.study.prediction import predict_study
from seismocombo.validation.baselines import BASELINES, fit_baselines
from thesis.examples import compute_mean_ratio
from thesis.markdown import format_number, format_table

RECORD_COUNT = 102
MAX_DISTANCE = 120.0
REGRESSION = "Regression on all candidates"
_CHAPTER_THREE = {"method": "published", "fuzzy": False, "noise": "normal", "max_regimes": 1}
RECIPES: dict[str, dict[str, Any]] = {
    "Chapter 3, PCA": {**_CHAPTER_THREE, "decomposition": "pca", "thesis": {"ordering": "mixing"}},
    "Chapter 3, ICA": {**_CHAPTER_THREE, "ica_restarts": 8},
    "Published recipe, one regime": {"method": "published", "max_regimes": 1},
    "Published recipe, 7.29 alone": {"method": "published", "thesis": {"regime_evidence": 0}},
    "Published recipe": {"method": "published"},
    "Default recipe": {},
}
# Xu (2004), Tables 3.4 and 7.2: test errors, of which the best single model's is 0.1935.
PUBLISHED = {
    REGRESSION: 1.63,
    "Chapter 3, PCA": 0.146,
    "Chapter 3, ICA": 0.140,
    "Published recipe, one regime": 0.1567,
    "Published recipe, 7.29 alone": 0.1303,
    "Published recipe": 0.1303,
}


def _create_recipe(name, split):
    options = RECIPES[name]
    return sc.Recipe(**{**options, "thesis": {**options.get("thesis", {}), "split_by": split}})


def _compute_test_errors(study, names, split, draw):
    """Compute the mean squared test error in one `draw`, of the best single model and of each of `names`."""
    sample = study.select_rows(
        np.sort(np.random.default_rng(draw).choice(len(study.records), RECORD_COUNT, replace=False))
    )
    groups = sample.events if split == "event" else np.arange(RECORD_COUNT)
    train, test = (sample.select_rows(rows) for rows in split_hold_out(groups, 1 / 3, draw))
    values, priors = train.values, np.ones(len(study.pool))
    baselines = fit_baselines(
        train.ln_observed[0], values.ln_median[0], values.sigma[0], train.events, priors, 0
    )
    medians = dict(
        zip(BASELINES, baselines.predict(test.values.ln_median[0], test.values.sigma[0])[0], strict=True)
    )
    predictions = [
        medians["regression"]
        if name == REGRESSION
        else predict_study(Pipeline(train, _create_recipe(name, split)).run().model, test)["ln_median"][0]
        for name in names
    ]
    return np.mean((np.array([medians["best_single"], *predictions]) - test.ln_observed[0]) ** 2, axis=1)


def format_tables(draw_count, source, names):
    """Yield the real case's table as Markdown, for the methods `names` on the flatfile `source`."""
    records = sc.read_flatfile(source)
    study = prepare_study(
        records[(records["rrup"] <= MAX_DISTANCE) & records["PGA"].notna()], "thesis-1997", "PGA"
    )
    rows = [[name, f"{PUBLISHED[name] / 0.1935:.2f}" if name in PUBLISHED else ""] for name in names]
    best_single_medians = []
    for split in ("record", "event"):
        best, *errors = np.transpose(
            [_compute_test_errors(study, names, split, draw) for draw in range(draw_count)]
        )
        best_single_medians.append(format_number(np.median(best)))
        for row, actual in zip(rows, errors, strict=True):
            low, high = np.quantile(actual / best, [0.1, 0.9])
            row.append(f"{compute_mean_ratio(actual, best):.2f} [{low:.2f}, {high:.2f}]")
    title = (
        f"Tables 3.4 and 7.2: {draw_count} draws from {len(study.records)} records of "
        f"{study.events.max() + 1} earthquakes in {source.name}; "
        f"the best single model's median error is {' and '.join(best_single_medians)}"
    )
    yield format_table(
        title, ["Error over the best single model's", "Printed", "By record", "By earthquake"], rows
    )
