"""The registry of columns, under OpenQuake's names. Every list of columns is a view of it."""

from dataclasses import dataclass
from math import inf
from typing import Literal

Role = Literal["id", "rupture", "site", "distance"]
# Predictors and flags can be derived. An extra or a coordinate cannot, and few candidates ask for one.
Kind = Literal["predictor", "flag", "extra", "coordinate", "time", "text"]


@dataclass(frozen=True)
class Column:
    """One column. `role` is OpenQuake's kind of parameter; a value outside `low`..`high` is invalid."""

    label: str
    role: Role
    unit: str = ""
    low: float = -inf
    high: float = inf
    kind: Kind = "predictor"


_MAX_DISTANCE = 20040.0  # km: half the Earth's circumference
# ESHM20's units. In arrays of scenarios, and so in model files, `geology` is an index into this tuple.
GEOLOGY = (
    *("UNKNOWN", "PRECAMBRIAN", "PALEOZOIC", "JURASSIC-TRIASSIC", "CRETACEOUS", "CENOZOIC"),
    *("PLEISTOCENE", "HOLOCENE"),
)
# ESHM20's own default, for sites in none of its regions.
DEFAULT_REGION = 0
COLUMNS = {
    "event_id": Column("Earthquake", "id", kind="text"),
    "station_id": Column("Station", "id", kind="text"),
    "event_time": Column("Origin time", "rupture", "UTC", kind="time"),
    "mag": Column("Moment magnitude", "rupture", "", -5.0, 10.0),
    "rake": Column("Rake", "rupture", "degrees", -180.0, 180.0),
    "dip": Column("Dip", "rupture", "degrees", 0.0, 90.0),
    "hypo_depth": Column("Hypocentral depth", "rupture", "km", -10.0, 800.0),
    "ztor": Column("Depth to top of rupture", "rupture", "km", -10.0, 800.0),
    "width": Column("Rupture width", "rupture", "km", 0.0, 1000.0),
    "repi": Column("Epicentral distance", "distance", "km", 0.0, _MAX_DISTANCE),
    "rhypo": Column("Hypocentral distance", "distance", "km", 0.0, _MAX_DISTANCE),
    "rjb": Column("Joyner-Boore distance", "distance", "km", 0.0, _MAX_DISTANCE),
    "rrup": Column("Rupture distance", "distance", "km", 0.0, _MAX_DISTANCE),
    "rx": Column("Distance across strike", "distance", "km", -_MAX_DISTANCE, _MAX_DISTANCE),
    "ry0": Column("Distance along strike", "distance", "km", 0.0, _MAX_DISTANCE),
    "vs30": Column("Vs30", "site", "m/s", 30.0, 5000.0),
    "z1pt0": Column("Depth to Vs 1.0 km/s", "site", "m", 0.0, 10000.0),
    "z2pt5": Column("Depth to Vs 2.5 km/s", "site", "km", 0.0, 30.0),
    "vs30measured": Column("Vs30 was measured", "site", "", 0.0, 1.0, "flag"),
    "backarc": Column("Behind the volcanic arc", "site", "", 0.0, 1.0, "flag"),
    "region": Column("ESHM20 attenuation region", "site", "", 0.0, 5.0, "extra"),
    "xvf": Column("Distance to the volcanic front", "site", "km", -_MAX_DISTANCE, _MAX_DISTANCE, "extra"),
    "rvolc": Column("Path through volcanic zones", "distance", "km", 0.0, _MAX_DISTANCE, "extra"),
    "slope": Column("Topographic slope", "site", "m/m", 0.0, 5.0, "extra"),
    "geology": Column("Geological era", "site", "", 0.0, len(GEOLOGY) - 1.0, "extra"),
    "hypo_lon": Column("Epicentre's longitude", "rupture", "degrees", -360.0, 360.0, "coordinate"),
    "hypo_lat": Column("Epicentre's latitude", "rupture", "degrees", -90.0, 90.0, "coordinate"),
    "lon": Column("Site's longitude", "site", "degrees", -360.0, 360.0, "coordinate"),
    "lat": Column("Site's latitude", "site", "degrees", -90.0, 90.0, "coordinate"),
}


def select_columns_by_role(role: Role) -> tuple[str, ...]:
    return tuple(name for name, column in COLUMNS.items() if column.role == role)


def select_columns_by_kind(*kinds: Kind) -> tuple[str, ...]:
    return tuple(name for name, column in COLUMNS.items() if column.kind in kinds)


PREDICTORS = {name: COLUMNS[name] for name in select_columns_by_kind("predictor")}
FLAGS = select_columns_by_kind("flag")
COORDINATES = select_columns_by_kind("coordinate")
EXTRAS = select_columns_by_kind("extra")
CANDIDATE_COLUMNS = select_columns_by_kind("predictor", "flag", "extra", "coordinate")
IDENTIFIERS = select_columns_by_role("id")
# The distances that each suffice to derive the others, in order of preference.
DISTANCES = ("rrup", "rjb", "rhypo", "repi")
RUPTURE_DISTANCES = (*DISTANCES, "rx", "ry0")

# Values of the `component` column. `COMPONENTS` are the horizontal ones, which published ratios convert.
ROTD50, VERTICAL, VERTICAL_RATIO = "RotD50", "vertical", "V/H"
COMPONENTS = (ROTD50, "RotD100", "geometric_mean", "GMRotI50", "larger", "random")
VERTICAL_COMPONENTS = (VERTICAL, VERTICAL_RATIO)
ALL_COMPONENTS = (*COMPONENTS, *VERTICAL_COMPONENTS)
HORIZONTAL = "horizontal"
# Formats of the columns that a table keeps for each imt: RotD100 over RotD50, and the horizontal of a V/H.
ROTD100_RATIO_COLUMN, DENOMINATOR_COLUMN = "maximum_direction_factor[{}]", "denominator[{}]"


def get_motion(component: str | None) -> str:
    """Return "horizontal", "vertical" or "V/H" for `component`. Two motions are never converted or mixed."""
    return component if component in VERTICAL_COMPONENTS else HORIZONTAL
