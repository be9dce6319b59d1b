"""Checks for records that did not contribute to the model, or whose unit is in doubt."""

from collections.abc import Iterator
from math import inf, log

from seismocombo.core.messages import Message, join_names
from seismocombo.model.composite import Composite
from seismocombo.report.findings.finding import FigureKey, Finding, format_count


def check_adjustment(model: Composite) -> Iterator[Finding]:
    """Yield a finding, which sorts first, if `model` is the unadjusted average of its pool."""
    if not model.recipe.adjust:
        provenance = model.provenance["records"]
        message = Message(
            "This is not a regional model: it is the average of {candidates}, with their own sigma, "
            "unadjusted by the {records} of {earthquakes}.",
            code="not_adjusted",
            candidates=format_count(len(model.pool), "candidate"),
            records=format_count(provenance["count"], "record"),
            earthquakes=format_count(provenance["events"], "earthquake"),
        )
        yield Finding("not adjusted", message, inf, FigureKey("attenuation"))


def check_exclusions(model: Composite) -> Iterator[Finding]:
    """Yield a finding if the fit of `model` excluded outliers.

    Its severity is the largest share of the earthquakes, stations or records that was excluded.
    """
    provenance, descriptions, shares, excluded_ids = model.provenance["records"], [], [], {}
    for kind, total_count in (("earthquake", provenance["events"]), ("station", provenance["stations"])):
        ids = excluded_ids[kind] = model.set_aside["id"][model.set_aside["kind"] == kind].tolist()
        if ids:
            descriptions.append(f"{format_count(len(ids), kind)} ({join_names(ids)})")
            shares.append(len(ids) / total_count)
    if record_count := model.outliers["record"][model.outliers["set_aside"].astype(bool)].nunique():
        descriptions.append(f"gross errors in {format_count(record_count, 'record')}")
        shares.append(record_count / provenance["count"])
    if descriptions:
        hint = " A recipe's keep_earthquakes and keep_stations put them back."
        message = Message(
            "Set aside as data errors: {excluded}. Neither the median nor sigma allows for them.{hint}",
            code="outliers_excluded",
            excluded=join_names(descriptions),
            event_ids=excluded_ids["earthquake"],
            station_ids=excluded_ids["station"],
            record_count=record_count,
            hint=hint if len(model.set_aside) else "",
        )
        yield Finding("set aside", message, max(shares), FigureKey("coverage"))


def check_units(model: Composite) -> Iterator[Finding]:
    """Yield a finding if the history of `model` doubts a stated unit."""
    for event in model.provenance["records"]["history"]:
        if event.get("code") == "doubtful_unit":
            message = Message(
                "Check the units: {count:,} {detail}.",
                code="doubtful_unit",
                count=event["count"],
                detail=event["detail"],
            )
            figure = FigureKey("attenuation")
            yield Finding("units", message, abs(log(event["values"]["ratio"])), figure)


def check_truncation(model: Composite) -> Iterator[Finding]:
    """Yield a finding for each trigger-level truncation in the history of `model`.

    Events are selected by `step`, because those of older model files have no `code`.
    """
    provenance = model.provenance["records"]
    for event in provenance["history"]:
        if event["step"] == "truncation":
            message = Message(
                "The table lacks weak motions: {count:,} {detail}.",
                code="trigger_truncation",
                count=event["count"],
                detail=event["detail"],
            )
            yield Finding("set aside", message, event["count"] / provenance["count"], FigureKey("coverage"))
