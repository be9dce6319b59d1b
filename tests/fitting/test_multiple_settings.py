"""Fits to one table of crustal, interface and slab records, and the site terms that they share."""

import json

import numpy as np
import pandas as pd
import pytest
from assertions import count_history, find_history, raises_input_error
from hazard_jobs import build_tree_xml
from simulated_settings import CANDIDATES, POOLS, simulate_national_records

import seismocombo as sc
from seismocombo.core.tectonics import REGIONS
from seismocombo.screening.tectonic_region import match_tectonic_region
from seismocombo.screening.tectonic_subsets import split_by_setting

ERGODIC = sc.Recipe(nonergodic=False)
CANDIDATE_ARGUMENTS = [argument for name in CANDIDATES for argument in ("-c", name)]
SLAB = {"mag": 6.1, "hypo_depth": 80.0, "rrup": 110.0, "hypo_lon": 140.0, "hypo_lat": 37.0}


def test_a_tree_of_three_regions_gives_each_setting_its_branches(tmp_path):
    records, _ = simulate_national_records(events=(3, 3, 3))
    regions = {
        REGIONS[setting].name: list(zip(names, (0.7, 0.3), strict=True)) for setting, names in POOLS.items()
    }
    (tree := tmp_path / "tree.xml").write_text(
        build_tree_xml(regions | {"Volcanic": [("FaccioliEtAl2010", 1)]})
    )
    pools = {subset.setting: subset.pool for subset in split_by_setting(records, tree)}
    pools["interface"] = match_tectonic_region(records.query("tectonic_region == 'interface'"), tree)[1]
    assert {
        REGIONS[setting].name: [(candidate.name, candidate.prior_weight) for candidate in pool]
        for setting, pool in pools.items()
    } == regions


def fit_slab_separately(records, recipe):
    """Fit the slab records of `records` by `recipe`, without the other settings."""
    return sc.combine(records.query("tectonic_region == 'slab'"), POOLS["slab"], recipe)


def compute_term_errors(model, sites):
    """Return the error of the slab term of `model` at each of `sites`, and its standard error."""
    scenarios = sites[["station_id", "vs30"]].assign(**SLAB)
    ergodic, with_terms = (
        model.predict(scenarios, station_terms=use_terms).isel(imt=0) for use_terms in (False, True)
    )
    expected = np.sqrt(with_terms.sigma_mu**2 - ergodic.sigma_mu**2 + with_terms.phi_s2s**2)
    return (with_terms.ln_median - ergodic.ln_median).to_numpy() - sites[
        "slab"
    ].to_numpy(), expected.to_numpy()


@pytest.fixture(scope="module", params=[False, True], ids=["ergodic", "nonergodic"])
def network(request):
    records, sites = simulate_national_records(0.8, events=(50, 20, 8), per_event=25, stations=200)
    recipe = sc.Recipe(nonergodic=request.param)
    return sc.combine_settings(records, CANDIDATES, recipe), fit_slab_separately(records, recipe), sites


@pytest.mark.slow
def test_the_ergodic_models_are_those_of_separate_builds(network):
    models, separate_model, sites = network
    assert [model.equation.tectonic_region for model in models.values()] == [
        "Active Shallow Crust",
        "Subduction Interface",
        "Subduction IntraSlab",
    ]
    assert (
        models["slab"]
        .predict(**SLAB, vs30=sites["vs30"])
        .equals(separate_model.predict(**SLAB, vs30=sites["vs30"]))
    )


def test_sharing_between_settings_reduces_site_term_errors(network):
    models, separate_model, sites = network
    assert models["crust"].provenance["site_term_correlations"]["interface"]["PGA"] == pytest.approx(
        0.8, abs=0.15
    )
    (shared, expected), (separate, expected_separate) = (
        compute_term_errors(model, sites) for model in (models["slab"], separate_model)
    )
    assert shared.std() < 0.9 * separate.std()
    # Eight earthquakes give phi_S2S only roughly. Sharing must not add to the overconfidence from that.
    assert 0.8 < np.std(shared / expected) < 1.1 * np.std(separate / expected_separate)
    only_elsewhere = ~sites["station_id"].isin(separate_model.stations["station_id"]).to_numpy()
    assert shared[only_elsewhere].std() < 0.85 * separate[only_elsewhere].std()


