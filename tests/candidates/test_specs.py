"""Specs in a model file are data: they rebuild the same pool, and cannot refer to files or code."""

import json

import numpy as np
import pytest
from assertions import raises_input_error

from seismocombo.candidates import deserialize_pool, evaluate_pool, import_hazardlib, load_candidates
from seismocombo.candidates.openquake.arguments import UnsafeArgumentError
from seismocombo.candidates.probing.scenarios import build_mixed_scenarios


def build_specs(**changes):
    return [load_candidates("BooreEtAl2014")[0].to_spec() | changes]


def test_specs_round_trip():
    pool = load_candidates("thesis-1997", "KothaEtAl2020ESHM20", "Boore2015NGAEastA04")
    restored = deserialize_pool(
        json.loads(json.dumps([candidate.to_spec() for candidate in pool], allow_nan=False))
    )
    assert restored == pool
    first, second = (
        evaluate_pool(version, build_mixed_scenarios(), ["PGA", "SA(0.7)"], "RotD50")
        for version in (pool, restored)
    )
    np.testing.assert_array_equal(first.ln_median, second.ln_median)


@pytest.mark.parametrize(
    "changes",
    [{"kind": "pickle"}, {"gsim": "Nobody1900"}, {"batch": 3}, {"requires": ["x"]}, {"period_range": [1]}],
)
def test_damaged_spec_is_an_input_error(changes):
    with raises_input_error("damaged_candidate_spec"):
        deserialize_pool(build_specs(**changes))


@pytest.mark.parametrize(
    ("gsim", "arguments"),
    [
        ("GMPETable", {"gmpe_table": "local.hdf5"}),
        ("ChiouYoungs2014", {"delta_gamma_tab": "local.hdf5"}),
        ("ZhaoEtAl2016Asc", {"volc_arc_file": {"name": "a", "text": "{}"}}),
        ("ModifiableGMPE", {"gmpe": {"GMPETable": {"gmpe_table": "local.hdf5"}}}),
        ("NRCan15SiteTerm", {"gmpe_name": '[GMPETable]\ngmpe_table="local.hdf5"'}),
        ("CanadaSHM6_StableCrust_AA13", {"submodel": "../local"}),
    ],
)
def test_spec_cannot_name_a_file(gsim, arguments, tmp_path, monkeypatch):
    (tmp_path / "local.hdf5").touch()
    monkeypatch.chdir(tmp_path)
    with raises_input_error("damaged_candidate_spec") as raised:
        deserialize_pool(build_specs(gsim=gsim, arguments=arguments))
    assert isinstance(raised.value.__cause__, UnsafeArgumentError)


def test_spec_cannot_instantiate_a_class_outside_openquake(monkeypatch):
    calls = []
    monkeypatch.setitem(import_hazardlib().gsim.registry, "Outsider", lambda **_: calls.append(1))
    for gsim, arguments in (("Outsider", {}), ("ModifiableGMPE", {"gmpe": {"Outsider": {}}})):
        with raises_input_error("damaged_candidate_spec") as raised:
            deserialize_pool(build_specs(gsim=gsim, arguments=arguments))
        assert "Outsider" in raised.value.values["cause"]
    assert not calls


def test_spec_keeps_the_keys_of_saved_files():
    [spec] = build_specs()
    assert (spec["peaks"], spec["least_distance"]) == (["PGA", "PGV"], 0.0)
