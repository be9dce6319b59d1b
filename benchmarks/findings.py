"""Measure how often a clean simulated region has a finding, and how often each planted anomaly is found.

Run `python benchmarks/findings.py`. It takes about three CPU minutes.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

import seismocombo as sc
from seismocombo.report.page import Report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated_network import NO_FIELD, plant_terms, simulate_network
from simulated_records import POOL, simulate_records

IMTS = ("PGA", "SA(0.2)", "SA(1.0)")
# Earthquake count, records per earthquake, station count.
SIZES = ((10, 10, 40), (30, 15, 60), (60, 20, 150), (150, 40, 300))
CLEAN_SEEDS, ANOMALY_SEEDS = range(1000, 1040), range(2000, 2012)


def is_largest(records):
    return records["event_id"] == records["event_id"][records["mag"].idxmax()]


# Each anomaly's shift of ln Y as a function of the records, and the code and values of its finding.
ANOMALIES = {
    "all 2.5 times the pool": (lambda records: 0.9, "outside_pool", {}),
    "-0.5 per magnitude unit": (
        lambda records: -0.5 * (records["mag"] - 6),
        "trend",
        {"predictor": "mag", "direction": "fall"},
    ),
    "+0.12 per km of depth": (
        lambda records: 0.12 * (records["hypo_depth"] - 10),
        "trend",
        {"predictor": "hypo_depth", "direction": "rise"},
    ),
    "the largest 3 times": (lambda records: np.log(3) * is_largest(records), "event_mean", {}),
    "the largest 4 times": (lambda records: np.log(4) * is_largest(records), "event_mean", {}),
    "the largest -0.7 per ln km": (
        lambda records: -0.7 * np.log(records["rrup"] / 25) * is_largest(records),
        "event_attenuation",
        {},
    ),
    "large and near 0.45 times": (
        lambda records: -0.8 * ((records["mag"] > 6.5) & (records["rjb"] < 30)),
        "large_events_mean",
        {"max_rjb": 30},
    ),
    "a station 0.01 times": (
        lambda records: np.log(0.01) * (records["station_id"] == "s011"),
        "outliers_excluded",
        {"station_ids": ["s011"]},
    ),
}


def has_finding(findings, code, values):
    """Return whether one of `findings` has `code` and all of `values`."""
    return any(finding.code == code and values.items() <= finding.values.items() for finding in findings)


def simulate_region(events, per_event, stations, seed):
    return simulate_records(
        events=events, per_event=per_event, stations=stations, magnitudes=(4.5, 7.5), imts=IMTS, seed=seed
    )


def compute_findings(records):
    return Report.from_model(sc.combine(records, POOL, sc.Recipe(nonergodic=False)), records, None).findings


def print_finding_counts(name, tables):
    kinds = Counter(
        kind for records in tables for kind in {finding.kind for finding in compute_findings(records)}
    )
    print(f"Clean, {name}, of {len(CLEAN_SEEDS)}: {dict(kinds) or 'none'}", flush=True)


def main():
    for size in SIZES:
        print_finding_counts(
            "{} earthquakes x {}".format(*size), (simulate_region(*size, seed) for seed in CLEAN_SEEDS)
        )
    nonergodic_tables = (
        plant_terms(simulate_network(100, 120, 30, seed), NO_FIELD, IMTS, seed) for seed in CLEAN_SEEDS
    )
    print_finding_counts("100 earthquakes x 30 with coordinates", nonergodic_tables)
    for name, (compute_shift, code, values) in ANOMALIES.items():
        detection_count = 0
        for records in (simulate_region(*SIZES[2], seed) for seed in ANOMALY_SEEDS):
            shifted_records = records.assign(
                **{imt: records[imt] * np.exp(compute_shift(records)) for imt in IMTS}
            )
            detection_count += has_finding(compute_findings(shifted_records), code, values)
        print(f"{name}: found in {detection_count} of {len(ANOMALY_SEEDS)}", flush=True)


if __name__ == "__main__":
    with sc.show_progress(False):
        main()
