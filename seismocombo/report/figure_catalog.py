"""The figures of `seismocombo plot` by name, with the inputs that each requires."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from seismocombo import plot
from seismocombo.candidates import Pool
from seismocombo.core.columns import COORDINATES, DISTANCES
from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.history import HistoryEvent
from seismocombo.model.composite import Composite
from seismocombo.model.conversions.conversion import Conversion
from seismocombo.model.scenarios import build_scenario_table
from seismocombo.plot.plot_data import PlotData
from seismocombo.report.assessment_tables import AssessmentTables
from seismocombo.screening.fitted_records import exclude_fitted_earthquakes

# The figures that show predicted motion. The others describe the fit, or a finished hazard calculation.
_CONVERTIBLE_FIGURES = (
    "attenuation",
    "magnitude-scaling",
    "vs30-scaling",
    "spectra",
    "trellis",
    "sigma",
    "site-spectra",
)
_REQUIREMENT_HINTS = {
    "model": "a model.json, or candidates given with -c",
    "composite": "a model.json",
    "terms": "a model.json that was built from records with coordinates",
    "nonergodic_hazard": "--hazard with the hazard_spectra.csv of `hazard --nonergodic`",
    "periods": "a model with spectral accelerations",
    "validation": "a model.json that was validated when it was built",
    "records": "--records",
    "unfitted": "--records with earthquakes that no candidate was fitted to, or --include-fitted",
    "location": "--set for each of hypo_lon, hypo_lat, lon and lat, since a candidate has non-ergodic terms",
    "hazard_curves": "--hazard with a table of hazard curves",
    "hazard_spectra": "--hazard with a table of uniform hazard spectra",
}


@dataclass(frozen=True, eq=False)
class FigureCatalog:
    """The inputs of `seismocombo plot`, and the figures that they allow.

    Only a trellis uses more than the first of `imts` and `mags`. `site` is (lon, lat) in a `hazard` table.
    """

    model: Composite | Pool | None = None
    records: pd.DataFrame | None = None
    hazard: pd.DataFrame | None = None
    imts: Sequence[str] = ()
    mags: Sequence[float] = ()
    scenario: Mapping[str, float] = field(default_factory=dict)
    distance: str = "rjb"
    adjust: bool = True
    site: tuple[float, float] | None = None
    nonergodic: bool = False
    include_fitted: bool = False
    conversion: Conversion = field(default_factory=Conversion)

    def __post_init__(self) -> None:
        # Rejects a key that is not a predictor, which a plot function could take for one of its options.
        build_scenario_table(None, {"mag": 0.0, **self.scenario})

    @cached_property
    def _met_requirements(self) -> set[str]:
        """The keys of `_REQUIREMENT_HINTS` that the inputs satisfy."""
        composite = self.model if isinstance(self.model, Composite) else None
        is_met = {
            "model": self.model is not None,
            "composite": composite is not None,
            "periods": self.model is not None and bool(PlotData.from_model(self.model).spectral_imts),
            "validation": composite is not None and not composite.validation.empty,
            "terms": composite is not None and composite.equation.has_nonergodic_terms,
            "nonergodic_hazard": self.hazard is not None
            and "period" in self.hazard
            and "nonergodic" in set(self.hazard["tree"]),
            "records": self.records is not None,
            "unfitted": self._unfitted_records is None or len(self._unfitted_records) > 0,
            "location": self.model is None
            or not PlotData.from_model(self.model).needs_location
            or set(COORDINATES) <= set(self.scenario),
            "hazard_curves": self.hazard is not None and "period" not in self.hazard,
            "hazard_spectra": self.hazard is not None and "period" in self.hazard,
        }
        return {requirement for requirement, value in is_met.items() if value}

    @cached_property
    def _unfitted_records(self) -> pd.DataFrame | None:
        """`records` without the earthquakes that composites in a pool were fitted to; None with no pool."""
        if self.records is None or not isinstance(self.model, tuple):
            return None
        return exclude_fitted_earthquakes(self.records, self.model, include_fitted=self.include_fitted)

    @property
    def fitted_history(self) -> list[HistoryEvent]:
        """The events that say which earthquakes of `records` the composites in a pool were fitted to."""
        if self.records is None or self._unfitted_records is None:
            return []
        return list(self._unfitted_records.attrs["history"][len(self.records.attrs["history"]) :])

    @property
    def available_figures(self) -> list[str]:
        """The names of the figures that can be drawn. `nonergodic` replaces a model's figures by its maps."""
        if self.nonergodic and isinstance(self.model, Composite):
            self.resolve_figure_name("site-map")
        return [
            name
            for name, (requirements, _) in FIGURES.items()
            if self._met_requirements.issuperset(requirements)
            and self._matches_mode(name)
            and self._can_convert(name)
        ]

    def _can_convert(self, name: str) -> bool:
        return name in _CONVERTIBLE_FIGURES or not self.conversion.is_requested

    def _matches_mode(self, name: str) -> bool:
        """Return whether figure `name` is drawn from a hazard table, or else agrees with `nonergodic`."""
        requirements = FIGURES[name][0]
        return ("terms" in requirements) == self.nonergodic or any(
            "hazard" in requirement for requirement in requirements
        )

    def resolve_figure_name(self, name: str) -> str:
        """Return the standard spelling of the figure `name`, and check that the inputs allow it."""
        standard_name = name.strip().lower().replace("_", "-")
        standard_name = "site-spectra" if self.nonergodic and standard_name == "spectra" else standard_name
        if standard_name not in FIGURES:
            hint = suggest_names(standard_name, FIGURES) or f" Choose from {', '.join(FIGURES)}."
            raise InputError(
                "There is no figure called {name}.{hint}", code="unknown_figure", name=name, hint=hint
            )
        if hints := [
            _REQUIREMENT_HINTS[requirement]
            for requirement in FIGURES[standard_name][0]
            if requirement not in self._met_requirements
        ]:
            raise InputError(
                "The {figure} figure needs {inputs}.",
                code="missing_figure_input",
                figure=standard_name,
                inputs=" and ".join(hints),
            )
        if self.nonergodic and not self._matches_mode(standard_name):
            raise InputError(
                "The {figure} figure is of the ergodic model. Leave out --nonergodic.",
                code="ergodic_figure",
                figure=standard_name,
            )
        if not self._can_convert(standard_name):
            raise InputError(
                "The {figure} figure has no other component or damping. Omit those options, or choose from "
                "{choices}.",
                code="unconvertible_figure",
                figure=standard_name,
                choices=", ".join(_CONVERTIBLE_FIGURES),
            )
        return standard_name

    def draw(self, name: str) -> Any:
        """Draw the figure `name`, a result of `resolve_figure_name`, without pyplot."""
        with plot.off_screen():
            return FIGURES[name][1](self)

    @property
    def required_model(self) -> Composite | Pool:
        """The model, for a figure that requires one."""
        assert self.model is not None
        return self.model

    @property
    def imt(self) -> str | None:
        return self.imts[0] if self.imts else None

    @cached_property
    def assessment(self) -> AssessmentTables:
        return AssessmentTables(
            self.required_model,
            self.records,
            (PlotData.from_model(self.required_model).resolve_imt(self.imt),),
            include_fitted=self.include_fitted,
        )

    def get_scenario(self, *axis_predictors: str) -> dict[str, Any]:
        """Return the scenario and any conversion as keyword arguments, without the `axis_predictors`."""
        conversion = asdict(self.conversion) if self.conversion.is_requested else {}
        scenario = {**({"mag": self.mags[0]} if self.mags else {}), **self.scenario, **conversion}
        return {name: value for name, value in scenario.items() if name not in axis_predictors}

    def draw_curves(self, function: Callable[..., Any], *axis_predictors: str, **options: Any) -> Any:
        """Call the plot `function` with the inputs and `options`, leaving `axis_predictors` unfixed."""
        return function(
            self.model,
            self.records,
            imt=self.imt,
            adjust=self.adjust,
            **options,
            **self.get_scenario(*axis_predictors),
        )

    def draw_trellis(self) -> Any:
        """Draw a trellis of all `imts` and `mags`."""
        grid: dict[str, Any] = {
            "imts": self.imts or None,
            "mags": self.mags or None,
            "distance": self.distance,
        }
        return plot.trellis(
            self.required_model,
            self.records,
            adjust=self.adjust,
            **grid,
            **self.get_scenario("mag", *DISTANCES),
        )

    def select_site_rows(self) -> pd.DataFrame:
        """Select the rows of the hazard table at its only site, or at the one nearest `site`."""
        assert self.hazard is not None
        sites = self.hazard.reindex(columns=["lon", "lat"])
        if len(sites.drop_duplicates()) <= 1:
            return self.hazard
        if self.site is None:
            raise InputError(
                "The hazard table holds several sites. Choose one with --site LON LAT.", code="multiple_sites"
            )
        lon, lat = self.site
        distances = np.hypot((sites["lon"] - lon) * np.cos(np.radians(lat)), sites["lat"] - lat)
        return self.hazard[sites.eq(sites.loc[distances.idxmin()]).all(axis=1)]


