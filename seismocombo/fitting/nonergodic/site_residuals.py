"""What each record says about its site beyond what the other sites' records predict.

With weights w = K^-1 r, a site's residuals given all other sites are S w, where S is their conditional
covariance. S is approximated by a variance common to the site's records plus one for each record.
"""

import numpy as np
from scipy.spatial import KDTree

from seismocombo.core.arrays import Bools, Floats, Ints
from seismocombo.fitting.nonergodic.geometry import Geometry
from seismocombo.fitting.variability.influence import SiteResiduals

# The approximation conditions a site on this many records (Vecchia 1988). In choosing them, the separation of
# two sources counts as this fraction of that of two sites.
_NEIGHBOUR_COUNT, _SOURCE_SCALE = 24, 0.25
_MIN_SHARE = 0.01


def compute_site_residuals(
    geometry: Geometry, variances: Floats, weights: Floats, recorded: Bools
) -> SiteResiduals:
    """Compute S w from `variances` (imt, variance), and `weights` and `recorded` (imt, record)."""
    fields, sites = geometry.fields, geometry.node_indices["site"]
    station_indices = np.flatnonzero([field.second == fields.station_kernel for field in fields.repeatable])
    own_variances = np.array([variances[:, station_indices].sum(axis=1), variances[:, -1]])
    conditional = np.repeat(own_variances[:, :, None], sites.max() + 1, axis=2)
    rows = np.flatnonzero(recorded.any(axis=0))
    # A site with many records would fill its own neighbourhood, and none of them has much influence.
    is_sparse = np.bincount(sites[rows])[sites[rows]] <= _NEIGHBOUR_COUNT // 4
    if len(rows) > 1 and is_sparse.any():
        magnitudes = geometry.nodes["source"]["mag"][geometry.node_indices["source"]]
        by_magnitude = rows[is_sparse][np.argsort(-magnitudes[rows[is_sparse]], kind="stable")]
        targets = by_magnitude[np.unique(sites[by_magnitude], return_index=True)[1]]
        conditional[:, :, sites[targets]] = _compute_conditional_variances(geometry, variances, rows, targets)
    site_variances, noise_variances = conditional[:, :, sites]
    site_sums = np.array([np.bincount(sites, row) for row in weights])
    values = site_variances * site_sums[:, sites] + noise_variances * weights
    return SiteResiduals(np.where(recorded, values, np.nan), sites, noise_variances / site_variances)


def _compute_conditional_variances(
    geometry: Geometry, variances: Floats, rows: Ints, targets: Ints
) -> Floats:
    """Compute the variances (2, imt, target) of `targets`, given the nearest `rows` at other sites.

    The first is the covariance of a record with its repeatable terms, and the second is the rest.
    """
    sites = geometry.node_indices["site"]
    source_points, site_points = (
        geometry.nodes[axis]["place"][geometry.node_indices[axis]] for axis in ("source", "site")
    )
    points = np.hstack([_SOURCE_SCALE * source_points, site_points])
    nearest = KDTree(points[rows]).query(points[targets], min(_NEIGHBOUR_COUNT, len(rows)))[1]
    blocks = np.column_stack([targets, rows[nearest]])
    factors = {
        factor: factor.matrix[nodes[:, :, None], nodes[:, None]]
        for factor in {factor for product in geometry.products for factor in (product.first, product.second)}
        for nodes in [factor.nodes[blocks]]
    }
    is_used, identity = sites[blocks] != sites[targets, None], np.eye(blocks.shape[1], dtype=np.float32)
    is_used[:, 0] = True
    terms = np.array([factors[product.first] * factors[product.second] for product in geometry.products])
    terms *= is_used[:, :, None] & is_used[:, None]
    results, field_count = [], len(geometry.fields.repeatable)
    for imt_variances in variances.astype(np.float32):
        covariances = np.tensordot(imt_variances[:-1], terms, 1) + imt_variances[-1] * identity
        repeatable = np.tensordot(imt_variances[:field_count], terms[:field_count, :, 0], 1)
        precisions = np.linalg.solve(covariances, identity[0])
        totals = 1 / precisions[:, 0]
        shared = totals * np.sum(repeatable * precisions, axis=1).clip(_MIN_SHARE, 1 - _MIN_SHARE)
        results.append([shared, totals - shared])
    return np.array(results).swapaxes(0, 1)


def limit_site_excesses(geometry: Geometry, variances: Floats, weights: Floats, excesses: Floats) -> Floats:
    """Scale each site's `excesses` (imt, site) to at most the peak that one record adds to the local fields.

    The rest of a record's part is in its path. Subtracting that at the site would reverse the term for other
    sources. `variances` (imt, variance) and `weights` (imt, record) give their mean.
    """
    indices = np.flatnonzero([field.name in ("station", "site_near") for field in geometry.fields.repeatable])
    site_sums = np.array([np.bincount(geometry.node_indices["site"], row) for row in weights])
    limits = np.abs(variances[:, indices].sum(axis=1, keepdims=True) * site_sums).max(axis=0)
    limits /= np.bincount(geometry.node_indices["site"])
    limited: Floats = excesses * np.minimum(limits / (np.abs(excesses).max(axis=0) + 1e-12), 1.0)
    return limited
