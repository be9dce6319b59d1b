"""`rebuild` repeats a build from its model's provenance."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from simulated_network import plant_terms, simulate_network
from simulated_records import POOL
from simulated_settings import simulate_national_records

import seismocombo as sc
from seismocombo.records import select_records
from seismocombo.records.replay import StepReplay
from seismocombo.records.source_files import SourceFiles

CASES = Path(__file__).parents[1] / "records"
PGA = sc.Recipe(imts=["PGA"])
RELATION = """
import pathlib
import numpy as np
import seismocombo as sc
pathlib.Path("was_run").touch()

@sc.gmpe(imts=["PGA"])
def local(imt, mag, rjb, vs30):
    return 0.7 * mag - 2.5 - 1.2 * np.log(rjb + 10), 0.7
"""

pytestmark = pytest.mark.usefixtures("blank_report_images")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ingested(run_cli):
    """records.csv, ingested from raw.csv with map.toml and a selection."""
    table = plant_terms(simulate_network(events=12, stations=25, per_event=12))
    table.assign(PGA=table["PGA"] * 980.665).rename(columns={"PGA": "acc"}).to_csv("raw.csv", index=False)
    Path("map.toml").write_text(
        '[columns]\nPGA = "acc"\n[units]\nPGA = "cm/s2"\n[flags]\n"too far" = "rjb > 150"'
    )
    filters = ("--exclude-event", table["event_id"].iloc[0], "--distance-cut", "4:100,6:300", "--mag", "4:")
    assert run_cli("ingest", "raw.csv", "--map", "map.toml", *filters, "-o", "records.csv")[0] == 0
    return Path("records.csv")


def replay_records(records, *directories):
    """Make `records` again from their steps, with the files in `directories` or the working directory."""
    steps, files = records.attrs["provenance"]["steps"], SourceFiles([*directories, Path()])
    files.verify(steps)
    return StepReplay(files, Path()).run(steps, "records")


@pytest.mark.slow
def test_ingest_and_build_are_repeated_to_the_byte_from_another_directory(run_cli, ingested, monkeypatch):
    Path("recipe.toml").write_text("seed = 3\n[choice]\nmethod = 'stepwise'\nmax_candidates = 2\n")
    options = [f"-c{name}" for name in POOL[:3]] + ["--recipe", "recipe.toml", "--where", "rrup > 8"]
    assert run_cli("build", ingested, *options, "-o", "study")[0] == 0
    original = Path("study/model.json").absolute()
    assert len(json.loads(original.read_text())["provenance"]["excluded_candidates"]) >= 1
    for path in (ingested, Path("recipe.toml")):
        path.unlink()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    code, out, error = run_cli("rebuild", original, "-o", "again")
    assert (code, "are identical" in out, "records.csv" in error) == (0, True, True)
    assert Path("again/model.json").read_bytes() == original.read_bytes()
    assert [path.name for path in Path().iterdir()] == ["again"]
    assert sorted(path.name for path in Path("again").iterdir()) == ["model.json", "openquake", "report.html"]


@pytest.mark.slow
def test_one_setting_rebuilds_all_that_share_its_site_terms(run_cli):
    records, _ = simulate_national_records(events=(6, 6, 2), per_event=8, stations=20)
    records.to_csv("all.csv", index=False)
    # The slab records are too few to fit.
    candidates = ("-cBooreEtAl2014", "-cZhaoEtAl2006SInter", "-cZhaoEtAl2006SSlab")
    assert run_cli("build", "all.csv", *candidates, "--no-validation", "-o", "study")[0] == 0
    assert run_cli("rebuild", "study/slab/model.json", "-o", "again")[0] == 0
    for name in ("crust/model.json", "interface/model.json", "slab/model.json"):
        assert Path("again", name).read_bytes() == Path("study", name).read_bytes()


@pytest.mark.parametrize("name", ["raw.csv", "map.toml", "records.csv"])
def test_a_changed_source_is_named_and_nothing_is_written(run_cli, ingested, small_model, name):
    steps = sc.read_flatfile(ingested).attrs["provenance"]["steps"]
    records = small_model.provenance["records"] | {"steps": steps}
    replace(small_model, provenance=small_model.provenance | {"records": records}).save("model.json")
    Path(name).write_text(Path(name).read_text() + "\n")
    code, _, error = run_cli("rebuild", "model.json", "-o", "again")
    assert (code, f"{name} has changed" in error, Path("again").exists()) == (2, True, False)


@pytest.mark.slow
def test_a_python_candidate_runs_only_if_the_user_names_it_and_a_difference_exits_1(run_cli, ingested):
    Path("local.py").write_text(RELATION)
    model = sc.combine(ingested, ["local.py", POOL[0]], PGA.changed(nonergodic=False))
    replace(model, settings=model.settings | {"adjust": False}).save("model.json")
    Path("was_run").unlink()
    code, _, error = run_cli("rebuild", "model.json", "-o", "again")
    assert (code, "--relations" in error, Path("was_run").exists()) == (2, True, False)
    code, out, _ = run_cli("rebuild", "model.json", "--relations", "local.py", "-o", "again")
    assert (code, "predictions differ" in out) == (1, True)


def test_a_model_without_source_files_is_refused(run_cli, small_model):
    small_model.save("model.json")
    code, _, error = run_cli("rebuild", "model.json", "-o", "again")
    assert (code, "no source file is recorded" in error) == (2, True)


def test_a_missing_map_or_ingested_table_is_restored_and_a_moved_source_is_found(ingested):
    records = select_records(sc.read_flatfile(ingested), distance_cut={4: 60, 6: 100})
    Path("archive").mkdir()
    shutil.move("raw.csv", "archive")
    pd.testing.assert_frame_equal(replay_records(records), records)
    for path in (ingested, Path("map.toml")):
        path.unlink()
    pd.testing.assert_frame_equal(replay_records(records, Path("archive")), records)
    with raises_input_error("source_missing", path="raw.csv"):
        replay_records(records)


def test_an_edited_table_is_not_replayed(ingested):
    records = sc.read_flatfile(ingested)
    with raises_input_error("irreproducible_records"):
        replay_records(sc.read_flatfile(records.assign(PGA=np.sqrt(records["PGA"])), where="mag > 4"))


def test_accelerograms_and_a_station_list_are_replayed(run_cli):
    download, shakemap = CASES / "waveforms/cases/14_peer_download", CASES / "cases/17_shakemap_bearings"
    options = ("--metadata", download / "_SearchResults.csv", "--periods", "1", "--jobs", "1")
    assert run_cli("ingest", download, *options, "-o", "measured.csv")[0] == 0
    assert run_cli("ingest", *sorted(shakemap.glob("*.json")), "-o", "stations.csv")[0] == 0
    for name in ("measured.csv", "stations.csv"):
        records = sc.read_flatfile(name)
        Path(name).unlink()
        pd.testing.assert_frame_equal(replay_records(records), records)
