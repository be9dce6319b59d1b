"""The `Finding` type, and the thresholds and formatting that the checks share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from seismocombo.core.messages import Message, join_names
from seismocombo.stats.random_effects.clustered_errors import Estimate

# The false-positive rate of one kind of finding, over all intensity measures.
SIGNIFICANCE_LEVEL = 0.005
# The smallest error of the median that is reported, in ln units.
MIN_EFFECT_SIZE = 0.2
# The quantiles between which a trend is measured, so that a few extreme records cannot enlarge it.
RANGE_QUANTILES = 0.02, 0.98


class FigureKey(NamedTuple):
    """The identifier of a figure in the report: its kind `name`, its `imt`, and a hashable `variant`.

    The variant is the predictor of a "trend", the Vs30 of a "pool_ratio", the event id of an "earthquake",
    the minimum magnitude of "large_earthquakes", and (y variable, min Rrup, max Rrup) of "confounding".
    """

    name: str
    imt: str = ""
    variant: Any = None


@dataclass(frozen=True)
class Finding:
    """One problem with a model.

    Attributes:
        kind: The category that docs/figures.md lists and `build --json` prints.
        message: The code and values of the problem, and the template of its text.
        severity: The sort key: roughly the possible error of the median, in ln units.
        figure: The figure of the report that shows the problem.
    """

    kind: str
    message: Message
    severity: float
    figure: FigureKey

    @property
    def code(self) -> str:
        return self.message.code

    @property
    def values(self) -> Mapping[str, Any]:
        return self.message.values

    @property
    def text(self) -> str:
        return str(self.message)


def select_significant_imts(
    estimates: Mapping[str, Estimate], effect_sizes: Mapping[str, float]
) -> list[str]:
    """Select the measures with significant `estimates` and nonzero `effect_sizes`, the largest first.

    The significance level is divided among the measures (Bonferroni).
    """
    imts = [
        imt
        for imt, estimate in estimates.items()
        if estimate.p_value < SIGNIFICANCE_LEVEL / len(estimates) and effect_sizes[imt]
    ]
    return sorted(imts, key=lambda imt: -effect_sizes[imt])


def apply_effect_threshold(effect: float, min_size: float = MIN_EFFECT_SIZE) -> float:
    """Return the absolute value of `effect`, or 0 if that is below `min_size`."""
    return abs(effect) if abs(effect) >= min_size else 0.0


def describe_other_imts(imts: list[str]) -> Message | str:
    """Return a sentence, with a leading space, that names all of `imts` but the first; or "" if none."""
    if len(imts) < 2:
        return ""
    return Message(
        " The same holds at {names}.", code="other_imts", imts=imts[1:], names=join_names(imts[1:])
    )


def round_ratio(ln_ratio: float) -> float:
    """Return exp(`ln_ratio`), rounded to two significant figures."""
    return float(f"{np.exp(np.clip(ln_ratio, -50, 50)):.2g}")


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
