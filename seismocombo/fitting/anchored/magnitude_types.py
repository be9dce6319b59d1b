"""Random effects for magnitude types other than Mw, each of which has an unknown offset from Mw."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.priors import Priors
from seismocombo.model.interpolation import GridInterpolator
from seismocombo.records.mapping.magnitudes import MOMENT_MAGNITUDE
from seismocombo.study.study import Study

_ROCK_VS30 = 760.0


def compute_magnitude_type_effects(study: Study, priors: Priors) -> tuple[Ints, Callable[[int], Floats]]:
    """Return each record's type code (-1 for Mw), and a function from an imt index to the loadings.

        loading = magnitude_type_spread d(ln Y)/dM

    A loading is the change in ln Y for one standard deviation of the offset. The records of a type share the
    offset as a term of Omega. Records of `study` in Mw constrain it; without any, it adds to the posterior
    covariance of the coefficients.
    """
    types = study.records.get("mag_type", pd.Series(MOMENT_MAGNITUDE, study.records.index))
    codes = pd.factorize(types.where(types != MOMENT_MAGNITUDE), sort=True)[0]
    # d(ln Y)/dM is the candidates' mean, in the grid's first case on rock.
    grid, is_not_mw = study.grid, codes >= 0
    rock_index = int(np.argmax(grid.scenarios["vs30"].reshape(grid.shape)[:, 0, 0] >= _ROCK_VS30))
    mag, rjb = (grid.scenarios[name].reshape(grid.shape)[rock_index] for name in ("mag", "rjb"))
    interpolator = GridInterpolator(
        [mag[:, 0], rjb[0]], [study.scenarios[name][is_not_mw] for name in ("mag", "rjb")]
    )

    def compute_loadings(imt_index: int) -> Floats:
        """Return the loadings (record,) at `imt_index`, which are 0 for records in Mw."""
        ln_medians = study.grid_values.ln_median[imt_index, study.available[imt_index]].mean(axis=0)
        slopes = np.zeros(len(is_not_mw))
        slopes[is_not_mw] = interpolator.interpolate(
            np.gradient(ln_medians.reshape(grid.shape)[rock_index], mag[:, 0], axis=0)
        )
        return slopes * priors.magnitude_type_spread

    return codes, compute_loadings
