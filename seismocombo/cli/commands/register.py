"""`seismocombo register`."""

from typing import Annotated

import typer

from seismocombo.cli.options import Quiet
from seismocombo.cli.output import print_note


def run_command(
    undo: Annotated[bool, typer.Option("--undo", help="Remove the registration.")] = False,
    quiet: Quiet = False,
) -> None:
    """Let plain `oq` in this Python environment run exported logic trees.

    Adds two small files to site-packages. The engine still works if seismocombo is later uninstalled.

    \b
    Examples:
      seismocombo register
      seismocombo register --undo
    """
    from seismocombo.exporting.registration import register, unregister

    print_note(unregister() if undo else register(), quiet=quiet)
