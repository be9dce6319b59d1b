"""GMPETable files, which an engine runs without seismocombo, and their measured error."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from seismocombo.candidates import import_hazardlib
from seismocombo.core.arrays import Floats
from seismocombo.core.imts import SA, format_spectral_imt, get_period
from seismocombo.exporting.logic_trees.nrml import rename_by_content
from seismocombo.exporting.writers.table_case import TableCase, build_distances
from seismocombo.model.branches import Branch

_MAGNITUDE_STEP = 0.05
_DISTANCE_COUNT = 150
# In km. Beyond it, ground motion hardly contributes to hazard.
MAX_ERROR_DISTANCE = 300.0


def write_gmpe_tables(case: TableCase, branches: Sequence[Branch], directory: Path) -> list[str]:
    """Write a table of `case` for each of `branches` to `directory`, and return the file names."""
    magnitudes, distances = case.build_magnitudes(_MAGNITUDE_STEP), build_distances(_DISTANCE_COUNT)
    imts = case.list_imts()
    outputs = case.evaluate(case.build_scenarios(magnitudes, distances), imts)
    shape = (len(imts), len(magnitudes), len(distances))
    names = []
    for number, branch in enumerate(branches, 1):
        values = branch.apply(outputs)
        with h5py.File(path := directory / f"branch{number}.hdf5", "w") as file:
            file.attrs["stated"] = str(case)
            file["Mw"] = magnitudes
            file["Distances"] = np.broadcast_to(
                distances[:, None, None], (len(distances), 1, len(magnitudes))
            )
            file["Distances"].attrs["metric"] = case.distance
            _write_group(file.create_group("IMLs"), imts, np.exp(values["ln_median"]).reshape(shape))
            _write_group(file.create_group("Total"), imts, values["sigma"].reshape(shape))
        names.append(rename_by_content(path))
    return names


def _write_group(group: h5py.Group, imts: Sequence[str], values: Floats) -> None:
    """Store `values` (imt, magnitude, distance) in the engine's order: (distance, period, magnitude)."""
    stored = values.transpose(2, 0, 1).astype(np.float32)
    for index, imt in enumerate(imts):
        if get_period(imt) is None:
            group[imt] = stored[:, [index]]
    spectral = sorted((period, index) for index, imt in enumerate(imts) if (period := get_period(imt)))
    if len(spectral) == 1:
        # The engine always interpolates in period, which requires two periods.
        spectral.append((spectral[0][0] * (1 + 1e-6), spectral[0][1]))
    if spectral:
        group["T"] = [period for period, _ in spectral]
        group[SA.name] = stored[:, [index for _, index in spectral]]


def _evaluate_gmpe_table(
    path: Path, distance: str, scenarios: pd.DataFrame, imts: Sequence[str]
) -> tuple[Floats, Floats]:
    """Return ln median and sigma, each (imt, scenario), from OpenQuake's GMPETable for the file `path`."""
    hazardlib = import_hazardlib()
    table = hazardlib.gsim.gmpe_table.GMPETable(gmpe_table=str(path))
    engine_imts = [hazardlib.imt.from_string(imt) for imt in imts]
    parts = []
    for _, rows in scenarios.groupby("mag"):
        parts.append(np.zeros((4, len(imts), len(rows))))
        table.compute(rows[["mag", distance]].to_records(index=False), engine_imts, *parts[-1])
    ln_median, sigma, _, _ = np.concatenate(parts, axis=2)
    return ln_median, sigma


def compute_table_errors(case: TableCase, branch: Branch, path: Path) -> pd.DataFrame:
    """Compute the error in ln units of the table of `branch` at `path`, between the table's nodes.

    The rows are `case` itself, intermediate periods, and other cases that the table cannot distinguish.
    """
    magnitudes = case.build_magnitudes(0.25)[:-1] + 0.12
    nodes = build_distances(_DISTANCE_COUNT)
    distances = ((nodes[1:] + nodes[:-1]) / 2)[nodes[1:] <= MAX_ERROR_DISTANCE][::2]
    scenarios = case.build_scenarios(magnitudes, distances)
    rows = []
    for label, actual_case, imts in _iterate_error_cases(case):
        ln_median, sigma = _evaluate_gmpe_table(path, case.distance, scenarios, imts)
        exact = branch.apply(actual_case.evaluate(actual_case.build_scenarios(magnitudes, distances), imts))
        error = ln_median - exact["ln_median"]
        max_sigma_error = np.abs(sigma - exact["sigma"]).max()
        rows.append((label, np.sqrt(np.mean(error**2)), np.abs(error).max(), max_sigma_error))
    return pd.DataFrame(rows, columns=["case", "median_rms", "median_largest", "sigma_largest"])


def _iterate_error_cases(case: TableCase) -> Iterator[tuple[str, TableCase, Sequence[str]]]:
    """Yield the label, the actual case and the imts of each row of `compute_table_errors`."""
    fitted_imts = case.fitted_imts
    yield "as stated", case, fitted_imts
    periods = np.array([period for imt in case.list_imts() if (period := get_period(imt))])
    if len(periods) > 1:
        yield (
            "other periods",
            case,
            [format_spectral_imt(midpoint) for midpoint in np.sqrt(periods[1:] * periods[:-1])],
        )
    depth, rake, vs30 = (case.values[name] for name in ("hypo_depth", "rake", "vs30"))
    variations = [("hypo_depth", depth / 2), ("hypo_depth", depth * 1.5), ("rake", 0.0 if rake else 90.0)]
    if case.station is None and not case.variant.amplification:
        variations.append(("vs30", vs30 / 2 if vs30 > 400 else vs30 * 2))
    for name, value in variations:
        yield f"{name} = {value:g}", case.with_values(**{name: value}), fitted_imts
