"""Widths of fractiles, shares of the variance, alternative models and the copy of the job, under `hazard`."""

import re
import zipfile
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from engine_calls import run_plans
from hazard_jobs import CRUST, SCENARIO, build_tree_xml, replace_in_file, write_job, write_point_job
from scipy.stats import norm

import seismocombo as sc
from seismocombo.cli import hazard_output
from seismocombo.exporting.hazard import HazardPlan
from seismocombo.exporting.hazard.variance_shares import compute_variance_shares

SCALED = "[ModifiableGMPE]\ngmpe.BooreEtAl2014 = {{}}\nset_scale_median_scalar.scaling_factor = {}"
JOB = {
    "intensity_measure_types_and_levels": dict.fromkeys(
        ["PGA", "SA(1.0)"], np.geomspace(0.005, 20, 60).tolist()
    ),
    "truncation_level": 9,
}
# Boore et al. (2014) at M 6.5 within 100 km.
BOORE_SIGMAS = {"PGA": np.hypot(0.348, 0.495), "SA(1.0)": np.hypot(0.298, 0.625)}


def test_shares_of_independent_sets_are_their_main_effects():
    first, second = np.array(list(product([-1, 0, 1], [-1, 1]))).T
    weights = np.where(first, 0.1, 0.8) * 0.5
    values = np.column_stack([3 * first + second + 2 * first * second, 0 * first, np.where(first, 1, np.nan)])
    deviations, shares = compute_variance_shares(values, weights, [first, second])
    assert deviations[:2] == pytest.approx([np.sqrt(3.6), 0])
    assert shares[:, 0] == pytest.approx(np.array([9 * 0.2, 1, 4 * 0.2]) / 3.6)
    assert compute_variance_shares(values, weights, [second, first])[1][:, 0] == pytest.approx(
        shares[[1, 0, 2], 0]
    )
    assert np.isnan(shares[:, 1:]).all()


def test_a_dependent_set_gets_the_variance_within_its_parent_branch():
    values, weights = np.array([[0.0], [1.0], [3.0], [np.nan]]), np.array([0.5, 0.25, 0.25, 0])
    _, shares = compute_variance_shares(values, weights, [["a", "b", "b", "c"], [".", "x", "y", "."]])
    assert shares[:, 0] == pytest.approx([2 / 3, 1 / 3, 0])


def write_source_tree(job, *branch_sets):
    """Give `job` a source logic tree. Each of `branch_sets` is a type and its equally likely models."""
    text = "".join(
        f'<logicTreeBranchSet uncertaintyType="{kind}" branchSetID="set{set_index}">'
        + "".join(
            f'<logicTreeBranch branchID="b{set_index}{index}"><uncertaintyModel>{model}</uncertaintyModel>'
            f"<uncertaintyWeight>{1 / len(models)}</uncertaintyWeight></logicTreeBranch>"
            for index, model in enumerate(models)
        )
        + "</logicTreeBranchSet>"
        for set_index, (kind, models) in enumerate(branch_sets)
    )
    path = job.with_name("source_logic_tree.xml")
    path.write_text(re.sub("<logicTreeBranchSet.*</logicTreeBranchSet>", text, path.read_text(), flags=re.S))


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("spread")


