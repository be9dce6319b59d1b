"""The protocol of a term, which adds location-specific effects. docs/architecture.md says how to add one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import numpy as np

from seismocombo.core.arrays import Floats, Scenarios

# The name of the output that holds the terms' contribution to sigma_mu.
SIGMA_MU_TERMS = "sigma_mu_terms"


@dataclass(frozen=True)
class TermEffect:
    """The effect of a term, as arrays (imt, scenario) in ln units.

    `variance` is the epistemic variance of `mean`. `explained_variances` holds the aleatory variance that
    the term removes from any of tau, phi_s2s and phi_ss. `extra_outputs` are the outputs that it adds.
    `replaced_variance` is the part of sigma_mu squared that the term's own posterior now describes.
    """

    mean: Floats
    variance: Floats
    explained_variances: Mapping[str, Floats]
    extra_outputs: Mapping[str, Floats] = field(default_factory=dict)
    replaced_variance: Floats | float = 0.0

    def apply_to(self, outputs: dict[str, Floats]) -> None:
        """Update `outputs` in place. The caller must then recompute the totals phi and sigma."""
        outputs.update(self.extra_outputs)
        outputs["ln_median"] = outputs["ln_median"] + self.mean
        for name in ("sigma_mu", "sigma_mu_parameter"):
            outputs[name] = np.sqrt(outputs[name] ** 2 + self.variance)
        outputs[SIGMA_MU_TERMS] = np.sqrt(
            outputs.get(SIGMA_MU_TERMS, np.zeros_like(outputs["phi"])) ** 2
            + self.variance
            + self.replaced_variance
        )
        for name, variance in self.explained_variances.items():
            outputs[name] = np.sqrt(np.maximum(outputs[name] ** 2 - variance, 0.0))


class Term(Protocol):
    """An optional term of an equation. It runs inside OpenQuake, so it may import only what that installs."""

    # The term's name in the model file and in requests for terms.
    tag: ClassVar[str]
    # The names of the outputs that the term adds.
    output_names: ClassVar[tuple[str, ...]]

    @property
    def requires(self) -> frozenset[str]:
        """The columns that the term reads, from the registry in `core.columns`."""

    def compute_effect(
        self, scenarios: Scenarios, imt_indices: Sequence[int], outputs: Mapping[str, Floats]
    ) -> TermEffect:
        """Compute the effect at `scenarios` and the fitted `imt_indices`, given the `outputs` without it."""
