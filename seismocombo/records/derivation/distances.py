"""Derive missing distances by locating each site, relative to the rupture, to match its stated distances."""

from functools import cache, partial

import numpy as np

from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.messages import Message
from seismocombo.core.tectonics import Setting
from seismocombo.records.derivation import geometry
from seismocombo.records.derivation.geometry import (
    FOOTWALL,
    HANGING_WALL,
    SIDE_NAMES,
    RectangularRupture,
    compute_other_leg,
)
from seismocombo.records.derivation.predictor_table import PredictorTable, coalesce

# Rjb and Rrup determine the side only where the two sides differ by more than rounding, in km.
_MIN_SIDE_DIFFERENCE = 0.5


def derive_distances(table: PredictorTable, setting: Setting, sides: Floats, strike_angle: Floats) -> None:
    """Fill the missing distances of `table` in place.

    `sides` is the stated sign of Rx, and `strike_angle` the angle in degrees from the strike to the site as
    seen from the epicentre. Both are NaN where unknown.
    """
    length = coalesce(table["length"], geometry.estimate_length(table["mag"], table["rake"], setting))
    plane = RectangularRupture.from_geometry(
        table["ztor"], table["width"], table["dip"], length, table["hypo_depth"]
    )
    method = Message("from Rhypo and depth", code="from_rhypo_and_depth")
    table.fill("repi", method, lambda: compute_other_leg(table["rhypo"], table["hypo_depth"]))
    if table.find_missing_rows("rx").any():
        _derive_rx(table, plane, geometry.get_default_side(setting), sides, strike_angle)
    method = Message(
        "from the other distances and the rupture (Kaklamanos and others 2011)", code="from_other_distances"
    )
    table.fill("ry0", method, lambda: _compute_ry0(table, plane))
    table.fill("rjb", method, lambda: _compute_rjb(table, plane))
    # A stated Rjb is used even if Rx disagrees with it.
    table.fill("rrup", method, lambda: np.hypot(table["rjb"], plane.compute_depth_leg(table["rx"])))
    table.fill("repi", method, lambda: plane.compute_repi(table["rx"], table["ry0"]))
    method = Message("from Repi and depth", code="from_repi_and_depth")
    table.fill("rhypo", method, lambda: np.hypot(table["repi"], table["hypo_depth"]))


def _derive_rx(
    table: PredictorTable, plane: RectangularRupture, default_side: float, sides: Floats, strike_angle: Floats
) -> None:
    """Fill Rx for the stated `sides`, else the side that the geometry implies, else `default_side`."""
    rx_functions = {
        FOOTWALL: cache(partial(_compute_footwall_rx, table, plane)),
        HANGING_WALL: cache(partial(_compute_hanging_wall_rx, table, plane)),
    }

    def fill_sides(row_sides: Floats, template: str, code: str) -> None:
        for side, compute_rx in rx_functions.items():
            if (table.find_missing_rows("rx") & (row_sides == side)).any():
                method = Message(template, code=code, side=SIDE_NAMES[side])
                table.fill("rx", method, partial(_keep_where, row_sides == side, compute_rx()))

    fill_sides(sides, "for the {side}, as stated", "stated_side")
    if not np.isnan(strike_angle).all():
        angle = np.radians(strike_angle)
        rx = plane.epicentre_rx + table["repi"] * np.sin(angle)
        along_strike = table["repi"] * np.abs(np.cos(angle))
        has_only_repi = np.all(
            [table.find_missing_rows(name) for name in ("rjb", "rrup", "rx", "ry0")], axis=0
        )
        if has_only_repi.any():
            ry0 = np.where(
                np.isnan(table["length"]),
                plane.compute_expected_ry0(rx, along_strike),
                plane.compute_ry0(along_strike),
            )
            method = Message("from coordinates and strike", code="from_coordinates_and_strike")
            table.fill("rx", method, lambda: _keep_where(has_only_repi, rx))
            table.fill("ry0", method, lambda: _keep_where(has_only_repi, ry0))
        fill_sides(np.sign(rx), "for the {side}, as coordinates and strike show", "side_from_coordinates")
    if (table.find_missing_rows("rx") & ~np.isnan(table["rjb"] + table["rrup"])).any():
        # Sites are so seldom on an interface's footwall that only a stated dip and Ztor can establish it.
        is_reliable = default_side == FOOTWALL or ~(
            table.get_derived_rows("dip") | table.get_derived_rows("ztor")
        )
        inferred_sides = np.where(is_reliable, _infer_side_from_distances(table, plane), np.nan)
        fill_sides(inferred_sides, "for the {side}, as Rjb and Rrup show", "side_from_distances")
    if (table.find_missing_rows("rx") & (table["dip"] == 90)).any():
        method = Message("beside a fault that dips 90 degrees", code="vertical_fault")
        table.fill("rx", method, lambda: _keep_where(table["dip"] == 90, rx_functions[FOOTWALL]()))
    method = Message(
        "for a site assumed to be on the {side}", code="assumed_side", side=SIDE_NAMES[default_side]
    )
    table.fill("rx", method, rx_functions[default_side])