def test_the_shared_terms_are_saved_and_serve_nonergodic_predictions(network, tmp_path):
    models, separate_model, sites = network
    models["slab"].save(tmp_path / "slab.json")
    model, scenarios = sc.Composite.load(tmp_path / "slab.json"), sites[["station_id", "lon", "lat", "vs30"]]
    pd.testing.assert_frame_equal(model.stations, models["slab"].stations)
    if model.equation.has_nonergodic_terms:
        nonergodic = model.predict(scenarios.drop(columns="station_id"), nonergodic=True, **SLAB)
        terms = compute_term_errors(model, sites)[0] + sites["slab"].to_numpy()
        assert nonergodic.site_term[:, 0].to_numpy() == pytest.approx(terms, abs=0.01)
        assert (
            nonergodic.sigma_mu <= separate_model.predict(scenarios, nonergodic=True, **SLAB).sigma_mu + 1e-9
        ).all()
        far = [
            composite.predict(**SLAB, lon=143, lat=37, vs30=400, nonergodic=True)
            for composite in (model, separate_model)
        ]
        assert far[0].ln_median.item() == pytest.approx(far[1].ln_median.item())


def test_terms_that_do_not_correlate_are_not_shared():
    records, sites = simulate_national_records(0.0, events=(50, 0, 30), per_event=25, stations=150)
    model = sc.combine_settings(records, [*POOLS["crust"], *POOLS["slab"]], ERGODIC)["slab"]
    assert model.provenance["site_term_correlations"]["crust"]["PGA"] < 0.2
    shared, separate = (
        compute_term_errors(composite, sites)[0]
        for composite in (model, fit_slab_separately(records, ERGODIC))
    )
    assert shared.std() < 1.02 * separate.std()


@pytest.fixture(scope="module")
def sparse():
    """Records with two slab earthquakes, which are six times too strong and have no long periods."""
    records, _ = simulate_national_records(
        events=(8, 8, 2), per_event=8, stations=20, imts=("PGA", "SA(1.0)")
    )
    slab = records["tectonic_region"] == "slab"
    return records.assign(
        PGA=records["PGA"].mask(slab, 6 * records["PGA"]), **{"SA(1.0)": records["SA(1.0)"].mask(slab)}
    )


@pytest.mark.slow
@pytest.mark.usefixtures("blank_report_images")
def test_build_writes_each_setting_one_tree_and_an_index(run_cli, sparse, tmp_path):
    spellings = {"crust": "Crustal", "interface": "Subduction Interface", "slab": "INSLAB"}
    sparse.replace({"tectonic_region": spellings}).to_csv(tmp_path / "all.csv", index=False)
    exit_code, stdout, stderr = run_cli(
        "build", tmp_path / "all.csv", *CANDIDATE_ARGUMENTS, "-o", tmp_path / "out"
    )
    assert exit_code == 0
    assert "measures have no slab records" in stderr
    index = (tmp_path / "out" / "index.html").read_text()
    for setting in POOLS:
        assert f'href="{setting}/report.html"' in index
        assert (tmp_path / "out" / setting / "report.html").is_file()
    assert (tmp_path / "out" / "openquake" / "gmpe_logic_tree.xml").read_text().count(
        "[SeismoComboGMPE]"
    ) == 9
    texts = [
        stdout,
        index,
        *((tmp_path / "out" / name).read_text() for name in ("slab/report.html", "openquake/README.txt")),
    ]
    assert all("slab records are too few" in " ".join(text.split()) for text in texts)
    slab = sc.Composite.load(tmp_path / "out" / "slab" / "model.json")
    pool_mean = slab.predict_candidates(**SLAB, vs30=400).ln_median.mean("candidate")
    assert slab.imts == ("PGA", "SA(1.0)")
    assert slab.predict(**SLAB, vs30=400).ln_median.to_numpy() == pytest.approx(pool_mean.to_numpy())


