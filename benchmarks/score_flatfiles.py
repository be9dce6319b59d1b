"""Score the default recipe on any flatfiles, in the trials that docs/benchmarks.md reports.

python benchmarks/score_flatfiles.py FLATFILE... [-c CANDIDATE]... [--imt IMT]... [--trial TRIAL]...

Each error is the mean squared error of ln Y on held-out earthquakes, each counting once, divided by that of
the best single candidate. The baseline is the LLH-weighted average or, for the non-ergodic model, the best
candidate with its own station terms. Pass a table that needs reading options through `seismocombo ingest`.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import seismocombo as sc

TRIALS = ("events", "sequences", "large", "sparse")
SPARSE_RECORD_COUNT, SPARSE_DRAW_COUNT = 102, 8
# For each trial of `validate`, its results: a label, the method, and the prefix of its columns.
RESULTS = {
    "events": [
        ("events", "composite", ""),
        ("near", "composite", "near_"),
        ("events", "nonergodic", ""),
        ("recorded stations", "nonergodic", "recorded_"),
        ("new sites", "nonergodic", "new_site_"),
    ],
    "sequences": [("sequences", "composite", ""), ("sequences", "nonergodic", "")],
    "large": [("large", "composite", ""), ("large", "nonergodic", "")],
}
BASELINES = {"composite": "llh_weights", "nonergodic": "best_single_at_stations"}
MODEL_LABELS = {"composite": "ergodic", "nonergodic": "non-ergodic"}
COLUMNS = ["table", "model", "trial", "imt", "error", "baseline", "cover90"]


def score_by_validation(records: pd.DataFrame, pool: tuple, recipe: sc.Recipe, trial: str) -> Iterator[tuple]:
    """Yield the model, label, measure, error, baseline's error and coverage of each result of `trial`."""
    scores = sc.validate(records, pool, recipe)
    if scores.empty:
        raise sc.InputError("{reason}", reason=sc.verdict(scores))
    for imt, rows in scores[scores["imt"] != "all"].groupby("imt", sort=False):
        by_method = rows.set_index("method")
        for label, method, prefix in RESULTS[trial]:
            columns = [f"{prefix or 'mse_'}ratio", f"{prefix}cover90"]
            (error, coverage), (baseline, _) = by_method.reindex(
                [method, BASELINES[method]], columns=columns
            ).values
            if pd.notna(error):
                yield MODEL_LABELS[method], label, imt, error, baseline, coverage


