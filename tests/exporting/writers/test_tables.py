"""The table and CSV exports."""

import numpy as np
import pandas as pd
import pytest

import seismocombo as sc
from seismocombo.candidates import import_hazardlib
from seismocombo.core.columns import FLAGS, PREDICTORS


def evaluate_gsim(gsim, imts, **columns):
    """Evaluate OpenQuake's `gsim` for `imts` on `columns`, as (output, imt, scenario)."""
    context = pd.DataFrame(columns).to_records(index=False)
    values = np.zeros((4, len(imts), len(context)))
    gsim.compute(context, [import_hazardlib().imt.from_string(imt) for imt in imts], *values)
    return values


@pytest.fixture(scope="module")
def boore(small_records):
    records = small_records.assign(PGV=small_records["SA(1.0)"] * 100)
    return sc.combine(records, ["BooreEtAl2014"], sc.Recipe(imts=["PGA", "PGV", "SA(1.0)"], adjust=False))


def test_the_table_of_one_candidate_is_that_candidate_to_2000_km(boore, read_tree, tmp_path):
    directory = sc.export(boore, tmp_path, "table", branches=1, stated={"vs30": 300, "rake": 90})
    [table] = read_tree(directory).values["Active Shallow Crust"]
    assert table.distance_type == "rjb"
    rjb = np.array([0, 0.7, 3.3, 47, 333, 999, 2000])
    for mag in (4.0, 5.37, 7.12, 8.5):
        expected = evaluate_gsim(
            import_hazardlib().valid.gsim("BooreEtAl2014"),
            boore.imts,
            mag=mag,
            rjb=rjb,
            vs30=300.0,
            rake=90.0,
        )
        assert evaluate_gsim(table, boore.imts, mag=mag, rjb=rjb)[:2] == pytest.approx(expected[:2], abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("distance", ["rrup", "rjb", "rhypo", "repi"])
def test_the_stated_error_is_small_and_that_of_another_site_is_not(small_model, tmp_path, distance):
    readme = (sc.export(small_model, tmp_path, "table", distance=distance) / "README.txt").read_text()
    errors = {line[:-42].strip(): float(line.split()[-3]) for line in readme.splitlines()[-6:]}
    assert errors["as stated"] < 0.002
    assert errors["other periods"] < 0.01
    assert errors["vs30 = 380"] > 0.2
    assert f"magnitude and {distance}" in readme


@pytest.mark.slow
def test_each_branch_has_its_own_table(small_model, read_tree, tmp_path):
    tree = read_tree(
        sc.export(small_model, tmp_path, "table", distance="rjb", stated={"ztor": 1, "width": 12})
    )
    expected = small_model.predict(
        mag=6.5, rjb=[20.0], vs30=760, rake=0, hypo_depth=10, ztor=1, width=12, imts="PGA"
    )
    medians = [evaluate_gsim(branch.gsim, ["PGA"], mag=6.5, rjb=[20.0])[0].item() for branch in tree.branches]
    steps = np.array([-1.645, 0, 1.645]) * expected["sigma_mu"].item()
    assert medians == pytest.approx(expected["ln_median"].item() + steps, abs=0.002)


def test_the_csv_table_is_what_predict_gives_at_a_station(run_cli, small_model, model_file, tmp_path):
    assert run_cli("export", model_file, "--to", "csv", "--station", "s001", "-o", tmp_path)[0] == 0
    table = pd.read_csv(tmp_path / "ground_motion.csv").query("imt == 'SA(0.2)'")
    scenarios = table.filter([*PREDICTORS, *FLAGS])
    expected = small_model.predict(scenarios, imts="SA(0.2)", station_id="s001", station_terms=True).squeeze()
    # The predictors in the file are rounded to four decimals.
    assert np.abs(np.log(table["median"]) - expected["ln_median"].to_numpy()).max() < 1e-3
    for name in ("sigma", "tau", "phi", "sigma_mu"):
        assert np.abs(table[name] - expected[name].to_numpy()).max() < 1e-3
    assert pd.read_csv(tmp_path / "branches.csv")["weight"].sum() == pytest.approx(1)


def test_the_verification_table_passes_against_the_class(small_model, read_tree, tmp_path):
    [branch] = read_tree(sc.export(small_model, tmp_path / "class", branches=1)).branches
    gsim = branch.gsim
    table = pd.read_csv(sc.export(small_model, tmp_path / "csv", "csv") / "verification.csv")
    columns = {
        name: f"{prefix}_{name}"
        for prefix, kind in (
            ("rup", "RUPTURE_PARAMETERS"),
            ("dist", "DISTANCES"),
            ("site", "SITES_PARAMETERS"),
        )
        for name in getattr(gsim, f"REQUIRES_{kind}")
    }
    imt_headers = ["PGA", "0.2", "1.0"]
    assert set(table) == {*columns.values(), "result_type", "damping", *imt_headers}
    for index, kind in enumerate(["MEAN", "TOTAL_STDDEV", "INTER_EVENT_STDDEV", "INTRA_EVENT_STDDEV"]):
        rows = table[table["result_type"] == kind]
        values = evaluate_gsim(gsim, imt_headers, **{name: rows[column] for name, column in columns.items()})[
            index
        ].T
        assert len(rows) > 500
        assert rows[imt_headers].to_numpy() == pytest.approx(np.exp(values) if kind == "MEAN" else values)
