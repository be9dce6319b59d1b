"""Interpolation in ln period, of the published tables in gmpes/conversions and of a model's own values."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd

from seismocombo.core.imts import get_imt_type, get_spectral_positions
from seismocombo.core.io.bundled import get_bundled_directory


def interpolate_on_spectrum(values_by_imt: Mapping[str, float], imt: str, default: float) -> float:
    """Look up `imt` in `values_by_imt`, or interpolate those on the spectrum. Otherwise return `default`."""
    spectral_imts = [name for name in values_by_imt if get_imt_type(name).is_on_spectrum]
    if imt in values_by_imt or not (spectral_imts and get_imt_type(imt).is_on_spectrum):
        return values_by_imt.get(imt, default)
    *positions, position = get_spectral_positions([*spectral_imts, imt])
    points = sorted(zip(positions, map(values_by_imt.get, spectral_imts), strict=True))
    return float(np.interp(position, *np.array(points).T))


@cache
def _read_table(table_name: str) -> pd.DataFrame:
    path = get_bundled_directory("gmpes") / "conversions" / f"{table_name}.csv"
    return pd.read_csv(path, comment="#", index_col="period", encoding="utf-8")


@cache
def interpolate_coefficients(table_name: str, period: float) -> dict[str, float]:
    """Interpolate each column of `table_name` at `period` (s). Beyond the table, its end rows apply."""
    table = _read_table(table_name)
    return {
        str(name): float(np.interp(np.log(period), np.log(table.index), column))
        for name, column in table.items()
    }
