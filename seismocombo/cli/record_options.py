"""The options of the commands that read records, and the reading itself."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seismocombo.cli.output import print_note
from seismocombo.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from seismocombo.core.history import HistoryEvent

Records = Annotated[
    str,
    typer.Argument(metavar="RECORDS", help="A flatfile (CSV, xlsx, Parquet), or the bundled `ridgecrest`."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        "--columns",
        metavar="OURS=THEIRS",
        help="The table's header for one of our columns, as mag=Mw or 'SA=T{period}s'; hypo_depth= states "
        "that it has none. Repeat for more.",
    ),
]
Units = Annotated[
    list[str] | None,
    typer.Option(
        "--units",
        "--unit",
        metavar="COLUMN=UNIT",
        help="A unit, as PGA=cm/s2 or distance=m. Repeat for more.",
    ),
]
MapFile = Annotated[
    Path | None, typer.Option("--map", help="A TOML file of columns, units and stated values.")
]
Fill = Annotated[
    list[str] | None,
    typer.Option(
        "--fill", metavar="COLUMN=VALUE", help="A value for missing cells, as vs30=400. Repeat for more."
    ),
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        metavar="CONDITION",
        help="Keep the records that meet it, as 'rrup < 200'. Repeat for more.",
    ),
]
ToMw = Annotated[
    list[str] | None,
    typer.Option(
        "--to-mw",
        metavar="TYPE=FORMULA",
        help="Convert a type of magnitude to Mw, as 'ML=0.85*ML+0.9'. Repeat for more.",
    ),
]
Component = Annotated[
    str | None,
    typer.Option(
        "--component",
        metavar="NAME",
        help="The component to read: RotD50, RotD100, geometric_mean, larger, vertical or V/H.",
    ),
]
KeepFlagged = Annotated[
    bool,
    typer.Option(
        "--keep-flagged",
        help="Keep records from boreholes and structures, late triggers and those flagged bad.",
    ),
]


def parse_pairs(pairs: list[str] | None, option: str) -> dict[str, str]:
    """Parse `pairs`, the NAME=VALUE arguments of the repeatable `option`. Only --column allows no VALUE."""
    parsed: dict[str, str] = {}
    for pair in pairs or ():
        name, separator, value = (part.strip() for part in pair.partition("="))
        if not name or not (value or (separator and option == "--column")):
            raise InputError(
                "{option} {pair!r} is not NAME=VALUE. Write, say, --column mag=Mw or --fill vs30=400.",
                code="invalid_pair",
                option=option,
                pair=pair,
            )
        if parsed.setdefault(name, value) != value:
            raise InputError(
                "{option} gives {name} twice. Keep one.", code="duplicate_pair", option=option, name=name
            )
    return parsed


def print_history(events: list["HistoryEvent"], *, after: "pd.DataFrame | None" = None, quiet: bool) -> None:
    """Print the history `events` to standard error, the most severe first.

    Those in the history of the table `after` are omitted, since `load_records` has printed them.
    """
    from seismocombo.core.history import partition_by_severity

    new_events = events if after is None else events[len(after.attrs["history"]) :]
    for heading, section in zip(("To check:", "Routine:"), partition_by_severity(new_events), strict=True):
        print_note(heading, quiet=quiet or not section)
        for event in section:
            # A file that could not be read is reported even with --quiet.
            print_note(
                f"{event['step']:>12} {event['count']:>7,}  {event['detail']}",
                quiet=quiet and event["step"] != "skipped",
            )


def load_records(
    source: str,
    columns: list[str] | None,
    units: list[str] | None,
    map_file: Path | None,
    fill: list[str] | None,
    where: list[str] | None,
    to_mw: list[str] | None,
    keep_flagged: bool,
    encoding: str | None,
    *,
    quiet: bool,
    component: str | None = None,
) -> "pd.DataFrame":
    """Read `source` with the options of the same names, and print its history unless `quiet`."""
    from seismocombo.records import read_flatfile

    records = read_flatfile(
        source,
        columns=parse_pairs(columns, "--column"),
        units=parse_pairs(units, "--units"),
        map_file=map_file,
        fill=parse_pairs(fill, "--fill"),
        component=component,
        where=where or (),
        to_mw=parse_pairs(to_mw, "--to-mw"),
        keep_flagged=keep_flagged,
        encoding=encoding,
    )
    print_history(records.attrs["history"], quiet=quiet)
    return records
