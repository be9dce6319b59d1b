"""The choice of one tectonic region for a study, and of the pool and records that belong to it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from seismocombo.candidates import Candidate, Pool, PoolLike, load_candidates
from seismocombo.candidates.loading import load_setting_candidates
from seismocombo.candidates.openquake.relation import GsimRelation
from seismocombo.candidates.openquake.wrapping import get_declared_region
from seismocombo.core.errors import InputError
from seismocombo.core.history import History, build_derived_lookup
from seismocombo.core.messages import Message
from seismocombo.core.tectonics import REGIONS, parse_region, parse_setting
from seismocombo.records.derivation.predictors import find_rows_without_region
from seismocombo.records.quality.tectonic_region import find_other_region_records, select_region_records
from seismocombo.screening.default_pools import load_default_pool

# The fraction of a table that may be excluded as being of other regions. A larger one means that the table
# has several settings, or that the pool is wrong.
MAX_EXCLUDED_FRACTION = 0.2
# If every record is below this magnitude, the `induced` pool probably suits them better than the default.
_SMALL_MAGNITUDE = 4.0


def match_tectonic_region(
    records: pd.DataFrame, requested_pool: PoolLike | None, imts: str | Iterable[str] | None = None
) -> tuple[pd.DataFrame, Pool]:
    """Return the `records` of the pool's tectonic region, and the loaded pool.

    If `requested_pool` is None, the pool is the default one for `imts` in the region that the records state.
    """
    stated_region = find_stated_region(records)
    sources = (
        load_default_pool(records, stated_region or "crust", imts)
        if requested_pool is None
        else requested_pool
    )
    pool = (load_setting_candidates(sources, stated_region) if stated_region else ()) or load_candidates(
        sources
    )
    pool_regions = Counter(filter(None, map(find_candidate_region, pool)))
    majority_region = pool_regions.most_common(1)[0][0] if pool_regions else None
    is_stated_served = stated_region and (stated_region in pool_regions or not pool_regions)
    region = stated_region if is_stated_served else majority_region
    if region is None:
        return records, pool
    if region != majority_region or len(pool_regions) > 1:
        pool = _assign_region(pool, region)
    history = History.from_table(records)
    is_crustal = parse_setting(region) == "crust"
    if not is_crustal:
        _check_depths_given(records, region, history)
    _check_excluded_fraction(records, region, history.source)
    selected = select_region_records(records, region, history)
    if requested_pool is None and is_crustal and selected["mag"].max() < _SMALL_MAGNITUDE:
        history.add(
            "assumed",
            len(selected),
            "records are all below M {magnitude:g}, and the pool is for larger earthquakes. "
            "Consider -c induced",
            code="small_magnitudes_for_pool",
            magnitude=_SMALL_MAGNITUDE,
        )
    if stated_region:
        history.add_rows(
            "assumed",
            find_rows_without_region(selected),
            "records have no tectonic_region, and are taken as {region}",
            code="assumed_tectonic_region",
            region=region,
        )
    return history.attach(selected.copy(deep=False)), pool


def find_stated_region(records: pd.DataFrame) -> str | None:
    """Return the most frequent `tectonic_region` of `records`.

    It is None if so few records state a region that they may be the exceptions in the table.
    """
    if (~find_rows_without_region(records)).mean() <= MAX_EXCLUDED_FRACTION:
        return None
    return str(records["tectonic_region"].mode()[0])


def find_candidate_region(candidate: Candidate) -> str | None:
    """Return the key in `REGIONS` of the region of `candidate`, or None if it is unknown.

    A logic tree may give its region any name, such as "Vrancea". The GMPE's own declaration then decides.
    """
    relation = candidate.relation
    declared_region = get_declared_region(relation.instance) if isinstance(relation, GsimRelation) else None
    return parse_region(candidate.tectonic_region) or parse_region(declared_region)


def _assign_region(pool: Pool, region: str) -> Pool:
    """Give all of `pool` one name for `region`, since a composite inherits it from its candidates."""
    names = (candidate.tectonic_region for candidate in pool if find_candidate_region(candidate) == region)
    name = next(names, REGIONS[region].name)
    return tuple(replace(candidate, tectonic_region=name) for candidate in pool)


def _check_depths_given(records: pd.DataFrame, region: str, history: History) -> None:
    """Reject `records` whose depths are mostly assumed, unless `history` shows that they were filled in."""
    if any(
        event.get("code") in ("stated_value", "format_default")
        and event["values"].get("column") == "hypo_depth"
        for event in history.events
    ):
        return
    is_derived = build_derived_lookup(records)
    is_default = is_derived("hypo_depth") & is_derived("ztor") & (is_derived("rhypo") | is_derived("repi"))
    if is_default.mean() > 0.5:
        raise InputError(
            "{source} gives no depths, which candidates for {tectonic_region} depend on. Add a hypo_depth "
            "column, or state one with --fill hypo_depth=VALUE.",
            code="missing_depths",
            source=history.source,
            tectonic_region=REGIONS[region].name,
        )


def _check_excluded_fraction(records: pd.DataFrame, region: str, source: str) -> None:
    """Reject `records` of which more than `MAX_EXCLUDED_FRACTION` are not of `region`."""
    counts = [
        (reason, int(rows.sum())) for reason, rows in find_other_region_records(records, region).items()
    ]
    excluded_count = sum(count for _, count in counts)
    if excluded_count > MAX_EXCLUDED_FRACTION * len(records):
        raise InputError(
            "{source}: the candidates are for {tectonic_region}, but of the {record_count:,} records "
            "{reasons}. {hint}",
            code="tectonic_region_mismatch",
            source=source,
            tectonic_region=REGIONS[region].name,
            record_count=len(records),
            excluded_count=excluded_count,
            reasons=" and ".join(f"{count:,} {reason}" for reason, count in counts),
            hint=_build_mismatch_hint(find_stated_region(records), region),
        )


def _build_mismatch_hint(stated_region: str | None, pool_region: str) -> Message:
    """Build the remedy for records, mostly of `stated_region`, of which too many are not of `pool_region`."""
    if stated_region is None:
        return Message(
            "If they are all of one setting, state it, as --fill tectonic_region=interface, or name its pool "
            "with -c ({pools}). Otherwise add a tectonic_region column, or select the records of one "
            "setting, as --where 'hypo_depth <= 35'.",
            code="state_region",
            pools=", ".join(region.pool for region in REGIONS.values()),
        )
    if stated_region == pool_region:
        return Message(
            "A composite is for one setting. `build`, or sc.combine_settings, gives one for each. "
            "Or select one, as --where \"tectonic_region == '{region}'\".",
            code="select_one_region",
            region=stated_region,
        )
    return Message(
        "Leave out -c (pool= in Python) to get {pool}, add a candidate for their setting, or select "
        "others, as --where \"tectonic_region == '{region}'\".",
        code="use_default_pool",
        pool=REGIONS[stated_region].pool,
        region=pool_region,
    )
