"""Several composites brought to one component and one set of measures, with a note of each adaptation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from seismocombo.candidates import Candidate, PoolLike
from seismocombo.candidates.components import compute_ln_conversion
from seismocombo.core.arrays import Scenarios
from seismocombo.core.columns import VERTICAL_COMPONENTS
from seismocombo.core.errors import InputError
from seismocombo.core.imts import get_unit, normalize_imts, select_imts
from seismocombo.core.messages import Message, join_names
from seismocombo.core.tectonics import parse_region
from seismocombo.model.composite import Composite
from seismocombo.model.composite_candidate import build_composite_candidate
from seismocombo.plot.plot_data import PlotData

ModelSource: TypeAlias = Composite | str | Path
OUTPUTS = ("sigma", "tau", "phi", "sigma_mu")


def load_models(
    sources: Sequence[ModelSource] | Mapping[str, ModelSource], relations: PoolLike
) -> dict[str, Composite]:
    """Load `sources` by name: a mapping's keys, a file's path, or "model 1" and so on."""
    if isinstance(sources, Composite | str | Path) or len(sources) < 2:
        raise InputError("A comparison needs two or more models. Add another.", code="too_few_models")
    named = (
        [(str(name), source) for name, source in sources.items()]
        if isinstance(sources, Mapping)
        else [
            (str(source) if isinstance(source, str | Path) else f"model {number}", source)
            for number, source in enumerate(sources, 1)
        ]
    )
    models: dict[str, Composite] = {}
    for number, (name, source) in enumerate(named, 1):
        if not isinstance(source, Composite | str | Path):
            raise InputError(
                "{name} is not a composite. Fit one with sc.combine, or give its file.",
                code="composite_required",
                name=name,
            )
        unique_name = f"{name} ({number})" if name in models else name
        models[unique_name] = source if isinstance(source, Composite) else Composite.load(source, relations)
    return models


def get_record_component(models: dict[str, Composite]) -> str | None:
    """Return the component in which to read records for `models`; None for any horizontal one."""
    component = next(iter(models.values())).component
    return component if component in VERTICAL_COMPONENTS else None


@dataclass(frozen=True, eq=False)
class AlignedModels:
    """`models` by name, and the `imts` that all cover. The first is the reference, and sets the component."""

    models: dict[str, Composite]
    imts: tuple[str, ...]

    @classmethod
    def from_models(cls, models: dict[str, Composite], imts: str | Sequence[str] | None) -> Self:
        """Align `models` at `imts`, by default every fitted measure that all of them cover."""
        requested = _list_fitted_imts(models) if imts is None else normalize_imts(imts)
        common = tuple(
            imt for imt in requested if all(model.equation.has_imt(imt) for model in models.values())
        )
        if not common or (imts is not None and common != requested):
            raise InputError(
                "The models do not all cover {imts}. {coverage}. Build them with a common measure.",
                code="no_common_imt",
                imts=join_names([imt for imt in requested if imt not in common]) or "any measure",
                coverage="; ".join(f"{name} has {join_names(model.imts)}" for name, model in models.items()),
            )
        aligned = cls(models, common)
        for name in models:
            aligned.compute_ln_conversions(name, common)
        return aligned

    @property
    def reference_name(self) -> str:
        return next(iter(self.models))

    @property
    def component(self) -> str:
        return self.models[self.reference_name].component

    @cached_property
    def plot_data(self) -> PlotData:
        """The reference model's design scenarios and defaults."""
        return PlotData.from_model(self.models[self.reference_name])

    @property
    def displayed_imts(self) -> list[str]:
        """Up to three of `imts` for the figures."""
        representative = [imt for imt in self.plot_data.representative_imts if imt in self.imts]
        return list(dict.fromkeys([*representative, *self.imts]))[:3]

    def build_scenario_table(self, mags: Iterable[float], distances: Iterable[float]) -> pd.DataFrame:
        """Tabulate each of `mags` at each Rjb of `distances` (km), with the reference's other defaults."""
        return self.plot_data.build_design_table(product(mags, distances))

    def build_candidate(self, name: str, *, nonergodic: bool = False) -> Candidate:
        """Build the candidate of the model `name`, with its terms if `nonergodic`."""
        return build_composite_candidate(self.models[name], name, nonergodic=nonergodic)

    def compute_ln_conversions(self, name: str, imts: Sequence[str]) -> list[float]:
        """Return the terms that convert the ln medians of the model `name` at `imts` to `component`."""
        candidate = self.build_candidate(name)
        try:
            return [compute_ln_conversion(candidate, self.component, imt) for imt in imts]
        except InputError as error:
            raise InputError(
                "{name} predicts {component} and {reference} predicts {reference_component}, and no "
                "published ratio converts between them at these measures. Compare models of one component.",
                code="incomparable_components",
                name=name,
                component=candidate.component,
                reference=self.reference_name,
                reference_component=self.component,
            ) from error

    def tabulate_predictions(self, table: pd.DataFrame, imts: Sequence[str]) -> pd.DataFrame:
        """Evaluate every model at the scenarios `table` and `imts`, with a row for each combination.

        `ratio` is the `median` over the reference model's.
        """
        parts, scenarios = [], self._build_scenarios(table)
        for name, model in self.models.items():
            outputs = model.equation.evaluate(scenarios, imts)
            ln_median = outputs["ln_median"] + np.array(self.compute_ln_conversions(name, imts))[:, None]
            rows = pd.concat([table] * len(imts), ignore_index=True)
            rows.insert(0, "model", name)
            is_outside = [model.equation.is_outside_data(scenarios, [imt]) for imt in imts]
            parts.append(
                rows.assign(
                    imt=np.repeat(imts, len(table)),
                    component=self.component,
                    median=np.exp(ln_median.ravel()),
                    unit=np.repeat([get_unit(imt, self.component) for imt in imts], len(table)),
                    ratio=np.nan,
                    **{output: outputs[output].ravel() for output in OUTPUTS},
                    outside_data=np.ravel(is_outside),
                )
            )
        return pd.concat(
            [part.assign(ratio=part["median"] / parts[0]["median"]) for part in parts], ignore_index=True
        )

    def _build_scenarios(self, table: pd.DataFrame) -> Scenarios:
        """Build one set of arrays from `table`. The first model that needs a predictor derives it."""
        by_model = (
            PlotData.from_model(model).build_scenarios(table) for model in reversed(self.models.values())
        )
        return {name: values for scenarios in by_model for name, values in scenarios.items()}

    def list_caveats(self, *, has_requested_imts: bool) -> list[Message]:
        """List every way in which the models are not alike. `has_requested_imts` omits unasked measures."""
        caveats = []
        region = self.models[self.reference_name].equation.tectonic_region
        for name, model in self.models.items():
            if model.component != self.component:
                caveats.append(
                    Message(
                        "{name} predicts {component}. Its medians are converted to {target} by published "
                        "ratios, and its standard deviations are not.",
                        code="component_converted",
                        name=name,
                        component=model.component,
                        target=self.component,
                    )
                )
            if not has_requested_imts and (omitted := [imt for imt in model.imts if imt not in self.imts]):
                template = "Not compared: {imts}, which {name} has and another model lacks."
                caveats.append(
                    Message(template, code="imts_not_compared", name=name, imts=join_names(omitted))
                )
            if interpolated := [imt for imt in self.imts if imt not in model.imts]:
                template = "{name} was not fitted at {imts}, and is interpolated between periods there."
                caveats.append(
                    Message(template, code="imts_interpolated", name=name, imts=join_names(interpolated))
                )
            if parse_region(model.equation.tectonic_region) != parse_region(region):
                caveats.append(
                    Message(
                        "{name} is for {region}, but the scenarios are those of {reference_region}.",
                        code="other_tectonic_region",
                        name=name,
                        region=model.equation.tectonic_region or "no stated region",
                        reference_region=region or "crustal earthquakes",
                    )
                )
            if model.caveat:
                caveats.append(
                    Message("{name}: {caveat}", code="model_caveat", name=name, caveat=model.caveat)
                )
        return caveats


def _list_fitted_imts(models: dict[str, Composite]) -> tuple[str, ...]:
    return select_imts(imt for model in models.values() for imt in model.imts)
