"""The extra site predictors that some candidates take, such as the ESHM20 `region`."""

import pandas as pd

from seismocombo.candidates import Pool
from seismocombo.candidates.openquake.wrapping import with_fixed_predictor
from seismocombo.core.columns import DEFAULT_REGION
from seismocombo.core.history import History
from seismocombo.records.mapping.extra_predictors import fill_default_region, has_eshm20_regions
from seismocombo.records.quality.value_checks import check_extra_predictors


def match_site_columns(records: pd.DataFrame, pool: Pool) -> tuple[pd.DataFrame, Pool]:
    """Check that `records` have the extra predictors that `pool` requires, and return both, adapted.

    Records without an ESHM20 `region` get the default one. If none has a region, the candidates are fixed
    to the default, so that the composite does not require that column of scenarios and jobs.
    """
    required = frozenset[str]().union(*(candidate.requires for candidate in pool))
    history = History.from_table(records)
    if "region" in required:
        if not has_eshm20_regions(records):
            pool = tuple(with_fixed_predictor(candidate, "region", DEFAULT_REGION) for candidate in pool)
        records = history.attach(fill_default_region(records, history))
    check_extra_predictors(records, required, history.source)
    return records, pool
