"""Basin depths and extra columns reach a candidate identically in the fit, `predict` and the engine."""

import json

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error

import seismocombo as sc
from seismocombo.candidates import deserialize_pool, evaluate_pool, import_hazardlib
from seismocombo.candidates.probing.scenarios import build_scenarios
from seismocombo.core.basin import estimate_z1pt0
from seismocombo.screening.preparation import prepare_study

IMT = "SA(3.0)"
ROW_COUNT = 24
SITES = {
    "region": np.resize([0, 1, 3, 5], ROW_COUNT),
    "slope": np.resize([0.002, 0.03, 0.2], ROW_COUNT),
    "geology": np.resize(["HOLOCENE", "JURASSIC-TRIASSIC", "UNKNOWN", "PALEOZOIC"], ROW_COUNT),
    "xvf": np.linspace(-150, 150, ROW_COUNT),
    "rvolc": np.linspace(0, 40, ROW_COUNT),
    "lon": np.linspace(9, 13, ROW_COUNT),
    "lat": np.linspace(43, 46, ROW_COUNT),
}


def build_records(**columns):
    events = np.arange(ROW_COUNT) // 3
    event_columns = {"event_id": events, "mag": 6 + events / 8, "hypo_depth": 25, "rake": 90, IMT: 0.005}
    sites = {
        "rrup": np.resize([40.0, 90, 160], ROW_COUNT),
        "vs30": np.resize([200.0, 350, 500, 760], ROW_COUNT),
    }
    return sc.read_flatfile(pd.DataFrame(event_columns | sites | columns))


def evaluate_with_openquake(gsim, table):
    """Return the ln medians that `gsim` gives for `table`, using only OpenQuake."""
    maker = import_hazardlib().contexts.ContextMaker("*", [gsim], {"imtls": {IMT: [0.1]}})
    context = maker.new_ctx(len(table))
    for name in gsim.requires():
        context[name] = table[name]
    out = np.zeros((4, 1, len(table)))
    gsim.compute(context, [import_hazardlib().imt.from_string(IMT)], *out)
    return out[0, 0]


def load_exported_gsim(model, directory):
    from seismocombo.exporting.gsim import SeismoComboGMPE

    model.save(directory / "model.json")
    return SeismoComboGMPE(model_file=str(directory / "model.json"))


def fit_unadjusted(table, name):
    return sc.combine(table, name, sc.Recipe(adjust=False, confirm_units=True))


@pytest.mark.parametrize("name", ["ChiouYoungs2014Japan", "KuehnEtAl2020SInterJapan", "SiEtAl2020SInter"])
def test_missing_basin_depth_is_estimated_by_the_candidate(name, tmp_path):
    table = build_records(z1pt0=[300.0] + [np.nan] * (ROW_COUNT - 1))
    study = prepare_study(table, name, confirm_units=True)
    unknown = study.records.assign(z1pt0=[300.0] + [-999.0] * (ROW_COUNT - 1), z2pt5=-999.0)
    gsim = import_hazardlib().valid.gsim(name)
    expected, model = evaluate_with_openquake(gsim, unknown), fit_unadjusted(table, name)
    assert np.abs(expected - evaluate_with_openquake(gsim, study.records)).max() > 0.2
    np.testing.assert_allclose(study.values.ln_median[0, 0], expected)
    without_column = unknown.drop(columns=["z2pt5", "derived"])
    for scenarios in (table, without_column):
        np.testing.assert_allclose(model.predict(scenarios).ln_median[:, 0], expected)
    np.testing.assert_allclose(
        evaluate_with_openquake(load_exported_gsim(model, tmp_path), unknown), expected
    )


def test_stated_basin_depth_is_used():
    table = sc.read_flatfile(build_records().drop(columns=["z1pt0", "derived"]), fill={"z1pt0": 700})
    assert (prepare_study(table, "ChiouYoungs2014Japan").scenarios["z1pt0"] == 700).all()


