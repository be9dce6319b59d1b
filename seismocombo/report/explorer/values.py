"""The explorer's data: a composite and its candidates at every selectable scenario, and record residuals.

The page selects among these values and interpolates none, so each is a value of `predict`.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.imts import get_period, select_imts
from seismocombo.model.composite import Composite
from seismocombo.plot import style
from seismocombo.plot.design_scenarios import DesignScenarios
from seismocombo.plot.plot_data import PlotData, format_scenario
from seismocombo.plot.record_overlay import DISTANCE_FACTOR, DISTANCE_OFFSET, MAGNITUDE_WINDOW
from seismocombo.report.explorer.encoding import encode_array
from seismocombo.report.residual_diagnostics import find_outliers
from seismocombo.study.study import Study

_GRID_AXES = (2, 3, 4, 5)
_MECHANISMS_BY_RAKE = {0.0: "Strike-slip", -90.0: "Normal", 90.0: "Reverse"}
# Rjb in km.
_DISTANCES = (1, 1.5, 2, 3, 5, 7, 10, 15, 20, 30, 40, 50, 70, 100, 150, 200, 250, 300)
_FINE_VS30, _COARSE_VS30 = (200, 300, 400, 560, 760, 1100), (200, 400, 760)
# Magnitude steps and Vs30 values in m/s. The first grid with at most `_MAX_GRID_VALUES` values is used.
_GRIDS = ((0.25, _FINE_VS30), (0.5, _FINE_VS30), (0.5, _COARSE_VS30), (1.0, _COARSE_VS30), (2.0, (760,)))
# These limits keep the data below 1.4 MB, and its evaluation near one second.
_MAX_GRID_VALUES, _MAX_RESIDUALS, _MAX_RECORDS = 2_000_000, 80_000, 4000
# In ln units. Medians are then within 0.2%, and standard deviations within 0.0002.
_MEDIAN_STEP, _SIGMA_STEP = 0.004, 0.0004


def build_explorer_data(model: Composite, study: Study | None) -> dict[str, Any]:
    """Build the JSON data of explorer.js for `model`, with the records of any `study`.

    The arrays have the axes (imt, series, rake, Vs30, magnitude, distance).
    """
    plot_data = PlotData.from_model(model)
    imts = select_imts([*model.imts, *plot_data.dense_spectral_imts])
    axes = _choose_axes(plot_data.design, len(imts) * (len(model.pool) + 3))
    defaults = plot_data.default_scenario | {"rjb": plot_data.design.default_rjb}
    grid = pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False)
    scenarios = plot_data.build_scenarios(grid, hypo_depth=defaults["hypo_depth"])
    evaluation = plot_data.evaluate(scenarios, imts)
    assert evaluation.composite
    outputs, shape = evaluation.composite, (len(imts), -1, *map(len, axes.values()))
    ln_medians = np.concatenate([outputs["ln_median"][:, None], evaluation.candidates.ln_median], axis=1)
    sigmas = np.stack([outputs["sigma"], outputs["sigma_mu"]], axis=1)
    is_outside = np.array([model.equation.is_outside_data(scenarios, [imt]) for imt in imts])
    fixed_predictors = {"hypo_depth": defaults["hypo_depth"], **plot_data.underivable_predictors}
    return {
        "imts": [
            {"name": imt, "label": style.format_imt_label(imt, model.component), "period": get_period(imt)}
            for imt in imts
        ],
        "spectrumLabel": style.format_spectrum_label(model.component),
        "axes": {name: values.tolist() for name, values in axes.items()},
        "mechanisms": list(_MECHANISMS_BY_RAKE.values()),
        "selection": {
            "imt": imts.index(plot_data.resolve_imt(None)),
            **{name: int(np.abs(values - defaults[name]).argmin()) for name, values in axes.items()},
        },
        "fixedLabel": f"{model.component}, {format_scenario(fixed_predictors)}",
        "candidates": [candidate.name for candidate in model.pool],
        "colors": {
            "palette": style.PALETTE,
            "line": style.BLACK,
            "sigma": style.GREY,
            "sigmaMu": style.ORANGE,
        },
        "lnMedians": encode_array(ln_medians.reshape(shape), _MEDIAN_STEP, _GRID_AXES),
        "sigmas": encode_array(sigmas.reshape(shape), _SIGMA_STEP, _GRID_AXES),
        "isOutside": encode_array(is_outside.reshape(shape), 1, (5,)),
        "records": study and _build_record_data(model, study, imts),
    }


def _choose_axes(design: DesignScenarios, series_count: int) -> dict[str, Floats]:
    """Choose selectable values in the ranges of `design`, as finely as `series_count` outputs allow."""
    low, high = design.magnitude_range
    for step, vs30 in _GRIDS:
        multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
        axes: dict[str, Floats] = {
            "rake": np.array(list(_MECHANISMS_BY_RAKE)),
            "vs30": np.array(vs30, float),
            "mag": np.array([step * multiple for multiple in multiples] or [low], float),
            "rjb": np.array([rjb for rjb in _DISTANCES if rjb <= design.max_distance], float),
        }
        if series_count * math.prod(map(len, axes.values())) <= _MAX_GRID_VALUES:
            break
    return axes


def _build_record_data(model: Composite, study: Study, imts: tuple[str, ...]) -> dict[str, Any]:
    """Build the residuals (imt, record) of `model` at `imts`, for a sample of the inliers of `study`."""
    observed = study.records.reindex(columns=imts).to_numpy(float).T
    ln_observed = np.where(find_outliers(model, study, list(imts)), np.nan, np.log(observed))
    inlier_rows = np.flatnonzero(np.isfinite(ln_observed).any(axis=0))
    max_count = min(_MAX_RECORDS, _MAX_RESIDUALS // len(imts))
    rows = inlier_rows[_sample_records(study.records.iloc[inlier_rows], max_count)]
    scenarios = {name: values[rows] for name, values in study.scenarios.items()}
    records = study.records.iloc[rows].reindex(columns=["event_id", "station_id", "mag", "rjb"])
    labels = {name: pd.factorize(records[name].fillna("")) for name in ("event_id", "station_id")}
    residuals = ln_observed[:, rows] - model.equation.evaluate(scenarios, imts)["ln_median"]
    return {
        "totalCount": len(inlier_rows),
        "mag": records["mag"].round(2).tolist(),
        "rjb": records["rjb"].round(2).tolist(),
        **{
            name: {"codes": codes.tolist(), "names": list(map(str, names))}
            for name, (codes, names) in labels.items()
        },
        "residuals": encode_array(residuals, _MEDIAN_STEP, (0,)),
        "window": {"mag": MAGNITUDE_WINDOW, "factor": DISTANCE_FACTOR, "offset": DISTANCE_OFFSET},
    }


def _sample_records(records: pd.DataFrame, max_count: int) -> Any:
    """Return the row indices of up to `max_count` of `records`, omitting only from the most crowded bins.

    The bins are in magnitude and distance, so the few large and near records are all kept.
    """
    order = np.random.default_rng(0).permutation(len(records))
    shuffled = records.iloc[order]
    bins = [(2 * shuffled["mag"]).round(), (2 * np.log(shuffled["rjb"] + DISTANCE_OFFSET)).round()]
    rank_in_bin = shuffled.groupby([values.to_numpy() for values in bins]).cumcount().to_numpy()
    return np.sort(order[np.argsort(rank_in_bin, kind="stable")[:max_count]])
