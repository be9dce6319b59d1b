"""Measure the recovery of planted source, site and path terms, and the coverage of sigma_mu.

    python benchmarks/planted_terms.py ../shared/benchmark/italy.csv.gz [DRAWS]

The terms are planted on the table's earthquakes and stations. They are scored for new earthquakes at its
stations, about 10 km from them, and about 75 km from them.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import seismocombo as sc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from simulated_network import NHR3, NO_FIELD, Truth, append_targets, plant_terms
from simulated_records import POOL

TRUTHS = {
    "NHR3, first": NHR3[0],
    "NHR3, second": NHR3[1],
    "stations alone": Truth((0.0, 1.0), (0.0, 1.0), 0.35, (0.0, 1.0)),
    "nothing": NO_FIELD,
}
TERM_NAMES = ("source", "site", "path")


def compute_scores(geometry, truth, seed):
    """Plant `truth` on `geometry`, fit it, and return mean squares and coverage for each kind of target."""
    table = plant_terms(append_targets(geometry, seed), truth, seed=seed)
    records, targets = table[table["kind"] == "record"], table[table["kind"] != "record"]
    model = sc.combine(records.drop(columns="kind"), POOL, sc.Recipe(imts=["PGA"]))
    prediction = model.predict(targets.drop(columns=["event_id", "PGA"]), nonergodic=True).isel(imt=0)
    error = targets["true_median"].to_numpy() - prediction["ln_median"].to_numpy()
    terms = {name: prediction[f"{name}_term"].to_numpy() for name in TERM_NAMES}
    squares = (
        pd.DataFrame(
            {
                "ergodic error": error + sum(terms.values()),
                "error": error,
                "sigma_mu": prediction["sigma_mu"],
                "sigma": prediction["sigma"],
                **terms,
                "all terms": sum(terms.values()),
            }
        )
        ** 2
    )
    covered = np.abs(error) <= 1.645 * prediction["sigma_mu"].to_numpy()
    return squares.assign(cover90=covered).groupby(targets["kind"].to_numpy(), sort=False).mean()


def main(path, draws=8):
    geometry = sc.read_flatfile(path)
    means = {
        name: sum(compute_scores(geometry, truth, seed) for seed in range(int(draws))) / int(draws)
        for name, truth in TRUTHS.items()
    }
    table = pd.concat(means)
    print("Root mean squares in ln units, and the fraction of true medians within 1.645 sigma_mu")
    print(np.sqrt(table).assign(cover90=table["cover90"]).round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
