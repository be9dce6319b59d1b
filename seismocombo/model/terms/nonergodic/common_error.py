"""The part of a non-ergodic sigma_mu that is common to all locations and periods."""

from collections.abc import Mapping

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.priors import PRIORS


def compute_absorbed_variance(
    ergodic: Mapping[str, Floats], added_variance: Floats, explained_share: Floats, posterior_variance: Floats
) -> Floats:
    """Compute how much of the `ergodic` sigma_mu squared has the correlation of the terms' posterior.

    The terms are fitted to the ergodic residuals, so near the records they absorb the ergodic median's error,
    except for its structural part. `added_variance` is what they add to sigma_mu squared. `explained_share`
    is that of their best-known field, and `posterior_variance` is that of their sum.
    """
    ergodic_variance, structure_variance = ergodic["sigma_mu"] ** 2, ergodic["sigma_mu_structure"] ** 2
    absorbed_share = 1 - (1 - explained_share) ** PRIORS.absorption_exponent
    # Where sigma_mu is below the posterior's deviation, the structural part keeps its share of the total.
    scale = np.minimum(
        (ergodic_variance + added_variance) / (structure_variance + posterior_variance + 1e-12), 1.0
    )
    absorbed: Floats = absorbed_share * (ergodic_variance - scale * structure_variance)
    return absorbed
