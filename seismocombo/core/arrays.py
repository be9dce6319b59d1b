"""Type aliases for arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
# Predictors by name, one value per scenario: what candidates and composites are evaluated on.
Scenarios = Mapping[str, NDArray[Any]]
