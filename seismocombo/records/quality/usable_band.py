"""The band of periods in which a record is usable, and the masking of intensities outside it."""

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.history import History
from seismocombo.core.imts import IMT_TYPES, PGA, get_period, select_imts

# A spectrum is usable up to 1 / (1.25 x high-pass corner): Abrahamson and Silva (1997), as in NGA-West2.
USABLE_BAND_FACTOR = 1.25
_LOWER_LIMIT_COLUMNS = (
    *("longest_period_h2", "lowest_frequency", "lowest_frequency_h2"),
    *("highpass", "highpass_h2", "highpass_period", "highpass_vertical", "lowest_frequency_vertical"),
)
_UPPER_LIMIT_COLUMNS = ("lowpass", "lowpass_h2", "lowpass_vertical", "sampling_rate")


def derive_usable_band(table: pd.DataFrame, history: History) -> pd.DataFrame:
    """Replace the filter corners and sampling rate of `table` by `longest_period` and `shortest_period`.

    An intensity measure is masked in records whose band ends below its `min_bandwidth`.
    """

    def select_positive(name: str) -> Floats:
        return np.asarray(
            table[name].where(table[name] > 0) if name in table else np.full(len(table), np.nan)
        )

    lower_limit_columns = [name for name in _LOWER_LIMIT_COLUMNS if name in table]
    upper_limit_columns = [name for name in _UPPER_LIMIT_COLUMNS if name in table]
    updates = {}
    if lower_limit_columns or "longest_period" in table:
        highpass = np.fmax(select_positive("highpass"), select_positive("highpass_h2"))
        highpass = np.fmax(highpass, 1 / select_positive("highpass_period"))
        lowest_frequency = np.fmax(
            select_positive("lowest_frequency"), select_positive("lowest_frequency_h2")
        )
        longest_period = np.fmin(select_positive("longest_period"), select_positive("longest_period_h2"))
        for fallback in (1 / lowest_frequency, 1 / (USABLE_BAND_FACTOR * highpass)):
            longest_period = np.where(np.isnan(longest_period), fallback, longest_period)
        vertical_frequency = select_positive("lowest_frequency_vertical")
        vertical_highpass = USABLE_BAND_FACTOR * select_positive("highpass_vertical")
        vertical_period = 1 / np.where(np.isnan(vertical_frequency), vertical_highpass, vertical_frequency)
        updates["longest_period"] = np.fmin(longest_period, vertical_period)
    if upper_limit_columns:
        lowpass = np.fmin(select_positive("lowpass"), select_positive("lowpass_h2"))
        lowpass = np.fmin(lowpass, select_positive("lowpass_vertical"))
        max_frequency = np.fmin(lowpass, select_positive("sampling_rate") / 2)
        # A band that is wide enough for PGA leaves all short periods usable (Douglas and Boore 2011).
        if (is_narrow := max_frequency < PGA.min_bandwidth).any():
            shortest_period = np.where(is_narrow, USABLE_BAND_FACTOR / max_frequency, np.nan)
            updates["shortest_period"] = np.fmax(select_positive("shortest_period"), shortest_period)
        for imt, imt_type in IMT_TYPES.items():
            if not imt_type.min_bandwidth or imt not in table:
                continue
            is_unusable = (max_frequency < imt_type.min_bandwidth) & table[imt].notna().to_numpy()
            history.add_rows(
                "masked",
                is_unusable,
                "values of {imt} have a band that ends below {min_bandwidth:g} Hz",
                code="narrow_band",
                imt=imt,
                min_bandwidth=imt_type.min_bandwidth,
            )
            updates[imt] = np.where(is_unusable, np.nan, table[imt])
    return table.assign(**updates).drop(columns=lower_limit_columns + upper_limit_columns)


def mask_unusable_periods(table: pd.DataFrame, history: History) -> pd.DataFrame:
    """Set the spectral values of `table` to NaN outside each record's usable band."""
    if "longest_period" not in table and "shortest_period" not in table:
        return table
    longest, shortest = (
        table[name].to_numpy() if name in table else np.full(len(table), np.nan)
        for name in ("longest_period", "shortest_period")
    )
    masked, masked_count = {}, 0
    for imt in select_imts(table.columns):
        if period := get_period(imt):
            values = table[imt].to_numpy()
            is_outside = ((period > longest * (1 + 1e-9)) | (period < shortest * (1 - 1e-9))) & ~np.isnan(
                values
            )
            if is_outside.any():
                masked[imt] = np.where(is_outside, np.nan, values)
                masked_count += int(is_outside.sum())
    history.add(
        "masked",
        masked_count,
        "spectral values lie outside their record's usable band",
        code="outside_usable_band",
    )
    if not masked:
        return table
    return pd.concat([table.drop(columns=list(masked)), pd.DataFrame(masked, table.index)], axis="columns")
