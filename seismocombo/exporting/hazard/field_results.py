"""The ground motion fields of a scenario comparison, and the tables derived from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.io.csv_writer import write_csv
from seismocombo.exporting.hazard.curve_results import compare_trees, concatenate_trees, label_motion
from seismocombo.model.conversions.conversion import Conversion


@dataclass(frozen=True)
class GroundMotionFields:
    """One run's ground motion (site, imt), averaged over its branches. It is NaN beyond the job's distance.

    `sigma` is the aleatory standard deviation of ln motion before truncation, and `sigma_mu` is that between
    the branches. `is_station` marks the sites that have an observation.
    """

    lon: Floats
    lat: Floats
    is_station: Bools
    imts: tuple[str, ...]
    ln_median: Floats
    sigma: Floats
    sigma_mu: Floats

    @classmethod
    def from_branches(
        cls,
        lon: Floats,
        lat: Floats,
        is_station: Bools,
        imts: tuple[str, ...],
        weights: Floats,
        ln_median: Floats,
        sigma: Floats,
    ) -> Self:
        """Average `ln_median` and `sigma` (branch, imt, site) with `weights` (branch, imt)."""
        shares = (weights / weights.sum(axis=0))[..., None]
        mean = (shares * ln_median).sum(axis=0)
        spreads = (
            np.sqrt((shares * deviations**2).sum(axis=0)).T for deviations in (sigma, ln_median - mean)
        )
        return cls(lon, lat, is_station, imts, mean.T, *spreads)

    def to_table(self) -> pd.DataFrame:
        """Tabulate the fields with one row per site and intensity measure."""
        site_index, imt_index = np.indices(self.ln_median.shape).reshape(2, -1)
        return pd.DataFrame(
            {
                "lon": self.lon[site_index],
                "lat": self.lat[site_index],
                "station": self.is_station[site_index],
                "imt": np.take(self.imts, imt_index),
                "median": np.exp(self.ln_median).ravel(),
                "sigma": self.sigma.ravel(),
                "sigma_mu": self.sigma_mu.ravel(),
            }
        )


@dataclass(frozen=True)
class FieldTables:
    """A scenario's ground motion for each tree: "nonergodic" if requested, "composite" and "original".

    `motion` is as for `HazardTables`.
    """

    runs: Mapping[str, GroundMotionFields]
    motion: Conversion | None = None

    def tabulate_fields(self) -> pd.DataFrame:
        """Tabulate tree, lon, lat, station, imt, median (in the measure's unit), sigma and sigma_mu."""
        return label_motion(
            concatenate_trees({tree: run.to_table() for tree, run in self.runs.items()}), self.motion
        )

    def side_by_side(self) -> pd.DataFrame:
        """Tabulate the medians in one column per tree, with their ratios."""
        return compare_trees(self.tabulate_fields(), ["lon", "lat", "station", "imt"], "median")

    def write_tables(self, output_directory: Path) -> None:
        """Write the fields and their comparison to `output_directory` as CSV."""
        write_csv(self.tabulate_fields(), output_directory / "hazard_fields.csv")
        write_csv(label_motion(self.side_by_side(), self.motion), output_directory / "comparison.csv")
