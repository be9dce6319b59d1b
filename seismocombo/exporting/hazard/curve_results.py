"""The hazard curves of a comparison, and the tables derived from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.imts import get_imt_type, get_period
from seismocombo.core.io.csv_writer import write_csv
from seismocombo.exporting.curve_statistics import interpolate_level
from seismocombo.model.conversions.conversion import Conversion

_TREES_BY_RATIO = {
    "ratio": ("composite", "original"),
    "nonergodic_ratio": ("nonergodic", "composite"),
    "alternative_ratio": ("alternative", "composite"),
    "alternative_nonergodic_ratio": ("alternative_nonergodic", "nonergodic"),
}


def get_spectral_period(imt: str) -> float:
    """Return the period in s of `imt` in a response spectrum: 0 for PGA, and NaN if it has no position."""
    return get_period(imt) or (0.0 if get_imt_type(imt).is_on_spectrum else np.nan)


def concatenate_trees(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the `tables` of several trees, with `tree` as the first column."""
    return pd.concat(tables, names=["tree"]).reset_index("tree").reset_index(drop=True)


def label_motion(table: pd.DataFrame, motion: Conversion | None) -> pd.DataFrame:
    """Return `table` with the `component` and `damping` of `motion`, unless that is None."""
    return table.assign(**motion.build_label_columns(table["imt"], "")) if motion and len(table) else table


def compare_trees(rows: pd.DataFrame, labels: list[str], value_column: str) -> pd.DataFrame:
    """Tabulate `value_column` of `rows` in one column per tree, with the `labels` and the trees' ratios.

    Every tree must have the same rows in the same order.
    """
    trees = {tree: tree_rows.reset_index(drop=True) for tree, tree_rows in rows.groupby("tree", sort=False)}
    table = trees["composite"][labels].assign(
        **{tree: tree_rows[value_column] for tree, tree_rows in trees.items()}
    )
    return table.assign(
        **{
            name: table[numerator] / table[denominator]
            for name, (numerator, denominator) in _TREES_BY_RATIO.items()
            if {numerator, denominator} <= set(table)
        }
    )


@dataclass(frozen=True)
class HazardCurves:
    """One run's probabilities of exceedance (site, statistic, imt, level), at `levels` (imt, level).

    `fractiles` identifies each statistic; NaN is the mean. The tables are indexed by site index, and are
    empty unless the job requests them.
    """

    lon: Floats
    lat: Floats
    fractiles: tuple[float, ...]
    imts: tuple[str, ...]
    levels: Floats
    poes: Floats
    disaggregation: pd.DataFrame = field(default_factory=pd.DataFrame)
    bins: pd.DataFrame = field(default_factory=pd.DataFrame)
    conditional_spectra: pd.DataFrame = field(default_factory=pd.DataFrame)
    conditional_covariance: pd.DataFrame = field(default_factory=pd.DataFrame)
    fractile_widths: pd.DataFrame = field(default_factory=pd.DataFrame)
    variance_shares: pd.DataFrame = field(default_factory=pd.DataFrame)

    def interpolate_levels(self, poes: Sequence[float]) -> Floats:
        """Interpolate the levels (site, statistic, imt, poe) at which the curves reach `poes`."""
        return np.stack([interpolate_level(poe, self.levels, self.poes) for poe in poes], axis=-1)

    def select_site(self, site_index: int) -> Self:
        """Return the curves and tables of `site_index` alone."""
        tables: dict[str, Any] = {
            name: table[table.index == site_index].rename(index={site_index: 0})
            for name, table in vars(self).items()
            if isinstance(table, pd.DataFrame)
        }
        selected = replace(
            self, lon=self.lon[[site_index]], lat=self.lat[[site_index]], poes=self.poes[[site_index]]
        )
        return replace(selected, **tables)

    def build_label_table(self, values: Floats, /, **last_axis: Floats) -> pd.DataFrame:
        """Build one row of labels for each of `values` (site, statistic, imt, any).

        Each of `last_axis` is a further column, which broadcasts to (imt, any).
        """
        site_index, statistic_index, imt_index, last_index = np.indices(values.shape).reshape(4, -1)
        return pd.DataFrame(
            {
                "lon": self.lon[site_index],
                "lat": self.lat[site_index],
                "fractile": np.take(self.fractiles, statistic_index),
                "imt": pd.Categorical.from_codes(imt_index, self.imts),
                **{
                    name: np.broadcast_to(axis, values.shape[2:])[imt_index, last_index]
                    for name, axis in last_axis.items()
                },
            }
        )


