"""AvgSA, the geometric mean of SA over several periods, by the indirect method of Kohrangi et al. (2018)."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from seismocombo.candidates import import_hazardlib
from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.imts import AVGSA, format_spectral_imt, get_period
from seismocombo.model.period_interpolation import SIGMA_MU_INTERPOLATION, compute_residual_correlation
from seismocombo.model.terms.protocol import SIGMA_MU_TERMS

_MAX_PERIOD_COUNT = 100
_MIN_VARIANCE = 1e-12


def is_average_sa(imt: str) -> bool:
    return imt.startswith(AVGSA.name)


@dataclass(frozen=True)
class AverageSAConfig:
    """The definition of AvgSA. "AvgSA" averages over `periods` (s), and "AvgSA(T)" over `band`.

    `band` is (first, last, count), with the ends as multiples of T; its default is that of OpenQuake's
    GmpeIndirectAvgSA. `correlation` names one of OpenQuake's models of the correlation between periods.
    """

    correlation: str = "baker_jayaram"
    periods: tuple[float, ...] = ()
    band: tuple[float, ...] = (0.2, 1.5, 10)

    def __post_init__(self) -> None:
        if not all(0 < period < np.inf for period in self.periods) or len(self.periods) > _MAX_PERIOD_COUNT:
            raise InputError(
                "AvgSA takes up to {max_count} periods, each above 0 s; got {periods}. Correct avg_periods.",
                code="invalid_avgsa_periods",
                max_count=_MAX_PERIOD_COUNT,
                periods=self.periods,
            )
        band, valid_counts = self.band, range(2, _MAX_PERIOD_COUNT + 1)
        if not (len(band) == 3 and 0 < band[0] < band[1] < np.inf and band[2] in valid_counts):
            raise InputError(
                "{band} is not a valid band for AvgSA(T). Give its two ends as multiples of T, and a number "
                "of periods, as 0.2,1.5,10.",
                code="invalid_avgsa_band",
                band=band,
            )

    @classmethod
    def from_options(
        cls, correlation: str | None, periods: Sequence[float] | None, band: Sequence[float] | None
    ) -> "AverageSAConfig":
        """Normalize a user's `correlation`, `periods` and `band`. None selects the default."""
        name = re.sub(r"[\s-]", "_", (correlation or cls.correlation).strip().lower())
        if name != cls.correlation and name not in (known_models := _load_correlation_models()):
            raise InputError(
                "OpenQuake has no correlation model {correlation!r}.{suggestion} Choose from {choices}.",
                code="unknown_correlation_model",
                correlation=correlation,
                suggestion=suggest_names(name, known_models),
                choices=", ".join(known_models),
            )
        periods, band = () if periods is None else periods, cls.band if band is None else band
        return cls(name, tuple(map(float, periods)), tuple(map(float, band)))

    def expand_imt(self, imt: str) -> list[str]:
        """List the spectral accelerations that `imt` averages. Any other measure expands to itself."""
        if not is_average_sa(imt):
            return [imt]
        if imt != AVGSA.name and (central_period := get_period(imt.removeprefix("Avg"))):
            low, high, count = self.band
            band_periods = np.linspace(low * central_period, high * central_period, int(count))
            return [format_spectral_imt(period) for period in band_periods]
        if not self.periods:
            raise InputError(
                "AvgSA needs its periods. State them, as --avg-periods 0.5,1,2 (avg_periods= in Python), or "
                "request the average around one period, as AvgSA(1.0).",
                code="missing_avgsa_periods",
            )
        return [format_spectral_imt(period) for period in self.periods]

    def average_outputs(
        self,
        outputs: Mapping[str, Floats],
        base_imts: Sequence[str],
        imts: Sequence[str],
        fitted_imts: tuple[str, ...] = (),
    ) -> dict[str, Floats]:
        """Compute the outputs (imt, scenario) for `imts` from the `outputs` for their `base_imts`.

        `fitted_imts` are needed if `outputs` include terms that were interpolated between them.
        """
        combined = {name: np.empty((len(imts), values.shape[1])) for name, values in outputs.items()}
        for index, imt in enumerate(imts):
            expansion = self.expand_imt(imt)
            rows = [base_imts.index(base_imt) for base_imt in expansion]
            values = {name: array[rows] for name, array in outputs.items()}
            averaged = {name: array.mean(axis=0) for name, array in values.items()}
            if is_average_sa(imt):
                correlation = _compute_correlation_matrix(self.correlation, tuple(expansion))
                correlations = {SIGMA_MU_TERMS: correlation}
                if SIGMA_MU_INTERPOLATION in values:
                    correlations[SIGMA_MU_INTERPOLATION] = compute_residual_correlation(
                        fitted_imts, tuple(expansion)
                    )
                averaged |= _average_aleatory_sigmas(values, correlation)
                if SIGMA_MU_TERMS in values:
                    averaged |= _average_epistemic_sigmas(values, correlations)
            for name, array in averaged.items():
                combined[name][index] = array
        return combined


