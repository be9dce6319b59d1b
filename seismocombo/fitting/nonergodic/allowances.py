"""The amount by which the terms may decrease with magnitude, from the ergodic median's least increase."""

import numpy as np

from seismocombo.core.priors import Priors
from seismocombo.fitting.nonergodic.fields import REGIONAL_PATH
from seismocombo.model.equation import Equation
from seismocombo.model.terms.nonergodic.magnitude_scaling import MagnitudeScaling
from seismocombo.study.study import Study

# The allowance in ln units for a measure that need not rise with magnitude. No term changes so fast.
_UNLIMITED_STEP = 8.0


def build_magnitude_scaling(
    study: Study, ergodic: Equation, imt_indices: list[int], priors: Priors
) -> MagnitudeScaling:
    """Build the limit on the terms at `imt_indices`, from the `ergodic` median on the grid of `study`.

    Between two nodes, the terms may cancel max_term_slope_share of the least slope that the median has
    there: for any case of the grid, at that Rrup or beyond.
    """
    grid, fitted = study.grid, study.with_imts([study.imts[index] for index in imt_indices])
    ln_medians = ergodic.evaluate_from_pool_values(
        grid.scenarios, fitted.imts, fitted.grid_values, with_sigma_mu=False
    )["ln_median"]
    magnitudes = grid.scenarios["mag"].reshape(grid.shape)[0, :, 0]
    slopes = np.diff(ln_medians.reshape(-1, *grid.shape), axis=2) / np.diff(magnitudes)[:, None]
    slopes, rrup = np.nan_to_num(slopes).clip(min=0.0), grid.scenarios["rrup"].reshape(grid.shape)[:, :-1]
    slopes = np.stack(
        [slopes.min(axis=(1, 3), where=rrup >= km, initial=slopes.max()) for km in grid.distances], axis=-1
    )
    first, last = (
        np.floor(magnitudes[0] / priors.term_magnitude_step),
        np.ceil(magnitudes[-1] / priors.term_magnitude_step),
    )
    nodes = priors.term_magnitude_step * np.arange(first, last + 1)
    steps = np.zeros((len(study.imts), len(nodes), grid.shape[2]))
    for index in range(1, len(nodes)):
        overlaps = (magnitudes[:-1] < nodes[index]) & (magnitudes[1:] > nodes[index - 1])
        steps[imt_indices, index] = (
            priors.max_term_slope_share * priors.term_magnitude_step * slopes[:, overlaps].min(axis=1)
        )
    steps[[imt_type.magnitude_trend < 1 for imt_type in study.imt_types], 1:] = _UNLIMITED_STEP
    return MagnitudeScaling(
        magnitudes=nodes,
        distances=grid.distances,
        allowances=steps.cumsum(axis=1).astype(np.float32).astype(float),
        min_distance=priors.min_term_distance,
        path_field=REGIONAL_PATH,
        rupture_lengths=priors.path_rupture_lengths,
    )
