"""`seismocombo assess`."""

import io
import json

import pandas as pd
import pytest

import seismocombo as sc

NAMES = ["BooreEtAl2014", "ZhaoEtAl2006Asc"]
POOL = ["-c", NAMES[0], "-c", NAMES[1]]


@pytest.fixture
def flatfile(small_records, tmp_path):
    small_records.assign(PGV=100 * small_records["SA(1.0)"]).to_csv(tmp_path / "records.csv", index=False)
    return tmp_path / "records.csv"


def test_the_file_holds_what_the_function_returns(run_cli, flatfile, tmp_path):
    code, out, err = run_cli("assess", flatfile, *POOL, "-o", tmp_path / "ranking.csv")
    assert code == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "ranking.csv"), sc.assess(flatfile, NAMES))
    assert "every candidate has: 3 of 4" in out
    assert "ZhaoEtAl2006Asc does not cover PGV" in err


def test_the_printed_ranking_has_the_best_first(run_cli, flatfile):
    code, out, err = run_cli("assess", flatfile, *POOL, "--imt", "pga", "--rank-by", "EDR", "-q")
    assert (code, err) == (0, "")
    assert "PGA: 450 records of 30 earthquakes, by edr" in out
    assert out.index(NAMES[0]) < out.index(NAMES[1])


def test_few_earthquakes_get_a_caveat_and_no_intervals(run_cli, small_records, tmp_path):
    small_records.head(30).to_csv(tmp_path / "two.csv", index=False)
    _, out, err = run_cli("assess", tmp_path / "two.csv", *POOL, "--json")
    assert {row["llh_low"] for row in json.loads(out)} == {None}
    assert "fewer than 5 earthquakes" in err


@pytest.mark.parametrize(
    ("table", "column"),
    [("pairs", "diversity"), ("localised", "error"), ("trends", "mag_slope"), ("residuals", "event_term")],
)
def test_other_tables_are_printed_as_csv(run_cli, flatfile, table, column):
    _, out, _ = run_cli("assess", flatfile, *POOL, "--imt", "PGA", "--table", table)
    assert pd.read_csv(io.StringIO(out))[column].notna().all()


def test_the_choice_follows_the_recipe(run_cli, flatfile, tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text('imts = ["PGA"]\n[choice]\nmethod = "stepwise"\nmax_candidates = 1\n')
    _, out, _ = run_cli("assess", flatfile, *POOL, "--recipe", recipe, "--table", "choice")
    assert "Kept: step 1" in out.splitlines()[1]
    assert "Left out" in out.splitlines()[2]


def test_an_unknown_score_is_rejected_and_nothing_is_written(run_cli, flatfile, tmp_path):
    code, _, err = run_cli("assess", flatfile, "--rank-by", "aic", "-o", tmp_path / "ranking.csv")
    assert code == 2
    assert "Choose from llh" in err
    assert not (tmp_path / "ranking.csv").exists()