def _keep_where(mask: Bools, values: Floats) -> Floats:
    return np.where(mask, values, np.nan)


def _compute_rx_from_rjb(plane: RectangularRupture, rjb: Floats, side: float) -> Floats:
    """Compute Rx of the site of unknown azimuth that has `rjb` and lies on `side`."""
    return plane.compute_rx_from_repi(plane.compute_repi_from_rjb(rjb, side), side)


def _infer_side_from_distances(table: PredictorTable, plane: RectangularRupture) -> Floats:
    """Infer the sign of Rx, or NaN: at equal Rjb, Rrup is larger on the hanging wall of a dipping `plane`."""
    rjb, rrup = table["rjb"], table["rrup"]
    footwall_rrup = np.hypot(rjb, plane.ztor)
    hanging_wall_rrup = np.hypot(rjb, plane.compute_depth_leg(_compute_rx_from_rjb(plane, rjb, HANGING_WALL)))
    side = np.where(rrup > (footwall_rrup + hanging_wall_rrup) / 2, HANGING_WALL, FOOTWALL)
    side = _keep_where((hanging_wall_rrup - footwall_rrup > _MIN_SIDE_DIFFERENCE) & ~np.isnan(rrup), side)
    return np.where((rjb == 0) & (rrup > plane.ztor) & (table["dip"] < 90), HANGING_WALL, side)


def _compute_footwall_rx(table: PredictorTable, plane: RectangularRupture) -> Floats:
    """Compute Rx on the footwall from Rjb (or Rrup) and Ry0, else from Rjb alone, else from Repi."""
    rjb = coalesce(table["rjb"], compute_other_leg(table["rrup"], plane.ztor))
    rx = np.minimum(_compute_rx_from_rjb(plane, rjb, FOOTWALL), 0.0)
    rx = coalesce(rx, plane.compute_rx_from_repi(table["repi"], FOOTWALL))
    return coalesce(-compute_other_leg(rjb, table["ry0"]), rx)


def _compute_hanging_wall_rx(table: PredictorTable, plane: RectangularRupture) -> Floats:
    """Compute Rx on the hanging wall from Rjb (with Ry0 or Rrup if known), else from Rrup, else from Repi."""
    rjb, rrup, ry0 = table["rjb"], table["rrup"], table["ry0"]
    rx = _compute_rx_from_rjb(plane, rjb, HANGING_WALL)
    rx = coalesce(plane.width * plane.cos_dip + compute_other_leg(rjb, ry0), rx)
    rx = coalesce(_keep_where(rjb == 0, plane.compute_rx_above_rupture(rrup)), rx)
    if (table.find_missing_rows("rx") & np.isnan(rjb) & ~np.isnan(rrup)).any():
        rx = coalesce(rx, plane.solve_hanging_wall_rx(rrup, ry0))
    return coalesce(rx, plane.compute_rx_from_repi(table["repi"], HANGING_WALL))


def _compute_ry0(table: PredictorTable, plane: RectangularRupture) -> Floats:
    """Compute Ry0 from Rx and the first known of Rjb, Rrup and Repi."""
    rx = table["rx"]
    ry0 = compute_other_leg(table["rjb"], plane.compute_rjb_abreast(rx))
    if np.isnan(ry0).any():
        from_rrup = compute_other_leg(table["rrup"], plane.compute_rrup_abreast(rx))
        from_repi = plane.compute_ry0(compute_other_leg(table["repi"], rx - plane.epicentre_rx))
        ry0 = coalesce(ry0, coalesce(from_rrup, from_repi))
    # Subtracting squares leaves rounding error where the site is abreast of the rupture.
    return np.where(ry0 < 1e-4, 0.0, ry0)


def _compute_rjb(table: PredictorTable, plane: RectangularRupture) -> Floats:
    """Compute Rjb from Rx and Ry0, limited to a stated Rrup."""
    rjb = np.hypot(plane.compute_rjb_abreast(table["rx"]), table["ry0"])
    return np.minimum(rjb, np.fmin(table["rrup"], np.inf))
