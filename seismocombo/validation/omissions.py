"""What a sensitivity study leaves out of a fit: a sequence, an earthquake, a station or a candidate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Ints
from seismocombo.study.study import Study

KINDS = ("sequence", "earthquake", "station", "candidate")


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups of records of one kind: `codes` (record,) are indices into `ids`, or -1 for no group."""

    codes: Ints
    ids: list[str]

    def find_rows(self, group_id: str) -> Ints:
        """Return the indices of the records in the group `group_id`."""
        return np.flatnonzero(self.codes == self.ids.index(group_id))


def group_records(study: Study) -> dict[str, Grouping]:
    """Group the records of `study` by sequence, earthquake and station.

    A sequence has two or more earthquakes, and the id of the largest.
    """
    first_rows = np.unique(study.events, return_index=True)[1]
    earthquakes = pd.DataFrame(
        {
            "id": study.records["event_id"].to_numpy()[first_rows],
            "mag": study.scenarios["mag"][first_rows],
            "sequence": study.sequences,
        }
    )
    clustered = earthquakes[earthquakes.duplicated("sequence", keep=False)]
    largest = clustered.sort_values("mag", ascending=False, kind="stable").drop_duplicates("sequence")
    sequence_codes = pd.Index(largest["sequence"]).get_indexer(study.sequences)
    return {
        "sequence": Grouping(sequence_codes[study.events], largest["id"].tolist()),
        "earthquake": Grouping(study.events, earthquakes["id"].tolist()),
        "station": Grouping(study.stations, list(study.station_ids)),
    }
