"""Basin depths for a site model in XML that omits them."""

from typing import Any

import numpy as np
from numpy.lib.recfunctions import append_fields

from seismocombo.core.basin import BASIN_DEPTH_ESTIMATORS


def read_site_model(original: Any, oq: Any, h5: Any = None) -> Any:
    """Read the site model of the job `oq`. An XML file takes the job's reference depths, as a CSV does."""
    from openquake.commonlib.readinput import check_site_param

    required = oq.req_site_params
    has_xml = any(str(name).endswith(".xml") for name in oq.inputs.get("site_model", ()))
    if not has_xml or (h5 and "site_model" in h5):
        return original(oq, h5)
    oq.req_site_params = [name for name in required if name not in BASIN_DEPTH_ESTIMATORS]
    try:
        sites = original(oq)
    finally:
        oq.req_site_params = required
    for name in BASIN_DEPTH_ESTIMATORS:
        if name in required and name not in sites.dtype.names:
            sites = append_fields(sites, name, np.full(len(sites), check_site_param(oq, name)), usemask=False)
    if h5:
        h5["site_model"] = sites
    return sites
