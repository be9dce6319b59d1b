"""The worked study of induced earthquakes, on the real engine."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from assertions import find_history
from hazard_jobs import run_study
from scipy.stats import norm
from simulated_records import simulate_small_earthquakes

import seismocombo as sc


@pytest.mark.slow
@pytest.mark.usefixtures("compiled_engine")
def test_induced_study_runs_from_records_to_hazard_curves(run_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run_study(Path(__file__).parents[3] / "cli" / "induced", tmp_path, run_cli)
    model = sc.Composite.load(tmp_path / "model.json")
    assert model.equation.magnitude_range == (0, 5)
    assert model.set_aside.empty

    mag = np.arange(0.0, 4.6, 0.5)
    median = model.predict(mag=mag, rhypo=4.0, hypo_depth=3.0, vs30=500.0).ln_median.sel(imt="PGA").to_numpy()
    planted = -11.1 + 3.75 * mag - 0.25 * mag**2 - 1.6 * np.log(4.0) - 0.5 * np.log(500 / 760)
    np.testing.assert_allclose(median[mag < 2.7], planted[mag < 2.7], atol=0.25)
    assert np.diff(median).min() > 0.6

    # The reference treats the sources as one point under the well, and the branches as one normal variable.
    curves = pd.read_csv(tmp_path / "hazard" / "hazard_curves.csv")
    far_site = curves.query("tree == 'composite' and imt == 'PGA' and lon > 20.05 and 0.01 < poe < 0.9")
    edges = np.arange(0.5, 4.51, 0.25)
    rates = -np.diff(10 ** (2.8 - 1.2 * edges))
    predicted = model.predict(mag=edges[:-1] + 0.125, repi=7.17, hypo_depth=3.0, vs30=500.0).sel(imt="PGA")
    total_sigma = np.hypot(predicted.sigma, predicted.sigma_mu).to_numpy()
    exceedance_probabilities = norm.sf(
        np.log(far_site[["level"]].to_numpy()), predicted.ln_median.to_numpy(), total_sigma
    )
    assert len(far_site) > 3
    np.testing.assert_allclose(far_site["poe"], 1 - np.exp(-exceedance_probabilities @ rates), rtol=0.06)
    # Without the earthquakes that unpatched `oq` drops, the lowest level would be exceeded far less often.
    rates_under_oq = rates * (edges[:-1] >= 2.5)
    assert 1 - np.exp(-exceedance_probabilities[0] @ rates_under_oq) < 0.8 * far_site["poe"].iloc[0]


def test_exported_table_uses_the_depth_of_the_records(tmp_path):
    records = simulate_small_earthquakes()
    model = sc.combine(records, "induced", sc.Recipe(imts=["PGA"], adjust=False))
    depth = re.search(
        r"hypo_depth\s=\s([\d.]+)", (sc.export(model, tmp_path, "csv") / "README.txt").read_text()
    )
    assert records["hypo_depth"].min() <= float(depth[1]) <= records["hypo_depth"].max() < 5


def test_default_pool_on_small_earthquakes_suggests_the_induced_pool():
    model = sc.combine(simulate_small_earthquakes(), recipe=sc.Recipe(imts=["PGA"], adjust=False))
    [event] = find_history(model.provenance["records"]["history"], "small_magnitudes_for_pool")
    assert "-c induced" in event["detail"]
