"""The table of scores from the losses of every refit, with jackknife intervals over earthquake groups."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools, Floats, Ints
from seismocombo.stats import error_estimators
from seismocombo.stats.sampling.jackknife import compute_jackknife_margin, compute_jackknife_means
from seismocombo.validation.fold import LOSSES, METHODS, LossSums
from seismocombo.validation.nonergodic import NONERGODIC_METHODS

# Subsets of the tested records that have their own columns. The last two require non-ergodic terms.
ZONES = ("near", "recorded", "new_site")
_ZONE_COLUMN_SUFFIXES = {
    "mse_ratio": "ratio",
    "ratio_low": "low",
    "ratio_high": "high",
    "cover90": "cover90",
    "events": "events",
}
COLUMNS = (
    "imt", "method", "mse", "mse_ratio", "ratio_low", "ratio_high",
    "composite_ratio", "composite_low", "composite_high",
    "llh", "bits_gained", "bits_low", "bits_high", "cover90", "cover_low", "cover_high",
    "records", "events", "near_ratio", "near_low", "near_high", "near_cover90", "near_events",
    "estimator", "split",
)  # fmt: skip
_CONFIDENCE_LEVEL = 0.9
_MSE, _LLH, _COVER, _NO_INFORMATION = range(len(LOSSES))


def compute_replicates(sums: LossSums) -> Floats:
    """Return the mean losses of `sums`, then the means without each group: (1 + group, imt, loss, method)."""
    return compute_jackknife_means(sums.totals, sums.weights[:, :, None, None])


def estimate_632_losses(apparent: Floats, out_of_bag: Floats, *, plus: bool) -> Floats:
    """Combine the `apparent` and `out_of_bag` losses by the .632 rule; with `plus`, the MSE by .632+."""
    losses = error_estimators.estimate_632_error(apparent, out_of_bag)
    if plus:
        losses[:, :, _MSE] = error_estimators.estimate_632_plus_error(
            apparent[:, :, _MSE], out_of_bag[:, :, _MSE], apparent[:, :, _NO_INFORMATION]
        )
    return losses


def apply_criterion_penalty(apparent: Floats, counts: Floats, dimensions: Floats, criterion: str) -> Floats:
    """Penalise the `apparent` squared error by `criterion`, for `counts` records and `dimensions` parameters.

    An information criterion gives neither the other losses nor an interval, so those are NaN.
    """
    errors = error_estimators.estimate_penalised_error(
        apparent[0, :, _MSE], counts[:, None], dimensions, criterion
    )
    losses = np.full(apparent.shape, np.nan)
    losses[0, :, _MSE] = np.where(np.isinf(errors), np.nan, errors)
    return losses


def build_score_table(
    zones: Sequence[tuple[Floats, LossSums]],
    groups: Ints,
    imts: tuple[str, ...],
    nonergodic_imts: Sequence[str],
    training_event_count: float,
) -> pd.DataFrame:
    """Build the table of `validate`.

    Args:
        zones: The replicates and the sums of all tested records, and then of each of `ZONES`.
        groups: The jackknife group of each earthquake.
        imts: The study's measures.
        nonergodic_imts: If not empty, the only measures of the site-specific methods and the station zones.
        training_event_count: The mean number of earthquakes in a training set.
    """

    def tabulate_zones(selected_imts: Sequence[str], zone_names: Sequence[str]) -> pd.DataFrame:
        """Tabulate all tested records at `selected_imts`, with the columns of each of `zone_names`."""
        tables = {}
        for zone, (losses, tested) in zip(("all", *zone_names), zones, strict=False):
            if (scored := tested.scored & np.isin(imts, selected_imts)[:, None]).any():
                tables[zone] = _tabulate_scores(
                    losses, replace(tested, scored=scored), groups, imts, training_event_count
                )
        return _add_zone_columns(
            tables["all"], {zone: tables.get(zone, tables["all"][:0]) for zone in zone_names}
        )

    table, site_methods = tabulate_zones(imts, ZONES[:1]), [*NONERGODIC_METHODS, "composite_at_stations"]
    errors = table.groupby("method")["mse"].sum()
    # A row would duplicate the composite's if no fold had terms, or no tested record a recorded station.
    is_distinct = {
        name: errors[name] not in (0.0, errors["composite"]) for name in ("nonergodic", site_methods[-1])
    }
    is_distinct["best_single_at_stations"] = any(is_distinct.values())
    if nonergodic_imts and any(is_distinct.values()):
        nonergodic_table = tabulate_zones(nonergodic_imts, ZONES)
        table = table.merge(
            nonergodic_table[
                ["imt", "method", *nonergodic_table.columns.difference(table.columns, sort=False)]
            ],
            how="left",
        )
        table = pd.concat(
            [
                table[~table["method"].isin(site_methods)],
                nonergodic_table[nonergodic_table["method"].isin(site_methods)],
            ]
        )
        table = table.sort_values("imt", key=lambda names: names.map(("all", *imts).index), kind="stable")
    is_shown = table["method"].map(is_distinct).ne(False)
    zero_counts = dict.fromkeys(table.filter(like="_events"), 0)
    table = table[is_shown].fillna(zero_counts).astype(dict.fromkeys(zero_counts, int)).reset_index(drop=True)
    return table[[*COLUMNS[:-2], *table.columns.difference(COLUMNS, sort=False)]]


def _tabulate_scores(
    losses: Floats, tested: LossSums, groups: Ints, imts: tuple[str, ...], training_event_count: float
) -> pd.DataFrame:
    """Tabulate `losses` by imt and method, after the means over "all" measures (geometric for the MSE)."""
    scored = np.flatnonzero(tested.scored.any(axis=1))
    losses, is_tested, records = losses[:, scored], tested.weights[:, scored] > 0, tested.scored[scored]
    ln_mse = np.log(np.maximum(losses[:, :, _MSE], np.finfo(float).eps))
    scores = [_prepend_imt_mean(values) for values in (ln_mse, losses[:, :, _LLH], losses[:, :, _COVER])]
    is_tested = np.column_stack([is_tested.any(axis=1), is_tested])
    labels = pd.MultiIndex.from_product(
        [["all", *(imts[imt_index] for imt_index in scored)], METHODS], names=["imt", "method"]
    )
    # The jackknife captures only the sampling variance of the tested earthquakes. Each training earthquake
    # adds about as much (Nadeau and Bengio 2003): for k folds, the variance grows by 1 + k / (k - 1).
    inflation = np.sqrt(1 + is_tested[:, 0].sum() / training_event_count)
    is_group_tested = np.column_stack([np.bincount(groups, column) > 0 for column in is_tested.T])
    columns = _compare_methods(scores[0], scores[1], scores[2], is_group_tested[:, :, None], inflation)
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, labels)
    table["records"] = np.repeat([records.any(axis=0).sum(), *records.sum(axis=1)], len(METHODS))
    table["events"] = np.repeat(is_tested.sum(axis=0), len(METHODS))
    return table.reset_index()


def _add_zone_columns(table: pd.DataFrame, zones: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Add to `table` the columns of `_ZONE_COLUMN_SUFFIXES` from each table of `zones`."""
    for zone, zone_table in zones.items():
        names = {column: f"{zone}_{suffix}" for column, suffix in _ZONE_COLUMN_SUFFIXES.items()}
        table = table.merge(zone_table[["imt", "method", *names]].rename(columns=names), how="left")
    return table


