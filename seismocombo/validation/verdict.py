"""The verdict: validation scores summarised as a small table and a few sentences."""

from dataclasses import dataclass
from typing import ClassVar, Self

import pandas as pd

from seismocombo.core.messages import join_names
from seismocombo.stats.scoring.criteria import CRITERIA
from seismocombo.validation.baselines import BASELINES
from seismocombo.validation.nonergodic import CROSS_VALIDATIONS
from seismocombo.validation.verdict_table import CAPTION, build_verdict_table, format_verdict_table

_SPLIT_PHRASES = {
    "sequence": "On {events} left out of the fit in whole sequences",
    "time block": "On {events} left out of the fit in blocks of time",
    "place": "On {events} left out of the fit in neighbouring groups",
    "earthquake": "On {events} left out of the fit",
    "date": "On the latest {events}, left out of the fit",
    "magnitude": "On the largest {events}, left out of the fit",
    "station": "At stations left out of the fit",
    "record": "On records left out of the fit",
}
_BASELINE_LABELS = {
    "best_recalibrated": "the best candidate recalibrated",
    "equal_weights": "equal weights",
    "llh_weights": "LLH weights",
    "akaike_weights": "Akaike weights",
    "bayesian_average": "the Bayesian average",
    "regression": "plain regression",
}

# An error reduction of under 1% has no practical value.
_NEGLIGIBLE_GAIN_RATIO = 0.99


@dataclass(frozen=True, eq=False)
class Verdict:
    """The `table` of `build_verdict_table`, which is empty without scores, and the `sentences` after it."""

    table: pd.DataFrame
    sentences: tuple[str, ...]
    caption: ClassVar[str] = CAPTION

    @classmethod
    def from_scores(cls, scores: pd.DataFrame) -> Self:
        """Summarise `scores`, the table of `validate`."""
        if scores.empty:
            reason = scores.attrs.get(
                "reason", "The records have too few earthquakes, or it was not asked for."
            )
            text = f"The composite cannot be validated, so its accuracy is unknown. {reason}"
            return cls(pd.DataFrame(), (text,))
        overall = scores[scores["imt"] == "all"].set_index("method")
        composite = overall.loc["composite"]
        if composite["estimator"] in CRITERIA:
            return cls(pd.DataFrame(), (_describe_criterion(composite),))
        sentences = [
            _compare_with_best_single(composite),
            _compare_with_baselines(overall),
            _describe_imts_without_gain(scores),
            _describe_near_field(composite),
            _describe_coverage(composite),
            _describe_nonergodic_terms(scores),
            _describe_optimism(composite),
        ]
        return cls(build_verdict_table(overall), tuple(filter(None, sentences)))

    def __str__(self) -> str:
        table_lines = [] if self.table.empty else [format_verdict_table(self.table), ""]
        return "\n".join([*table_lines, *self.sentences])


def verdict(scores: pd.DataFrame) -> str:
    """State whether the composite is better than the alternatives, and whether its uncertainty holds.

    Args:
        scores: The table of `validate`, or a model's `validation`.

    Returns:
        A small table of error ratios, then a sentence on each line. They claim no more than the 90%
        intervals allow.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 7")
        >>> sc.verdict(sc.validate(records, "BooreEtAl2014", sc.Recipe(imts=["PGA"])))[:33]
        'The composite cannot be validated'
    """
    return str(Verdict.from_scores(scores))


def _describe_criterion(composite: pd.Series) -> str:
    """Describe the `composite` row of an information criterion, which has no interval."""
    criterion = composite["estimator"]
    if pd.isna(composite["mse"]):
        return f"There are too few records for the {criterion} estimate. Use k-fold."
    return (
        f"By the {criterion} estimate, the composite's squared error is {composite['mse_ratio']:.3f} times "
        "that of the best single candidate. Nothing was held out, and counting parameters is rough for "
        "records that share earthquakes: use k-fold to learn which is better."
    )


