"""The `seismocombo` command. Every module in `commands` is a subcommand, run by its `run_command`."""

import atexit
import ctypes
import gc
import io
import pkgutil
import platform
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from seismocombo.cli import commands
from seismocombo.cli.input_protection import protect_command_inputs
from seismocombo.core.errors import InputError
from seismocombo.core.version import __version__

_M_ARENA_MAX = -8

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for module in pkgutil.iter_modules(commands.__path__):
    run_command = import_module(f"{commands.__name__}.{module.name}").run_command
    app.command(module.name)(protect_command_inputs(run_command))


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(__version__)
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Combine published ground-motion models with regional records into one composite for OpenQuake.

    \b
    Examples:
      seismocombo build ridgecrest -o socal
      seismocombo predict socal/model.json scenarios.csv
      seismocombo hazard socal/model.json job.ini -o hazard
    """


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments` or `sys.argv`. Invalid input exits 2, with no traceback."""
    # Unwind as Ctrl-C does, so that staged output is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # OpenQuake loads a million objects, which the default thresholds make the collector traverse repeatedly.
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        # By default each thread keeps the memory that it has freed, which adds a quarter to a build's peak.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # UTF-8, as in the written files. The locale's encoding may lack the characters of a name.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(arguments, prog_name="seismocombo")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
