"""Scaling relations for rupture geometry, and the distances to a rectangular rupture.

Relations are those of Kaklamanos, Baise and Boore (2011), Earthquake Spectra 27(4). Rupture sizes are those
of Wells and Coppersmith (1994), BSSA 84(4), in the crust, and of Strasser, Arango and Bommer (2010), SRL
81(6), in subduction zones. The rupture is a rectangle whose top edge lies below Rx = 0, with the hypocentre
halfway along it, except in `compute_expected_ry0`. A site is abreast of it where Ry0 = 0. Lengths are in km
and angles in degrees. NaN stands for unknown.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seismocombo.core.arrays import Floats
from seismocombo.core.sphere import EARTH_RADIUS
from seismocombo.core.tectonics import DEFAULT_SOURCES, Setting

# The hypocentre's down-dip fraction of the width. 17 interface ruptures of NGA-Sub have a mean of 0.36.
HYPOCENTRE_DOWN_DIP = {"crust": 0.6, "interface": 0.4, "slab": 0.6}
# A site of unknown azimuth is assumed to lie 50 degrees from the strike, as seen from the epicentre.
# That is the azimuth of Kaklamanos and others, and its cosine is close to the mean over all azimuths, 2/pi.
_SIN_AZIMUTH, _COS_AZIMUTH = math.sin(math.radians(50)), math.cos(math.radians(50))
HANGING_WALL, FOOTWALL = 1.0, -1.0
SIDE_NAMES = {HANGING_WALL: "hanging wall", FOOTWALL: "footwall"}
_SLAB_ASPECT_RATIO = 1.5
# The range of depth that the great ruptures of NGA-Sub span: Tohoku 40 km, Maule 49 km.
_LOCKED_DEPTH_RANGE = 40.0
# The scatter of log10 length about its scaling: Strasser's for interfaces, and much the same in the crust.
_LOG10_LENGTH_SD = 0.18
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
# Ground motion saturates within this distance: GMPEs decay with the logarithm of hypot(distance, this).
_SATURATION_DISTANCE = 6.0
# Enough to locate a site within a millimetre.
_BISECTION_COUNT = 32


def _select_by_mechanism(
    rake: Floats, strike_slip: ArrayLike, reverse: ArrayLike, normal: ArrayLike
) -> Floats:
    is_dip_slip = (np.abs(rake) > 30) & (np.abs(rake) < 150)
    return np.where(is_dip_slip, np.where(rake > 0, reverse, normal), strike_slip)


def estimate_dip(rake: Floats) -> Floats:
    return _select_by_mechanism(rake, 90.0, 40.0, 50.0)


def estimate_interface_dip(width: Floats) -> Floats:
    """Return the default interface dip, or the lower one at which `width` fits the locked depth range."""
    max_dip = np.degrees(np.arcsin(_LOCKED_DEPTH_RANGE / np.maximum(width, _LOCKED_DEPTH_RANGE)))
    return np.minimum(max_dip, DEFAULT_SOURCES["interface"]["dip"])


def estimate_width(mag: Floats, rake: Floats, setting: Setting) -> Floats:
    """Estimate the down-dip rupture width from `mag`, and in the crust from `rake`."""
    if setting == "interface":
        return 10 ** (-0.882 + 0.351 * mag)
    if setting == "slab":
        return np.sqrt(10 ** (-3.225 + 0.89 * mag) / _SLAB_ASPECT_RATIO)
    return 10 ** _select_by_mechanism(rake, -0.76 + 0.27 * mag, -1.61 + 0.41 * mag, -1.14 + 0.35 * mag)


def estimate_length(mag: Floats, rake: Floats, setting: Setting) -> Floats:
    """Estimate the subsurface rupture length from `mag`, and in the crust from `rake`."""
    if setting == "interface":
        return 10 ** (-2.477 + 0.585 * mag)
    if setting == "slab":
        return _SLAB_ASPECT_RATIO * estimate_width(mag, rake, setting)
    return 10 ** _select_by_mechanism(rake, -2.57 + 0.62 * mag, -2.42 + 0.58 * mag, -1.88 + 0.50 * mag)


def estimate_hypo_depth(mag: Floats, rake: Floats, setting: Setting) -> Floats:
    """Estimate the hypocentral depth for `setting`; in the crust, by Scherbaum and others (2004)."""
    if setting != "crust":
        return np.full(len(mag), DEFAULT_SOURCES[setting]["hypo_depth"])
    return _select_by_mechanism(rake, 5.63 + 0.68 * mag, 11.24 - 0.2 * mag, 11.24 - 0.2 * mag)


def get_default_side(setting: Setting) -> float:
    """Return the sign of Rx to assume in `setting`. Land above an interface is on its hanging wall."""
    return HANGING_WALL if setting == "interface" else FOOTWALL


def compute_other_leg(hypotenuse: Floats, leg: Floats) -> Floats:
    """Compute the remaining side of a right triangle; 0 where `leg` exceeds `hypotenuse`."""
    return np.sqrt(np.maximum(hypotenuse**2 - leg**2, 0.0))


def compute_distance_and_azimuth(
    lon: Floats, lat: Floats, to_lon: Floats, to_lat: Floats
) -> tuple[Floats, Floats]:
    """Compute the great-circle distance (km) and azimuth from `lon`, `lat` to `to_lon`, `to_lat`."""
    start_lat, end_lat, lon_difference = np.radians(lat), np.radians(to_lat), np.radians(to_lon - lon)
    east = np.cos(end_lat) * np.sin(lon_difference)
    north = np.cos(start_lat) * np.sin(end_lat) - np.sin(start_lat) * np.cos(end_lat) * np.cos(lon_difference)
    cos_arc = np.sin(start_lat) * np.sin(end_lat) + np.cos(start_lat) * np.cos(end_lat) * np.cos(
        lon_difference
    )
    return EARTH_RADIUS * np.arctan2(np.hypot(east, north), cos_arc), np.degrees(np.arctan2(east, north))


@dataclass(frozen=True)
class RectangularRupture:
    """One rectangular rupture per row. Sites are located by Rx (across strike) and Ry0 (beyond the ends)."""

    ztor: Floats
    width: Floats
    sin_dip: Floats
    cos_dip: Floats
    epicentre_rx: Floats
    half_length: Floats

    @classmethod
    def from_geometry(
        cls, ztor: Floats, width: Floats, dip: Floats, length: Floats, hypo_depth: Floats
    ) -> "RectangularRupture":
        """Build the rupture, with the hypocentre at `hypo_depth` or at the nearest depth on the plane."""
        sin_dip, cos_dip = np.sin(np.radians(dip)), np.sin(np.radians(90 - dip))
        epicentre_rx = np.clip((hypo_depth - ztor) / np.maximum(sin_dip, 1e-9), 0, width) * cos_dip
        return cls(
            ztor,
            width,
            sin_dip,
            cos_dip,
            epicentre_rx,
            np.maximum(length / 2, epicentre_rx * _COS_AZIMUTH / _SIN_AZIMUTH),
        )

    def compute_rjb_abreast(self, rx: Floats) -> Floats:
        """Compute Rjb of a site at `rx` that is abreast of the rupture."""
        return np.maximum(np.maximum(-rx, rx - self.width * self.cos_dip), 0.0)

    def compute_rrup_abreast(self, rx: Floats) -> Floats:
        """Compute Rrup of a site abreast at `rx`: equations 15 to 17 of Kaklamanos and others in one."""
        down_dip = np.clip(rx * self.cos_dip - self.ztor * self.sin_dip, 0, self.width)
        return np.hypot(rx - down_dip * self.cos_dip, self.ztor + down_dip * self.sin_dip)

    def compute_rx_above_rupture(self, rrup: Floats) -> Floats:
        """Compute Rx of a site with `rrup` above the rupture, where Rjb is 0."""
        rx_to_top_edge = compute_other_leg(rrup, self.ztor)
        rx_to_plane = (rrup - self.ztor * self.cos_dip) / np.maximum(self.sin_dip, 1e-9)
        rx = np.where(rrup * self.cos_dip > self.ztor, rx_to_plane, rx_to_top_edge)
        return np.clip(rx, 0, self.width * self.cos_dip)

    def compute_expected_ry0(self, rx: Floats, along_strike: Floats) -> Floats:
        """Compute the Ry0 that gives the mean ln Rrup over random rupture lengths and hypocentres.

        The site is at `rx`, and `along_strike` from the epicentre. The hypocentre is uniform along the
        rupture. One centred rupture would put every site within half its length abreast of it, though many
        lie beyond its end.
        """
        abreast_rrup = np.hypot(self.compute_rrup_abreast(rx), _SATURATION_DISTANCE)

        def integrate_ln_ratio(ry0: Floats) -> Floats:
            """Integrate ln(Rrup / `abreast_rrup`) from 0 to `ry0`."""
            ratio = ry0 / abreast_rrup
            return np.asarray(ry0 * (np.log1p(ratio**2) / 2 - 1) + abreast_rrup * np.arctan(ratio))

        full_integral, mean = integrate_ln_ratio(along_strike), np.zeros_like(abreast_rrup)
        for node, weight in zip(_NODES, _WEIGHTS / _WEIGHTS.sum(), strict=True):
            length = 2 * self.half_length * 10 ** (node * _LOG10_LENGTH_SD)
            mean += (
                weight * (full_integral - integrate_ln_ratio(np.maximum(along_strike - length, 0.0))) / length
            )
        return compute_other_leg(abreast_rrup * np.exp(mean), abreast_rrup)

    def compute_ry0(self, along_strike: Floats) -> Floats:
        """Compute Ry0 of a site at the distance `along_strike` from the epicentre."""
        return np.maximum(along_strike - self.half_length, 0.0)

    def compute_rx_from_repi(self, repi: Floats, side: float) -> Floats:
        """Compute Rx of the site of unknown azimuth that has `repi` and lies on `side`."""
        return self.epicentre_rx + repi * (side * _SIN_AZIMUTH)

    def compute_repi_from_rjb(self, rjb: Floats, side: float) -> Floats:
        """Compute Repi of the site of unknown azimuth that has `rjb` and lies on `side`."""
        edge_offset = self.epicentre_rx if side == FOOTWALL else self.width * self.cos_dip - self.epicentre_rx
        repi_abreast = (rjb + edge_offset) / _SIN_AZIMUTH
        corner_along = edge_offset * _SIN_AZIMUTH + self.half_length * _COS_AZIMUTH
        repi_beyond_end = corner_along + compute_other_leg(
            rjb, self.half_length * _SIN_AZIMUTH - edge_offset * _COS_AZIMUTH
        )
        if side == HANGING_WALL:
            # Over a wide rupture, the site passes its end before its lower edge.
            repi_off_end = (rjb + self.half_length) / _COS_AZIMUTH
            repi_beyond_end = np.where(
                repi_off_end * _SIN_AZIMUTH <= edge_offset, repi_off_end, repi_beyond_end
            )
        return np.where(repi_abreast * _COS_AZIMUTH <= self.half_length, repi_abreast, repi_beyond_end)

    def solve_hanging_wall_rx(self, rrup: Floats, ry0: Floats) -> Floats:
        """Find by bisection the hanging-wall Rx that gives `rrup`, which grows with Rx. `ry0` may be NaN."""
        low, high = 0 * rrup, rrup + self.width
        for _ in range(_BISECTION_COUNT):
            rx = (low + high) / 2
            site_ry0 = np.where(
                np.isnan(ry0), self.compute_ry0((rx - self.epicentre_rx) * _COS_AZIMUTH / _SIN_AZIMUTH), ry0
            )
            is_too_far = self.compute_rrup_abreast(rx) ** 2 + site_ry0**2 > rrup**2
            low, high = np.where(is_too_far, low, rx), np.where(is_too_far, rx, high)
        return high

    def compute_depth_leg(self, rx: Floats) -> Floats:
        """Compute what the depth of the plane adds to Rjb, in quadrature, to give Rrup at `rx`."""
        return compute_other_leg(self.compute_rrup_abreast(rx), self.compute_rjb_abreast(rx))

    def compute_repi(self, rx: Floats, ry0: Floats) -> Floats:
        """Compute Repi of the site at `rx` and `ry0`. A site abreast is assumed at the default azimuth."""
        across = rx - self.epicentre_rx
        along_strike = np.minimum(np.abs(across) * _COS_AZIMUTH / _SIN_AZIMUTH, self.half_length)
        return np.hypot(across, np.where(ry0 > 0, self.half_length + ry0, along_strike))
