"""Measure how often the 90% interval of `validate` covers the true error ratio, in simulated regions.

    python benchmarks/interval_coverage.py [--regions 100]

The true ratio is that of the fit to all of a region's records, scored on 3,000 further earthquakes.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import seismocombo as sc
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.screening.preparation import prepare_study
from seismocombo.validation.fold import LOSSES, METHODS, Refit
from seismocombo.validation.validate import validate_pipeline

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from simulated_records import POOL, build_mixture_truth, simulate_records

TRUTHS = {
    "two candidates mixed": build_mixture_truth({"BooreEtAl2014": 0.6, "AkkarEtAlRjb2014": 0.4}),
    "one candidate": build_mixture_truth({"BooreEtAl2014": 1.0}),
}


def simulate_study(truth, events, per_event, seed):
    records = simulate_records(
        truth, events=events, per_event=per_event, stations=2000, imts=["PGA"], seed=seed
    )
    return prepare_study(records, POOL)


def run_trial(region, test_study):
    """Compare the interval from validating on `region` with the true error ratio on `test_study`."""
    composite = validate_pipeline(Pipeline(region, sc.Recipe())).iloc[0]
    fitted = Refit.fit(region, sc.Recipe(), np.arange(len(region.records)))
    errors = (
        fitted.score(test_study, np.arange(len(test_study.records)))[0]
        .totals[:, 0, LOSSES.index("mse")]
        .sum(axis=0)
    )
    true_ratio = errors[METHODS.index("composite")] / errors[METHODS.index("best_single")]
    return {
        "estimated_ratio": composite["mse_ratio"],
        "true_ratio": true_ratio,
        "covered": composite["ratio_low"] <= true_ratio <= composite["ratio_high"],
        "wrongly_called_better": composite["ratio_high"] < 1 <= true_ratio,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--regions", type=int, default=100)
    region_count = parser.parse_args().regions
    rows = {}
    for name, truth in TRUTHS.items():
        test_study = simulate_study(truth, 3000, 4, seed=0)
        for events in (8, 30):
            trials = [
                run_trial(simulate_study(truth, events, 15, seed), test_study)
                for seed in range(1, region_count + 1)
            ]
            rows[name, events] = pd.DataFrame(trials).mean()
    print(pd.DataFrame(rows).T.rename_axis(["truth", "earthquakes"]).round(3).to_string())


if __name__ == "__main__":
    main()
