"""`seismocombo recipe`."""

from typing import Annotated

import typer

from seismocombo.cli import options
from seismocombo.core.errors import InputError


def run_command(
    output: options.OutputFile = None,
    published: Annotated[bool, typer.Option("--published", help="Start from the thesis as printed.")] = False,
) -> None:
    """Print a recipe file with every option explained, to edit and pass to --recipe.

    \b
    Examples:
      seismocombo recipe -o recipe.toml
      seismocombo build ridgecrest --recipe recipe.toml -o socal
    """
    from seismocombo.core.io.outputs import stage_file
    from seismocombo.model.recipe import Recipe
    from seismocombo.model.recipe.toml import format_recipe_toml

    unedited = [format_recipe_toml(Recipe()), format_recipe_toml(Recipe(method="published"))]
    text = unedited[published]
    if output is None:
        print(text, end="")
        return
    if output.is_file() and output.read_text("utf-8", "replace") not in ("", *unedited):
        raise InputError(
            "The recipe would overwrite your edits in {path}. Choose another name.",
            code="edited_recipe_exists",
            path=output,
        )
    with stage_file(output) as staged:
        staged.write_text(text, encoding="utf-8")
