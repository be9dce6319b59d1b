"""Derive the predictors that a table lacks from those that it has. A stated value is never changed."""

from functools import partial

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.basin import BASIN_DEPTH_ESTIMATORS
from seismocombo.core.columns import COORDINATES, FLAGS, PREDICTORS, RUPTURE_DISTANCES
from seismocombo.core.history import History, build_derived_lookup
from seismocombo.core.messages import Message
from seismocombo.core.tectonics import DEFAULT_SOURCES, Setting
from seismocombo.records.derivation import geometry
from seismocombo.records.derivation.distances import derive_distances
from seismocombo.records.derivation.geometry import compute_other_leg
from seismocombo.records.derivation.predictor_table import DerivationReplay, PredictorTable, coalesce

_GEOMETRY_COLUMNS = ("rake", "dip", "width", "hypo_depth", "ztor", *RUPTURE_DISTANCES)
_SCALING_REFERENCES = {"crust": "Wells and Coppersmith 1994"} | dict.fromkeys(
    ("interface", "slab"), "Strasser and others 2010"
)
# How many of an earthquake's nearest records give its depth. More distant ones do not resolve it.
_DEPTH_RECORD_COUNT = 3


def find_rows_without_region(table: pd.DataFrame) -> Bools:
    """Return a mask of the rows of `table` that have no `tectonic_region`."""
    return np.asarray(
        table["tectonic_region"].isna() if "tectonic_region" in table else np.ones(len(table), bool)
    )


def rederive_for_setting(table: pd.DataFrame, setting: Setting, history: History) -> pd.DataFrame:
    """Derive again, for a subduction `setting`, the geometry of `table` that was derived as crustal.

    This applies to rows without a `tectonic_region`, whose setting comes from the candidates or the model.
    """
    is_unstated = find_rows_without_region(table)
    derived_masks = {
        name: build_derived_lookup(table)(name) & is_unstated for name in _GEOMETRY_COLUMNS if name in table
    }
    if "mechanism" in table and "rake" in derived_masks:
        derived_masks["rake"] &= (table["mechanism"].isna() | (table["mechanism"] == "unknown")).to_numpy(
            bool
        )
    if not any(mask.any() for mask in derived_masks.values()):
        return table
    replay = DerivationReplay(table, derived_masks)
    _derive_geometry(replay, "crust", replay.all_nan)
    predictors = PredictorTable(table, history, is_records=True)
    predictors.active_rows = is_unstated
    predictors.values |= {
        name: np.where(mask, np.nan, predictors[name]) for name, mask in replay.is_unchanged.items()
    }
    _derive_geometry(predictors, setting, predictors.all_nan)
    return table.assign(**{name: predictors[name] for name in derived_masks})


def derive_predictors(table: pd.DataFrame, history: History) -> pd.DataFrame:
    """Fill every derivable predictor of the records in `table`, by the relations of each row's setting."""
    predictors = PredictorTable(table, history, is_records=True)
    is_crustal = predictors.active_rows
    subduction_settings: tuple[Setting, ...] = ("interface", "slab") if "tectonic_region" in table else ()
    for setting in subduction_settings:
        predictors.active_rows = table["tectonic_region"].isin([setting]).to_numpy()
        is_crustal = is_crustal & ~predictors.active_rows
        _derive_geometry(predictors, setting, predictors.all_nan)
    predictors.active_rows = is_crustal
    _derive_geometry(predictors, "crust", predictors.all_nan)
    return _finish_table(table, predictors)


def derive_scenario_predictors(
    table: pd.DataFrame, history: History, setting: Setting, sides: Floats
) -> pd.DataFrame:
    """Fill every derivable predictor of the scenarios in `table`, which are all of one `setting`.

    `sides` is the stated sign of Rx, or NaN.
    """
    predictors = PredictorTable(table, history, is_records=False)
    _derive_geometry(predictors, setting, sides)
    return _finish_table(table, predictors)


def _finish_table(table: pd.DataFrame, predictors: PredictorTable) -> pd.DataFrame:
    """Derive the site parameters, and return `table` with every derived column of `predictors`."""
    predictors.active_rows = np.ones(len(table), bool)
    method = Message(
        "from Vs30 as in California; a candidate with a relation of its own uses that instead",
        code="from_vs30",
    )
    for name, estimate_depth in BASIN_DEPTH_ESTIMATORS.items():
        predictors.fill(name, method, partial(estimate_depth, predictors["vs30"]))
    for flag in FLAGS:
        predictors.fill(flag, Message("taken as false", code="assumed_false"), lambda: 0.0)
    columns = {
        name: predictors[name] == 1 if name in FLAGS else predictors[name]
        for name in (*PREDICTORS, *FLAGS)
        if name in predictors.history.derived or name in FLAGS
    }
    # One concatenation is several times faster than adding each column, which matters for small tables.
    new_columns = pd.DataFrame(
        {name: columns.pop(name) for name in list(columns) if name not in table}, table.index, copy=False
    )
    return pd.concat([table.assign(**columns), new_columns], axis="columns")