def draw_sparse_records(records: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Draw `SPARSE_RECORD_COUNT` of `records`, from at most half of the earthquakes."""
    rng = np.random.default_rng(seed)
    event_ids = rng.permutation(records["event_id"].unique().tolist())
    eligible = records[records["event_id"].isin(event_ids[: min(len(event_ids) // 2, 20)])]
    return eligible.sample(min(SPARSE_RECORD_COUNT, len(eligible)), random_state=rng)


def score_sparse_fit(
    training: pd.DataFrame, test: pd.DataFrame, pool: tuple, recipe: sc.Recipe
) -> pd.DataFrame:
    """Return by measure the errors on `test` of fits to `training`, and the composite's coverage."""
    predicted = sc.combine(training, pool, recipe).predict(test)
    unadjusted = sc.combine(training, pool, recipe.changed(adjust=False, choice={"method": "all"}))
    ln_medians = unadjusted.predict_candidates(test)["ln_median"]
    ranking, scores = sc.assess(training, unadjusted.pool, imts=recipe.imts, confirm_units=True), {}
    for imt, rows in ranking.dropna(subset="llh").groupby("imt", sort=False):
        llh = rows.set_index("candidate")["llh"]
        candidates, composite = ln_medians.sel(imt=imt, candidate=llh.index).values, predicted.sel(imt=imt)
        medians = {
            "error": composite["ln_median"].values,
            "baseline": np.average(candidates, axis=1, weights=2.0**-llh),
            "best_single": candidates[:, llh.argmin()],
        }
        losses = pd.DataFrame(medians, test.index).sub(np.log(test[imt]), axis="index").dropna() ** 2
        variances = pd.Series(composite["sigma"].values ** 2 + composite["sigma_mu"].values ** 2, test.index)
        losses["cover90"] = losses["error"] <= 1.645**2 * variances[losses.index]
        scores[imt] = losses.groupby(test["event_id"]).mean().mean()
    return pd.DataFrame(scores).T


def score_sparse(records: pd.DataFrame, pool: tuple, recipe: sc.Recipe) -> Iterator[tuple]:
    """Yield results as `score_by_validation` does, for fits to a few records tested on other earthquakes."""
    # The whole table decides the units, and which records the pool describes.
    records = sc.read_flatfile(records.dropna(subset=["mag", "rrup", "vs30"]))
    sc.assess(records, pool, imts=recipe.imts)
    recipe, draws = recipe.changed(nonergodic=False, confirm_units=True), []
    for seed in range(SPARSE_DRAW_COUNT):
        training = draw_sparse_records(records, seed)
        test = records[~records["event_id"].isin(training["event_id"])]
        draws.append(score_sparse_fit(training, test, pool, recipe))
    for imt, mean in pd.concat(draws).groupby(level=0, sort=False).mean().iterrows():
        yield "ergodic", "sparse", imt, *(mean[["error", "baseline"]] / mean["best_single"]), mean["cover90"]


def score_table(source: str, arguments: argparse.Namespace) -> Iterator[tuple]:
    """Yield a row of `COLUMNS` for each result on `source`, and report each trial that cannot run."""
    records = sc.read_flatfile(source)
    pool = sc.load_candidates(arguments.candidate) if arguments.candidate else None
    validations = {
        "events": {"split": "earthquake"},
        "sequences": {"split": "sequence"},
        "large": {"split": "magnitude", "test_from_magnitude": arguments.large_from},
    }
    imts = arguments.imt or [imt for imt in ("PGA", "SA(1.0)") if imt in records]
    for trial in arguments.trial or TRIALS:
        recipe = sc.Recipe(imts=imts, nonergodic=not arguments.ergodic, validation=validations.get(trial, {}))
        try:
            if trial == "sparse":
                results = list(score_sparse(records, pool, recipe))
            else:
                results = list(score_by_validation(records, pool, recipe, trial))
        except sc.InputError as error:
            print(f"{source}: the trial {trial!r} is skipped. {error}", file=sys.stderr)
            continue
        yield from ((Path(source).name, *result) for result in results)


def summarize_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Average `scores` over tables and measures: geometrically for the errors."""
    by_trial = scores.groupby(["model", "trial"], sort=False)
    summary = by_trial[["error", "baseline"]].agg(lambda errors: np.exp(np.log(errors).mean()))
    summary = summary.assign(worst=by_trial["error"].max(), cover90=by_trial["cover90"].mean())
    return summary.sort_index(level="model", sort_remaining=False).reset_index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("flatfiles", nargs="+", help="files that seismocombo reads, or ridgecrest")
    parser.add_argument(
        "-c", "--candidate", action="append", help="default: the pool of the records' setting"
    )
    parser.add_argument("--imt", action="append", help="default: PGA and SA(1.0)")
    parser.add_argument("--trial", action="append", choices=TRIALS, help="default: all")
    parser.add_argument("--large-from", type=float, default=6.0, help="the least magnitude tested by 'large'")
    parser.add_argument("--ergodic", action="store_true", help="skip the non-ergodic terms")
    arguments = parser.parse_args()
    try:
        rows = [row for source in arguments.flatfiles for row in score_table(source, arguments)]
    except sc.InputError as error:
        parser.exit(2, f"Error: {error}\n")
    if not rows:
        parser.exit(2, "Error: no trial could run.\n")
    scores = pd.DataFrame(rows, columns=COLUMNS)
    for table in (scores, summarize_scores(scores)):
        print(table.to_string(index=False, float_format="{:.3f}".format), end="\n\n")


if __name__ == "__main__":
    main()
