"""The site study and the risk study, from the records to their figures."""

import numpy as np
import pandas as pd
import pytest
from hazard_jobs import STUDY_DIRECTORY, run_study, snapshot_directory

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("compiled_engine", "blank_report_images")]


def run_read_only_study(name, output_directory, run_cli):
    """Run the worked study `name`, assert that its directory is unchanged, and return stdout."""
    before = snapshot_directory(STUDY_DIRECTORY.with_name(name))
    stdout = run_study(STUDY_DIRECTORY.with_name(name), output_directory, run_cli)
    assert snapshot_directory(STUDY_DIRECTORY.with_name(name)) == before
    return stdout


@pytest.mark.slow
def test_site_study(run_cli, tmp_path):
    site, convolution = tmp_path / "my study" / "site", tmp_path / "my study" / "convolution"
    convolution.mkdir(parents=True)
    for name in ("hazard_disaggregation.csv", "notes.csv"):
        (convolution / name).touch()
    stdout = run_read_only_study("site", site.parent, run_cli)
    assert all(label in stdout for label in ("mean_mag", "modal_epsilon", "Conditional mean spectra"))

    levels = pd.read_csv(site / "comparison.csv", index_col="imt")
    # The site resonates at 0.5 s, which the original GMPEs cannot infer from its Vs30.
    assert levels["ratio"].idxmax() == "SA(0.5)"
    spectra = pd.read_csv(site / "hazard_conditional_spectra.csv").pivot(index="imt", columns="tree")
    for tree in ("composite", "original"):
        ratio = spectra["median", tree] / levels[tree]
        assert ratio["SA(1.0)"] == pytest.approx(1)
        assert ratio.drop("SA(1.0)").between(0.3, 1).all()
    disaggregation = pd.read_csv(site / "hazard_disaggregation.csv")
    assert disaggregation.groupby("tree")["mean_mag"].is_monotonic_increasing.all()
    bins = pd.read_csv(site / "hazard_disaggregation_bins.csv")
    assert bins.groupby(["tree", "imt"])["share"].sum().to_numpy() == pytest.approx(np.ones(10))
    assert {"disaggregation_site1.png", "conditional_spectra_site1.png"} < {
        file.name for file in site.iterdir()
    }

    design = pd.read_csv(site.with_name("design_spectra.csv")).query("period > 0")
    design = design.pivot(index="period", columns=["component", "damping"], values="level")
    assert list(design) == [("RotD100", 0.05), ("RotD100", 0.02), ("vertical", 0.05), ("vertical", 0.02)]
    for component in ("RotD100", "vertical"):
        assert (design[component, 0.02] / design[component, 0.05]).between(1.15, 1.55).all()
    assert (design["vertical", 0.05] / design["RotD100", 0.05]).between(0.15, 1).all()

    assert pd.read_csv(convolution / "comparison.csv")["ratio"].between(0.5, 2).all()
    assert [(convolution / name).exists() for name in ("hazard_disaggregation.csv", "notes.csv")] == [
        False,
        True,
    ]


@pytest.mark.slow
def test_risk_study(run_cli, tmp_path):
    assert "strongest sites" in run_read_only_study("risk", tmp_path, run_cli)
    fields = pd.read_csv(tmp_path / "stations" / "hazard_fields.csv")
    assert list(fields) == ["tree", "lon", "lat", "station", "imt", "median", "sigma", "sigma_mu"]
    recorded = fields.query("lon == -117.7 and lat == 35.6")
    assert recorded["median"].tolist() == pytest.approx([0.33, 0.36] * 2, rel=1e-4)
    assert (recorded["sigma"] < 0.01).all()
    assert (fields.query("not station")["sigma"] > 0.3).all()
    assert (tmp_path / "stations" / "hazard_fields.png").is_file()

    average = pd.read_csv(tmp_path / "average" / "comparison.csv")
    assert set(average["imt"]) == {"SA(1.0)", "AvgSA(1.0)"}
    assert average["ratio"].to_numpy() == pytest.approx(1 / 1.2)
    sigmas = pd.read_csv(tmp_path / "average" / "hazard_fields.csv").groupby("imt")["sigma"].mean()
    assert sigmas["AvgSA(1.0)"] < sigmas["SA(1.0)"]