def _prepend_imt_mean(values: Floats) -> Floats:
    """Prepend the mean over the measures to `values` (replicate, imt, method)."""
    return np.concatenate([values.mean(axis=1, keepdims=True), values], axis=1)


def _compare_methods(
    ln_mse: Floats, llh: Floats, cover: Floats, is_tested: Bools, inflation: float
) -> dict[str, Floats]:
    """Compute each column (imt, method) from the replicates of `ln_mse`, `llh` and `cover`.

    Methods are compared on the same earthquakes, so their common sampling error cancels. `is_tested` marks
    the jackknife groups of each measure, and `inflation` scales the intervals.
    """

    def compute_interval(replicates: Floats) -> Floats:
        margin = inflation * compute_jackknife_margin(replicates, is_tested, _CONFIDENCE_LEVEL)
        return np.array([replicates[0], replicates[0] - margin, replicates[0] + margin])

    composite, single = ([METHODS.index(name)] for name in ("composite", "best_single"))
    intervals = {
        ("mse_ratio", "ratio_low", "ratio_high"): np.exp(compute_interval(ln_mse - ln_mse[..., single])),
        ("composite_ratio", "composite_low", "composite_high"): np.exp(
            compute_interval(ln_mse[..., composite] - ln_mse)
        ),
        ("bits_gained", "bits_low", "bits_high"): compute_interval(llh[..., single] - llh),
        ("cover90", "cover_low", "cover_high"): compute_interval(cover).clip(0.0, 1.0),
    }
    columns = {"mse": np.exp(ln_mse[0]), "llh": llh[0]}
    for names, values in intervals.items():
        columns.update(zip(names, values, strict=True))
    return columns
