"""GMPEs that read `is_aftershock` and `crjb`, as some do from OpenQuake 3.27."""

import numpy as np
import pytest

import seismocombo as sc
from seismocombo.candidates import import_hazardlib
from seismocombo.candidates.openquake import relation, wrapping

SCENARIO = {"mag": 6.5, "rjb": [1.0, 30.0], "vs30": 400.0}


@pytest.fixture
def add_aftershock_term(monkeypatch):
    """A function that gives BooreEtAl2014 an aftershock term, until the test ends."""
    gsim_class = import_hazardlib().gsim.base.registry["BooreEtAl2014"]
    compute = gsim_class.compute

    def compute_with_aftershocks(self, ctx, imts, mean, *sigmas):
        compute(self, ctx, imts, mean, *sigmas)
        mean[:, ctx.is_aftershock] -= np.clip(1.5 - ctx.crjb[ctx.is_aftershock] / 10, 0, 1)

    def clear_caches():
        relation._load_gsim.cache_clear()
        wrapping._probe_gsim.cache_clear()

    def add():
        # The engine's development branch lists both among the site parameters.
        parameters = {*gsim_class.REQUIRES_SITES_PARAMETERS, "is_aftershock", "crjb"}
        monkeypatch.setattr(gsim_class, "REQUIRES_SITES_PARAMETERS", parameters)
        monkeypatch.setattr(gsim_class, "compute", compute_with_aftershocks)
        clear_caches()

    yield add
    clear_caches()


def test_a_saved_model_loads_and_predicts_mainshocks(small_model, add_aftershock_term, tmp_path):
    assert "BooreEtAl2014" in [candidate.name for candidate in small_model.pool]
    small_model.save(tmp_path / "model.json")
    expected = small_model.predict(**SCENARIO)
    add_aftershock_term()
    assert sc.Composite.load(tmp_path / "model.json").predict(**SCENARIO).equals(expected)


def test_a_candidate_does_not_require_them_of_records(add_aftershock_term):
    add_aftershock_term()
    [candidate] = sc.load_candidates("BooreEtAl2014")
    assert candidate.requires == {"mag", "rake", "rjb", "vs30"}