def _derive_geometry(predictors: PredictorTable, setting: Setting, sides: Floats) -> None:
    """Fill the source parameters and distances of the active rows of `predictors`, for `setting`."""
    if not any(predictors.find_missing_rows(name).any() for name in _GEOMETRY_COLUMNS):
        return
    has_plane, has_repi = ~np.isnan(predictors["strike"] + predictors["dip"]), ~np.isnan(predictors["repi"])
    azimuth = _derive_from_coordinates(predictors)
    _derive_rupture(predictors, setting, has_repi)
    if any(predictors.find_missing_rows(name).any() for name in RUPTURE_DISTANCES):
        derive_distances(
            predictors, setting, sides, np.where(has_plane, azimuth - predictors["strike"], np.nan)
        )


def _derive_from_coordinates(predictors: PredictorTable) -> Floats:
    """Fill Repi in `predictors`, and return the azimuth from epicentre to site in degrees."""
    if not all(name in predictors.values for name in COORDINATES):
        return predictors.all_nan
    distance, azimuth = geometry.compute_distance_and_azimuth(*(predictors[name] for name in COORDINATES))
    predictors.fill("repi", Message("from coordinates", code="from_coordinates"), lambda: distance)
    return azimuth


def _derive_rupture(predictors: PredictorTable, setting: Setting, has_repi: Bools) -> None:
    """Fill rake, width, dip, hypocentral depth and Ztor. `has_repi` marks the rows with a stated Repi."""
    mag, default_rake = predictors["mag"], DEFAULT_SOURCES[setting]["rake"]
    method = Message(
        "taken as {value:g} ({mechanism}): no mechanism is given",
        code="assumed_mechanism",
        value=default_rake,
        mechanism={0: "strike-slip", 90: "reverse", -90: "normal"}[int(default_rake)],
    )
    predictors.fill("rake", method, lambda: default_rake)
    rake = predictors["rake"]
    method = Message(
        "from magnitude ({reference})", code="from_magnitude", reference=_SCALING_REFERENCES[setting]
    )
    predictors.fill("width", method, lambda: geometry.estimate_width(mag, rake, setting))
    if setting == "interface":
        method = Message("as usual on an interface", code="interface_default")
        predictors.fill("dip", method, lambda: geometry.estimate_interface_dip(predictors["width"]))
    method = Message("from the mechanism (Kaklamanos and others 2011)", code="from_rake")
    predictors.fill("dip", method, lambda: geometry.estimate_dip(rake))
    depth_below_top = (
        geometry.HYPOCENTRE_DOWN_DIP[setting] * predictors["width"] * np.sin(np.radians(predictors["dip"]))
    )
    # The top of the rupture cannot be deeper than Rrup.
    max_ztor = np.fmin(predictors["rrup"], np.inf)

    def estimate_hypo_depth() -> Floats:
        default = np.minimum(geometry.estimate_hypo_depth(mag, rake, setting), max_ztor + depth_below_top)
        depth = coalesce(predictors["ztor"] + depth_below_top, default)
        return predictors.aggregate_by_event(np.minimum(depth, np.fmin(predictors["rhypo"], np.inf)), "min")

    def estimate_ztor() -> Floats:
        ztor = np.maximum(predictors["hypo_depth"] - depth_below_top, 0.0)
        return np.minimum(ztor, predictors.aggregate_by_event(max_ztor, "min"))

    method = Message("from the earthquake's other records", code="from_same_event")
    for name in ("hypo_depth", "ztor"):
        predictors.fill(name, method, partial(predictors.aggregate_by_event, predictors[name], "median"))
    method = Message("from Rhypo and Repi", code="from_rhypo_and_repi")
    predictors.fill("hypo_depth", method, lambda: _estimate_depth_from_distances(predictors, has_repi))
    if setting == "crust":
        method = Message("from Ztor or magnitude (Kaklamanos and others 2011)", code="from_ztor_or_magnitude")
    else:
        method = Message("from Ztor or as usual in its setting", code="from_ztor_or_setting")
    predictors.fill("hypo_depth", method, estimate_hypo_depth)
    method = Message("from depth and width (Kaklamanos and others 2011)", code="from_depth_and_width")
    predictors.fill("ztor", method, estimate_ztor)


def _estimate_depth_from_distances(predictors: PredictorTable, has_repi: Bools) -> Floats:
    """Estimate each event's depth from Rhypo and Repi. `has_repi` marks the rows with a stated Repi."""
    rhypo, repi = predictors["rhypo"], predictors["repi"]
    if not (rhypo > repi).any():
        return predictors.all_nan
    depths = np.where(rhypo > repi, compute_other_leg(rhypo, repi), np.nan)
    if predictors.event_ids is None:
        return np.where(has_repi, depths, np.nan)
    # With a Repi from coordinates, rounding error dominates the depth unless the path is steep.
    usable_rows = np.flatnonzero(~np.isnan(depths) & (has_repi | (depths > repi)))
    usable_rows = usable_rows[np.argsort(repi[usable_rows], kind="stable")]
    nearest_rows = usable_rows[
        pd.Series(usable_rows).groupby(predictors.event_indices[usable_rows]).cumcount().to_numpy()
        < _DEPTH_RECORD_COUNT
    ]
    nearest_depths = predictors.all_nan.copy()
    nearest_depths[nearest_rows] = depths[nearest_rows]
    return predictors.aggregate_by_event(nearest_depths, "median")
