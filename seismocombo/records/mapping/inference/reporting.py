"""Report an inference: its ambiguities as an error, and its roles in the history."""

from seismocombo.core.errors import InputError
from seismocombo.core.history import History
from seismocombo.core.imts import SA
from seismocombo.core.io.cells import Cells
from seismocombo.core.messages import Message, join_names
from seismocombo.records.mapping.headers import Layout
from seismocombo.records.mapping.inference.resolution import Ambiguity, Inference


def describe_ambiguity(role: str, ambiguity: Ambiguity) -> Message:
    """Describe `ambiguity`, with the options that settle `role`."""
    if ambiguity.is_marker:
        return Message(
            "{header!r} marks boreholes: exclude them with --where, and give --column {column}=",
            code="borehole_marker",
            column=role,
            header=ambiguity.headers[0],
        )
    return Message(
        "{headers} both give {column}, and disagree: choose one, as in --column '{column}={header}'"
        if ambiguity.is_conflict
        else "{headers} may hold {column}: give --column '{column}={header}', or --column {column}= if not",
        code="conflicting_columns" if ambiguity.is_conflict else "plausible_role",
        column=role,
        header=ambiguity.headers[0],
        headers=(" and " if ambiguity.is_conflict else " or ").join(map(repr, ambiguity.headers[:4])),
    )


def reject_ambiguities(inference: Inference, source: str) -> None:
    """Raise one `InputError` that names every ambiguity of `inference`, if there is any."""
    if inference.ambiguities:
        role, first = next(iter(inference.ambiguities.items()))
        raise InputError(
            "{source}: {details}. `ingest --write-map FILE` writes a map to edit. In Python, give "
            "columns={{{column!r}: {header!r}}}, or None for the header, to read_flatfile.",
            code="ambiguous_columns",
            source=source,
            details="; ".join(str(describe_ambiguity(*item)) for item in inference.ambiguities.items()),
            column=role,
            header=first.headers[0],
            candidates={role: list(ambiguity.headers) for role, ambiguity in inference.ambiguities.items()},
        )


def log_inference(inference: Inference, cells: Cells, layout: Layout, history: History) -> None:
    """Log the columns of `cells` that `inference` added to `layout`, by their kind of evidence."""
    for evidence in ("header", "values"):
        headers = {
            name: cells.headers[layout.matches[name][0].index]
            for name in inference.evidence
            if inference.evidence[name] == evidence and name in layout.matches
        }
        # A whole spectrum would hide the other roles.
        names = sorted(headers, key=lambda name: name.startswith(SA.name))
        history.add(
            "inferred",
            len(headers),
            "columns are identified by their {evidence} (see --write-map): {listing}",
            code="roles_inferred",
            evidence=evidence,
            listing=join_names([f"{name}={headers[name]}" for name in names], 24, 60),
            columns=headers,
        )
    if inference.outranked:
        history.add(
            "magnitude",
            max(1, round(inference.outranked[1] * len(cells))),
            "rows have a {other!r} that disagrees with {header!r}, which is used (see --column)",
            code="magnitudes_disagree",
            header=cells.headers[layout.matches["mag"][0].index],
            other=inference.outranked[0],
        )
