"""The four scenarios between which `--scaling` measures the slopes with magnitude and distance."""

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Scenarios
from seismocombo.core.columns import FLAGS, PREDICTORS
from seismocombo.exporting.logic_trees.options import TreeOptions
from seismocombo.model.composite import Composite
from seismocombo.model.equation import Equation
from seismocombo.model.scenarios import extract_arrays
from seismocombo.records import complete_scenarios

# Fractions of the top of the model's magnitude range, whose span is limited: M 5.1 and 7.6 in the crust.
_MAGNITUDE_FRACTIONS, _MAX_MAGNITUDE_SPAN = (0.25, 0.8), 4.5
# The far corners are at half the largest distance of the records, clipped to this range in km. The near
# corners are at a tenth of that.
_FAR_DISTANCE_RANGE = (10.0, 150.0)


def build_corner_scenarios(model: Composite) -> Scenarios:
    """Return the scenarios small-near, small-far, large-near and large-far, at a central Vs30 of `model`."""
    equation = model.equation
    low, high = equation.magnitude_range
    mag = np.interp(_MAGNITUDE_FRACTIONS, (0, 1), (max(low, high - _MAX_MAGNITUDE_SPAN), high))
    far_distance = np.clip(equation.support.get_range("rrup")[1] / 2, *_FAR_DISTANCE_RANGE)
    vs30 = np.sqrt(np.prod(equation.support.get_range("vs30")))
    table = pd.DataFrame({"mag": mag.repeat(2), "rjb": [far_distance / 10, far_distance] * 2, "vs30": vs30})
    derivable = equation.requires.intersection([*PREDICTORS, *FLAGS])
    # A column that cannot be derived, such as geology, is taken from the model file's check scenarios.
    fixed_columns = {
        name: model.check_values[name][:1].repeat(4) for name in sorted(equation.requires - derivable)
    }
    return {
        **extract_arrays(complete_scenarios(table, derivable, equation.tectonic_region), derivable),
        **fixed_columns,
    }


def build_exported_equation(model: Composite, options: TreeOptions) -> Equation:
    """Return the equation of `model` with the `sigma` and `scaling` of `options` applied."""
    equation = model.equation.with_candidate_sigma() if options.sigma == "candidates" else model.equation
    return equation.with_scaling(build_corner_scenarios(model)) if options.scaling else equation
