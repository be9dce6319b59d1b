"""Smooth, bounded basis functions for regional differences from every candidate."""

from dataclasses import dataclass

import numpy as np

from seismocombo.core.arrays import Floats, Scenarios

# Added before taking the logarithm, so that the transform is finite and flat near zero.
_LOG_OFFSETS = {"rrup": 5.0, "hypo_depth": 5.0, "vs30": 0.0}


def transform_predictor(predictor: str, values: Floats) -> Floats:
    """Map `values` of `predictor` to the scale on which ground motion varies evenly: ln, except for `mag`."""
    return values if predictor == "mag" else np.log(np.maximum(values, 0.0) + _LOG_OFFSETS[predictor])


@dataclass(frozen=True)
class GaussianBasis:
    """Gaussian basis functions of one transformed `predictor`, which vanish beyond the outer `centres`."""

    predictor: str
    centres: tuple[float, ...]
    width: float

    def evaluate(self, scenarios: Scenarios) -> Floats:
        """Evaluate the basis at `scenarios`, as an array (basis function, scenario)."""
        offsets = (
            transform_predictor(self.predictor, scenarios[self.predictor]) - np.array(self.centres)[:, None]
        )
        # The floor avoids subnormal numbers, which make a matrix product many times slower.
        values: Floats = np.exp(np.maximum(-0.5 * (offsets / self.width) ** 2, -40.0))
        return values


def build_gaussian_basis(records: Scenarios, predictor: str, width: float) -> GaussianBasis:
    """Build a basis that spans `predictor` in `records`, with centres `width` apart.

    The centres are multiples of `width`, so adding a few records does not move them.
    """
    scaled_values = transform_predictor(predictor, records[predictor]) / width
    multiples = np.arange(np.floor(scaled_values.min()), np.ceil(scaled_values.max()) + 1)
    return GaussianBasis(predictor, tuple((multiples * width).tolist()), width)


@dataclass(frozen=True)
class RegionalTerm:
    """The tensor product of one or more Gaussian bases."""

    factors: tuple[GaussianBasis, ...]

    @property
    def column_count(self) -> int:
        return int(np.prod([len(factor.centres) for factor in self.factors]))

    def evaluate(self, scenarios: Scenarios) -> Floats:
        """Evaluate the term's design columns at `scenarios`, as an array (column, scenario)."""
        columns = self.factors[0].evaluate(scenarios)
        for factor in self.factors[1:]:
            columns = compute_row_products(columns, factor.evaluate(scenarios))
        return columns


def compute_row_products(first: Floats, second: Floats) -> Floats:
    """Multiply every row of `first` by every row of `second`. The row of `first` varies slowest."""
    return (first[:, None] * second).reshape(len(first) * len(second), first.shape[1])
