"""The models against which units are judged, and how far a real region may lie from them."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from seismocombo.candidates import Pool, evaluate_pool, load_candidates
from seismocombo.candidates.pools import load_bundled_pools
from seismocombo.core.arrays import Floats
from seismocombo.core.columns import ROTD50, VERTICAL
from seismocombo.core.imts import PGA, TYPICAL_VERTICAL_RATIO, get_imt_type, get_spectral_positions
from seismocombo.core.tectonics import Setting, parse_setting
from seismocombo.model.scenarios import extract_arrays

# The models whose mean is the fixed reference, and the minimum magnitude at which they are evaluated.
_REFERENCES: dict[Setting, tuple[tuple[str, ...], float]] = {
    "crust": (("BooreEtAl2014",), 3.0),
    "interface": (("ParkerEtAl2020SInter", "AbrahamsonGulerce2020SInter"), 4.5),
    "slab": (("ParkerEtAl2020SSlab", "AbrahamsonGulerce2020SSlab"), 4.5),
}
# The ln shifts of the reference that a region is equally likely to resemble. Forearc tables lie up to 1.4
# above the global subduction models, far beyond any regional version of them.
REFERENCE_SHIFTS: dict[Setting, tuple[float, ...]] = {
    "crust": (0.0,),
    "interface": (0.0, 1.1),
    "slab": (0.0, 1.1),
}
# Models agree best with real regions from this magnitude, and up to this distance.
RELIABLE_MAGNITUDE, RELIABLE_DISTANCE_KM = 4.5, 100.0
# The standard deviation of a region's ln offset there, and what smaller and farther earthquakes add to it.
_REGION_SD: dict[Setting, float] = {"crust": 0.5, "interface": 0.6, "slab": 0.6}
_SD_BY_MAGNITUDE = (3.0, RELIABLE_MAGNITUDE), (0.5, 0.0)
_SD_BY_DISTANCE = (RELIABLE_DISTANCE_KM, 200.0, 1000.0), (0.0, 0.6, 1.8)
# The slope in ln units per magnitude unit below the reference's minimum magnitude. No motion scales faster
# than the seismic moment. The minimum slope, by period, is that of a high stress drop and low attenuation.
_TYPICAL_SLOPE, _MAX_SLOPE = 3.0, 1.5 * np.log(10)
_MIN_SLOPE_BY_PERIOD = np.log([0.05, 0.3]), (1.7, 2.4)
# Below that magnitude the spectral shape is uncertain too, by this standard deviation per magnitude unit.
_SHAPE_SD_PER_MAGNITUDE = 0.35
# The crustal reference assumes this source depth in km. A shallower source is stronger by the ratio of the
# distances to this power.
_REFERENCE_DEPTH, _SPREADING_EXPONENT = 4.5, 1.5
# Models of stable regions exceed the crustal reference by these ln units, by period; 1.5 times on hard rock.
_STABLE_EXCESS = np.log([0.01, 0.02, 0.05, 0.2, 1.0]), (0.7, 1.1, 1.15, 0.65, 0.2)
_HARD_ROCK_FACTOR = (760.0, 2000.0), (1.0, 1.5)
# A candidate is no evidence for records that lie this far below its range of magnitudes.
_MAX_MAGNITUDE_DEFICIT = 1.0


@cache
def load_reference(setting: Setting) -> Pool:
    """Load the models whose mean is the fixed reference of `setting`."""
    return load_candidates(_REFERENCES[setting][0])


def evaluate_reference(
    records: pd.DataFrame, imts: Sequence[str], region: str | None, component: str
) -> tuple[Floats, Floats, Floats]:
    """Return the fixed reference's ln median (imt, record), and two standard deviations of regions about it.

    The first (imt, record) is correlated between measures, and the second (record) is independent.

    `region` is a key of `REGIONS`, and `component` that of `records`. Verticals and optional measures are
    scaled from the horizontal reference by their typical ratios.
    """
    imt_types = [get_imt_type(imt, component) for imt in imts]
    base_imts = [
        PGA.name if imt_type.is_optional else imt for imt, imt_type in zip(imts, imt_types, strict=True)
    ]
    ln_median, region_sds, shape_sds = _evaluate_horizontal_reference(
        records, base_imts, region, ROTD50 if component == VERTICAL else component
    )
    for index, imt_type in enumerate(imt_types):
        if imt_type.is_optional:
            ln_median[index] = imt_type.estimate_ln_value(ln_median[index], records["mag"].to_numpy())
            region_sds[index] *= max(imt_type.sigma_scale, 1.0)
        elif component == VERTICAL:
            ln_median[index] += np.log(TYPICAL_VERTICAL_RATIO)
    return ln_median, region_sds, shape_sds


def _evaluate_horizontal_reference(
    records: pd.DataFrame, imts: Sequence[str], region: str | None, horizontal: str
) -> tuple[Floats, Floats, Floats]:
    """Do `evaluate_reference` for the peaks and spectra `imts` in a `horizontal` component."""
    setting = parse_setting(region)
    pool, min_magnitude = load_reference(setting), _REFERENCES[setting][1]
    scenarios = extract_arrays(records, {"rjb", "rrup", "vs30"}.union(*(model.requires for model in pool)))
    mag, ln_periods = scenarios["mag"], get_spectral_positions(imts)[:, None]
    clipped = {**scenarios, "mag": np.maximum(mag, min_magnitude)}
    ln_median = np.nanmean(evaluate_pool(pool, clipped, imts, horizontal).ln_median, axis=1)
    deficit, min_slope = clipped["mag"] - mag, np.interp(ln_periods, *_MIN_SLOPE_BY_PERIOD)
    ln_median -= deficit * _TYPICAL_SLOPE
    if setting == "crust":
        # A hypocentre is seldom located to better than half a kilometre.
        distance_ratio = np.hypot(scenarios["rjb"], _REFERENCE_DEPTH) / np.maximum(scenarios["rrup"], 0.5)
        ln_median += _SPREADING_EXPONENT * np.log(np.maximum(distance_ratio, 1)) * (mag < RELIABLE_MAGNITUDE)
    if region == "stable":
        ln_median += np.interp(ln_periods, *_STABLE_EXCESS) * np.interp(scenarios["vs30"], *_HARD_ROCK_FACTOR)
    variance = (
        _REGION_SD[setting] ** 2
        + np.interp(mag, *_SD_BY_MAGNITUDE) ** 2
        + np.interp(scenarios["rrup"], *_SD_BY_DISTANCE) ** 2
        + (deficit * (_MAX_SLOPE - min_slope)) ** 2 / 12
    )
    return ln_median, np.sqrt(variance), _SHAPE_SD_PER_MAGNITUDE * deficit


def evaluate_pool_and_variants(
    records: pd.DataFrame, imts: Sequence[str], pool: Pool, horizontal: str
) -> Floats:
    """Return the ln medians (imt, model, record) of `pool` and of its members' regional versions.

    A model is omitted if `records` lack one of its predictors, or are far below its magnitudes.
    """
    names = {candidate.name for candidate in pool}
    variant_names = [
        variant
        for named_pool in load_bundled_pools().values()
        for versions in named_pool.regions.values()
        for name in sorted(names & versions.keys())
        for variant in versions[name]
        if variant not in names
    ]
    min_magnitude = records["mag"].median() + _MAX_MAGNITUDE_DEFICIT
    complete_columns = set(records.columns[records.notna().all()])
    variants = _load_variants(tuple(dict.fromkeys(variant_names))) if variant_names else ()
    models = tuple(
        model
        for model in (*pool, *(variant for variant in variants if variant.requires <= complete_columns))
        if not model.magnitude_range or model.magnitude_range[0] <= min_magnitude
    )
    if not models:
        return np.empty((len(imts), 0, len(records)))
    scenarios = extract_arrays(records, {"mag"}.union(*(model.requires for model in models)))
    return evaluate_pool(models, scenarios, imts, horizontal).ln_median


@cache
def _load_variants(names: tuple[str, ...]) -> Pool:
    return load_candidates(names)
