"""CSV tables for other hazard codes, and for checking an implementation of the composite."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from seismocombo.candidates.candidate import decode_geology
from seismocombo.core.columns import COLUMNS, FLAGS
from seismocombo.core.imts import get_period
from seismocombo.core.io.csv_writer import write_csv
from seismocombo.exporting.writers.table_case import TableCase, build_distances
from seismocombo.model.branches import Branch, compute_parallel_sigma_mu
from seismocombo.model.scaling_uncertainty import ScalingDirections

_SIGMAS = ("sigma", "tau", "phi", "sigma_mu")
_RESULT_TYPES = {"sigma": "TOTAL_STDDEV", "tau": "INTER_EVENT_STDDEV", "phi": "INTRA_EVENT_STDDEV"}
_ROLE_PREFIXES = {"distance": "dist", "site": "site", "rupture": "rup"}


def build_csv_tables(case: TableCase, branches: Sequence[Branch]) -> dict[str, pd.DataFrame]:
    """Build the three tables for `case` and `branches`, by file name."""
    return {
        "ground_motion.csv": _build_ground_motion_table(case),
        "branches.csv": _build_branch_table(branches),
        "verification.csv": _build_verification_table(case),
    }


def write_csv_tables(tables_by_region: Mapping[str, Mapping[str, pd.DataFrame]], directory: Path) -> None:
    """Write `tables_by_region` to `directory`. Several regions add the column `tectonic_region`."""
    for name in next(iter(tables_by_region.values())):
        parts = {region: tables[name] for region, tables in tables_by_region.items()}
        table = pd.concat(parts, names=["tectonic_region"])
        write_csv(table.reset_index(0, drop=len(parts) == 1).reset_index(drop=True), directory / name)


def _build_branch_table(branches: Sequence[Branch]) -> pd.DataFrame:
    """Return a row of parameters and the weight for each of `branches`."""
    return pd.DataFrame(
        {
            "epsilon": branch.epsilon,
            "sigma_factor": branch.sigma_factor,
            "weight": branch.weight,
            **dict(zip(ScalingDirections.output_names, branch.slopes, strict=False)),
        }
        for branch in branches
    )


def _build_ground_motion_table(case: TableCase) -> pd.DataFrame:
    """Tabulate `case` with one row per imt, magnitude and distance, including the predictors used."""
    scenarios = case.build_scenarios(case.build_magnitudes(0.1), build_distances(100))
    imts = case.list_imts()
    outputs = case.evaluate(scenarios, imts)
    table = pd.concat([_decode_geology_column(scenarios.round(4))] * len(imts), ignore_index=True)
    table.insert(0, "imt", np.repeat(imts, len(scenarios)))
    spreads = {name: outputs[name] for name in (*_SIGMAS, *ScalingDirections.output_names) if name in outputs}
    if case.equation.scaling:
        spreads["parallel"] = compute_parallel_sigma_mu(outputs)
    spread_columns = {name: values.ravel().round(6) for name, values in spreads.items()}
    labels = case.variant.conversion.build_label_columns(table["imt"], case.equation.horizontal)
    return table.assign(median=np.exp(outputs["ln_median"]).ravel(), **spread_columns, **labels)


def _build_verification_table(case: TableCase) -> pd.DataFrame:
    """Tabulate the central branch over magnitude, distance, Vs30 and rake, as OpenQuake's GMPE tests do."""
    vs30_values = (
        (case.values["vs30"],)
        if case.station or case.variant.amplification
        else (200.0, 400.0, 760.0, 1300.0)
    )
    varied_cases = [
        case.with_values(vs30=vs30, rake=rake) for vs30 in vs30_values for rake in (-90.0, 0.0, 90.0)
    ]
    distances = [0.0, 1.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 400.0]
    # Rounded first, so that the results are for exactly the numbers in the file.
    scenarios = pd.concat(
        [varied_case.build_scenarios(case.build_magnitudes(0.5), distances) for varied_case in varied_cases]
    ).round(4)
    imts = case.fitted_imts
    outputs = case.evaluate(scenarios, imts)
    results = {"MEAN": np.exp(outputs["ln_median"])} | {
        label: outputs[name] for name, label in _RESULT_TYPES.items()
    }
    inputs = (
        _decode_geology_column(scenarios)
        .astype({name: int for name in FLAGS if name in scenarios})
        .rename(columns=_add_role_prefix)
    )
    headers = [str(get_period(imt) or imt) for imt in imts]
    return pd.concat(
        inputs.assign(
            result_type=label,
            damping=f"{100 * case.variant.conversion.damping:g}",
            **dict(zip(headers, values, strict=True)),
        )
        for label, values in results.items()
    )


def _decode_geology_column(scenarios: pd.DataFrame) -> pd.DataFrame:
    """Return `scenarios` with any geology codes replaced by the names of their eras."""
    return (
        scenarios.assign(geology=decode_geology(scenarios["geology"]))
        if "geology" in scenarios
        else scenarios
    )


def _add_role_prefix(name: str) -> str:
    """Return the header of the column `name` in a verification table, such as "rup_mag"."""
    return f"{_ROLE_PREFIXES[COLUMNS[name].role]}_{name}"
