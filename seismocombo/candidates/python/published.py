"""Relations of the thesis that OpenQuake lacks. Their coefficients are in gmpes/coefficients."""

import csv
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from seismocombo.candidates.candidate import Range
from seismocombo.candidates.python.decorator import gmpe
from seismocombo.candidates.python.relation import FunctionRelation, create_function_relation
from seismocombo.core.arrays import Floats
from seismocombo.core.imts import format_spectral_imt, get_period
from seismocombo.core.io.bundled import get_bundled_directory

Row = dict[str, Any]

_LN10 = math.log(10)
# Spudich and others classify sites by geology, not by Vs30. This soil/rock threshold is seismocombo's.
_MAX_SOIL_VS30 = 400.0  # m/s
_IDRISS_HINGE_MAGNITUDE = 6.0


@cache
def _load_coefficients(name: str, branch: str | None = None) -> dict[str, Row]:
    """Load the rows of the table `name` by imt, for one magnitude `branch`. Period 0 is PGA."""
    with (get_bundled_directory("gmpes") / "coefficients" / f"{name}.csv").open(
        encoding="utf-8", newline=""
    ) as file:
        rows = [row for row in csv.DictReader(file) if row.pop("mag_branch", None) == branch]
    numeric_rows = [{column: float(text or 0) for column, text in row.items()} for row in rows]
    return {
        format_spectral_imt(row["period_s"]) if row.get("period_s") else "PGA": row for row in numeric_rows
    }


def _compute_spudich_ln_median(row: Row, imt: str, mag: Floats, rjb: Floats, vs30: Floats) -> Floats:
    """Compute ln median from log10 Y = b1 + b2 (M - 6) + b3 (M - 6)^2 + b5 log10 hypot(Rjb, h) + b6 soil.

    `row` holds the coefficients. Y is PGA in g, or pseudo-velocity in cm/s, with SA = 2 pi Y / (980 T).
    """
    source = row["b1"] + row["b2"] * (mag - 6) + row["b3"] * (mag - 6) ** 2
    log10_y = source + row["b5"] * np.log10(np.hypot(rjb, row["h_km"])) + row["b6"] * (vs30 <= _MAX_SOIL_VS30)
    period = get_period(imt)
    return np.asarray(_LN10 * log10_y + (math.log(2 * math.pi / (980 * period)) if period else 0.0))


def compute_spudich_1997(imt: str, mag: Floats, rjb: Floats, vs30: Floats) -> tuple[Floats, float]:
    """SEA96, for extensional regimes: Spudich and others (1997), Seismological Research Letters 68(1)."""
    coefficients = _load_coefficients("sea96")[imt]
    return _compute_spudich_ln_median(coefficients, imt, mag, rjb, vs30), _LN10 * coefficients["sigma_log10"]


def compute_spudich_1999(imt: str, mag: Floats, rjb: Floats, vs30: Floats) -> tuple[Floats, float, float]:
    """SEA99, for extensional regimes: Spudich and others (1999), BSSA 89(5)."""
    coefficients = _load_coefficients("sea99")[imt]
    return (
        _compute_spudich_ln_median(coefficients, imt, mag, rjb, vs30),
        _LN10 * coefficients["sigma2_between"],
        _LN10 * coefficients["sigma1_within"],
    )


def _select_idriss_coefficients(name: str, imt: str, mag: Floats) -> Row:
    """Select the small- or large-magnitude coefficients of the table `name` for each `mag`."""
    small, large = _load_coefficients(name, "small")[imt], _load_coefficients(name, "large")[imt]
    return {
        column: np.where(mag <= _IDRISS_HINGE_MAGNITUDE, small[column], large[column]) for column in small
    }


def _compute_faulting_factor(rake: Floats) -> Floats:
    """Return F for `rake`: 1 for reverse (60 to 120 degrees), 0.5 for oblique (30 to 150), else 0."""
    return np.asarray(0.5 * (np.abs(rake - 90) <= 30) + 0.5 * (np.abs(rake - 90) <= 60))


def _compute_idriss_sigma(imt: str, mag: Floats, year: int, slope: float) -> Floats:
    """Return the total sigma of the `year` model, which decreases with `mag` by `slope` up to M 7.25."""
    coefficients = _select_idriss_coefficients("idriss1991", imt, mag)
    return np.asarray(
        np.where(mag < 7.25, coefficients[f"s0_{year}"] - slope * mag, coefficients[f"smin_{year}"])
    )


def compute_idriss_1991(imt: str, mag: Floats, rrup: Floats, rake: Floats) -> tuple[Floats, Floats]:
    """Idriss (1991), rock: ln Y = a0 + exp(a1 + a2 M) + (b0 - exp(b1 + b2 M)) ln(Rrup + 20) + 0.2 F, in g."""
    coefficients = _select_idriss_coefficients("idriss1991", imt, mag)
    source = (
        coefficients["alpha0"]
        + np.exp(coefficients["alpha1"] + coefficients["alpha2"] * mag)
        + 0.2 * _compute_faulting_factor(rake)
    )
    path = (coefficients["beta0"] - np.exp(coefficients["beta1"] + coefficients["beta2"] * mag)) * np.log(
        rrup + 20
    )
    return source + path, _compute_idriss_sigma(imt, mag, 1991, 0.14)


def compute_idriss_1995(imt: str, mag: Floats, rrup: Floats, rake: Floats) -> tuple[Floats, Floats]:
    """Idriss (1995), rock: ln PGA = exp(a1 + a2 M) - exp(b1 + b2 M) ln(Rrup + 10) + 0.28 F, in g.

    Spectra have the shape of 1991.
    """
    coefficients = _select_idriss_coefficients("idriss1995_pga", "PGA", mag)
    source = np.exp(coefficients["alpha1"] + coefficients["alpha2"] * mag) + coefficients[
        "phi"
    ] * _compute_faulting_factor(rake)
    path = -np.exp(coefficients["beta1"] + coefficients["beta2"] * mag) * np.log(rrup + coefficients["r0_km"])
    shape = compute_idriss_1991(imt, mag, rrup, rake)[0] - compute_idriss_1991("PGA", mag, rrup, rake)[0]
    return source + path + shape, _compute_idriss_sigma(imt, mag, 1995, 0.12)


@cache
def load_published_relations() -> dict[str, FunctionRelation]:
    """Return the bundled relations by name. Model files refer to them by these names."""
    idriss = _load_coefficients("idriss1991", "large")
    relations: dict[str, tuple[Callable[..., Any], dict[str, Row], Range | None, Range | None]] = {
        "SpudichEtAl1997": (compute_spudich_1997, _load_coefficients("sea96"), (5.0, 7.7), (0.0, 70.0)),
        "SpudichEtAl1999": (compute_spudich_1999, _load_coefficients("sea99"), (5.0, 7.7), (0.0, 100.0)),
        "Idriss1991": (compute_idriss_1991, idriss, None, None),
        "Idriss1995": (compute_idriss_1995, idriss, None, None),
    }
    shared = {"component": "geometric_mean", "tectonic_region": "Active Shallow Crust"}
    marked = {
        name: gmpe(
            function, name=name, imts=table, magnitude_range=magnitudes, distance_range=distances, **shared
        )
        for name, (function, table, magnitudes, distances) in relations.items()
    }
    return {
        name: replace(create_function_relation(function), bundled=True) for name, function in marked.items()
    }
