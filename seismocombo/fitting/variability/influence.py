"""Limits on the influence of one earthquake on tau, and of one record on the term of its site.

Screening excludes only what is probably an error. A tenfold earthquake or a wrong gain may fall short of
that, and the user may keep it. No limit adds a step to a spectrum.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from seismocombo.assessment.partition import Partition
from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.imts import get_imt_type, get_spectral_positions
from seismocombo.core.priors import Priors
from seismocombo.stats.outliers import Spectra

_ITERATION_COUNT = 8
# In ln units, beyond any residual. It is finite so that differences of it are defined.
_UNBOUNDED = 1e6


@dataclass(frozen=True)
class EventWeights:
    """The evidence that each earthquake gives about tau.

    Attributes:
        weights: Its weight (event,), from 1 to 0.
        excesses: The part (imt, event) of its term that is removed, so that the rest has that weight.
    """

    weights: Floats
    excesses: Floats

    @classmethod
    def from_residuals(cls, residuals: Floats, events: Ints, priors: Priors) -> Self:
        """Weight the `events` (record,) by their mean `residuals` (imt, record), which may be NaN.

        The root of a weight falls linearly from 1 to 0 between the z-scores event_taper. Their centre and tau
        are estimated with the weights, from the median and the typical tau (a redescending M-estimate).
        """
        is_present, (typical_between, *typical_within) = np.isfinite(residuals), priors.typical_variances
        filled = np.where(is_present, residuals, 0.0)
        counts, sums = (np.array([np.bincount(events, row) for row in rows]) for rows in (is_present, filled))
        means, is_recorded, strength = sums / counts.clip(min=1), counts > 0, priors.variance_strength
        within = (
            np.sum(filled**2, axis=1) - np.sum(sums * means, axis=1) + strength * sum(typical_within)
        ) / (np.sum(counts - is_recorded, axis=1) + strength)
        noise = within[:, None] / counts.clip(min=1)
        spectra = np.where(is_recorded, means, np.nan)
        centres, between = (
            np.nanmedian(spectra, axis=1, keepdims=True),
            np.full((len(means), 1), typical_between),
        )
        roots = np.ones(means.shape[1])
        for _ in range(_ITERATION_COUNT):
            z_scores = Spectra.from_values(
                spectra - centres, between + noise, roots, strength
            ).compute_z_scores()
            roots = np.interp(z_scores, priors.event_taper, [1.0, 0.0])
            shrinkage = is_recorded * between / (between + noise)
            weights = roots**2 * shrinkage + 1e-12
            centres = np.average(means, axis=1, weights=weights, keepdims=True)
            weights *= shrinkage
            squares = np.sum(weights * ((means - centres) ** 2 - noise), axis=1, keepdims=True).clip(min=0.0)
            between = (squares + strength * typical_between) / (weights.sum(axis=1, keepdims=True) + strength)
        return cls(roots**2, (1 - roots) * (means - centres) * is_recorded)


@dataclass(frozen=True, eq=False)
class SiteResiduals:
    """The residuals from which site terms are estimated, and the limits on each record's part in its term.

    With n records, each residual enters its site's term with the leverage 1 / (n + noise ratio). That product
    is the record's part, and an excess (imt, record) is the amount by which a limit reduces it.

    Attributes:
        values: The site term plus the record's own scatter (imt, record), or NaN.
        sites: Each record's site index. A record with the index -1 has no `values`.
        noise_ratios: The variance of that scatter over the variance of site terms, (imt, 1 or record).
    """

    values: Floats
    sites: Ints
    noise_ratios: Floats

    @classmethod
    def from_partitions(cls, partitions: dict[int, Partition], sites: Ints, priors: Priors) -> Self:
        """Take dS2S + dWS from `partitions`, which are keyed by the measure's index."""
        values = np.full(next(iter(partitions.values())).study.ln_observed.shape, np.nan)
        noise_ratios = np.ones((len(values), 1))
        for imt_index, partition in partitions.items():
            _, site_variance, remaining_variance = partition.estimate_variances(priors)
            values[imt_index, partition.rows] = partition.station_terms + partition.remaining
            noise_ratios[imt_index] = remaining_variance / site_variance
        return cls(np.where(sites >= 0, values, np.nan), sites, noise_ratios)

    def sum_by_site(self, values: Floats) -> Floats:
        """Sum `values` (imt, record) into (imt, site). NaN counts as 0."""
        bin_count = self.sites.max() + 2
        return np.array([np.bincount(self.sites + 1, row, bin_count)[1:] for row in np.nan_to_num(values)])

    @cached_property
    def _counts(self) -> Floats:
        """The number of records (imt, record) at each record's site; 0 for the index -1."""
        return np.pad(self.sum_by_site(np.isfinite(self.values) * 1.0), ((0, 0), (0, 1)))[:, self.sites]

    @cached_property
    def leverages(self) -> Floats:
        """The weight (imt, record) of each residual in its site's term."""
        return 1 / (self._counts + self.noise_ratios)

    def compute_level_excesses(self, limit: float | Floats) -> Floats:
        """Return the excesses of the records' parts over `limit` in ln units, which may be (imt, 1)."""
        parts = np.nan_to_num(self.leverages * self.values)
        excesses: Floats = parts - parts.clip(-limit, limit)
        return excesses

    def compute_excesses(self, imts: Sequence[str], priors: Priors) -> Floats:
        """Return the excesses over max_record_influence, and over the largest slope along `imts`.

        The peaks of one spectrum rarely repeat, so a part's slope in ln period is limited to max_record_slope
        times the root of the site's record count. The part is replaced by the mean of the two envelopes that
        have that slope. Beyond the record's usable band it falls to zero at that slope.
        """
        parts, positions = self.leverages * self.values, get_spectral_positions(imts)
        sigma_scales = np.array([[max(get_imt_type(imt).sigma_scale, 1.0)] for imt in imts])
        clipped = parts - self.compute_level_excesses(priors.max_record_influence * sigma_scales)
        order, slopes = np.argsort(positions), priors.max_record_slope * np.sqrt(self._counts.max(axis=0))
        # The lower envelope is the negated upper envelope of the negated parts.
        envelopes = np.where(np.isfinite(parts), [clipped, -clipped], _UNBOUNDED)
        for previous, index in (*pairwise(order), *pairwise(order[::-1])):
            bounds = envelopes[:, previous] + slopes * abs(positions[index] - positions[previous])
            np.minimum(envelopes[:, index], bounds, out=envelopes[:, index])
        # The half-width between the envelopes is positive only beyond the usable band.
        centres, half_widths = (envelopes[0] - envelopes[1]) / 2, envelopes.mean(axis=0).clip(min=0.0)
        excesses: Floats = np.nan_to_num(parts) - centres + centres.clip(-half_widths, half_widths)
        return excesses

    def compute_withheld_errors(self, excesses: Floats, priors: Priors) -> Floats:
        """Return the standard error (imt, site) that withholding `excesses` adds to a site's term.

        Later records show that the withheld part is usually real. The error is at most max_record_influence,
        so that a wrong gain cannot set a design level through sigma_mu either.
        """
        withheld = self.sum_by_site(np.where(np.isfinite(self.values), excesses, 0.0))
        errors: Floats = np.minimum(np.abs(withheld), priors.max_record_influence)
        return errors
