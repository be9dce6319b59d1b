"""The width, Rx and Ry0 of a gridded rupture surface, from the rectangle that best fits its points.

The first argument of each replacement is the method of the engine, which only raises an error.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.sphere import to_cartesian

# In km. Points that extend less than this across their main axis form a line, and define no plane.
_MIN_EXTENT = 0.01
# A plane with a smaller sine of its dip is horizontal, and has no direction of dip.
_MIN_DIP_SINE = 1e-3


@dataclass(frozen=True)
class _Rectangle:
    """The rectangle around a surface's points, in their least-squares plane.

    Attributes:
        top_centre: The Cartesian point in km above the middle of the top edge.
        axes: The Cartesian unit vectors (2, 3) along strike and, horizontally, down dip.
        length: The extent along strike in km.
        width: The extent down dip in km.
    """

    top_centre: Floats
    axes: Floats
    length: float
    width: float

    @classmethod
    def from_surface(cls, surface: Any) -> Self:
        mesh = surface.mesh
        cartesian = to_cartesian(*(np.ravel(degrees).astype(float) for degrees in (mesh.lons, mesh.lats)))
        origin = cartesian.mean(axis=0)
        # The two directions that are perpendicular to the vertical at `origin`.
        tangents = np.linalg.svd(origin[None])[2][1:]
        points = np.column_stack([(cartesian - origin) @ tangents.T, np.ravel(mesh.depths)])
        points -= points.mean(axis=0)
        normal, minor_axis, major_axis = np.linalg.eigh(points.T @ points)[1].T
        vertical = np.array([0.0, 0.0, 1.0])
        if np.ptp(points @ minor_axis) < _MIN_EXTENT and np.hypot(*major_axis[:2]) > _MIN_DIP_SINE:
            normal = np.cross(major_axis, vertical) / np.hypot(*major_axis[:2])
        strike = np.cross(normal, vertical) if np.hypot(*normal[:2]) > _MIN_DIP_SINE else major_axis
        strike = strike / np.linalg.norm(strike)
        down_dip = np.cross(normal, strike)
        down_dip *= np.copysign(1.0, down_dip[2])
        across = np.cross(strike, vertical)
        across *= np.copysign(1.0, across @ down_dip)
        along_offsets, dip_offsets = points @ strike, points @ down_dip
        top_centre = strike * (along_offsets.min() + along_offsets.max()) / 2 + down_dip * dip_offsets.min()
        return cls(
            origin + top_centre[:2] @ tangents,
            np.array([strike[:2], across[:2]]) @ tangents,
            float(np.ptp(along_offsets)),
            max(float(np.ptp(dip_offsets)), _MIN_EXTENT),
        )

    def project(self, sites: Any) -> Floats:
        """Return the offsets (2, site) in km of `sites` from `top_centre`, along `axes`."""
        points = to_cartesian(*(np.ravel(degrees).astype(float) for degrees in (sites.lons, sites.lats)))
        return self.axes @ (points - self.top_centre).T


def compute_width(_: Any, surface: Any) -> float:
    return _Rectangle.from_surface(surface).width


def compute_rx(_: Any, surface: Any, sites: Any) -> Floats:
    """Compute the distance in km of `sites` across strike from the top edge, positive on the hanging wall."""
    rx: Floats = _Rectangle.from_surface(surface).project(sites)[1]
    return rx


def compute_ry0(_: Any, surface: Any, sites: Any) -> Floats:
    """Compute the distance in km of `sites` along strike beyond the ends of `surface`."""
    rectangle = _Rectangle.from_surface(surface)
    ry0: Floats = np.maximum(np.abs(rectangle.project(sites)[0]) - rectangle.length / 2, 0.0)
    return ry0
