"""Posterior samples of the non-ergodic median, as `Composite.draw_samples` returns them."""

from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np
import xarray as xr

from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.errors import InputError
from seismocombo.model.equation import Equation
from seismocombo.model.terms.nonergodic.sampling import PosteriorSampler, compute_equiprobable_epsilons

MAX_SAMPLE_COUNT = 5000


def check_sampling_options(sample_count: object, seed: object) -> None:
    """Reject a `sample_count` or a `seed` that is not an integer in its range."""
    if not (isinstance(sample_count, Integral) and 2 <= int(sample_count) <= MAX_SAMPLE_COUNT):
        raise InputError(
            "`sample_count` must be an integer from 2 to {max_samples}; got {samples!r}.",
            code="invalid_sample_count",
            samples=sample_count,
            max_samples=MAX_SAMPLE_COUNT,
        )
    if not (isinstance(seed, Integral) and int(seed) >= 0):
        raise InputError("`seed` must be an integer from 0; got {seed!r}.", code="invalid_seed", seed=seed)


def draw_samples(
    equation: Equation,
    scenarios: Scenarios,
    outputs: Mapping[str, Floats],
    expansions: Mapping[str, Sequence[str]],
    sample_count: int,
    seed: int,
) -> xr.Dataset:
    """Draw `sample_count` ln medians about the non-ergodic `outputs` of `equation` at `scenarios`.

    `expansions` maps the measure of each row of `outputs` to the measures that it averages.
    """
    sampler = PosteriorSampler(equation.nonergodic, equation.imts, sample_count, seed)
    ranks = sampler.draw_ranks(scenarios, outputs, list(expansions.values()))
    ln_medians = compute_equiprobable_epsilons(sample_count)[ranks]
    ln_medians *= outputs["sigma_mu"]
    ln_medians += outputs["ln_median"]
    return xr.Dataset(
        {
            "ln_median": (("sample", "record", "imt"), ln_medians.transpose(0, 2, 1)),
            **{name: (("record", "imt"), outputs[name].T) for name in ("sigma", "tau", "phi")},
        },
        {"sample": np.arange(sample_count), "record": np.arange(ranks.shape[2]), "imt": list(expansions)},
    )
