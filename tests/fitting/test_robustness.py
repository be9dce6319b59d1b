"""Data errors and sparse data, under which the default fit could give a plausible but wrong design value."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from simulated_records import POOL, build_mixture_truth, simulate_records

import seismocombo as sc
from seismocombo.candidates.pools import load_bundled_pools
from seismocombo.core.columns import VERTICAL_COMPONENTS
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.screening.preparation import prepare_study
from seismocombo.validation.splits import build_training_study, plan_splits

DESIGN = {"mag": 7.0, "rjb": 10.0, "vs30": 760.0}
NEAR_FAULT = {"mag": np.array([6.5, 7.0, 7.5])[:, None], "rjb": [2.0, 5.0, 10.0], "vs30": 760.0}
TABLES = ["ridgecrest", "california", "socal", "italy", "interface"]
PGA = sc.Recipe(imts="PGA")


def read_benchmark(shared, name):
    """Read the benchmark table `name`, and return it with its pool."""
    pool = tomllib.loads((shared / "benchmark" / "tables.toml").read_text())[name]["pool"]
    ids = {"event_id": str, "station_id": str}
    return pd.read_csv(shared / "benchmark" / f"{name}.csv.gz", dtype=ids), pool


@pytest.fixture(scope="module", params=["simulated", "italy"])
def region(request):
    """Records and their pool."""
    if request.param == "simulated":
        table = simulate_records(events=90, per_event=25, stations=250, imts=["PGA"], magnitudes=(4, 6.6))
        return table[["event_id", "station_id", "mag", "rake", "hypo_depth", "rjb", "vs30", "PGA"]], POOL
    table = pd.read_csv(
        request.getfixturevalue("shared") / "benchmark" / "italy.csv.gz",
        dtype={"event_id": str, "station_id": str},
    )
    columns = ["event_id", "station_id", "mag", "rake", "rjb", "vs30", "PGA"]
    return sc.read_flatfile(table[columns])[columns].reset_index(drop=True), "active-crust"


def shuffle_and_relabel(records, seed):
    """Return `records` in a random order and with random ids, both determined by `seed`."""
    rng = np.random.default_rng(seed)
    records = records.sample(frac=1, random_state=seed)
    for column in ("event_id", "station_id"):
        codes, names = pd.factorize(records[column])
        records[column] = [f"x{number}" for number in rng.permutation(len(names))[codes]]
    return records


@pytest.mark.slow
def test_median_and_validation_are_insensitive_to_seed_ids_and_row_order(region):
    records, pool = region
    versions = [(shuffle_and_relabel(records, seed), pool, PGA.changed(seed=seed)) for seed in range(4)]
    medians = np.array([sc.combine(*version).predict(**NEAR_FAULT).ln_median for version in versions])
    assert np.ptp(medians, axis=0).max() < 0.02
    assert np.ptp([sc.validate(*version)["mse_ratio"][0] for version in versions[:2]]) < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLES)
def test_real_tables_pass_the_unit_check_and_fail_it_in_the_nearest_wrong_unit(shared, name):
    records, pool = read_benchmark(shared, name)
    records = sc.read_flatfile(records.sample(min(len(records), 6000), random_state=0))
    for imt in ("PGA", "SA(1.0)"):
        for factor in (1, 2.5):
            assert prepare_study(records.assign(**{imt: records[imt] * factor}), pool[:5], imt).imts == (imt,)
        for factor in (9.81, 1 / 9.81):
            with raises_input_error("implausible_units", imt=imt):
                prepare_study(records.assign(**{imt: records[imt] * factor}), pool[:5], imt)


def test_units_are_checked_where_the_pool_is_reliable():
    def compute_truth(table, imt):
        return build_mixture_truth({"BooreEtAl2014": 1.0})(table, imt) - 1.2 * (table["mag"] < 4.5)

    records = simulate_records(compute_truth, events=80, magnitudes=(3.2, 5.0), imts=["PGA"])
    assert sc.combine(records, POOL).set_aside.empty
    with raises_input_error("implausible_units") as raised:
        sc.combine(records.assign(PGA=records["PGA"] * 9.81), POOL)
    cause = raised.value.values["cause"]
    assert (cause.code, cause.values["unit"]) == ("undeclared_unit", "m/s2")


def corrupt_magnitude(records):
    """Add 3 to one magnitude. Return the row mask, the table and the expected (kind, id column)."""
    event_id = records[records["mag"] < 4.5]["event_id"].value_counts().index[0]
    rows = records["event_id"] == event_id
    return rows, records.assign(mag=records["mag"] + 3 * rows), ("earthquake", "event_id")


def corrupt_station_gains(records):
    """Multiply the intensities of five stations by 50. The result is as for `corrupt_magnitude`."""
    rows = records["station_id"].isin(records["station_id"].value_counts().index[:5])
    return rows, records.assign(PGA=records["PGA"] * 50**rows), ("station", "station_id")


def corrupt_event_units(records):
    """Convert 30% of the earthquakes to m/s2. The result is as for `corrupt_magnitude`."""
    events = records["event_id"].drop_duplicates()
    rows = records["event_id"].isin(events.sample(frac=0.3, random_state=1))
    return rows, records.assign(PGA=records["PGA"] * 9.81**rows), ("earthquake", "event_id")


def corrupt_distances(records):
    """Set 5% of the distances to 0, a code for "unknown". No group is expected to be excluded."""
    rows = pd.Series(np.random.default_rng(2).random(len(records)) < 0.05, records.index)
    return rows, records.assign(rjb=records["rjb"].mask(rows, 0.0)), None


@pytest.mark.slow
@pytest.mark.parametrize(
    "corrupt", [corrupt_magnitude, corrupt_station_gains, corrupt_event_units, corrupt_distances]
)
def test_outliers_are_listed_and_the_model_matches_a_fit_without_them(region, corrupt):
    records, pool = region
    rows, corrupted, group = corrupt(records)
    model, clean_model = sc.combine(corrupted, pool), sc.combine(records[~rows], pool)
    actual, expected = model.predict(**DESIGN), clean_model.predict(**DESIGN)
    assert actual.ln_median.item() == pytest.approx(expected.ln_median.item(), abs=0.05)
    assert actual.sigma.item() == pytest.approx(expected.sigma.item(), rel=0.05)
    assert actual.outside_data.item() == expected.outside_data.item()
    if group is None:
        assert set(np.flatnonzero(rows)) <= set(model.outliers.query("set_aside")["record"])
        return
    corrupted_ids, excluded_ids = (
        set(records[group[1]][rows]),
        set(model.set_aside.query("kind == @group[0]")["id"]),
    )
    # A weak earthquake in m/s2 is indistinguishable from a strong one in g.
    assert len(corrupted_ids ^ excluded_ids) <= 0.1 * len(corrupted_ids)
    assert len(model.set_aside) == len(excluded_ids)


@pytest.mark.slow
@pytest.mark.usefixtures("blank_report_images")
def test_recipe_restores_excluded_groups_and_build_reports_them(run_cli, tmp_path):
    records = simulate_records(imts=["PGA"])
    records["PGA"] *= np.where(records["event_id"] == "e003", 0.02, 1) * 0.02 ** (
        records["station_id"] == "s007"
    )
    models = {
        "default": sc.combine(records, POOL),
        "kept": sc.combine(records, POOL, sc.Recipe(keep_earthquakes=["e003"])),
        "off": sc.combine(records, POOL, sc.Recipe(set_aside=False)),
    }
    assert {name: model.set_aside["id"].tolist() for name, model in models.items()} == {
        "default": ["e003", "s007"],
        "kept": ["s007"],
        "off": [],
    }
    assert [model.measures["events"].item() for model in models.values()] == [29, 30, 30]
    assert models["off"].measures["records"].item() == len(records)
    with raises_input_error("unknown_kept_id", id="e03", column="event_id"):
        sc.combine(records, POOL, sc.Recipe(keep_earthquakes=["e03"]))
    with raises_input_error("station_not_fitted", station="s007") as raised:
        sc.export(models["default"], tmp_path, station="s007")
    assert "keep_stations" in str(raised.value)

    records.to_csv(tmp_path / "records.csv", index=False)
    _, stdout, _ = run_cli("build", tmp_path / "records.csv", "-c", "BooreEtAl2014", "-o", tmp_path)
    assert "Set aside: earthquake e003" in stdout
    report = (tmp_path / "report.html").read_text()
    assert ">s007<" in report
    assert "The figures leave out" in report
    built = sc.Composite.load(tmp_path / "model.json")
    assert built.set_aside["kind"].tolist() == ["earthquake", "station"]
    assert built.validation["events"][0] == 29


@pytest.mark.parametrize("seed", range(3))
def test_large_earthquakes_are_not_excluded_for_differing_from_many_small_ones(seed):
    def compute_truth(table, imt):
        return build_mixture_truth({"BooreEtAl2014": 1.0})(table, imt) + np.interp(
            table["mag"], [4.8, 5.6], [-1.1, 0.6]
        )

    small = simulate_records(compute_truth, events=80, magnitudes=(3.5, 4.6), imts=["PGA"], seed=seed)
    large = simulate_records(compute_truth, events=16, magnitudes=(5.8, 7.0), imts=["PGA"], seed=seed + 9)
    records = pd.concat([small, large.assign(event_id="large" + large["event_id"])], ignore_index=True)
    assert sc.combine(records, POOL).set_aside.empty


@pytest.mark.slow
def test_inlier_tails_are_kept():
    sigmas, excluded_count = [], 0
    for seed in range(8):
        records = simulate_records(events=120, per_event=20, stations=300, imts=["PGA"], seed=seed)
        model = sc.combine(records, POOL)
        sigmas.append(np.sqrt((model.predict(records).sigma ** 2).mean().item()))
        excluded_count += len(model.set_aside)
    assert np.mean(sigmas) == pytest.approx(np.linalg.norm([0.3, 0.35, 0.45]), rel=0.02)
    assert excluded_count <= 2


@pytest.mark.slow
@pytest.mark.parametrize(("imts", "factor"), [(["PGA", "SA(0.2)", "SA(1.0)"], 3), (["SA(1.0)"], 20)])
def test_a_site_that_amplifies_threefold_or_resonates_keeps_its_term(imts, factor):
    records = simulate_records(events=60, per_event=25, imts=["PGA", "SA(0.2)", "SA(1.0)"], phi_s2s=0.25)
    before = sc.combine(records, POOL).stations.query("station_id == 's005'").set_index("imt")["term"]
    records.loc[records["station_id"] == "s005", imts] *= factor
    model = sc.combine(records, POOL)
    after = model.stations.query("station_id == 's005'").set_index("imt")["term"]
    assert model.set_aside.empty
    assert ((after - before)[imts] > 0.75 * np.log(factor)).all()


def test_single_station_shifts_the_regional_median_by_its_prior_share():
    records = simulate_records(
        events=80, per_event=1, stations=1, imts=["PGA"], phi_s2s=0.0, magnitudes=(5, 7.2)
    )
    scenarios = {"mag": 6.0, "rjb": [5, 20, 80], "vs30": records["vs30"][0]}
    baseline, amplified = (
        sc.combine(records.assign(PGA=records["PGA"] * factor), POOL).predict(**scenarios)
        for factor in (1, 2.5)
    )
    # The prior variance of a region's level is about a sixth of a single site's, which is doubled.
    assert 0.1 < (amplified.ln_median - baseline.ln_median).mean() / np.log(2.5) < 0.25
    assert (amplified.sigma_mu > 0.18).all()
    assert (amplified.phi > 0.5).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, pool in load_bundled_pools().items() if not pool.imt_types])
def test_sigma_has_no_step_between_periods(name):
    pool = sc.load_candidates(name)
    periods = np.geomspace(0.02, 10, 45).round(3)
    imts = [
        imt
        for imt in (f"SA({period})" for period in periods)
        if any(candidate.supports(imt) for candidate in pool)
    ]
    depth = 60.0 if "slab" in name else 25.0 if "interface" in name else 10.0
    magnitudes, distances = ((3, 4), (5, 30)) if name == "induced" else ((6, 7), (30, 150))
    records = simulate_records(events=6, per_event=4, imts=(), magnitudes=magnitudes, distances=distances)
    records = records[["event_id", "station_id", "mag", "rjb", "vs30"]].assign(
        hypo_depth=depth, xvf=100.0, **dict.fromkeys(imts, 1.0)
    )
    component = pool[0].component if pool[0].component in VERTICAL_COMPONENTS else "RotD50"
    records = sc.read_flatfile(records, component=component)
    ln_medians = np.nanmean(prepare_study(records, pool, imts, confirm_units=True).values.ln_median, axis=1)
    records[imts] = np.exp(ln_medians.T + np.random.default_rng(0).normal(0, 0.7, (24, 1)))
    scenarios = {
        "mag": np.array([5.0, 7.0, 8.5])[:, None, None],
        "rjb": np.array([5, 40])[:, None],
        "vs30": [200, 760],
        "xvf": 100.0,
    }
    assert abs(sc.combine(records, pool).predict(**scenarios).sigma.diff("imt")).max() < 0.08


def test_far_field_phi_is_not_extrapolated_to_the_near_field():
    records = simulate_records(
        events=80, per_event=40, stations=400, imts=["PGA"], distances=(2, 400), phi_s2s=0.25
    )
    records["PGA"] *= np.exp(np.random.default_rng(5).normal(0, 0.7, len(records)) * (records["rrup"] > 100))
    phi = sc.combine(records, POOL).predict(mag=6, rjb=[8, 300], vs30=500).phi[:, 0]
    np.testing.assert_allclose(phi, [np.hypot(0.25, 0.45), np.linalg.norm([0.25, 0.45, 0.7])], rtol=0.08)


@pytest.mark.parametrize("earthquakes", [1, 4])
def test_a_few_earthquakes_do_not_narrow_the_band_near_the_fault(earthquakes):
    small = simulate_records(events=60, magnitudes=(4.2, 5.6), distances=(15, 200), imts=["PGA"])
    large = simulate_records(events=earthquakes, per_event=50, magnitudes=(6.9, 7.1), imts=["PGA"], seed=1)
    records = pd.concat([small, large.assign(event_id="large" + large["event_id"])], ignore_index=True)
    model = sc.combine(records.assign(PGA=records["PGA"] * 2.2), POOL)
    scenarios = {"mag": 7, "rjb": np.array([2, 5, 20])[:, None], "vs30": [300, 760]}
    predicted, candidates = model.predict(**scenarios), model.predict_candidates(**scenarios).ln_median
    departure = predicted.ln_median - candidates.mean("candidate")
    assert (departure > 0.3).all()
    assert (departure < 1.645 * predicted.sigma_mu).all()
    assert earthquakes > 1 or (predicted.sigma_mu >= candidates.std("candidate")).all()


def test_nearby_event_count_depends_on_vs30(small_records):
    records = small_records.assign(vs30=np.where(small_records["event_id"] == "e000", 900.0, 300.0))
    support = sc.combine(records, POOL, PGA).equation.support
    rock_records = records[records["event_id"] == "e000"]
    scenarios = {name: rock_records[name].to_numpy() for name in ("mag", "rrup", "vs30")}
    np.testing.assert_allclose(support.count_nearby_earthquakes(scenarios, [0]), 1.0)
    assert (
        support.count_nearby_earthquakes(scenarios | {"vs30": np.full(len(rock_records), 300.0)}, [0]).mean()
        > 3
    )


@pytest.fixture(scope="module")
def weak_motion_model():
    """A model whose soft station, with a large term and a shallow basin, recorded only weak shaking."""
    records = simulate_records(
        events=60, per_event=25, magnitudes=(4, 5), distances=(60, 200), imts=["SA(0.3)", "SA(3.0)"]
    )
    at_station = records["station_id"] == "s001"
    records.loc[at_station, ["vs30", "z1pt0"]] = 220.0, 45.0
    records.loc[at_station, ["SA(0.3)", "SA(3.0)"]] *= 4
    return sc.combine(records, POOL)


def test_a_term_from_weak_shaking_turns_into_uncertainty_in_strong_shaking(weak_motion_model):
    scenarios = {"mag": [4.5, 7.5, 7.5], "rjb": [100, 400, 3], "vs30": 220, "z1pt0": 45, "imts": "SA(0.3)"}
    ergodic, at_station = (
        weak_motion_model.predict(**scenarios, station_id="s001", station_terms=use_terms).isel(imt=0)
        for use_terms in (False, True)
    )
    weak, large, strong = (at_station.ln_median - ergodic.ln_median).to_numpy()
    assert weak > 0.7
    assert 0.5 < large / weak < 0.8
    assert strong / weak < 0.45
    assert (at_station.phi_s2s == 0).all()
    assert (
        np.hypot(at_station.sigma, at_station.sigma_mu)[2]
        > 0.97 * np.hypot(ergodic.sigma, ergodic.sigma_mu)[2]
    )


@pytest.mark.slow
def test_station_supplies_its_site_parameters_in_predict_and_in_exports(weak_motion_model, tmp_path):
    scenario = {"mag": 6.0, "rjb": 0.0, "station_id": "s001", "station_terms": True, "imts": "SA(3.0)"}
    recorded_depth, other_depth = (
        weak_motion_model.predict(**scenario, vs30=220, z1pt0=depth).ln_median.item() for depth in (45, 505)
    )
    assert abs(other_depth - recorded_depth) > 0.03
    assert weak_motion_model.predict(**scenario).ln_median.item() == pytest.approx(recorded_depth)
    sc.export(weak_motion_model, tmp_path, "csv", station="s001", distance="rjb")
    row = pd.read_csv(tmp_path / "ground_motion.csv").query("imt == 'SA(3.0)' and mag == 6 and rjb == 0")
    assert row["z1pt0"].item() == 45
    scenarios = row.drop(columns=["imt", "median", "sigma", "tau", "phi", "sigma_mu"]).assign(
        station_id="s001"
    )
    predicted = weak_motion_model.predict(scenarios, station_terms=True, imts="SA(3.0)").ln_median.item()
    assert np.log(row["median"].item()) == pytest.approx(predicted, abs=1e-3)


def test_one_sequence_constrains_the_region_less_than_many():
    records = simulate_records(events=100, per_event=20, stations=400, imts=["PGA"], tau=0.2)
    records["PGA"] *= 1.5
    day = records["event_id"].str[1:].astype(int)
    one_sequence, many_sequences = (
        sc.combine(
            records.assign(hypo_lon=13.0, hypo_lat=42.0, event_time=pd.to_datetime(day * gap, unit="D")), POOL
        ).predict(mag=6, rjb=20, vs30=500)
        for gap in (1, 200)
    )
    assert one_sequence.ln_median < many_sequences.ln_median - 0.03
    assert one_sequence.sigma_mu > 1.5 * many_sequences.sigma_mu
    assert one_sequence.tau > many_sequences.tau + 0.03


def test_duplicate_events_in_a_bootstrap_draw_are_no_evidence_for_a_boundary():
    study = prepare_study(simulate_records(events=40, per_event=25, imts=["PGA"], seed=3), POOL)
    draws = plan_splits(study, sc.Recipe(validation={"estimator": "bootstrap", "repeats": 12}).validation, 0)
    refits = [build_training_study(study, draw.train, "earthquake") for draw in draws]
    assert all(refit.original_events.max() < refit.events.max() for refit in refits)
    assert np.mean([len(Pipeline(refit, PGA).run().model.regimes) > 0 for refit in refits]) < 0.15


@pytest.mark.parametrize("share", [0.5, 1.0])
def test_magnitudes_of_another_type_get_their_own_offset(share):
    records = simulate_records(events=120, per_event=15, stations=300, imts=["PGA"], tau=0.2)
    is_local_magnitude = records["event_id"] < f"e{round(120 * share):03d}"
    biased = records.assign(mag=records["mag"] - 0.3 * is_local_magnitude)
    scenarios = {"mag": [5.0, 6.0], "rjb": 40, "vs30": 500}
    unbiased, as_mw, typed = (
        sc.combine(table, POOL).predict(**scenarios)
        for table in (records, biased, biased.assign(mag_type=np.where(is_local_magnitude, "ML", "Mw")))
    )
    error, naive_error = (
        (predicted.ln_median - unbiased.ln_median).mean().item() for predicted in (typed, as_mw)
    )
    assert abs(error) < (0.35 if share < 1 else 0.75) * naive_error
    if share == 1:
        assert (typed.sigma_mu > 1.5 * unbiased.sigma_mu).all()
        assert (abs(typed.ln_median - unbiased.ln_median) < 1.645 * typed.sigma_mu).all()
