"""The component and damping that a user requests, and the labels of the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from seismocombo.candidates.components import UNSPECIFIED, parse_component
from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.columns import COMPONENTS, VERTICAL, VERTICAL_COMPONENTS, VERTICAL_RATIO
from seismocombo.core.errors import InputError
from seismocombo.core.imts import AVGSA, get_imt_type
from seismocombo.core.tectonics import parse_region
from seismocombo.model.conversions.damping import (
    REFERENCE_DAMPING,
    check_damped_imts,
    check_damping,
    compute_damping_ratio,
)
from seismocombo.model.conversions.horizontal import compute_component_ratio


def depends_on_damping(imt: str) -> bool:
    imt_type = get_imt_type(imt)
    return imt_type.has_period or imt_type == AVGSA


@dataclass(frozen=True)
class Conversion:
    """A conversion to `component`, or to none if that is None, and to `damping` as a fraction of critical."""

    component: str | None = None
    damping: float = REFERENCE_DAMPING

    @classmethod
    def from_options(cls, component: str | None, damping: float | None) -> Self:
        """Validate a user's `component` and `damping`. None selects the model's own."""
        check_damping(damping := REFERENCE_DAMPING if damping is None else damping)
        if component is not None and (component := parse_component(component)) == UNSPECIFIED:
            raise InputError(
                "`component` cannot be {component!r}. Choose from {choices}.",
                code="unknown_component",
                component=component,
                choices=", ".join(COMPONENTS),
            )
        return cls(component, float(damping))

    @property
    def changes_damping(self) -> bool:
        return self.damping != REFERENCE_DAMPING

    @property
    def is_requested(self) -> bool:
        return self.component is not None or self.changes_damping

    def check_source(self, source: str, imts: Sequence[str] = ()) -> None:
        """Reject this conversion if it has no meaning for predictions of the component `source` at `imts`."""
        if self.component not in (None, source) and {self.component, source} & set(VERTICAL_COMPONENTS):
            raise InputError(
                "No ratio converts the component {source} to {component}. Omit `component`"
                + (", and give a V/H model as --vertical-ratio." if self.component == VERTICAL else "."),
                code="unconvertible_component",
                source=source,
                component=self.component,
            )
        if self.changes_damping and source == VERTICAL_RATIO:
            raise InputError(
                "A V/H model has no damping factors of its own. Give it as --vertical-ratio to a horizontal "
                "model, and set the damping of that vertical motion.",
                code="damping_of_ratio",
            )
        if self.changes_damping:
            check_damped_imts(imts)

    def apply(
        self,
        outputs: dict[str, Floats],
        scenarios: Scenarios,
        imts: Sequence[str],
        source: str,
        rotd100_ratios: Mapping[str, float],
    ) -> dict[str, Floats]:
        """Convert the 5%-damped `outputs` of the component `source`, which are at `imts` and `scenarios`.

        `rotd100_ratios` are those of `Equation`.
        """
        self.check_source(source, imts)
        if self.changes_damping:
            ratio = compute_damping_ratio(self.damping, scenarios, imts, is_vertical=source == VERTICAL)
            outputs = ratio.multiply(outputs)
        if self.component and self.component != source:
            outputs = compute_component_ratio(source, self.component, imts, rotd100_ratios).multiply(outputs)
        return outputs

    def format_label(self, source: str) -> str:
        """Name the component and damping of the result, for predictions of the component `source`.

        >>> Conversion("RotD100", 0.02).format_label("RotD50")
        'RotD100, 2% damping'
        """
        return f"{self.component or source}, {100 * self.damping:g}% damping"

    def build_label_columns(self, imts: pd.Series, source: str) -> dict[str, Any]:
        """Build the columns `component` and `damping` of a table of `imts`, predicted in `source`.

        `damping` is blank for a measure that does not depend on it.
        """
        dampings = {imt: self.damping if depends_on_damping(imt) else np.nan for imt in imts.unique()}
        return {"component": self.component or source, "damping": imts.map(dampings).astype(float)}

    def describe_damping_limits(self, imts: Sequence[str], tectonic_region: str | None) -> str:
        """State which of `imts` the damping leaves unchanged, and if it is not for `tectonic_region`."""
        notes = []
        if unchanged := [imt for imt in imts if not depends_on_damping(imt)]:
            notes.append(f"Damping does not change {', '.join(unchanged)}.")
        if parse_region(tectonic_region) not in ("crust", None):
            notes.append(f"The damping factors are those of the active crust, not of {tectonic_region}.")
        return " ".join(notes) if self.changes_damping else ""
