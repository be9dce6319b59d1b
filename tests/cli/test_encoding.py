"""--encoding, on every command that reads records or scenarios."""

import io

import numpy as np
import pandas as pd
import pytest

NAME = "Kahramanmaraş"
ENCODING = ("--encoding", "cp1254")


@pytest.fixture
def directory(small_records, small_model, tmp_path, monkeypatch):
    """A working directory with a model, and with records and scenarios in Windows-1254."""
    monkeypatch.chdir(tmp_path)
    records = small_records.replace({"event_id": {"e000": NAME}})
    records.to_csv("records.csv", index=False, encoding="cp1254")
    (tmp_path / "scenarios.csv").write_text(f"site,mag,rjb,vs30\n{NAME},6.5,10,760\n", encoding="cp1254")
    small_model.save("model.json")
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "ingest records.csv",
        "assess records.csv -c BooreEtAl2014 --imt PGA",
        "validate records.csv -c BooreEtAl2014 --imt PGA -o scores.csv",
        "build records.csv -c BooreEtAl2014 --imt PGA --no-validation -o built",
        "plot model.json --records records.csv -f coverage --dpi 40 -o coverage.png",
    ],
)
@pytest.mark.usefixtures("blank_report_images")
def test_records_are_decoded_as_stated(run_cli, directory, command):
    # The condition keeps 60 of the 450 records, but only 45 if the name is decoded wrongly.
    condition = f"event_id in ('{NAME}', 'e001', 'e002', 'e003')"
    code, _, error = run_cli(*command.split(), "--where", condition, *ENCODING)
    assert code == 0, error
    assert "390  rows dropped" in error


@pytest.mark.parametrize(
    ("command", "column"), [("ingest records.csv", "event_id"), ("predict model.json scenarios.csv", "site")]
)
def test_decoded_names_reach_the_output(run_cli, directory, command, column):
    code, out, _ = run_cli(*command.split(), *ENCODING)
    assert code == 0
    assert NAME in set(pd.read_csv(io.StringIO(out))[column])


def test_the_metadata_of_accelerograms_is_decoded_as_stated(run_cli, tmp_path):
    phases = 2 * np.pi * np.arange(400) / 40
    for label, samples in (("090", np.sin(phases)), ("180", np.cos(phases))):
        header = f"PEER\nquake, 1/2/2020, site, {label}\nACCELERATION IN UNITS OF G\nNPTS=400, DT=.01 SEC"
        np.savetxt(tmp_path / f"a_{label}.AT2", 0.1 * samples, header=header, comments="")
    metadata = tmp_path / "metadata.csv"
    metadata.write_text(f"event_id,mag,rjb,vs30,record_id\nquake,6.5,10,400,{NAME}\n", encoding="cp1254")
    arguments = ["--metadata", metadata, "--periods", "1", *ENCODING]
    code, out, error = run_cli("ingest", *sorted(tmp_path.glob("*.AT2")), *arguments)
    assert code == 0, error
    assert NAME in out


def test_a_hazard_table_is_decoded_as_stated(run_cli, tmp_path):
    # In Shift JIS the second byte of this character is 0x81, which Windows-1252 lacks.
    rows = [f"composite,139.7,35.7,PGA,{level},{poe},＝" for level, poe in ((0.1, 0.02), (0.5, 0.001))]  # noqa: RUF001
    path = tmp_path / "curves.csv"
    path.write_text("\n".join(["tree,lon,lat,imt,level,poe,note", *rows]), encoding="shift_jis")
    command = ("plot", "--hazard", path, "-f", "hazard-curves", "--dpi", "30", "-o", tmp_path / "curves.png")
    code, _, error = run_cli(*command)
    assert (code, "--encoding" in error) == (2, True)
    assert run_cli(*command, "--encoding", "shift_jis")[0] == 0
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_an_unknown_encoding_exits_2(run_cli, directory):
    code, out, error = run_cli("ingest", "records.csv", "--encoding", "cp9999")
    assert (code, out) == (2, "")
    assert "cp9999" in error
