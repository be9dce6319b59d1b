"""Measure the gain from sharing site terms between tectonic settings, on simulated networks.

python benchmarks/shared_sites.py
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import seismocombo as sc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated_settings import CANDIDATES, POOLS, simulate_national_records

SEEDS = range(6)


def predict_site_terms(model, sites):
    """Predict the site term at `sites`, and its standard deviation, whether in sigma_mu or in phi."""
    scenarios = sites[["station_id", "lon", "lat", "vs30"]].assign(mag=6.1, hypo_depth=80.0, rrup=110.0)
    ergodic = model.predict(scenarios).isel(imt=0)
    station_specific = model.predict(scenarios, station_terms=True).isel(imt=0)
    return station_specific.ln_median - ergodic.ln_median, np.sqrt(
        station_specific.sigma_mu**2 - ergodic.sigma_mu**2 + station_specific.phi_s2s**2
    )


def main():
    rows = []
    for nonergodic in (False, True):
        recipe = sc.Recipe(nonergodic=nonergodic)
        for correlation in (0.0, 0.7, 0.95):
            for seed in SEEDS:
                records, sites = simulate_national_records(
                    correlation, events=(40, 15, 8), stations=120, seed=seed
                )
                shared = sc.combine_settings(records, CANDIDATES, recipe)["slab"]
                separate = sc.combine(records.query("tectonic_region == 'slab'"), POOLS["slab"], recipe)
                row = {"nonergodic": nonergodic, "planted": correlation}
                row["estimated"] = shared.provenance["site_term_correlations"]["crust"]["PGA"]
                for name, model in {"alone": separate, "shared": shared}.items():
                    terms, errors = predict_site_terms(model, sites)
                    residuals = (terms - sites["slab"].to_numpy()).to_numpy()
                    row |= {
                        f"rms_{name}": residuals.std(),
                        f"cover90_{name}": np.mean(abs(residuals) < 1.645 * errors).item(),
                    }
                rows.append(row)
    print(pd.DataFrame(rows).groupby(["nonergodic", "planted"]).mean().round(3).to_string())


if __name__ == "__main__":
    main()
