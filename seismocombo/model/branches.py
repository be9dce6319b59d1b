"""Weighted logic tree branches that discretize the composite's epistemic uncertainty."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError
from seismocombo.model.amplification import SIGMA_MU_ROCK
from seismocombo.model.scaling_uncertainty import ScalingDirections

MAX_SIGMA_SPREAD = 0.25
MAX_SAMPLED_BRANCHES = 600
# Keyed by `nonergodic`. A non-ergodic sigma_mu can exceed sigma, and three branches would then halve the
# rate of rare motions.
_DEFAULT_BRANCH_COUNTS = {False: 3, True: 7}


@dataclass(frozen=True)
class Branch:
    """A branch with ln median + `epsilon` sigma_mu, and with sigma, tau and phi times `sigma_factor`.

    If `sample` (counted from 1) is set, `epsilon` is replaced by one value for each source and site. If
    `slopes` is set, the magnitude and distance scaling are that many standard deviations higher, and
    `epsilon` applies to the remainder of sigma_mu. On nonlinear soil, `site_epsilon` applies to the part of
    sigma_mu that does not come from the rock's.
    """

    epsilon: float | Floats = 0.0
    sigma_factor: float = 1.0
    weight: float = 1.0
    sample: int | None = None
    slopes: tuple[float, ...] = ()
    site_epsilon: float | None = None

    @property
    def is_median(self) -> bool:
        return not (self.epsilon or self.sample or self.site_epsilon)

    def apply(self, outputs: dict[str, Floats]) -> dict[str, Floats]:
        """Compute this branch's ln_median, sigma, tau and phi from the `outputs` of `Equation.evaluate`."""
        ln_median, parallel_sigma_mu = outputs["ln_median"], outputs["sigma_mu"]
        if self.slopes:
            shifts = np.array([outputs[name] for name in ScalingDirections.output_names])
            ln_median = ln_median + np.tensordot(self.slopes, shifts, 1)
            parallel_sigma_mu = compute_parallel_sigma_mu(outputs)
        if self.site_epsilon is not None:
            site_sigma_mu = compute_site_sigma_mu(outputs)
            ln_median = ln_median + self.site_epsilon * site_sigma_mu
            parallel_sigma_mu = np.sqrt((parallel_sigma_mu**2 - site_sigma_mu**2).clip(min=0.0))
        return {
            "ln_median": ln_median + self.epsilon * parallel_sigma_mu,
            **{name: self.sigma_factor * outputs[name] for name in ("sigma", "tau", "phi")},
        }


def compute_parallel_sigma_mu(outputs: dict[str, Floats]) -> Floats:
    """Compute the part of sigma_mu in `outputs` that remains when both slopes are known."""
    return np.sqrt(
        np.maximum(
            outputs["sigma_mu"] ** 2 - sum(outputs[name] ** 2 for name in ScalingDirections.output_names), 0
        )
    )


def compute_site_sigma_mu(outputs: Mapping[str, Floats]) -> Floats:
    """Compute the part of sigma_mu in the `outputs` of nonlinear soil that does not come from the rock's."""
    return np.sqrt((outputs["sigma_mu"] ** 2 - outputs[SIGMA_MU_ROCK] ** 2).clip(min=0.0))


def build_scaling_branches() -> list[Branch]:
    """Build the median branch and the 12 vertices of an icosahedron in (epsilon, slopes).

    Two vertices differ in level only. In every direction, the set has the normal's first five moments.
    """
    angles = 2 * np.pi * np.arange(5) / 5
    upper_vertices = [(1.0, 2 * np.cos(angle), 2 * np.sin(angle)) for angle in angles] + [(5**0.5, 0.0, 0.0)]
    points = np.vstack([-np.array(upper_vertices[::-1]), np.zeros(3), upper_vertices]).round(9) + 0.0
    return [
        Branch(epsilon, weight=0.05 if epsilon else 0.4, slopes=tuple(slopes))
        for epsilon, *slopes in points.tolist()
    ]


