"""The term protocol, tested with a term that the package does not define."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from simulated_records import POOL

import seismocombo as sc
from seismocombo.candidates import import_hazardlib
from seismocombo.model.file import codecs, schema
from seismocombo.model.scenarios import prepare_scenario_arrays
from seismocombo.model.terms.protocol import TermEffect
from seismocombo.screening.preparation import prepare_study

COORDINATES = {"hypo_lon": 13.0, "hypo_lat": 42.0, "lon": [13.1, 13.4], "lat": 42.2}


@dataclass(frozen=True)
class EastwardTerm:
    """Motion increases east of the epicentre, which explains 36% of the single-station variance."""

    tag: ClassVar[str] = "eastward"
    requires: ClassVar[frozenset[str]] = frozenset({"hypo_lon", "lon"})
    output_names: ClassVar[tuple[str, ...]] = ()
    slope: float

    def compute_effect(self, scenarios, imt_indices, outputs):
        mean = np.tile(self.slope * (scenarios["lon"] - scenarios["hypo_lon"]), (len(imt_indices), 1))
        return TermEffect(mean, np.full_like(mean, 0.04), {"phi_ss": 0.36 * outputs["phi_ss"] ** 2})


@pytest.fixture
def model_file(small_model, tmp_path, monkeypatch):
    monkeypatch.setitem(
        schema.TERMS, EastwardTerm.tag, codecs.create_record_codec(EastwardTerm, slope=codecs.NUMBER)
    )
    equation = replace(small_model.equation, terms=(*small_model.equation.terms, EastwardTerm(0.5)))
    replace(small_model, equation=equation).save(tmp_path / "model.json")
    return tmp_path / "model.json"


def build_scenarios(equation):
    table = pd.DataFrame({"mag": 6.0, "rjb": 20.0, "vs30": 500.0, **COORDINATES})
    return prepare_scenario_arrays(table, equation.list_required_columns([EastwardTerm.tag]), None)[0]


def test_saved_term_shifts_the_median_and_repartitions_variance(model_file):
    equation = sc.Composite.load(model_file).equation
    scenarios, imts = build_scenarios(equation), ["PGA", "SA(0.2)"]
    before, after = (equation.evaluate(scenarios, imts, tags) for tags in ([], [EastwardTerm.tag]))
    np.testing.assert_allclose(after["ln_median"] - before["ln_median"], [[0.05, 0.2]] * 2)
    np.testing.assert_allclose(after["sigma"] ** 2, before["sigma"] ** 2 - 0.36 * before["phi_ss"] ** 2)
    np.testing.assert_allclose(after["sigma_mu"][0] ** 2, before["sigma_mu"][0] ** 2 + 0.04)


def test_gmpe_class_requires_the_columns_of_a_term(model_file):
    imt_module = import_hazardlib().imt
    from seismocombo.exporting.gsim import SeismoComboGMPE

    ergodic, with_term = (
        SeismoComboGMPE(model_file=str(model_file), terms=tags) for tags in ([], ["eastward"])
    )
    assert {"lon"} == with_term.REQUIRES_SITES_PARAMETERS - ergodic.REQUIRES_SITES_PARAMETERS
    assert {"hypo_lon"} == with_term.REQUIRES_RUPTURE_PARAMETERS - ergodic.REQUIRES_RUPTURE_PARAMETERS
    equation = sc.Composite.load(model_file).equation
    scenarios, outputs = build_scenarios(equation), np.zeros((4, 1, 2))
    with_term.compute(pd.DataFrame(scenarios).to_records(index=False), [imt_module.PGA()], *outputs)
    np.testing.assert_allclose(outputs[0], equation.evaluate(scenarios, ["PGA"], ["eastward"])["ln_median"])
    with raises_input_error("missing_term", tag="basin"):
        SeismoComboGMPE(model_file=str(model_file), terms=["basin"])


def test_coordinates_and_times_do_not_change_ergodic_predictions(small_model):
    expected = small_model.predict(mag=6, rjb=[20, 20], repi=25, vs30=500)
    assert small_model.predict(
        mag=6, rjb=20, repi=25, vs30=500, event_time="2020-01-01", **COORDINATES
    ).equals(expected)


@pytest.mark.slow
@pytest.mark.parametrize("column", ["hypo_lon", "hypo_lat", "lon", "lat", "event_time"])
def test_coordinates_and_times_propagate_to_study_hash_and_residuals(small_records, column):
    site_latitudes = 42.0 + small_records["repi"] / 111.2
    records = small_records.assign(
        hypo_lon=13.0, hypo_lat=42.0, lon=13.0, lat=site_latitudes, event_time="1970-01-03"
    )
    perturbed = records.assign(**{column: "1970-01-13" if column == "event_time" else records[column] + 1e-3})
    before, after = (prepare_study(table, POOL, "PGA").scenarios[column] for table in (records, perturbed))
    np.testing.assert_allclose(after - before, 10 if column == "event_time" else 1e-3)
    models = [sc.combine(table, POOL, sc.Recipe(imts="PGA", adjust=False)) for table in (records, perturbed)]
    assert len({model.provenance["records"]["sha256"] for model in models}) == 2
    assert sc.residuals(records, models[0])[column].notna().all()
