"""The validation of site-specific terms, and their baseline: the best candidate with station terms."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seismocombo.assessment.partition import Partition
from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.priors import PRIORS
from seismocombo.fitting.nonergodic.fit import has_coordinates
from seismocombo.fitting.period_kernels import select_key_imts
from seismocombo.model.recipe import Recipe
from seismocombo.study.study import Study

NONERGODIC_METHODS = ("nonergodic", "best_single_at_stations")
CROSS_VALIDATIONS = ("k-fold", "hold-out", "monte-carlo", "leave-one-out")
_STATION_FOLD_COUNT = 3


def select_nonergodic_imts(study: Study, recipe: Recipe) -> tuple[str, ...]:
    """Select up to three measures of `study` at which to score the non-ergodic terms.

    There are none unless `recipe` fits those terms and its estimator holds records out.
    """
    if not (
        recipe.nonergodic
        and has_coordinates(study)
        and recipe.validation.chosen_estimator in CROSS_VALIDATIONS
    ):
        return ()
    return tuple(
        study.imts[imt_index]
        for imt_index in select_key_imts(study.imts, study.recorded.sum(axis=1, dtype=float))
    )


def select_held_out_stations(study: Study, split_index: int, seed: int) -> frozenset[str]:
    """Select a random third of the stations of `study`. Consecutive `split_index` values get other thirds."""
    ids = np.random.default_rng(seed).permutation(np.array(study.station_ids, dtype=object))
    return frozenset(ids[split_index % _STATION_FOLD_COUNT :: _STATION_FOLD_COUNT])


def is_at_stations(study: Study, station_ids: frozenset[str]) -> Bools:
    """Return whether each record of `study` is at one of `station_ids`."""
    return np.array([*(name in station_ids for name in study.station_ids), False])[study.stations]


@dataclass(frozen=True)
class StationBaseline:
    """The conventional site-specific model: an offset and a term for each station, fitted with event terms.

    `stations` has each station's `term` and the `variance` of a new record there. At any other station, a
    new record has `variance`.
    """

    offset: float
    variance: float
    stations: pd.DataFrame

    @classmethod
    def fit(cls, study: Study, imt_index: int, ln_median: Floats) -> Self:
        """Fit the model to the residuals of `study` from `ln_median` at `imt_index`."""
        partition = Partition.from_ln_median(study, imt_index, ln_median, approximate=True)
        fit, (between, site, remaining) = partition.fit, partition.estimate_variances(PRIORS)
        recorded_stations = np.unique(partition.stations[(partition.stations >= 0) & fit.estimable[1]])
        columns = {
            "term": fit.second_effects[recorded_stations],
            "variance": between + remaining + fit.second_errors[recorded_stations] ** 2,
        }
        stations = pd.DataFrame(columns, np.array(study.station_ids, dtype=object)[recorded_stations])
        return cls(partition.offset, between + site + remaining, stations)

    def predict(self, station_ids: NDArray[Any], ln_median: Floats) -> Floats:
        """Return `ln_median` adjusted to `station_ids`, stacked on its total sigma: (2, record)."""
        stations = self.stations.reindex(station_ids)
        adjusted = ln_median + self.offset + stations["term"].fillna(0.0).to_numpy()
        return np.array([adjusted, np.sqrt(stations["variance"].fillna(self.variance).to_numpy())])
