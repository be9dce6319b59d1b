"""Candidates from files: logic trees, CSV tables and OpenQuake's HDF5 tables."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error

from seismocombo.candidates import deserialize_pool, evaluate_pool, load_candidates
from seismocombo.candidates.probing.scenarios import build_scenarios

MAGNITUDES, DISTANCES = np.array([5.0, 6.0, 7.5]), np.array([0.0, 10.0, 50.0, 200.0])
CRUST = {"BooreEtAl2014": 0.6, "[KothaEtAl2020]\nc3_epsilon = 1.5": 0.4, "CauzziEtAl2014": 0.0}


def write_tree(path, **regions):
    branch_sets = "".join(
        '<logicTreeBranchSet uncertaintyType="gmpeModel" '
        f'applyToTectonicRegionType="{region.replace("_", " ")}">'
        + "".join(
            f'<logicTreeBranch branchID="b{index}"><uncertaintyModel>{model}</uncertaintyModel>'
            f'<uncertaintyWeight imt="PGV">0.5</uncertaintyWeight>'
            f"<uncertaintyWeight>{weight}</uncertaintyWeight></logicTreeBranch>"
            for index, (model, weight) in enumerate(branches.items())
        )
        + "</logicTreeBranchSet>"
        for region, branches in regions.items()
    )
    path.write_text(
        f'<nrml xmlns="http://openquake.org/xmlns/nrml/0.5"><logicTree>{branch_sets}</logicTree></nrml>'
    )
    return path


def get_prior_weights(pool):
    return {candidate.name: candidate.prior_weight for candidate in pool}


def compute_true_ln_median(mag, distance):
    """Return a ln median that is linear in magnitude and asinh(distance), the tables' scales."""
    return 1.5 + 0.9 * (mag - 6) - np.arcsinh(distance)


@pytest.fixture
def table():
    mag, rjb = (grid.ravel() for grid in np.meshgrid(MAGNITUDES, DISTANCES))
    pga = np.exp(compute_true_ln_median(mag, rjb))
    return pd.DataFrame(
        {"mag": mag, "rjb": rjb, "PGA": pga, "SA(0.25)": 2 * pga, "SA(1.0)": pga / 2, "sigma": 0.6}
    )


def load_as_csv(table, directory, **options):
    table.to_csv(directory / "mine.csv", index=False, **options)
    return load_candidates(directory / "mine.csv")


def test_tree_weights_become_prior_weights(tmp_path):
    tree = write_tree(tmp_path / "tree.xml", Active_Shallow_Crust=CRUST)
    assert get_prior_weights(load_candidates(tree)) == {
        "BooreEtAl2014": 0.6,
        "KothaEtAl2020(c3_epsilon=1.5)": 0.4,
    }
    mixed_pool = load_candidates("BooreEtAl2014", "ChiouYoungs2014", str(tree))
    assert list(get_prior_weights(mixed_pool).values()) == pytest.approx([1.2, 1, 0.8])


def test_tree_region_must_be_unambiguous(tmp_path):
    interface = {"ZhaoEtAl2006SInter": 1.0}
    tree = write_tree(tmp_path / "tree.xml", Active_Shallow_Crust=CRUST, Subduction_Interface=interface)
    with raises_input_error("ambiguous_tree_region", choices="Active Shallow Crust, Subduction Interface"):
        load_candidates(tree)
    with raises_input_error("unknown_tree_region", region="Volcanic"):
        load_candidates(tree, tectonic_region="Volcanic")
    assert get_prior_weights(load_candidates(tree, tectonic_region="subduction interface")) == interface
    assert get_prior_weights(load_candidates(f"{tree}:Subduction Interface")) == interface
    assert "ZhaoEtAl2006SInter" in get_prior_weights(load_candidates("LinLee2008SInter", tree))


@pytest.mark.parametrize(
    ("branches", "code", "values"),
    [
        ({"BooreEtAl2014": 0.6}, "unnormalised_branch_weights", {"total": 0.6}),
        ({"BooreEtAl2014": "half"}, "malformed_branch", {"branch_id": "b0"}),
        ({"BooreEtAl2041": 1}, "unknown_candidate", {}),
        ({"<": 1}, "malformed_xml", {}),
    ],
)
def test_invalid_tree_is_rejected(tmp_path, branches, code, values):
    path = write_tree(tmp_path / "tree.xml", Active_Shallow_Crust=branches)
    with raises_input_error(code, path=path, **values) as raised:
        load_candidates(path)
    assert "tree.xml" in str(raised.value)
    if code == "unknown_candidate":
        assert "BooreEtAl2014" in raised.value.values["reason"].values["hint"]


def test_csv_table_interpolates_and_extrapolates_the_true_relation(table, tmp_path):
    pool = load_as_csv(table, tmp_path)
    scenarios = build_scenarios([5.0, 6.7, 4.0, 8.2, 5.5], [0, 33, 5, 120, 450])
    values = evaluate_pool(pool, scenarios, ["PGA", "SA(0.5)", "SA(2.0)"], None)
    np.testing.assert_allclose(
        values.ln_median[:2, 0], [compute_true_ln_median(scenarios["mag"], scenarios["rjb"])] * 2
    )
    np.testing.assert_allclose(values.sigma[:, 0, -1], [0.6, 0.6, np.nan])
    assert (pool[0].name, pool[0].magnitude_range, pool[0].distance_range) == ("mine", (5, 7.5), (0, 200))


