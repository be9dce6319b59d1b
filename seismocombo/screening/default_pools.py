"""The candidates for a study that names none: one pool for each kind of measure."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from seismocombo.candidates import Pool, load_candidates
from seismocombo.candidates.candidate import with_imts
from seismocombo.candidates.pools import find_default_pool
from seismocombo.core.columns import get_motion
from seismocombo.core.errors import InputError
from seismocombo.core.imts import PGA, get_imt_type, normalize_imts
from seismocombo.core.tectonics import REGIONS
from seismocombo.records import recorded_imts
from seismocombo.screening.admission import get_main_component, replace_unrecorded_imts


def load_default_pool(records: pd.DataFrame, region: str, imts: str | Iterable[str] | None) -> Pool:
    """Load the default pools for `imts` in the component of `records`. `region` is a key of `REGIONS`.

    Without `imts`, that is the pool for spectra; or, if the table has none, the pools for its other measures.
    """
    if imts is None:
        recorded = recorded_imts(records)
        imts = recorded if recorded and all(get_imt_type(imt).is_optional for imt in recorded) else [PGA.name]
    component, imts = (
        get_main_component(records),
        replace_unrecorded_imts(records, region, normalize_imts(imts)),
    )
    names = {imt: find_default_pool(region, component, imt) for imt in imts}
    for imt in (imt for imt, name in names.items() if name is None):
        raise InputError(
            "OpenQuake has no model of {motion} {imt} for {tectonic_region}, so there is no default pool. "
            "Leave it out, or name your own candidate with -c.",
            code="no_default_pool",
            motion=get_motion(component),
            imt=imt,
            tectonic_region=REGIONS[region].name,
        )
    spectral_names = {name for imt, name in names.items() if name and not get_imt_type(imt).is_optional}
    optional_imts = [imt for imt in imts if get_imt_type(imt).is_optional]
    spectral = load_candidates(spectral_names) if spectral_names else ()
    if not optional_imts:
        return spectral
    # Each optional measure has the same candidates as in a study of its own.
    spectral = tuple(
        replace(member, non_spectral_imts=member.non_spectral_imts.difference(optional_imts))
        for member in spectral
    )
    others = [
        with_imts(member, [imt])
        for imt in optional_imts
        for member in load_candidates(str(names[imt]))
        if member.supports(imt)
    ]
    return load_candidates(spectral, others)
