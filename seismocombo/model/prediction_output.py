"""Predictions joined to their scenarios, as a long table or a netCDF file."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from seismocombo.core.columns import IDENTIFIERS, select_columns_by_kind
from seismocombo.core.io.outputs import stage_file
from seismocombo.model.conversions.conversion import Conversion
from seismocombo.model.terms.nonergodic.posterior import NonErgodicTerms

_LN_UNIT_OUTPUTS = ("sigma", "tau", "phi", "sigma_mu", "phi_s2s", "phi_ss", *NonErgodicTerms.output_names)


def build_prediction_table(scenarios: pd.DataFrame, predicted: xr.Dataset) -> pd.DataFrame:
    """Join `predicted` to `scenarios`, with one row per scenario and intensity measure.

    A scenario column that has the name of a result gets the suffix `_given`.
    """
    imts = predicted["imt"].to_numpy()
    results = {
        "imt": pd.Categorical.from_codes(np.tile(np.arange(len(imts)), len(scenarios)), imts),
        "median": np.exp(predicted["ln_median"].to_numpy()).ravel(),
        **{name: predicted[name].to_numpy().ravel() for name in _LN_UNIT_OUTPUTS if name in predicted},
        "outside_data": np.repeat(predicted["outside_data"].to_numpy(), len(imts)),
    }
    results |= Conversion(damping=predicted.attrs["damping"]).build_label_columns(
        pd.Series(results["imt"]), predicted.attrs["component"]
    )
    repeated = scenarios.iloc[np.repeat(np.arange(len(scenarios)), len(imts))].reset_index(drop=True)
    return repeated.rename(columns={name: f"{name}_given" for name in results}).assign(**results)


def write_netcdf(scenarios: pd.DataFrame, predicted: xr.Dataset, path: str | Path) -> None:
    """Write `predicted` to `path`, with the predictors, locations and ids of `scenarios` as coordinates."""
    coordinates = {
        name: scenarios[name].to_numpy(float, na_value=np.nan)
        for name in select_columns_by_kind("predictor", "flag", "coordinate")
        if name in scenarios
    }
    coordinates |= {
        name: scenarios[name].to_numpy(object, na_value="").astype(str)
        for name in IDENTIFIERS
        if name in scenarios
    }
    with stage_file(path) as staged_path:
        labelled = predicted.assign_coords({name: ("record", values) for name, values in coordinates.items()})
        labelled.to_netcdf(staged_path, engine="scipy")
