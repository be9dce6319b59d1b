"""The README.txt of an export directory: its contents, their use and their limits."""

import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from seismocombo.core.imts import describe_units
from seismocombo.core.version import __version__
from seismocombo.exporting.logic_trees.nrml import TREE_FILE
from seismocombo.exporting.logic_trees.options import TreeOptions
from seismocombo.exporting.stations import get_station_coordinates, get_station_vs30
from seismocombo.exporting.writers.gmpe_table import MAX_ERROR_DISTANCE
from seismocombo.exporting.writers.table_case import MAX_TABLE_DISTANCE, TableCase
from seismocombo.exporting.writers.term_grids import REFERENCE_DISTANCE, REFERENCE_MAGNITUDE
from seismocombo.model.equation import Equation

README_FILE = "README.txt"
_TITLE = "A composite ground-motion model, exported by seismocombo"


def write_readme(paragraphs: Iterable[str], directory: Path) -> None:
    """Write `paragraphs` to the README in `directory`, wrapping those that have no line breaks."""
    wrapped = [text if "\n" in text else textwrap.fill(text, 100) for text in paragraphs]
    (directory / README_FILE).write_text(
        "\n\n".join([f"{_TITLE} {__version__}.", *wrapped]) + "\n", encoding="utf-8"
    )


def is_export_directory(directory: Path) -> bool:
    """Return whether `directory` has a README that starts with the title, which marks every export."""
    path = directory / README_FILE
    return path.is_file() and path.read_bytes().startswith(_TITLE.encode())


def describe_model(equation: Equation, options: TreeOptions) -> str:
    """Describe the range and units of `equation`, and the `options` that change its predictions."""
    (low, high), (min_distance, max_distance) = equation.magnitude_range, equation.distance_range
    source = options.attach_vertical_ratio(equation).output_component
    sentences = [
        f"It covers M {low:g} to {high:g} at {min_distance:g} to {max_distance:g} km, "
        f"and {', '.join(equation.imts)}, with any period between two of these. "
        f"Medians are {options.conversion.format_label(source)}, with "
        f"{describe_units(equation.imts, source)}; standard deviations are in ln units."
    ]
    if options.vertical_ratio:
        sentences.append(f"They are the model's {equation.horizontal} times a V/H model.")
    elif options.component not in (None, source):
        sentences.append(f"They are converted from {source}.")
    if limits := options.conversion.describe_damping_limits(equation.imts, equation.tectonic_region):
        sentences.append(limits)
    if (station := options.station) is not None:
        location = get_station_coordinates(equation, station)
        location_text = "" if location is None else f", lon {location[0]:.4f}, lat {location[1]:.4f}"
        sentences.append(
            f"It is for the station {station} alone (Vs30 {get_station_vs30(equation, station):.0f} m/s"
            f"{location_text}), with that station's term and single-station sigma."
        )
    if amplification := options.amplification:
        sentences.append(
            f"It is for one site, with your amplification of {', '.join(amplification.distinct_imts)} "
            f"relative to Vs30 {amplification.reference_vs30:g} m/s, and single-station sigma. A job's Vs30 "
            f"and basin depths are {'used only for V/H' if options.vertical_ratio else 'not used'}, and it "
            "must not amplify again."
        )
        if amplification.is_nonlinear:
            sentences.append("It depends on the rock motion, so `oq` runs only classical jobs.")
    if options.build_variant().total_variance:
        sentences.append(
            "With one branch of the median, sigma, tau and phi include sigma_mu. That gives the right mean "
            "hazard, and no fractiles."
        )
    if options.sigma == "candidates":
        sentences.append("Sigma is based on the candidates' sigmas, and not on the fitted one.")
    if options.sigma_mu_floor:
        sentences.append(f"Sigma_mu is at least {options.sigma_mu_floor:g}.")
    return " ".join(sentences)


def describe_tree(needs_class: bool) -> str:
    """Explain how to use the tree in a job, and how to register the class if it `needs_class`."""
    text = f"Name {TREE_FILE} as gsim_logic_tree_file in your job, and keep this directory's files together."
    registration_text = (
        " Run `seismocombo register` once in the engine's Python environment. Then run the job with `oq`."
    )
    return text + registration_text * needs_class


