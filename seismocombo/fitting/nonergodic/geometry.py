"""The correlation of each field between the records. It depends on predictors only, never on intensities.

Each record belongs to one node on each of four axes: "source" (its earthquake), "site", "magnitude" and
"distance". A kernel is evaluated between the nodes of its axis, so no matrix is (record, record).
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats, Ints, Scenarios
from seismocombo.core.priors import Priors
from seismocombo.fitting.nonergodic.fields import FieldSet
from seismocombo.model.regional_terms import transform_predictor
from seismocombo.model.terms.nonergodic.kernels import AxisCorrelations, Kernel, Points, build_points
from seismocombo.model.terms.nonergodic.posterior import UNKNOWN_LOCATION_KM
from seismocombo.stats.solvers.gaussian_process import NodeCovariance, ProductCovariance

# The predictor and node spacing of each binned axis, in M and L. Both are well below the kernels' lengths.
_NODE_SPACINGS = {"magnitude": ("mag", 0.5), "distance": ("rrup", 0.2)}


@dataclass(frozen=True, eq=False)
class Geometry:
    """The nodes of each axis, and the records' assignment to them.

    Attributes:
        nodes: By axis, the median coordinates and covariates of each node's records.
        node_indices: By axis, each record's node (record,).
        sequences: Each earthquake's sequence (event,).
        fields: The fields whose correlations are computed.
    """

    nodes: dict[str, Points]
    node_indices: dict[str, Ints]
    sequences: Ints
    fields: FieldSet
    _covariance_cache: dict[Kernel, NodeCovariance] = field(default_factory=dict)

    @classmethod
    def from_records(
        cls, records: Scenarios, events: Ints, stations: Ints, sequences: Ints, priors: Priors
    ) -> Self:
        """Assign `records` to nodes, given `events` and `stations` (record,) and `sequences` (event,)."""
        points = build_points(records)
        node_indices = {"source": events, "site": assign_site_indices(records, stations)}
        for axis, (name, spacing) in _NODE_SPACINGS.items():
            bins = np.rint(transform_predictor(name, records[name]) / spacing)
            node_indices[axis] = np.unique(bins, return_inverse=True)[1]
        return cls(
            {axis: _compute_node_medians(points[axis], node_indices[axis]) for axis in node_indices},
            node_indices,
            sequences,
            FieldSet.from_priors(priors),
        )

    @cached_property
    def _correlations(self) -> dict[str, AxisCorrelations]:
        return {axis: AxisCorrelations(nodes, nodes) for axis, nodes in self.nodes.items()}

    def _compute_node_covariance(self, kernel: Kernel) -> NodeCovariance:
        """Return the correlation of `kernel` between its axis's nodes, cached as fields share kernels."""
        if kernel not in self._covariance_cache:
            matrix = self._correlations[kernel.axis].compute_dense(kernel)
            self._covariance_cache.setdefault(kernel, NodeCovariance(matrix, self.node_indices[kernel.axis]))
        return self._covariance_cache[kernel]

    @cached_property
    def products(self) -> list[ProductCovariance]:
        """The correlation K_i of each repeatable field, and then of each aleatory one."""
        groups = {"sequence": self.sequences, "earthquake": np.arange(len(self.sequences))}
        same_group = {
            name: NodeCovariance((labels[:, None] == labels).astype(np.float32), self.node_indices["source"])
            for name, labels in groups.items()
        }
        return [
            *(
                ProductCovariance(
                    self._compute_node_covariance(repeatable.first),
                    self._compute_node_covariance(repeatable.second),
                )
                for repeatable in self.fields.repeatable
            ),
            *(
                ProductCovariance(same_group[group], self._compute_node_covariance(kernel))
                for group, kernel in self.fields.aleatory
            ),
        ]

    @property
    def varies_by_site(self) -> list[bool]:
        """For each of `products`, whether it distinguishes one site from another."""
        return [product.second.nodes is self.node_indices["site"] for product in self.products]

    def split_into_blocks(self, rows: Ints, max_size: int) -> list[Ints]:
        """Bisect `rows` into blocks of neighbouring sites, with at most `max_size` rows in each.

        A site's records stay together, since separating its term from its paths takes all its sources.
        """
        if len(rows) <= max_size:
            return [rows]
        axis_coordinates = (
            self.nodes[axis]["place"][self.node_indices[axis][rows]] for axis in ("source", "site")
        )
        # Sources break ties between sites, so the result does not depend on the order of the rows.
        order = np.lexsort([_project_on_principal_axis(coordinates) for coordinates in axis_coordinates])
        return [
            block
            for half in np.array_split(rows[order], 2)
            for block in self.split_into_blocks(half, max_size)
        ]


def _project_on_principal_axis(coordinates: Floats) -> Floats:
    """Project `coordinates` (point, 3) on their first principal axis, oriented for positive skewness."""
    centred = coordinates - coordinates.mean(axis=0)
    projections: Floats = np.sum(centred * np.linalg.eigh(centred.T @ centred)[1][:, -1], axis=1)
    return -projections if np.square(projections) @ projections < 0 else projections


def assign_site_indices(records: Scenarios, stations: Ints) -> Ints:
    """Return the site index (record,) of each of `records`.

    The `stations` come first, in order. A record whose station is -1 is grouped by its coordinates, rounded
    to 1e-4 degrees, and is a site of its own if it has none.
    """
    coordinates = pd.DataFrame({name: records[name] for name in ("lon", "lat")}).round(4)
    location_indices = (
        coordinates.groupby(["lon", "lat"]).ngroup().fillna(pd.Series(len(coordinates) + coordinates.index))
    )
    return np.unique(
        np.where(stations < 0, len(coordinates) + location_indices, stations), return_inverse=True
    )[1]


def _compute_node_medians(points: Points, node_indices: Ints) -> dict[str, Floats]:
    """Return the median of `points` at each of the nodes that `node_indices` (record,) assign.

    A node without coordinates is put far from every other, so that it is uncorrelated with them.
    """
    medians = {
        name: pd.DataFrame(values)
        .groupby(node_indices)
        .median()
        .to_numpy(copy=True)
        .reshape(-1, *values.shape[1:])
        for name, values in points.items()
    }
    if "place" in medians:
        missing = np.flatnonzero(np.isnan(medians["place"]).any(axis=1))
        medians["place"][missing] = UNKNOWN_LOCATION_KM * (1.0 + np.arange(len(missing)))[:, None]
    return medians
