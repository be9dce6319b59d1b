"""`seismocombo plot`."""

import json

import pytest
from simulated_records import POOL

import seismocombo as sc
from seismocombo.cli.commands.plot import run_command
from seismocombo.report.figure_catalog import FIGURES, FigureCatalog
from seismocombo.report.hazard_reader import read_hazard_table

CURVES = "tree,lon,lat,imt,level,poe\n" + "".join(
    f"composite,{lon},42.0,PGA,{level},{poe}\n"
    for lon, poes in ((13.0, (0.5, 0.01)), (14.0, (0.2, 0.001)))
    for level, poe in zip((0.1, 1.0), poes, strict=True)
)


@pytest.fixture(scope="module")
def inputs(small_model, small_records, tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    small_model.with_validation(sc.validate(small_records, POOL)).save(directory / "model.json")
    small_records.to_csv(directory / "records.csv", index=False)
    (directory / "curves.csv").write_text(CURVES)
    (directory / "totalled.csv").write_text(CURVES + "Total,,,,,0.711\n")
    return directory


@pytest.mark.slow
def test_a_directory_gets_every_figure_that_the_inputs_allow(run_cli, inputs, tmp_path):
    code, out, err = run_cli(
        "plot",
        inputs / "model.json",
        "--records",
        inputs / "records.csv",
        "-o",
        tmp_path,
        "--dpi",
        40,
        "-q",
        "--json",
    )
    assert (code, err) == (0, "")
    ergodic = {name for name, (needs, _) in FIGURES.items() if "terms" not in needs}
    assert set(json.loads(out)) == ergodic - {"hazard-curves", "hazard-spectra", "hazard-ratio-map"}
    assert set(json.loads(out).values()) == {str(path) for path in tmp_path.iterdir()}
    assert all(name in run_command.__doc__ for name in FIGURES)


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")])
def test_the_suffix_chooses_the_format(run_cli, inputs, tmp_path, suffix, start):
    assert run_cli("plot", inputs / "model.json", "-o", tmp_path / f"one.{suffix}")[0] == 0
    assert (tmp_path / f"one.{suffix}").read_bytes().startswith(start)


def test_candidates_alone_are_drawn_at_the_scenario_given(run_cli, tmp_path):
    scenario = ["--imt", "sa(1)", "--mag", 7.3, "--set", "vs30=250", "--set", "rrup=12"]
    figures = ["-f", "Spectra", "-f", "vs30_scaling", "--format", "svg"]
    assert run_cli("plot", "-c", POOL[0], "-c", POOL[1], *scenario, *figures, "-o", tmp_path)[0] == 0
    assert "M 7.3, Rrup 12 km, Vs30 250 m/s" in (tmp_path / "spectra.svg").read_text(encoding="utf-8")
    assert "SA(1.0) (g)" in (tmp_path / "vs30-scaling.svg").read_text(encoding="utf-8")


def test_hazard_curves_are_read_back_also_from_a_spreadsheet(tmp_path):
    saved = "Site study\n\n" + CURVES.upper().replace(",", ";").replace(".", ",")
    (tmp_path / "curves.csv").write_text(saved, encoding="utf-8-sig")
    ax = FigureCatalog(hazard=read_hazard_table(tmp_path / "curves.csv"), site=(13.9, 42.1)).draw(
        "hazard-curves"
    )
    assert ax.lines[0].get_xydata().tolist() == [[0.1, 0.2], [1.0, 0.001]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "nothing to plot"),
        ("absent.json", "absent.json"),
        ("model.json -c active-crust", "not both"),
        ("model.json -f atenuation", "Did you mean attenuation"),
        ("model.json -f ranking", "needs --records"),
        ("-c BooreEtAl2014 -f regimes", "needs a model.json"),
        ("model.json --format gif", ".png, .svg or .pdf"),
        ("model.json --set vs30=soft", "not a number"),
        ("model.json --set vs3=400", "Did you mean vs30"),
        ("model.json --set imt=4", "not a predictor"),
        ("model.json -f sigma --mag 5 --mag 6", "trellis"),
        ("model.json -f regimes -f attenuation --imt SA(9)", "SA(9.0)"),
        ("--hazard curves.csv", "several sites"),
        ("--hazard totalled.csv", "totalled.csv, column 'imt', row 6"),
        ("--hazard records.csv", "records.csv"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(run_cli, inputs, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(inputs)
    code, _, err = run_cli("plot", *arguments.split(), "-o", tmp_path / "figures")
    assert code == 2
    assert message in err
    assert not list(tmp_path.iterdir())
