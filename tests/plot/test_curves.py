"""Curves against distance, magnitude, Vs30 and period show what `predict` gives."""

import io
import subprocess
import sys

import numpy as np
import pytest
from assertions import raises_input_error
from matplotlib.figure import Figure
from simulated_records import POOL, compute_ln_medians, simulate_records

import seismocombo as sc
from seismocombo.plot.style import MAX_NAMED_CANDIDATES, get_line_style

SCENARIO = {"vs30": 400.0, "rake": 0.0, "hypo_depth": 10.0}


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def get_median_curve(ax):
    """Return the composite's curve on `ax`, with its solid and dashed parts joined."""
    parts = [line for line in ax.lines if line.get_gid() in ("median", "beyond")]
    return parts[0].get_xdata(), np.fmax.reduce([part.get_ydata() for part in parts])


def get_band_limits(collection, x):
    corners = collection.get_paths()[0].vertices
    return np.array([[limit(corners[corners[:, 0] == value, 1]) for value in x] for limit in (min, max)])


def test_attenuation_draws_what_predict_gives(small_model, find_artist):
    ax = sc.plot.attenuation(small_model, imt="sa(1)", mag=6.0, vs30=400)
    x, median = get_median_curve(ax)
    predicted = small_model.predict(mag=6.0, rjb=x, imts="SA(1.0)", **SCENARIO).isel(imt=0)
    np.testing.assert_allclose(np.log(median), predicted["ln_median"])
    for name in ("sigma", "sigma_mu"):
        np.testing.assert_allclose(
            np.log(get_band_limits(find_artist(ax, name), x) / median), [-predicted[name], predicted[name]]
        )
    candidates = small_model.predict_candidates(mag=6.0, rjb=x, imts="SA(1.0)", **SCENARIO)["ln_median"]
    for name in POOL:
        np.testing.assert_allclose(
            np.log(find_artist(ax, name).get_ydata()), candidates.sel(candidate=name)[:, 0]
        )
    assert (ax.get_xscale(), ax.get_yscale(), ax.get_ylabel()) == ("log", "log", "SA(1.0) (g)")
    assert "M 6, Vs30 400 m/s" in ax.get_title("left")


def test_the_curve_is_dashed_beyond_the_records(small_model, find_artist):
    ax = sc.plot.magnitude_scaling(small_model, rjb=30, vs30=400)
    low, high = small_model.equation.support.get_range("mag")
    mags, solid = find_artist(ax, "median").get_data()
    assert low <= mags[np.isfinite(solid)].min() < mags[np.isfinite(solid)].max() <= high
    assert np.isfinite(find_artist(ax, "beyond").get_ydata()[mags > high]).all()


@pytest.mark.parametrize(
    ("figure", "x_predictor"),
    [(sc.plot.attenuation, "rjb"), (sc.plot.magnitude_scaling, "mag"), (sc.plot.vs30_scaling, "vs30")],
)
def test_adjusted_records_keep_their_ratio_to_the_model(figure, x_predictor, find_artist):
    name = "BooreEtAl2014"
    records = simulate_records(
        lambda table, imt: compute_ln_medians([name], table, imt)[0] + np.log(2), tau=0, phi_s2s=0, phi_ss=0
    )
    ax = figure(
        [name],
        records,
        **{key: value for key, value in {"mag": 6, "vs30": 760}.items() if key != x_predictor},
    )
    (x, y), (curve_x, curve) = find_artist(ax, "records").get_data(), find_artist(ax, name).get_data()
    assert len(x) > 10
    assert set(x) <= set(records[x_predictor])
    np.testing.assert_allclose(np.log(y) - np.interp(np.log(x), np.log(curve_x), np.log(curve)), np.log(2))
    assert any(f"{len(x)} records" in text and "adjusted" in text for text in get_legend_labels(ax))