def test_function_and_spec_without_estimates_basin_get_the_californian_depth():
    @sc.gmpe(imts=IMT)
    def local(mag, rjb, z1pt0):
        return -2 + 1.5 * (mag - 6) - np.log(np.hypot(rjb, 6)) + 0.1 * np.log(z1pt0)

    spec = json.loads(json.dumps(sc.load_candidates("ChiouYoungs2014Japan")[0].to_spec()))
    assert spec.pop("estimates_basin")
    pool, scenarios = (
        (*deserialize_pool([spec]), *sc.load_candidates(local)),
        build_scenarios(7, 30, vs30=[200, 400]),
    )
    unknown, californian = (
        evaluate_pool(pool, {**scenarios, "z1pt0": depth}, [IMT], None).ln_median
        for depth in (np.full(2, -999.0), estimate_z1pt0(scenarios["vs30"]))
    )
    np.testing.assert_array_equal(unknown, californian)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "KothaEtAl2020ESHM20",
        "KothaEtAl2020ESHM20SlopeGeology",
        "ESHM20SInterMidStressMidAtten",
        "ZhaoEtAl2016Asc",
        "LanzanoEtAl2016_RJB(fixed={'bas': 0})",
    ],
)
def test_extra_columns_are_used_when_the_records_carry_them(name, tmp_path):
    table, gsim = build_records(**SITES), name.partition("(")[0]
    study = prepare_study(table, name, convert_components=False, confirm_units=True)
    expected = evaluate_with_openquake(import_hazardlib().valid.gsim(gsim), study.records.assign(bas=0))
    np.testing.assert_allclose(study.values.ln_median[0, 0], expected)
    model = fit_unadjusted(table, name)
    predicted = model.predict(table).ln_median[:, 0]
    assert np.ptp(predicted.to_numpy() - expected) < 1e-9
    np.testing.assert_allclose(
        evaluate_with_openquake(load_exported_gsim(model, tmp_path), study.records), predicted
    )
    assert sc.plot.attenuation(model, table)


@pytest.mark.parametrize("columns", [{}, {"region": "Japan"}])
def test_records_without_eshm20_regions_give_a_model_that_requires_none(columns):
    assert "region" not in fit_unadjusted(build_records(**columns), "KothaEtAl2020ESHM20").equation.requires


def test_scenario_without_a_region_uses_and_reports_the_default():
    model = fit_unadjusted(build_records(**SITES), "KothaEtAl2020ESHM20")
    without_column, stated = (
        model.predict(mag=6, rjb=200, vs30=400, **columns) for columns in ({}, {"region": 0})
    )
    assert without_column.ln_median.item() == stated.ln_median.item()
    assert ("region taken as 0" in without_column.attrs["assumed"], stated.attrs["assumed"]) == (True, "")
    with raises_input_error("invalid_extra_predictor", column="region", value=7):
        model.predict(mag=6, rjb=200, vs30=400, region=7)


def test_missing_or_invalid_extra_column_is_rejected(tmp_path):
    name = "KothaEtAl2020ESHM20SlopeGeology"
    with raises_input_error("missing_predictor", column="geology") as raised:
        prepare_study(build_records(slope=0.1), name)
    assert "--fill geology" in str(raised.value)
    with raises_input_error("invalid_extra_predictor", column="geology", value="alluvium"):
        prepare_study(build_records(slope=0.1, geology="alluvium"), name)
    model = fit_unadjusted(build_records(**SITES), name)
    with raises_input_error("missing_column", column="slope"):
        model.predict(mag=6, rjb=20, vs30=400, geology="Holocene")
    with raises_input_error("unstated_predictor", column="geology") as raised:
        sc.export(model, tmp_path / "tables", to="csv")
    assert "--state geology" in str(raised.value)
    sc.export(model, tmp_path / "tables", to="csv", stated={"slope": 0.1, "geology": "Holocene"})
    row = pd.read_csv(tmp_path / "tables/ground_motion.csv").iloc[[1234]]
    assert np.exp(model.predict(row).ln_median.item()) == pytest.approx(row["median"].item(), rel=1e-4)


def test_function_receives_extra_columns_but_keeps_its_default_arguments():
    @sc.gmpe(imts=IMT)
    def local(mag, rjb, geology, slope=1.0):
        return -2 + 1.5 * (mag - 6) - slope * np.log(np.hypot(rjb, 6)) + (geology == "HOLOCENE")

    study = prepare_study(build_records(**SITES), local)
    expected = local(*(study.records[name] for name in ("mag", "rjb", "geology")))
    np.testing.assert_allclose(study.values.ln_median[0, 0], expected.to_numpy(float))