def describe_branches(region: str, options: TreeOptions) -> str:
    """Describe the number and total weight of the composite's branches in `region`."""
    branch_count, weight = len(options.build_branches()), options.weight
    weight_text = f", with {weight:g} of its weight" if weight < 1 else ""
    scaling_text = " They differ in scaling with magnitude and distance." if options.scaling else ""
    noun = "branches" if branch_count > 1 else "branch"
    return f"The composite is {branch_count} {noun} of the region {region!r}{weight_text}.{scaling_text}"


def describe_gsim(equation: Equation, options: TreeOptions) -> list[str]:
    """Return paragraphs on what a job needs in order to run `equation` as `SeismoComboGMPE`."""
    term_tags, samples = options.build_variant().term_tags, options.samples
    paragraphs = [
        f"It needs {', '.join(sorted(equation.list_required_columns(term_tags)))}. "
        "A basin depth of -999 is estimated from Vs30.",
    ]
    if term_tags and options.branches != 1:
        branch_text = (
            f"Each of its {samples} samples is a whole map, for fractiles and portfolios."
            if samples
            else "A branch shifts all locations together, which gives the right mean hazard but too wide "
            "fractiles." + " For those, export with --samples." * (options.vertical_ratio is None)
        )
        paragraphs.append(
            "It is non-ergodic: sigma is reduced, and the branches hold each location's uncertainty. "
            f"Never use one branch alone. {branch_text}"
        )
    if term_tags:
        paragraphs.append(
            "Give a site at a recorded station that station's Vs30. Unknown basin depths are the station's."
        )
    if relation_names := [
        candidate.name for candidate in equation.pool if candidate.to_spec()["kind"] == "function"
    ]:
        paragraphs.append(
            f"It uses your own relations ({', '.join(relation_names)}), whose code is not in this export. "
            "Name their Python file in the environment variable SEISMOCOMBO_RELATIONS when you run "
            "the engine."
        )
    return paragraphs


def _describe_case(case: TableCase) -> str:
    """Describe the axes of the tables and the fixed values of `case`."""
    return (
        f"The tables run over magnitude and {case.distance}, to {MAX_TABLE_DISTANCE:g} km, for {case}. "
        "Other predictors are derived from these. The tables are right for that case only."
    )


def describe_tables(case: TableCase, errors: pd.DataFrame) -> list[str]:
    """Return paragraphs on the limits of the GMPETable files of `case`, with their measured `errors`."""
    return [
        _describe_case(case),
        "The engine needs nothing installed, and ignores the job's sites and mechanisms. Tables have no tau "
        "or phi. The engine stops below their minimum magnitude, and repeats the last values above their "
        "maximum."
        + f" They omit {', '.join(case.omitted_imts)}, which the engine cannot read from a table."
        * bool(case.omitted_imts),
        "Error of the central table in ln units, over all intensity measures and magnitudes to "
        f"{MAX_ERROR_DISTANCE:g} km, for the stated case and for jobs that differ from it:",
        errors.to_string(index=False, float_format="{:.4f}".format),
    ]


def describe_grids(imts: Sequence[str], errors: pd.DataFrame) -> list[str]:
    """Return paragraphs on the grids of non-ergodic terms at `imts`, with their measured `errors`."""
    return [
        "GridAdjustedGMPE, which needs OpenQuake 3.26 or later, adds the source and site terms to the "
        f"tables. They are those of M {REFERENCE_MAGNITUDE:g} at {REFERENCE_DISTANCE:g} km for the stated "
        "case, without the terms of single paths. Sigma includes their uncertainty, which gives mean hazard "
        f"but too narrow fractiles. A measure other than these stays ergodic: {', '.join(imts)}.",
        "Error of the grids in ln units against the exact non-ergodic model, in addition to the tables' "
        "error. The last column is the error without the grids:",
        errors.to_string(index=False, float_format="{:.4f}".format),
    ]


def describe_csv(case: TableCase) -> list[str]:
    """Return paragraphs on the CSV files of `case`."""
    shift = "epsilon * sigma_mu"
    if case.equation.scaling:
        shift = "epsilon * parallel + the two tables' products of by_magnitude and of by_distance"
    return [
        _describe_case(case),
        "ground_motion.csv has the median, sigma, tau, phi and sigma_mu. Each row of branches.csv is a "
        f"weighted branch: multiply the median by exp({shift}), and sigma, tau and phi by "
        "sigma_factor.",
        "verification.csv is the central branch over several sites and mechanisms, in the layout of "
        "OpenQuake's GMPE verification tables.",
    ]
