"""Sources and steps travel through an ingested table into the model and the report."""

import gzip
import hashlib
import io
import warnings

import pandas as pd
import pytest
from assertions import find_history
from simulated_records import POOL, simulate_records

import seismocombo as sc
from seismocombo.records import provenance_column, select_records
from seismocombo.records.provenance_column import PROVENANCE_COLUMN
from seismocombo.report.html.templating import render_template
from seismocombo.report.sections import provenance
from seismocombo.report.sections.section import ReportInputs

FILTERS = ("--exclude-event", "e003", "--mag", "4.6:", "--distance-cut", "4:100,6:300", "--where", "rrup > 3")


def compute_sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def get_steps(records):
    return records.attrs["provenance"]["steps"]


@pytest.fixture(scope="module")
def source_table():
    table = simulate_records(imts=["PGA"], events=12).rename(columns={"PGA": "acc"})
    times = pd.date_range("2020-01-01 00:00:00.25", periods=12, freq="40D").repeat(15)
    return table.assign(event_time=times, note=["=1+1", "007", 'ü, "x"', None, "NA"] * 36)


@pytest.fixture
def ingested(run_cli, tmp_path, source_table):
    source, map_file, output = (tmp_path / name for name in ("raw<b>.csv.gz", "map.toml", "records.csv"))
    source.write_bytes(gzip.compress(source_table.to_csv(index=False).encode()))
    map_file.write_text('[columns]\nPGA = "acc"\n')
    assert run_cli("ingest", source, "--map", map_file, *FILTERS, "-o", output)[0] == 0
    return output


def test_sources_and_steps_reach_the_model_and_the_report(ingested, tmp_path):
    model = sc.combine(ingested, POOL[:2], sc.Recipe(adjust=False))
    model.save(tmp_path / "model.json")
    [step] = sc.Composite.load(tmp_path / "model.json").provenance["records"]["steps"]
    [table] = step["sources"]
    assert (table["name"], table["sha256"]) == ("records.csv", compute_sha256(ingested))
    reading, selection = table["steps"]
    digests = {file["name"]: file["sha256"] for file in reading["sources"] + reading["files"]}
    assert digests == {name: compute_sha256(tmp_path / name) for name in ("raw<b>.csv.gz", "map.toml")}
    assert reading["options"]["map"] == {"columns": {"PGA": ["acc"]}}
    assert selection["options"]["exclude_events"] == ["e003"]
    section = provenance.build_section(ReportInputs(model, None, None, (), None))
    page = render_template(
        "sections/provenance.html.jinja",
        model=model,
        summary={"Recipe": "default"},
        fitted_records=model.provenance["records"],
        **section.variables,
    )
    for expected in (*digests.values(), "raw&lt;b&gt;.csv.gz", "e003", "rrup &gt; 3", "excluding 1 events"):
        assert expected in page


def test_the_recorded_steps_replay_the_table(ingested):
    records = sc.read_flatfile(ingested)
    reading, selection = get_steps(records)[0]["sources"][0]["steps"]
    options = {name: value for name, value in reading["options"].items() if name != "map"}
    replayed = sc.read_flatfile([source["path"] for source in reading["sources"]], **options)
    filters = selection["options"] | {"distance_cut": dict(selection["options"]["distance_cut"])}
    assert select_records(replayed, **filters)["PGA"].tolist() == records["PGA"].tolist()


def test_pandas_reads_the_table_and_a_second_ingest_reproduces_it(run_cli, ingested):
    with warnings.catch_warnings(action="error"):
        table = pd.read_csv(ingested)
    assert table.columns[0] == "event_id"
    assert table[PROVENANCE_COLUMN].notna().all()
    assert PROVENANCE_COLUMN not in sc.read_flatfile(ingested)
    assert run_cli("ingest", ingested)[1] == ingested.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (lambda table: table, None),
        (lambda table: table.iloc[::-1, ::-1], None),
        (lambda table: table.assign(mag=table["mag"].mask(table.index == 9, "5.01")), "edited_since_ingest"),
        (lambda table: table.replace("s001", "s002"), "edited_since_ingest"),
        (lambda table: table.rename(columns={"rx": "offset"}), "edited_since_ingest"),
        (lambda table: table.rename(columns=str.upper), "edited_since_ingest"),
        (lambda table: table.iloc[:-1], "edited_since_ingest"),
        (lambda table: table.iloc[1:], "provenance_lost"),
        (lambda table: table.replace('"steps": ', '"steps": ' + "[" * 5000, regex=True), "provenance_lost"),
    ],
)
def test_an_edit_after_ingest_is_reported(ingested, edit, code):
    edit(pd.read_csv(ingested, dtype=str, keep_default_na=False)).to_csv(
        ingested, index=False, lineterminator="\r\n"
    )
    records = sc.read_flatfile(ingested)
    assert [event["code"] for event in records.attrs["history"] if event["step"] == "edited"] == [
        code
    ] * bool(code)
    assert (get_steps(records)[0]["sources"][0]["steps"][-1]["action"] == "edit") == bool(code)


def test_a_long_provenance_is_split_over_cells(ingested, monkeypatch):
    monkeypatch.setattr(provenance_column, "_FRAGMENT_LENGTH", 50)
    records = sc.read_flatfile(ingested, where="mag > 5")
    text = provenance_column.add_provenance_column(records.drop(columns="note")).to_csv(index=False)
    table = pd.read_csv(io.StringIO(text))
    assert table[PROVENANCE_COLUMN].str.startswith("part").sum() > 10
    again = sc.read_flatfile(table)
    assert not find_history(again, "edited_since_ingest")
    assert get_steps(again)[0]["sources"][0]["steps"] == [*get_steps(records), {"action": "edit"}]


def test_a_change_in_python_is_a_step_and_a_second_read_is_none(ingested):
    records = sc.read_flatfile(ingested)
    assert get_steps(sc.read_flatfile(records)) == get_steps(records)
    edited = select_records(records.assign(PGA=2 * records["PGA"]), mag=(5, None))
    actions = [step["action"] for step in get_steps(sc.read_flatfile(edited))]
    assert actions == ["read_flatfile", "edit", "select_records"]
