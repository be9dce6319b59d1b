"""Read records and scenarios into the standard columns and units.

`flatfile` and `scenarios` are the pipelines. Their stages are `readers` (file to cells), `mapping` (cells to
standard columns), `quality` (cleaning that needs no model) and `derivation` (missing predictors).
`waveforms` measures accelerograms, and then uses the same stages.
"""

from seismocombo.records.flatfile import RecordsLike, read_flatfile, recorded_imts
from seismocombo.records.quality.truncation import detect_trigger_level, find_trigger, note_truncation
from seismocombo.records.scenarios import complete_scenarios, read_scenarios
from seismocombo.records.selection import select_records
from seismocombo.records.waveforms.reading import SkippedFileWarning, is_waveform_source, read_waveforms

__all__ = [
    "RecordsLike",
    "SkippedFileWarning",
    "complete_scenarios",
    "detect_trigger_level",
    "find_trigger",
    "is_waveform_source",
    "note_truncation",
    "read_flatfile",
    "read_scenarios",
    "read_waveforms",
    "recorded_imts",
    "select_records",
]