def _compute_variance_of_mean(sigmas: Floats, correlation: Floats) -> Floats:
    """Compute the variance of the mean over periods, from `sigmas` (period, scenario) and `correlation`."""
    variance: Floats = np.sum(sigmas * (correlation @ sigmas), axis=0) / len(sigmas) ** 2
    return variance


def _average_aleatory_sigmas(values: Mapping[str, Floats], correlation: Floats) -> dict[str, Floats]:
    """Compute AvgSA's sigma, tau and phi from `values` (period, scenario).

    `correlation` describes the total residual, so the parts are scaled to sum to the total variance.
    """
    within_event_names = ("phi_s2s", "phi_ss") if "phi_ss" in values else ("phi",)
    total_variance = _compute_variance_of_mean(values["sigma"], correlation)
    part_variances = {
        name: _compute_variance_of_mean(values[name], correlation) for name in ("tau", *within_event_names)
    }
    # Some GMPEs give only the total sigma, so the parts may all be zero.
    scale = total_variance / np.maximum(sum(part_variances.values()), _MIN_VARIANCE)
    variances = {
        "sigma": total_variance,
        **{name: scale * variance for name, variance in part_variances.items()},
    }
    variances["phi"] = np.sum([variances[name] for name in within_event_names], axis=0)
    return {name: np.sqrt(variance) for name, variance in variances.items()}


def _average_epistemic_sigmas(
    values: Mapping[str, Floats], correlations: Mapping[str, Floats]
) -> dict[str, Floats]:
    """Compute AvgSA's sigma_mu from `values` (period, scenario) that include terms.

    `correlations` holds the correlation between periods of each part of sigma_mu that the terms add. The
    remainder is the ergodic median's error, which is fully correlated.
    """
    variances = {
        name: _compute_variance_of_mean(values[name], correlation)
        for name, correlation in correlations.items()
    }
    ergodic_variances = values["sigma_mu"] ** 2 - sum(values[name] ** 2 for name in correlations)
    total = np.sqrt(ergodic_variances.clip(min=0.0)).mean(axis=0) ** 2 + sum(variances.values())
    variances |= {
        "sigma_mu": total,
        "sigma_mu_parameter": total - values["sigma_mu_structure"].mean(axis=0) ** 2,
    }
    return {name: np.sqrt(variance.clip(min=0.0)) for name, variance in variances.items()}


def _load_correlation_models() -> dict[str, type]:
    import_hazardlib()
    from openquake.hazardlib.gsim.mgmpe.generic_gmpe_avgsa import CORRELATION_FUNCTION_HANDLES

    return dict(CORRELATION_FUNCTION_HANDLES)


@lru_cache(maxsize=64)
def _compute_correlation_matrix(model_name: str, imts: tuple[str, ...]) -> Floats:
    """Compute the correlation (imt, imt) between the spectral `imts` by OpenQuake's `model_name`."""
    try:
        return np.asarray(_load_correlation_models()[model_name](np.array(list(map(get_period, imts)))).rho)
    except ValueError as error:
        raise InputError(
            "The correlation model {correlation} does not cover these periods ({cause}). Choose another.",
            code="correlation_period_out_of_range",
            correlation=model_name,
            cause=str(error),
        ) from None
