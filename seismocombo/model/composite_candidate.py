"""A composite as a candidate, so that it is scored and plotted beside published models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seismocombo.candidates.candidate import Candidate, Columns, Pool, with_imts
from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError
from seismocombo.model.composite import Composite
from seismocombo.model.variant import Variant


@dataclass(frozen=True)
class CompositeRelation:
    """The median and sigmas of `model`, with its non-ergodic terms if `nonergodic`.

    With those terms the sigmas include sigma_mu, which holds the site-to-site variance at a new site.
    """

    model: Composite
    nonergodic: bool

    @property
    def term_tags(self) -> tuple[str, ...]:
        return (self.model.equation.nonergodic.tag,) if self.nonergodic else ()

    def compute(self, columns: Columns, imts: Sequence[str], out: Floats) -> None:
        """Fill `out` (4, imt, row) with ln median, sigma, tau and phi at `columns` and `imts`."""
        scenarios = {name: np.asarray(values, float) for name, values in columns.items()}
        variant = Variant(self.term_tags, total_variance=self.nonergodic)
        outputs = variant.evaluate(self.model.equation, scenarios, imts)
        out[:] = [outputs[name] for name in ("ln_median", "sigma", "tau", "phi")]

    def to_spec(self) -> dict[str, Any]:
        """Identify the relation within this process. A composite is never saved inside another."""
        return {"kind": "composite", "model": id(self.model), "nonergodic": self.nonergodic}


def build_composite_candidate(model: Composite, name: str, *, nonergodic: bool = False) -> Candidate:
    """Wrap `model` as the candidate `name`, with its source, site and path terms if `nonergodic`."""
    equation, relation = model.equation, CompositeRelation(model, nonergodic)
    candidate = Candidate(
        name + " (non-ergodic)" * nonergodic,
        relation,
        equation.list_required_columns(relation.term_tags),
        model.component,
        equation.tectonic_region,
        equation.magnitude_range,
        equation.distance_range,
        estimates_basin=True,
    )
    return with_imts(candidate, model.imts)


def find_composites(pool: Pool) -> dict[str, CompositeRelation]:
    """Return the relations of the composites in `pool`, by candidate name."""
    return {
        candidate.name: candidate.relation
        for candidate in pool
        if isinstance(candidate.relation, CompositeRelation)
    }


def reject_composites(pool: Pool) -> None:
    """Reject a `pool` for a fit if it has a composite, whose records would count twice."""
    if names := list(find_composites(pool)):
        raise InputError(
            "{candidate} is a composite. It can be scored and plotted as a candidate, but not combined "
            "again. To update it, build from its candidates with the old and the new records together.",
            code="composite_in_fit",
            candidate=names[0],
        )
