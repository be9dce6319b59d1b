"""Averages of similar records, on which a dense Gaussian process can condition in seconds.

A group holds one site's records of similar earthquakes, or all of one earthquake's records. The mean of a
source-by-site kernel between two such groups is exactly the product of its factors' means, so no matrix is
(record, record).
"""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, ward

from seismocombo.core.arrays import Floats, Ints
from seismocombo.model.terms.nonergodic.kernels import Points

# Up to this many records are conditioned on exactly. More are averaged into about as many groups.
MAX_GROUP_COUNT = 3000
_MAX_EVENT_GROUP_COUNT = 500
# One magnitude unit separates two sources as much as this distance in km.
_KM_PER_MAGNITUDE = 40.0


def build_averaging_matrix(nodes: Mapping[str, Points], node_indices: Mapping[str, Ints], rows: Ints) -> Any:
    """Build the sparse matrix (group, record) that averages the records `rows` within groups."""
    sources, sites = node_indices["source"][rows], node_indices["site"][rows]
    labelings = [np.arange(len(rows))]
    if len(rows) > MAX_GROUP_COUNT:
        source_points = np.column_stack(
            [nodes["source"]["place"], _KM_PER_MAGNITUDE * nodes["source"]["mag"]]
        )
        if len(np.unique(sites)) > MAX_GROUP_COUNT:
            sites = _cluster_records(nodes["site"]["place"], sites, np.zeros_like(sites), MAX_GROUP_COUNT)
        labelings = [
            _cluster_records(source_points, sources, sites, MAX_GROUP_COUNT),
            _cluster_records(source_points, sources, np.zeros_like(sites), _MAX_EVENT_GROUP_COUNT),
        ]
    record_count = len(node_indices["site"])
    matrices = [
        sparse.csr_array((1 / np.bincount(labels)[labels], (labels, rows)), (len(set(labels)), record_count))
        for labels in labelings
    ]
    return sparse.vstack(matrices, "csr")


def _cluster_records(points: Floats, point_indices: Ints, strata: Ints, max_count: int) -> Ints:
    """Label records by their `strata` and the Ward cluster of their `points`, in up to `max_count` groups."""
    if len(points) == 1:
        return np.unique(strata, return_inverse=True)[1]
    tree = ward(points)

    def assign_labels(cluster_count: int) -> Ints:
        clusters = fcluster(tree, cluster_count, "maxclust")[point_indices]
        labels: Ints = np.unique(strata * (cluster_count + 1) + clusters, return_inverse=True)[1]
        return labels

    def count_groups(cluster_count: int) -> int:
        return int(assign_labels(cluster_count).max()) + 1

    return assign_labels(max(bisect_right(range(1, len(points) + 1), max_count, key=count_groups), 1))
