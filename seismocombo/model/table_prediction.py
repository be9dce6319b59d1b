"""Evaluation of an equation at a user's table of scenarios, with a note of what was assumed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from seismocombo.candidates import evaluate_pool
from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.imts import describe_units
from seismocombo.model.amplification import ROCK_PREFIX, SIGMA_MU_ROCK, SOIL_SLOPE
from seismocombo.model.conditional import list_conditional_imts
from seismocombo.model.conversions.random_ratio import RESIDUAL_SCALE
from seismocombo.model.equation import Equation
from seismocombo.model.period_interpolation import SIGMA_MU_INTERPOLATION
from seismocombo.model.scenarios import (
    find_unstated_site_parameters,
    prepare_scenario_arrays,
    replace_vs30,
    resolve_stations,
)
from seismocombo.model.station_sites import describe_unfilled_sites
from seismocombo.model.terms.nonergodic.posterior import NonErgodicTerms
from seismocombo.model.terms.protocol import SIGMA_MU_TERMS
from seismocombo.model.variant import Variant

_INTERNAL_OUTPUTS = (SIGMA_MU_TERMS, SIGMA_MU_INTERPOLATION, SIGMA_MU_ROCK, SOIL_SLOPE, RESIDUAL_SCALE)


def predict_table(
    equation: Equation, table: pd.DataFrame, variant: Variant, imts: Sequence[str]
) -> xr.Dataset:
    """Return the public outputs of `variant` at the rows of `table`, over (record, imt)."""
    scenarios, outputs, attributes = evaluate_table(equation, table, variant, imts)
    variables: dict[str, Any] = {
        name: (("record", "imt"), values.T)
        for name, values in outputs.items()
        if name not in _INTERNAL_OUTPUTS and not name.startswith(ROCK_PREFIX)
    }
    base_imts = variant.resolve_imts(equation, imts)
    is_outside = equation.is_outside_data(
        variant.apply_site_parameters(equation, scenarios) if variant.amplification else scenarios, base_imts
    )
    if equation.vertical_ratio:
        is_outside |= equation.vertical_ratio.is_outside_data(scenarios, base_imts)
    variables["outside_data"] = ("record", is_outside)
    return xr.Dataset(variables, {"record": np.arange(len(table)), "imt": list(imts)}, attributes)


def predict_candidate_table(equation: Equation, table: pd.DataFrame, imts: Sequence[str]) -> xr.Dataset:
    """Return each candidate's median and sigmas at the rows of `table`, over (record, imt, candidate)."""
    scenarios, _ = _prepare_scenarios(equation, table)
    pool_values = evaluate_pool(equation.pool, scenarios, imts, equation.horizontal)
    variables = {
        name: (("record", "imt", "candidate"), getattr(pool_values, name).transpose(2, 0, 1))
        for name in ("ln_median", "sigma", "tau", "phi")
    }
    names = [candidate.name for candidate in equation.pool]
    return xr.Dataset(variables, {"imt": list(imts), "candidate": names})


def evaluate_table(
    equation: Equation, table: pd.DataFrame, variant: Variant, imts: Sequence[str]
) -> tuple[Scenarios, dict[str, Floats], dict[str, Any]]:
    """Evaluate `variant` at `imts`. Return the arrays of `table`, the outputs, and their attributes."""
    stations, tags = equation.stations, variant.term_tags
    nonergodic = NonErgodicTerms.tag in tags
    # A V/H ratio is evaluated at the site's own Vs30.
    if variant.amplification and not equation.vertical_ratio:
        table = replace_vs30(table, variant.amplification.reference_vs30)
    table, station_note = resolve_stations(table, stations) if tags else (table, "")
    scenarios, assumptions = _prepare_scenarios(equation, table, tags)
    conversion = variant.conversion
    notes = [assumptions, station_note, conversion.describe_damping_limits(imts, equation.tectonic_region)]
    if nonergodic:
        notes.append(equation.nonergodic.describe_remote_sites(scenarios))
        notes.append(describe_unfilled_sites(stations, scenarios))
    unstated = find_unstated_site_parameters(table) if nonergodic else {}
    outputs = variant.evaluate(equation, scenarios, imts, unstated)
    assumed = " ".join(filter(None, notes))
    labels = {"component": conversion.component or equation.output_component, "damping": conversion.damping}
    units = describe_units([*equation.imts, *list_conditional_imts(equation)], equation.output_component)
    return (
        scenarios,
        outputs,
        {**labels, "units": f"Logarithms are natural. Medians: {units}.", "assumed": assumed},
    )


def _prepare_scenarios(
    equation: Equation, table: pd.DataFrame, tags: Sequence[str] = ()
) -> tuple[Scenarios, str]:
    """Extract the arrays needed with the terms `tags` from `table`, and describe the assumptions."""
    id_columns = {"station_id"}.intersection(table.columns if tags else ())
    return prepare_scenario_arrays(
        table, equation.list_required_columns(tags) | id_columns, equation.tectonic_region
    )
