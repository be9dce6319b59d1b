"""`seismocombo validate`."""

import json

import pandas as pd
import pytest
from simulated_records import POOL

import seismocombo as sc

CANDIDATES = [argument for name in POOL for argument in ("-c", name)]


@pytest.fixture
def flatfile(small_records, tmp_path):
    small_records.to_csv(tmp_path / "records.csv", index=False)
    return tmp_path / "records.csv"


@pytest.mark.slow
def test_stdout_and_the_file_have_the_scores_of_the_api(run_cli, flatfile, tmp_path):
    code, out, _ = run_cli("validate", flatfile, *CANDIDATES, "--imt", "pga", "-o", tmp_path / "scores.csv")
    expected = sc.validate(flatfile, POOL, sc.Recipe(imts=["PGA"]))
    assert code == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "scores.csv"), expected, check_dtype=False)
    assert all(method in out for method in expected["method"])
    assert sc.verdict(expected) in out


def test_options_override_the_recipe(run_cli, flatfile, small_records, tmp_path):
    (tmp_path / "recipe.toml").write_text(
        'imts = ["PGA"]\n[validation]\nestimator = "hold-out"\nsplit = "record"\n'
    )
    arguments = ["validate", flatfile, *CANDIDATES, "--recipe", tmp_path / "recipe.toml", "--json", "-q"]
    code, out, err = run_cli(*arguments, "--test-share", "0.2")
    first = json.loads(out)[0]
    assert (code, err) == (0, "")
    assert (first["estimator"], first["split"], first["records"]) == ("hold-out", "record", 90)
    first = json.loads(run_cli(*arguments, "--test-from-magnitude", "6.5")[1])[0]
    assert (first["split"], first["records"]) == ("magnitude", (small_records["mag"] >= 6.5).sum())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--estimator", "jackknife"], "'leave-one-out'"),
        (["--folds", "1"], "folds"),
        (["--split", "date"], "records.csv has none"),
        (["--jobs", "0"], "every core"),
        (["--where", "event_id == 'e001'"], "cannot be validated"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(run_cli, flatfile, tmp_path, arguments, message):
    code, out, err = run_cli("validate", flatfile, *CANDIDATES, *arguments, "-o", tmp_path / "scores.csv")
    assert (code, out) == (2, "")
    assert message in err
    assert list(tmp_path.iterdir()) == [flatfile]