@pytest.fixture(scope="module")
def outcomes(compiled_engine, directory, model_file, small_records):
    boore = sc.combine(small_records, ["BooreEtAl2014"], sc.Recipe(adjust=False))
    boore.save(directory / "boore.json")
    rotd100 = sc.combine(small_records.assign(component="RotD100"), ["BooreEtAl2014"], boore.recipe)
    rotd100.save(directory / "rotd100.json")
    scaled_branches = [(SCALED.format(factor), 0.5) for factor in (1 / 3, 3)]

    # The rate doubles in a second source model, and the GMPE branches scale the median by 1/3 and by 3.
    planted = write_point_job(
        directory / "planted", **JOB, gsim_logic_tree_file="../trees/scaled.xml", quantiles="0.16 0.84"
    )
    (directory / "trees").mkdir()
    (directory / "trees" / "scaled.xml").write_text(build_tree_xml({CRUST: scaled_branches}))
    sources = planted.with_name("sources.xml").read_text()
    planted.with_name("doubled.xml").write_text(sources.replace(">0.02<", ">0.04<"))
    write_source_tree(planted, ("sourceModel", ["sources.xml", "doubled.xml"]))

    # The first region's branches and the maximum magnitudes hardly differ.
    regions = write_job(directory / "regions", **JOB, rupture_mesh_spacing=10, width_of_mfd_bin=0.5)
    second_group = '</sourceGroup><sourceGroup tectonicRegion="Volcanic"><areaSource'
    replace_in_file(regions.with_name("sources.xml"), "<areaSource", second_group)
    equal_branches = [(SCALED.format(factor), 0.5) for factor in (1, 1.0001)]
    tree = build_tree_xml({CRUST: equal_branches, "Volcanic": scaled_branches})
    regions.with_name("gmpe_logic_tree.xml").write_text(tree)
    write_source_tree(
        regions,
        ("sourceModel", ["sources.xml"]),
        ("maxMagGRRelative", [0, 1e-6]),
        ("bGRRelative", [-0.2, 0.2]),
    )

    single_gmpe = {"gsim_logic_tree_file": None, "gsim": "BooreEtAl2014"}
    models = [model_file, directory / "boore.json"]
    plans = {
        "planted": HazardPlan(model_file, planted, sigma_mu_floor=0.4),
        "regions": HazardPlan(model_file, regions, branches=1),
        "few samples": HazardPlan(
            model_file, write_point_job(directory / "few", **JOB, number_of_logic_tree_samples=12)
        ),
        "two models": HazardPlan(models, write_point_job(directory / "two", **JOB | single_gmpe), branches=1),
        "two scenarios": HazardPlan(models, write_job(directory / "scenario", **SCENARIO | single_gmpe)),
    }
    plans["two components"] = replace(plans["two models"], model=[model_file, directory / "rotd100.json"])
    return run_plans(plans, directory)


@pytest.mark.slow
def test_widths_and_shares_match_the_closed_form_of_one_rupture(outcomes):
    tables = outcomes["planted"]
    shares = tables.get_variance_shares().query("tree == 'original'")
    epsilons = [norm.isf(-np.log1p(-shares["poe"]) / (50 * rate)) for rate in (0.02, 0.04)]
    source_step = shares["imt"].astype(str).map(BOORE_SIGMAS) * (epsilons[1] - epsilons[0])
    variance = np.log(3) ** 2 + source_step**2 / 4
    expected = np.select(
        [shares["branch_set"] == CRUST, shares["kind"] == "sourceModel"],
        [np.log(3) ** 2 / variance, source_step**2 / 4 / variance],
    )
    assert len(shares) == 2 * 2 * 2 * 3
    assert shares["share"].to_numpy() == pytest.approx(expected, rel=0.02, abs=1e-5)
    assert shares["ln_level_std"].to_numpy() == pytest.approx(np.sqrt(variance), rel=0.002)

    # The outer fractiles are the outer paths, since each has over 10% of the weight.
    widths, source_factors = (
        tables.compare_fractile_widths(),
        np.exp(source_step[shares["kind"] == "sourceModel"]),
    )
    assert widths["original"].to_numpy() == pytest.approx(9 * source_factors, rel=0.005)
    assert set(tables.curves()["fractile"].dropna()) == {0.16, 0.84}
    # The composite's branches discretize a normal distribution, which the two source models widen.
    continuous_widths = np.exp(3.29 * np.hypot(0.4, np.log(source_factors.to_numpy()) / 2))
    assert (widths["composite"] / continuous_widths).between(1, 1.08).all()


