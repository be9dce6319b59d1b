"""The fixed site and source parameters of a table over magnitude and distance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from seismocombo.candidates import import_hazardlib
from seismocombo.candidates.candidate import decode_geology
from seismocombo.candidates.probing.capabilities import STANDARD_PERIODS
from seismocombo.core.arrays import Floats
from seismocombo.core.basin import UNKNOWN_DEPTH
from seismocombo.core.columns import (
    CANDIDATE_COLUMNS,
    COLUMNS,
    DEFAULT_REGION,
    DISTANCES,
    FLAGS,
    PREDICTORS,
    RUPTURE_DISTANCES,
)
from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.imts import format_spectral_imt, get_imt_type, select_imts
from seismocombo.core.tectonics import DEFAULT_SOURCES, Setting, parse_setting
from seismocombo.exporting.stations import check_station, get_station_vs30
from seismocombo.model.conversions.damping import has_damping_ratio
from seismocombo.model.equation import Equation
from seismocombo.model.scenarios import extract_arrays
from seismocombo.model.variant import Variant
from seismocombo.records import complete_scenarios
from seismocombo.records.derivation.geometry import estimate_dip
from seismocombo.records.quality.value_checks import check_extra_predictors

# In km, beyond any usual integration distance: past its last distance a GMPETable gives no ground motion.
MAX_TABLE_DISTANCE = 2000.0
_DISTANCE_OFFSET = 5.0
# The periods at which published models have coefficients, so that their spectra bend, and that jobs request.
_PERIODS = (
    *STANDARD_PERIODS,
    0.06,
    0.08,
    0.09,
    0.12,
    0.17,
    0.35,
    0.45,
    0.6,
    0.7,
    0.8,
    0.9,
    1.2,
    1.7,
    3.5,
    6,
    8,
    9,
)
_ROCK_VS30 = 760.0
# A model whose range ends by this magnitude uses its records' depths, and not the crust's default depth.
_MAX_INDUCED_MAGNITUDE = 6.0
_AREA_RELATIONS = {"crust": "WC1994", "interface": "StrasserInterface", "slab": "StrasserIntraslab"}
# The range of each value that can be stated. The last three shape ruptures, as in an OpenQuake area source.
_STATED_RANGES = {
    **{
        name: (COLUMNS[name].low, COLUMNS[name].high)
        for name in CANDIDATE_COLUMNS
        if name not in ("mag", *RUPTURE_DISTANCES)
    },
    "dip": (1.0, 90.0),
    "hypo_depth": (0.5, 500.0),
    "aspect_ratio": (0.1, 100.0),
    "upper_depth": (0.0, 500.0),
    "lower_depth": (1.0, 1000.0),
}


def _validate_stated_values(stated: Mapping[str, Any]) -> Mapping[str, float]:
    """Check the names and ranges of `stated`, and return it with any geology converted to its code."""
    values = dict(stated)
    if "geology" in values:
        era = pd.DataFrame({"geology": [values["geology"]]})
        check_extra_predictors(era, ["geology"], "The stated case")
        values["geology"] = extract_arrays(era, ["geology"])["geology"][0]
    for name, value in values.items():
        if name not in _STATED_RANGES:
            raise InputError(
                "A table cannot be stated for {name}.{suggestion} State any of {choices}.",
                code="unknown_stated_name",
                name=name,
                suggestion=suggest_names(name, _STATED_RANGES),
                choices=", ".join(_STATED_RANGES),
            )
        low, high = _STATED_RANGES[name]
        if not low <= value <= high:
            raise InputError(
                "The stated {name} is {value:g}. Give a value from {low:g} to {high:g}.",
                code="stated_value_out_of_range",
                name=name,
                value=value,
                low=low,
                high=high,
            )
    return values


@dataclass(frozen=True)
class TableCase:
    """An equation with every predictor but magnitude and one `distance` fixed, by `stated` or by default.

    `omitted_imts` are fitted measures that the format cannot hold.
    """

    equation: Equation
    distance: str
    stated: Mapping[str, float]
    variant: Variant
    omitted_imts: tuple[str, ...] = ()

    @classmethod
    def from_stated(
        cls, equation: Equation, distance: str | None, stated: Mapping[str, float], variant: Variant
    ) -> Self:
        """Validate `stated` and create the case.

        Without `distance`, use the distance metric for which the median depends least on the source's depth.
        """
        if distance not in (None, *DISTANCES):
            raise InputError(
                "{distance!r} is not a distance. Choose from {choices}.",
                code="unknown_distance",
                distance=distance,
                choices=", ".join(DISTANCES),
            )
        metrics = [distance] if distance else [name for name in DISTANCES if name in equation.requires]
        cases = [cls(equation, name, _validate_stated_values(stated), variant) for name in metrics]
        values = cases[0].values
        if unstated := sorted(equation.requires.difference(PREDICTORS, FLAGS, values)):
            raise InputError(
                "The model needs {column}, of which a table holds one value. State it with "
                "--state {column}=VALUE (stated= in Python).",
                code="unstated_predictor",
                column=unstated[0],
            )
        check_station(equation, variant.station, values["vs30"])
        if variant.amplification and stated.keys() & variant.amplification.reference_site:
            raise InputError(
                "The amplification replaces Vs30 and the basin depths. Do not state them.",
                code="stated_site_with_amplification",
            )
        if not values["upper_depth"] < values["hypo_depth"] < values["lower_depth"]:
            raise InputError(
                "The stated depths are out of order ({case}). Put hypo_depth between upper_depth and "
                "lower_depth.",
                code="stated_depths_out_of_order",
                case=str(cases[0]),
            )
        return min(cases, key=cls._compute_depth_sensitivity)

    @property
    def station(self) -> str | None:
        return self.variant.station

    @property
    def setting(self) -> Setting:
        return parse_setting(self.equation.tectonic_region)

    @property
    def values(self) -> dict[str, float]:
        """The value of each fixed parameter: stated, the station's, or the tectonic setting's default."""
        vs30 = _ROCK_VS30 if self.station is None else get_station_vs30(self.equation, self.station)
        if self.variant.amplification:
            vs30 = self.variant.amplification.reference_vs30
        values = {"vs30": vs30, **DEFAULT_SOURCES[self.setting], **self.stated}
        if "hypo_depth" not in self.stated and self.equation.magnitude_range[1] <= _MAX_INDUCED_MAGNITUDE:
            values["hypo_depth"] = round(max(sum(self.equation.support.get_range("hypo_depth")) / 2, 0.5), 1)
        if self.station is not None:
            station_values = self.equation.stations.get_site_parameters(self.station)
            values = (
                {name: value for name, value in values.items() if name not in station_values}
                | {name: value for name, value in station_values.items() if value != UNKNOWN_DEPTH}
                | {"vs30": values["vs30"]}
            )
        values.setdefault("dip", float(estimate_dip(np.array(values["rake"]))))
        if "region" in self.equation.requires:
            values.setdefault("region", DEFAULT_REGION)
        defaults = {
            "aspect_ratio": 1.5,
            "upper_depth": 0.0,
            "lower_depth": max(20.0, 2 * values["hypo_depth"]),
        }
        return values | {name: value for name, value in defaults.items() if name not in values}

    def with_values(self, **values: float) -> Self:
        return replace(self, stated={**self.stated, **values})

    def without_optional_imts(self) -> Self:
        """Return the case for OpenQuake's GMPETable, which reads only PGA, PGV and SA."""
        omitted_imts = tuple(imt for imt in self.equation.imts if get_imt_type(imt).is_optional)
        if omitted_imts == self.equation.imts:
            raise InputError(
                "OpenQuake's tables cannot hold {imts}. Export with --to openquake or --to csv.",
                code="imts_not_tabulated",
                imts=", ".join(omitted_imts),
            )
        return replace(self, omitted_imts=omitted_imts)

    def list_imts(self) -> tuple[str, ...]:
        """Return the fitted imts and the usual periods between them, since a spectrum is not linear there."""
        intermediate_imts = filter(self.equation.has_imt, map(format_spectral_imt, _PERIODS))
        return self._filter_covered(select_imts([*self.equation.imts, *intermediate_imts]))

    @property
    def fitted_imts(self) -> tuple[str, ...]:
        return self._filter_covered(self.equation.imts)

    def _filter_covered(self, imts: tuple[str, ...]) -> tuple[str, ...]:
        """Return the `imts` that the amplification and the damping cover, or all if they cover none."""
        imts = tuple(imt for imt in imts if imt not in self.omitted_imts)
        if self.variant.conversion.changes_damping:
            imts = tuple(filter(has_damping_ratio, imts)) or imts
        amplification = self.variant.amplification
        return (tuple(filter(amplification.has_imt, imts)) or imts) if amplification else imts

    def build_magnitudes(self, step: float) -> Floats:
        """Return magnitudes about `step` apart that span the equation's range."""
        low, high = self.equation.magnitude_range
        return np.linspace(low, high, round((high - low) / step) + 1).round(3)

    def build_scenarios(self, magnitudes: ArrayLike, distances: ArrayLike) -> pd.DataFrame:
        """Return the required predictors for all `magnitudes` and `distances` (km); distance is fastest."""
        mag, distance = (axis.ravel() for axis in np.meshgrid(magnitudes, distances, indexing="ij"))
        fixed_predictors = {
            name: value for name, value in self.values.items() if name in (*PREDICTORS, *FLAGS)
        }
        table = pd.DataFrame(
            {"mag": mag, self.distance: distance, **fixed_predictors, **self._compute_rupture_geometry(mag)}
        )
        if self.distance in ("rrup", "rhypo"):
            # A table starts at distance zero, so the source's depth is limited to the distance.
            for depth in ("ztor", "hypo_depth") if self.distance == "rhypo" else ("ztor",):
                table[depth] = np.minimum(table[depth], distance)
        required = self.equation.requires | {self.distance}
        extra_columns = {
            name: np.full(len(table), self.values[name]) for name in required.difference(PREDICTORS, FLAGS)
        }
        derivable = required.difference(extra_columns)
        complete = complete_scenarios(table, derivable, self.equation.tectonic_region)
        columns = {**extract_arrays(complete, derivable), **extra_columns}
        names = dict.fromkeys(["mag", self.distance, *CANDIDATE_COLUMNS])
        return pd.DataFrame({name: columns[name] for name in names if name in required})

    def evaluate(self, scenarios: pd.DataFrame, imts: Sequence[str]) -> dict[str, Floats]:
        """Return the outputs, each (imt, scenario), of the case's variant for `scenarios` and `imts`."""
        columns = {name: scenarios[name].to_numpy() for name in self.equation.requires}
        return self.variant.evaluate(self.equation, columns, imts)

    def _compute_rupture_geometry(self, mag: Floats) -> dict[str, Floats | float]:
        """Return the width and Ztor in km at each `mag`, computed as the engine does.

        The rupture has the median area for the tectonic setting, and is centred on the hypocentre. It is then
        shifted and narrowed to fit between the seismogenic depths.
        """
        values = self.values
        area = (
            import_hazardlib()
            .valid.mag_scale_rel(_AREA_RELATIONS[self.setting])
            .get_median_area(mag, values["rake"])
        )
        sin_dip, top, bottom = np.sin(np.radians(values["dip"])), values["upper_depth"], values["lower_depth"]
        width = values.get(
            "width", np.minimum(np.sqrt(area / values["aspect_ratio"]), (bottom - top) / sin_dip)
        )
        height = width * sin_dip
        ztor = np.maximum(np.minimum(values["hypo_depth"] - height / 2, bottom - height), top)
        return {"width": width, "ztor": values.get("ztor", ztor)}

    def _compute_depth_sensitivity(self) -> float:
        """Return the mean squared change of ln median between half and 1.5 times the hypocentral depth."""
        depth = self.values["hypo_depth"]
        shallow, deep = (
            case.evaluate(
                case.build_scenarios([5.5, 6.5, 7.5], depth * np.array([0.5, 1, 2, 4])), self.fitted_imts
            )
            for case in (self.with_values(hypo_depth=depth / 2), self.with_values(hypo_depth=depth * 1.5))
        )
        return float(np.mean((shallow["ln_median"] - deep["ln_median"]) ** 2))

    def __str__(self) -> str:
        return ", ".join(
            f"{name} = {decode_geology(value) if name == 'geology' else format(value, 'g')}"
            for name, value in self.values.items()
        )


def build_distances(count: int) -> Floats:
    """Return `count` distances R from 0 to `MAX_TABLE_DISTANCE` km, evenly spaced in ln(R + 5)."""
    distances: Floats = (
        np.geomspace(_DISTANCE_OFFSET, MAX_TABLE_DISTANCE + _DISTANCE_OFFSET, count) - _DISTANCE_OFFSET
    )
    return np.abs(distances.round(2))
