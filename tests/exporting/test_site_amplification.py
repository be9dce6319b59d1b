"""The user's own amplification of an unrecorded site."""

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from engine_calls import IMTS, OUTPUT_NAMES, evaluate_in_engine
from hazard_scenarios import draw_scenarios

import seismocombo as sc
from seismocombo.model.amplification_reader import read_amplification

SITE = pd.DataFrame(
    {
        "period": [1.0, 0, 0.2],
        "amplification": [3.0, 1.5, 2.0],
        "sigma_ln": [0.3, 0.1, 0.2],
        "reference_vs30": 800,
    }
)
CLEAN = "imt,amplification,sigma_ln,reference_vs30\nPGA,1.5,0.1,800\nSA(0.2),2,0.2,800\n"


def test_the_factor_scales_the_reference_and_its_error_replaces_site_to_site_scatter(small_model):
    scenario = {"mag": [5.5, 7.5], "rjb": [60, 5], "imts": IMTS}
    rock = small_model.predict(vs30=800, **scenario)
    site = small_model.predict(amplification=SITE, **scenario)
    fraction = np.log(0.45 / 0.2) / np.log(5)
    factors, errors = [1.5, 2, 2 * 1.5**fraction, 3], np.array([0.1, 0.2, 0.2 + 0.1 * fraction, 0.3])
    assert np.exp(site.ln_median - rock.ln_median).to_numpy() == pytest.approx(np.array([factors] * 2))
    assert site.sigma_mu.to_numpy() == pytest.approx(np.hypot(rock.sigma_mu, errors).to_numpy())
    assert site.sigma.to_numpy() == pytest.approx(np.hypot(rock.tau, rock.phi_ss).to_numpy())
    assert (site.phi_s2s == 0).all()


def test_the_sites_own_soil_is_not_counted_twice(small_model, export_branches):
    table = draw_scenarios(small_model, 20)
    expected = small_model.predict(table.drop(columns=["vs30", "z1pt0"]), imts=IMTS, amplification=SITE)
    soft = table.assign(vs30=200.0, z1pt0=900.0)
    assert small_model.predict(soft, imts=IMTS, amplification=SITE).equals(expected)
    _, central, high = evaluate_in_engine(export_branches(small_model, amplification=SITE), soft).transpose(
        1, 0, 3, 2
    )
    assert central == pytest.approx(expected[OUTPUT_NAMES].to_dataarray().to_numpy(), abs=1e-6)
    assert high[0] - central[0] == pytest.approx(1.644854 * expected["sigma_mu"].to_numpy(), abs=1e-6)


def test_tables_hold_the_measures_that_the_amplification_reaches(small_model, tmp_path):
    directory = sc.export(small_model, tmp_path, "csv", amplification=SITE.iloc[1:])
    table = pd.read_csv(directory / "ground_motion.csv")
    assert set(table["imt"]) == {"PGA", "SA(0.2)"}
    row = table.iloc[[1234]]
    expected = small_model.predict(row[sorted(small_model.equation.requires - {"z1pt0"})], amplification=SITE)
    assert row["median"].item() == pytest.approx(np.exp(expected.ln_median[0, 0]).item(), rel=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "Site B\n\nPeriod (s);Amplification;Sigma ln;Reference Vs30 (m/s)\n0;1,5;0,1;800\n\n2,0E-01;2;0,2;\n",
        "IMT\tFactor\tSIGMA_LN\treference_vs30\tnote\npga\t1.5\t0.1\t800\tx\nsa(0.20)\t2\t0.2\t800\ty\n",
    ],
)
def test_a_spreadsheet_dialect_parses_like_the_clean_table(tmp_path, text):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved.csv").write_text(text)
    assert read_amplification(tmp_path / "saved.csv") == read_amplification(tmp_path / "clean.csv")


@pytest.mark.parametrize(
    ("old", "new", "code", "values"),
    [
        (",reference_vs30", ",vs30", "invalid_amplification_columns", {}),
        ("1.5", "150", "amplification_out_of_range", {"header": "amplification", "row": 2, "cell": "'150'"}),
        ("1.5", "-0.4", "amplification_out_of_range", {"header": "amplification"}),
        (",0.1,", ",,", "amplification_out_of_range", {"header": "sigma_ln", "cell": "a blank"}),
        (",0.1,", ",1.3,", "amplification_out_of_range", {"header": "sigma_ln"}),
        ("0.2,800", "0.2,760", "inconsistent_reference_vs30", {"reference_vs30": 800}),
        ("800", "0.8", "amplification_out_of_range", {"header": "reference_vs30"}),
        ("800", "80", "amplification_out_of_range", {"header": "reference_vs30"}),
        ("SA(0.2)", "0", "duplicate_imt", {}),
        ("SA(0.2)", "MMI", "unknown_imt", {}),
        ("SA(0.2)", "SA(0.5)", "amplification_missing_imt", {"imt": "SA(0.2)"}),
    ],
)
def test_an_invalid_table_is_rejected(model_file, tmp_path, old, new, code, values):
    (tmp_path / "site.csv").write_text(CLEAN.replace(old, new))
    with raises_input_error(code, **values):
        sc.Composite.load(model_file).predict(mag=6, rjb=10, amplification=tmp_path / "site.csv")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"station": "s001"}, "amplification_with_terms"),
        ({"to": "csv", "stated": {"vs30": 300}}, "stated_site_with_amplification"),
    ],
)
def test_a_second_site_term_is_rejected(small_model, tmp_path, options, code):
    with raises_input_error(code):
        sc.export(small_model, tmp_path, amplification=SITE, **options)
