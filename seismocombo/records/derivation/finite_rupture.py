"""A finite rupture from ShakeMap's GeoJSON, and the distances of sites to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.history import History
from seismocombo.core.messages import Message
from seismocombo.records.derivation.geometry import compute_distance_and_azimuth
from seismocombo.records.mapping.translation import fill_column


@dataclass(frozen=True)
class FiniteRupture:
    """An earthquake's `origin`, and its `strands` as arrays (top or bottom edge, vertex, lon-lat-depth)."""

    origin: dict[str, Any]
    strands: tuple[Floats, ...]

    @classmethod
    def from_geojson(cls, document: dict[str, Any]) -> "FiniteRupture":
        """Parse `document`, whose rings run along a strand's top edge and back along its bottom edge.

        A point source has no rings.
        """
        shapes = [feature["geometry"] for feature in document["features"]]
        polygons = [
            polygon for shape in shapes if shape["type"] == "MultiPolygon" for polygon in shape["coordinates"]
        ]
        polygons += [shape["coordinates"] for shape in shapes if shape["type"] == "Polygon"]
        rings = [np.array(ring[:-1], float).reshape(2, -1, 3) for polygon in polygons for ring in polygon]
        strands = tuple(np.stack([ring[0], ring[1, ::-1]]) for ring in rings)
        if any(strand.shape[1] < 2 or not (strand[0, :, 2] < strand[1, :, 2]).all() for strand in strands):
            raise ValueError("each ring must run along the top edge and return along the bottom")
        return cls(document["metadata"], strands)

    def compute_predictors(self, lon: Floats, lat: Floats) -> dict[str, Floats | float]:
        """Compute Ztor, dip and width (averaged along strike), and the distances (km) to `lon`, `lat`.

        The distances are Rjb, Rrup, Rx and Ry0. A point source gives no predictors.
        """
        if not self.strands:
            return {}
        strands = [self._project(*np.moveaxis(strand, -1, 0)) for strand in self.strands]
        quads = np.concatenate(
            [np.stack([top[:-1], top[1:], bottom[1:], bottom[:-1]], axis=1) for top, bottom in strands]
        )
        top_edges = quads[:, 1] - quads[:, 0]
        lengths = np.linalg.norm(top_edges, axis=1)
        quads, top_edges, lengths = quads[lengths > 0], top_edges[lengths > 0], lengths[lengths > 0]
        normals = np.cross(top_edges, quads[:, 3] - quads[:, 0])
        areas = np.linalg.norm(normals, axis=1)
        sites = self._project(lon, lat, np.zeros(len(lon)))
        # With depth counted downward, this is positive where the rupture dips to the right of its trace.
        dip_directions = [
            -np.cross(top[-1] - top[0], (bottom - top).mean(axis=0))[2] for top, bottom in strands
        ]
        rx, ry0 = _compute_rx_and_ry0(
            [top[:, :2] for top, _ in strands], np.array(dip_directions), sites[:, :2]
        )
        return {
            "ztor": float(quads[..., 2].min()),
            "dip": 90
            - float(
                np.average(np.degrees(np.arcsin(np.minimum(np.abs(normals[:, 2]) / areas, 1))), weights=areas)
            ),
            "width": float(areas.sum() / lengths.sum()),
            "rjb": _compute_distance_to_quads(quads * [1, 1, 0], sites),
            "rrup": _compute_distance_to_quads(quads, sites),
            "rx": rx,
            "ry0": ry0,
        }

    def _project(self, lon: Floats, lat: Floats, depth: Floats) -> Floats:
        """Project `lon`, `lat` and `depth` to east, north and depth (km), equidistant about the rupture."""
        top_edge = self.strands[0][0]
        distance, azimuth = compute_distance_and_azimuth(
            top_edge[len(top_edge) // 2, 0], top_edge[len(top_edge) // 2, 1], lon, lat
        )
        angle = np.radians(azimuth)
        return np.stack([distance * np.sin(angle), distance * np.cos(angle), depth], axis=-1)


def _compute_distance_to_quads(quads: Floats, sites: Floats) -> Floats:
    """Compute the distance from `sites` (site, 3) to the nearest of `quads` (quad, corner, 3)."""
    min_distance = np.full(len(sites), np.inf)
    for quad in quads:
        for triangle in (quad[[0, 1, 2, 0]], quad[[0, 2, 3, 0]]):
            min_distance = np.minimum(min_distance, _compute_distance_to_triangle(triangle, sites))
    return min_distance


def _compute_distance_to_triangle(corners: Floats, sites: Floats) -> Floats:
    """Compute the distance from `sites` (site, 3) to a triangle, whose `corners` end with the first."""
    normal = np.cross(corners[1] - corners[0], corners[2] - corners[0])
    area = float(np.linalg.norm(normal))
    is_inside, edge_distance = np.full(len(sites), area > 1e-9), np.full(len(sites), np.inf)
    for start, end in pairwise(corners):
        edge, offset = end - start, sites - start
        fraction = np.clip(offset @ edge / max(edge @ edge, 1e-18), 0, 1)
        edge_distance = np.minimum(edge_distance, np.linalg.norm(offset - fraction[:, None] * edge, axis=1))
        is_inside &= offset @ np.cross(normal, edge) >= 0
    return np.where(is_inside, np.abs((sites - corners[0]) @ normal) / max(area, 1e-9), edge_distance)


def _compute_rx_and_ry0(traces: list[Floats], dip_directions: Floats, sites: Floats) -> tuple[Floats, Floats]:
    """Compute Rx and Ry0 of `sites` by GC2: Spudich and Chiou (2015), USGS Open-File 2015-1028.

    `traces` are the top edges, and `dip_directions` is positive where a strand dips to their right.
    """
    ends = np.concatenate([trace[[0, -1]] for trace in traces])
    spans = (ends[:, None] - ends[None]).reshape(-1, 2)
    nominal_strike = spans[np.linalg.norm(spans, axis=1).argmax()]
    projected_lengths = np.array([(trace[-1] - trace[0]) @ nominal_strike for trace in traces])
    # Orient all strands so that the hanging wall is on the right, or else as most of them are drawn.
    dips_right = float(dip_directions @ np.sign(projected_lengths))
    directions = np.sign(
        projected_lengths * (dips_right if abs(dips_right) > 1e-6 else projected_lengths.sum())
    )
    traces = [
        trace[::-1] if direction < 0 else trace for trace, direction in zip(traces, directions, strict=True)
    ]
    across, along = _compute_gc2(traces, np.concatenate([sites, ends]))
    first, last = along[len(sites) :].min(), along[len(sites) :].max()
    return across[: len(sites)], np.maximum(np.maximum(first - along, along - last), 0.0)[: len(sites)]


def _compute_gc2(traces: list[Floats], sites: Floats) -> tuple[Floats, Floats]:
    """Compute the GC2 coordinates T (across strike) and U (along strike) of `sites` for `traces`.

    Each segment's own `t` and `u` are averaged with weights that integrate 1 / distance squared.
    """
    strike = np.sum([trace[-1] - trace[0] for trace in traces], axis=0)
    sums = np.zeros((3, len(sites)))
    for trace in traces:
        trace_offset = trace[0] @ strike / np.linalg.norm(strike)
        for start, end in pairwise(trace):
            if length := np.linalg.norm(end - start):
                east, north = (end - start) / length
                u, t = (sites - start) @ [east, north], (sites - start) @ [north, -east]
                t = np.where(np.abs(t) < 1e-7, 1e-7, t)
                weight = np.arctan2(t * length, t**2 - u * (length - u)) / t
                sums += weight * np.stack([np.ones(len(sites)), t, u + trace_offset])
                trace_offset += length
    return sums[1] / sums[0], sums[2] / sums[0]


def fill_from_ruptures(
    table: pd.DataFrame, ruptures: Sequence[FiniteRupture], history: History
) -> pd.DataFrame:
    """Fill the missing geometry and distances in the rows of `table` whose event is one of `ruptures`."""
    for rupture in ruptures:
        is_event = (table["event_id"] == rupture.origin.get("id")).to_numpy(bool)
        if not is_event.any():
            continue
        lon, lat = (
            table[name].to_numpy()[is_event] if name in table else np.full(is_event.sum(), np.nan)
            for name in ("lon", "lat")
        )
        for name, values in rupture.compute_predictors(lon, lat).items():
            column = np.full(len(table), np.nan)
            column[is_event] = values
            table = fill_column(
                table, name, column, Message("from the rupture", code="from_finite_rupture"), history
            )
    return table
