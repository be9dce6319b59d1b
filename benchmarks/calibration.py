"""Measure how often the 90% band of sigma_mu covers a known true median, in simulated regions.

python benchmarks/calibration.py
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from simulated_records import POOL, build_mixture_truth, simulate_records

import seismocombo as sc

REGION_COUNT = 40
# Earthquake count, records per earthquake, station count.
SIZES = [(12, 9, 100), (30, 15, 60), (40, 25, 1000), (100, 40, 200), (150, 20, 30)]
KINDS = ["One candidate", "A mixture", "With an offset", "With trends too"]


def draw_truth(kind, rng):
    """Draw a random true-median function of the given `kind`, one of `KINDS`."""
    weights = (
        np.eye(len(POOL))[rng.integers(len(POOL))] if kind == KINDS[0] else rng.dirichlet(np.ones(len(POOL)))
    )
    average = build_mixture_truth(dict(zip(POOL, weights, strict=True)))
    offset, *slopes = rng.normal(size=4) * [
        0.3 * (kind in KINDS[2:]),
        *np.array([0.1, 0.12, 0.15]) * (kind == KINDS[3]),
    ]

    def evaluate_truth(table, imt):
        trends = table["mag"].clip(4, 7.5) - 6, np.log((table["rrup"] + 5) / 35), np.log(table["vs30"] / 500)
        return average(table, imt) + offset + np.array(slopes) @ np.array(trends)

    return evaluate_truth


def main():
    """Print the coverage within the records' magnitude range and, in parentheses, above it."""
    magnitude_ranges = [(4.6, 7.1), (7.5, 8.3)]
    scenario_tables = [
        simulate_records(events=100, per_event=2, imts=(), magnitudes=magnitude_range, seed=REGION_COUNT)
        for magnitude_range in magnitude_ranges
    ]
    print(f"| Earthquakes x records, stations | {' | '.join(KINDS)} |\n|---|{'---|' * len(KINDS)}")
    for events, per_event, stations in SIZES:
        cells = []
        for kind in KINDS:
            covered = []
            for seed in range(REGION_COUNT):
                truth = draw_truth(kind, np.random.default_rng([seed, 1]))
                size = {"events": events, "per_event": per_event, "stations": stations}
                model = sc.combine(simulate_records(truth, **size, imts=["PGA"], seed=seed), POOL)
                for table in scenario_tables:
                    prediction = model.predict(table).isel(imt=0)
                    covered.append(
                        np.mean(abs(prediction.ln_median - truth(table, "PGA")) < 1.645 * prediction.sigma_mu)
                    )
            cells.append("{:.0%} ({:.0%})".format(*np.reshape(covered, (-1, 2)).mean(axis=0)))
        print(f"| {events} x {per_event}, {stations} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
