"""The exact distribution of motion on nonlinear soil, which is not lognormal.

The rock's residual is divided into bins. Within one, the soil's motion is taken as lognormal, so that the
probability of exceedance is the convolution of Bazzurro and Cornell (2004), rupture by rupture.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.special import ndtr
from scipy.stats import truncnorm

from seismocombo.core.arrays import Floats
from seismocombo.model.amplification import ROCK_PREFIX, SOIL_SLOPE, Amplification
from seismocombo.model.branches import Branch, compute_site_sigma_mu
from seismocombo.model.conversions.random_ratio import RESIDUAL_SCALE

# In standard deviations of the rock's residual. The probability beyond the range is 1e-9.
_MAX_BIN_WIDTH, _MAX_TRUNCATION = 0.4, 6.0
_MIN_SIGMA = 1e-6
_LINEARIZATION_STEP_COUNT = 6


@lru_cache(maxsize=8)
def _build_bins(truncation: float) -> tuple[Floats, Floats, Floats]:
    """Return the probability, mean and standard deviation of each bin of a normal within +-`truncation`."""
    limit = float(np.clip(truncation, 0.01, _MAX_TRUNCATION))
    edges = np.linspace(-limit, limit, int(np.ceil(2 * limit / _MAX_BIN_WIDTH)) + 1)
    probabilities = np.diff(ndtr(edges))
    means, variances = truncnorm.stats(edges[:-1], edges[1:])
    return probabilities / probabilities.sum(), means, np.sqrt(variances)


@dataclass(frozen=True)
class SoilDistribution:
    """One branch's distribution of ln motion at one measure. The arrays are (scenario).

    With x the ln motion on rock, and f, u and s the ln factor, its standard error and its scatter at x:

        mean = offset + scale (x + f) + site_epsilon sqrt(u^2 + added_error_variance)
        variance = (scatter_scale s)^2 + error_share u^2 + added_variance

    `scale` and the added variances come from the conversions that follow the amplification.
    """

    amplification: Amplification
    imt: str
    site_epsilon: float
    error_share: float
    rock_ln_median: Floats
    rock_sigma: Floats
    offset: Floats
    scale: Floats
    scatter_scale: Floats
    added_error_variance: Floats
    added_variance: Floats

    @classmethod
    def from_outputs(
        cls,
        amplification: Amplification,
        outputs: Mapping[str, Floats],
        imts: Sequence[str],
        branch: Branch,
        *,
        total_variance: bool,
    ) -> list[Self]:
        """Build the distribution of `branch` at each of `imts`, from the `outputs` of `Variant.evaluate`.

        With `total_variance`, those already have sigma_mu in their sigma.
        """
        distributions = []
        for index, imt in enumerate(imts):
            soil = {name: values[index] for name, values in outputs.items()}
            rock = {
                name.removeprefix(ROCK_PREFIX): values
                for name, values in soil.items()
                if name.startswith(ROCK_PREFIX)
            }
            rock_branch = replace(branch, site_epsilon=None).apply(rock)
            ln_rock, scale = rock_branch["ln_median"], soil[RESIDUAL_SCALE]
            rock_sigma = branch.sigma_factor * np.hypot(rock["sigma"], total_variance * rock["sigma_mu"])
            ln_factor, ln_error, ln_scatter = amplification.interpolate(imt, rock["ln_median"])
            ln_soil = ln_rock + amplification.interpolate(imt, ln_rock)[0]
            scatter_scale, error_share = branch.sigma_factor * scale, total_variance * branch.sigma_factor**2
            linearized_variance = (
                (scale * soil[SOIL_SLOPE] * rock_sigma) ** 2
                + (scatter_scale * ln_scatter) ** 2
                + error_share * ln_error**2
            )
            distribution = cls(
                amplification,
                imt,
                branch.site_epsilon or 0.0,
                error_share,
                ln_rock,
                rock_sigma,
                offset=soil["ln_median"] - rock["ln_median"] - ln_factor + (1 - scale) * ln_soil,
                scale=scale,
                scatter_scale=scatter_scale,
                added_error_variance=compute_site_sigma_mu(soil) ** 2 - ln_error**2,
                added_variance=(branch.sigma_factor * soil["sigma"]) ** 2 - linearized_variance,
            )
            distributions.append(distribution)
        return distributions

    def _compute_local_moments(self, rock_epsilon: Floats, width: Floats) -> tuple[Floats, Floats, Floats]:
        """Linearize ln motion for a rock residual with the mean `rock_epsilon` and the deviation `width`.

        Return its mean, its change per unit of that residual, and the variance of the rest.
        """
        ln_rock = self.rock_ln_median + self.rock_sigma * np.array(
            [rock_epsilon - width, rock_epsilon + width]
        )
        ln_factors, ln_errors, ln_scatters = self.amplification.interpolate(self.imt, ln_rock)
        site_sigma_mu = np.sqrt((ln_errors**2 + self.added_error_variance).clip(min=0.0))
        low, high = self.offset + self.scale * (ln_rock + ln_factors) + self.site_epsilon * site_sigma_mu
        variances = (self.scatter_scale * ln_scatters) ** 2 + self.error_share * ln_errors**2
        return (low + high) / 2, (high - low) / (2 * width), variances.mean(axis=0) + self.added_variance

    def compute_exceedance(self, ln_levels: Floats, truncation: float) -> Floats:
        """Compute the probabilities (level, scenario) of exceeding `ln_levels`.

        The rock's residual is truncated at `truncation` standard deviations. The factor's scatter is not.
        """
        probabilities, means, widths = _build_bins(truncation)
        mean, slope, variance = self._compute_local_moments(means[:, None], widths[:, None])
        sigma = np.sqrt(((slope * widths[:, None]) ** 2 + variance).clip(min=_MIN_SIGMA**2))
        return np.array([probabilities @ ndtr((mean - ln_level) / sigma) for ln_level in ln_levels])

    def linearize(self, rock_correlation: Floats, epsilon: Floats) -> Floats:
        """Linearize ln motion, given a residual `epsilon` that has `rock_correlation` with the rock's.

        Return its ln median, and the standard deviations that come from the rock and from the rest.
        """
        rock_epsilon = rock_correlation * epsilon
        width = np.sqrt(1 - rock_correlation**2).clip(min=_MAX_BIN_WIDTH)
        mean, slope, variance = self._compute_local_moments(rock_epsilon, width)
        return np.array([mean - slope * rock_epsilon, slope, np.sqrt(variance.clip(min=_MIN_SIGMA**2))])

    def compute_rock_correlation(self, epsilon: Floats) -> Floats:
        """Compute the correlation of the soil's residual with the rock's, where the first is `epsilon`."""
        rock_correlation = np.full_like(epsilon, 0.7)
        for _ in range(_LINEARIZATION_STEP_COUNT):
            _, slope, scatter = self.linearize(rock_correlation, epsilon)
            rock_correlation = (rock_correlation + slope / np.hypot(slope, scatter)) / 2
        return rock_correlation
