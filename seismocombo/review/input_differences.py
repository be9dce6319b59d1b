"""Tables of how several composites differ in their records, candidates, recipes and station terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.model.composite import Composite
from seismocombo.model.fitted_earthquakes import list_fitted_earthquakes, match_earthquakes


def tabulate_differences(models: Mapping[str, Composite]) -> pd.DataFrame:
    """Tabulate each `item` of a `topic` that differs among `models`, with its `value` in each `model`."""
    by_model = {name: _describe_inputs(model) for name, model in models.items()}
    keys = dict.fromkeys(key for description in by_model.values() for key in description)
    rows = [
        (*key, name, description.get(key, "-"))
        for key in keys
        if len({description.get(key, "-") for description in by_model.values()}) > 1
        for name, description in by_model.items()
    ]
    table = pd.DataFrame(rows, columns=["topic", "item", "model", "value"])
    return table.sort_values(
        "topic", key=lambda topics: pd.factorize(topics)[0], kind="stable", ignore_index=True
    )


def _describe_inputs(model: Composite) -> dict[tuple[str, str], str]:
    """Describe the inputs of the fit of `model`, by topic and item."""
    records, summary = model.provenance["records"], model.summary
    kept_candidates = model.choice[model.choice["kept"]]
    topics: dict[str, Mapping[str, Any]] = {
        "records": {
            "source": records["source"],
            "count": summary["Records"],
            "range": summary["Range"],
            "set aside": ", ".join(model.set_aside["kind"] + " " + model.set_aside["id"]) or "none",
            "steps": "; ".join(map(_describe_step, records.get("steps", ()))) or "-",
            "SHA-256": records["sha256"][:12],
        },
        "pool": dict.fromkeys(model.choice["candidate"], "left out")
        | {row.candidate: f"prior weight {row.prior_weight:.2f}" for row in kept_candidates.itertuples()},
        "recipe": _flatten(model.settings),
        "model": {
            "component": model.component,
            "measures": ", ".join(model.imts),
            "tectonic region": model.equation.tectonic_region,
            "regimes": summary["Regimes"],
            "non-ergodic terms": "yes" if model.equation.has_nonergodic_terms else "no",
        },
        "version": model.provenance["versions"],
    }
    return {(topic, item): str(value) for topic, items in topics.items() for item, value in items.items()}


def _describe_step(step: Mapping[str, Any]) -> str:
    """Format a `step` of the records' provenance as a call with its options."""
    options = ", ".join(f"{name}={value!r}" for name, value in step.get("options", {}).items())
    return f"{step['action']}({options})"


def _flatten(options: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten the nested `options` to dotted keys that start with `prefix`."""
    flat: dict[str, Any] = {}
    for key, value in options.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def tabulate_earthquake_changes(models: Mapping[str, Composite]) -> pd.DataFrame:
    """List the earthquakes that each of `models` has "added", "removed" or "revised" relative to the first.

    A revised earthquake has another magnitude or record count. A model without a list is omitted.
    """
    (_, reference), *compared_tables = (
        (name, list_fitted_earthquakes(model)) for name, model in models.items()
    )
    columns = ["model", "change", "event_id", "mag", "records", "reference_mag", "reference_records"]
    parts = []
    for name, earthquakes in compared_tables:
        if reference is None or earthquakes is None:
            continue
        matches = match_earthquakes(earthquakes, reference)
        before = reference.reindex(columns=["mag", "records"]).add_prefix("reference_").reset_index()
        after = earthquakes.reindex(columns=["mag", "records"]).reset_index()
        after = after.join(before.drop(columns="event_id").reindex(matches).reset_index(drop=True))
        is_revised = (after["mag"] - after["reference_mag"]).abs().gt(1e-3)
        is_revised |= (after["records"] - after["reference_records"]).abs().gt(0)
        changed = after.assign(change=np.where(matches < 0, "added", "revised"))[(matches < 0) | is_revised]
        removed = before.drop(matches[matches >= 0]).assign(change="removed")
        parts.append(pd.concat([changed, removed]).assign(model=name))
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)


def tabulate_station_changes(models: Mapping[str, Composite], imts: tuple[str, ...]) -> pd.DataFrame:
    """List each station's term at `imts` in each of `models` beside the first's, the largest change first."""
    (_, reference), *compared_tables = ((name, model.stations) for name, model in models.items())
    keys = ["station_id", "imt"]
    before = (
        reference[reference["imt"].isin(imts)].set_index(keys)[["records", "term"]].add_prefix("reference_")
    )
    table = pd.concat(
        [stations.join(before, on=keys, how="inner").assign(model=name) for name, stations in compared_tables]
    )
    table["change"] = table["term"] - table["reference_term"]
    columns = ["model", *keys, "reference_records", "records", "reference_term", "term", "change"]
    return table[columns].sort_values("change", key=np.abs, ascending=False, kind="stable", ignore_index=True)
