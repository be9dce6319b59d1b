"""Print the time and peak memory of each benchmark case, with its target.

    python benchmarks/speed.py [--cpu] [CASE ...]

F is the baseline: one direct `gsim.compute` call per candidate on all the Ridgecrest records, for 15
candidates and 23 intensity measures, timed in the same run. Each case runs in a separate process with one
BLAS thread. Peak memory is the maximum so far in that process, including OpenQuake and the inputs. Needs
Linux or macOS.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
POOL = [
    "AbrahamsonEtAl2014", "BooreEtAl2014", "CampbellBozorgnia2014", "ChiouYoungs2014", "CauzziEtAl2014",
    "AbrahamsonSilva2008", "BooreAtkinson2008", "CampbellBozorgnia2008", "ChiouYoungs2008", "BooreEtAl2020",
    "LanzanoEtAl2019_RJB_OMO", "LanzanoEtAl2019_RUP_OMO", "BooreAtkinson2011", "CauzziEtAl2014NoSOF",
    "BooreEtAl2014HighQ",
]  # fmt: skip
PERIODS = [
    0.01,
    0.02,
    0.03,
    0.05,
    0.075,
    0.1,
    0.15,
    0.2,
    0.25,
    0.3,
    0.4,
    0.5,
    0.75,
    1,
    1.5,
    2,
    3,
    4,
    5,
    7.5,
    10,
]
IMTS = ["PGA", "PGV", *(f"SA({float(period)})" for period in PERIODS)]
CASES = [
    "assess", "combine", "build", "small", "predict", "tenfold", "help",
    "nonergodic", "network", "pairs", "validate", "published", "exports", "plots", "reading",
]  # fmt: skip
_CASES_NEEDING_BUILD = ("predict", "pairs", "exports", "plots")
_SINGLE_THREAD_ENVIRONMENT = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_ROW_FORMAT = "{:<48}{:>9}{:>9}{:>9}  {:<24}{}"


def get_peak_megabytes(usage):
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def time_process(*arguments, **streams):
    """Run Python with `arguments`, and return its wall seconds, CPU seconds and peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], env=_SINGLE_THREAD_ENVIRONMENT, **streams
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"Failed: python {' '.join(map(str, arguments))}")
    return {
        "seconds": time.perf_counter() - start,
        "cpu": usage.ru_utime + usage.ru_stime,
        "peak": get_peak_megabytes(usage),
    }


def time_build(directory, *extra_arguments, name="build"):
    """Time `seismocombo build` on the Ridgecrest records, writing to `directory / name`."""
    options = [
        argument
        for flag, names in (("-c", POOL), ("--imt", IMTS))
        for name in names
        for argument in (flag, name)
    ]
    return time_process(
        "-m", "seismocombo", "build", "ridgecrest", *options, *extra_arguments, "-q", "-o", directory / name
    )


def time_fastest_process(*arguments):
    runs = [time_process(*arguments, stdout=subprocess.DEVNULL) for _ in range(3)]
    return min(runs, key=lambda run: run["seconds"])


def run_case(case, directory):
    """Yield the result rows of `case`.

    A row has `work`, `seconds`, `cpu` and `peak`. It may have `reference` (a name and a row, F by default),
    `target` (the largest allowed ratio to the reference) and `max_megabytes`.
    """
    if case == "build":
        (directory / "ergodic.toml").write_text("nonergodic = false")
        ergodic = time_build(directory, "--recipe", directory / "ergodic.toml", name="ergodic")
        yield {
            "work": "seismocombo build, nonergodic = false",
            **ergodic,
            "target": 10,
            "max_megabytes": 1500,
        }
        default_build, size = time_build(directory), (directory / "build" / "model.json").stat().st_size / 1e6
        yield {
            "work": f"seismocombo build, whole ({size:.1f} MB model)",
            **default_build,
            "target": 20,
            "max_megabytes": 2000,
        }
    elif case == "help":
        import_timing = time_fastest_process(
            "-c", "from seismocombo.candidates import import_hazardlib; import_hazardlib()"
        )
        reference = ["OpenQuake import", import_timing]
        yield {
            "work": "seismocombo --help",
            **time_fastest_process("-m", "seismocombo", "--help"),
            "reference": reference,
            "target": 0.2,
        }
    elif case == "reading":
        yield {
            "work": "all of the reading above, with its inputs",
            **time_process(BENCHMARK_DIRECTORY / "reading.py"),
        }
    else:
        if case in _CASES_NEEDING_BUILD and not (directory / "build").exists():
            time_build(directory)
        command = [sys.executable, BENCHMARK_DIRECTORY / "speed_cases.py", case, directory]
        with subprocess.Popen(command, env=_SINGLE_THREAD_ENVIRONMENT, stdout=subprocess.PIPE) as process:
            yield from map(json.loads, process.stdout)
        if process.returncode:
            sys.exit(f"Failed: {case}")


def print_row(row, baseline, clock):
    """Print `row` with its ratio on `clock` to its reference, or else to `baseline`."""
    name, reference = row.get("reference", ("F", baseline))
    ratio, target, max_megabytes = row[clock] / reference[clock], row.get("target"), row.get("max_megabytes")
    status = ""
    if target:
        is_met = ratio <= target and row["peak"] < (max_megabytes or float("inf"))
        status = (
            f"{target:g}{f', {max_megabytes} MB' if max_megabytes else ''}: {'met' if is_met else 'MISSED'}"
        )
    cells = f"{row['seconds']:.2f}", f"{row['cpu']:.2f}", f"{row['peak']:.0f}", f"{ratio:5.2f} {name}"
    print(_ROW_FORMAT.format(row["work"], *cells, status).rstrip(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; default: all")
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, not wall time")
    options = parser.parse_args()
    cases, clock = options.cases or CASES, "cpu" if options.cpu else "seconds"
    if unknown := set(cases) - set(CASES):
        parser.error(f"there is no case {', '.join(sorted(unknown))}; choose from {', '.join(CASES)}")
    print(_ROW_FORMAT.format("Work", "s", "CPU s", "peak MB", "Ratio", "Target"), flush=True)
    with tempfile.TemporaryDirectory() as work_directory:
        [baseline] = run_case("baseline", Path(work_directory))
        print_row(baseline, baseline, clock)
        for case in cases:
            for row in run_case(case, Path(work_directory)):
                print_row(row, baseline, clock)


if __name__ == "__main__":
    main()
