"""A relation of your own. Copy this file, change it, and name it as a candidate:

    seismocombo build ridgecrest -c active-crust -c example_relation.py -o socal

The coefficients are fictitious and only illustrate the form. Do not use them for hazard.
"""

import numpy as np

import seismocombo as sc

# constant, magnitude, spreading, anelastic decay, site, tau, phi
COEFFICIENTS = {
    "PGA": (1.30, 0.95, -1.15, -0.004, -0.45, 0.38, 0.55),
    "SA(0.2)": (2.05, 1.00, -1.10, -0.004, -0.55, 0.38, 0.60),
    "SA(1.0)": (0.30, 1.55, -1.05, -0.001, -0.90, 0.40, 0.62),
}


@sc.gmpe(imts=COEFFICIENTS, component="RotD50", magnitude_range=(4.0, 7.0), distance_range=(0, 200))
def example(imt, mag, rjb, vs30):
    """Return the natural log of the median in g, tau and phi. The parameter names declare the predictors."""
    constant, scaling, spreading, decay, site, tau, phi = COEFFICIENTS[imt]
    distance = np.hypot(rjb, 6.0)
    source = constant + scaling * (mag - 6) - 0.2 * (mag - 6) ** 2
    return source + spreading * np.log(distance) + decay * distance + site * np.log(vs30 / 760), tau, phi
