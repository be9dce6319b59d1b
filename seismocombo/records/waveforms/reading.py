"""Read accelerogram files into a table of records."""

import hashlib
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from seismocombo.core.columns import VERTICAL, VERTICAL_RATIO
from seismocombo.core.errors import InputError
from seismocombo.core.history import History, create_event
from seismocombo.core.io.cells import Cells
from seismocombo.core.io.contents import read_head, record_file_digests
from seismocombo.core.messages import Message
from seismocombo.core.progress import track_progress
from seismocombo.records.completion import complete_records, merge_proxy_columns
from seismocombo.records.mapping.column_map import ColumnHeaders, ColumnMap, FillValues, build_user_map
from seismocombo.records.mapping.components import normalize_component
from seismocombo.records.mapping.headers import find_layout
from seismocombo.records.mapping.translation import translate_columns
from seismocombo.records.mapping.units import parse_unit
from seismocombo.records.provenance import (
    attach_steps,
    describe_file,
    describe_map_options,
    list_reading_steps,
)
from seismocombo.records.quality.deduplication import deduplicate_records
from seismocombo.records.quality.flags import KEPT_DESPITE_COLUMN, drop_flagged_rows, find_flagged_rows
from seismocombo.records.quality.usable_band import USABLE_BAND_FACTOR
from seismocombo.records.quality.value_checks import log_quality_warnings
from seismocombo.records.readers.source_loader import Source, load_source
from seismocombo.records.stated_units import note_stated_units
from seismocombo.records.waveforms.channel import ChannelLoader
from seismocombo.records.waveforms.formats import detect_waveform_format, open_channels
from seismocombo.records.waveforms.obspy_formats import Calibration, read_inventory
from seismocombo.records.waveforms.pairing import (
    ChannelInfo,
    find_verticals,
    group_channels,
    group_horizontals,
    infer_orientations,
)
from seismocombo.records.waveforms.selection import filter_flagged_recordings, select_best_sensors
from seismocombo.records.waveforms.side_tables import join_side_table

DEFAULT_PERIODS = (
    *(0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75),
    *(1, 1.5, 2, 3, 4, 5, 7.5, 10),
)
_Task = TypeVar("_Task")
PathName = str | os.PathLike[str]
_ChannelOpener = Callable[[Path], list[ChannelLoader]]
_MAX_LISTED_REASONS = 5


class SkippedFileWarning(UserWarning):
    """Some files could not be used. `attrs["history"]` names each, with the reason."""


