"""Select the records of one tectonic region."""

import pandas as pd

from seismocombo.core.arrays import Bools
from seismocombo.core.history import History
from seismocombo.core.messages import Message
from seismocombo.core.tectonics import REGIONS, parse_setting
from seismocombo.records.derivation.predictors import find_rows_without_region, rederive_for_setting


def find_other_region_records(table: pd.DataFrame, region: str) -> dict[Message, Bools]:
    """Return a mask of the records of `table` that are not of `region`, for each reason that applies.

    The masks are disjoint. `tectonic_region` takes precedence over `hypo_depth` and `mag`.
    """
    is_unstated = find_rows_without_region(table)
    (min_depth, max_depth), max_mag = REGIONS[region].depth_range, REGIONS[region].max_magnitude
    other_regions = [] if is_unstated.all() else [other for other in REGIONS if other != region]
    masks = {}
    for other in other_regions:
        reason = Message("are {stated_region} records", code="other_region", stated_region=other)
        masks[reason] = table["tectonic_region"].isin([other]).to_numpy()
    mag, depth = table.reindex(columns=["mag", "hypo_depth"]).to_numpy(float).T
    is_deep, is_shallow = is_unstated & (depth > max_depth), is_unstated & (depth < min_depth)
    is_large = is_unstated & (mag > max_mag) & ~is_deep & ~is_shallow
    masks[Message("are deeper than {limit:g} km", code="too_deep_for_region", limit=max_depth)] = is_deep
    masks[Message("are shallower than {limit:g} km", code="too_shallow_for_region", limit=min_depth)] = (
        is_shallow
    )
    masks[Message("are above M {limit:g}", code="too_large_for_region", limit=max_mag)] = is_large
    return {reason: mask for reason, mask in masks.items() if mask.any()}


def select_region_records(table: pd.DataFrame, region: str, history: History) -> pd.DataFrame:
    """Drop and count the records of `table` that are not of `region`, and derive geometry for its setting."""
    masks = find_other_region_records(table, region)
    for reason, mask in masks.items():
        history.add_rows(
            "dropped",
            mask,
            "records {reason}, which {region} models do not describe",
            code=reason.code,
            reason=str(reason),
            region=region,
            **reason.values,
        )
    if masks:
        table = table[sum(masks.values()) == 0]
    setting = parse_setting(region)
    return table if setting == "crust" else rederive_for_setting(table, setting, history)
