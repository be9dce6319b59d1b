"""Figures drawn from result tables: rankings, residuals, held-out scores and hazard."""

import io

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from simulated_records import POOL, compute_ln_medians, simulate_records

import seismocombo as sc


def get_row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("score", ["llh", "edr"])
def test_the_ranking_has_the_best_at_the_top(small_records, score, find_artist):
    table = sc.assess(small_records, POOL, ["PGA", "SA(1.0)"])
    ax = sc.plot.ranking(table, imt="SA(1)", score=score)
    ordered = table.query("imt == 'SA(1.0)'").sort_values(score)
    assert ax.yaxis_inverted()
    assert get_row_labels(ax) == ordered["candidate"].tolist()
    np.testing.assert_allclose(find_artist(ax, "scores").get_xdata(), ordered[score])


def test_localised_error_shows_a_planted_change_of_candidate(find_artist):
    pair = ["BooreEtAl2014", "CauzziEtAl2014"]
    records = simulate_records(
        lambda table, imt: np.where(table["rrup"] < 30, *compute_ln_medians(pair, table, imt)),
        tau=0.01,
        phi_s2s=0.01,
        phi_ss=0.01,
    )
    ax = sc.plot.localised_error(sc.localised_errors(records, pair, "PGA"))
    best = {distance: get_row_labels(ax)[int(row)] for distance, row in find_artist(ax, "best").get_xydata()}
    assert {name for distance, name in best.items() if distance < 15} == {pair[0]}
    assert {name for distance, name in best.items() if distance > 60} == {pair[1]}


def test_residual_panels_have_one_point_per_event_record_or_station(small_records, small_model, find_artist):
    table = sc.residuals(small_records, small_model)
    axes = sc.plot.residuals(table, imt="SA(1.0)")
    rows = table[table["imt"] == "SA(1.0)"]
    expected = {
        (0, 0): rows.drop_duplicates("event_id")[["mag", "event_term"]],
        (0, 2): rows.assign(within=rows["total"] - rows["bias"] - rows["event_term"])[["rrup", "within"]],
        (1, 0): rows.drop_duplicates("station_id")[["vs30", "station_term"]],
    }
    for panel_index, points in expected.items():
        actual = find_artist(axes[panel_index], "points").get_xydata()
        np.testing.assert_allclose(np.sort(actual, axis=0), np.sort(points.to_numpy(), axis=0), atol=1e-9)


def test_the_bin_means_show_a_planted_trend(find_artist):
    name = "BooreEtAl2014"
    records = simulate_records(
        lambda table, imt: compute_ln_medians([name], table, imt)[0] + 0.3 * np.log(table["rrup"]),
        tau=0.02,
        phi_s2s=0.02,
        phi_ss=0.02,
    )
    ax = sc.plot.residual_trend(sc.residuals(records, [name], "PGA"), against="rrup", term="total")
    x, means = find_artist(ax, "Mean ± s.d.").get_data()
    assert np.polyfit(np.log(x), means, 1)[0] == pytest.approx(0.3, abs=0.02)


def test_extreme_baseline_does_not_widen_the_held_out_axis(find_artist):
    ratios = {"regression": 80.0, "composite": 0.9, "best_single": 1.0}
    scores = pd.DataFrame({"imt": "all", "method": list(ratios), "mse_ratio": list(ratios.values())})
    ax = sc.plot.held_out(scores.assign(ratio_low=np.nan, ratio_high=np.nan))
    assert get_row_labels(ax) == ["Composite", "Best single candidate", "Plain regression"]
    assert [text.get_text() for text in ax.texts] == ["0.900", "1.000", "80.000"]
    assert ax.get_xlim()[1] < 2


def build_hazard_table():
    """Build curves of poe = 0.5 (level / median)^-2, whose median depends on the tree and the fractile."""
    index = pd.MultiIndex.from_product(
        [["composite", "original"], ["SA(1.0)", "PGA"], [np.nan, 0.05, 0.95], np.geomspace(0.1, 3, 8)],
        names=["tree", "imt", "fractile", "level"],
    )
    table = index.to_frame(index=False).assign(lon=13.4, lat=42.3)
    median = 0.02 * (0.5 + table["fractile"].fillna(0.5)) * np.where(table["tree"] == "original", 2, 1)
    return table.assign(poe=np.where(table["level"] < 2.9, 0.5 * (table["level"] / median) ** -2, 0.0))


def test_hazard_curves_show_the_means_and_the_fractiles(find_artist):
    table = build_hazard_table()
    table.attrs["investigation_time"] = 50.0
    pga, other = sc.plot.hazard_curves(table.sample(frac=1, random_state=0))
    levels, poes = find_artist(pga, "original").get_data()
    np.testing.assert_allclose(poes[:-1], 0.5 * (levels[:-1] / 0.04) ** -2)
    assert np.isnan(poes[-1])
    assert (pga.get_xlabel(), other.get_xlabel()) == ("PGA (g)", "SA(1.0) (g)")
    assert "50 years" in pga.get_ylabel()
    assert find_artist(pga, "Composite, 5-95%").get_paths()[0].vertices[:, 1].max() == pytest.approx(
        0.5 * 0.29**2
    )


def test_hazard_curves_need_no_fractiles_and_no_hazard():
    means = build_hazard_table().query("fractile.isna() and imt == 'PGA'").drop(columns="fractile")
    assert len(sc.plot.hazard_curves(means).lines) == 2
    sc.plot.hazard_curves(means.assign(poe=0.0)).figure.savefig(io.BytesIO())
    with raises_input_error("multiple_sites"):
        sc.plot.hazard_curves(pd.concat([means, means.assign(lon=14.0)]))


def test_uniform_hazard_spectra_put_pga_at_the_left(find_artist):
    table = pd.DataFrame(
        {
            "tree": "composite",
            "poe": 0.1,
            "return_period": 474.6,
            "period": [1.0, 0.0, 0.2],
            "level": [0.2, 0.3, 0.7],
        }
    )
    ax = sc.plot.hazard_spectra(table)
    assert find_artist(ax, "composite").get_ydata().tolist() == [0.3, 0.7, 0.2]
    assert ax.get_xticklabels()[0].get_text() == "PGA"
    assert ax.get_title("left") == "Probability 0.1 (475 years)"
