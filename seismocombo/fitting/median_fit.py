"""The result of fitting the median by either recipe."""

from dataclasses import dataclass

import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.model.median import Median


@dataclass(frozen=True)
class MedianFit:
    """A fitted median, with its diagnostic tables.

    Attributes:
        median: The median of every intensity measure, in the study's order.
        memberships: One row per `imt`, `regime` (from 1) and `component` (from 1), with its `membership`
            (0 to 1) and `coefficient`.
        measures: One row per `imt`, with `effective_dimension`, `noise_shape` and `noise_p_value`.
        type_shifts: The part of each ln residual (imt, record) that is due to a magnitude type other than Mw.
    """

    median: Median
    memberships: pd.DataFrame
    measures: pd.DataFrame
    type_shifts: Floats | float = 0.0