def read_waveforms(
    sources: PathName | Iterable[PathName],
    periods: Iterable[float] = DEFAULT_PERIODS,
    *,
    component: str = "RotD50",
    band: tuple[float | None, float | None] | None = None,
    baseline: bool = False,
    metadata: Source | Sequence[Source] = (),
    columns: ColumnHeaders | None = None,
    units: Mapping[str, str] | None = None,
    map_file: str | Path | None = None,
    fill: FillValues | None = None,
    keep_flagged: bool = False,
    encoding: str | None = None,
    jobs: int = -1,
) -> pd.DataFrame:
    """Measure peaks, 5%-damped spectra, IA, CAV and durations of accelerograms: one row for each record.

    RotD50 is the median, over all horizontal directions, of the peak response (Boore 2010).

    Args:
        sources: Files and directories: PEER AT2, ESM ASCII, CESMD, COSMOS, GeoNet, USGS SMC, AFAD and, with
            ObsPy, K-NET, KiK-net, miniSEED, SAC and StationXML.
        periods: Spectral periods in s.
        component: RotD50, RotD100, geometric_mean, larger, vertical, or V/H for the vertical over RotD50.
        band: Corners in Hz of a zero-phase band-pass, as (0.1, 25). None leaves an end open.
        baseline: Whether to remove a polynomial drift from the displacement.
        metadata: Tables of events, stations or records, whose values override those of the file headers.
        columns: The headers of those tables by standard column name, as in `read_flatfile`.
        units: The units of their columns. {"samples": "m/s2"} states that of miniSEED and SAC samples.
        map_file: A TOML file of such headers and units.
        fill: Values for the cells that no file or table provides, as {"vs30": 400} in m/s.
        keep_flagged: Keep records from boreholes and structures, late triggers and those flagged as bad,
            with the reason in `kept_despite`.
        encoding: The encoding of text files and `metadata` tables, as "cp1254". By default UTF-8, UTF-16
            and Windows-1252 are detected.
        jobs: The number of workers; -1 uses every core.

    Returns:
        A table as from `read_flatfile`, in the same units. `attrs["history"]` counts
        what was dropped or masked, and names each file that cannot be used.

    Examples:
        >>> shaking = 0.2 * np.sin(np.pi * np.arange(1000) / 25) * np.hanning(1000)
        >>> for azimuth in ("090", "360"):
        ...     header = f"PEER\\nQuake, 1/2/2020, Town, {azimuth}\\nIN UNITS OF G\\nNPTS=1000, DT=0.01"
        ...     np.savetxt(f"town_{azimuth}.AT2", shaking, header=header, comments="")
        >>> records = read_waveforms(["town_090.AT2", "town_360.AT2"], periods=[0.5])
        >>> records[["station_id", "PGA"]].round(2).to_numpy().tolist()
        [['Town', 0.2]]
    """
    from seismocombo.records.waveforms.measurement import MeasurementOptions

    options = MeasurementOptions(tuple(map(float, periods)), normalize_component(component), band, baseline)
    map_options = {"columns": columns, "units": units, "map_file": map_file, "fill": fill}
    units = dict(units or {})
    sample_unit = (
        parse_unit(units.pop("samples"), "PGA", "The unit of the samples") if "samples" in units else None
    )
    with record_file_digests() as digests:
        user_map = build_user_map(map_file, columns, units, fill)
    names = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    tables = list(metadata) if isinstance(metadata, list | tuple) else [metadata]
    loaded_tables = [load_source(table, user_map, encoding=encoding) for table in tables]
    side_tables = [cells for cells, _, _ in loaded_tables]
    history = History(Path(names[0]).resolve().name if len(names) == 1 else "accelerograms")
    paths = _list_files(names, {Path(side_table.source).resolve() for side_table in side_tables})
    inventory_paths = [path for path in paths if path.suffix.lower() == ".xml" and is_waveform_source(path)]
    calibration = Calibration(sample_unit, read_inventory(inventory_paths))
    open_file = partial(open_channels, calibration=calibration, encoding=encoding)
    scan = partial(_scan_file, open_file=open_file)
    channels = _run_tasks(
        scan, sorted(set(paths) - set(inventory_paths)), jobs, "Reading accelerograms", history
    )
    pairs = _find_recordings(channels, options.component, history, keep_flagged)
    measure = partial(_measure_pairs, open_file=open_file, options=options)
    rows = _run_tasks(measure, _group_pairs_by_files(pairs), jobs, "Measuring records", history)
    _report_skipped(history, has_records=bool(rows))
    table = _build_table(rows, history).assign(component=options.component)
    for side_table in side_tables:
        table, flagged = join_side_table(table, side_table, user_map, history)
        table = drop_flagged_rows(table, flagged, history, keep=keep_flagged)
    flagged = find_flagged_rows(Cells(table, history.source), table, ColumnMap(), user_map)
    table = drop_flagged_rows(table, flagged, history, keep=keep_flagged)
    table = complete_records(_set_usable_band(table, history), user_map.fill, {}, history)
    log_quality_warnings(table, history)
    table = deduplicate_records(table, history, is_first_read=True).reset_index(drop=True)
    note_stated_units(table, (), history)
    metadata_sources = [side_history.provenance["source"] for _, side_history, _ in loaded_tables]
    digests |= {Path(source["path"]): source["sha256"] for source in metadata_sources if "path" in source}
    arguments = describe_map_options(user_map, map_options) | {
        "periods": options.periods,
        "component": component,
        "band": band,
        "baseline": baseline,
        "metadata": [source.get("path", source["name"]) for source in metadata_sources],
        "keep_flagged": keep_flagged,
        "encoding": encoding,
    }
    return attach_steps(
        table, list_reading_steps("read_waveforms", _describe_files(paths), digests, arguments), history
    )


def _describe_files(paths: Iterable[Path]) -> list[dict[str, Any]]:
    """Describe each readable file of `paths` for the provenance. The history names the others."""
    descriptions = []
    for path in paths:
        with suppress(OSError), path.open("rb") as file:
            descriptions.append(describe_file(path, hashlib.file_digest(file, "sha256").hexdigest()))
    return descriptions


def is_waveform_source(source: PathName) -> bool:
    """Return whether `source` is a directory, an accelerogram or StationXML, as opposed to a flatfile."""
    path = Path(source)
    if path.is_file():
        return (
            path.suffix.lower() in (".at2", ".mseed", ".sac")
            or detect_waveform_format(read_head(path)) is not None
        )
    return path.is_dir()


