"""No command overwrites a user's file, and writing again into an earlier output leaves no stale files."""

import shutil

import pytest
from hazard_jobs import CRUST, build_tree_xml, snapshot_directory, write_job

import seismocombo as sc

TREE = build_tree_xml({CRUST: [("BooreEtAl2014", 0.5), ("ChiouYoungs2014", 0.5)]})
QUICK = "--imt PGA --no-validation -q"


@pytest.fixture
def directory(tmp_path, monkeypatch, small_records, small_model):
    monkeypatch.chdir(tmp_path)
    small_records.to_csv("r.csv", index=False)
    small_model.save("m.json")
    (tmp_path / "link.csv").symlink_to("r.csv")
    (tmp_path / "edited.toml").write_text("seed = 3\n")
    for name in ("openquake", "composite"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "gmpe_logic_tree.xml").write_text(TREE)
    for name in ("a/report.html", "b/model.json", "c/ground_motion.csv"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("mine")
    write_job(tmp_path / "job")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "assess r.csv -o r.csv",
        "assess r.csv -o link.csv",
        "assess r.csv -c openquake/gmpe_logic_tree.xml:crust -o openquake/gmpe_logic_tree.xml",
        "validate link.csv -o ./r.csv",
        "validate r.csv --recipe edited.toml -o edited.toml",
        "predict m.json r.csv -o m.json",
        "ingest r.csv --map edited.toml -o edited.toml",
        "ingest job -o job/sources.xml",
        "recipe -o edited.toml",
        f"build r.csv -c openquake/gmpe_logic_tree.xml {QUICK} -o .",
        f"build r.csv {QUICK} -o .",
        f"build r.csv {QUICK} -o a",
        f"build r.csv {QUICK} -o b",
        "export m.json --to csv -o c",
        "hazard m.json job/job.ini -o .",
    ],
)
def test_a_users_file_is_not_overwritten(run_cli, directory, command):
    before = snapshot_directory(directory)
    code, _, error = run_cli(*command.split())
    assert code == 2
    assert "overwrite" in error
    assert snapshot_directory(directory) == before


def test_an_unedited_recipe_may_be_written_again(run_cli, directory):
    assert [run_cli("recipe", *flags, "-o", "new.toml")[0] for flags in ([], ["--published"])] == [0, 0]
    assert sc.Recipe.load("new.toml").method == "published"


@pytest.mark.slow
@pytest.mark.usefixtures("blank_report_images")
def test_building_again_leaves_nothing_of_the_earlier_model(run_cli, directory):
    for candidate in ("BooreEtAl2014", "ChiouYoungs2014"):
        assert run_cli("build", "r.csv", "-c", candidate, *QUICK.split(), "-o", "out")[0] == 0
    [exported] = (directory / "out" / "openquake").glob("*.json")
    assert exported.read_bytes() == (directory / "out" / "model.json").read_bytes()
    before = snapshot_directory(directory)
    assert run_cli("build", "r.csv", "-c", "out/openquake/gmpe_logic_tree.xml", "-o", "out")[0] == 2
    assert snapshot_directory(directory) == before


@pytest.mark.slow
def test_exporting_again_removes_the_earlier_export_and_nothing_else(directory, small_model):
    sc.export(small_model, "out", "table", branches=1)
    shutil.copy("m.json", "out/composite-mine.json")
    sc.export(small_model, "out", "csv")
    assert not [*(directory / "out").glob("*.hdf5"), *(directory / "out").glob("*.xml")]
    sc.export(small_model, "out")
    assert sorted(path.suffix for path in (directory / "out").iterdir()) == [".json", ".json", ".txt", ".xml"]
