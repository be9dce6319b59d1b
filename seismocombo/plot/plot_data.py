"""The input of a figure: a composite with its candidates, or candidates alone, and optional records."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from seismocombo.candidates import Pool, PoolValues, evaluate_pool
from seismocombo.candidates.probing.capabilities import STANDARD_PERIODS
from seismocombo.candidates.probing.scenarios import DEFAULT_SITE_COLUMNS
from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.columns import COORDINATES, DISTANCES, ROTD50, VERTICAL_COMPONENTS
from seismocombo.core.errors import InputError
from seismocombo.core.history import History, strip_history
from seismocombo.core.imts import (
    IMT_TYPES,
    PGA,
    format_spectral_imt,
    get_imt_type,
    get_period,
    normalize_imts,
    select_imts,
)
from seismocombo.core.tectonics import parse_region
from seismocombo.model.candidate_sources import CandidatesLike, load_candidates
from seismocombo.model.composite import Composite
from seismocombo.model.composite_candidate import find_composites
from seismocombo.model.conversions.conversion import Conversion
from seismocombo.model.conversions.damping import has_damping_ratio
from seismocombo.model.conversions.random_ratio import build_outputs
from seismocombo.model.scenarios import build_scenario_table, extract_arrays
from seismocombo.plot.design_scenarios import DesignScenarios
from seismocombo.records import RecordsLike, complete_scenarios, read_flatfile
from seismocombo.records.mapping.extra_predictors import fill_default_region
from seismocombo.records.quality.scenario_checks import check_distance_consistency
from seismocombo.records.quality.tectonic_region import select_region_records

# What a figure can show: a composite, or candidates alone.
ModelLike: TypeAlias = CandidatesLike

_PLOTTED_PREDICTORS = frozenset({"mag", "vs30", "rake", "hypo_depth", *DISTANCES})


@dataclass(frozen=True)
class Evaluation:
    """The candidates' outputs (imt, candidate, scenario), and any composite's (imt, scenario)."""

    scenarios: Scenarios
    candidates: PoolValues
    composite: dict[str, Floats] | None

    @property
    def central_ln_median(self) -> Floats:
        """The composite's ln median (imt, scenario), or else the candidates' mean."""
        if self.composite:
            return self.composite["ln_median"]
        return np.ma.masked_invalid(self.candidates.ln_median).mean(axis=1).filled(np.nan)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class PlotData:
    """A pool, the composite built from it if there is one, and the records to overlay.

    Attributes:
        pool: The candidates.
        composite: The composite, or None when only candidates are plotted.
        records: Records that have every predictor in `requires`.
        ln_medians: Precomputed ln medians (record, imt) of `records`, which save evaluating them again.
        conversion: The component and damping in which the curves are drawn.
    """

    pool: Pool
    composite: Composite | None
    records: pd.DataFrame | None = None
    ln_medians: pd.DataFrame | None = None
    conversion: Conversion = field(default_factory=Conversion)

    def with_conversion(self, component: str | None, damping: float | None) -> Self:
        """Return a copy whose curves are converted to a user's `component` and `damping`."""
        conversion = Conversion.from_options(component, damping)
        conversion.check_source(self.component)
        return replace(self, conversion=conversion)

    def format_title(self, scenario: Mapping[str, Any], without: Sequence[str] = ()) -> str:
        """Format `scenario` and `without` as `format_scenario` does, followed by any conversion."""
        label = f"\n{self.conversion.format_label(self.component)}" * self.conversion.is_requested
        return format_scenario(scenario, without) + label

    @classmethod
    def from_model(cls, model: ModelLike, records: RecordsLike | None = None) -> Self:
        """Create from `model` (a composite, or what `load_candidates` takes) and `records`.

        Records of another tectonic region, and those that lack a required predictor, are left out.
        """
        model_only = (
            cls(model.pool, model) if isinstance(model, Composite) else cls(load_candidates(model), None)
        )
        if records is None:
            return model_only
        table = read_flatfile(records)
        if model_only.composite and (region := parse_region(model_only.composite.equation.tectonic_region)):
            table = select_region_records(table, region, History(""))
        if "region" in model_only.requires:
            table = fill_default_region(table, History(""))
        has_value = table.reindex(columns=sorted(model_only.requires)).notna()
        if not has_value.all(axis=1).any():
            raise InputError(
                "The records lack {column}. Add it, or plot without records.",
                code="missing_predictor",
                column=has_value.sum().idxmin(),
            )
        return cls(model_only.pool, model_only.composite, table[has_value.all(axis=1)])

    @property
    def requires(self) -> frozenset[str]:
        if self.composite:
            return _PLOTTED_PREDICTORS | self.composite.equation.requires
        return _PLOTTED_PREDICTORS.union(*(candidate.requires for candidate in self.pool))

    @property
    def component(self) -> str:
        if self.composite:
            return self.composite.component
        if self.records is not None:
            return str(self.records["component"].iloc[0])
        return self.pool[0].component if self.pool[0].component in VERTICAL_COMPONENTS else ROTD50

    @property
    def _tectonic_region(self) -> str:
        regions = [candidate.tectonic_region for candidate in self.pool if candidate.tectonic_region]
        return max(regions, key=regions.count, default="").lower()

    @cached_property
    def design(self) -> DesignScenarios:
        return DesignScenarios.from_tectonic_region(
            self._tectonic_region, self.composite.equation if self.composite else None
        )

    def build_magnitude_distance_grid(self, max_distance: float) -> tuple[Floats, Floats]:
        """Build grids of magnitude and Rjb (magnitude, distance), with Rjb from 1 km to `max_distance`.

        The magnitudes span both the composite's records and the design range.
        """
        assert self.composite
        bounds = *self.composite.equation.support.get_range("mag"), *self.design.magnitude_range
        rjb, mag = np.meshgrid(np.geomspace(1.0, max_distance, 40), np.linspace(min(bounds), max(bounds), 46))
        return mag, rjb

    @property
    def spectral_imts(self) -> list[str]:
        """The spectral accelerations that can be plotted, by increasing period."""
        imts = self.composite.imts if self.composite else map(format_spectral_imt, STANDARD_PERIODS)
        return [imt for imt in select_imts(imts) if get_period(imt) and self._has_candidate_for(imt)]

    @property
    def dense_spectral_imts(self) -> list[str]:
        """`spectral_imts`, and the standard periods between them that a composite interpolates."""
        standard = map(format_spectral_imt, STANDARD_PERIODS)
        interpolated = filter(self.composite.equation.has_imt, standard) if self.composite else ()
        imts = select_imts([*self.spectral_imts, *interpolated])
        return [imt for imt in imts if has_damping_ratio(imt) or not self.conversion.changes_damping]

    @property
    def representative_imts(self) -> list[str]:
        """Up to three measures: PGA and the periods nearest 0.2 s and 1 s, or else one off the spectrum."""
        spectral = self.spectral_imts
        ln_periods = np.log([get_period(imt) or 1.0 for imt in spectral])
        nearest = [
            spectral[np.abs(ln_periods - np.log(period)).argmin()] for period in (0.2, 1.0) if spectral
        ]
        off_spectrum = [name for name, imt_type in IMT_TYPES.items() if not imt_type.is_on_spectrum]
        return list(dict.fromkeys([PGA.name] * self._has_imt(PGA.name) + nearest)) or [
            next(filter(self._has_imt, off_spectrum), off_spectrum[0])
        ]

    @property
    def optional_imts(self) -> list[str]:
        """The optional measures of the composite, such as CAV, which no period represents."""
        return [imt for imt in self.composite.imts if get_imt_type(imt).is_optional] if self.composite else []

    def _has_imt(self, imt: str) -> bool:
        return imt in self.composite.imts if self.composite else self._has_candidate_for(imt)

    def _has_candidate_for(self, imt: str) -> bool:
        return any(candidate.supports(imt) for candidate in self.pool)

    @property
    def default_scenario(self) -> dict[str, float]:
        """A scenario typical of the tectonic region, at the largest magnitude that is well recorded."""
        scenario = {"mag": self.design.mag, "vs30": 760.0, **self.design.source}
        if self.records is None:
            return scenario
        magnitudes = np.sort(self.records["mag"])
        return {**scenario, "mag": round(float(magnitudes[-min(30, 1 + len(magnitudes) // 4)]), 1)}

    def build_design_table(self, pairs: Iterable[tuple[float, float]] | None = None) -> pd.DataFrame:
        """Tabulate `default_scenario` at the (mag, rjb) `pairs`, by default those of the design scenarios."""
        table = pd.DataFrame(self.design.scenarios if pairs is None else pairs, columns=["mag", "rjb"])
        return table.assign(**{name: value for name, value in self.default_scenario.items() if name != "mag"})

    @property
    def median_vs30(self) -> float:
        """The median Vs30 of a composite's stations, or else of its range, to the nearest 10 m/s."""
        assert self.composite
        equation = self.composite.equation
        vs30 = equation.stations.vs30 if len(equation.stations.vs30) else equation.support.get_range("vs30")
        return round(float(np.exp(np.median(np.log(vs30)))), -1)

    def resolve_imt(self, imt: str | None) -> str:
        """Return the standard spelling of `imt`, or the first representative measure if it is None."""
        name = normalize_imts(imt)[0] if imt else self.representative_imts[0]
        if not self._has_candidate_for(name):
            raise InputError(
                "No candidate covers {imt}. Choose another measure.", code="imt_not_covered", imt=name
            )
        return name

    def resolve_scenario(self, predictors: Mapping[str, Any], *, at_distance: bool) -> dict[str, Any]:
        """Validate the scalar `predictors` that a figure holds fixed, and add defaults for the rest.

        `at_distance` is False for a figure whose x axis is distance, which then cannot be fixed.
        """
        if len(build_scenario_table(None, {"mag": 0.0, **predictors})) != 1 or any(
            map(np.ndim, predictors.values())
        ):
            raise InputError(
                "A figure takes one value of each predictor. For several, use plot.trellis.",
                code="scenario_not_scalar",
            )
        numbers = build_scenario_table(None, {"mag": 0.0, **predictors}).select_dtypes("number")
        check_distance_consistency(numbers, "The figure's scenario")
        distances = [name for name in DISTANCES if name in predictors]
        if distances and not at_distance:
            raise InputError(
                "The x axis of this figure is distance, so {predictor} cannot be fixed. Leave it out.",
                code="axis_predictor_fixed",
                predictor=distances[0],
            )
        default_distance = {"rjb": self.design.default_rjb} if at_distance and not distances else {}
        return {**self.default_scenario, **default_distance, **predictors}

    def build_scenarios(self, table: pd.DataFrame | None = None, **predictors: Any) -> Scenarios:
        """Build arrays of every required predictor from `table` and `predictors`, deriving those missing."""
        scenario_table = build_scenario_table(table, predictors)
        if self.needs_location and not set(COORDINATES) <= set(scenario_table):
            raise InputError(
                "A curve with non-ergodic terms is for one source and site. State {columns}, as "
                "--set lon=-117.5.",
                code="location_required",
                columns=", ".join(COORDINATES),
            )
        underivable = {
            name: np.full(len(scenario_table), value)
            for name, value in self.underivable_predictors.items()
            if name not in scenario_table
        }
        required = self.requires.difference(underivable)
        completed = complete_scenarios(scenario_table, required, self._tectonic_region, validate=False)
        return {**extract_arrays(strip_history(completed), required), **underivable}

    @property
    def needs_location(self) -> bool:
        """Whether a candidate is a composite with non-ergodic terms, for which no location is typical."""
        return any(relation.nonergodic for relation in find_composites(self.pool).values())

    @property
    def underivable_predictors(self) -> dict[str, float]:
        """Defaults of the required columns that cannot be derived; for a composite, from its records."""
        names = self.requires.intersection(DEFAULT_SITE_COLUMNS)
        if self.composite:
            return {name: self.composite.check_values[name][0] for name in names}
        return {name: DEFAULT_SITE_COLUMNS[name] for name in names}

    def evaluate(self, scenarios: Scenarios, imts: Sequence[str]) -> Evaluation:
        """Evaluate the candidates and any composite at `scenarios` and `imts`, with the conversion."""
        evaluation = self.evaluate_unconverted(scenarios, imts)
        if not self.conversion.is_requested:
            return evaluation
        rotd100_ratios = self.composite.equation.rotd100_ratios if self.composite else {}

        def convert(outputs: dict[str, Floats]) -> dict[str, Floats]:
            return self.conversion.apply(outputs, scenarios, imts, self.component, rotd100_ratios)

        # The candidate axis comes first, so that the ratios (imt, scenario) broadcast.
        names = ("ln_median", "sigma", "tau", "phi")
        converted = convert(
            build_outputs(*(getattr(evaluation.candidates, name).swapaxes(0, 1) for name in names))
        )
        candidates = PoolValues(*(converted[name].swapaxes(0, 1) for name in names))
        return Evaluation(scenarios, candidates, evaluation.composite and convert(evaluation.composite))

    def evaluate_unconverted(self, scenarios: Scenarios, imts: Sequence[str]) -> Evaluation:
        """Evaluate at `scenarios` and `imts` in the component and damping of the records."""
        values = evaluate_pool(self.pool, scenarios, imts, self.component)
        if not self.composite:
            return Evaluation(scenarios, values, None)
        equation = self.composite.equation
        # The whole spectrum includes the neighbours of every interpolated period, so `values` suffices.
        if set(imts) <= set(equation.imts) or set(imts) >= set(self.spectral_imts) > set():
            return Evaluation(scenarios, values, equation.evaluate_from_pool_values(scenarios, imts, values))
        return Evaluation(scenarios, values, equation.evaluate(scenarios, imts))


def format_scenario(scenario: Mapping[str, Any], without: Sequence[str] = ()) -> str:
    """Format `scenario` for a title, omitting the predictors in `without`."""
    templates = {
        "mag": "M {:g}",
        "rrup": "Rrup {:g} km",
        "rjb": "Rjb {:g} km",
        "rhypo": "Rhypo {:g} km",
        "repi": "Repi {:g} km",
        "vs30": "Vs30 {:g} m/s",
        "rake": "rake {:g}°",
        "hypo_depth": "depth {:g} km",
    }
    templates |= {name: name + " {}" for name in scenario if name not in templates}
    return ", ".join(
        template.format(float(scenario[name]) if "{:g}" in template else scenario[name])
        for name, template in templates.items()
        if name in scenario and name not in without
    )


def require_composite(model: ModelLike, figure: str) -> Composite:
    """Return `model` if it is a composite, and otherwise raise an error that names `figure`."""
    if not isinstance(model, Composite):
        raise InputError(
            "The {figure} figure needs a composite. Fit one with sc.combine, or load one.",
            code="composite_required",
            figure=figure,
        )
    return model
