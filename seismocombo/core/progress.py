"""Progress bars: shown by the commands and in notebooks, hidden in scripts."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

_is_progress_shown: ContextVar[bool | None] = ContextVar("progress_shown", default=None)


@contextmanager
def show_progress(shown: bool = True) -> Iterator[None]:
    """Turn progress on or off inside a `with` block.

    Args:
        shown: Whether long work reports on standard error. Outside any block it does so only in a notebook.

    Examples:
        >>> import seismocombo as sc
        >>> with sc.show_progress(False):
        ...     records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
    """
    token = _is_progress_shown.set(shown)
    try:
        yield
    finally:
        _is_progress_shown.reset(token)


def track_progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` with a progress bar on standard error. Nested work shows no bar of its own."""
    shown = _is_progress_shown.get()
    if not ("ipykernel" in sys.modules if shown is None else shown):
        yield from items
        return
    from tqdm import tqdm

    if not sys.stderr.isatty() and shown:
        print(f"{description}...", file=sys.stderr)
    # A bar would clutter a log, so it is drawn only on a terminal, or in a notebook after one second.
    with show_progress(False):
        yield from tqdm(
            items, description, total, leave=False, delay=0.0 if shown else 1.0, disable=shown and None
        )
