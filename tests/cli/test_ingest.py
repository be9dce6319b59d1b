"""`seismocombo ingest`."""

import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from simulated_records import POOL, simulate_records

import seismocombo as sc

TABLE = "quake;Mw;dist;acc\n007;6,5;10;98,0665\n007;6,5;250;5,5\nb;4,5;30;2,5\nb;4,5;160;0,5\n"
MAP = ("--column", "event_id=quake", "--column", "rrup=dist", "--column", "PGA=acc", "--units", "PGA=cm/s2")


@pytest.fixture
def table(tmp_path):
    (tmp_path / "mine.csv").write_text(TABLE)
    return tmp_path / "mine.csv"


def test_the_table_goes_to_stdout_and_the_history_to_stderr(run_cli, table):
    code, out, err = run_cli(
        "ingest", table, *MAP, "--fill", "vs30=400", "--distance-cut", "4:100,6:300", "--mag", "4:"
    )
    records = pd.read_csv(io.StringIO(out), dtype={"event_id": str})
    assert code == 0
    assert records["event_id"].tolist() == ["007", "007", "b"]
    assert records.loc[0, ["PGA", "vs30"]].tolist() == pytest.approx([0.1, 400])
    assert "1  rows dropped by the distance cut" in err
    assert "0  rows dropped by 4 <= mag" in err
    assert run_cli("ingest", table, *MAP, "--quiet")[2] == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "--column PGA=HEADER"),
        ((*MAP, "--mag", "5"), "around a colon"),
        ((*MAP, "--fill", "vs30"), "NAME=VALUE"),
        ((*MAP, "--band", "0.1:25"), "applies to accelerograms"),
        ((*MAP, "--event", "07"), "Did you mean 007"),
        ((*MAP, "--since", "2019-01-01"), "no event_time"),
        ((*MAP, "ridgecrst"), "Did you mean ridgecrest"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(arguments, message, run_cli, table, tmp_path):
    code, _, err = run_cli("ingest", table, *arguments, "-o", tmp_path / "out.csv")
    assert (code, message in err) == (2, True), err
    assert not (tmp_path / "out.csv").exists()


def test_a_source_is_never_overwritten(run_cli, table):
    assert run_cli("ingest", table, *MAP, "-o", table)[0] == 2
    assert table.read_text() == TABLE


def test_truncation_is_reported_and_nothing_is_cut(run_cli, tmp_path):
    records = simulate_records(distances=(5, 300), imts=["PGA"]).query("PGA > 0.02")
    records.to_csv(tmp_path / "cut.csv", index=False)
    code, out, err = run_cli("ingest", tmp_path / "cut.csv")
    assert (code, out.count("\n")) == (0, len(records) + 1)
    assert "trigger level of 0.02" in err


def test_a_directory_becomes_a_flatfile_that_can_be_combined(run_cli, tmp_path):
    planted = simulate_records(events=4, per_event=4, imts=["PGA"])
    directory = tmp_path / "records"
    directory.mkdir()
    phases = 2 * np.pi * np.arange(400) / 40
    for row in planted.itertuples():
        for label, samples in (("090", np.sin(phases)), ("180", np.cos(phases))):
            header = (
                f"PEER\n{row.event_id}, 1/2/2020, {row.station_id}, {label}\nACCELERATION IN UNITS OF G\n"
            )
            header += "NPTS=400, DT=.01 SEC"
            np.savetxt(directory / f"{row.Index}_{label}.AT2", row.PGA * samples, header=header, comments="")
    (directory / "broken.AT2").write_text("nothing")
    planted[["event_id", "station_id", "mag", "rjb", "vs30"]].to_csv(directory / "side.csv", index=False)
    output = tmp_path / "records.csv"
    code, _, err = run_cli(
        "ingest", directory, "--metadata", directory / "side.csv", "--periods", "0.2,1", "-o", output, "-q"
    )
    assert (code, err.count("\n"), "broken.AT2" in err) == (0, 1, True)
    records = sc.read_flatfile(output).merge(
        planted, on=["event_id", "station_id"], suffixes=("", "_planted")
    )
    np.testing.assert_allclose(records["PGA"], records["PGA_planted"], rtol=0.005)
    assert len(records) == 16
    assert list(sc.combine(output, POOL, sc.Recipe(imts=["PGA"])).imts) == ["PGA"]


def test_the_history_lists_severe_events_first(run_cli, small_records, tmp_path):
    table = small_records[["event_id", "mag", "rjb", "vs30", "PGA"]].assign(mag_type="ML")
    table.loc[0, "PGA"] = 40.0
    table.to_csv(tmp_path / "records.csv", index=False)
    _, _, err = run_cli("ingest", tmp_path / "records.csv")
    steps = [line.split()[0] for line in err.splitlines()]
    assert steps[:5] == ["To", "dropped", "magnitude", "Routine:", "read"]


def test_standard_output_is_utf8_whatever_the_locale(tmp_path):
    (tmp_path / "a.csv").write_text("event_id,mag,rjb,vs30,PGA\nDüzce,7.1,10,400,0.3\n", encoding="utf-8")
    command = [sys.executable, "-m", "seismocombo", "ingest", tmp_path / "a.csv"]
    printed = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert "Düzce" in printed.stdout.decode()
