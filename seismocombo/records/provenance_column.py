"""The column in which an ingested table carries its provenance, so that a copy or a pipe cannot lose it.

The first rows hold numbered fragments of one JSON document, each short enough for a spreadsheet's cell. The
other rows hold a word, so that pandas sees one type in the column and no missing value.
"""

import json
from typing import Any, Literal

import pandas as pd
import pydantic

from seismocombo.core.history import History
from seismocombo.core.io.cells import Cells
from seismocombo.records.mapping.headers import normalize_header
from seismocombo.records.provenance import EDIT_STEP, compute_checksum, list_steps

PROVENANCE_COLUMN = "ingest_provenance"
_FILLER = "ingested"
# Excel's limit is 32,767 characters.
_FRAGMENT_LENGTH = 30_000
_FRAGMENT_PATTERN = r"^part (\d{5}): (.*);$"


class _Event(pydantic.BaseModel, extra="allow"):
    step: str
    count: int
    detail: str


class _File(pydantic.BaseModel, extra="allow"):
    name: str
    steps: "list[_Step]" = []
    history: list[_Event] = []


class _Step(pydantic.BaseModel, extra="allow"):
    action: Literal["read_flatfile", "read_waveforms", "select_records", "edit"]
    sources: list[_File] = []
    files: list[_File] = []
    options: dict[str, Any] = {}


class _Document(pydantic.BaseModel):
    steps: list[_Step]
    history: list[_Event]
    stated_units: dict[str, pydantic.conlist(float, min_length=2, max_length=2)]  # type: ignore[valid-type]
    checksum: str


def add_provenance_column(records: pd.DataFrame) -> pd.DataFrame:
    """Return `records` with their provenance and history in a last column, for writing as CSV."""
    history, steps = History.from_table(records), list_steps(records)
    events = history.events
    match steps:
        # Ingesting an ingested table again, with no option, reproduces it.
        case [{"sources": [{"steps": earlier_steps, "history": earlier_events}], **others}] if len(
            others
        ) == 1 and earlier_steps[-1:] != [EDIT_STEP]:
            steps, events = earlier_steps, earlier_events
    document = {
        "steps": steps,
        "history": events,
        "stated_units": history.provenance.get("stated_units", {}),
        "checksum": compute_checksum(records),
    }
    text = json.dumps(document)
    length = max(_FRAGMENT_LENGTH, -(-len(text) // max(len(records), 1)))
    fragments = [
        f"part {number:05d}: {text[start : start + length]};"
        for number, start in enumerate(range(0, len(text), length), 1)
    ]
    return records.assign(**{PROVENANCE_COLUMN: fragments + [_FILLER] * (len(records) - len(fragments))})


def _parse_cells(cells: Cells) -> pd.DataFrame:
    """Parse each column of `cells` as numbers, with any decimal mark, or else as text."""
    return pd.DataFrame(
        {header: cells.infer_column(index) for index, header in enumerate(cells.frame.columns)}
    )


def extract_provenance_column(cells: Cells, history: History) -> tuple[Cells, dict[str, Any]]:
    """Return `cells` without their provenance column, and the `steps` and `history` that it holds.

    If the cells have changed since they were ingested, the steps end with `EDIT_STEP`, and `history` gets an
    event. Otherwise `history` gets the stated units. Without the column, the mapping is empty.
    """
    is_provenance = [
        normalize_header(header) == normalize_header(PROVENANCE_COLUMN) for header in cells.headers
    ]
    if not any(is_provenance):
        return cells, {}
    column = cells.parse_text(is_provenance.index(True))
    frame = cells.frame.loc[:, [not is_match for is_match in is_provenance]]
    fragments = column[column != _FILLER].drop_duplicates().str.extract(_FRAGMENT_PATTERN).dropna()
    text = "".join(fragments.sort_values(0)[1])
    try:
        _Document.model_validate_json(text, strict=True)
    except pydantic.ValidationError:
        history.add(
            "edited",
            len(frame),
            "rows are of a table that was edited after `ingest`, and has lost the record of its sources",
            code="provenance_lost",
        )
        return Cells(frame, cells.source), {"steps": [EDIT_STEP]}
    document = json.loads(text)
    if document["checksum"] == compute_checksum(_parse_cells(Cells(frame, cells.source))):
        history.provenance = {"stated_units": document["stated_units"]}
    else:
        document["steps"].append(EDIT_STEP)
        history.add(
            "edited",
            len(frame),
            "rows are of a table that was edited after `ingest`, so its recorded steps do not reproduce it",
            code="edited_since_ingest",
        )
    return Cells(frame, cells.source), {name: document[name] for name in ("steps", "history")}
