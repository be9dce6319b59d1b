"""Tests for defects of the running engine. `ResultGuard` runs them on versions that are not known."""

import numpy as np
import pandas as pd


def drops_small_magnitudes() -> bool:
    """Return whether a scalar maximum distance excludes an M 1 rupture."""
    from openquake.hazardlib.calc.filters import IntegrationDistance

    return bool(IntegrationDistance.new("50")("default")(1.0) != 50)


def biases_fractiles() -> bool:
    """Return whether the median of three symmetric branches differs from the central one."""
    from openquake.hazardlib import stats

    return not np.allclose(stats.quantile_curve(0.5, [[1.0], [2.0], [3.0]], [0.2, 0.6, 0.2]), 2.0)


def clamps_signed_distances() -> bool:
    """Return whether `minimum_distance` moves a footwall site, for a point source or for a single rupture."""
    from openquake.hazardlib import contexts, geo, mfd, pmf, scalerel, site, source, tom, valid

    point_source = source.PointSource(
        *("probe", "probe", "*", mfd.ArbitraryMFD([6.0], [1.0]), 5.0, scalerel.wc1994.WC1994(), 1.0),
        *(tom.PoissonTOM(1.0), 0.0, 20.0, geo.Point(0.0, 0.0)),
        *(pmf.PMF([(1.0, geo.NodalPlane(0.0, 45.0, 90.0))]), pmf.PMF([(1.0, 10.0)])),
    )
    sites = site.SiteCollection([site.Site(geo.Point(-0.2, 0.0), 760.0, 50.0, 1.0, vs30measured=True)])
    parameters = {"imtls": {"PGA": [0.1]}, "minimum_distance": 1.0}
    maker = contexts.ContextMaker("*", [valid.gsim("ChiouYoungs2014")], parameters)
    generate_contexts = getattr(maker, "get_ctxs", None) or maker.get_ctx_iter
    [source_context] = generate_contexts(point_source, sites)
    [rupture_context] = generate_contexts(list(point_source.iter_ruptures()), sites)
    return bool(max(source_context.rx[0], maker.recarray([rupture_context]).rx[0]) >= 0)


def misplaces_convolved_hazard() -> bool:
    """Return whether doubling the rock motion, without scatter, fails to shift a power-law curve."""
    from openquake.hazardlib.site_amplification import Amplifier

    levels, soil_levels = np.geomspace(0.005, 10.0, 55), np.geomspace(0.1, 1.0, 7)
    table = pd.DataFrame({"ampcode": [b"A"], "PGA": [2.0]})
    table.vs30_ref = 760
    poes = Amplifier({"PGA": levels}, table, soil_levels).amplify_one(
        b"A", "PGA", 1e-6 / levels[:, None] ** 3
    )
    return not np.allclose(poes[:, 0], 1e-6 / (soil_levels / 2) ** 3, rtol=0.005, atol=0)
