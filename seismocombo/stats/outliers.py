"""Outlier classification of spectra: vectors of residuals that are correlated between their measures.

Arrays are (measure, item), with NaN for a missing value. An error is either the same at every measure, or
peaks at one measure and decays as the correlation does. The evidence for the first is in the item's level, a
weighted mean of its values. The evidence for the second is in the value at that measure.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from seismocombo.stats.arrays import Bools, Floats, Ints

_ITERATION_COUNT = 8
_EPSILON = 1e-30
# No mixture can classify a smaller z-score as an outlier, so its density is not computed.
_MIN_OUTLIER_Z_SCORE = 2.5


@dataclass(frozen=True)
class Spectra:
    """The residuals of several items, with their levels.

    Attributes:
        values: The residuals (measure, item), 0 where missing.
        variances: Their variances as inliers.
        weights: Each value's share in its item's level. They sum to 1, or to 0 for an item with no value.
        levels: The weighted mean (item,) of `values`.
        level_variances: Its variance as an inlier.
    """

    values: Floats
    variances: Floats
    weights: Floats
    levels: Floats
    level_variances: Floats

    @classmethod
    def from_values(
        cls, values: Floats, variances: Floats, is_inlier: Bools | Floats, prior_count: float
    ) -> Self:
        """Compute the levels of `values`, which have `variances`.

        The correlation between measures is that of the items weighted by `is_inlier`, plus `prior_count`
        items that are perfectly correlated. Measures that repeat one another divide one weight between them.
        """
        is_present = np.isfinite(values)
        values, sds = np.where(is_present, values, 0.0), np.sqrt(variances)
        z_scores, indicator = values / sds * is_inlier, is_present.astype(values.dtype)
        norms = np.sqrt(z_scores**2 @ indicator.T + prior_count)
        correlation = ((z_scores @ z_scores.T + prior_count) / (norms * norms.T)).clip(min=0.0)
        weights = indicator / np.sum(correlation**2, axis=1, keepdims=True)
        weights /= weights.sum(axis=0) + _EPSILON
        loadings = weights * sds
        level_variances = np.einsum("mi,mi->i", correlation @ loadings, loadings) + _EPSILON
        return cls(values, variances, weights, np.einsum("mi,mi->i", weights, values), level_variances)

    @property
    def peak_indices(self) -> Ints:
        """The measure (item,) at which each item has its largest z-score."""
        indices: Ints = np.argmax(self.values**2 / self.variances, axis=0)
        return indices

    def compute_z_scores(self) -> Floats:
        """Return the absolute z-score (item,) of each item's level, or of its peak if that is less probable.

        Any measure could have been the peak, so its squared z-score is reduced by -2 ln(its weight).
        """
        peaks = self.values**2 / self.variances + 2 * np.log(self.weights + _EPSILON)
        z_scores: Floats = np.sqrt(np.maximum(self.levels**2 / self.level_variances, peaks.max(axis=0)))
        return z_scores


@dataclass(frozen=True)
class OutlierMixture:
    """A mixture of heavy-tailed inliers and several kinds of outlier.

    Attributes:
        known_offsets: Each defines a kind of outlier: an inlier plus that offset.
        diffuse_sd: The standard deviation of the last kind, which is normal with mean 0.
        prior_fraction: The prior proportion of each kind, to which the observed proportion is added.
        prior_count: The number of inliers added to the sample when the observed proportion is computed.
        tail_fraction: The proportion of inliers in the wide component.
        tail_width: The standard deviation of the wide component, relative to that of the narrow one.
    """

    known_offsets: Sequence[float]
    diffuse_sd: float
    prior_fraction: float
    prior_count: float
    tail_fraction: float
    tail_width: float

    def find_outliers(self, spectra: Spectra, *, peaks_are_inliers: bool = False) -> Bools:
        """Return a mask (item,) of the `spectra` that are probably outliers.

        The probability threshold is 0.5, and lower when known offsets are frequent. With `peaks_are_inliers`,
        only a level can be an error, and it is known no better than its spectrum is flat.
        """
        is_outlier = spectra.compute_z_scores() > _MIN_OUTLIER_Z_SCORE
        values, variances, weights, levels, level_variances = (
            array[..., is_outlier].astype(float) for array in vars(spectra).values()
        )
        if peaks_are_inliers:
            level_variances = np.maximum(level_variances, np.sum(weights * (values - levels) ** 2, axis=0))
        ratios = self._compute_likelihood_ratios(levels, level_variances)
        if not peaks_are_inliers:
            ratios = np.maximum(
                ratios, np.sum(weights * self._compute_likelihood_ratios(values, variances), axis=1)
            )
        item_count = int(np.count_nonzero(spectra.weights.any(axis=0)))
        probabilities = np.zeros(ratios.shape)
        for _ in range(_ITERATION_COUNT):
            # Each item is excluded from the proportions that classify it.
            other_counts = probabilities.sum(axis=1, keepdims=True) - probabilities
            fractions = self.prior_fraction + other_counts / (item_count + self.prior_count)
            odds = fractions * ratios
            probabilities = odds / (odds.sum(axis=0) + (1 - fractions.sum(axis=0)).clip(min=0.0))
        # If an offset is frequent, so are its cases among the inliers, and they all have the same sign.
        offset_fraction = probabilities[:-1].sum() / max(item_count, 1)
        is_outlier[is_outlier] = probabilities.sum(axis=0) > max(
            0.5 - 2 * offset_fraction, self.tail_fraction
        )
        return is_outlier

    def _compute_likelihood_ratios(self, values: Floats, variances: Floats) -> Floats:
        """Return the density (kind, ...) of `values` as each kind of outlier, over that as an inlier."""
        squares = np.array([(values - offset) ** 2 / variances for offset in (0.0, *self.known_offsets)])
        inlier, *shifted = np.logaddexp(
            np.log1p(-self.tail_fraction) - 0.5 * squares,
            np.log(self.tail_fraction / self.tail_width) - 0.5 * squares / self.tail_width**2,
        )
        diffuse = 0.5 * (np.log(variances / self.diffuse_sd**2) - (values / self.diffuse_sd) ** 2)
        # The limit prevents overflow.
        ratios: Floats = np.exp((np.array([*shifted, diffuse]) - inlier).clip(max=500.0))
        return ratios


def compute_group_medians(values: Floats, codes: Ints, group_count: int) -> tuple[Floats, Ints]:
    """Compute the median and the count of `values` in each of `group_count` groups, indexed by `codes`.

    For an even count, the median is the point between the two middle values that is nearest to zero, because
    one of them may be an outlier. An empty group has median 0.
    """
    counts = np.bincount(codes, minlength=group_count)
    span = 2 * float(np.abs(values).max(initial=0.0)) + 1
    # Offsetting each group lets one sort order both the groups and the values within them.
    ordered = np.append(np.sort(codes * span + values), 0.0)
    starts = np.cumsum(counts) - counts
    low, high = (
        ordered[starts + middle] - span * np.arange(group_count)
        for middle in ((counts - 1) // 2, counts // 2)
    )
    return np.where(counts > 0, np.clip(0.0, low, high), 0.0), counts