@pytest.mark.slow
def test_each_share_has_the_name_of_its_region_or_branch_set(outcomes):
    shares = outcomes["regions"].get_variance_shares()
    assert shares.groupby(["tree", "lon", "imt", "poe"], observed=True)[
        "share"
    ].sum().to_numpy() == pytest.approx(1)
    largest = shares.query("tree == 'original'").groupby(["kind", "branch_set"])["share"].max()
    assert largest["gmpeModel", CRUST] < 1e-5 > largest["maxMagGRRelative", "set1"]
    assert largest["gmpeModel", "Volcanic"] > 0.5
    assert largest["bGRRelative", "set2"] > 0.005
    assert CRUST not in set(shares.query("tree == 'composite'")["branch_set"])


@pytest.mark.slow
def test_the_spread_is_printed_and_written_with_a_note_on_narrow_fractiles(outcomes, capsys, tmp_path):
    hazard_output.print_tables(outcomes["planted"])
    printed = capsys.readouterr().out
    outcomes["planted"].write_tables(tmp_path)
    widths, shares = (pd.read_csv(tmp_path / f"hazard_{name}.csv") for name in ("widths", "variance"))
    assert re.search(rf"95th over the 5th:\n.*\n.* {widths['original'][0]:.3g}\n", printed)
    composite, original = shares.query(
        "branch_set == @CRUST and lon == -117.67 and imt == 'PGA' and poe == 0.02"
    )["share"]
    assert re.search(rf"{CRUST} +{composite:.3f} +{original:.3f}\n", printed)
    [note] = hazard_output.list_notes(outcomes["planted"])
    assert (
        f"{widths['composite'].median():.2f} times its 5th, against {widths['original'].median():.2f}" in note
    )


@pytest.mark.slow
def test_the_variance_of_too_few_samples_is_not_split(outcomes):
    assert outcomes["few samples"].get_variance_shares().empty
    assert any("10 sampled paths" in note for note in hazard_output.list_notes(outcomes["few samples"]))


@pytest.mark.slow
@pytest.mark.parametrize("case", ["two models", "two scenarios"])
def test_a_second_model_of_a_region_runs_as_the_alternative(outcomes, case):
    table = outcomes[case].side_by_side()
    # The second model is the job's own GMPE.
    assert table["alternative"].to_numpy() == pytest.approx(table["original"], rel=1e-3)
    assert table["alternative_ratio"].to_numpy() == pytest.approx(1 / table["ratio"], rel=1e-3)
    assert np.abs(np.log(table["alternative_ratio"])).max() > 0.02


@pytest.mark.slow
def test_models_of_two_components_are_not_compared(outcomes):
    with raises_input_error("alternative_components_differ", second_component="RotD100"):
        raise outcomes["two components"][0]


def test_other_regions_keep_their_model_in_both_trees_and_a_third_model_is_rejected(model_file, tmp_path):
    old, slab, new = paths = [tmp_path / f"{name}.json" for name in ("old", "slab", "new")]
    for path in paths:
        path.write_bytes(model_file.read_bytes())
    plan = HazardPlan(paths, tmp_path / "job.ini", region=["Crust", "Slab", "crust"])
    assert [variant.model for variant in plan.split_alternatives()] == [[old, slab], [new, slab]]
    with raises_input_error("too_many_alternatives", model_count=3):
        replace(plan, region=None).split_alternatives()


@pytest.mark.slow
def test_the_archive_has_every_input_of_the_job_at_its_relative_path(outcomes, directory):
    names = ["trees/scaled.xml"]
    names += [
        f"planted/{name}" for name in ("job.ini", "source_logic_tree.xml", "sources.xml", "doubled.xml")
    ]
    with zipfile.ZipFile(directory / "outputs" / "planted" / "hazard_job.zip") as archive:
        archived = {name: archive.read(name) for name in archive.namelist()}
    assert archived == {name: (directory / name).read_bytes() for name in names}
