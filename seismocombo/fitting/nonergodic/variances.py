"""The variance s_i^2 of each field: a maximum a posteriori estimate under the priors of `FieldSet`."""

from collections.abc import Sequence

import numpy as np

from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.priors import Priors
from seismocombo.fitting.nonergodic.geometry import Geometry
from seismocombo.stats.solvers.gaussian_process import LikelihoodBlock

# Newton's method has converged to 10% in each variance by then.
_ITERATION_COUNT, _MAX_LN_STEP = 4, 2.0


def estimate_field_variances(geometry: Geometry, residuals: Floats, priors: Priors) -> Floats:
    """Estimate s_i^2 (variance,) from one measure's `residuals` (record,), which are NaN where missing.

        ln s_i^2 = ln prior variance_i + scale_i + the level of its family

    The repeatable fields with the station kernel form one family, and the other repeatable fields another.
    Few earthquakes constrain the source fields poorly; through the level, those shrink too where the many
    records show that nothing repeats. Exp(scale) and exp(level) have gamma priors about 1, worth
    field_strength and level_strength observations. Newton steps maximise the posterior, with a likelihood
    that is a product over blocks of `geometry`.
    """
    fields, (block_count, block_size) = geometry.fields, priors.likelihood_blocks
    all_blocks = geometry.split_into_blocks(np.flatnonzero(np.isfinite(residuals)), block_size)
    block_rows = [
        all_blocks[index]
        for index in np.unique(np.linspace(0, len(all_blocks) - 1, block_count).round().astype(int))
    ]
    blocks = [LikelihoodBlock(geometry.products, residuals, rows) for rows in block_rows]
    likelihood_weights = np.where(
        [*geometry.varies_by_site, True], 1.0, _compute_event_weight(geometry, block_rows)
    )
    # `design` maps the scales, and then the two levels, to ln variances.
    families = np.zeros((len(likelihood_weights), 2))
    for index, field in enumerate(fields.repeatable):
        families[index, int(field.second == fields.station_kernel)] = 1.0
    design = np.hstack([np.eye(len(likelihood_weights)), families])
    gamma_shapes = np.repeat([priors.field_strength, priors.level_strength], families.shape) / 2
    ln_scales = np.zeros(design.shape[1])
    for _ in range(_ITERATION_COUNT):
        variances = fields.prior_variances * np.exp(design @ ln_scales)
        gradient, information = map(
            sum, zip(*(block.compute_gradient_and_information(variances) for block in blocks), strict=True)
        )
        information = np.sqrt(likelihood_weights)[:, None] * information * np.sqrt(likelihood_weights)
        # A gamma prior lets a variance tend to zero, but penalises a large one strongly.
        gradient = design.T @ (likelihood_weights * gradient) - gamma_shapes * np.expm1(ln_scales)
        information = design.T @ information @ design + np.diag(
            gamma_shapes * np.exp(ln_scales).clip(min=0.5)
        )
        step = np.linalg.solve(information, gradient)
        ln_scales += step / max(np.abs(design @ step).max() / _MAX_LN_STEP, 1.0)
    return fields.prior_variances * np.exp(design @ ln_scales)


def _compute_event_weight(geometry: Geometry, blocks: Sequence[Ints]) -> float:
    """Return the likelihood weight that counts each earthquake once, though it occurs in several `blocks`."""
    events = [np.unique(geometry.node_indices["source"][rows]) for rows in blocks]
    return len(np.unique(np.concatenate(events))) / sum(map(len, events))


def compute_aleatory_variances(geometry: Geometry, variances: Floats, ergodic_variances: Floats) -> Floats:
    """Return the parts (imt, 2) of tau^2 and phi_SS^2 that do not repeat, at most `ergodic_variances`.

    They sum the aleatory fields and the noise in `variances` (imt, variance). A field counts toward tau^2 by
    its mean correlation between two records of one earthquake, and toward phi_SS^2 otherwise.
    """
    fields = geometry.fields
    events, aleatory = geometry.node_indices["source"], variances[:, len(fields.repeatable) :]
    other_record_counts = np.maximum(np.bincount(events)[events] - 1, 1)
    between_event_shares = [
        np.mean((product.multiply_vector(np.ones(len(events))) - 1) / other_record_counts)
        if kernel.covariate or kernel.length
        else 1.0
        for product, (_, kernel) in zip(
            geometry.products[len(fields.repeatable) :], fields.aleatory, strict=True
        )
    ]
    between = np.minimum(aleatory[:, :-1] @ np.array(between_event_shares), ergodic_variances[:, 0])
    return np.column_stack([between, aleatory.sum(axis=1) - between]).clip(max=ergodic_variances)