def discretize_normal(count: int) -> list[tuple[float, float]]:
    """Return `count` (value, weight) pairs with mean 0 and, for three or more, variance 1.

    Three points are the 5th, 50th and 95th percentiles, weighted about 0.185, 0.63 and 0.185. Other counts
    use Gauss-Hermite quadrature: five points match the normal's first nine moments.
    """
    if count == 3:
        outer = NormalDist().inv_cdf(0.95)
        values, weights = np.array([-outer, 0.0, outer]), np.array([1.0, 2 * outer**2 - 2, 1.0])
    else:
        values, weights = hermegauss(count)
    return list(zip(values.tolist(), (weights / weights.sum()).tolist(), strict=True))


def build_branches(
    count: int | None = None,
    sigma_spread: float = 0.0,
    *,
    nonergodic: bool = False,
    samples: int | None = None,
    scaling: bool = False,
    nonlinear_site: bool = False,
) -> list[Branch]:
    """Build `count` parallel branches, `samples` sampled maps, or the `scaling` set.

    `sigma_spread` is sigma's coefficient of variation; above zero, each branch splits in three. The
    variance has twice that coefficient and keeps its mean: sigma_factor = sqrt(1 + 2 z sigma_spread).
    With `nonlinear_site`, each also splits into branches of the amplification, since the soil
    passes on the rock's error by a slope that depends on the level.
    """
    if count not in (None, 1, 3, 5, 7):
        raise InputError(
            "A tree cannot have {count} branches of the median. Choose 1, 3 or 5, or 7 as for a non-ergodic "
            "tree.",
            code="invalid_branch_count",
            count=count,
        )
    if not 0 <= sigma_spread <= MAX_SIGMA_SPREAD:
        raise InputError(
            "The sigma spread {sigma_spread} is not between 0 and {max_spread}. Give it as a fraction of "
            "sigma, such as 0.1.",
            code="invalid_sigma_spread",
            sigma_spread=sigma_spread,
            max_spread=MAX_SIGMA_SPREAD,
        )
    sigma_points = discretize_normal(3 if sigma_spread else 1)
    if scaling:
        if count is not None or nonergodic or samples is not None:
            raise InputError(
                "Branches that differ in scaling are a set of 13 for the ergodic composite. Give --scaling "
                "without --branches, --nonergodic or --samples.",
                code="scaling_option_conflict",
            )
        median_branches = build_scaling_branches()
    elif samples is None:
        points = discretize_normal(count or _DEFAULT_BRANCH_COUNTS[nonergodic])
        median_branches = [Branch(round(epsilon, 9), weight=weight) for epsilon, weight in points]
    else:
        _check_samples(samples, MAX_SAMPLED_BRANCHES // len(sigma_points), count, nonergodic)
        median_branches = [Branch(weight=1 / samples, sample=index + 1) for index in range(samples)]
    if nonlinear_site:
        # Where soil saturates, the amplification's error dominates, and three points would cut off its tail.
        # With `scaling` and `sigma_spread`, five would exceed the engine's limit on the branches of a set.
        site_count = 1 if count == 1 else 3 if scaling and sigma_spread else max(count or 0, 5)
        median_branches = [
            replace(branch, site_epsilon=round(epsilon, 9), weight=branch.weight * weight)
            for branch in median_branches
            for epsilon, weight in discretize_normal(site_count)
        ]
    return [
        replace(
            branch, sigma_factor=round((1 + 2 * z * sigma_spread) ** 0.5, 9), weight=branch.weight * weight
        )
        for branch in median_branches
        for z, weight in sigma_points
    ]


def _check_samples(samples: int, max_samples: int, branch_count: int | None, nonergodic: bool) -> None:
    """Reject `samples` without `nonergodic`, with a `branch_count`, or outside 2 to `max_samples`."""
    if not nonergodic:
        raise InputError(
            "Samples are maps of the non-ergodic terms. Add --nonergodic, or omit --samples.",
            code="samples_without_nonergodic",
        )
    if branch_count is not None:
        raise InputError(
            "Samples replace the branches of the median. Give --samples or --branches, not both.",
            code="samples_with_branches",
        )
    if not 2 <= samples <= max_samples:
        raise InputError(
            "A tree cannot have {samples} samples. Choose from 2 to {max_samples}; 50 is typical.",
            code="invalid_sample_count",
            samples=samples,
            max_samples=max_samples,
        )
