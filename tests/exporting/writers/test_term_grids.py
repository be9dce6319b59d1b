"""The non-ergodic terms as grids for GridAdjustedGMPE."""

import h3
import h5py
import numpy as np
import pandas as pd
import pytest
from engine_calls import evaluate_in_engine

import seismocombo as sc

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def grid_directory(located_model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("grids")
    return sc.export(located_model, directory, "table", nonergodic=True, branches=1, distance="rjb")


@pytest.fixture(scope="module")
def scenarios(located_records):
    columns = located_records[["hypo_lon", "hypo_lat", "lon", "lat", "rjb"]]
    return columns.iloc[::10].assign(mag=6.5, vs30=760.0, rake=0.0, hypo_depth=10.0)


def test_the_finest_site_cells_hold_the_stations_terms(located_model, grid_directory, scenarios):
    expected = located_model.predict(scenarios, imts="PGA", nonergodic=True)["site_term"].to_numpy().ravel()
    with h5py.File(next(grid_directory.glob("grids-*.hdf5"))) as file:
        terms = pd.Series(file["site/PGA/site"][:], file["site/PGA/cell_id"][:].astype(str))
    cells = [h3.latlng_to_cell(site.lat, site.lon, 10) for site in scenarios.itertuples()]
    assert np.std(terms[cells].to_numpy() - expected) < 0.3 * expected.std()
    assert "M 6.5 at stations" in (grid_directory / "README.txt").read_text()


def test_the_engine_reproduces_most_of_the_terms(
    located_model, grid_directory, scenarios, registered_hazardlib, read_tree
):
    if "GridAdjustedGMPE" not in registered_hazardlib.gsim.base.registry:
        pytest.skip("GridAdjustedGMPE needs OpenQuake 3.26")
    [branch] = read_tree(grid_directory).branches
    ln_median, sigma = evaluate_in_engine([branch.gsim], scenarios, ["SA(1.0)"])[:2, 0, 0]
    ergodic, exact = (
        located_model.predict(scenarios, imts="SA(1.0)", nonergodic=flag).squeeze() for flag in (False, True)
    )
    errors = [
        float(((values - exact["ln_median"]) ** 2).mean() ** 0.5)
        for values in (ln_median, ergodic["ln_median"])
    ]
    assert errors[0] < 0.5 * errors[1]
    assert sigma == pytest.approx(np.hypot(exact["sigma"], exact["sigma_mu"]).to_numpy(), rel=0.15)
