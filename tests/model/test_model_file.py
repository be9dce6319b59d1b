"""Saving and loading model files of every released format."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from assertions import raises_input_error
from simulated_records import POOL

import seismocombo as sc
from seismocombo.candidates import import_hazardlib
from seismocombo.core.priors import PRIORS
from seismocombo.model.file import codecs, document

SAVED_DIRECTORY = Path(__file__).parent / "saved"


@pytest.mark.parametrize("method", ["default", "published"])
def test_saved_model_round_trips(small_records, tmp_path, method):
    model = sc.combine(small_records, POOL, sc.Recipe(method=method, imts="PGA", seed=3))
    model.save(tmp_path / "model.json")
    loaded = sc.Composite.load(tmp_path / "model.json")
    xr.testing.assert_allclose(
        *(composite.predict(small_records, station_terms=True) for composite in (loaded, model)), rtol=1e-12
    )
    assert loaded.recipe == model.recipe
    assert loaded.to_json() == model.to_json()
    pd.testing.assert_frame_equal(loaded.memberships, model.memberships, atol=1e-9)


def test_file_is_deterministic_and_its_hash_depends_on_the_records(small_records, small_model):
    assert sc.combine(small_records, POOL).to_json() == small_model.to_json()
    changed = small_records.assign(PGA=small_records["PGA"].mask(small_records.index == 0, 0.01))
    assert (
        sc.combine(changed, POOL).provenance["records"]["sha256"]
        != small_model.provenance["records"]["sha256"]
    )


@pytest.mark.parametrize("path", sorted(SAVED_DIRECTORY.glob("**/*.json")), ids=lambda path: path.stem)
def test_every_released_format_loads_resaves_and_reproduces_predictions(path, tmp_path):
    expected = pd.read_csv(path.with_suffix(".expected.csv"))
    saved, loaded = json.loads(path.read_text()), sc.Composite.load(path)
    loaded.save(tmp_path / "again.json")
    resaved = json.loads((tmp_path / "again.json").read_text())
    assert resaved["format_version"] == document.FORMAT_VERSION
    for key in ("recipe", "provenance"):
        assert resaved[key] == saved[key]
    assert resaved["tables"].items() >= saved["tables"].items()
    assert [spec["name"] for spec in resaved["candidates"]] == [spec["name"] for spec in saved["candidates"]]
    for model in (loaded, sc.Composite.load(tmp_path / "again.json")):
        assert model.recipe.method == saved["recipe"]["method"]
        for station_terms, rows in expected.groupby("station_terms"):
            predicted = model.predict(
                SAVED_DIRECTORY / "scenarios.csv", imts=rows["imt"].unique(), station_terms=station_terms
            )
            # Between fitted periods, terms have since become a conditional mean with its variance.
            is_compared = rows["imt"].isin(model.imts).to_numpy() | (not station_terms)
            for name, values in predicted.to_dataframe()[is_compared].items():
                np.testing.assert_allclose(
                    values.astype(float), rows[name][is_compared].astype(float), rtol=0, atol=1e-6
                )


@pytest.mark.parametrize("name", ["format-2-nonergodic", "format-2-shared", "format-3"])
def test_saved_nonergodic_terms_reproduce_predictions(name):
    expected = pd.read_csv(SAVED_DIRECTORY / f"{name}.terms.csv")
    model, outputs = sc.Composite.load(SAVED_DIRECTORY / f"{name}.json"), expected.columns[8:]
    for imt, rows in expected[expected["imt"].isin(model.imts)].groupby("imt"):
        predicted = model.predict(rows.drop(columns=["imt", *outputs]), imts=imt, nonergodic=True).isel(imt=0)
        for name in outputs:
            # The kernels are in single precision, whose last digit differs between processors.
            np.testing.assert_allclose(predicted[name], rows[name], rtol=0, atol=1e-5)


def test_format_1_reproduces_predictions_with_derived_predictors():
    expected = pd.read_csv(SAVED_DIRECTORY / "format-1.csv")
    model = sc.Composite.load(SAVED_DIRECTORY / "format-1.json")
    for imt, rows in expected[expected["imt"].isin(model.imts)].groupby("imt"):
        predicted = model.predict(
            rows[["mag", "rjb", "vs30", "station_id"]], imts=imt, station_terms=True
        ).isel(imt=0)
        np.testing.assert_allclose(np.exp(predicted.ln_median), rows["median"], rtol=1e-6)
        for name in ("sigma", "tau", "phi", "sigma_mu"):
            np.testing.assert_allclose(predicted[name], rows[name], rtol=1e-6)
    assert min(len(model.choice), len(model.memberships), len(model.measures), len(model.validation)) > 0


def write_modified_model(model, modify, path):
    """Write `model` to `path` after `modify` edits its JSON, with a valid checksum."""
    content = json.loads(model.to_json())
    modify(content)
    path.write_text(json.dumps(content | {"checksum": document._compute_checksum(content)}))
    return path


def test_priors_are_saved(small_model):
    assert json.loads(small_model.to_json())["priors"] == json.loads(json.dumps(asdict(PRIORS)))


def test_removed_options_are_preserved_and_do_not_prevent_loading(small_model, tmp_path):
    def add_removed_options(content):
        content["recipe"] |= {"seed": 5, "retired": 1, "noise": "cauchy"}
        content["recipe"]["choice"] |= {"retired": True, "far_factor": 4.0}

    model = sc.Composite.load(write_modified_model(small_model, add_removed_options, tmp_path / "model.json"))
    assert model.recipe.model_dump() == sc.Recipe(seed=5, choice={"far_factor": 4.0}).model_dump()
    assert json.loads(model.to_json())["recipe"]["noise"] == "cauchy"


def test_unknown_term_tag_is_reported(small_model, tmp_path):
    path = write_modified_model(
        small_model,
        lambda content: content["equation"]["terms"].append({"tag": "basin"}),
        tmp_path / "m.json",
    )
    with raises_input_error("unknown_term_tag", tag="basin"):
        sc.Composite.load(path)


@pytest.mark.parametrize("shape", [[10**6, 10**6], [3], [-1]])
def test_array_with_wrong_shape_is_rejected(small_model, tmp_path, shape):
    path = write_modified_model(
        small_model,
        lambda content: content["equation"]["median"]["anchor"].update(shape=shape),
        tmp_path / "m",
    )
    with raises_input_error("model_schema_mismatch"):
        sc.Composite.load(path)


def test_absent_key_takes_its_default():
    codec = codecs.create_record_codec(complex, real=codecs.NUMBER, imag=codecs.NUMBER.with_default(2.0))
    assert codec.decode({"real": 1}) == 1 + 2j
    assert codec.decode(codec.encode(1 + 3j)) == 1 + 3j
    with pytest.raises(KeyError):
        codec.decode({"imag": 1})


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([[0.5, np.nan], [2, -np.inf]], "float32"), ([0.1, 1e300], "float64"), (np.zeros((2, 0)), "float32")],
)
def test_arrays_use_the_narrowest_lossless_dtype(values, dtype):
    stored = codecs.ARRAY.encode(np.array(values).T)
    assert stored["dtype"] == dtype
    np.testing.assert_array_equal(codecs.ARRAY.decode(stored), np.array(values).T, strict=True)


def create_key_editor(**replacements):
    return lambda text: json.dumps(json.loads(text) | replacements)


@pytest.mark.parametrize(
    ("damage", "code", "values"),
    [
        (lambda text: text[: len(text) // 2], "model_invalid_json", {}),
        (lambda text: text.replace("RotD50", "RotD100"), "model_checksum_mismatch", {}),
        (lambda text: "", "model_invalid_json", {}),
        (lambda text: "[]", "not_a_model_file", {}),
        (create_key_editor(equation=None), "model_checksum_mismatch", {}),
        (create_key_editor(format_version=99), "unsupported_model_format", {"version": 99}),
    ],
)
def test_damaged_file_is_rejected(small_model, tmp_path, damage, code, values):
    path = tmp_path / "model.json"
    path.write_text(damage(small_model.to_json()))
    with raises_input_error(code, path=str(path), **values):
        sc.Composite.load(path)


def test_resaving_preserves_every_key_of_the_equation():
    path = SAVED_DIRECTORY / "format-2-shared.json"
    saved, resaved = json.loads(path.read_text()), json.loads(sc.Composite.load(path).to_json())
    assert list(resaved) == list(saved)
    assert set(list_key_paths(resaved["equation"])) >= set(list_key_paths(saved["equation"]))


def list_key_paths(value, prefix=""):
    """Yield the path of every key nested in the JSON `value`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{prefix}/{key}"
            yield from list_key_paths(item, f"{prefix}/{key}")
    elif isinstance(value, list):
        for item in value:
            yield from list_key_paths(item, prefix)


def test_file_loads_with_other_line_endings_and_indentation(small_model, tmp_path):
    text = json.dumps(json.loads(small_model.to_json()), indent=4).replace("\n", "\r\n")
    (tmp_path / "model.json").write_bytes(text.encode("utf-8-sig"))
    assert sc.Composite.load(tmp_path / "model.json").to_json() == small_model.to_json()


def test_candidate_drift_is_detected(small_model, tmp_path, monkeypatch):
    small_model.save(tmp_path / "model.json")
    gmpe = import_hazardlib().gsim.registry["CauzziEtAl2014"]
    compute = gmpe.compute

    def compute_with_offset(self, ctx, imts, mean, *sigmas):
        compute(self, ctx, imts, mean, *sigmas)
        mean += 0.05

    monkeypatch.setattr(gmpe, "compute", compute_with_offset)
    with raises_input_error("candidate_drift", candidates="CauzziEtAl2014"):
        sc.Composite.load(tmp_path / "model.json")
