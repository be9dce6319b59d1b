"""Detect a table that has lost weak motions, at a trigger level or gradually, as to a screen for noise."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.history import History
from seismocombo.core.priors import PRIORS

_MIN_RECORD_COUNT, _MAX_FITTED_COUNT = 30, 3000


@dataclass(frozen=True)
class Trigger:
    """The loss of weak motions from a table. The arrays have a value for each record.

    Attributes:
        level: The PGA in g at which half of the records are lost.
        width: The standard deviation of that level between records, in ln units.
        weight: The confidence in the loss, above 0 and up to 1.
        design: The terms (record, term) of a simple attenuation relation.
        ln_mean: The mean ln PGA before the loss.
        sigma: The standard deviation of ln PGA before the loss.
        bias: The amount by which the loss raises that mean.
        retained_sigma: The standard deviation after the loss.
    """

    level: float
    width: float
    weight: float
    design: Floats
    ln_mean: Floats
    sigma: Floats
    bias: Floats
    retained_sigma: Floats


def find_trigger(records: pd.DataFrame) -> Trigger | None:
    """Return the loss of weak motions from `records`, or None.

    A simple attenuation relation with normal scatter must fit ln PGA far better with a loss than without.
    """
    if not all(name in records for name in ("PGA", "mag", "rrup")):
        return None
    pga, mag = records["PGA"].to_numpy(float), records["mag"].to_numpy(float)
    design, scale_design = _build_designs(records)
    usable_rows = np.flatnonzero((pga > 0) & np.isfinite(design).all(axis=1))
    if len(usable_rows) < _MIN_RECORD_COUNT:
        return None
    from seismocombo.stats.solvers.truncated import fit_truncated

    # Evenly spaced in rank of PGA, which does not depend on the order of the rows.
    sorted_rows = usable_rows[np.lexsort((*design[usable_rows, 1:4].T, pga[usable_rows]))]
    rows = sorted_rows[
        np.linspace(0, len(sorted_rows) - 1, min(len(sorted_rows), _MAX_FITTED_COUNT)).astype(int)
    ]
    fit = fit_truncated(
        design[rows], np.log(pga[rows]), scale_design[rows], np.array(PRIORS.loss_scale_spreads)
    )
    if not fit.log_likelihood_gain > PRIORS.loss_evidence[0]:
        return None
    ln_mean, sigma = design @ fit.coefficients, np.exp(scale_design @ fit.scale_coefficients)
    bias, retained_sigma = fit.compute_moments(ln_mean, sigma)
    relevant_rows = rows[mag[rows] >= min(PRIORS.relevant_loss_magnitude, np.quantile(mag[rows], 0.75))]
    event_count = records["event_id"].nunique() if "event_id" in records else len(np.unique(mag[rows]))
    relevance = np.interp(bias[relevant_rows].mean(), PRIORS.relevant_loss_biases, (0, 1))
    gradual_weight = relevance * (event_count >= PRIORS.min_gradual_loss_event_count)
    weight = float(
        np.interp(fit.log_likelihood_gain, PRIORS.loss_evidence, (0, 1))
        * np.interp(fit.width, PRIORS.loss_widths, (1.0, gradual_weight))
    )
    if not weight:
        return None
    return Trigger(float(np.exp(fit.level)), fit.width, weight, design, ln_mean, sigma, bias, retained_sigma)


def detect_trigger_level(records: pd.DataFrame) -> float | None:
    """Return the PGA in g below which most motions are missing from `records`, or None."""
    trigger = find_trigger(records)
    return trigger.level if trigger else None


def note_truncation(records: pd.DataFrame) -> pd.DataFrame:
    """Return `records` with a history event if they have lost weak motions. No record is dropped."""
    history = History.from_table(records)
    if trigger := find_trigger(records):
        history.add_rows(
            "truncated",
            records["PGA"] >= trigger.level,
            "records lie above a trigger level of {level:.2g} g (± {width:.1f} ln units); `build` allows "
            "for the missing weaker ones",
            code="trigger_level_detected",
            level=trigger.level,
            width=trigger.width,
        )
    return history.attach(records.copy(deep=False))


def _build_designs(records: pd.DataFrame) -> tuple[Floats, Floats]:
    """Build the design matrices (record, term) of the mean and of ln sigma of ln PGA in `records`."""
    mag, rrup = records["mag"].to_numpy(float), records["rrup"].to_numpy(float)
    site = np.log(records["vs30"].to_numpy(float) / 500) if "vs30" in records else np.zeros(len(mag))
    ones, size, spreading = np.ones(len(mag)), mag - 6, np.log(np.hypot(rrup, 6.0))
    terms = [ones, size, size**2, spreading, size * spreading, rrup / 100, np.nan_to_num(site)]
    return np.column_stack(terms), np.column_stack([ones, np.clip(mag, 4.5, 5.5) - 5, spreading - 4])
