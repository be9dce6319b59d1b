"""The plan of a hazard comparison, and the validation that needs no engine."""

import configparser
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Self

from seismocombo.core.errors import InputError
from seismocombo.core.io.contents import read_bytes
from seismocombo.core.io.logic_tree import list_regions, read_tree
from seismocombo.exporting.logic_trees.options import TreeOptions
from seismocombo.exporting.logic_trees.regions import assign_regions, match_regions, resolve_requested_regions
from seismocombo.model.amplification_reader import AmplificationLike, read_amplification
from seismocombo.model.file.document import parse_document, translate_decoding_errors

# A scenario's rupture has no region, and its tree need not name one.
ANY_REGION = "*"


@dataclass(frozen=True)
class HazardPlan:
    """A comparison to run.

    Args:
        model: The composite's file, or a list with one for each tectonic region. A second one for a region is
            run in place of the first, as the tree "alternative".
        job: The OpenQuake job's .ini file.
        relations: The Python files of the user's own relations in the models.
        branches: The number of branches of the median: 1, 3, 5 or 7. By default 3, or 7 if non-ergodic.
        sigma_spread: Sigma's coefficient of variation, such as 0.1. Above zero, each branch splits in three.
        station: The id of a recorded station, to make the model specific to its site.
        region: The tectonic region that each model applies to. By default the one that it was built for.
        workers: The number of processes: -1 for every core, and None for every core if the job is large
            enough to benefit.
        nonergodic: Also run the job with the source, site and path terms, as the tree "nonergodic".
        samples: For that tree, the number of sampled maps, which replace `branches`.
        weight: The composite's share of its region. This and the rest are as for `export`.
        vertical_ratio: The file of a V/H composite, to give vertical motion.

    Examples:
        >>> plan = HazardPlan([Path("crust.json"), Path("slab.json")], Path("job.ini"), weight=0.4)
        >>> plan.build_tree_options().weight
        0.4
    """

    model: Path | Sequence[Path]
    job: Path
    relations: tuple[Path, ...] = ()
    branches: int | None = None
    sigma_spread: float = 0.0
    station: str | None = None
    region: str | Sequence[str] | None = None
    workers: int | None = None
    nonergodic: bool = False
    samples: int | None = None
    _: KW_ONLY
    weight: float = 1.0
    sigma_mu_floor: float = 0.0
    sigma: str = "fitted"
    scaling: bool = False
    amplification: AmplificationLike | None = None
    correlation: str | None = None
    avg_periods: Sequence[float] | None = None
    avg_band: Sequence[float] | None = None
    component: str | None = None
    damping: float | None = None
    vertical_ratio: Path | None = None

    @property
    def model_paths(self) -> list[Path]:
        return [Path(self.model)] if isinstance(self.model, str | Path) else list(map(Path, self.model))

    def build_tree_options(self) -> TreeOptions:
        """Build and validate the options of the composite's logic tree, without any V/H model."""
        return TreeOptions(
            self.branches,
            self.sigma_spread,
            self.station,
            self.nonergodic,
            self.samples,
            self.weight,
            self.sigma_mu_floor,
            self.sigma,
            self.scaling,
            None if self.amplification is None else read_amplification(self.amplification),
            self.correlation,
            self.avg_periods,
            self.avg_band,
            self.component,
            self.damping,
        )

    def split_alternatives(self) -> list[Self]:
        """Return a plan with the first model of each region and, if any region has two, one with the last."""
        paths = self.model_paths
        regions = assign_regions(list(map(_read_model_region, paths)), self.region)
        indices_by_region: dict[str, list[int]] = {}
        for index, region in enumerate(regions):
            indices_by_region.setdefault(str(region).strip().lower(), []).append(index)
        indices = max(indices_by_region.values(), key=len)
        if len(indices) > 2:
            raise InputError(
                "{model_count} models are for the region {region!r}. Compare two at a time, or name their "
                "regions with --region.",
                code="too_many_alternatives",
                model_count=len(indices),
                region=regions[indices[0]],
            )
        selections = [[group[end] for group in indices_by_region.values()] for end in (0, -1)[: len(indices)]]
        return [
            replace(
                self,
                model=[paths[index] for index in selection],
                region=self.region and [str(regions[index]) for index in selection],
            )
            for selection in selections
        ]

    def validate(self) -> None:
        """Reject invalid options, three models for one region, and a region that the job's tree lacks."""
        self.build_tree_options()
        if self.workers is not None and self.workers < 1 and self.workers != -1:
            raise InputError(
                "There cannot be {workers} workers. Give 1 or more, or -1 for every core.",
                code="invalid_worker_count",
                workers=self.workers,
            )
        if not self.job.is_file():
            raise InputError(
                "There is no job file {job}. Give the path of your job.ini.",
                code="job_not_found",
                job=self.job,
            )
        if self.job.suffix.lower() == ".json":
            raise InputError(
                "{job} is not a job. Give your job.ini last, after the models.",
                code="not_a_job",
                job=self.job,
            )
        if self.vertical_ratio:
            _read_model_region(Path(self.vertical_ratio))
        for plan in self.split_alternatives():
            requested = resolve_requested_regions(
                list(map(_read_model_region, plan.model_paths)), plan.region
            )
        tree = _find_tree_file(self.job)
        if tree and ANY_REGION not in (tree_regions := list_regions(read_tree(tree))):
            # A model without a region may still apply to the only region that has sources.
            match_regions([region for region in requested if region], tree_regions, self.job)


def _read_model_region(model_path: Path) -> str | None:
    """Read the tectonic region of `model_path` without loading its candidates, which takes seconds."""
    with translate_decoding_errors(str(model_path)):
        region: str | None = parse_document(read_bytes(model_path), str(model_path))["equation"][
            "tectonic_region"
        ]
    return region


def _read_job_parameters(job: Path) -> dict[str, str]:
    """Read the parameters of `job`, or return {} if it is malformed. The engine reports that later."""
    parser = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error, UnicodeError):
        parser.read(job, encoding="utf-8-sig")
        return {name: value for section in parser.values() for name, value in section.items()}
    return {}


def _find_tree_file(job: Path) -> Path | None:
    """Find the GMPE logic tree that `job` names, if it exists."""
    name = _read_job_parameters(job).get("gsim_logic_tree_file")
    return job.parent / name if name and (job.parent / name).is_file() else None


def list_job_files(job: Path) -> list[Path]:
    """List every path that `job` may refer to: each parameter's value, and each word in it."""
    return [
        job.parent / token
        for value in _read_job_parameters(job).values()
        for token in (value, *value.split())
    ]
