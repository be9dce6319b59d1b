"""The guard that stops a command from overwriting any file named in its arguments."""

from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from pathlib import Path
from typing import Any

from seismocombo.core.io.outputs import check_not_input, protect_input_files


def protect_command_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` so that writing to any of its input files is an error."""

    @wraps(command)
    def run_protected(**arguments: Any) -> None:
        output = arguments.get("output")
        with protect_input_files(_list_input_paths(arguments)):
            if output:
                check_not_input(Path(output))  # Fail before the computation, and not after it.
            command(**arguments)

    return run_protected


def _list_input_paths(arguments: Mapping[str, Any]) -> Iterator[Path]:
    """Yield every path that the `arguments` other than the outputs may name."""
    output = arguments.get("output")
    for name, value in arguments.items():
        for argument in value if isinstance(value, list | tuple) else [value]:
            if name in ("output", "write_map") or not isinstance(argument, str | Path):
                continue
            # A logic tree may be followed by a colon and a region.
            for text in (str(argument), str(argument).rpartition(":")[0]):
                yield Path(text.strip()).expanduser()
            # Every file in an input directory may be read as an accelerogram, except a CSV table.
            if output and Path(argument).resolve() in output.resolve().parents and output.suffix != ".csv":
                yield output
