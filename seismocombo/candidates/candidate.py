"""`Candidate`: a ground-motion relation with the predictors it requires and the measures it supports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Protocol

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import GEOLOGY
from seismocombo.core.imts import get_period

Range = tuple[float, float]
# Predictors by name. A value that all rows of a call share may be a scalar.
Columns = Mapping[str, Any]
# The rows that a relation evaluates correctly in one call: any, those of one rupture, or a single row.
Batch = Literal["table", "rupture", "row"]
# The fields of `Candidate` that have a different key in model files.
_SPEC_KEYS = {"non_spectral_imts": "peaks", "min_distance": "least_distance"}


class Relation(Protocol):
    """The equations that a candidate evaluates."""

    def compute(self, columns: Columns, imts: Sequence[str], out: Floats) -> None:
        """Fill `out` (4, imt, row) with ln median, sigma, tau and phi, leaving 0 for those it lacks."""

    def to_spec(self) -> dict[str, Any]:
        """Return JSON data that identifies the relation. Its `kind` selects how to deserialize it."""


@dataclass(frozen=True)
class Candidate:
    """One ground-motion model that a composite can use. `load_candidates` creates and validates them.

    Attributes:
        name: The name in tables and figures.
        relation: The equations.
        requires: The predictor columns that `relation` reads.
        component: The horizontal component of its medians.
        tectonic_region: OpenQuake's name for its region, if known.
        magnitude_range: The magnitudes that its authors recommend. Not enforced.
        distance_range: The distances in km that its authors recommend. Not enforced.
        prior_weight: Its relative weight before any records are seen.
        non_spectral_imts: The supported intensity measures that have no period, such as PGA.
        period_range: The supported periods of SA in s, or None if it has no SA.
        batch: The rows that `relation` can evaluate in one call.
        min_distance: The distance in km to which smaller ones are clipped, if it is infinite at the source.
        estimates_basin: Whether it estimates an unknown basin depth itself. If not, it gets California's.
        is_branch: Whether `prior_weight` comes from a logic tree.
        weight_factors: (imt, multiplier of `prior_weight`) pairs, if the tree's weights depend on period.
    """

    name: str
    relation: Relation = field(repr=False)
    requires: frozenset[str]
    component: str
    tectonic_region: str | None = None
    magnitude_range: Range | None = None
    distance_range: Range | None = None
    prior_weight: float = 1.0
    non_spectral_imts: frozenset[str] = frozenset()
    period_range: Range | None = None
    batch: Batch = "table"
    min_distance: float = 0.0
    estimates_basin: bool = False
    is_branch: bool = False
    weight_factors: tuple[tuple[str, float], ...] = field(default=(), repr=False)

    def supports(self, imt: str) -> bool:
        """Return whether the model predicts `imt`, which is in standard spelling."""
        period = get_period(imt)
        if period is None:
            return imt in self.non_spectral_imts
        return self.period_range is not None and self.period_range[0] <= period <= self.period_range[1]

    def interpolate_prior_weight(self, imt: str) -> float:
        """Return the prior weight at `imt`, linear in ln period between those of `weight_factors`."""
        factors, period = dict(self.weight_factors), get_period(imt)
        spectrum = sorted(
            (listed_period, factor) for name, factor in factors.items() if (listed_period := get_period(name))
        )
        if period is None or not spectrum:
            return self.prior_weight * factors.get(imt, 1.0)
        periods, spectral_factors = zip(*spectrum, strict=True)
        return self.prior_weight * float(np.interp(np.log(period), np.log(periods), spectral_factors))

    def to_spec(self) -> dict[str, Any]:
        """Return JSON data, never code, from which `deserialize_pool` rebuilds the candidate."""
        names = (item.name for item in fields(self) if item.name != "relation")
        attributes = {_SPEC_KEYS.get(name, name): _to_json(getattr(self, name)) for name in names}
        return self.relation.to_spec() | attributes


Pool = tuple[Candidate, ...]


def with_imts(candidate: Candidate, imts: Sequence[str]) -> Candidate:
    """Return a copy of `candidate` that supports `imts` and every period between theirs."""
    periods = [period for imt in imts if (period := get_period(imt))]
    non_spectral = frozenset(imt for imt in imts if get_period(imt) is None)
    return replace(
        candidate,
        non_spectral_imts=non_spectral,
        period_range=(min(periods), max(periods)) if periods else None,
    )


def decode_geology(codes: Any) -> Any:
    """Convert the numeric `codes` of the `geology` column to the class names that relations take."""
    return np.array(GEOLOGY)[np.asarray(codes, np.intp)]


def _to_json(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(value)
    return list(map(_to_json, value)) if isinstance(value, tuple) else value