@dataclass(frozen=True)
class HazardTables:
    """The curves of each tree: "nonergodic" if requested, "composite" and "original".

    A second model of one region adds "alternative", and "alternative_nonergodic" if requested.

    Design levels are at `poes` in `investigation_time` years. `motion` is the component and damping of all
    trees, or None if they are horizontal and unconverted.
    """

    runs: Mapping[str, HazardCurves]
    poes: tuple[float, ...]
    investigation_time: float
    motion: Conversion | None = None

    def curves(self) -> pd.DataFrame:
        """Tabulate the curves: tree, lon, lat, fractile (NaN for the mean), imt, level and poe."""
        return self._concatenate(
            {
                tree: run.build_label_table(run.poes, level=run.levels).assign(poe=run.poes.ravel())
                for tree, run in self.runs.items()
            }
        )

    def design_levels(self) -> pd.DataFrame:
        """Tabulate the uniform hazard spectra.

        The columns are tree, lon, lat, fractile, imt, period, poe, return_period and level.
        PGA has period 0; PGV and AvgSA have none. `level` is NaN if the job's levels do not span the poe.
        """
        poes = np.array(self.poes)
        return_periods = self._compute_return_periods(poes)
        tables = {}
        for tree, run in self.runs.items():
            levels = run.interpolate_levels(self.poes)
            periods = np.array([[get_spectral_period(imt)] for imt in run.imts])
            table = run.build_label_table(levels, period=periods, poe=poes, return_period=return_periods)
            tables[tree] = table.assign(level=levels.ravel())
        return self._concatenate(tables)

    def side_by_side(self) -> pd.DataFrame:
        """Tabulate the mean design levels in one column per tree, with their ratios."""
        levels = self.design_levels()
        means = levels[levels["fractile"].isna()]
        return compare_trees(means, ["lon", "lat", "imt", "return_period"], "level")

    def compare_fractile_widths(self) -> pd.DataFrame:
        """Tabulate the design level of the 95th fractile over that of the 5th, in one column per tree.

        It is NaN for a run without fractiles, or where the job's levels do not span one of them.
        """
        rows = self._concatenate_by_return_period(
            {tree: run.fractile_widths for tree, run in self.runs.items()}
        )
        labels = ["lon", "lat", "imt", "return_period"]
        return compare_trees(rows, labels, "width")[[*labels, *self.runs]]

    def get_variance_shares(self) -> pd.DataFrame:
        """Return tree, lon, lat, imt, poe and return_period, with each branch set's share of the variance.

        `ln_level_std` is the standard deviation of ln design level over the tree's paths. `kind` is the
        set's uncertainty type, or "interaction" for the remainder. `branch_set` is its id, or its region.
        """
        return self._concatenate_by_return_period(
            {tree: run.variance_shares for tree, run in self.runs.items()}
        )

    def get_disaggregation(self) -> pd.DataFrame:
        """Return tree, lon, lat, imt, poe and level, with the mean and modal mag, rrup (km) and epsilon.

        The modal values are the means within the largest bin of magnitude and distance, which has
        `modal_share` of the hazard. A level that the job's curve does not reach has no row.
        """
        return self._concatenate({tree: run.disaggregation for tree, run in self.runs.items()})

    def get_disaggregation_bins(self) -> pd.DataFrame:
        """Return tree, lon, lat, imt, poe and level, with each bin's central mag, rrup, epsilon and share.

        `mean_epsilon` is the mean over all bins with that magnitude and distance.
        """
        return self._concatenate({tree: run.bins for tree, run in self.runs.items()})

    def get_conditional_spectra(self) -> pd.DataFrame:
        """Return tree, lon, lat, imt, period, imt_ref and poe, with the median (g) and sigma (ln units)."""
        return self._concatenate({tree: run.conditional_spectra for tree, run in self.runs.items()})

    def get_conditional_covariance(self) -> pd.DataFrame:
        """Return the labels of the conditional spectra, with the covariance of ln SA with each other_imt."""
        return self._concatenate({tree: run.conditional_covariance for tree, run in self.runs.items()})

    def compare_conditional_spectra(self) -> pd.DataFrame:
        """Tabulate the conditional medians in one column per tree, with their ratios."""
        return compare_trees(self.get_conditional_spectra(), ["lon", "lat", "poe", "imt"], "median")

    def find_highest_hazard_sites(self, count: int) -> list[int]:
        """Find the indices of the `count` sites with the highest mean curves under the composite."""
        ln_poe_sums = np.log(np.maximum(self.runs["composite"].poes[:, 0], 1e-12)).sum(axis=(1, 2))
        return sorted(np.argsort(-ln_poe_sums)[:count].tolist())

    def at_site(self, site: int) -> Self:
        """Return the results for the site with the index `site` alone."""
        return replace(self, runs={tree: run.select_site(site) for tree, run in self.runs.items()})

    def write_tables(self, output_directory: Path) -> None:
        """Write the tables to `output_directory` as CSV. Empty disaggregations and spectra are omitted."""
        curves = self.curves()
        is_mean = curves["fractile"].isna()
        write_csv(curves[is_mean].drop(columns="fractile"), output_directory / "hazard_curves.csv")
        write_csv(curves[~is_mean], output_directory / "hazard_fractiles.csv")
        write_csv(self.design_levels(), output_directory / "hazard_spectra.csv")
        write_csv(label_motion(self.side_by_side(), self.motion), output_directory / "comparison.csv")
        write_csv(
            label_motion(self.compare_fractile_widths(), self.motion), output_directory / "hazard_widths.csv"
        )
        for name, table in (
            ("hazard_variance.csv", self.get_variance_shares()),
            ("hazard_disaggregation.csv", self.get_disaggregation()),
            ("hazard_disaggregation_bins.csv", self.get_disaggregation_bins()),
            ("hazard_conditional_spectra.csv", self.get_conditional_spectra()),
            ("hazard_conditional_covariance.csv", self.get_conditional_covariance()),
        ):
            if len(table):
                write_csv(table, output_directory / name)

    def _compute_return_periods(self, poes: Floats) -> Floats:
        return_periods: Floats = (-self.investigation_time / np.log1p(-poes)).round(1)
        return return_periods

    def _concatenate_by_return_period(self, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        if len(table := self._concatenate(tables)):
            return_periods = self._compute_return_periods(table["poe"].to_numpy())
            table.insert(table.columns.get_loc("poe") + 1, "return_period", return_periods)
        return table

    def _concatenate(self, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        table = label_motion(concatenate_trees(tables), self.motion)
        table.attrs["investigation_time"] = self.investigation_time
        return table
