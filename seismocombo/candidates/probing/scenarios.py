"""The fixed scenarios at which relations are probed."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from seismocombo.core.arrays import Scenarios

# Defaults for the extra and coordinate columns: a forearc site on level ground.
DEFAULT_SITE_COLUMNS = {"region": 0.0, "xvf": 100.0, "rvolc": 0.0, "slope": 0.05, "geology": 0.0} | {
    "hypo_lon": 13.2,
    "hypo_lat": 42.7,
    "lon": 13.4,
    "lat": 42.6,
}


def build_scenarios(mag: ArrayLike, rjb: ArrayLike, **overrides: ArrayLike) -> Scenarios:
    """Build all predictors at `mag` and `rjb` (km), for a buried strike-slip rupture and a stiff site.

    `overrides` replace the defaults of other columns; `side` is 1 on the hanging wall and -1 on the footwall.
    """
    columns = {
        "mag": mag,
        "rjb": rjb,
        "rake": 0,
        "dip": 90,
        "hypo_depth": 10,
        "vs30": 560,
        "side": -1,
    } | overrides
    arrays = np.broadcast_arrays(*(np.atleast_1d(np.asarray(value, float)) for value in columns.values()))
    table = {name: array.copy() for name, array in zip(columns, arrays, strict=True)}
    side, distance, depth = table.pop("side"), table["rjb"], table["hypo_depth"]
    width = np.minimum(10 ** (0.32 * table["mag"] - 1.01), 20.0)
    ztor = np.maximum(depth - 0.6 * width, 0.0)
    return table | {
        "width": width,
        "ztor": ztor,
        "rrup": np.hypot(distance, ztor),
        "repi": 1.1 * distance,
        "rhypo": np.hypot(1.1 * distance, depth),
        "rx": side * distance,
        "ry0": np.where(side > 0, 0.0, 0.2 * distance),
        "z1pt0": 3e7 / table["vs30"] ** 2,
        "z2pt5": 600 / table["vs30"],
        "vs30measured": side > 0,
        "backarc": (distance > 100) & (side > 0),
    }


def with_default_site_columns(scenarios: Scenarios) -> Scenarios:
    """Return `scenarios` with `DEFAULT_SITE_COLUMNS` added where it lacks them."""
    row_count = len(scenarios["mag"])
    return {**{name: np.full(row_count, value) for name, value in DEFAULT_SITE_COLUMNS.items()}, **scenarios}


@cache
def build_mixed_scenarios() -> Scenarios:
    """Build 15 rows of five interleaved ruptures, with sites on both sides of GMPEs' usual thresholds."""
    rupture = np.tile([0, 1, 2, 3, 4], 3)
    scenarios = build_scenarios(
        mag=np.array([6.3, 4.6, 8.1, 5.4, 7.2])[rupture],
        rake=np.array([90, -90, 100, 175, -10])[rupture],
        dip=np.array([40, 55, 20, 90, 80])[rupture],
        hypo_depth=np.array([9, 5, 62, 28, 14])[rupture],
        rjb=[3, 140, 75, 12, 290, 55, 8, 230, 190, 2, 180, 35, 22, 85, 45],
        vs30=[760, 170, 400, 1400, 250, 190, 620, 900, 330, 480, 1150, 290, 155, 800, 2000],
        side=np.resize([1, -1], 15),
        region=np.resize([0, 3, 1, 5], 15),
        xvf=np.resize([150, -20, 40, -200], 15),
        rvolc=np.resize([0, 30, 90, 5], 15),
        slope=np.resize([0.001, 0.05, 0.4, 0.01], 15),
        geology=np.resize([7, 0, 2, 5], 15),
        hypo_lon=13.0 + 0.1 * rupture,
        lon=np.linspace(12.5, 14, 15),
    )
    return with_default_site_columns(scenarios)


@cache
def build_zero_distance_scenarios() -> Scenarios:
    """Build scenarios in which every distance is zero."""
    return with_default_site_columns(build_scenarios(mag=[5.2, 7.0], rjb=0, hypo_depth=0))


def slice_scenarios(scenarios: Scenarios, rows: slice) -> Scenarios:
    return {name: values[rows] for name, values in scenarios.items()}
