"""A composite that takes extra site columns, under the real engine."""

import numpy as np
import pandas as pd
import pytest
from hazard_jobs import write_job

import seismocombo as sc

GMPE = "KothaEtAl2020ESHM20SlopeGeology"


@pytest.mark.slow
@pytest.mark.usefixtures("compiled_engine")
def test_a_site_model_gives_the_composite_what_it_gives_the_candidate(small_records, run_cli, tmp_path):
    records = small_records.assign(region=2, slope=0.05, geology="Holocene")
    sc.combine(records, GMPE, sc.Recipe(adjust=False)).save(tmp_path / "model.json")
    parameters = {"gsim_logic_tree_file": None, "sites": None, "gsim": GMPE, "site_model_file": "sites.csv"}
    job = write_job(tmp_path / "job", sources=["areaSource"], **parameters)
    (job.parent / "sites.csv").write_text(
        "lon,lat,vs30,region,slope,geology\n-117.67,35.62,400,3,0.2,PALEOZOIC\n-117.37,35.76,400,5,0.01,HOLOCENE\n"
    )
    code, _, stderr = run_cli("hazard", tmp_path / "model.json", job, "-o", tmp_path / "out")
    assert code == 0, stderr
    curves = pd.read_csv(tmp_path / "out/hazard_curves.csv").query("imt == 'PGA'").set_index("tree")["poe"]
    np.testing.assert_allclose(curves["composite"], curves["original"], rtol=1e-3)
