"""Source, site and path terms: planted truths, limiting cases, and degenerate networks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from simulated_network import (
    NHR3,
    NO_FIELD,
    Truth,
    append_targets,
    build_scenarios,
    draw_locations,
    plant_terms,
    simulate_network,
)
from simulated_records import POOL

import seismocombo as sc
from seismocombo.core.columns import COORDINATES
from seismocombo.core.priors import PRIORS
from seismocombo.core.sphere import to_cartesian
from seismocombo.fitting.nonergodic import fit
from seismocombo.fitting.nonergodic.fields import FieldSet
from seismocombo.model.terms.nonergodic.kernels import AxisCorrelations, compute_variance_fraction

PGA = sc.Recipe(imts=["PGA"])
TERMS = ["source_term", "site_term", "path_term"]
SOURCE = {"mag": 5.5, "hypo_lon": -117.5, "hypo_lat": 35.7, "hypo_depth": 10.0}


def compute_rms(values):
    return float(np.sqrt(np.mean(np.square(np.asarray(values)))))


def predict_nonergodic_pga(model, table=None, **columns):
    return model.predict(table, imts="PGA", nonergodic=True, **columns).isel(imt=0)


def fit_and_predict_targets(geometry, truth, seed):
    """Plant `truth` on `geometry`, fit its records, and return the targets with their predictions."""
    table = plant_terms(append_targets(geometry, seed), truth, seed=seed)
    records, targets = table[table["kind"] == "record"], table[table["kind"] != "record"]
    predicted = predict_nonergodic_pga(sc.combine(records, POOL, PGA), targets.drop(columns="PGA"))
    return targets.assign(
        **{name: predicted[name].to_numpy() for name in ("ln_median", "sigma", "sigma_mu", *TERMS)}
    )


def build_station_table(records):
    return records.groupby("station_id", as_index=False)[["lon", "lat", "vs30"]].first()


@pytest.mark.slow
@pytest.mark.parametrize("truth", NHR3, ids=["first", "second"])
def test_the_nhr3_truths_are_recovered_on_the_italian_network(shared, truth):
    geometry = sc.read_flatfile(shared / "benchmark" / "italy.csv.gz")
    rows = pd.concat([fit_and_predict_targets(geometry, truth, seed) for seed in range(12)])
    rows["error"] = rows["true_median"] - rows["ln_median"]
    at_stations, far = (rows[rows["kind"] == kind] for kind in ("at", "far"))
    assert compute_rms(at_stations["error"]) < 0.55 * compute_rms(
        at_stations["error"] + at_stations[TERMS].sum(axis=1)
    )
    assert compute_rms(far["error"]) < compute_rms(far["error"] + far[TERMS].sum(axis=1))
    assert at_stations["site_term"].corr(at_stations["true_site"]) > 0.7
    assert compute_rms(rows["sigma"]) == pytest.approx(np.hypot(truth.tau, truth.phi), rel=0.1)
    covered = (rows["error"].abs() < 1.645 * rows["sigma_mu"]).groupby(rows["kind"]).mean()
    # At stations the band is wider than these truths need, since it allows for fields that they lack.
    assert covered.min() > 0.88
    assert covered["far"] < 0.95


def test_planted_source_site_and_path_terms_are_recovered_separately():
    truth = Truth(source=(0.4, 60.0), tau=0.2)
    rows = fit_and_predict_targets(simulate_network(120, 100, 30), truth, 0).query("kind == 'at'")
    assert rows["source_term"].corr(rows["true_source"]) > 0.6
    assert rows["site_term"].corr(rows["true_site"]) > 0.8
    assert rows["path_term"].corr(rows["true_path"]) > 0


@pytest.mark.slow
def test_terms_shrink_to_zero_without_a_planted_field():
    rows = pd.concat(
        [fit_and_predict_targets(simulate_network(100, 200, 35, seed), NO_FIELD, seed) for seed in range(3)]
    )
    assert compute_rms(rows[TERMS].sum(axis=1)[rows["kind"] == "at"]) < 0.05
    assert compute_rms(rows["sigma"]) > 0.5


@pytest.mark.slow
def test_terms_from_few_events_do_not_increase_the_error():
    rows = pd.concat(
        [fit_and_predict_targets(simulate_network(4, 30, 12, seed), NHR3[0], seed) for seed in range(6)]
    )
    error = rows["true_median"] - rows["ln_median"]
    assert compute_rms(error) < compute_rms(error + rows[TERMS].sum(axis=1))


@pytest.mark.parametrize("mag", [4.5, 6.5, 8.0])
def test_model_is_ergodic_far_from_the_records(located_model, mag):
    far = {
        "mag": mag,
        "hypo_lon": -100.0,
        "hypo_lat": 40.0,
        "lon": [-100.1, -101.0],
        "lat": 40.0,
        "vs30": 300,
    }
    ergodic, predicted = located_model.predict(far), located_model.predict(far, nonergodic=True)
    assert np.abs(predicted["ln_median"] - ergodic["ln_median"]).max() < 1e-3
    total_sigmas = [
        np.hypot(prediction["sigma"], prediction["sigma_mu"]).to_numpy()
        for prediction in (predicted, ergodic)
    ]
    assert total_sigmas[0] == pytest.approx(total_sigmas[1], rel=1e-4)
    assert (predicted["sigma"] < ergodic["sigma"]).all()
    assert "2 of 2 sites are over 300 km from any record" in predicted.attrs["assumed"]


def test_terms_and_sigmas_sum_at_fitted_and_interpolated_periods(located_model, located_records):
    table, imts = located_records.iloc[::20], ["PGA", "SA(0.5)"]
    ergodic, predicted = (located_model.predict(table, imts=imts, nonergodic=flag) for flag in (False, True))
    assert (predicted["ln_median"] - ergodic["ln_median"]).to_numpy() == pytest.approx(
        sum(predicted[name] for name in TERMS).to_numpy()
    )
    assert np.hypot(predicted["tau"], predicted["phi"]).to_numpy() == pytest.approx(
        predicted["sigma"].to_numpy()
    )
    assert (predicted["sigma_mu"] >= ergodic["sigma_mu"]).all()


def test_the_ergodic_model_does_not_depend_on_the_terms(located_model, located_records):
    ergodic_model = sc.combine(located_records, POOL, sc.Recipe(nonergodic=False))
    assert ergodic_model.predict(located_records).equals(located_model.predict(located_records))
    with raises_input_error("no_nonergodic_terms") as raised:
        ergodic_model.predict(located_records, nonergodic=True)
    assert "nonergodic = false" in str(raised.value)


def test_sigma_mu_grows_with_distance_from_the_records(located_model, located_records):
    station = build_station_table(located_records).iloc[0]
    shifts = np.array([0.0, 2.0, 4.0, 12.0])
    source = SOURCE | {"hypo_lon": SOURCE["hypo_lon"] + shifts}
    predicted = predict_nonergodic_pga(
        located_model, **source, lon=station["lon"] + shifts, lat=station["lat"], vs30=station["vs30"]
    )
    assert (np.diff(predicted["sigma_mu"]) > 0).all()
    assert predicted["sigma_mu"][0] < 0.7 * predicted["sigma_mu"][-1]


def test_a_site_beside_a_station_gets_most_of_its_term(located_model, located_records):
    stations = build_station_table(located_records)
    by_id = predict_nonergodic_pga(located_model, stations.assign(lat=stations["lat"] + 0.01, **SOURCE))[
        "site_term"
    ]
    sites = stations.drop(columns="station_id").assign(**SOURCE)
    at_stations, beside = (
        predict_nonergodic_pga(located_model, sites.assign(lat=sites["lat"] + shift))["site_term"]
        for shift in (0, 0.002)
    )
    assert compute_rms(by_id - at_stations) < 0.01
    assert compute_rms(beside - at_stations) < 0.2 * compute_rms(at_stations)


def test_an_id_far_from_its_station_is_another_site(located_model, located_records):
    sites = build_station_table(located_records).assign(lat=37.5, **SOURCE)
    named, unnamed = (
        predict_nonergodic_pga(located_model, sites),
        predict_nonergodic_pga(located_model, sites.drop(columns="station_id")),
    )
    assert named["site_term"].to_numpy() == pytest.approx(unnamed["site_term"].to_numpy(), abs=1e-3)


def test_station_terms_are_the_site_terms(located_model, located_records):
    table = build_station_table(located_records).assign(**SOURCE)
    shift = (
        located_model.predict(table, station_terms=True)["ln_median"]
        - located_model.predict(table)["ln_median"]
    )
    site = located_model.predict(table, nonergodic=True)["site_term"]
    assert shift.to_numpy() == pytest.approx(site.to_numpy(), abs=2e-3)


def test_source_terms_decrease_with_rupture_size(located_model, located_records):
    sources = located_records.groupby("event_id")[["hypo_lon", "hypo_lat", "hypo_depth"]].first()
    small, great = (
        predict_nonergodic_pga(located_model, sources.assign(mag=mag, lon=-117.5, lat=35.7, vs30=760))
        for mag in (5.5, 8.5)
    )
    # The kernel's factor for this rupture and a length of 100 km is 0.74.
    assert great["source_term"].std() < 0.74 * small["source_term"].std()
    assert great["path_term"].std() < 0.6 * small["path_term"].std()


def test_outlying_station_keeps_its_term_without_biasing_its_neighbours(located_records):
    recipe, clean = PGA.changed(set_aside=False), located_records
    stations = build_station_table(clean).assign(**SOURCE | {"mag": 4.5})
    is_outlier = clean["station_id"] == stations["station_id"][0]
    before, after = (
        predict_nonergodic_pga(sc.combine(records, POOL, recipe), stations)["ln_median"].to_numpy()
        for records in (clean, clean.assign(PGA=clean["PGA"] * np.where(is_outlier, 1 / 40, 1)))
    )
    assert after[0] - before[0] == pytest.approx(-np.log(40), rel=0.15)
    assert np.abs(after - before)[1:].max() < 0.2


def test_fit_is_unchanged_across_the_antimeridian():
    records = plant_terms(simulate_network(centre=(20.0, -40.0)))
    moved = records.assign(**{name: (records[name] + 340) % 360 - 180 for name in ("lon", "hypo_lon")})
    assert moved["lon"].min() < -179 and moved["lon"].max() > 179
    original, translated = (
        predict_nonergodic_pga(sc.combine(table, POOL, PGA), table) for table in (records, moved)
    )
    assert np.abs(original["ln_median"] - translated["ln_median"]).max() < 0.03
    assert compute_rms(translated["site_term"]) > 0.2


def test_terms_are_insensitive_to_ids_row_order_and_thread_count(located_model, located_records):
    renamed = located_records.sample(frac=1, random_state=0)
    renamed = renamed.assign(**{name: renamed[name].str[::-1] for name in ("event_id", "station_id")})
    table = located_records.drop(columns="station_id")
    first, second = (
        predict_nonergodic_pga(model, table)["ln_median"]
        for model in (located_model, sc.combine(renamed, POOL))
    )
    assert np.abs(first - second).max() < 0.01
    assert sc.combine(located_records, POOL, jobs=2).to_json() == located_model.to_json()


@pytest.mark.slow
def test_records_without_coordinates_or_a_station_id_are_used(located_records):
    records = located_records.copy()
    lacks_coordinates = records["station_id"] < "s0010"
    records.loc[lacks_coordinates, ["lon", "lat"]] = np.nan
    records.loc[records["event_id"] < "e0005", ["hypo_lon", "hypo_lat"]] = np.nan
    records.loc[records["station_id"] > "s0069", "station_id"] = None
    model = sc.combine(records, POOL, PGA)
    named = located_records[lacks_coordinates]
    assert np.corrcoef(predict_nonergodic_pga(model, named)["site_term"], named["true_site"])[0, 1] > 0.6
    unnamed = located_records[located_records["station_id"] > "s0069"]
    assert np.corrcoef(predict_nonergodic_pga(model, unnamed)["site_term"], unnamed["true_site"])[0, 1] > 0.6
    assert np.isfinite(sc.validate(records, POOL, PGA).query("method == 'nonergodic'")["mse"]).all()


@pytest.mark.parametrize(("events", "stations"), [(1, 1), (1, 30), (30, 1), (2, 2)])
def test_the_smallest_networks_give_finite_terms(events, stations):
    rng = np.random.default_rng(0)
    table = build_scenarios(
        draw_locations(events, "e", rng),
        draw_locations(stations, "s", rng),
        *np.indices((events, stations)).reshape(2, -1),
    )
    records = plant_terms(table, NO_FIELD)
    predicted = predict_nonergodic_pga(
        sc.combine(records, POOL, PGA.changed(confirm_units=True)), records.drop(columns="station_id")
    )
    assert np.isfinite(predicted.drop_vars("outside_data").to_dataarray()).all()
    assert (predicted["sigma"] > 0.2).all()


def test_prediction_does_not_depend_on_the_other_scenarios(located_model):
    rng = np.random.default_rng(0)
    sources, sites = (draw_locations(4000, kind, rng, centre=(-117.5, 35.7)) for kind in ("ex", "x"))
    table = build_scenarios(sources, sites, np.arange(4000), np.arange(4000))
    together, alone = (
        predict_nonergodic_pga(located_model, table),
        predict_nonergodic_pga(located_model, table[-1:]),
    )
    for name in ("ln_median", "sigma", "sigma_mu"):
        assert together[name][-1].item() == pytest.approx(alone[name].item(), abs=1e-6)


def test_terms_round_trip_through_the_model_file(located_model, located_records, tmp_path):
    located_model.save(tmp_path / "model.json")
    loaded = sc.Composite.load(tmp_path / "model.json")
    assert predict_nonergodic_pga(loaded, located_records).equals(
        predict_nonergodic_pga(located_model, located_records)
    )
    assert loaded.to_json() == located_model.to_json()


@pytest.mark.parametrize("name", COORDINATES)
def test_a_missing_coordinate_is_named(located_model, located_records, name):
    with raises_input_error("missing_column", column=name):
        predict_nonergodic_pga(located_model, located_records.drop(columns=name))


def test_network_above_the_size_limit_is_rejected_with_a_hint(located_records, monkeypatch):
    monkeypatch.setattr(fit, "MAX_SITE_COUNT", 50)
    with raises_input_error("network_too_large", site_count=80, max_site_count=50) as raised:
        sc.combine(located_records, POOL, PGA)
    assert "nonergodic = false" in str(raised.value)

    assert sc.combine(located_records, POOL, PGA.changed(nonergodic=False)).imts == ("PGA",)


@pytest.mark.parametrize("degrees", [0.02, 0.3, 5.0])
def test_the_source_kernels_are_covariances_for_ruptures_of_any_size(degrees):
    rng = np.random.default_rng(0)
    lon, lat = rng.normal(0, degrees, (2, 300))
    depths = rng.uniform(0, 60, 300)
    points = {
        "place": np.c_[to_cartesian(lon, lat), depths],
        "mag": rng.uniform(3, 9.3, 300),
        "hypo_depth": depths,
    }
    kernels = [
        field.first for field in FieldSet.from_priors(PRIORS).repeatable if field.first.axis == "source"
    ]
    for kernel in {replace(kernel, broadens=broadens) for kernel in kernels for broadens in (False, True)}:
        matrix = AxisCorrelations(points, points).compute_dense(kernel)
        assert np.linalg.eigvalsh(matrix.astype(float)).min() > -1e-4
        assert matrix.diagonal() == pytest.approx(compute_variance_fraction(kernel, points), abs=1e-5)


@pytest.mark.slow
def test_nonergodic_phi_does_not_decrease_with_the_ergodic_phi():
    """The ergodic phi decreases with magnitude, but there is no evidence that its aleatory part does."""
    model = sc.combine(sc.read_flatfile("ridgecrest", where="rrup < 200"), POOL[:2], PGA)
    scenarios = SOURCE | {"mag": [4.0, 6.5], "lon": -117.2, "lat": 35.9, "vs30": 400}
    ergodic, predicted = model.predict(scenarios).isel(imt=0), predict_nonergodic_pga(model, scenarios)
    assert ergodic["phi_ss"][1] < 0.85 * ergodic["phi_ss"][0]
    assert predicted["phi"][1] > 0.9 * predicted["phi"][0]