def test_unadjusted_records_are_drawn_and_labelled_as_recorded(small_records, find_artist):
    ax = sc.plot.attenuation(POOL, small_records, mag=6, vs30=450, adjust=False)
    expected = small_records.query("5.75 <= mag <= 6.25 and 300 <= vs30 <= 675")
    np.testing.assert_allclose(find_artist(ax, "records").get_ydata(), expected["PGA"])
    assert f"{len(expected)} records, M 5.75-6.25, Vs30 300-675 m/s,\nas recorded" in get_legend_labels(ax)


def test_legend_reports_a_scenario_without_records(small_model, small_records):
    assert "No records at M 8-9" in get_legend_labels(
        sc.plot.attenuation(small_model, small_records, mag=8.5)
    )
    assert "No records at M 5.5-6.5" in get_legend_labels(
        sc.plot.attenuation(small_model, small_records, mag=6, imt="SA(0.5)")
    )


def test_records_of_another_component_are_named(small_model, small_records):
    ax = sc.plot.attenuation(small_model, small_records.assign(component="larger"), mag=6)
    assert any("(larger)" in text for text in get_legend_labels(ax))


def test_rhypo_axis_keeps_the_scenario_consistent(small_model):
    x, median = get_median_curve(sc.plot.attenuation(small_model, mag=5, distance="rhypo", vs30=400))
    assert x.min() >= 10
    predicted = small_model.predict(mag=5, rhypo=x, imts="PGA", **SCENARIO)
    np.testing.assert_allclose(np.log(median), predicted["ln_median"][:, 0], atol=1e-3)


def test_spectra_and_sigma_draw_what_predict_gives(small_model, find_artist):
    standard_periods = [0.2, 0.25, 0.3, 0.4, 0.5, 0.75, 1.0]
    scenario = {"mag": 6.0, "rrup": 30.0, **SCENARIO}
    predicted = small_model.predict(imts=[f"SA({period})" for period in standard_periods], **scenario).isel(
        record=0
    )
    periods, median = get_median_curve(sc.plot.spectra(small_model, **scenario))
    assert list(periods) == standard_periods
    np.testing.assert_allclose(np.log(median), predicted["ln_median"])
    ax = sc.plot.sigma(small_model, **scenario)
    for name in ("sigma", "tau", "phi", "phi_s2s", "phi_ss"):
        np.testing.assert_allclose(find_artist(ax, name).get_ydata(), predicted[name])


def test_a_candidate_stops_where_its_periods_end(find_artist):
    ax = sc.plot.spectra(["BooreEtAl2014", "AkkarEtAlRjb2014"])
    periods, values = find_artist(ax, "AkkarEtAlRjb2014").get_data()
    assert periods[np.isfinite(values)].max() == 4.0 < periods.max()


def test_a_trellis_has_a_panel_for_each_measure_and_magnitude(small_model, small_records):
    axes = sc.plot.trellis(small_model, small_records, imts=["PGA", "SA(1.0)"], mags=[5, 6, 7], vs30=400)
    assert axes.shape == (2, 3)
    assert axes[1, 2].get_title("left") == "SA(1.0), M 7"
    single = sc.plot.attenuation(small_model, small_records, imt="SA(1.0)", mag=7, vs30=400)
    np.testing.assert_allclose(get_median_curve(axes[1, 2]), get_median_curve(single))


def test_subduction_candidates_get_a_subduction_scenario():
    assert (
        sc.plot.attenuation("subduction-inslab").get_title("left")
        == "M 7, Vs30 760 m/s, rake -90°, depth 60 km"
    )


def test_the_users_axes_are_used(small_model):
    figure = Figure()
    ax, *others = figure.subplots(1, 3)
    assert sc.plot.attenuation(small_model, ax=ax) is ax
    assert list(sc.plot.trellis(small_model, imts="PGA", mags=[5, 6], ax=others).flat) == others
    assert len(figure.axes) == 3


