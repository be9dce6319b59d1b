"""The options that shape a logic tree. They are validated here, before the engine is imported."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from seismocombo.core.errors import InputError
from seismocombo.exporting.logic_trees.nrml import rename_by_content
from seismocombo.exporting.stations import check_station, has_station_term, resolve_station_id
from seismocombo.model.amplification import Amplification
from seismocombo.model.average_sa import AverageSAConfig
from seismocombo.model.branches import Branch, build_branches
from seismocombo.model.conversions.conversion import Conversion
from seismocombo.model.conversions.vertical import attach_vertical_ratio
from seismocombo.model.equation import NO_NONERGODIC_TERMS, Equation
from seismocombo.model.terms.nonergodic.posterior import NonErgodicTerms
from seismocombo.model.variant import Variant

if TYPE_CHECKING:
    from seismocombo.model.composite import Composite

SIGMA_CHOICES = ("fitted", "candidates")
AVERAGING_OPTIONS = ("correlation", "avg_periods", "avg_band")
_MAX_SIGMA_MU_FLOOR = 1.0


def check_sigma_choice(sigma: str) -> None:
    """Reject a `sigma` that is not one of `SIGMA_CHOICES`."""
    if sigma not in SIGMA_CHOICES:
        raise InputError(
            "There is no sigma {sigma!r}. Choose {choices}.",
            code="unknown_sigma",
            sigma=sigma,
            choices=" or ".join(SIGMA_CHOICES),
        )


@dataclass(frozen=True)
class TreeOptions:
    """The options of `export` that shape the composites' branches, under the same names."""

    branches: int | None = None
    sigma_spread: float = 0.0
    station: str | None = None
    nonergodic: bool = False
    samples: int | None = None
    weight: float = 1.0
    sigma_mu_floor: float = 0.0
    sigma: str = "fitted"
    scaling: bool = False
    amplification: Amplification | None = None
    correlation: str | None = None
    avg_periods: Sequence[float] | None = None
    avg_band: Sequence[float] | None = None
    component: str | None = None
    damping: float | None = None
    vertical_ratio: "Composite | None" = None

    def __post_init__(self) -> None:
        if not 0 <= self.weight <= 1:
            raise InputError(
                "The weight {weight:g} is not between 0 and 1. Give the composite's share of its region, "
                "such as 0.4.",
                code="weight_out_of_range",
                weight=self.weight,
            )
        if not 0 <= self.sigma_mu_floor <= _MAX_SIGMA_MU_FLOOR:
            raise InputError(
                "The floor {floor:g} on sigma_mu is not between 0 and {maximum:g}. Give it in ln units, "
                "such as 0.2.",
                code="sigma_mu_floor_out_of_range",
                floor=self.sigma_mu_floor,
                maximum=_MAX_SIGMA_MU_FLOOR,
            )
        object.__setattr__(self, "sigma", self.sigma.strip().lower())
        check_sigma_choice(self.sigma)
        for name in ("avg_periods", "avg_band"):
            if (numbers := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(numbers))
        object.__setattr__(self, "component", self.conversion.component)
        if self.vertical_ratio and self.samples:
            raise InputError(
                "Sampled maps are those of one model, so they cannot carry a V/H model's terms. Omit "
                "--samples, or build a model with --component vertical.",
                code="samples_with_vertical_ratio",
            )
        # These validate the remaining options.
        self.build_branches()
        self.build_variant()

    @property
    def averaging(self) -> AverageSAConfig:
        return AverageSAConfig.from_options(self.correlation, self.avg_periods, self.avg_band)

    @property
    def conversion(self) -> Conversion:
        return Conversion.from_options(self.component, self.damping)

    @property
    def has_conversion_options(self) -> bool:
        return self.conversion.is_requested or self.vertical_ratio is not None

    def attach_vertical_ratio(self, equation: Equation) -> Equation:
        """Return `equation` with any V/H model of the options."""
        return attach_vertical_ratio(equation, self.vertical_ratio.equation if self.vertical_ratio else None)

    def write_conversion_arguments(self, directory: Path) -> dict[str, object]:
        """Write any V/H model to `directory`, and return the arguments of a branch that convert it."""
        arguments: dict[str, object] = {
            "component": self.component,
            "damping": self.damping and float(self.damping),
        }
        if self.vertical_ratio:
            self.vertical_ratio.save(directory / "ratio.json")
            arguments["ratio_file"] = rename_by_content(directory / "ratio.json")
        return {name: value for name, value in arguments.items() if value}

    @property
    def has_averaging_options(self) -> bool:
        return any(getattr(self, name) for name in AVERAGING_OPTIONS)

    def build_averaging_arguments(self) -> dict[str, object]:
        """Return the AvgSA arguments of a branch that differ from their defaults."""
        values, defaults = (
            (config.correlation, config.periods, config.band)
            for config in (self.averaging, AverageSAConfig())
        )
        return {
            name: value
            for name, value, default in zip(AVERAGING_OPTIONS, values, defaults, strict=True)
            if value != default
        }

    def build_branches(self) -> list[Branch]:
        """Return the branches of one composite, with weights that sum to one."""
        return build_branches(
            self.branches,
            self.sigma_spread,
            nonergodic=self.nonergodic,
            samples=self.samples,
            scaling=self.scaling,
            nonlinear_site=self.build_variant().has_nonlinear_site,
        )

    def build_variant(self) -> Variant:
        """Return the variant of the equation that every branch evaluates."""
        term_tags = (NonErgodicTerms.tag,) if self.nonergodic else ()
        variant = Variant(term_tags, self.station, self.amplification, self.sigma_mu_floor, self.averaging)
        total_variance = self.branches == 1 and variant.has_reduced_sigma
        return replace(variant, total_variance=total_variance, conversion=self.conversion)

    def as_ergodic(self) -> Self:
        return replace(self, nonergodic=False, samples=None)

    def resolve_per_model(self, equations: Sequence[Equation]) -> list[Self]:
        """Return the options for each of `equations`.

        An equation stays ergodic if it lacks the non-ergodic terms or the station that another one has.
        """
        if self.nonergodic and not any(equation.has_nonergodic_terms for equation in equations):
            raise InputError(NO_NONERGODIC_TERMS, code="no_nonergodic_terms")
        for equation in equations:
            self.build_variant().check_conversions(self.attach_vertical_ratio(equation))
        stations = [resolve_station_id(equation, self.station) for equation in equations]
        has_terms = list(map(has_station_term, equations, stations))
        if not any(has_terms):
            check_station(equations[0], stations[0])
        return [
            replace(
                self if equation.has_nonergodic_terms else self.as_ergodic(),
                station=station if has_term else None,
            )
            for equation, station, has_term in zip(equations, stations, has_terms, strict=True)
        ]
