"""The benchmark script that scores a user's flatfile."""

import io
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulated_records import POOL, compute_ln_medians

import seismocombo as sc

SCRIPT = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "score_flatfiles.py"))
RECIPE = sc.Recipe(imts=["PGA"])


@pytest.mark.slow
def test_the_script_prints_the_held_out_error_and_skips_an_impossible_trial(
    small_records, tmp_path, monkeypatch, capsys
):
    small_records.to_csv(tmp_path / "mine.csv", index=False)
    options = f"-c {POOL[0]} -c {POOL[1]} --imt PGA --trial events --trial large --large-from 9"
    monkeypatch.setattr(sys, "argv", ["score_flatfiles.py", str(tmp_path / "mine.csv"), *options.split()])
    SCRIPT["main"]()
    out, error = capsys.readouterr()
    printed = pd.read_csv(io.StringIO(out.split("\n\n")[0]), sep=r"\s+").set_index("trial")
    scores = sc.validate(small_records, POOL[:2], RECIPE.changed(validation={"split": "earthquake"}))
    expected = scores.query("imt == 'PGA' and method == 'composite'")[["mse_ratio", "near_ratio"]]
    assert printed["error"].tolist() == pytest.approx(expected.iloc[0].tolist(), abs=1e-3)
    assert "'large' is skipped" in error


def test_a_sparse_fit_is_scored_on_other_earthquakes_each_counting_once(small_records):
    training = SCRIPT["draw_sparse_records"](small_records, 0)
    test = small_records[~small_records["event_id"].isin(training["event_id"])].iloc[7:]
    scores = SCRIPT["score_sparse_fit"](training, test, sc.load_candidates(POOL[0]), RECIPE).loc["PGA"]
    squares = (np.log(test["PGA"]) - compute_ln_medians(POOL[:1], test, "PGA")[0]) ** 2
    assert len(training) == 102
    assert scores["best_single"] == pytest.approx(squares.groupby(test["event_id"]).mean().mean(), rel=1e-3)