def test_names_are_escaped(find_artist):
    @sc.gmpe(imts=["PGA"], name=r"_cost $\nonsense{$")
    def local_relation(imt, mag, rjb):
        return mag - 6.3 - np.log(rjb + 6)

    ax = sc.plot.attenuation([local_relation])
    ax.figure.savefig(io.BytesIO())
    assert get_legend_labels(ax) == [r" _cost \$\nonsense{\$"]


def test_every_named_candidate_has_its_own_line():
    assert MAX_NAMED_CANDIDATES >= 20
    assert len({str(get_line_style(index)) for index in range(MAX_NAMED_CANDIDATES)}) == MAX_NAMED_CANDIDATES


@pytest.mark.parametrize(
    ("draw", "code", "expected_values"),
    [
        (
            lambda model: sc.plot.attenuation(model, vs3=400),
            "unknown_predictor",
            {"suggestion": " Did you mean vs30?"},
        ),
        (lambda model: sc.plot.attenuation(model, mag=[5, 6]), "scenario_not_scalar", {}),
        (lambda model: sc.plot.attenuation(model, rrup=10), "axis_predictor_fixed", {"predictor": "rrup"}),
        (lambda model: sc.plot.attenuation(model, distance="far"), "unknown_distance_metric", {}),
        (lambda model: sc.plot.attenuation(model, imt="SA(3.0)"), "imt_not_covered", {"imt": "SA(3.0)"}),
        (lambda model: sc.plot.attenuation(model, vs30=-1), "out_of_range", {"column": "vs30"}),
        (lambda model: sc.plot.attenuation(model, mag="big"), "not_a_number", {"header": "mag"}),
        (lambda model: sc.plot.attenuation(model, candidates="pink"), "unknown_candidate_style", {}),
        (
            lambda model: sc.plot.trellis(model, ax=Figure().subplots()),
            "wrong_axes_count",
            {"rows": 3, "columns": 4},
        ),
        (lambda model: sc.plot.regimes(POOL), "composite_required", {}),
        (lambda model: sc.plot.ranking(model), "table_required", {"source": "sc.assess"}),
        (lambda model: sc.plot.held_out(model), "empty_table", {"source": "sc.validate"}),
    ],
)
def test_invalid_input_is_rejected(small_model, draw, code, expected_values):
    with raises_input_error(code, **expected_values):
        draw(small_model)


@pytest.mark.slow
def test_matplotlib_backend_and_rcparams_are_unchanged(small_model, tmp_path):
    small_model.save(tmp_path / "model.json")
    script = """
import sys, matplotlib
matplotlib.use("pdf")
before = dict(matplotlib.rcParams)
import seismocombo as sc
model = sc.Composite.load("model.json")
sc.write_report(model, "report.html")
from matplotlib import pyplot
assert not pyplot.get_fignums()
assert sc.plot.attenuation(model).figure is pyplot.gcf()
assert matplotlib.get_backend() == "pdf" and dict(matplotlib.rcParams) == before
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_axes_of_a_small_earthquake_model_span_its_range():
    table = simulate_records(magnitudes=(0.0, 3.0), distances=(1.0, 20.0), imts=[])
    table = table[["event_id", "station_id", "mag", "rjb", "vs30"]].assign(hypo_depth=3.0)
    pool = ["Atkinson2015", "Atkinson2015AltDistSat"]
    scatter = np.random.default_rng(0).normal(0, 0.5, len(table))
    records = table.assign(PGA=np.exp(compute_ln_medians(pool, table, "PGA")[0] + scatter))
    model = sc.combine(records, pool, sc.Recipe(magnitudes=(0, 4), distances=(0, 30)))
    ax = sc.plot.attenuation(model, mag=1)
    assert ax.get_title("left") == "M 1, Vs30 760 m/s, rake 0°, depth 3 km"
    assert ax.get_xlim()[1] < 35
    assert sc.plot.pool_ratio(model).get_ylim() == (0, 4)
    assert [float(ax.yaxis.get_major_formatter()(value)) for value in (2e-6, 1.5e-5)] == [2e-6, 1.5e-5]
