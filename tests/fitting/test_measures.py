"""Fits of the optional measures, of vertical motion and of V/H."""

import numpy as np
import pytest
from assertions import find_history, raises_input_error
from simulated_measures import OPTIONAL_IMTS, SPECTRUM, compute_true_median, fit_measures, simulate_measures

import seismocombo as sc
from seismocombo.candidates.pools import load_bundled_pools
from seismocombo.core.imts import get_imt_type
from seismocombo.model.recipe import Recipe
from seismocombo.screening.outlier_screening import screen_records
from seismocombo.screening.preparation import prepare_study
from seismocombo.screening.tectonic_subsets import split_by_setting

CASES = [*(("RotD50", imt) for imt in OPTIONAL_IMTS), ("vertical", "PGA"), ("V/H", "SA(1.0)")]


@pytest.fixture(scope="module")
def table():
    return simulate_measures()


@pytest.mark.slow
@pytest.mark.parametrize(("component", "imt"), CASES)
def test_median_sigma_and_site_terms_are_recovered(component, imt):
    records, model = fit_measures(component)
    scale = get_imt_type(imt, component).sigma_scale
    ergodic = model.predict(records, imts=imt).isel(imt=0)
    located = model.predict(records, imts=imt, nonergodic=True).isel(imt=0)
    assert model.component == component
    error = ergodic["ln_median"] - compute_true_median(records, imt, component)
    assert np.sqrt(np.mean(error**2)) < 0.25 * scale
    assert ergodic["sigma"].mean() == pytest.approx(np.sqrt(0.3**2 + 2 * 0.4**2) * scale, rel=0.15)
    # The planted part that does not repeat.
    assert located["sigma"].mean() == pytest.approx(0.5 * scale, rel=0.15)
    assert np.corrcoef(located["site_term"], records[f"site {imt}"])[0, 1] > 0.8


@pytest.mark.slow
def test_each_optional_measure_takes_its_own_pool():
    model = fit_measures()[1]
    for imt, name in {"CAV": "cav", "IA": "arias", "RSD575": "duration", "PGD": "displacement"}.items():
        names = {candidate.name for candidate in model.pool if candidate.supports(imt)}
        assert names and names <= set(load_bundled_pools()[name].members)
    spectral_names = {candidate.name for candidate in model.pool if candidate.supports("PGA")}
    assert spectral_names <= set(load_bundled_pools()["active-crust"].members)


@pytest.mark.slow
@pytest.mark.parametrize("imts", [SPECTRUM, ("RSD595",), ("IA",)])
def test_other_measures_in_a_build_hardly_change_a_fit(imts):
    records, together = fit_measures()
    alone = sc.combine(records, None, sc.Recipe(imts=imts))
    expected, actual = (model.predict(records, imts=imts, nonergodic=True) for model in (alone, together))
    assert np.sqrt(np.mean((actual["ln_median"] - expected["ln_median"]) ** 2)) < 0.03
    np.testing.assert_allclose(actual["sigma"], expected["sigma"], rtol=0.04)


@pytest.mark.slow
def test_duration_grows_with_distance_where_amplitudes_decay():
    medians = fit_measures()[1].predict(mag=5.5, rjb=np.geomspace(10, 400, 30), vs30=500)["ln_median"]
    steps = medians.diff("record")
    assert (steps.sel(imt=["RSD575", "RSD595"]) > 0).all()
    assert (steps.sel(imt=["CAV", "IA", "PGD"]) < 0).all()


def test_a_study_that_names_no_measures_lists_the_optional_ones(table):
    study = prepare_study(table, "CampbellBozorgnia2014")
    assert study.imts == SPECTRUM
    assert find_history(study.records, "optional_imts_not_fitted", imts=", ".join(OPTIONAL_IMTS))


def test_a_pool_or_a_table_of_one_optional_measure_selects_it(table):
    assert prepare_study(table, "cav").imts == ("CAV",)
    assert prepare_study(table.drop(columns=[*SPECTRUM, *OPTIONAL_IMTS[1:]])).imts == ("CAV",)


