"""The epistemic spread of a run's design levels: the width of its fractiles and the split of its variance."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from openquake.calculators.getters import map_getters
from openquake.hazardlib import valid

from seismocombo.core.arrays import Floats
from seismocombo.exporting.curve_statistics import interpolate_level
from seismocombo.exporting.hazard.curve_results import HazardCurves
from seismocombo.exporting.hazard.parameters import Parameters
from seismocombo.exporting.hazard.variance_shares import compute_variance_shares

# The width of the fractiles is the design level of the second over that of the first.
_WIDTH_FRACTILES = (0.05, 0.95)
# The number of sites at which the variance is split. Each needs the curves of every path through the tree.
_MAX_SPLIT_SITES = 20
# In a sampled tree, a branch set's share is overstated by about its branch count over the path count.
_MIN_SAMPLES_PER_BRANCH = 10


class _BranchSet(NamedTuple):
    """A branch set's `kind` of uncertainty, its region or id as `name`, and the `branches` of all paths."""

    kind: str
    name: str
    branches: Sequence[str]


def request_width_fractiles(parameters: Parameters) -> Parameters:
    """Return `parameters` with `_WIDTH_FRACTILES` among its quantiles, if it requests any."""
    if not (requested := valid.probabilities(parameters.get("quantiles", ""))):
        return parameters
    return parameters | {"quantiles": " ".join(map(str, sorted({*requested, *_WIDTH_FRACTILES})))}


def add_fractile_widths(
    curves: HazardCurves, poes: Sequence[float], requested: Sequence[float]
) -> HazardCurves:
    """Return `curves` with the ratio of the levels of `_WIDTH_FRACTILES` at `poes`, or NaN without them.

    If any fractiles are `requested`, only those and the mean are kept.
    """
    levels = curves.interpolate_levels(poes)
    low, high = (
        levels[:, [curves.fractiles.index(fractile)]] if fractile in curves.fractiles else np.nan
        for fractile in _WIDTH_FRACTILES
    )
    widths = np.broadcast_to(high / low, levels[:, :1].shape)
    table = _build_rows(curves, widths, poes).assign(width=widths.ravel())
    kept_indices = [
        index
        for index, fractile in enumerate(curves.fractiles)
        if np.isnan(fractile) or fractile in requested or not len(requested)
    ]
    fractiles = tuple(curves.fractiles[index] for index in kept_indices)
    return replace(curves, fractiles=fractiles, poes=curves.poes[:, kept_indices], fractile_widths=table)


def _build_rows(curves: HazardCurves, values: Floats, poes: Sequence[float]) -> pd.DataFrame:
    """Build the labels of `values` (site, 1, imt, poe) of `curves` at `poes`, indexed by site."""
    table = curves.build_label_table(values, poe=np.array(poes)).drop(columns="fractile")
    return table.set_axis(np.arange(len(values)).repeat(values[0].size))


def add_variance_shares(curves: HazardCurves, poes: Sequence[float], calculator: Any) -> HazardCurves:
    """Return `curves` with each branch set's share in the variance of ln design level at `poes`.

    `calculator` has finished a classical run. A large job is split at evenly spaced sites.
    """
    oq, tree = calculator.oqparam, calculator.full_lt.init()
    branch_sets = [branch_set for branch_set in _list_branch_sets(tree) if len(set(branch_set.branches)) > 1]
    branch_count = sum(len(set(branch_set.branches)) for branch_set in branch_sets)
    # With site labels, the paths' weights differ between sites.
    if (
        not branch_sets
        or oq.site_labels
        or 0 < oq.number_of_logic_tree_samples < _MIN_SAMPLES_PER_BRANCH * branch_count
    ):
        return curves
    site_indices = np.unique(np.linspace(0, len(curves.lon) - 1, _MAX_SPLIT_SITES).round().astype(int))
    levels_by_site = {
        site_index: np.stack([interpolate_level(poe, curves.levels, path_curves) for poe in poes], axis=-1)
        for site_index, path_curves in _read_path_curves(calculator, site_indices, curves.levels.shape)
    }
    # The axes are (imt, path, site, poe).
    ln_levels = np.log([levels_by_site[site_index] for site_index in site_indices]).transpose(2, 1, 0, 3)
    deviations, shares = zip(
        *(
            compute_variance_shares(
                values.reshape(len(values), -1),
                tree.gsim_lt.wget(tree.weights, imt).astype(float),
                [branch_set.branches for branch_set in branch_sets],
            )
            for imt, values in zip(curves.imts, ln_levels, strict=True)
        ),
        strict=True,
    )

    def flatten(by_imt: Any) -> Floats:
        return np.reshape(by_imt, (len(curves.imts), -1, len(poes))).swapaxes(0, 1).ravel()

    rows = _build_rows(curves, np.empty((len(curves.lon), 1, len(curves.imts), len(poes))), poes)
    rows = rows.loc[site_indices].assign(ln_level_std=flatten(deviations))
    names = [branch_set[:2] for branch_set in branch_sets] + [("interaction", "")] * (len(branch_sets) > 1)
    table = pd.concat(
        rows.assign(kind=kind, branch_set=name, share=flatten(np.array(shares)[:, index]))
        for index, (kind, name) in enumerate(names)
    )
    return replace(curves, variance_shares=table.sort_index(kind="stable"))


def _list_branch_sets(tree: Any) -> Iterator[_BranchSet]:
    """Yield the branch sets of the engine's full logic `tree`: those of the sources, then one per region."""
    paths = tree.get_realizations()
    source_branches = zip_longest(*(path.sm_lt_path for path in paths), fillvalue="")
    for branch_set, branches in zip(tree.source_model_lt.branchsets, source_branches, strict=False):
        yield _BranchSet(branch_set.uncertainty_type, branch_set.id, branches)
    gmpe_branches = zip(*(path.gsim_lt_path for path in paths), strict=True)
    for region, branches in zip(tree.gsim_lt.values, gmpe_branches, strict=True):
        yield _BranchSet("gmpeModel", region, branches)


def _read_path_curves(
    calculator: Any, site_indices: Any, shape: tuple[int, ...]
) -> Iterator[tuple[int, Floats]]:
    """Yield each of `site_indices` with its curves (path, imt, level), where `shape` is (imt, level)."""
    sites = calculator.datastore["sitecol"]
    for getter in map_getters(calculator.datastore, calculator.full_lt):
        for site_index in np.intersect1d(getter.sids, site_indices):
            poes = getter.get_hcurve(site_index)
            if calculator.amplifier:
                poes = calculator.amplifier.amplify(sites.ampcode[site_index], poes)
            yield site_index, poes.T.reshape(-1, *shape)
