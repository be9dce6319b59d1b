"""Measure the change in the composite when a duplicate, near-duplicate or biased candidate is added.

    python benchmarks/pool_stability.py ../shared/benchmark

Each candidate of each table's pool is copied in turn. A result is the mean absolute change of the ln median
over the records, for the candidate and intensity measure where it is largest.
"""

import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import seismocombo as sc
from seismocombo.candidates import PoolValues
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.screening.preparation import prepare_study
from seismocombo.study.prediction import predict_study

SHIFTS = {
    "copy": lambda mag: 0.0,
    "near-copy": lambda mag: 0.03 + 0.02 * (mag - 6),
    "x 1.1": lambda mag: np.log(1.1),
    "x 10": lambda mag: np.log(10),
    "/ 10": lambda mag: -np.log(10),
}
SIZES = (102, 5000)


def with_copy(study, candidate_index, shift):
    """Return `study` with a copy of the candidate at `candidate_index`, whose ln median adds `shift(mag)`."""

    def append_copy(values, scenarios):
        arrays = [values.ln_median, values.sigma, values.tau, values.phi]
        arrays = [array[:, [*range(len(study.pool)), candidate_index]] for array in arrays]
        arrays[0][:, -1] += shift(scenarios["mag"])
        return PoolValues(*arrays)

    return replace(
        study,
        pool=(*study.pool, replace(study.pool[candidate_index], name="copy")),
        values=append_copy(study.values, study.scenarios),
        grid_values=append_copy(study.grid_values, study.grid.scenarios),
    )


def fit_median(study):
    return predict_study(Pipeline(study, sc.Recipe()).run().model, study)["ln_median"]


def compute_max_change(study, shift):
    before = fit_median(study)
    after = [
        fit_median(with_copy(study, candidate_index, shift)) for candidate_index in range(len(study.pool))
    ]
    return np.abs(after - before).mean(axis=2).max()


def main(directory):
    rows = []
    for name, table in tomllib.loads((directory / "tables.toml").read_text()).items():
        full_study = prepare_study(directory / f"{name}.csv.gz", table["pool"], table["imts"])
        for size in SIZES:
            study = full_study.select_rows(
                np.sort(np.random.default_rng(0).permutation(len(full_study.records))[:size])
            )
            changes = {kind: compute_max_change(study, shift) for kind, shift in SHIFTS.items()}
            rows.append({"table": name, "records": len(study.records), **changes})
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
