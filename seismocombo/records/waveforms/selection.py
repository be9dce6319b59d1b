"""Select the recordings to measure: free-field ones, from the best sensor at each station."""

from dataclasses import replace

import pandas as pd

from seismocombo.core.history import History
from seismocombo.core.io.cells import Cells
from seismocombo.records.mapping.column_map import ColumnMap
from seismocombo.records.quality.flags import KEPT_DESPITE_COLUMN, drop_flagged_rows, find_flagged_rows
from seismocombo.records.waveforms.pairing import ChannelInfo, group_channels, group_overlapping


def filter_flagged_recordings(
    recordings: list[list[ChannelInfo]], history: History, *, keep: bool
) -> list[list[ChannelInfo]]:
    """Drop and log the `recordings` that a header flags. With `keep`, set their `flag` to the reason."""
    flags = [next((channel.flag for channel in recording if channel.flag), None) for recording in recordings]
    depths = [max(channel.depth for channel in recording) for recording in recordings]
    table = pd.DataFrame({"flag": flags, "sensor_depth": depths})
    flagged = {reason: (table["flag"] == reason).to_numpy() for reason in table["flag"].dropna().unique()}
    for reason, rows in find_flagged_rows(
        Cells(table, history.source), table, ColumnMap(), ColumnMap()
    ).items():
        flagged[reason] = flagged.get(reason, False) | rows
    table = drop_flagged_rows(table, flagged, history, keep=keep)
    kept_reasons = table[KEPT_DESPITE_COLUMN].dropna() if KEPT_DESPITE_COLUMN in table else {}
    return [
        [replace(channel, flag=kept_reasons.get(index)) for channel in recordings[index]]
        for index in table.index
    ]


def select_best_sensors(pairs: list[list[ChannelInfo]], history: History) -> list[list[ChannelInfo]]:
    """Keep only the best-ranked `pairs` where several sensors of a station recorded the same motion."""
    ranked = [pair[0] for pair in pairs if pair[0].site_key and not pair[0].flag]
    inferior: set[ChannelInfo] = set()
    for station in group_channels(ranked, lambda channel: channel.site_key):
        for simultaneous in group_overlapping(station):
            best_rank = min(channel.rank for channel in simultaneous)
            inferior.update(channel for channel in simultaneous if channel.rank > best_rank)
    history.add(
        "dropped",
        len(inferior),
        "records duplicate a better one at their station: from an accelerometer, corrected, shallower or "
        "sampled faster",
        code="inferior_sensor",
    )
    return [pair for pair in pairs if pair[0] not in inferior]