def _list_files(names: Iterable[PathName], excluded_paths: set[Path]) -> list[Path]:
    """List each file in `names` once, expanding directories but skipping their hidden entries."""
    files: dict[Path, Path] = {}
    for path in (Path(name).expanduser() for name in names):
        if not path.exists():
            raise InputError(
                "{path} does not exist. Check the name and the directory.", code="file_not_found", path=path
            )
        visible_files = (
            file
            for file in sorted(path.rglob("*"))
            if file.is_file() and not any(part[0] == "." for part in file.relative_to(path).parts)
        )
        for file in visible_files if path.is_dir() else [path]:
            files.setdefault(file.resolve(), file)
    return [file for resolved, file in files.items() if resolved not in excluded_paths]


def _run_tasks(
    function: Callable[[_Task], list[Any]], tasks: list[_Task], jobs: int, description: str, history: History
) -> list[Any]:
    """Run `function` on `tasks` in `jobs` threads, and concatenate the results.

    A result that is an `InputError` is logged in `history` as skipped, and is not returned.
    """
    from joblib import Parallel, delayed

    if jobs == 0:
        raise InputError(
            "--jobs cannot be 0. Give a number of workers, or -1 to use every core.", code="invalid_jobs"
        )
    parallel = Parallel(jobs if len(tasks) > 3 else 1, prefer="threads", return_as="generator")
    batches = track_progress(parallel(map(delayed(function), tasks)), description, len(tasks))
    results = [result for batch in batches for result in batch]
    history.events += [
        create_event("skipped", 1, error) for error in results if isinstance(error, InputError)
    ]
    return [result for result in results if not isinstance(result, InputError)]


def _add_location(error: InputError, path: object, channel_number: int | None = None) -> InputError:
    """Return `error` with the same code, prefixed by `path` and any 1-based `channel_number`."""
    if channel_number is None:
        return InputError("{path}: " + error.template, code=error.code, path=path, **error.values)
    template = "{path}, channel {channel_number}: " + error.template
    return InputError(template, code=error.code, path=path, channel_number=channel_number, **error.values)


def _scan_file(path: Path, open_file: _ChannelOpener) -> list[ChannelInfo | InputError]:
    """Summarise each channel in `path`. A file or channel that cannot be read gives its error instead."""
    try:
        loaders = open_file(path)
    except InputError as error:
        if error.code == "unknown_encoding":  # The option is wrong, not the file.
            raise
        return [error if "path" in error.values else _add_location(error, path)]
    channels: list[ChannelInfo | InputError] = []
    for index, load in enumerate(loaders):
        try:
            channels.append(ChannelInfo.from_channel(load(), index))
        except InputError as error:
            channels.append(_add_location(error, path, index + 1 if len(loaders) > 1 else None))
    return channels


def _find_recordings(
    channels: list[ChannelInfo], component: str, history: History, keep_flagged: bool
) -> list[list[ChannelInfo]]:
    """Group the `channels` that `component` needs by recording, and log all other channels in `history`."""
    channels = infer_orientations(channels)
    verticals = [channel for channel in channels if channel.vertical]
    horizontals = [channel for channel in channels if channel.vertical is False]
    if component == VERTICAL:
        history.add("dropped", len(horizontals), "channels are horizontal", code="horizontal_channel")
    elif component != VERTICAL_RATIO:
        history.add("dropped", len(verticals), "channels are vertical", code="vertical_channel")
    for channel in channels:
        if channel.vertical is None:
            history.add(
                "skipped",
                1,
                "{path}: the label {label!r} does not state whether it is horizontal. Label it with its "
                "azimuth, as 090, or give its StationXML",
                code="unknown_orientation",
                path=channel.path,
                label=channel.label,
            )
    if component == VERTICAL:
        groups = filter_flagged_recordings([[channel] for channel in verticals], history, keep=keep_flagged)
        return select_best_sensors(groups, history)
    pairs = _find_pairs(horizontals, history, keep_flagged)
    return _add_verticals(pairs, verticals, history) if component == VERTICAL_RATIO else pairs


def _add_verticals(
    pairs: list[list[ChannelInfo]], verticals: list[ChannelInfo], history: History
) -> list[list[ChannelInfo]]:
    """Append to each of `pairs` its channel of `verticals`. A pair without one is logged in `history`."""
    by_instrument = {
        group[0].instrument: group for group in group_channels(verticals, attrgetter("instrument"))
    }
    recordings = [[*pair, *find_verticals(pair, by_instrument.get(pair[0].instrument, ()))] for pair in pairs]
    for recording in recordings:
        history.add(
            "skipped",
            len(recording) != 3,
            "{path}: V/H needs exactly one vertical of this recording",
            code="missing_vertical",
            path=recording[0].path,
        )
    return [recording for recording in recordings if len(recording) == 3]


