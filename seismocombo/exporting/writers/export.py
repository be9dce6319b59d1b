"""`export`, which writes a directory of files for a hazard tool."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from seismocombo.candidates import import_hazardlib
from seismocombo.core.columns import get_motion
from seismocombo.core.errors import InputError
from seismocombo.core.io.logic_tree import list_regions, read_tree
from seismocombo.core.io.outputs import check_not_input, protect_input_files, stage_directory
from seismocombo.core.tectonics import REGIONS, parse_region
from seismocombo.exporting.logic_trees import nrml
from seismocombo.exporting.logic_trees.components import (
    check_one_motion,
    list_tree_motions,
    resolve_conversions,
)
from seismocombo.exporting.logic_trees.options import TreeOptions
from seismocombo.exporting.logic_trees.regions import match_regions, resolve_requested_regions
from seismocombo.exporting.logic_trees.scaling_corners import build_exported_equation
from seismocombo.exporting.writers import readme
from seismocombo.exporting.writers.branch_files import write_gridded_tables, write_model, write_tables
from seismocombo.exporting.writers.csv_tables import build_csv_tables, write_csv_tables
from seismocombo.exporting.writers.table_case import TableCase
from seismocombo.model.amplification_reader import AmplificationLike, read_amplification
from seismocombo.model.composite import Composite
from seismocombo.model.station_identity import identify_stations

FORMATS = ("openquake", "table", "csv")
_FIXED_FILE_NAMES = (
    nrml.TREE_FILE,
    readme.README_FILE,
    "ground_motion.csv",
    "branches.csv",
    "verification.csv",
)
_DIGEST_PATTERN = "[0-9a-f]" * nrml.DIGEST_LENGTH
_DIGEST_FILE_PATTERNS = (
    f"composite-{_DIGEST_PATTERN}.json",
    f"scaling-{_DIGEST_PATTERN}.json",
    f"ratio-{_DIGEST_PATTERN}.json",
    f"branch*-{_DIGEST_PATTERN}.hdf5",
    f"grids-{_DIGEST_PATTERN}.hdf5",
    f"files/{_DIGEST_PATTERN}/*",
)


def export(
    model: Composite | Sequence[Composite],
    folder: str | Path,
    to: str = "openquake",
    *,
    branches: int | None = None,
    sigma_spread: float = 0.0,
    station: str | None = None,
    tree: str | Path | None = None,
    region: str | Sequence[str] | None = None,
    stated: Mapping[str, float] | None = None,
    distance: str | None = None,
    nonergodic: bool = False,
    samples: int | None = None,
    weight: float = 1.0,
    sigma_mu_floor: float = 0.0,
    sigma: str = "fitted",
    scaling: bool = False,
    amplification: AmplificationLike | None = None,
    correlation: str | None = None,
    avg_periods: Sequence[float] | None = None,
    avg_band: Sequence[float] | None = None,
    component: str | None = None,
    damping: float | None = None,
    vertical_ratio: Composite | None = None,
) -> Path:
    """Write the composite for a hazard tool, with a README.txt that explains how to use it.

    Args:
        model: The composite, or a list with one for each tectonic region.
        folder: The output directory. An earlier export there is replaced.
        to: "openquake" (a logic tree and the model: exact), "table" (a logic tree and GMPETable files, for an
            engine without seismocombo) or "csv".
        branches: The number of branches of the median: 1, 3, 5 or 7. By default 3, or 7 if `nonergodic`.
        sigma_spread: Sigma's coefficient of variation, such as 0.1. Above zero, each branch splits in three.
        station: The id of a recorded station, to make the model specific to its site.
        tree: A logic tree's file. The result is that tree with the composite in its `region`.
        region: The tectonic region that each model serves. By default its own.
        stated: The predictors that a table or CSV holds fixed, such as {"vs30": 400}: m/s, km and degrees.
            A name such as "slab.hypo_depth" applies only to the model of that setting.
        distance: The distance (km) that a table or CSV runs over beside magnitude, such as "rrup".
        nonergodic: Add the source, site and path terms, at the job's hypocentres and sites. For "table",
            approximate them on grids, for OpenQuake 3.26 or later.
        samples: In place of `branches`, the number of non-ergodic maps to draw, with the recipe's seed.
        weight: The composite's share of its region in `tree`. The existing branches keep the rest.
        sigma_mu_floor: The minimum sigma_mu, in ln units.
        sigma: "fitted", or "candidates" for the weighted mean of the candidates' sigmas.
        scaling: In place of `branches`, 13 that also differ in scaling with magnitude and distance.
        amplification: Your amplification factors for one site, as for `Composite.predict`.
        correlation: OpenQuake's model between periods, for AvgSA. By default the tree's, or
            "baker_jayaram". With this or the next two, GMPEs of `tree` that lack AvgSA are averaged too.
        avg_periods: The periods of a job's "AvgSA", in s.
        avg_band: The periods of "AvgSA(T)": first and last as multiples of T, and count. By default
            (0.2, 1.5, 10).
        component: The horizontal component to convert to, such as "RotD100". This and the next two apply to
            every branch of `tree` too.
        damping: The damping of SA, as a fraction of critical from 0.005 to 0.3. By default 0.05.
        vertical_ratio: A V/H composite. The export is then of vertical motion, as for `Composite.predict`.

    Returns:
        The output directory.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> model = sc.combine(records, pool, sc.Recipe(imts=["PGA"]))
        >>> folder = sc.export(model, "for_openquake")
        >>> (folder / "gmpe_logic_tree.xml").is_file()
        True
    """
    options = TreeOptions(
        branches,
        sigma_spread,
        station,
        nonergodic,
        samples,
        weight,
        sigma_mu_floor,
        sigma,
        scaling,
        None if amplification is None else read_amplification(amplification),
        correlation,
        avg_periods,
        avg_band,
        component,
        damping,
        vertical_ratio,
    )
    models = [model] if isinstance(model, Composite) else list(model)
    input_paths = [Path(path) for path in (tree, amplification) if isinstance(path, str | Path)]
    with protect_input_files(input_paths):
        return write_export(
            options, models, folder, to, tree=tree, region=region, stated=stated, distance=distance
        )


def write_export(
    options: TreeOptions,
    models: Sequence[Composite],
    directory: str | Path,
    to: str = "openquake",
    *,
    tree: str | Path | None = None,
    region: str | Sequence[str] | None = None,
    stated: Mapping[str, float] | None = None,
    distance: str | None = None,
    avgsa_imts: Sequence[str] = (),
) -> Path:
    """Write `models` to `directory` as `export` does, with the options of the branches in `options`.

    `avgsa_imts` are the AvgSA measures that a job requests, on which all branches must agree.
    """
    _check_format_options(to, options, bool(tree), bool(stated or distance))
    equations = [model.equation for model in models]
    requested_regions = resolve_requested_regions(
        [equation.tectonic_region for equation in equations], region
    )
    root = read_tree(Path(tree)) if tree else None
    regions = match_regions(requested_regions, None if root is None else list_regions(root), tree)
    root = nrml.build_tree(regions) if root is None else root
    import_hazardlib()
    from seismocombo.exporting.logic_trees import avgsa, conversions

    if to == "openquake":
        options = avgsa.reconcile_averaging(options, root, avgsa_imts)
    elif options.station is not None:
        # A table cannot check a job's coordinates, so the id itself must select one station.
        for equation in equations:
            identify_stations(equation.stations, np.array([options.station], object), np.full((1, 2), np.nan))
    model_options = options.resolve_per_model(equations)
    if to != "csv" and not (options.component or options.vertical_ratio):
        components = resolve_conversions(
            [equation.horizontal for equation in equations], root, Path(tree or "").parent
        )
        model_options = [
            replace(item, component=name) for item, name in zip(model_options, components, strict=True)
        ]
    csv_tables = {}
    paragraphs = [] if to == "csv" else [readme.describe_tree(to == "openquake")]
    with stage_directory(directory, find_stale_patterns(Path(directory))) as staging_directory:
        for tree_region in regions:
            nrml.scale_weights(root, tree_region, 1 - options.weight)
        if tree:
            nrml.copy_branch_files(root, Path(tree).parent, staging_directory)
        conversions.check_earlier_conversions(root, options)
        if options.has_conversion_options:
            _check_converted_tree(to, root)
            conversions.apply_conversion(root, options, staging_directory)
        motions = [get_motion(options.attach_vertical_ratio(item).output_component) for item in equations]
        check_one_motion([*motions, *list_tree_motions(root, staging_directory)])
        if options.has_averaging_options:
            avgsa.apply_averaging(root, options, staging_directory)
        for model, tree_region, resolved_options in zip(models, regions, model_options, strict=True):
            has_grids, variant = (
                to == "table" and resolved_options.nonergodic,
                resolved_options.build_variant(),
            )
            branch_options = resolved_options.as_ergodic() if has_grids else resolved_options
            branches = branch_options.build_branches()
            if to != "csv" or len(models) > 1:
                paragraphs.append(readme.describe_branches(tree_region, branch_options))
            paragraphs.append(
                f"{model.caveat} {readme.describe_model(model.equation, resolved_options)}".strip()
            )
            if to == "openquake":
                texts, format_paragraphs = write_model(
                    model, resolved_options, nrml.find_model_files(root, tree_region), staging_directory
                )
            else:
                case = TableCase.from_stated(
                    build_exported_equation(model, resolved_options),
                    distance,
                    _select_stated_values(stated or {}, tree_region),
                    replace(variant, term_tags=()),
                )
                if to == "csv":
                    csv_tables[tree_region] = build_csv_tables(case, branches)
                    texts, format_paragraphs = [], readme.describe_csv(case)
                else:
                    write = write_gridded_tables if has_grids else write_tables
                    texts, format_paragraphs = write(case, branches, staging_directory)
            paragraphs += format_paragraphs
            weights = [resolved_options.weight * branch.weight for branch in branches]
            nrml.add_branches(
                root, tree_region, list(zip(texts, weights, strict=False)) if resolved_options.weight else []
            )
        if to == "csv":
            write_csv_tables(csv_tables, staging_directory)
        else:
            nrml.fill_imt_weights(root)
            nrml.write_tree(root, staging_directory / nrml.TREE_FILE)
        readme.write_readme(paragraphs, staging_directory)
    return Path(directory)


def _select_stated_values(stated: Mapping[str, float], region: str) -> dict[str, float]:
    """Return the `stated` values for `region`. A name such as "slab.hypo_depth" is for one setting only."""
    common = {name: value for name, value in stated.items() if name.partition(".")[0] not in REGIONS}
    prefix = f"{parse_region(region)}."
    return common | {
        name.removeprefix(prefix): value for name, value in stated.items() if name.startswith(prefix)
    }


def _check_format_options(to: str, options: TreeOptions, has_tree: bool, has_stated_values: bool) -> None:
    """Reject an unknown format `to`, and options that it does not support."""
    if to not in FORMATS:
        raise InputError(
            "Cannot export to {to!r}. Choose from {choices}.",
            code="unknown_export_format",
            to=to,
            choices=", ".join(FORMATS),
        )
    if (to == "csv" and options.nonergodic) or (to == "table" and options.samples):
        raise InputError(
            "A CSV export cannot hold non-ergodic terms, nor a table their samples. Export --to openquake, "
            "or use `predict --nonergodic` for your own sources and sites.",
            code="nonergodic_table",
        )
    if to != "openquake" and options.has_averaging_options:
        raise InputError("A table has no AvgSA. Export --to openquake, or use `predict`.", code="avgsa_table")
    if to != "openquake" and (options.vertical_ratio or options.build_variant().has_nonlinear_site):
        raise InputError(
            "A table holds neither a V/H model nor an amplification that depends on rock_level. Export --to "
            "openquake, or use `predict`.",
            code="site_model_table",
        )
    if to == "csv" and has_tree:
        raise InputError("A CSV export has no logic tree. Omit --tree.", code="csv_with_tree")
    if options.weight < 1 and not has_tree:
        raise InputError(
            "With a weight of {weight:g}, other branches keep the rest. Give them with --tree.",
            code="weight_without_tree",
            weight=options.weight,
        )
    if to == "openquake" and has_stated_values:
        raise InputError(
            "The OpenQuake class takes sites and mechanisms from the job. State them, or a distance, only "
            "for a table or CSV export.",
            code="stated_values_without_table",
        )


def _check_converted_tree(to: str, root: Element) -> None:
    """Reject a conversion in the format `to` if that cannot convert the branches under `root`."""
    if to == "table" and root.find(".//uncertaintyModel") is not None:
        raise InputError(
            "An engine without seismocombo cannot convert the other GMPEs of the tree to this component or "
            "damping. Export --to openquake, or omit --tree.",
            code="conversion_of_table_tree",
        )


def find_stale_patterns(directory: Path, subdirectory: str = ".") -> list[str]:
    """Return glob patterns, relative to `directory`, for the files of an earlier export in `subdirectory`.

    It is an error if an export would overwrite a file there that seismocombo did not write.
    """
    target = directory / subdirectory
    if readme.is_export_directory(target):
        check_not_input(target / nrml.TREE_FILE)
        return [f"{subdirectory}/{pattern}" for pattern in (*_FIXED_FILE_NAMES, *_DIGEST_FILE_PATTERNS)]
    for name in _FIXED_FILE_NAMES:
        if (target / name).exists():
            raise InputError(
                "The export would overwrite {path}, which seismocombo did not write. "
                "Choose another directory.",
                code="foreign_output",
                path=target / name,
            )
    return []
