"""The "Provenance" section: versions, the records' sources and steps, and how to repeat the study."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

from seismocombo.core.history import UNNAMED_SOURCE
from seismocombo.model.composite import Composite
from seismocombo.model.recipe.toml import format_recipe_toml
from seismocombo.report.sections.section import ReportInputs, Section

_ACTION_LABELS = {
    "read_flatfile": "Read",
    "read_waveforms": "Measured the accelerograms",
    "select_records": "Selected records",
    "edit": "Edited outside seismocombo. The steps before this one do not reproduce the table.",
}


def build_section(inputs: ReportInputs) -> Section:
    """Build the section, quoting the command in `inputs` or else an equivalent one."""
    variables = {
        "steps": list(_flatten_steps(inputs.model.provenance["records"].get("steps", []))),
        "command": inputs.command,
        "equivalent_command": _format_build_command(inputs.model),
        "recipe": format_recipe_toml(inputs.model.recipe),
    }
    return Section("provenance", "Provenance", variables=variables)


def _flatten_steps(steps: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield `steps` for display, each after the steps that made its sources."""
    for step in steps:
        sources = step.get("sources", [])
        for source in sources:
            yield from _flatten_steps(source.get("steps", []))
            if "history" in source:
                label = f"Saved by ingest as {source['name']}"
                yield {"label": label, "files": [], "options": {}, "history": source["history"]}
        yield {
            "label": _ACTION_LABELS.get(step["action"], step["action"]),
            "files": [*sources, *step.get("files", [])],
            "options": {
                name: json.dumps(value, ensure_ascii=False) for name, value in step.get("options", {}).items()
            },
            "history": [],
        }


def _format_build_command(model: Composite) -> str:
    """Format a `seismocombo build` command for a `model` that was fitted from Python."""
    source = model.provenance["records"]["source"]
    arguments = ["seismocombo", "build", source if source and source != UNNAMED_SOURCE else "records.csv"]
    for name in model.choice["candidate"]:
        arguments += ["-c", name]
    return shlex.join([*arguments, "--recipe", "recipe.toml", "-o", "study"])
