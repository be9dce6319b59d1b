"""The options with which a study evaluates a composite: its terms, site, conversions and AvgSA."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from seismocombo.core.arrays import Bools, Floats, Scenarios
from seismocombo.core.columns import ROTD50
from seismocombo.core.errors import InputError
from seismocombo.core.imts import get_period
from seismocombo.model import conditional
from seismocombo.model.amplification import Amplification
from seismocombo.model.average_sa import AverageSAConfig, is_average_sa
from seismocombo.model.conversions import vertical
from seismocombo.model.conversions.conversion import Conversion
from seismocombo.model.equation import Equation, fill_total_sigmas
from seismocombo.model.period_interpolation import SIGMA_MU_INTERPOLATION
from seismocombo.model.station_sites import SiteMixture, fill_station_depths
from seismocombo.model.terms.nonergodic.posterior import NonErgodicTerms
from seismocombo.model.terms.protocol import SIGMA_MU_TERMS


@dataclass(frozen=True)
class Variant:
    """One way to evaluate an equation.

    `term_tags` name the terms to add. If `station` or `amplification` is set, it applies to every site.
    `sigma_mu_floor` is a lower bound in ln units, and `averaging` defines AvgSA. `total_variance` moves
    sigma_mu into the aleatory sigmas, for a tree that has no branches to carry it. `conversion` applies
    last, after the site's amplification and any V/H ratio of the equation.
    """

    term_tags: tuple[str, ...] = ()
    station: str | None = None
    amplification: Amplification | None = None
    sigma_mu_floor: float = 0.0
    averaging: AverageSAConfig = field(default_factory=AverageSAConfig)
    total_variance: bool = False
    conversion: Conversion = field(default_factory=Conversion)

    def __post_init__(self) -> None:
        if self.amplification and (self.term_tags or self.station is not None):
            raise InputError(
                "An amplification replaces the site term. Give it without a station, station terms or "
                "non-ergodic terms.",
                code="amplification_with_terms",
            )
        if self.station is not None and NonErgodicTerms.tag in self.term_tags:
            raise InputError(
                "The non-ergodic terms already give a site at {station} that station's term. Give "
                "--nonergodic or --station, not both.",
                code="station_with_nonergodic",
                station=self.station,
            )

    @property
    def has_reduced_sigma(self) -> bool:
        """Whether a part of the ergodic sigma becomes sigma_mu, so that sigma alone understates hazard."""
        return bool(self.term_tags or self.station is not None or self.amplification)

    @property
    def has_nonlinear_site(self) -> bool:
        return bool(self.amplification and self.amplification.is_nonlinear)

    def resolve_imts(self, equation: Equation, imts: Sequence[str]) -> list[str]:
        """List the measures to evaluate for `imts`: AvgSA's periods, and a conditional measure's drivers.

        Rejects any that `equation`, its V/H ratio, the amplification or the conversion does not cover.
        """
        return conditional.replace_conditional_imts(equation, self._list_base_imts(equation, imts))

    def expand_imt(self, equation: Equation, imt: str) -> list[str]:
        """List the measures of `equation` whose sampled terms `imt` follows: PGA, if it is conditional."""
        is_conditional = imt in conditional.list_conditional_imts(equation)
        return [conditional.DRIVING_IMTS[0]] if is_conditional else self.averaging.expand_imt(imt)

    def _list_base_imts(self, equation: Equation, imts: Sequence[str]) -> list[str]:
        """Do `resolve_imts`, but keep the conditional measures of `imts`."""
        expansions = [self.averaging.expand_imt(imt) for imt in imts]
        # A conditional GMPE needs the site's own Vs30, which an amplification replaces.
        conditional_imts = {} if self.amplification else conditional.list_conditional_imts(equation)
        for imt, expansion in zip(imts, expansions, strict=True):
            if imt not in conditional_imts and not all(map(equation.has_imt, expansion)):
                required = imt
                if is_average_sa(imt):
                    by_period = sorted(expansion, key=lambda name: get_period(name) or 0.0)
                    required = f"{by_period[0]} and {by_period[-1]}"
                raise equation.create_missing_imt_error(imt, required)
        base_imts = list(dict.fromkeys(chain.from_iterable(expansions)))
        if self.amplification:
            self.amplification.check_imts(base_imts)
        if self.has_nonlinear_site and any(map(is_average_sa, imts)):
            raise InputError(
                "AvgSA is lognormal, and motion on nonlinear soil is not. Request SA, or give one "
                "amplification factor for each period.",
                code="avgsa_on_nonlinear_site",
            )
        self.check_conversions(equation, base_imts)
        return base_imts

    def check_conversions(self, equation: Equation, imts: Sequence[str] = ()) -> None:
        """Reject the conversion, or a V/H ratio of `equation`, if it cannot serve these terms and `imts`."""
        self.conversion.check_source(equation.output_component, imts)
        if not (ratio := equation.vertical_ratio):
            return
        missing = [imt for imt in imts if not ratio.has_imt(imt)]
        missing += ["non-ergodic terms"] * (
            NonErgodicTerms.tag in self.term_tags and not ratio.has_nonergodic_terms
        )
        missing += [f"station {self.station}"] * (
            self.station is not None and self.station not in ratio.stations
        )
        if missing:
            raise InputError(
                "The V/H model has no {missing}; its measures are {available}. Build it from the records and "
                "with the recipe of the horizontal model.",
                code="vertical_ratio_incomplete",
                missing=missing[0],
                available=", ".join(ratio.imts),
            )

    def apply_site_parameters(self, equation: Equation, scenarios: Scenarios) -> Scenarios:
        """Override the site parameters of `scenarios` with those that the site's term is relative to."""
        scenario_count = len(scenarios["mag"])
        if self.amplification:
            site = self.amplification.reference_site
            return {**scenarios, **{name: np.full(scenario_count, value) for name, value in site.items()}}
        if self.station is None:
            return fill_station_depths(equation.stations, scenarios) if self.term_tags else scenarios
        station_site = {
            name: np.full(scenario_count, value)
            for name, value in equation.stations.get_site_parameters(self.station).items()
        }
        return {
            **scenarios,
            **station_site,
            "station_id": np.full(scenario_count, self.station, dtype=object),
        }

    def evaluate(
        self,
        equation: Equation,
        scenarios: Scenarios,
        imts: Sequence[str],
        unstated: Mapping[str, Bools] | None = None,
    ) -> dict[str, Floats]:
        """Evaluate `equation` at `scenarios` and `imts` with these options, as `Equation.evaluate` does.

        `unstated` marks, by site parameter, the scenarios that hold only its default.
        """
        base_imts = self._list_base_imts(equation, imts)
        evaluated_imts = conditional.replace_conditional_imts(equation, base_imts)
        outputs = self._evaluate_at_site(equation, scenarios, evaluated_imts, unstated or {})
        if evaluated_imts != base_imts:
            site_scenarios = self.apply_site_parameters(equation, scenarios)
            outputs = conditional.add_conditional_outputs(equation, outputs, site_scenarios, base_imts)
        if equation.vertical_ratio:
            outputs = self._convert_to_vertical(equation, outputs, scenarios, base_imts, unstated or {})
        outputs = self.conversion.apply(
            outputs, scenarios, base_imts, equation.output_component, equation.rotd100_ratios
        )
        if self.sigma_mu_floor:
            variance_deficit = np.maximum(self.sigma_mu_floor**2 - outputs["sigma_mu"] ** 2, 0.0)
            outputs |= {
                name: np.sqrt(outputs[name] ** 2 + variance_deficit)
                for name in ("sigma_mu", "sigma_mu_structure")
            }
        if base_imts != list(imts):
            outputs = self.averaging.average_outputs(outputs, base_imts, imts, equation.imts)
        return _move_sigma_mu_to_sigma(outputs) if self.total_variance else outputs

    def _convert_to_vertical(
        self,
        equation: Equation,
        outputs: dict[str, Floats],
        scenarios: Scenarios,
        imts: Sequence[str],
        unstated: Mapping[str, Bools],
    ) -> dict[str, Floats]:
        """Multiply the horizontal `outputs` by the V/H ratio of `equation`, which takes the same terms."""
        assert equation.vertical_ratio
        correlations = vertical.interpolate_correlations(equation.vertical_ratio, imts)
        ratio = Variant(self.term_tags, self.station)._evaluate_at_site(
            equation.vertical_ratio, scenarios, imts, unstated
        )
        if self.amplification:
            ratio = vertical.condition_on_site(
                ratio, equation.evaluate(scenarios, imts), outputs, correlations[1]
            )
        rotd50 = Conversion(ROTD50).apply(
            outputs, scenarios, imts, equation.horizontal, equation.rotd100_ratios
        )
        return vertical.multiply_by_vertical_ratio(rotd50, ratio, correlations)

    def _evaluate_at_site(
        self, equation: Equation, scenarios: Scenarios, imts: Sequence[str], unstated: Mapping[str, Bools]
    ) -> dict[str, Floats]:
        """Evaluate `equation` at `imts` and `scenarios` with the terms, the station or the amplification."""
        tags = self.term_tags if self.station is None else (*self.term_tags, equation.stations.tag)
        scenarios = self.apply_site_parameters(equation, scenarios)
        if (
            NonErgodicTerms.tag in tags
            and equation.stations.fills_unknown_parameters
            and (mixture := SiteMixture.from_nearby_stations(equation.stations, scenarios, unstated))
        ):
            mixed_outputs = equation.evaluate(mixture.scenarios, imts, tags)
            outputs = {name: mixture.average(values) for name, values in mixed_outputs.items()}
            fill_total_sigmas(outputs)
            return outputs
        outputs = equation.evaluate(scenarios, imts, tags)
        return self.amplification.apply(outputs, imts) if self.amplification else outputs


def _move_sigma_mu_to_sigma(outputs: dict[str, Floats]) -> dict[str, Floats]:
    """Return `outputs` with sigma_mu added to the aleatory sigmas, and then set to zero.

    The terms' part differs between sites, so it joins phi. The rest is common to all sites, and joins tau.
    """
    epistemic_variance = outputs["sigma_mu"] ** 2
    term_variance = np.minimum(
        outputs.get(SIGMA_MU_TERMS, 0.0) ** 2 + outputs.get(SIGMA_MU_INTERPOLATION, 0.0) ** 2,
        epistemic_variance,
    )
    totals = {
        name: np.zeros_like(values) if name.startswith("sigma_mu") else values.copy()
        for name, values in outputs.items()
    }
    totals["tau"] = np.sqrt(outputs["tau"] ** 2 + epistemic_variance - term_variance)
    totals["phi_s2s"] = np.sqrt(outputs["phi_s2s"] ** 2 + term_variance)
    fill_total_sigmas(totals)
    return totals