@pytest.mark.slow
@pytest.mark.usefixtures("blank_report_images")
def test_build_removes_earlier_models_and_keeps_user_files(run_cli, sparse, tmp_path):
    sparse.to_csv(tmp_path / "all.csv", index=False)
    output_directory, arguments = (
        tmp_path / "out",
        [tmp_path / "all.csv", "--imt", "PGA", "--no-validation", "--json"],
    )
    (output_directory / "slab").mkdir(parents=True)
    for name in ("slab/model.json", "index.html"):
        (output_directory / name).write_text("mine")
    assert run_cli("build", *arguments, *CANDIDATE_ARGUMENTS, "-o", output_directory)[0] == 2
    assert (
        run_cli(
            "build",
            *arguments,
            *CANDIDATE_ARGUMENTS[:2],
            "--where",
            "tectonic_region == 'crust'",
            "-o",
            output_directory,
        )[0]
        == 0
    )
    assert (output_directory / "index.html").read_text() == "mine"
    (output_directory / "index.html").unlink()
    _, stdout, _ = run_cli(
        "build",
        *arguments,
        *CANDIDATE_ARGUMENTS[:8],
        "--where",
        "tectonic_region != 'slab'",
        "-o",
        output_directory,
    )
    assert list(json.loads(stdout)["settings"]) == ["crust", "interface"]
    assert not (output_directory / "model.json").exists()
    assert (output_directory / "slab" / "model.json").read_text() == "mine"


def test_record_inherits_the_setting_of_its_event_or_is_dropped(sparse):
    blank = (sparse.index == 0) | (sparse["event_id"] == "crust007")
    records = sparse.assign(tectonic_region=sparse["tectonic_region"].mask(blank))
    recipe = ERGODIC.changed(keep_earthquakes=["interface000"], imts=["PGA"])
    fitted = sc.combine_settings(records, CANDIDATES, recipe)["crust"].provenance["records"]
    assert fitted["count"] == 56
    (event,) = find_history(fitted["history"], "missing_tectonic_region")
    assert (event["step"], event["count"]) == ("dropped", 8)
    assert count_history(fitted["history"], "region_from_event") == 1


@pytest.mark.parametrize(
    ("change", "pool", "code", "values"),
    [
        (
            lambda regions: regions.mask(regions.index == 0, "slab"),
            CANDIDATES,
            "conflicting_event_regions",
            {"event_id": "crust000"},
        ),
        (
            lambda regions: regions.mask(regions == "crust"),
            None,
            "missing_tectonic_region",
            {"missing_count": 64},
        ),
        (
            lambda regions: regions,
            [*CANDIDATES, "PezeshkEtAl2011"],
            "candidate_without_setting",
            {"candidate": "PezeshkEtAl2011"},
        ),
        (
            lambda regions: regions,
            ["PezeshkEtAl2011"],
            "tectonic_region_mismatch",
            {"tectonic_region": REGIONS["stable"].name},
        ),
    ],
)
def test_records_or_candidates_without_one_setting_are_rejected(sparse, change, pool, code, values):
    with raises_input_error(code, **values):
        sc.combine_settings(sparse.assign(tectonic_region=change(sparse["tectonic_region"])), pool)


def test_settings_without_named_candidates_use_their_default_pools(sparse):
    models = sc.combine_settings(sparse, POOLS["interface"], sc.Recipe(imts=["PGA"], nonergodic=False))
    assert list(models) == ["crust", "interface", "slab"]
    assert set(models["interface"].choice["candidate"]) == set(POOLS["interface"])
    assert len(models["crust"].choice) == len(sc.load_candidates("active-crust"))


@pytest.mark.parametrize("ids", ["distinct", "colliding"])
def test_settings_with_no_station_in_common_share_nothing(ids):
    records, _ = simulate_national_records(0.9, events=(30, 0, 12))
    slab = records["tectonic_region"] == "slab"
    records.loc[slab, ["lon", "hypo_lon"]] -= 20
    if ids == "distinct":
        records.loc[slab, "station_id"] += "w"
    model = sc.combine_settings(records, [*POOLS["crust"], *POOLS["slab"]], ERGODIC)["slab"]
    assert model.provenance["site_term_correlations"]["crust"]["PGA"] == 0
    separate_model = fit_slab_separately(records, ERGODIC)
    assert model.stations["term"].abs().sum() == pytest.approx(
        separate_model.stations["term"].abs().sum(), rel=1e-3
    )
