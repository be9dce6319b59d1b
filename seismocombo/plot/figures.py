"""Creating figures and axes, and saving them to files."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from seismocombo.core.errors import InputError
from seismocombo.core.io.outputs import stage_file

FORMATS = ("png", "svg", "pdf")
AxesArray = NDArray[Any]

# In inches. `_LEGEND_WIDTH` is added for a legend beside the panel.
_PANEL_WIDTH, _PANEL_HEIGHT, _LEGEND_WIDTH = 6.0, 4.4, 2.6

_is_off_screen: ContextVar[bool] = ContextVar("off_screen", default=False)


@contextmanager
def off_screen() -> Iterator[None]:
    """Create figures without pyplot inside this block: no window opens, and none needs closing.

    Examples:
        >>> import seismocombo as sc
        >>> with sc.plot.off_screen():
        ...     sc.plot.save(sc.plot.attenuation("BooreEtAl2014"), "attenuation.svg")
    """
    token = _is_off_screen.set(True)
    try:
        yield
    finally:
        _is_off_screen.reset(token)


def _create_figure(width: float, height: float) -> Figure:
    if _is_off_screen.get():
        return Figure((width, height), layout="constrained")
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def ensure_axes(ax: Axes | None, *, wide: bool = False, rows: int = 0) -> Axes:
    """Return `ax`, or new axes if it is None: `wide` for a side legend, and with height for `rows` labels."""
    if ax is not None:
        return ax
    return _create_figure(
        _PANEL_WIDTH + wide * _LEGEND_WIDTH, min(max(_PANEL_HEIGHT, 1.3 + 0.2 * rows), 40.0)
    ).add_subplot()


def ensure_axes_grid(ax: Any, rows: int, columns: int, *, wide: bool = False, **sharing: Any) -> AxesArray:
    """Return `ax` as a (`rows`, `columns`) array, or new axes if it is None. `sharing` goes to `subplots`."""
    if ax is None:
        figure = _create_figure(
            2.4 + 2.9 * columns + wide * _LEGEND_WIDTH, max(_PANEL_HEIGHT, 1.2 + 2.6 * rows)
        )
        return np.asarray(figure.subplots(rows, columns, squeeze=False, **sharing))
    if np.size(ax) != rows * columns:
        raise InputError(
            "This figure has {rows} x {columns} panels, but ax= has {count}. Pass as many axes, or none.",
            code="wrong_axes_count",
            rows=rows,
            columns=columns,
            count=np.size(ax),
        )
    return np.asarray(ax, dtype=object).reshape(rows, columns)


def get_figure(drawn: Figure | Axes | AxesArray) -> Figure:
    """Return the top-level figure of `drawn`, the result of a plot function."""
    root: Figure = np.ravel(np.asarray(drawn, dtype=object))[0].figure.figure
    return root


def parse_figure_format(path: str | Path) -> str:
    """Return the one of `FORMATS` that the suffix of `path` names."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise InputError(
            "Cannot write a figure as {path}. End its name with .png, .svg or .pdf.",
            code="unknown_figure_format",
            path=path,
        )
    return suffix


def save(drawn: Figure | Axes | AxesArray, path: str | Path, *, dpi: int = 200) -> None:
    """Write the result of a plot function as PNG, SVG or PDF, according to the suffix of `path`.


    Args:
        drawn: A figure, its axes, or an array of them.
        path: The file, ending in .png, .svg or .pdf.
        dpi: Dots per inch of a PNG, and of crowded points in the other formats.

    Examples:
        >>> import seismocombo as sc
        >>> sc.plot.save(sc.plot.attenuation("BooreEtAl2014"), "attenuation.png", dpi=100)
    """
    file_format = parse_figure_format(path)
    with stage_file(path) as staged:
        get_figure(drawn).savefig(staged, format=file_format, dpi=dpi)
