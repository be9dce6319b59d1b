"""The files that the branches of a logic tree name, and the TOML text of those branches."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from seismocombo.candidates import import_hazardlib
from seismocombo.core.errors import InputError
from seismocombo.core.io.contents import read_bytes
from seismocombo.exporting.logic_trees import nrml
from seismocombo.exporting.logic_trees.options import TreeOptions
from seismocombo.exporting.logic_trees.scaling_corners import build_corner_scenarios
from seismocombo.exporting.writers import readme
from seismocombo.exporting.writers.gmpe_table import compute_table_errors, write_gmpe_tables
from seismocombo.exporting.writers.table_case import TableCase
from seismocombo.exporting.writers.term_grids import TermGrids
from seismocombo.model.branches import Branch
from seismocombo.model.composite import Composite
from seismocombo.model.file.document import parse_document


def write_model(
    model: Composite, options: TreeOptions, existing_model_files: Iterable[str], directory: Path
) -> tuple[list[str], list[str]]:
    """Write `model` to `directory`. Return the text of each branch, and the README's paragraphs.

    `existing_model_files` are the composites that the region already has.
    """
    import_hazardlib()
    # The import registers the class, so that this process can read the exported tree.
    from seismocombo.exporting.gsim import SeismoComboGMPE

    model.save(directory / "composite.json")
    name = nrml.rename_by_content(directory / "composite.json")
    if any(
        _read_fit_identity(directory / other_name) == _read_fit_identity(directory / name)
        for other_name in existing_model_files
    ):
        raise InputError(
            "The tree already has this model in its region, so a weight would count it twice. Give the tree "
            "as it was before the model was added.",
            code="model_already_in_tree",
        )
    common_arguments = {"model_file": name, **_build_common_arguments(options)}
    common_arguments |= options.write_conversion_arguments(directory)
    if options.scaling:
        corners = {column: values.tolist() for column, values in build_corner_scenarios(model).items()}
        (directory / "scaling.json").write_text(json.dumps(corners), encoding="utf-8")
        common_arguments["scaling_file"] = nrml.rename_by_content(directory / "scaling.json")

    def format_branch(branch: Branch) -> str:
        sample_arguments = {"sample": branch.sample, "samples": options.samples, "seed": model.recipe.seed}
        median_arguments = sample_arguments if branch.sample else {"epsilon": branch.epsilon}
        slopes = {"slopes": branch.slopes} if branch.slopes else {}
        site = {} if branch.site_epsilon is None else {"site_epsilon": branch.site_epsilon}
        return nrml.format_gmpe(
            SeismoComboGMPE.__name__,
            {**common_arguments, **median_arguments, **slopes, **site, "sigma_factor": branch.sigma_factor},
        )

    return list(map(format_branch, options.build_branches())), readme.describe_gsim(
        options.attach_vertical_ratio(model.equation), options
    )


def _read_fit_identity(path: Path) -> list[object]:
    """Read what identifies the fit in the model file `path`, whichever release saved it."""
    document = parse_document(read_bytes(path), path.name)
    return [document["provenance"], document["recipe"], [spec["name"] for spec in document["candidates"]]]


def _build_common_arguments(options: TreeOptions) -> dict[str, object]:
    """Return the arguments of `SeismoComboGMPE` that all branches share and that are not its defaults."""
    amplification = options.amplification
    arguments: dict[str, object] = {
        "station": options.station,
        "terms": options.build_variant().term_tags,
        "total_variance": options.build_variant().total_variance,
        "sigma": options.sigma != TreeOptions.sigma and options.sigma,
        "sigma_mu_floor": float(options.sigma_mu_floor),
        **options.build_averaging_arguments(),
    }
    if amplification:
        arguments |= {
            "reference_vs30": amplification.reference_vs30,
            "amplified_imts": amplification.imts,
            "amplification": amplification.factors,
            "amplification_sigma": amplification.ln_errors,
            "rock_levels": amplification.rock_levels,
            "amplification_scatter": amplification.ln_scatters,
        }
    return {name: value for name, value in arguments.items() if value}


def write_gridded_tables(
    case: TableCase, branches: Sequence[Branch], directory: Path
) -> tuple[list[str], list[str]]:
    """Write the ergodic tables of `case` and the grids of its terms. Return what `write_tables` does."""
    case = case.without_optional_imts()
    grids = TermGrids.from_case(case, min(branch.sigma_factor for branch in branches))
    arguments = {"gmpe_name": "GMPETable", "grid_hdf5_file": grids.write(directory)}
    names, paragraphs = _write_table_files(case, branches, directory)
    texts = [nrml.format_gmpe("GridAdjustedGMPE", arguments | {"gmpe_table": name}) for name in names]
    return texts, paragraphs + readme.describe_grids(grids.imts, grids.compute_errors())


def write_tables(case: TableCase, branches: Sequence[Branch], directory: Path) -> tuple[list[str], list[str]]:
    """Write a GMPETable of `case` for each of `branches`. Return their texts, and the README's paragraphs."""
    names, paragraphs = _write_table_files(case.without_optional_imts(), branches, directory)
    return [nrml.format_gmpe("GMPETable", {"gmpe_table": name}) for name in names], paragraphs


def _write_table_files(
    case: TableCase, branches: Sequence[Branch], directory: Path
) -> tuple[list[str], list[str]]:
    """Write the table of each of `branches`. Return the files' names, and the README's paragraphs."""
    names = write_gmpe_tables(case, branches, directory)
    central_index = len(branches) // 2
    errors = compute_table_errors(case, branches[central_index], directory / names[central_index])
    return names, readme.describe_tables(case, errors)
