"""Soft regimes along one variable (Xu 2004, section 7.2)."""

from dataclasses import dataclass

import numpy as np

from seismocombo.stats.arrays import Floats


@dataclass(frozen=True)
class Regimes:
    """Regimes whose memberships change continuously across transitions.

    `edges` holds the (start, end) of each transition, in ascending order; it is empty for one regime.
    `shape` is the form of a transition: linear ("trapezoid") or half a cosine ("cosine").

    >>> Regimes(((10.0, 30.0),), "trapezoid").compute_memberships(np.array([15.0])).ravel().tolist()
    [0.75, 0.25]
    """

    edges: tuple[tuple[float, float], ...] = ()
    shape: str = "cosine"

    @property
    def count(self) -> int:
        return len(self.edges) + 1

    def compute_memberships(self, x: Floats) -> Floats:
        """Compute the memberships (regime, point) at `x`. Each column sums to 1."""
        cumulative = np.zeros((self.count + 1, len(x)))
        cumulative[0] = 1.0
        for index, (start, end) in enumerate(self.edges, start=1):
            ramp = np.clip((x - start) / max(end - start, 1e-12), 0.0, 1.0)
            cumulative[index] = ramp if self.shape == "trapezoid" else 0.5 - 0.5 * np.cos(np.pi * ramp)
        return cumulative[:-1] - cumulative[1:]
