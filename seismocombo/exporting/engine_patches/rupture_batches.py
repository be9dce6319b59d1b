"""Evaluation of the composite for many ruptures at once in the engine's tasks.

The engine evaluates one rupture at a time for fields, and one magnitude at a time for curves. Every candidate
is then called on a few sites, and nearly all of the time is the overhead of those calls.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from seismocombo.exporting.engine_patches.patch import ONLY_3_25, get_engine_version

# A batch ends once it has this many rupture-site pairs.
_BATCH_ROW_COUNT = 8192
# The engine rounds magnitudes to this many decimals before it groups ruptures by them.
_MAGNITUDE_DECIMALS = 3


@dataclass(frozen=True)
class _PreparedRupture:
    """Replaces a rupture `proxy` in the engine's loop, once its GmfComputer `computer` is built."""

    proxy: Any
    computer: Any

    def __getitem__(self, name: str) -> Any:
        return self.proxy[name]

    def to_ebr(self, _region: str) -> Self:
        return self


def generate_poes_in_batches(original: Any, cmaker: Any, ctx: Any) -> Iterator[Any]:
    """Run `gen_poes` (`original`) on batches of the magnitudes of `ctx`, prefetching their predictions."""
    from seismocombo.exporting.gsim import prefetch_predictions

    ctx.mag = np.round(ctx.mag, _MAGNITUDE_DECIMALS)
    magnitudes, row_counts = np.unique(ctx.mag, return_counts=True)
    batch_indices = (np.cumsum(row_counts) - row_counts) // _BATCH_ROW_COUNT
    for batch_index in np.unique(batch_indices):
        batch_magnitudes = magnitudes[batch_indices == batch_index]
        prefetch_predictions(cmaker.gsims, [ctx[ctx.mag == mag] for mag in batch_magnitudes], cmaker.imts)
        yield from original(cmaker, ctx[np.isin(ctx.mag, batch_magnitudes)])


def compute_fields_in_batches(
    original: Any, proxies: Iterable[Any], cmaker: Any, inputs: Any, source_filter: Any, *args: Any
) -> Any:
    """Run `_event_based` (`original`) on the rupture `proxies`, prefetching predictions batch by batch.

    `inputs` holds the stations in 3.25, and the secondary perils in 3.26.
    """
    # A scenario repeats one rupture, whose prediction is cached.
    if cmaker.scenario:
        return original(proxies, cmaker, inputs, source_filter, *args)
    from openquake.calculators import event_based

    get_computer, is_3_25 = event_based.get_computer, get_engine_version() in ONLY_3_25

    def build_computer(proxy: Any) -> Any:
        if is_3_25:
            return get_computer(cmaker, proxy, source_filter, *inputs)
        if (sites := source_filter.get_close_sites(proxy, cmaker.trt)) is None:
            raise event_based.FarAwayRupture
        return get_computer(cmaker, proxy.to_ebr(cmaker.trt), sites, inputs)

    # The prepared ruptures have already been filtered.
    null_filter = SimpleNamespace(get_close_sites=lambda *_: ())
    event_based.get_computer = lambda _, rupture, *__: rupture.computer
    try:
        return original(
            _prepare_ruptures(proxies, cmaker, build_computer), cmaker, inputs, null_filter, *args
        )
    finally:
        event_based.get_computer = get_computer


def _prepare_ruptures(
    proxies: Iterable[Any], cmaker: Any, build_computer: Callable[[Any], Any]
) -> Iterator[_PreparedRupture]:
    """Yield those of `proxies` that affect a site, each after the predictions of its batch are cached."""
    from seismocombo.exporting.gsim import prefetch_predictions

    pending_proxies = (proxy for proxy in proxies if proxy["mag"] >= cmaker.min_mag)
    while batch := list(_build_batch(pending_proxies, build_computer)):
        prefetch_predictions(cmaker.gsims, [rupture.computer.ctx for rupture in batch], cmaker.imts)
        yield from batch


def _build_batch(proxies: Iterator[Any], build_computer: Callable[[Any], Any]) -> Iterator[_PreparedRupture]:
    """Yield the next `proxies` that affect a site, until they have `_BATCH_ROW_COUNT` rupture-site pairs."""
    from openquake.calculators.event_based import FarAwayRupture

    row_count = 0
    for proxy in proxies:
        with suppress(FarAwayRupture):
            computer = build_computer(proxy)
            row_count += len(computer.ctx)
            yield _PreparedRupture(proxy, computer)
        if row_count >= _BATCH_ROW_COUNT:
            return