@pytest.mark.parametrize(
    ("imt", "factor", "unit"), [("CAV", 9.81, "m/s"), ("IA", 100, "cm/s"), ("PGD", 0.01, "m")]
)
def test_a_wrong_unit_is_refused_only_if_the_measure_is_requested(table, imt, factor, unit):
    wrong = table.assign(**{imt: table[imt] * factor})
    assert len(prepare_study(wrong, "BooreEtAl2014").records) == len(table)
    with raises_input_error("implausible_units", imt=imt) as raised:
        prepare_study(wrong, imts=imt)
    assert str(raised.value.values["cause"]) == unit
    corrected = prepare_study(sc.read_flatfile(wrong, units={imt: unit}), imts=imt)
    np.testing.assert_allclose(corrected.records[imt], table[imt], rtol=1e-3)


def test_an_impossible_column_is_refused_even_if_units_are_confirmed(table):
    with raises_input_error("wrong_unit", column="CAV"):
        prepare_study(table.assign(CAV=table["CAV"] * 981), imts="CAV", confirm_units=True)


def test_amplitudes_are_refused_as_ratios(table):
    with raises_input_error("implausible_ratio", imt="PGA"):
        prepare_study(sc.read_flatfile(table, component="V/H"), imts="PGA")


@pytest.mark.parametrize(
    ("component", "candidate"),
    [("RotD50", "StewartEtAl2016"), ("vertical", "BooreEtAl2014"), ("V/H", "StewartEtAl2016")],
)
def test_a_candidate_of_another_motion_is_refused(table, component, candidate):
    with raises_input_error("vertical_candidate", candidate=candidate):
        sc.assess(sc.read_flatfile(table, component=component), candidate, convert_components=False)


@pytest.mark.parametrize(
    ("region", "component", "imt"),
    [
        ("stable", "RotD50", "IA"),
        ("interface", "RotD50", "CAV"),
        ("interface", "vertical", "PGA"),
        ("crust", "vertical", "CAV"),
    ],
)
def test_a_measure_without_candidates_is_refused(table, region, component, imt):
    with raises_input_error("no_default_pool", imt=imt):
        prepare_study(sc.read_flatfile(table.assign(tectonic_region=region), component=component), imts=imt)


def test_a_gain_error_is_found_in_arias_intensity_by_its_square(table):
    is_wrong = table["station_id"] == table["station_id"].mode()[0]
    study = prepare_study(
        table.assign(IA=table["IA"].mask(is_wrong, table["IA"] * 9.81**2 / np.exp(table["site IA"]))),
        imts="IA",
    )
    [(_, station_id, reason)] = screen_records(study, Recipe()).set_aside.to_numpy()
    assert station_id == table["station_id"].mode()[0] and "between g and m/s2" in reason


def test_a_wrong_duration_leaves_the_spectrum_of_its_record(table):
    wrong = table.assign(RSD595=table["RSD595"].mask(table.index == 7, table["RSD595"] / 40))
    study = prepare_study(wrong, ["BooreEtAl2014", "AfshariStewart2016"], ["PGA", "RSD595"])
    assert np.argwhere(~screen_records(study, Recipe(adjust=False)).study.recorded).tolist() == [[1, 7]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("component", "label"), [("vertical", "PGA, vertical (g)"), ("V/H", "PGA, V/H (ratio)")]
)
def test_figures_and_predictions_name_the_component(component, label):
    model = fit_measures(component)[1]
    with sc.plot.off_screen():
        assert (
            sc.plot.attenuation(model).get_ylabel() == sc.plot.attenuation(model.pool).get_ylabel() == label
        )
        assert component in sc.plot.pool_ratio(model).get_title("left")
    assert model.predict(mag=6, rjb=10, vs30=400).attrs["component"] == component


def test_each_setting_lists_the_optional_measures(table):
    regions = np.where(table["event_id"].factorize()[0] % 2, "crust", "interface")
    for subset in split_by_setting(sc.read_flatfile(table.assign(tectonic_region=regions)), None):
        assert find_history(subset.records, "optional_imts_not_fitted", imts=", ".join(OPTIONAL_IMTS))
