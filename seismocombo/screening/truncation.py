"""The correction for truncation: weak motions go unrecorded, which biases far records up."""

from dataclasses import replace

import numpy as np

from seismocombo.core.columns import VERTICAL_RATIO
from seismocombo.core.history import HistoryEvent, create_event
from seismocombo.core.messages import Message
from seismocombo.core.priors import Priors
from seismocombo.records import find_trigger
from seismocombo.stats.solvers.truncated import compute_inverse_mills_ratio
from seismocombo.study.study import Study


def correct_truncation(study: Study, priors: Priors) -> tuple[Study, list[HistoryEvent]]:
    """Mask the records of `study` whose scenarios are often lost, and correct the others' mean and scatter.

    The mask depends on each record's scenario and not on its amplitude, so it adds no bias of its own.
    Returns the corrected study and its history event; or `study` and no event, if no loss is found.
    """
    if "PGA" not in study.records or study.horizontal == VERTICAL_RATIO:  # A ratio has no trigger level.
        return study, []
    is_inlier = study.recorded[study.imts.index("PGA")] if "PGA" in study.imts else study.recorded.any(axis=0)
    records = study.records[
        [name for name in ("event_id", "PGA", "mag", "rrup", "vs30") if name in study.records]
    ]
    pga = records["PGA"].where(is_inlier)
    trigger = find_trigger(records.assign(PGA=pga))
    if trigger is None:
        return study, []
    # A record without a PGA was also selected, so its other measures have the same bias.
    bias = trigger.weight * np.nan_to_num(trigger.bias)
    standardised_bias = np.nan_to_num(bias / trigger.sigma)
    # At a sharp level, the limit is the bias of a scenario that lies `trigger_margin` sigmas above it.
    max_bias = compute_inverse_mills_ratio(priors.trigger_margin) + priors.max_bias_per_width * trigger.width
    is_kept = standardised_bias <= max(max_bias, np.quantile(standardised_bias, priors.min_retained_share))
    ln_observed = np.where(is_kept, study.ln_observed, np.nan)
    ln_pga = np.log(pga.to_numpy(float))
    stretch = np.clip(trigger.sigma / trigger.retained_sigma, 1.0, priors.max_scatter_stretch) - 1
    shift = trigger.weight * np.nan_to_num(stretch * (ln_pga - trigger.ln_mean - trigger.bias)) - bias
    predictors = np.column_stack([ln_pga, trigger.design])
    has_predictors = np.isfinite(predictors).all(axis=1)
    for observed in ln_observed:
        rows = has_predictors & np.isfinite(observed)
        if rows.sum() > 2 * predictors.shape[1]:
            # Selection by PGA leaves a measure's regression on PGA unbiased, and acts through that slope.
            observed += shift * np.linalg.lstsq(predictors[rows], observed[rows])[0][0]
    message = Message(
        "records left out of the fit, as their scenarios often fall below the trigger level of {level:.2g} g "
        "(± {width:.1f} ln units); the others are corrected for it",
        code="below_trigger_level",
        level=trigger.level,
        width=trigger.width,
    )
    return replace(study, ln_observed=ln_observed), [
        create_event("truncation", int((~is_kept).sum()), message)
    ]
