"""Checks of the residuals for bias, and for trends with each predictor."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seismocombo.assessment.trends import AXES
from seismocombo.core.messages import Message
from seismocombo.report.findings.finding import (
    RANGE_QUANTILES,
    FigureKey,
    Finding,
    apply_effect_threshold,
    describe_other_imts,
    round_ratio,
    select_significant_imts,
)
from seismocombo.report.residual_diagnostics import ResidualDiagnostics


class PredictorLabels(NamedTuple):
    """How the report writes a predictor, one of its values, and the denominator of a slope."""

    noun: str
    value_format: str
    slope_unit: str


PREDICTOR_LABELS = {
    "mag": PredictorLabels("magnitude", "M {:.1f}", "magnitude unit"),
    "rrup": PredictorLabels("distance", "{:.0f} km", "ln km"),
    "hypo_depth": PredictorLabels("depth", "{:.0f} km", "km"),
    "vs30": PredictorLabels("Vs30", "{:.0f} m/s", "ln Vs30"),
}
# A trend is reported if it shifts each end of the records' range by this much, in ln units.
_MIN_END_SHIFT = 0.15


def check_bias(diagnostics: ResidualDiagnostics) -> Iterator[Finding]:
    """Yield a finding if the mean residual in `diagnostics` is significant and large at any measure."""
    biases = {imt: residuals.bias for imt, residuals in diagnostics.residuals.items()}
    effect_sizes = {imt: apply_effect_threshold(bias.value) for imt, bias in biases.items()}
    if imts := select_significant_imts(biases, effect_sizes):
        bias = biases[imts[0]]
        message = Message(
            "The median is too {direction} at {imt}: the records are {ratio:g} times as strong "
            "(bias {bias:+.2f} ± {error:.2f} ln units).{other_imts}",
            code="bias",
            direction="low" if bias.value > 0 else "high",
            imt=imts[0],
            ratio=round_ratio(bias.value),
            bias=bias.value,
            error=bias.error,
            other_imts=describe_other_imts(imts),
        )
        yield Finding("bias", message, abs(bias.value), FigureKey("bias"))


def check_trends(diagnostics: ResidualDiagnostics) -> Iterator[Finding]:
    """Yield a finding for each predictor whose slope in `diagnostics` is significant and large."""
    residuals = diagnostics.residuals
    for axis in AXES:
        predictor, labels = axis.predictor, PREDICTOR_LABELS[axis.predictor]
        slopes = {
            imt: residuals[imt].slopes[predictor] for imt in residuals if predictor in residuals[imt].slopes
        }
        ranges = {
            imt: np.quantile(residuals[imt].get_record_values(predictor), RANGE_QUANTILES) for imt in slopes
        }
        changes = {imt: float(slopes[imt].value * np.ptp(axis.apply_scale(ranges[imt]))) for imt in slopes}
        effect_sizes = {imt: apply_effect_threshold(changes[imt] / 2, _MIN_END_SHIFT) for imt in slopes}
        if imts := select_significant_imts(slopes, effect_sizes):
            imt, (low, high) = imts[0], map(labels.value_format.format, ranges[imts[0]])
            message = Message(
                "The residuals of {imt} {direction} with {noun}, by a factor of {ratio:g} from {low} to "
                "{high} (slope {slope:+.3f} ± {error:.3f} per {unit}).{other_imts}",
                code="trend",
                imt=imt,
                predictor=predictor,
                direction="rise" if changes[imt] > 0 else "fall",
                noun=labels.noun,
                ratio=round_ratio(abs(changes[imt])),
                low=low,
                high=high,
                slope=slopes[imt].value,
                error=slopes[imt].error,
                unit=labels.slope_unit,
                other_imts=describe_other_imts(imts),
            )
            yield Finding("trend", message, effect_sizes[imt], FigureKey("trend", imt, predictor))
