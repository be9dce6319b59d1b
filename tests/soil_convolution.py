"""Nonlinear soils, and a simulation of their motion that shares no code with the package."""

import numpy as np
import pandas as pd
from scipy import stats

ROCK_LEVELS = np.geomspace(0.003, 3, 13)


def build_soil_table(strength=0.8, scatter=0.25, ln_error=0.15, imts=("PGA", "SA(0.2)", "SA(1.0)")):
    """Tabulate factors of 3 in weak motion, whose log-log slope tends to -`strength` above 0.1 g.

    Each later measure of `imts` is less nonlinear. The scatter and the error grow with the level.
    """
    growth = np.linspace(0.8, 1.2, len(ROCK_LEVELS))
    tables = [
        pd.DataFrame(
            {
                "imt": imt,
                "rock_level": ROCK_LEVELS,
                "amplification": 3 * (1 + ROCK_LEVELS / 0.1) ** (-strength * 0.8**index),
                "sigma_ln": ln_error * growth,
                "scatter_ln": scatter * growth,
                "reference_vs30": 760,
            }
        )
        for index, imt in enumerate(imts)
    ]
    return pd.concat(tables, ignore_index=True)


def interpolate_soil(table, imt, ln_rock):
    """Return the ln factor, its error and its scatter in `table` for `imt` at `ln_rock`."""
    rows = table[table["imt"] == imt]
    columns = np.log(rows["amplification"]), rows["sigma_ln"], rows["scatter_ln"]
    return [np.interp(ln_rock, np.log(rows["rock_level"]), column) for column in columns]


def convolve_rupture(table, imt, rock, ln_levels, truncation):
    """Integrate the probability that soil motion exceeds `ln_levels`, over both kinds of uncertainty.

    `rock` is the prediction at the reference site for one scenario and `imt`.
    """
    epsilons = stats.truncnorm.ppf((np.arange(4000) + 0.5) / 4000, -truncation, truncation)
    errors, weights = np.polynomial.hermite_e.hermegauss(15)
    sigma = np.hypot(rock.tau, rock.phi_ss).item()
    ln_rock = rock.ln_median.item() + sigma * epsilons + rock.sigma_mu.item() * errors[:, None]
    ln_factor, ln_error, scatter = interpolate_soil(table, imt, ln_rock)
    deviation = np.hypot(ln_error, scatter).clip(min=1e-9)
    poes = [stats.norm.sf(ln_level, ln_rock + ln_factor, deviation).mean(axis=1) for ln_level in ln_levels]
    return np.array(poes) @ weights / weights.sum()
