"""Repair a defect in the short-period spectra of some gmprocess tables, the Ridgecrest release among them.

Where a period spans fewer than ten samples, such a table holds the spectrum at a whole multiple of it: at
100 Hz, SA(0.01), SA(0.02) and SA(0.05) all equal SA(0.1). Near the source that doubles them.
"""

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.history import History
from seismocombo.core.imts import SA, get_period, select_imts
from seismocombo.core.messages import Message

_MIN_SAMPLES_PER_PERIOD = 10
_RIGID_PERIOD = 0.01  # s: the period at which SA equals PGA
_MIN_EVIDENCE_COUNT = 5


def repair_short_periods(table: pd.DataFrame, history: History) -> pd.DataFrame:
    """If `table` has the defect, interpolate the affected values between PGA and the first valid period."""
    if "sampling_rate" not in table:
        return table
    sampling_rate = table["sampling_rate"].to_numpy()
    imts = [imt for imt in select_imts(table.columns) if get_period(imt)]
    if "PGA" not in table or not imts:
        return table
    periods = np.array([get_period(imt) for imt in imts], float)
    min_valid_period = (
        _MIN_SAMPLES_PER_PERIOD / np.where(sampling_rate > 0, sampling_rate, np.inf) * (1 - 1e-6)
    )
    valid_index = np.minimum(np.searchsorted(periods, min_valid_period), len(periods) - 1)
    pga, spectra = table["PGA"].to_numpy(), table[imts].to_numpy()
    valid_sa, is_affected = spectra[np.arange(len(table)), valid_index], valid_index > 0
    if periods[0] > 2 * _RIGID_PERIOD or not _has_defect(
        pga[is_affected], spectra[is_affected, 0], valid_sa[is_affected]
    ):
        return table
    repaired = {
        imts[index]: np.where(
            index < valid_index,
            interpolate_short_period(pga, valid_sa, periods[valid_index], period),
            spectra[:, index],
        )
        for index, period in enumerate(periods[: valid_index.max()])
    }
    method = Message(
        "at periods under ten samples is interpolated from PGA: the table repeats longer periods there",
        code="short_periods_repaired",
    )
    history.mark_derived(SA.name, is_affected, method)
    return table.assign(**repaired)


def interpolate_short_period(
    pga: Floats, valid_sa: Floats, valid_period: Floats | float, period: float
) -> Floats:
    """Interpolate SA at `period` (s) between `pga` at 0.01 s and `valid_sa` at `valid_period`.

    As in real spectra, ln SA rises with the cube of ln period.
    """
    fraction = np.log(max(period, _RIGID_PERIOD) / _RIGID_PERIOD) / np.maximum(
        np.log(valid_period / _RIGID_PERIOD), 1e-9
    )
    return np.asarray(pga * (valid_sa / pga) ** np.minimum(fraction, 1) ** 3)


def _has_defect(pga: Floats, shortest_sa: Floats, valid_sa: Floats) -> bool:
    """Return whether `shortest_sa` follows `valid_sa`, and not `pga`, in records where the two differ."""
    is_informative = (valid_sa > 1.5 * pga) & (shortest_sa > 0)
    mismatch = np.abs(np.log(shortest_sa[is_informative] / valid_sa[is_informative]))
    return len(mismatch) >= _MIN_EVIDENCE_COUNT and bool(np.median(mismatch) < 0.05)
