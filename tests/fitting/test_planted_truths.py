"""The default recipe on simulated records whose truth is known."""

import numpy as np
import pytest
from simulated_records import POOL, build_mixture_truth, compute_ln_medians, simulate_records

import seismocombo as sc


@pytest.fixture(scope="module")
def unseen():
    return simulate_records(events=100, per_event=3, imts=(), magnitudes=(4.7, 7.0), seed=99)


def predict_ln_pga(model, table):
    return model.predict(table).ln_median.sel(imt="PGA").to_numpy()


def compute_rms(values):
    return np.sqrt(np.mean(values**2))


def simulate_low_noise_records(truth, **overrides):
    """Simulate PGA about `truth` with small standard deviations, which `overrides` may replace."""
    noise = {"tau": 0.1, "phi_s2s": 0.1, "phi_ss": 0.2}
    return simulate_records(truth, events=60, per_event=30, stations=300, imts=["PGA"], **noise | overrides)


def build_two_regime_truth(distance):
    """Return a truth that changes from one candidate to another at an Rrup of `distance` km."""

    def compute_truth(table, imt):
        near, far = compute_ln_medians(["ZhaoEtAl2006Asc", "ChiouYoungs2014"], table, imt)
        return np.where(table["rrup"] < distance, near, far)

    return compute_truth


def test_a_mixture_is_recovered_with_its_weights_in_one_regime(unseen):
    weights = {"AkkarEtAlRjb2014": 0.7, "ZhaoEtAl2006Asc": 0.3}
    model = sc.combine(simulate_low_noise_records(build_mixture_truth(weights)), POOL)
    truth = build_mixture_truth(weights)(unseen, "PGA")
    assert compute_rms(compute_ln_medians(POOL, unseen, "PGA").mean(axis=0) - truth) > 0.13
    assert compute_rms(predict_ln_pga(model, unseen) - truth) < 0.05
    actual = model.effective_weights([30]).set_index("candidate")["weight"]
    np.testing.assert_allclose(actual, [weights.get(name, 0) for name in POOL], atol=0.15)
    assert model.regimes.empty


# Within 23 km, Zhao's and Cauzzi's models are confounded in the weights, so the median identifies the truth.
@pytest.mark.parametrize(
    ("distance", "top_candidates"),
    [(23.0, {"ZhaoEtAl2006Asc", "CauzziEtAl2014"}), (60.0, {"ZhaoEtAl2006Asc"})],
)
def test_a_change_of_candidate_is_found_where_it_was_planted(unseen, distance, top_candidates):
    records, truth = (
        simulate_low_noise_records(build_two_regime_truth(distance)),
        build_two_regime_truth(distance)(unseen, "PGA"),
    )
    model, single = (sc.combine(records, POOL, sc.Recipe(max_regimes=max_regimes)) for max_regimes in (3, 1))
    assert model.regimes["boundary"].tolist() == pytest.approx([distance], rel=0.15)
    assert compute_rms(predict_ln_pga(model, unseen) - truth) < 0.8 * compute_rms(
        predict_ln_pga(single, unseen) - truth
    )
    weights = model.effective_weights([distance / 3, distance * 3])
    near, far = (part.set_index("candidate")["weight"] for _, part in weights.groupby("distance"))
    assert far.idxmax() == "ChiouYoungs2014"
    assert set(near.nlargest(len(top_candidates)).index) == top_candidates
    assert near["ZhaoEtAl2006Asc"] > 0.4
    inside = unseen[unseen["rrup"] < distance]
    gaps = [
        compute_rms(predict_ln_pga(model, inside) - ln_median)
        for ln_median in compute_ln_medians(POOL, inside, "PGA")
    ]
    assert POOL[np.argmin(gaps)] == "ZhaoEtAl2006Asc"


@pytest.mark.parametrize("planted", [(0.45, 0.3, 0.4), (0.25, 0.5, 0.6)])
def test_tau_and_both_parts_of_phi_are_recovered(unseen, planted):
    parts = dict(zip(("tau", "phi_s2s", "phi_ss"), planted, strict=True))
    records = simulate_records(events=250, per_event=25, stations=400, imts=["PGA"], **parts)
    model = sc.combine(records, POOL)
    predicted = model.predict(unseen)
    # About two standard errors of tau, from 250 earthquakes.
    for name, value in parts.items():
        assert model.measures[name].item() == pytest.approx(value, abs=0.04)
        assert predicted[name].mean().item() == pytest.approx(value, abs=0.04)


def test_tau_is_recovered_when_the_candidate_has_zero_tau():
    # Boore and others (1997) have a tau of zero at 0.1 s.
    records = simulate_records(
        events=150, imts=["SA(0.1)"], magnitudes=(5.5, 7.5), distances=(2, 60), tau=0.4
    )
    model = sc.combine(records, "BooreEtAl1997GeometricMean")
    assert model.predict(records).tau.mean().item() == pytest.approx(0.4, abs=0.06)


def test_sigma_is_recovered_from_one_record_per_event():
    records = simulate_records(events=600, per_event=1, imts=["PGA"], tau=0.45, phi_s2s=0.0, phi_ss=0.7)
    model = sc.combine(records.drop(columns="station_id"), POOL)
    predicted = model.predict(records, station_terms=True)
    assert model.stations.empty
    assert predicted.sigma.mean().item() == pytest.approx(np.hypot(0.45, 0.7), abs=0.04)


def test_one_record_per_event_with_large_station_terms_gives_both_parts_of_phi():
    noise = {"tau": 0.1, "phi_s2s": 0.6, "phi_ss": 0.15}
    records = simulate_records(events=400, per_event=1, stations=25, imts=["PGA"], **noise)
    predicted = sc.combine(records, POOL).predict(records)
    assert (predicted.phi_ss > 0).all()
    assert (predicted.phi_s2s > predicted.phi_ss).all()


