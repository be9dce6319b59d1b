"""`seismocombo build` and `seismocombo predict`."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import seismocombo as sc

CANDIDATES = ("-c", "BooreEtAl2014", "-c", "AkkarEtAlRjb2014", "-c", "CauzziEtAl2014")


@pytest.fixture
def files(small_records, small_model, tmp_path):
    small_records.to_csv(tmp_path / "records.csv", index=False)
    small_model.save(tmp_path / "model.json")
    (tmp_path / "scenarios.csv").write_text("site,mag,rjb,vs30\n=cmd(),6.5,10,760\n007,8.2,50,300\n")
    return tmp_path


@pytest.mark.slow
@pytest.mark.usefixtures("blank_report_images")
def test_build_writes_its_outputs_and_the_same_model_on_any_number_of_workers(run_cli, files, monkeypatch):
    # With two workers, a second process then draws the report.
    monkeypatch.setattr("seismocombo.cli.build_writer._MIN_BACKGROUND_IMT_COUNT", 2)
    common = ("build", files / "records.csv", *CANDIDATES, "--imt", "pga", "--imt", "sa(1)")
    code, out, err = run_cli(*common, "-o", files / "one", "--jobs", 1)
    assert code == 0
    assert "Fitting" in err
    summary = out
    model = sc.Composite.load(files / "one" / "model.json")
    errors = model.validation.query("imt == 'PGA'").set_index("method")["mse"]
    row = next(line.split() for line in out.splitlines() if line.split()[:1] == ["PGA"])
    assert row[1:4] == [f"{errors[method]:.3f}" for method in ("composite", "best_single", "llh_weights")]
    assert "<html" in (files / "one" / "report.html").read_text()
    assert "SeismoComboGMPE" in (files / "one" / "openquake" / "gmpe_logic_tree.xml").read_text()

    code, out, err = run_cli(*common, "-o", files / "two", "--jobs", 2, "--quiet", "--json")
    assert (code, err, json.loads(out)["verdict"]) == (0, "", sc.verdict(model.validation))
    assert all(finding["text"] in summary for finding in json.loads(out)["findings"])
    assert (files / "two" / "model.json").read_bytes() == (files / "one" / "model.json").read_bytes()
    assert 'id="scores"' in (files / "two" / "report.html").read_text()


@pytest.mark.parametrize(
    ("corrupt", "arguments", "message"),
    [
        (lambda table: table.drop(columns="mag"), CANDIDATES, "mag"),
        (lambda table: table.drop(columns="vs30"), CANDIDATES, "--fill vs30"),
        (lambda table: table.iloc[:0], CANDIDATES, "no records|no rows|empty"),
        (lambda table: table, ("-c", "BoreEtAl2014"), "Did you mean BooreEtAl2014"),
        (lambda table: table, (*CANDIDATES, "--imt", "SA(30)"), r"No candidate covers SA\(30.0\)"),
        (lambda table: table, (*CANDIDATES, "--imt", "PGV"), "no values of PGV"),
    ],
)
def test_bad_input_to_build_exits_2_and_writes_nothing(
    run_cli, small_records, tmp_path, corrupt, arguments, message
):
    corrupt(small_records).to_csv(tmp_path / "records.csv", index=False)
    code, out, err = run_cli("build", tmp_path / "records.csv", *arguments, "-o", tmp_path / "new" / "study")
    assert (code, out) == (2, "")
    assert pd.Series([err]).str.contains(message).item()
    assert [path.name for path in tmp_path.iterdir()] == ["records.csv"]


def test_predict_gives_a_row_per_scenario_and_measure_and_keeps_text_as_text(run_cli, files, small_model):
    code, out, err = run_cli("predict", files / "model.json", files / "scenarios.csv")
    table = pd.read_csv(io.StringIO(out), dtype={"site": str})
    expected = small_model.predict(mag=[6.5, 8.2], rjb=[10, 50], vs30=[760, 300])
    assert code == 0
    assert table["site"].tolist() == ["'=cmd()"] * 3 + ["007"] * 3
    assert table["imt"].tolist() == list(small_model.imts) * 2
    np.testing.assert_allclose(table["median"], np.exp(expected.ln_median).to_numpy().ravel())
    np.testing.assert_allclose(table["sigma_mu"], expected.sigma_mu.to_numpy().ravel())
    assert "1 of 2 scenarios lie outside" in err


def test_predictions_save_as_netcdf(run_cli, files, small_model):
    assert run_cli("predict", files / "model.json", files / "scenarios.csv", "-o", files / "out.nc")[0] == 0
    expected = small_model.predict(mag=[6.5, 8.2], rjb=[10, 50], vs30=[760, 300])
    saved = xr.load_dataset(files / "out.nc")
    assert saved.mag.to_numpy().tolist() == [6.5, 8.2]
    xr.testing.assert_allclose(saved.reset_coords(drop=True), expected)
    expected.to_netcdf(files / "from_python.nc")
    xr.testing.assert_allclose(xr.load_dataset(files / "from_python.nc"), expected)


def test_a_damaged_model_exits_2_and_preserves_an_earlier_output(run_cli, files):
    (files / "model.json").write_text((files / "model.json").read_text()[:5000])
    (files / "out.csv").write_text("earlier")
    code, _, err = run_cli("predict", files / "model.json", files / "scenarios.csv", "-o", files / "out.csv")
    assert (code, (files / "out.csv").read_text()) == (2, "earlier")
    assert "model.json is damaged" in err
