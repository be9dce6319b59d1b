"""`seismocombo ingest`: read flatfiles and accelerograms into one table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from seismocombo.cli.options import Encoding, Jobs, OutputFile, Quiet
from seismocombo.cli.output import print_note
from seismocombo.cli.record_options import (
    Columns,
    Component,
    Fill,
    KeepFlagged,
    MapFile,
    ToMw,
    Units,
    Where,
    parse_pairs,
    print_history,
)
from seismocombo.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def _create_option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def run_command(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="Flatfiles, accelerograms, directories of them, or `ridgecrest`."
        ),
    ],
    output: OutputFile = None,
    columns: Columns = None,
    units: Units = None,
    map_file: MapFile = None,
    write_map: Annotated[
        Path | None,
        _create_option("FILE", "Write each column's inferred role as a map to edit. Without -o, only that."),
    ] = None,
    fill: Fill = None,
    component: Component = None,
    mag: Annotated[
        str | None, _create_option("LOW:HIGH", "Keep these magnitudes. Either end may be left out.")
    ] = None,
    distance: Annotated[
        str | None, _create_option("LOW:HIGH", "Keep these rupture distances, in km.")
    ] = None,
    vs30: Annotated[str | None, _create_option("LOW:HIGH", "Keep these Vs30, in m/s.")] = None,
    since: Annotated[
        str | None, _create_option("DATE", "Keep earthquakes from this day, as 2019-07-04.")
    ] = None,
    until: Annotated[
        str | None, _create_option("DATE", "Keep earthquakes up to the end of this day.")
    ] = None,
    event: Annotated[list[str] | None, _create_option("ID", "Keep this earthquake. Repeat for more.")] = None,
    exclude_event: Annotated[
        list[str] | None, _create_option("ID", "Leave this earthquake out. Repeat for more.")
    ] = None,
    distance_cut: Annotated[
        str | None,
        _create_option("M:KM,...", "The greatest distance by magnitude, as 4:100,6:300; linear between."),
    ] = None,
    where: Where = None,
    to_mw: ToMw = None,
    keep_flagged: KeepFlagged = False,
    encoding: Encoding = None,
    metadata: Annotated[
        list[Path] | None,
        _create_option("FILE", "Accelerograms: a table of events, stations or files. Repeat for more."),
    ] = None,
    periods: Annotated[
        str | None, _create_option("T,...", "Accelerograms: periods in s. [default: 21, 0.01 to 10]")
    ] = None,
    band: Annotated[str | None, _create_option("LOW:HIGH", "Accelerograms: band-pass corners in Hz.")] = None,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Accelerograms: correct the baseline.")
    ] = False,
    jobs: Jobs = -1,
    quiet: Quiet = False,
) -> None:
    """Read flatfiles or accelerograms into one table of records, as CSV.

    What was converted, derived or dropped goes to standard error.

    \b
    Examples:
      seismocombo ingest esm.csv --mag 4.5: --distance-cut 4:100,6:300 -o records.csv
      seismocombo ingest mine.xlsx --column mag=Mw --units PGA=cm/s2 --fill vs30=400
      seismocombo ingest accelerograms/ --metadata stations.csv --band 0.1:25 -o records.csv
    """
    from seismocombo.core.io.csv_writer import write_csv
    from seismocombo.core.progress import show_progress
    from seismocombo.records import note_truncation, select_records
    from seismocombo.records.provenance_column import add_provenance_column

    filters: dict[str, Any] = {
        "mag": _parse_range(mag, "--mag"),
        "distance": _parse_range(distance, "--distance"),
        "vs30": _parse_range(vs30, "--vs30"),
        "distance_cut": dict(
            _parse_range(item, "--distance-cut", open_ends=False) for item in distance_cut.split(",")
        )
        if distance_cut
        else None,
    }
    read_options = {
        "columns": parse_pairs(columns, "--column"),
        "units": parse_pairs(units, "--units"),
        "map_file": map_file,
        "encoding": encoding,
        "fill": parse_pairs(fill, "--fill"),
        "to_mw": parse_pairs(to_mw, "--to-mw"),
    } | {name: value for name, value in (("component", component), ("keep_flagged", keep_flagged)) if value}
    if write_map:
        _write_column_map(sources, read_options, write_map, quiet=quiet)
        if output is None:
            return
    waveform_options = {
        "metadata": metadata,
        "periods": periods
        and [_parse_number(item, "--periods") for item in periods.replace(",", " ").split()],
        "band": _parse_range(band, "--band"),
        "baseline": baseline,
    }
    with show_progress(not quiet):
        given_options = {name: value for name, value in waveform_options.items() if value}
        records = _read_sources(sources, read_options, given_options, where or [], jobs)
    records = select_records(
        records,
        dates=(since, until),
        events=event,
        exclude_events=exclude_event,
        **filters,
    )
    print_history(note_truncation(records).attrs["history"], quiet=quiet)
    write_csv(add_provenance_column(records), output)


def _write_column_map(sources: list[str], read_options: dict[str, Any], path: Path, *, quiet: bool) -> None:
    """Write the map of the one flatfile in `sources` to `path`, and print the ambiguities that it leaves."""
    from seismocombo.core.io.outputs import stage_file
    from seismocombo.records import is_waveform_source
    from seismocombo.records.map_drafting import draft_column_map

    if len(sources) != 1 or is_waveform_source(sources[0]):
        raise InputError("--write-map describes one flatfile. Give only that.", code="map_needs_one_flatfile")
    options = {name: value for name, value in read_options.items() if name != "keep_flagged"}
    text, ambiguities = draft_column_map(sources[0], **options)
    with stage_file(path) as staged_path:
        staged_path.write_text(text, encoding="utf-8")
    for ambiguity in ambiguities:
        print_note(f"To settle in {path}: {ambiguity}", quiet=quiet)


def _read_sources(
    sources: list[str],
    read_options: dict[str, Any],
    waveform_options: dict[str, Any],
    where: list[str],
    jobs: int,
) -> "pd.DataFrame":
    """Read and merge the flatfiles and accelerograms of `sources`, and keep the records that meet `where`.

    `read_options` apply to both kinds of source, and `waveform_options` to accelerograms only.
    """
    import warnings

    from seismocombo.records import SkippedFileWarning, is_waveform_source, read_flatfile, read_waveforms
    from seismocombo.records.flatfile import read_and_merge_sources

    waveforms = [source for source in sources if is_waveform_source(source)]
    flatfiles = [source for source in sources if source not in waveforms]
    if not waveforms:
        if waveform_options:
            raise InputError(
                "--{option} applies to accelerograms, and none is given. Leave it out.",
                code="option_needs_waveforms",
                option=next(iter(waveform_options)),
            )
        return read_flatfile(flatfiles, where=where, **read_options)
    with warnings.catch_warnings(action="ignore", category=SkippedFileWarning):  # The history names them.
        shared_options = {name: value for name, value in read_options.items() if name != "to_mw"}
        measured = read_waveforms(waveforms, jobs=jobs, **shared_options, **waveform_options)
    table_units = {name: unit for name, unit in read_options["units"].items() if name != "samples"}
    read_options = read_options | {"units": table_units}
    return read_and_merge_sources([measured], flatfiles, where=where, **read_options)


def _parse_number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(
            "{option}: {text!r} is not a number. Write decimals with a point.",
            code="invalid_option_value",
            option=option,
            text=text,
        ) from None


def _parse_range(text: str | None, option: str, *, open_ends: bool = True) -> Any:
    """Parse `text`, the LOW:HIGH value of `option`. With `open_ends`, an omitted end becomes None."""
    if text is None:
        return None
    ends = [end.strip() for end in text.split(":")]
    if len(ends) != 2 or not (open_ends or all(ends)):
        raise InputError(
            "{option} {text!r} is not two numbers around a colon. Write them as in 5:7.",
            code="invalid_range",
            option=option,
            text=text,
        )
    return tuple(_parse_number(end, option) if end else None for end in ends)