def _compare_with_best_single(composite: pd.Series) -> str:
    """Compare the `composite` row with the best single candidate, claiming only what its interval allows."""
    ratio, low, high = composite[["mse_ratio", "ratio_low", "ratio_high"]]
    if composite["estimator"] in CROSS_VALIDATIONS:
        count = int(composite["events"])
        basis = _SPLIT_PHRASES[composite["split"]].format(events=f"{count:,} earthquake{'s' * (count != 1)}")
    else:
        basis = f"By the {composite['estimator']} estimate"
    if ratio >= 1:
        finding = "is worse than" if low > 1 else "is not better than"
    else:
        finding = "is better than" if high < 1 else "is not clearly better than"
    caveat = " There are too few earthquakes for an interval." if pd.isna(low) else ""
    return f"{basis}, the composite {finding} the best single candidate.{caveat}"


def _describe_near_field(composite: pd.Series) -> str:
    """Warn if the `composite` row has no large, near earthquake, or is clearly worse for them."""
    # The scores in a model file of format 1 have no such columns.
    if "near_events" not in composite or composite["estimator"] not in CROSS_VALIDATIONS:
        return ""
    if not composite["near_events"]:
        return "No large, near earthquake was tested, so its accuracy where hazard is decided is unknown."
    if composite["near_low"] > 1:
        return "It is worse in the near field of large earthquakes, where hazard is decided."
    return ""


def _compare_with_baselines(overall: pd.DataFrame) -> str:
    """Compare the composite with the other baselines in `overall`, the "all" rows indexed by method."""
    baselines = overall.loc[list(BASELINES)].drop("best_single").sort_values("mse", kind="stable")

    def join_labels(mask: pd.Series) -> str:
        return join_names([_BASELINE_LABELS.get(method, method) for method in baselines.index[mask]])

    is_worse = baselines["composite_low"] > 1
    is_not_better = ~is_worse & (baselines["composite_ratio"] >= 1)
    is_unclear = ~(baselines["composite_high"] < 1)
    clauses = []
    if is_worse.any():
        clauses.append(f"worse than {join_labels(is_worse)}")
    if is_not_better.any():
        clauses.append(f"not better than {join_labels(is_not_better)}")
    if clauses:
        return f"It is {', and '.join(clauses)}."
    if is_unclear.any():
        return f"It is ahead of the other alternatives, but not clearly of {join_labels(is_unclear)}."
    return "It is clearly better than each of the other alternatives."


def _describe_imts_without_gain(scores: pd.DataFrame) -> str:
    """Name the measures of `scores` at which the composite is no better than the best single candidate."""
    imt_rows = scores[(scores["imt"] != "all") & (scores["method"] == "composite")]
    imts = imt_rows.loc[imt_rows["mse_ratio"] >= 1, "imt"].tolist()
    if len(imt_rows) == 1 or not imts:
        return ""
    return f"The best single candidate does as well or better at {join_names(imts)}."


def _describe_coverage(composite: pd.Series) -> str:
    """Warn if the 90% band of the `composite` row clearly holds another fraction of the records."""
    cover, low, high = composite[["cover90", "cover_low", "cover_high"]]
    conclusion = "too narrow" if high < 0.9 else "wider than it need be" if low > 0.9 else ""
    return conclusion and f"Its 90% band holds {cover:.0%} of the records, so it is {conclusion}."


def _describe_nonergodic_terms(scores: pd.DataFrame) -> str:
    """Describe the gain from the non-ergodic terms, if `scores` has a row for them."""
    rows = scores[scores["method"] == "nonergodic"]
    if rows.empty:
        return ""
    # The table has the reciprocal: the ergodic error over the non-ergodic one.
    ratio, high = 1 / rows.iloc[0][["composite_ratio", "composite_low"]]
    finding = (
        "do not help" if ratio >= _NEGLIGIBLE_GAIN_RATIO else "help" if high < 1 else "do not clearly help"
    )
    return (
        f"The non-ergodic terms {finding}: at {join_names(rows['imt'].tolist()[1:])}, they leave "
        f"{ratio:.2f} of the ergodic error."
    )


def _describe_optimism(composite: pd.Series) -> str:
    """Warn if the estimator or the split of the `composite` row understates the error on new earthquakes."""
    if composite["estimator"] not in CROSS_VALIDATIONS:
        return (
            "This estimate draws on records that the fit has seen; k-fold scores only those that it has not."
        )
    if composite["split"] in ("station", "record"):
        return "The fit saw other records of the same earthquakes, so expect more error on new ones."
    if composite["split"] in ("time block", "place"):
        return "There are too few sequences to leave out whole, so expect more error on a new one."
    return ""
