"""`Composite.predict`: its inputs, its outputs and its errors."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from assertions import raises_input_error

import seismocombo as sc
from seismocombo.model import equation


def test_keywords_broadcast_to_the_same_rows_as_a_table(small_model):
    table = pd.DataFrame({"mag": 6.5, "rjb": [100, 1, 10], "vs30": 760}, index=[7, 7, 2])
    predicted = small_model.predict(mag=6.5, rjb=[100, 1, 10], vs30=760)
    xr.testing.assert_identical(predicted, small_model.predict(table))
    assert predicted.ln_median.dims == ("record", "imt")
    assert predicted.ln_median.sel(imt="PGA").argsort().to_numpy().tolist() == [0, 2, 1]


def test_total_variances_are_the_sums_of_their_parts(small_model, small_records):
    predicted = small_model.predict(small_records)
    np.testing.assert_allclose(
        predicted.sigma, np.hypot(predicted.tau, np.hypot(predicted.phi_s2s, predicted.phi_ss))
    )
    np.testing.assert_allclose(
        predicted.sigma_mu, np.hypot(predicted.sigma_mu_parameter, predicted.sigma_mu_structure)
    )


def test_chunks_do_not_change_the_result(small_model, small_records, monkeypatch):
    options = {"station_terms": True, "imts": ["SA(0.5)", "PGA"]}
    expected = small_model.predict(small_records, **options)
    monkeypatch.setattr(equation, "_CHUNK_SIZE", 100)
    monkeypatch.setattr(equation, "_BLOCK_SIZE", 30)
    xr.testing.assert_allclose(small_model.predict(small_records, **options), expected, rtol=1e-12)


def test_a_recorded_station_gets_its_term_and_an_unknown_one_stays_ergodic(small_model):
    terms = small_model.equation.stations
    typical_magnitude = terms.typical_magnitudes[terms.station_ids.index("s007")]
    scenarios = {
        "mag": typical_magnitude,
        "rjb": 90,
        "vs30": 400,
        "station_id": ["s007", "elsewhere", None],
        "imts": "PGA",
    }
    ergodic, specific = (small_model.predict(**scenarios, station_terms=terms) for terms in (False, True))
    xr.testing.assert_identical(specific.isel(record=[1, 2]), ergodic.isel(record=[1, 2]))
    station = small_model.stations.query("station_id == 's007' and imt == 'PGA'").iloc[0]
    ergodic, specific = ergodic.isel(record=0, imt=0), specific.isel(record=0, imt=0)
    assert specific.ln_median == pytest.approx(ergodic.ln_median + station["term"])
    assert specific.sigma == pytest.approx(np.hypot(ergodic.tau, ergodic.phi_ss))
    assert specific.sigma_mu == pytest.approx(np.hypot(ergodic.sigma_mu, station["error"]))


def test_interpolated_period_is_continuous_and_follows_the_candidates(small_model):
    scenario = {"mag": 6, "rjb": 20, "vs30": 400}
    predicted = small_model.predict(
        **scenario, imts=["SA(0.2)", "SA(0.2001)", "SA(0.45)", "SA(0.9999)", "SA(1)"]
    )
    table = predicted.drop_vars("outside_data").isel(record=0).to_dataarray().to_numpy()
    np.testing.assert_allclose(table[:, [1, 3]], table[:, [0, 4]], atol=1e-3)
    candidates = small_model.predict_candidates(**scenario, imts=predicted.imt.to_numpy()).ln_median
    departure = (predicted.ln_median - candidates.mean("candidate")).to_numpy()[0]
    assert departure[2] == pytest.approx(departure[[0, 4]].mean(), abs=0.01)


def test_effective_weights_sum_to_one(small_model):
    np.testing.assert_allclose(
        small_model.effective_weights().groupby(["imt", "distance"])["weight"].sum(), 1
    )


@pytest.mark.parametrize(
    ("keywords", "code", "values"),
    [
        ({"imts": "SA(3.0)"}, "imt_not_covered", {"imt": "SA(3.0)"}),
        ({"magnitude": 6}, "unknown_predictor", {"name": "magnitude"}),
        ({"mag": [5, 6, 7]}, "predictor_length_mismatch", {}),
        ({"vs30": [400, np.nan]}, "blank_value", {"column": "vs30"}),
        ({"rjb": -5}, "out_of_range", {"column": "rjb"}),
        ({"station_terms": True}, "missing_term_column", {"column": "station_id"}),
    ],
)
def test_invalid_scenarios_are_rejected(small_model, keywords, code, values):
    with raises_input_error(code, **values):
        small_model.predict(**{"mag": 6, "rjb": [1, 10], "vs30": 400} | keywords)


def test_an_assumed_side_of_the_fault_is_reported(small_model):
    scenarios = {"mag": 6.5, "rjb": [10, 20], "vs30": 400, "rake": 90}
    assert "2 of 2 scenarios are taken to be on the footwall" in small_model.predict(**scenarios).assumed
    assert not small_model.predict(**scenarios, side="footwall").assumed


def test_html_summary_escapes_candidate_names(small_records):
    @sc.gmpe(name="<b>mine</b>")
    def compute_ln_median(imt, mag, rjb):
        return -4.0 + 0.8 * mag - 1.1 * np.log(rjb + 10)

    page = sc.combine(small_records, ["BooreEtAl2014", compute_ln_median])._repr_html_()
    assert "&lt;b&gt;mine" in page
    assert "450 of 30 earthquakes" in page


@pytest.mark.parametrize("keywords", [{"rjb": 100}, {"vs30": 200}, {"mag": 7}])
def test_keyword_cannot_override_a_table_column(small_model, small_records, keywords):
    with raises_input_error("keyword_overrides_column", name=next(iter(keywords))):
        small_model.predict(small_records, **keywords)


def test_a_row_a_list_of_rows_and_an_added_keyword_are_the_same_scenario(small_model):
    row = {"mag": 6.0, "rjb": 20.0, "vs30": 400.0}
    expected = small_model.predict(**row)
    xr.testing.assert_identical(small_model.predict([row]), expected)
    xr.testing.assert_identical(small_model.predict(pd.Series(row)), expected)
    xr.testing.assert_identical(
        small_model.predict(pd.DataFrame([row]).drop(columns="vs30"), vs30=400), expected
    )


def test_depth_far_from_the_records_is_flagged(small_model):
    flags = small_model.predict(mag=6, rrup=150, vs30=400, hypo_depth=[4, 20, 140]).outside_data
    assert flags.to_numpy().tolist() == [False, False, True]


def test_a_subduction_model_never_assumes_a_crustal_depth(small_records):
    pool, recipe = "AbrahamsonEtAl2015SSlab", sc.Recipe(imts="PGA", adjust=False, confirm_units=True)
    model = sc.combine(small_records.assign(tectonic_region="slab"), pool, recipe)
    scenarios = {"mag": 7, "rjb": [0, 80], "vs30": 760}
    xr.testing.assert_identical(
        model.predict(**scenarios), model.predict(**scenarios, hypo_depth=60, rake=-90)
    )
    with raises_input_error("missing_depths"):
        sc.combine(small_records[["event_id", "mag", "rjb", "vs30", "PGA"]], pool, recipe)
