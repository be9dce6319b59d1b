"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from seismocombo.core.errors import InputError

if TYPE_CHECKING:
    from seismocombo.candidates import Pool
    from seismocombo.model.recipe import Recipe

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.json written by `build`.")]
Models = Annotated[
    list[Path], typer.Argument(metavar="MODEL...", help="A model.json written by `build`, for each region.")
]
Candidates = Annotated[
    list[str] | None,
    typer.Option(
        "--candidate",
        "-c",
        help="A pool, a GMPE, a logic tree (.xml), a table (.csv) or your relations (.py). Repeat for more. "
        "[default: the pool for the records' tectonic setting]",
    ),
]
Relations = Annotated[
    list[Path] | None,
    typer.Option("--relations", help="The Python file of your own relations in the model. It will be run."),
]
Imts = Annotated[
    list[str] | None,
    typer.Option("--imt", help="A measure, as PGA or 'SA(1.0)'. Repeat for more. [default: all there are]"),
]
RecipeFile = Annotated[
    Path | None, typer.Option("--recipe", help="A recipe TOML file. `seismocombo recipe` prints one.")
]
OutputFile = Annotated[Path | None, typer.Option("--output", "-o", help="File to write.")]
OutputDirectory = Annotated[Path, typer.Option("--output", "-o", help="Directory to write to.")]
ConfirmUnits = Annotated[
    bool,
    typer.Option("--confirm-units", help="Skip the check that the records' units are plausible."),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="The encoding of the text tables, as cp1254. [default: detect UTF-8, UTF-16 or Windows-1252]",
    ),
]
Jobs = Annotated[int, typer.Option("--jobs", "-j", help="Workers; -1 uses every core.")]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", help="Address of a Dask scheduler that is to run the refits.")
]
NonErgodic = Annotated[
    bool, typer.Option("--nonergodic", help="Add the source, site and path terms, which depend on location.")
]
IncludeFitted = Annotated[
    bool,
    typer.Option("--include-fitted", help="Also score the earthquakes that a composite was fitted to."),
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress, notes or summary.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def load_pool(
    names: list[str] | None,
    encoding: str | None,
    *,
    nonergodic: bool = False,
    relations: list[Path] | None = None,
) -> "Pool | None":
    """Load the candidates `names` with the options of `load_candidates`; None if there are none."""
    from seismocombo.model.candidate_sources import load_candidates
    from seismocombo.model.composite_candidate import find_composites

    options: dict[str, Any] = {"encoding": encoding, "nonergodic": nonergodic, "relations": relations or ()}
    pool = load_candidates(names, **options) if names else None
    if nonergodic and not find_composites(pool or ()):
        raise InputError(
            "--nonergodic adds a composite's terms. Give a model.json.", code="nonergodic_needs_model"
        )
    return pool


def load_recipe(path: Path | None, imts: list[str] | None, confirm_units: bool) -> "Recipe":
    """Load the recipe at `path`, or the default one, and override it with `imts` and `confirm_units`."""
    from seismocombo.model.recipe import Recipe

    recipe = Recipe.load(path) if path else Recipe()
    return recipe.changed(imts=imts or recipe.imts, confirm_units=confirm_units or recipe.confirm_units)