def _find_pairs(
    horizontals: list[ChannelInfo], history: History, keep_flagged: bool
) -> list[list[ChannelInfo]]:
    """Return the pairs of `horizontals` to measure, and log the others in `history`."""
    groups = filter_flagged_recordings(group_horizontals(horizontals), history, keep=keep_flagged)
    for group in groups:
        paths = ", ".join(dict.fromkeys(str(channel.path) for channel in group))
        if len(group) == 1:
            history.add(
                "skipped", 1, "{path}: its other horizontal is missing", code="missing_horizontal", path=paths
            )
        elif len(group) > 2:
            history.add(
                "skipped",
                1,
                "{path}: these horizontals cannot be paired",
                code="ambiguous_horizontals",
                path=paths,
            )
    return select_best_sensors([group for group in groups if len(group) == 2], history)


def _group_pairs_by_files(pairs: list[list[ChannelInfo]]) -> list[list[list[ChannelInfo]]]:
    """Group `pairs` by the files that hold them, so that a file of many stations is read by one task."""
    tasks: dict[tuple[Path, ...], list[list[ChannelInfo]]] = {}
    for pair in pairs:
        tasks.setdefault(tuple(channel.path for channel in pair), []).append(pair)
    return [tasks[files] for files in sorted(tasks)]


def _measure_pairs(
    pairs: list[list[ChannelInfo]], open_file: _ChannelOpener, options: Any
) -> list[dict[str, Any] | InputError]:
    """Compute a row for each of `pairs`, which share their files. A pair that fails gives its error."""
    from seismocombo.records.waveforms.measurement import measure_recording

    loaders = {path: open_file(path) for path in dict.fromkeys(channel.path for channel in pairs[0])}
    rows: list[dict[str, Any] | InputError] = []
    for pair in pairs:
        try:
            channels = [loaders[channel.path][channel.channel_index]() for channel in pair]
            rows.append(measure_recording(channels, options) | {KEPT_DESPITE_COLUMN: pair[0].flag})
        except InputError as error:
            rows.append(_add_location(error, " and ".join(map(str, loaders))))
    return rows


def _report_skipped(history: History, *, has_records: bool) -> None:
    """Warn about the files that `history` logs as skipped, or raise with its events unless `has_records`."""
    reasons = [event["detail"] for event in history.events if event["step"] == "skipped"]
    summary = "; ".join(reasons[:_MAX_LISTED_REASONS])
    if len(reasons) > _MAX_LISTED_REASONS:
        summary += f"; and {len(reasons) - _MAX_LISTED_REASONS} more"
    if not has_records:
        dropped = [
            f"{event['count']} {event['detail']}" for event in history.events if event["step"] == "dropped"
        ]
        causes = "; ".join(filter(None, [summary, *dropped]))
        raise InputError(
            "{source}: no recording could be used.{causes}",
            code="no_usable_accelerograms",
            source=history.source,
            causes=causes and f" {causes}",
            events=history.events,
        )
    if reasons:
        warnings.warn(f"Skipped {summary}", SkippedFileWarning, stacklevel=3)


def _build_table(rows: list[dict[str, Any]], history: History) -> pd.DataFrame:
    """Build the table of the measured `rows` in standard columns, and log what was read and masked."""
    table = pd.DataFrame([{name: value for name, value in row.items() if value is not None} for row in rows])
    message = Message("recordings of accelerograms", code="accelerograms_read")
    history.events.insert(0, create_event("read", len(table), message))
    table["event_id"] = table.get("event_id")
    history.add_rows(
        "unfiltered",
        table.pop("unfiltered"),
        "records are raw: long periods may be noise without --band",
        code="unfiltered_record",
    )
    history.add_rows(
        "masked",
        table["PGV"].isna(),
        "values of PGV are excluded because velocity drifts; use --band",
        code="velocity_drift",
    )
    if "PGD" in table:
        history.add_rows(
            "masked",
            table["PGD"].isna(),
            "values of PGD are excluded because displacement drifts; use --band",
            code="displacement_drift",
        )
    cells = Cells(table, history.source)
    return translate_columns(
        cells, find_layout(cells.headers, ColumnMap(), cells.source), ColumnMap(), history
    )


def _set_usable_band(table: pd.DataFrame, history: History) -> pd.DataFrame:
    """Set `lowpass` and `longest_period` in `table`. A side table can narrow the band, but not widen it."""
    lowpass = np.fmin(table.get("lowpass", np.nan), table["highest_frequency"])
    table = merge_proxy_columns(table.assign(lowpass=lowpass), history)
    longest_period = np.fmin(table.get("longest_period", np.nan), 1 / (USABLE_BAND_FACTOR * table["corner"]))
    return table.assign(longest_period=longest_period).drop(
        columns=["corner", "highest_frequency", "start", "end"]
    )
