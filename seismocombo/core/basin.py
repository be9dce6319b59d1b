"""Basin depths estimated from Vs30, by relations for California."""

import numpy as np

from seismocombo.core.arrays import Floats


def estimate_z1pt0(vs30: Floats) -> Floats:
    """Estimate Z1.0 (m) from `vs30` (m/s): Chiou and Youngs (2014), Earthquake Spectra 30(3)."""
    return np.exp(-7.15 / 4 * np.log((vs30**4 + 571.0**4) / (1360.0**4 + 571.0**4)))


def estimate_z2pt5(vs30: Floats) -> Floats:
    """Estimate Z2.5 (km) from `vs30` (m/s): Campbell and Bozorgnia (2014), Earthquake Spectra 30(3)."""
    return np.exp(7.089 - 1.144 * np.log(vs30))


BASIN_DEPTH_ESTIMATORS = {"z1pt0": estimate_z1pt0, "z2pt5": estimate_z2pt5}
# OpenQuake's sentinel for a depth that each GMPE is to estimate by its own regional relation.
UNKNOWN_DEPTH = -999.0
