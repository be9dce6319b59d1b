"""Rerun the studies of Xu (2004) and print each result with the published one in parentheses.

python benchmarks/thesis_studies.py                       # everything
python benchmarks/thesis_studies.py real-default          # one study
python benchmarks/thesis_studies.py --fraction 0.1        # a tenth of the draws
"""

import argparse
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))  # for the simulated flatfiles

import polynomial_example  # noqa: E402
from thesis import components, mixture, planted, real_case, selection, weighting  # noqa: E402

from seismocombo.core.parallel import limit_blas_threads  # noqa: E402

# These records may not be redistributed, so they are read from outside the checkout if present.
CALIFORNIA = [
    ROOT.parent / "shared/benchmark/california.csv.gz",
    ROOT.parent / "shared/data/flatfiles/ngawest2_selected.csv",
]
SIMULATIONS = {
    "chapter-3": (components.format_tables, 200),
    "chapter-4": (selection.format_tables, 100),
    "chapters-5-6": (weighting.format_tables, 500),
    "chapter-7": (mixture.format_tables, 200),
    "planted": (planted.format_tables, 20),
}
REAL_CASES = {
    "real-published": [real_case.REGRESSION, *list(real_case.RECIPES)[:-1]],
    "real-default": list(real_case.RECIPES)[-1:],
}
REAL_DRAWS = 100
STUDIES = [*SIMULATIONS, *REAL_CASES, "polynomial"]


def run_study(study, fraction, flatfiles):
    """Print the tables of `study`, with its number of draws scaled by `fraction`."""

    def scale_draw_count(draw_count):
        return max(round(draw_count * fraction), 2)

    if study in SIMULATIONS:
        format_tables, draw_count = SIMULATIONS[study]
        print(*format_tables(scale_draw_count(draw_count)), sep="\n")
    elif study == "polynomial":
        polynomial_example.main(["--samples", str(scale_draw_count(200))])
    elif not flatfiles:
        print(f"Skipped {study}: name a flatfile of California records with --california.\n")
    else:
        for path in flatfiles:
            print(*real_case.format_tables(scale_draw_count(REAL_DRAWS), path, REAL_CASES[study]), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"any of {', '.join(STUDIES)}")
    parser.add_argument("--fraction", type=float, default=1.0, help="multiplies the number of draws")
    parser.add_argument("--california", type=Path, action="append", help="a flatfile for the real case")
    options = parser.parse_args()
    if unknown := set(options.studies) - set(STUDIES):
        parser.error(f"there is no study {unknown.pop()!r}; choose from {', '.join(STUDIES)}")
    flatfiles = options.california or [path for path in CALIFORNIA if path.exists()]
    with limit_blas_threads():
        for study in options.studies or STUDIES:
            started = time.process_time()
            run_study(study, options.fraction, flatfiles)
            print(f"{study}: {time.process_time() - started:.0f} CPU s", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
