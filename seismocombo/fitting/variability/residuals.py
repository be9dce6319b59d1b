"""The partition of the fitted median's residuals, and the diagnostic tables made from it."""

import numpy as np
import pandas as pd

from seismocombo.assessment.partition import Partition
from seismocombo.core.imts import group_related_imts
from seismocombo.core.parallel import run_tasks
from seismocombo.core.priors import Priors
from seismocombo.fitting.median_fit import MedianFit
from seismocombo.fitting.variability.influence import EventWeights
from seismocombo.screening.outlier_screening import build_outlier_table
from seismocombo.stats.noise import compute_robust_z_scores
from seismocombo.study.study import Study

_LARGE_RESIDUAL_Z = 3.0


def partition_residuals(study: Study, fit: MedianFit, priors: Priors, jobs: int) -> dict[int, Partition]:
    """Partition y - a - A - `fit.type_shifts` at each recorded measure, keyed by its index in `study`.

    The adjustment A is not tapered, since the residuals are at the records. An outlying earthquake loses the
    excess of its term, so that it affects neither tau nor the source terms.
    """
    median, shifts = fit.median, np.broadcast_to(fit.type_shifts, study.ln_observed.shape)
    basis, imt_indices = median.layout.evaluate_basis(study.scenarios), study.recorded_imt_indices
    fitted = shifts[imt_indices] + [
        median.evaluate_untapered(imt_index, study.values.ln_median[imt_index], basis)
        for imt_index in imt_indices
    ]
    residuals, weights = (
        study.ln_observed[imt_indices] - fitted,
        np.empty((len(fitted), study.events.max() + 1)),
    )
    for group in group_related_imts([study.imts[imt_index] for imt_index in imt_indices]):
        group_priors = priors.adapt_to(study.imt_types[imt_indices[group[0]]])
        events = EventWeights.from_residuals(residuals[group], study.events, group_priors)
        fitted[group] += events.excesses[:, study.events]
        weights[group] = events.weights

    def partition_imt(index: int) -> Partition:
        return Partition.from_ln_median(study, imt_indices[index], fitted[index]).discount_events(
            weights[index]
        )

    partitions = run_tasks(partition_imt, range(len(imt_indices)), jobs, "Partitioning the residuals")
    return dict(zip(imt_indices, partitions, strict=True))


def build_scatter_table(study: Study, partitions: dict[int, Partition]) -> pd.DataFrame:
    """Build one row per measure of `study`, with the counts, offset and REML estimates of `partitions`."""
    rows = {
        study.imts[imt_index]: (
            len(partition.rows),
            partition.event_count,
            partition.offset,
            partition.fit.first_sd,
            partition.fit.second_sd,
            partition.fit.residual_sd,
        )
        for imt_index, partition in partitions.items()
    }
    table = pd.DataFrame.from_dict(
        rows, orient="index", columns=["records", "events", "offset", "tau", "phi_s2s", "phi_ss"]
    )
    table = (
        table.reindex(list(study.imts))
        .fillna({"records": 0, "events": 0})
        .astype({"records": int, "events": int})
    )
    return table.rename_axis("imt").reset_index()


def build_large_residual_table(study: Study, partitions: dict[int, Partition]) -> pd.DataFrame:
    """List the fitted records whose remaining term in `partitions` exceeds 3 robust standard deviations."""
    large_residuals = []
    for imt_index, partition in partitions.items():
        z_scores = compute_robust_z_scores(partition.remaining)
        is_large = np.abs(z_scores) > _LARGE_RESIDUAL_Z
        large_residuals.append(
            (imt_index, partition.rows[is_large], partition.total[is_large], z_scores[is_large])
        )
    return build_outlier_table(study, large_residuals).assign(set_aside=False)
