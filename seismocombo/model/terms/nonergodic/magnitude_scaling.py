"""The dependence of the terms on magnitude, limited so that they never reverse the ergodic median's rise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.tectonics import estimate_rupture_length
from seismocombo.model.regional_terms import transform_predictor


@dataclass(frozen=True)
class MagnitudeScaling:
    """The terms are evaluated at `magnitudes`, are linear between them, and are constant beyond.

    Attributes:
        magnitudes: The magnitude nodes, ascending.
        distances: The nodes of Rrup in km, ascending.
        allowances: The amount (imt, magnitude, distance) in ln units by which the terms may decrease from the
            first magnitude. Between any two magnitudes it is less than the ergodic median's increase.
        min_distance: The Rrup in km below which the terms are constant. A larger rupture comes closer to a
            site, and there the saturated median has no increase to offset a change in the terms.
        path_field: The name of the field that describes the path from the hypocentre to a region.
        rupture_lengths: The number of rupture lengths within which that field fades.
    """

    magnitudes: Floats
    distances: Floats
    allowances: Floats
    min_distance: float
    path_field: str
    rupture_lengths: float

    def select_magnitudes(self, mag: Floats) -> Floats:
        """Select the nodes that the terms at `mag` depend on: all up to the first above its maximum."""
        return self.magnitudes[: np.searchsorted(self.magnitudes, mag.max(), "right") + 1]

    def compute_path_fraction(self, mag: Floats, rrup: Floats) -> Floats:
        """Compute the fraction of `path_field` that applies at `rrup` km from a rupture of magnitude `mag`.

        Near a long rupture, waves arrive from many directions, and few of them from the hypocentre.
        """
        fraction: Floats = rrup / np.hypot(rrup, self.rupture_lengths * estimate_rupture_length(mag))
        return fraction

    def interpolate_terms(
        self, terms: Floats, imt_indices: Sequence[int], mag: Floats, rrup: Floats
    ) -> Floats:
        """Interpolate `terms` (part, magnitude, imt, scenario) at `mag`, giving (part, imt, scenario).

        The sum of the parts plus the allowance is replaced by its running maximum over magnitude, so it
        cannot decrease. The first part, the source term, takes the difference.
        """
        magnitudes = self.magnitudes[: terms.shape[1]]
        near, far, fraction = _find_brackets(
            *(transform_predictor("rrup", values) for values in (self.distances, rrup))
        )
        table = self.allowances[list(imt_indices), : len(magnitudes)].swapaxes(0, 1)
        totals = terms.sum(axis=0) + (1 - fraction) * table.take(near, -1) + fraction * table.take(far, -1)
        lower, upper, fraction = _find_brackets(magnitudes, mag)

        def select(values: Floats, nodes: Ints) -> Floats:
            index = nodes.reshape((1,) * (values.ndim - 1) + (-1,))
            return np.take_along_axis(values, index, axis=-3).squeeze(-3)

        parts, total = (
            (1 - fraction) * select(values, lower) + fraction * select(values, upper)
            for values in (terms, totals)
        )
        is_below = magnitudes[:, None, None] <= mag
        parts[0] += np.where(is_below, totals, total).max(axis=0).clip(min=total) - total
        return parts


def _find_brackets(nodes: Floats, values: Floats) -> tuple[Ints, Ints, Floats]:
    """Find the indices of the `nodes` below and above each of `values`, and its fraction of the way up."""
    fractional_indices = np.interp(values, nodes, np.arange(len(nodes)))
    lower = fractional_indices.astype(np.intp)
    return lower, np.minimum(lower + 1, len(nodes) - 1), fractional_indices - lower
