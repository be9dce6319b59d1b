"""Seeded posterior samples of the non-ergodic median, correlated between locations and periods.

A sample depends only on location and intensity measure, so it is the same in every task of a job. At each,
the samples are replaced by equiprobable normal values of the same rank, as in a Latin hypercube. This makes
their mean hazard correct, whereas that of independent samples would have sampling error.

One set of pathwise draws serves all periods. Each pair of draws is the complex amplitude of a wave along the
spectrum, and a sample is an orthonormal combination of all the waves.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.imts import get_spectral_positions
from seismocombo.model.period_correlation import compute_wave_phases
from seismocombo.model.period_interpolation import SIGMA_MU_INTERPOLATION, build_residual_operator
from seismocombo.model.terms.nonergodic.conditioning import PathwiseDraws
from seismocombo.model.terms.nonergodic.cross_covariance import find_unique_points
from seismocombo.model.terms.nonergodic.kernels import select_points
from seismocombo.model.terms.nonergodic.posterior import NonErgodicTerms
from seismocombo.model.terms.protocol import SIGMA_MU_TERMS

# Fewer waves would not resolve the correlation between periods.
_MIN_WAVE_COUNT = 64
_BLOCK_SIZE = 256
_MIN_NORM = 1e-30


@lru_cache(maxsize=4)
def compute_equiprobable_epsilons(count: int) -> Floats:
    """Compute the means of `count` equiprobable intervals of the standard normal, scaled to unit variance.

    The top interval dominates hazard, so its value matches the mean motion rather than the mean logarithm.
    """
    edges = ndtri(np.linspace(0.0, 1.0, count + 1))
    epsilons: Floats = -count * np.diff(np.exp(-0.5 * edges**2)) / np.sqrt(2 * np.pi)
    epsilons[-1] = np.log(count * ndtr(1 - edges[-2])) + 0.5
    epsilons[0] = -epsilons[-1]
    return epsilons / float(epsilons.std())


def _normalize_rows(values: NDArray[Any]) -> NDArray[Any]:
    """Scale each row of the complex `values` to unit norm. A row of zeros stays so."""
    parts = values.view(float)
    normalized: NDArray[Any] = values / (np.sqrt(np.einsum("ij,ij->i", parts, parts)) + _MIN_NORM)[:, None]
    return normalized


class PosteriorSampler:
    """A sampler of `sample_count` maps of `terms`, which were fitted at `fitted_imts`."""

    def __init__(
        self, terms: NonErgodicTerms, fitted_imts: tuple[str, ...], sample_count: int, seed: int
    ) -> None:
        self._terms, self._fitted_imts = terms, fitted_imts
        draw_count = 2 * max(-(-sample_count // 2), _MIN_WAVE_COUNT)
        self._draws, rng = PathwiseDraws(terms, draw_count, seed), np.random.default_rng([seed, 2])
        self._mixing = np.linalg.qr(rng.normal(size=(draw_count, sample_count)))[0]
        self._common = _normalize_rows(rng.normal(size=(1, draw_count)).view(complex))

    def draw_ranks(
        self, scenarios: Scenarios, outputs: Mapping[str, Floats], expansions: Sequence[Sequence[str]]
    ) -> NDArray[np.unsignedinteger[Any]]:
        """Draw each sample's index (sample, imt, scenario) into `compute_equiprobable_epsilons`.

        `outputs` (imt, scenario) are the non-ergodic ones at `scenarios`, and `expansions` lists the measures
        that each of their rows averages. What the terms do not hold of sigma_mu is common to all locations
        and periods.
        """
        points, sample_count = self._terms.locate_scenarios(scenarios), self._mixing.shape[1]
        loadings = [self._compute_loadings(imts) for imts in expansions]
        bands = sorted({band for by_band in loadings for band in by_band})
        sigmas = np.array([outputs[SIGMA_MU_TERMS], outputs[SIGMA_MU_INTERPOLATION]])
        common_sigmas = np.sqrt(np.maximum(outputs["sigma_mu"] ** 2 - np.sum(sigmas**2, axis=0), 0.0))
        ranks = np.empty((sample_count, *common_sigmas.shape), np.min_scalar_type(sample_count - 1))
        # Rows are sorted by the more numerous of sources and sites, so that a block has few distinct ones.
        order = np.argsort(
            max((find_unique_points(points[axis])[1] for axis in ("source", "site")), key=np.max),
            kind="stable",
        )
        for start in range(0, len(order), _BLOCK_SIZE):
            rows = order[start : start + _BLOCK_SIZE]
            block = {axis: select_points(axis_points, rows) for axis, axis_points in points.items()}
            amplitudes = {
                band: [_normalize_rows(draws.view(complex)) for draws in parts]
                for band, parts in zip(bands, self._draws.evaluate(block, bands), strict=True)
            }
            block_ranks = np.empty((len(rows), sample_count), ranks.dtype)
            for index, by_band in enumerate(loadings):
                waves = common_sigmas[index, rows, None] * self._common
                for part, part_sigmas in enumerate(sigmas[:, index, rows, None]):
                    if part_sigmas.any():
                        summed = np.sum(
                            [amplitudes[band][part] * by_band[band][part] for band in by_band], axis=0
                        )
                        waves += part_sigmas * _normalize_rows(summed)
                ascending = np.argsort(waves.view(float) @ self._mixing, axis=1)
                np.put_along_axis(block_ranks, ascending, np.arange(sample_count, dtype=ranks.dtype), axis=1)
                ranks[:, index, rows] = block_ranks.T
        return ranks

    def _compute_loadings(self, imts: Sequence[str]) -> dict[int, NDArray[Any]]:
        """Compute, by period band, the complex factors (2, wave) that sum the waves over `imts`.

        The first row applies to the posterior errors. The second applies to the updates, which stand for
        the fitted terms, and gives the error of interpolating those.
        """
        columns, operator = build_residual_operator(self._fitted_imts, imts)
        waves = np.exp(1j * compute_wave_phases(columns, len(self._mixing) // 2))
        loadings = np.stack([waves[list(map(columns.index, imts))], operator @ waves], axis=1)
        gaps = np.abs(get_spectral_positions(imts)[:, None] - get_spectral_positions(self._fitted_imts))
        bands = self._terms.band_indices[gaps.argmin(axis=1)]
        return {band: loadings[bands == band].sum(axis=0) for band in set(bands.tolist())}
