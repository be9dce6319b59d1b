"""Figures of a composite's structure, model space and support show the model's values."""

import io
from dataclasses import replace

import numpy as np
import pytest
from assertions import raises_input_error
from scipy.spatial.distance import pdist
from simulated_records import POOL, compute_ln_medians, simulate_records

import seismocombo as sc
from seismocombo.plot.plot_data import PlotData
from seismocombo.plot.pool_ratio import PoolRatio

SCENARIO = {"vs30": 760.0, "rake": 0.0, "hypo_depth": 10.0}


@pytest.fixture(scope="module")
def two_regimes():
    def compute_truth(table, imt):
        return compute_ln_medians(["BooreEtAl2014"], table, imt)[0] + np.where(table["rrup"] < 23, 0.8, 0.0)

    records = simulate_records(compute_truth, events=60, imts=["PGA"], tau=0.05, phi_s2s=0.05, phi_ss=0.1)
    model = sc.combine(records, POOL, sc.Recipe(method="published", max_regimes=2))
    assert len(model.regimes) == 1
    return model


def test_local_models_mix_to_the_composite_under_the_memberships(two_regimes, find_artist):
    ax = sc.plot.local_models(two_regimes, mag=6)
    x, mixture = find_artist(ax, "mixture").get_data()
    local = np.log([find_artist(ax, f"local {regime}").get_ydata() for regime in (1, 2)])
    memberships = two_regimes.equation.median.layout.regimes.compute_memberships(x)
    np.testing.assert_allclose(np.sum(memberships * local, axis=0), np.log(mixture))
    assert np.interp(23, x, local[0] - local[1]) > 0.4


def test_the_regimes_cross_at_their_boundary(two_regimes):
    near, far = sc.plot.regimes(two_regimes).lines
    boundary = two_regimes.regimes["boundary"].item()
    np.testing.assert_allclose(near.get_ydata() + far.get_ydata(), 1)
    assert np.interp(boundary, *near.get_data()) == pytest.approx(0.5, abs=0.02)
    assert near.get_label() == f"within {boundary:.0f} km"


def test_memberships_and_components_match_the_model(small_model):
    heights = [bar.get_height() for bar in sc.plot.memberships(small_model, imt="SA(1.0)").patches]
    rows = small_model.memberships.query("imt == 'SA(1.0)'").sort_values(["regime", "component"])
    np.testing.assert_allclose(heights, rows["membership"])
    x, first = sc.plot.components(small_model, imt="SA(1.0)", mag=6).lines[0].get_data()
    np.testing.assert_allclose(first, small_model.components(imt="SA(1.0)", mag=6, rjb=x, **SCENARIO)[:, 0])


def test_each_row_of_weights_matches_its_label(small_model):
    ax = sc.plot.weights(small_model, imt="PGA")
    distances = [float(label.get_text()) for label in ax.get_xticklabels()]
    weights = small_model.effective_weights(distances).query("imt == 'PGA'").groupby("candidate")["weight"]
    for label, row in zip(ax.get_yticklabels(), ax.collections[0].get_array(), strict=True):
        np.testing.assert_allclose(row, weights.get_group(label.get_text()))
    by_period = sc.plot.weights(small_model, against="period")
    assert tuple(label.get_text() for label in by_period.get_xticklabels()) == small_model.imts


def test_model_space_preserves_planted_shifts_with_the_stronger_to_the_right(find_artist):
    def build_shifted_relation(shift):
        return sc.gmpe(imts=["PGA"], name=f"up {shift}")(
            lambda imt, mag, rjb: shift + mag - 6.3 - np.log(rjb + 6)
        )

    x, y = find_artist(
        sc.plot.model_space([build_shifted_relation(shift) for shift in (0.5, 0.0, 0.2)]), "candidates"
    ).get_data()
    np.testing.assert_allclose(x - x[1], [0.5, 0.0, 0.2], atol=1e-6)
    np.testing.assert_allclose(y, 0, atol=1e-6)


def test_branches_are_offset_from_the_composite_by_multiples_of_sigma_mu(small_model, find_artist):
    ax = sc.plot.model_space(small_model, mag=6)
    branches = find_artist(ax, "branches").get_xydata()
    sigma_mu = small_model.predict(mag=6, rjb=np.geomspace(1, 200, 12), imts="PGA", **SCENARIO)["sigma_mu"]
    # The projection to two dimensions distorts distances slightly.
    np.testing.assert_allclose(
        pdist(branches), 1.645 * float(np.sqrt((sigma_mu**2).mean())) * np.array([1, 2, 1]), rtol=0.15
    )
    assert branches[0, 0] < branches[1, 0] == 0 < branches[2, 0]


def test_the_uncertainty_map_spans_the_models_sigma_mu(small_model):
    contours = sc.plot.uncertainty_map(small_model, vs30=400).collections[0]
    inside_data, outside_data = (
        small_model.predict(mag=[6, 8.5], rjb=30, vs30=400, imts="PGA")["sigma_mu"].to_numpy().ravel()
    )
    assert contours.zmin <= inside_data < outside_data <= contours.zmax


def test_coverage_counts_the_usable_records(small_records, find_artist):
    records = small_records.assign(PGA=small_records["PGA"].where(small_records["mag"] > 6))
    usable = records.dropna(subset="PGA")
    ax = sc.plot.coverage(records, imt="PGA")
    np.testing.assert_allclose(find_artist(ax, "records").get_xydata(), usable[["rrup", "mag"]])
    assert (
        ax.get_title("left")
        == f"{len(usable)} records of {usable['event_id'].nunique()} earthquakes with PGA"
    )


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_divergent_model_is_drawn_with_finite_limits(two_regimes):
    median = replace(two_regimes.equation.median, coefficients=1e4 * two_regimes.equation.median.coefficients)
    divergent_model = replace(two_regimes, equation=replace(two_regimes.equation, median=median))
    for figure in (sc.plot.attenuation, sc.plot.local_models):
        ax = figure(divergent_model)
        ax.figure.savefig(io.BytesIO())
        assert np.isfinite(np.log(ax.get_ylim())).all()


def test_pool_ratio_matches_the_predictions(small_model):
    scenario = {"mag": 6.0, "rjb": [3.0, 80.0], "vs30": 400.0, "rake": 0.0, "hypo_depth": 10.0}
    ratios = PoolRatio.from_scenario(PlotData.from_model(small_model), ["PGA"], scenario)
    ln_median = small_model.predict(imts="PGA", **scenario)["ln_median"].to_numpy()[:, 0]
    candidate_ln_medians = small_model.predict_candidates(imts="PGA", **scenario)["ln_median"].to_numpy()[
        :, 0
    ]
    np.testing.assert_allclose(
        ratios.ln_ratio[0], ln_median - candidate_ln_medians @ small_model.equation.median.prior_weights[0]
    )
    with raises_input_error("imt_not_fitted", imt="SA(0.5)"):
        sc.plot.pool_ratio(small_model, imt="SA(0.5)")
