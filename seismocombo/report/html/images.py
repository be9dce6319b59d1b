"""Rendering figures as embedded PNGs. Margins are fixed: automatic layout would double the drawing time."""

import base64
import gc
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave

from seismocombo.plot.figures import get_figure

_DPI = 115
# In inches: a figure that takes half of the page's width, and a small one that takes a third.
_SIZE, _SMALL_SIZE = (6.0, 4.3), (4.2, 3.3)
_LEFT_MARGIN, _RIGHT_MARGIN, _BOTTOM_MARGIN, _TITLE_LINE_HEIGHT = 0.68, 0.12, 0.52, 0.17
# The left margin, in inches, that the tick labels of a logarithmic amplitude axis need.
AMPLITUDE_MARGIN = 0.8


def create_axes(
    *,
    small: bool = False,
    left: float = _LEFT_MARGIN,
    right: float = _RIGHT_MARGIN,
    title_lines: int = 1,
    fixed_aspect: bool = False,
) -> Axes:
    """Create axes on a new figure, with `left` and `right` margins in inches and room for `title_lines`.

    Set `fixed_aspect` for a map: its axes shrink to their aspect ratio, and the labels must follow them.
    """
    width, height = _SMALL_SIZE if small else _SIZE
    axes_width, axes_height = (
        width - left - right,
        height - _BOTTOM_MARGIN - 0.12 - _TITLE_LINE_HEIGHT * title_lines,
    )
    ax = Figure((width, height)).add_axes(
        (left / width, _BOTTOM_MARGIN / height, axes_width / width, axes_height / height)
    )
    if not fixed_aspect:
        # The grid makes tick marks redundant.
        ax.tick_params(bottom=False, left=False, pad=0)
        ax.xaxis.set_label_coords(0.5, -0.29 / axes_height)
        ax.yaxis.set_label_coords((0.2 - left) / axes_width, 0.5)
    ax.locator_params(nbins=5 if small or fixed_aspect else 7)
    return ax


@contextmanager
def freeze_existing_objects() -> Iterator[None]:
    """Exempt existing objects from garbage collection inside this block.

    Figures are freed by the cycle collector, which would otherwise traverse all of OpenQuake each time.
    """
    if gc.get_freeze_count():
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@dataclass(frozen=True)
class EmbeddedImage:
    """A figure as a PNG `data_url`, with its size in pixels. The page gives it its `number`."""

    data_url: str
    width: int
    height: int
    caption: str
    number: int = 0


@dataclass
class ImageRenderer:
    """Renders figures. Those of one size share an Agg renderer, which caches text extents."""

    renderers: dict[tuple[int, int], Any] = field(default_factory=dict)

    def render(self, ax: Axes, caption: str) -> EmbeddedImage:
        """Render the figure of `ax` as an image with `caption`."""
        figure, image = get_figure(ax), io.BytesIO()
        figure.set_dpi(_DPI)
        size = FigureCanvasAgg(figure).get_width_height()
        if size not in self.renderers:
            self.renderers[size] = RendererAgg(*size, _DPI)  # type: ignore[no-untyped-call]
        self.renderers[size].clear()
        figure.draw(self.renderers[size])
        imsave(image, self.renderers[size].buffer_rgba(), format="png", pil_kwargs={"compress_level": 3})
        return EmbeddedImage(
            f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}", *size, caption
        )
