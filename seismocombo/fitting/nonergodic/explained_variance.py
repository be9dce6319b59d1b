"""An approximation to the variance of each field that the records explain, as fast to evaluate as the mean.

The exact posterior variance costs the square of the record count at every scenario. Here the fields are taken
from broad to narrow. At each record, the explained share of a field with variance v is

    v n / (v n + e)

where n sums its squared kernel over the records, and e is the corresponding sum for the narrower fields and
the noise. Between records the share decays as the squared kernel, which is exact for a single record.
benchmarks/README.md compares the result with the exact variance.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.parallel import run_tasks
from seismocombo.stats.solvers.gaussian_process import NodeCovariance, ProductCovariance, build_sum_operator

_BALANCING_ITERATION_COUNT = 3
_EPSILON = 1e-9


def compute_explained_variance_weights(
    products: Sequence[ProductCovariance],
    varies_by_site: Sequence[bool],
    nested_field_indices: Sequence[int | None],
    variances: Floats,
    recorded: Bools,
    jobs: int = 1,
) -> Floats:
    """Return weights (band, field, record), whose sum with the squared kernel is the explained variance.

    Args:
        products: The correlation K_i of each field, the repeatable ones first and from broad to narrow.
        varies_by_site: For each of `products`, whether it distinguishes one site from another.
        nested_field_indices: For each repeatable field, the index of the next one nested in it, or None. The
            sum of two confounded fields is still known within the range of the nested one, so that one
            inherits the variance that the broader one leaves unexplained.
        variances: For each band, the variance of each of `products`, and last that of the noise.
        recorded: The mask (band, record) of the records that have a residual.
        jobs: The number of threads.
    """

    def compute_kernel_sums(index: int) -> Floats:
        """Compute n, e and the unscaled weights of field `index`, shaped (3, band, record)."""
        product, multiply_factors = products[index], cache(NodeCovariance.__mul__)
        # A term common to an earthquake's records is known from its other sites, so it does not confound
        # a field that varies by site.
        confounding = [
            other_index
            for other_index in range(index + 1, len(products))
            if varies_by_site[other_index] or not varies_by_site[index]
        ]
        squared, *cross_products = (
            ProductCovariance(
                multiply_factors(product.first, other.first), multiply_factors(product.second, other.second)
            )
            for other in (products[other_index] for other_index in (index, *confounding))
        )
        diagonal, sums = product.compute_diagonal(), np.zeros((3, *recorded.shape))
        for band, indicator in enumerate(recorded.astype(np.float32)):
            effective_count = squared.multiply_vector(indicator)
            confounding_variance = variances[band, -1] * diagonal
            if confounding:
                confounding_variance += build_sum_operator(cross_products, variances[band, confounding])(
                    indicator
                )
            # Scale the weights until the squared kernels sum to the diagonal, so clustered records share one.
            balanced_weights = indicator / (effective_count + _EPSILON)
            for _ in range(_BALANCING_ITERATION_COUNT):
                balanced_weights *= diagonal / (squared.multiply_vector(balanced_weights) + _EPSILON)
            sums[:, band] = effective_count, confounding_variance, balanced_weights
        return sums

    field_count = len(nested_field_indices)
    kernel_sums = run_tasks(compute_kernel_sums, range(field_count), jobs, "Computing explained variances")
    weights, inherited = np.zeros((2, field_count, *recorded.shape))
    for index, (effective_counts, confounding_variances, balanced_weights) in enumerate(kernel_sums):
        variance = variances[:, index, None] + inherited[index]
        share = variance * effective_counts / (variance * effective_counts + confounding_variances + _EPSILON)
        if (nested_field_index := nested_field_indices[index]) is not None:
            inherited[nested_field_index] += variance * (1 - share)
        weights[index] = balanced_weights * share * variance
    return np.ascontiguousarray(weights.swapaxes(0, 1))


def group_imts_into_bands(recorded: Bools, positions: Floats, min_overlap: float) -> list[list[int]]:
    """Group the measures into bands along the spectrum, each of which shares one explained variance.

    `recorded` is a mask (imt, record), and `positions` (imt,) are ln periods. The records common to a band
    number at least `min_overlap` of those of its best-recorded measure.
    """
    bands: list[list[int]] = []
    # Measures with no records sort last, and form one band.
    for imt_index in np.lexsort([positions, ~recorded.any(axis=1)]).tolist():
        band_masks = recorded[[*bands[-1], imt_index]] if bands else None
        if (
            band_masks is not None
            and band_masks.all(axis=0).sum() >= min_overlap * band_masks.sum(axis=1).max()
        ):
            bands[-1].append(imt_index)
        else:
            bands.append([imt_index])
    return bands