_NEEDS_MODEL, _NEEDS_COMPOSITE, _NEEDS_RECORDS, _NEEDS_TERMS = (
    ("model", "location"),
    ("composite",),
    ("model", "records", "unfitted"),
    ("terms",),
)

# For each name: the keys of `_REQUIREMENT_HINTS` that the figure requires, and the function that draws it.
FIGURES: dict[str, tuple[tuple[str, ...], Callable[[FigureCatalog], Any]]] = {
    "attenuation": (_NEEDS_MODEL, lambda c: c.draw_curves(plot.attenuation, *DISTANCES, distance=c.distance)),
    "magnitude-scaling": (_NEEDS_MODEL, lambda c: c.draw_curves(plot.magnitude_scaling, "mag")),
    "vs30-scaling": (_NEEDS_MODEL, lambda c: c.draw_curves(plot.vs30_scaling, "vs30")),
    "spectra": (
        ("model", "periods", "location"),
        lambda c: plot.spectra(c.required_model, c.records, **c.get_scenario()),
    ),
    "trellis": (_NEEDS_MODEL, FigureCatalog.draw_trellis),
    "sigma": (_NEEDS_MODEL, lambda c: plot.sigma(c.required_model, imt=c.imt, **c.get_scenario())),
    "model-space": (
        _NEEDS_MODEL,
        lambda c: plot.model_space(c.required_model, imt=c.imt, **c.get_scenario(*DISTANCES)),
    ),
    "coverage": (("records",), lambda c: plot.coverage(c.records, imt=c.imt)),
    "ranking": (_NEEDS_RECORDS, lambda c: plot.ranking(c.assessment.ranking)),
    "localised-error": (_NEEDS_RECORDS, lambda c: plot.localised_error(c.assessment.localised_errors)),
    "residuals": (_NEEDS_RECORDS, lambda c: plot.residuals(c.assessment.residuals)),
    "uncertainty-map": (
        _NEEDS_COMPOSITE,
        lambda c: plot.uncertainty_map(c.required_model, imt=c.imt, **c.get_scenario(*DISTANCES)),
    ),
    "pool-ratio": (
        _NEEDS_COMPOSITE,
        lambda c: plot.pool_ratio(c.required_model, imt=c.imt, **c.get_scenario(*DISTANCES)),
    ),
    "components": (
        _NEEDS_COMPOSITE,
        lambda c: plot.components(c.required_model, imt=c.imt, **c.get_scenario(*DISTANCES)),
    ),
    "memberships": (_NEEDS_COMPOSITE, lambda c: plot.memberships(c.required_model, imt=c.imt)),
    "regimes": (_NEEDS_COMPOSITE, lambda c: plot.regimes(c.required_model)),
    "local-models": (_NEEDS_COMPOSITE, lambda c: c.draw_curves(plot.local_models, *DISTANCES)),
    "weights": (_NEEDS_COMPOSITE, lambda c: plot.weights(c.required_model, imt=c.imt)),
    "held-out": (("validation",), lambda c: plot.held_out(c.required_model, imt=c.imt or "all")),
    "held-out-by-measure": (("validation",), lambda c: plot.held_out_by_measure(c.required_model)),
    "site-map": (
        _NEEDS_TERMS,
        lambda c: plot.term_map(c.required_model, "site", imt=c.imt, **c.get_scenario()),
    ),
    "source-map": (
        _NEEDS_TERMS,
        lambda c: plot.term_map(c.required_model, "source", imt=c.imt, **c.get_scenario()),
    ),
    "path-map": (
        _NEEDS_TERMS,
        lambda c: plot.term_map(c.required_model, "path", imt=c.imt, **c.get_scenario()),
    ),
    "network-map": (_NEEDS_TERMS, lambda c: plot.network_map(c.required_model, imt=c.imt)),
    "sigma-mu-map": (
        _NEEDS_TERMS,
        lambda c: plot.sigma_mu_map(c.required_model, imt=c.imt, **c.get_scenario()),
    ),
    "hazard-change-map": (
        _NEEDS_TERMS,
        lambda c: plot.hazard_change_map(c.required_model, imt=c.imt, **c.get_scenario()),
    ),
    "site-spectra": (("terms", "periods"), lambda c: plot.site_spectra(c.required_model, **c.get_scenario())),
    "hazard-curves": (("hazard_curves",), lambda c: plot.hazard_curves(c.select_site_rows(), imt=c.imt)),
    "hazard-spectra": (("hazard_spectra",), lambda c: plot.hazard_spectra(c.select_site_rows())),
    "hazard-ratio-map": (("nonergodic_hazard",), lambda c: plot.hazard_ratio_map(c.hazard, imt=c.imt)),
}
