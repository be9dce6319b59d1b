"""Check that every GMPE in OpenQuake's registry matches its row-by-row values, or is rejected with a reason.

    python benchmarks/registry_sweep.py [--list] [NAME...]

The scenarios are random, differ from those used to probe candidates, and have integer columns. The reference
uses only OpenQuake, with one float row and one intensity measure per call. Exits 1 if any GMPE differs.
"""

import argparse
import sys
import warnings
from collections import Counter

import numpy as np

from seismocombo.candidates import Candidate, evaluate_pool, import_hazardlib, load_candidates
from seismocombo.candidates.candidate import decode_geology
from seismocombo.candidates.openquake.arguments import is_builtin_gsim
from seismocombo.candidates.probing.scenarios import build_scenarios, with_default_site_columns
from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.errors import InputError

IMTS = ("PGA", "PGV", "SA(0.1)", "SA(0.33)", "SA(1.0)", "SA(3.0)")
# Compared for a GMPE that has none of `IMTS`.
OPTIONAL_IMTS = ("IA", "RSD575", "RSD595", "PGD", "CAV")
# `candidates/openquake/corrections.py` changes the values of these GMPEs on purpose.
CORRECTED_GMPES = ("WangEtAl2025",)
EVENT_COUNT, SITE_COUNT = 10, 4
TOLERANCE = 1e-6  # ln units
# The label of each error code with which `load_candidates` rejects a GMPE.
REJECTION_LABELS = {
    "gsim_setup_failed": "needs arguments, or files that OpenQuake does not install",
    "unsupported_predictors": "needs a predictor outside the table format",
    "no_supported_imts": "no supported intensity measure",
    "conditional_candidate": "conditional on another GMPE",
    "candidate_probe_failed": "fails on an ordinary scenario",
    "implausible_amplitude": "amplitude",
}


def draw_scenarios(candidate: Candidate) -> Scenarios:
    """Draw earthquakes in shuffled rows, within the range of `candidate` if it is tabulated."""
    rng = np.random.default_rng(0)
    event = rng.permutation(np.repeat(np.arange(EVENT_COUNT), SITE_COUNT))
    table = getattr(candidate.relation, "table", None)
    min_magnitude, max_distance = (table.magnitudes[0], 0.8 * table.distances[1]) if table else (0.0, np.inf)
    scenarios = build_scenarios(
        mag=np.maximum(rng.uniform(4, 8.4, EVENT_COUNT), min_magnitude)[event],
        rake=rng.integers(-180, 180, EVENT_COUNT)[event],
        dip=rng.integers(15, 90, EVENT_COUNT)[event],
        hypo_depth=rng.integers(3, 70, EVENT_COUNT)[event],
        rjb=np.minimum(np.exp(rng.uniform(0.7, 6, len(event))), max_distance).round(),
        vs30=np.exp(rng.uniform(5.2, 7.3, len(event))).round(),
        side=rng.choice([-1, 1], len(event)),
        region=rng.integers(0, 6, len(event)),
        xvf=rng.uniform(-200, 200, len(event)),
        rvolc=rng.uniform(0, 100, len(event)),
        slope=rng.uniform(0.001, 0.4, len(event)),
        geology=rng.integers(0, 8, len(event)),
        lon=rng.uniform(12, 14, len(event)),
    )
    if candidate.estimates_basin:
        for name in ("z1pt0", "z2pt5"):
            scenarios[name][::2] = -999
    integers = {name: scenarios[name].astype(int) for name in ("rake", "dip", "hypo_depth", "rjb", "vs30")}
    return with_default_site_columns({**scenarios, **integers})


def evaluate_row_by_row(name: str, scenarios: Scenarios, imts: list[str]) -> Floats:
    """Evaluate the GMPE `name` in OpenQuake. Returns (4, imt, row), with NaN where the engine raises."""
    hazardlib = import_hazardlib()
    gsim = hazardlib.valid.gsim(name)
    results = np.zeros((4, len(imts), len(scenarios["mag"])))
    dtype = [(column, hazardlib.site.site_param_dt.get(column, float)) for column in (*scenarios, "sids")]
    for row in range(results.shape[-1]):
        for index, imt in enumerate(imts):
            context = np.zeros(1, dtype).view(np.recarray)
            for column, values in scenarios.items():
                context[column] = decode_geology(values[row]) if column == "geology" else values[row]
            try:
                gsim.compute(
                    context, [hazardlib.imt.from_string(imt)], *results[:, index : index + 1, row : row + 1]
                )
            except Exception:
                results[:, index, row] = np.nan
    return results


def check_gmpe(name: str) -> tuple[str, str]:
    """Compare the GMPE `name` with OpenQuake, and return the outcome and its detail."""
    try:
        [candidate] = load_candidates(name)
    except InputError as error:
        return f"rejected: {REJECTION_LABELS.get(error.code, error.code)}", " ".join(str(error).split())
    imts = list(filter(candidate.supports, IMTS)) or list(filter(candidate.supports, OPTIONAL_IMTS))
    scenarios = draw_scenarios(candidate)
    expected = evaluate_row_by_row(name, scenarios, imts)
    is_supported = np.isfinite(expected[0]).any(
        axis=1
    )  # At other periods we interpolate and OpenQuake raises.
    imts, expected = (
        [imt for imt, supported in zip(imts, is_supported, strict=True) if supported],
        expected[:, is_supported],
    )
    is_evaluated = np.isfinite(expected[0]).all(axis=0)
    if not is_evaluated.all():
        try:
            evaluate_pool((candidate,), scenarios, imts, None)
            return "DIFFERS", "evaluates rows that OpenQuake rejects"
        except InputError:
            scenarios, expected = (
                {column: column_values[is_evaluated] for column, column_values in scenarios.items()},
                expected[..., is_evaluated],
            )
    if not imts or not is_evaluated.any():
        return "DIFFERS", "nothing could be compared"
    values = evaluate_pool((candidate,), scenarios, imts, None)
    actual = np.array([values.ln_median, values.sigma, values.tau, values.phi])[:, :, 0]
    lost_sigma = np.isnan(actual[1]) & (expected[1] > 0)
    error = np.nanmax(np.abs(actual - expected))
    if error > TOLERANCE or lost_sigma.any():
        return "corrected" if name in CORRECTED_GMPES else "DIFFERS", f"by {error:.2g}"
    return (
        f"equal, one call a {candidate.batch}",
        "" if is_evaluated.all() else f"rejects {(~is_evaluated).sum()} rows",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="GMPEs to check [default: all]")
    parser.add_argument("--list", action="store_true", help="print the outcome for every GMPE")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    outcomes: Counter[str] = Counter()
    for name in options.names or sorted(filter(is_builtin_gsim, import_hazardlib().gsim.registry)):
        outcome, detail = check_gmpe(name)
        outcomes[outcome] += 1
        if options.list or outcome == "DIFFERS":
            print(f"{name}\t{outcome}\t{detail}", flush=True)
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:5}  {outcome}")
    print(f"{outcomes.total():5}  in all, {outcomes['DIFFERS']} differing")
    return int(outcomes["DIFFERS"] > 0)


if __name__ == "__main__":
    sys.exit(main())
