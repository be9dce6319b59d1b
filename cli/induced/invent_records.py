"""Print INVENTED records of a geothermal field that does not exist: an example, not for design."""

import sys

import numpy as np
import pandas as pd

EARTHQUAKES, STATIONS = 60, 12
LON, LAT, KM_PER_DEGREE = 20.0, -40.0, 111.2
# ln Y = a + b M + c M^2 + d ln Rhypo + e ln(Vs30 / 760), in g and cm/s.
TRUTH = {
    "PGA": (-11.1, 3.75, -0.25, -1.6, -0.5),
    "PGV": (-8.3, 3.6, -0.2, -1.5, -0.7),
    "SA(0.3)": (-13.3, 4.0, -0.21, -1.3, -0.8),
}
TAU, PHI_S2S, PHI_SS = 0.35, 0.35, 0.45

rng = np.random.default_rng(0)
event, station = np.divmod(np.arange(EARTHQUAKES * STATIONS), STATIONS)
# Locations are km east and north of the well, as complex numbers.
epicentre = (rng.normal(0, 0.7, EARTHQUAKES) + 1j * rng.normal(0, 0.7, EARTHQUAKES))[event]
site = (np.geomspace(0.7, 20, STATIONS) * np.exp(2j * np.pi * rng.random(STATIONS)))[station]
east_km_per_degree = KM_PER_DEGREE * np.cos(np.radians(LAT))
mag = np.linspace(0.0, 2.7, EARTHQUAKES).round(1)[event]
depth, vs30 = rng.uniform(2.5, 3.5, EARTHQUAKES)[event], rng.uniform(300, 800, STATIONS).round()[station]
rhypo = np.hypot(np.abs(site - epicentre), depth)
records = pd.DataFrame(
    {
        "event_id": [f"invented-{number:02d}" for number in event],
        "station_id": [f"S{number:02d}" for number in station],
        "mag": mag,
        "hypo_lon": LON + epicentre.real / east_km_per_degree,
        "hypo_lat": LAT + epicentre.imag / KM_PER_DEGREE,
        "hypo_depth": depth,
        "lon": LON + site.real / east_km_per_degree,
        "lat": LAT + site.imag / KM_PER_DEGREE,
        "rhypo": rhypo,
        "vs30": vs30,
    }
)


def draw_residuals() -> np.ndarray:
    terms = rng.normal(0, TAU, EARTHQUAKES)[event] + rng.normal(0, PHI_S2S, STATIONS)[station]
    return terms + rng.normal(0, PHI_SS, len(event))


common = draw_residuals()
for imt, coefficients in TRUTH.items():
    median = np.dot(coefficients, [np.ones(len(mag)), mag, mag**2, np.log(rhypo), np.log(vs30 / 760)])
    records[imt] = np.exp(median + 0.8 * common + 0.6 * draw_residuals())
records.to_csv(sys.stdout, index=False, float_format="%.7g")