@pytest.mark.slow
def test_ica_differs_from_pca_through_its_memberships_alone(unseen):
    records = simulate_low_noise_records(build_mixture_truth({"ZhaoEtAl2006Asc": 1.0}), tau=0.3, phi_ss=0.5)

    def compute_max_difference(fuzzy):
        recipes = (sc.Recipe(decomposition=kind, fuzzy=fuzzy) for kind in ("ica", "pca"))
        ica, pca = (predict_ln_pga(sc.combine(records, POOL, recipe), unseen) for recipe in recipes)
        return np.abs(ica - pca).max()

    assert compute_max_difference(fuzzy=False) < 1e-6
    assert compute_max_difference(fuzzy=True) > 1e-3


def test_station_terms_are_recovered_within_their_errors():
    records = simulate_records(events=60, per_event=25, imts=["PGA"], phi_s2s=0.0)
    terms = records["station_id"].drop_duplicates().to_frame().set_index("station_id")
    terms["planted"] = np.random.default_rng(1).normal(0, 0.4, len(terms))
    records["PGA"] *= np.exp(terms["planted"][records["station_id"]].to_numpy())
    actual = sc.combine(records, POOL).stations.join(terms, on="station_id")
    assert actual["term"].corr(actual["planted"]) > 0.9
    assert 0.6 < ((actual["term"] - actual["planted"]) / actual["error"]).std() < 1.5


def test_records_off_by_a_factor_of_20_are_listed_and_have_little_influence():
    records = simulate_records(events=50, per_event=20, imts=["PGA"])
    corrupted_rows = np.random.default_rng(2).choice(len(records), len(records) // 20, replace=False)
    corrupted = records.copy()
    corrupted.loc[corrupted_rows, "PGA"] *= 20
    clean_model, model = sc.combine(records, POOL), sc.combine(corrupted, POOL)
    assert np.abs(predict_ln_pga(model, records) - predict_ln_pga(clean_model, records)).mean() < 0.1
    assert model.predict(records).sigma.mean().item() == pytest.approx(
        clean_model.predict(records).sigma.mean().item(), rel=0.05
    )
    # `read_flatfile` has dropped the values above the physical limit.
    possible = corrupted_rows[corrupted["PGA"][corrupted_rows] < 5]
    assert np.isin(possible, model.outliers.query("set_aside")["record"]).mean() > 0.9
    assert len(model.outliers) < 1.2 * len(corrupted_rows)


def test_heavy_tails_short_of_gross_errors_are_found_in_the_noise_shape():
    records = simulate_records(events=50, per_event=30, imts=["PGA"], phi_ss=0.0)
    records["PGA"] *= np.exp(np.random.default_rng(4).laplace(0, 0.25, len(records)))
    assert sc.combine(records, POOL).measures["noise_shape"].item() < 1.4


@pytest.mark.slow
def test_90_percent_interval_of_sigma_mu_has_nominal_coverage(unseen):
    covered = []
    for seed in range(25):
        rng = np.random.default_rng([seed, 1])
        average, offset = (
            build_mixture_truth(dict(zip(POOL, rng.dirichlet(np.ones(5)), strict=True))),
            rng.normal(0, 0.3),
        )
        records = simulate_records(average, events=40, per_event=20, stations=200, imts=["PGA"], seed=seed)
        predicted = sc.combine(records.assign(PGA=records["PGA"] * np.exp(offset)), POOL).predict(unseen)
        error = predicted.ln_median[:, 0] - average(unseen, "PGA") - offset
        covered.append(np.mean(np.abs(error) < 1.645 * predicted.sigma_mu[:, 0]))
    assert 0.85 < np.mean(covered) < 0.95


def test_the_order_of_rows_does_not_matter(small_records, small_model, unseen):
    shuffled = sc.combine(small_records.sample(frac=1, random_state=0), POOL)
    np.testing.assert_allclose(
        predict_ln_pga(shuffled, unseen), predict_ln_pga(small_model, unseen), atol=1e-6
    )


@pytest.mark.slow
def test_sigma_mu_has_nominal_coverage_with_many_events_at_few_stations(unseen):
    truth, covered = build_mixture_truth({"BooreEtAl2014": 0.6, "AkkarEtAlRjb2014": 0.4}), []
    for seed in range(20):
        records = simulate_records(truth, events=120, stations=25, imts=["PGA"], phi_s2s=0.4, seed=seed)
        predicted = sc.combine(records, POOL).predict(unseen)
        error = predicted.ln_median[:, 0] - truth(unseen, "PGA")
        covered.append(np.mean(np.abs(error) < 1.645 * predicted.sigma_mu[:, 0]))
    assert 0.85 < np.mean(covered) < 0.95


@pytest.mark.slow
def test_real_fit_is_insensitive_to_gross_errors(shared):
    records = sc.read_flatfile(shared / "benchmark" / "italy.csv.gz")
    corrupted_rows = np.random.default_rng(3).random(len(records)) < 0.05
    corrupted = records.assign(PGA=records["PGA"].mask(corrupted_rows, records["PGA"] * 20))
    clean, perturbed = (
        predict_ln_pga(sc.combine(table, "active-crust"), records) for table in (records, corrupted)
    )
    assert np.abs(perturbed - clean).mean() < 0.1


def test_station_terms_do_not_absorb_the_common_offset():
    records = simulate_records(events=60, per_event=25, imts=["PGA"])
    model = sc.combine(records.assign(PGA=records["PGA"] * 2), POOL, sc.Recipe(adjust=False))
    assert model.measures["offset"].item() > 0.5
    assert abs(model.stations["term"].mean()) < 0.02