def test_table_never_increases_with_distance_beyond_its_edge(table, tmp_path):
    table.loc[table.rjb == 200, "PGA"] *= 5
    values = evaluate_pool(load_as_csv(table, tmp_path), build_scenarios(6, [200, 900]), ["PGA"], None)
    assert values.ln_median[0, 0, 0] == values.ln_median[0, 0, 1]


def test_other_layouts_give_the_same_table(table, tmp_path):
    expected = load_as_csv(table, tmp_path)[0].relation.values
    long_layout = table.melt(["mag", "rjb", "sigma"], var_name="imt", value_name="median").iloc[::-1]
    loose_headers = table.set_axis(["Mw", "Rjb (km)", "pga [g]", "sa(0.250)", "SA(1) (g)", "Sigma"], axis=1)
    per_imt_sigmas = table.drop(columns="sigma").assign(
        **{"sigma_PGA": 0.6, "SA(0.25) sigma": 0.6, "sigma(SA(1))": 0.6}
    )
    for layout, options in (
        (long_layout, {}),
        (loose_headers, {"sep": ";", "decimal": ","}),
        (per_imt_sigmas, {}),
    ):
        np.testing.assert_allclose(load_as_csv(layout, tmp_path, **options)[0].relation.values, expected)


@pytest.mark.parametrize(
    ("corrupt", "code", "values"),
    [
        (lambda table: table.drop(index=4), "missing_grid_node", {"imt": "PGA", "mag": 6, "distance": 10}),
        (
            lambda table: pd.concat([table, table[:1]]),
            "duplicate_grid_node",
            {"first_row": 2, "second_row": 14},
        ),
        (lambda table: table.assign(PGA=np.log(table.PGA)), "invalid_table_median", {"unit": "g"}),
        (lambda table: table.assign(PGA=981 * table.PGA), "implausible_amplitude", {"imt": "PGA"}),
        (lambda table: table.rename(columns={"PGA": "PGA (m/s2)"}), "wrong_table_unit", {"unit": "g"}),
        (
            lambda table: table.rename(columns={"sigma": "sigma_log10"}),
            "unknown_table_column",
            {"header": "sigma_log10"},
        ),
        (lambda table: table.rename(columns={"rjb": "distance"}), "invalid_table_layout", {}),
        (lambda table: table[table.mag == 6], "table_grid_too_small", {}),
    ],
)
def test_invalid_table_is_rejected(table, tmp_path, corrupt, code, values):
    with raises_input_error(code, **values) as raised:
        load_as_csv(corrupt(table), tmp_path)
    assert "mine" in str(raised.value)


def write_hdf5(path, factor):
    medians = factor * np.exp(compute_true_ln_median(MAGNITUDES, DISTANCES[:, None, None]))
    with h5py.File(path, "w") as file:
        file["Mw"], file["IMLs/PGA"], file["Total/PGA"] = MAGNITUDES, medians, np.full_like(medians, 0.6)
        file["Distances"] = np.broadcast_to(DISTANCES[:, None, None], medians.shape)
        file["Distances"].attrs["metric"] = "rjb"


def test_tables_are_embedded_in_the_spec(table, tmp_path):
    sources = []
    for factor in (1, 2):  # Two tables with one file name, which collide in OpenQuake's cache.
        (directory := tmp_path / str(factor)).mkdir()
        write_hdf5(directory / "table.hdf5", factor)
        sources.append(write_tree(directory / "tree.xml", Crust={'[GMPETable]\ngmpe_table="table.hdf5"': 1}))
    pool = load_candidates(sources, load_as_csv(table, tmp_path))
    specs = json.loads(json.dumps([candidate.to_spec() for candidate in pool]))
    for path in [*tmp_path.rglob("*.*")]:
        path.unlink()
    values = evaluate_pool(deserialize_pool(specs), build_scenarios(6.5, 50), ["PGA"], None)
    np.testing.assert_allclose(values.ln_median.ravel(), compute_true_ln_median(6.5, 50) + np.log([1, 2, 1]))


def test_the_unit_of_a_long_table_must_be_that_of_every_row(table, tmp_path):
    long_table = table[["mag", "rjb", "PGA"]].assign(imt="PGA")
    assert load_as_csv(long_table.rename(columns={"PGA": "median (g)"}), tmp_path)
    with raises_input_error("wrong_table_unit", unit="cm/s"):
        load_as_csv(long_table.rename(columns={"PGA": "median (cm/s)"}), tmp_path)


def test_a_table_is_read_in_the_stated_encoding(table, tmp_path, run_cli):
    path = tmp_path / "mine.csv"
    table.assign(note="地震　動").to_csv(path, index=False, encoding="shift_jis")
    assert run_cli("gmpes", path)[0] == 2
    assert run_cli("gmpes", path, "--encoding", "shift_jis")[0] == 0
    table.assign(event_id="a", vs30=400).query("mag == 6").to_csv(tmp_path / "records.csv", index=False)
    assert (
        run_cli("assess", tmp_path / "records.csv", "-c", path, "--encoding", "shift_jis", "--confirm-units")[
            0
        ]
        == 0
    )
