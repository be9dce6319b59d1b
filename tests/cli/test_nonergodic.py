"""From a table with coordinates to non-ergodic predictions, trees and maps, on the command line."""

import io

import numpy as np
import pandas as pd
import pytest
from simulated_records import POOL

import seismocombo as sc


@pytest.mark.slow
@pytest.mark.usefixtures("blank_report_images")
def test_one_build_serves_predict_export_and_plot(run_cli, located_records, tmp_path):
    located_records.to_csv(tmp_path / "records.csv", index=False)
    pool, model = [argument for name in POOL for argument in ("-c", name)], tmp_path / "built" / "model.json"
    code, out, _ = run_cli("build", tmp_path / "records.csv", *pool, "--imt", "PGA", "-o", model.parent)
    assert code == 0
    assert "The non-ergodic terms help" in out
    report = (model.parent / "report.html").read_text(encoding="utf-8")
    assert 'id="nonergodic"' in report and "At new sites" in report

    (tmp_path / "pairs.csv").write_text(
        "Mag;Vs30;hypo_lon;hypo_lat;LON;LAT\n6,5;400;-117,5;35,7;-117,2;35,9\n"
    )
    code, out, _ = run_cli("predict", model, tmp_path / "pairs.csv", "--nonergodic")
    coordinates = {"hypo_lon": -117.5, "hypo_lat": 35.7, "lon": -117.2, "lat": 35.9}
    expected = sc.Composite.load(model).predict(mag=6.5, vs30=400, **coordinates, nonergodic=True)
    [row] = pd.read_csv(io.StringIO(out)).to_dict("records")
    assert row["median"] == pytest.approx(np.exp(expected["ln_median"].item()), rel=1e-5)
    assert row["path_term"] == pytest.approx(expected["path_term"].item(), abs=1e-5)

    assert run_cli("export", model, "--nonergodic", "--samples", 12, "-o", tmp_path / "tree")[0] == 0
    assert (tmp_path / "tree" / "gmpe_logic_tree.xml").read_text().count("samples = 12") == 12
    assert run_cli("plot", model, "--nonergodic", "--dpi", 40, "-o", tmp_path / "maps")[0] == 0
    assert len(list((tmp_path / "maps").glob("*-map.png"))) == 6
    code, _, error = run_cli("plot", model, "--nonergodic", "-f", "trellis", "-o", tmp_path / "a.png")
    assert code == 2
    assert "Leave out --nonergodic" in error


@pytest.mark.parametrize("command", ["export", "plot"])
def test_a_model_without_coordinates_exits_2_and_names_the_missing_columns(
    run_cli, small_model, tmp_path, command
):
    small_model.save(tmp_path / "model.json")
    code, _, error = run_cli(command, tmp_path / "model.json", "--nonergodic", "-o", tmp_path / "out")
    assert code == 2
    assert "records with" in error
    assert not (tmp_path / "out").exists()
