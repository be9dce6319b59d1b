"""OpenQuake's correlation models, keyed by the option values that select them in a job."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from seismocombo.candidates.openquake.hazardlib import import_hazardlib
from seismocombo.core.arrays import Floats
from seismocombo.core.imts import get_period

JB2009 = {False: "JB2009 (vs30_clustering False)", True: "JB2009 (vs30_clustering True)"}
# A job leaves the option empty for no correlation.
NO_MODEL = "(empty)"
# The periods in s that the tables of every AvgSA model cover.
AVGSA_PERIOD_RANGE = 0.05, 4.0
_BETWEEN_EVENT_MODELS = ("GodaAtkinson2009", "FullCrossCorrelation", "NoCrossCorrelation")


def _import_hazardlib_module(name: str) -> ModuleType:
    """Import the module `name` of `openquake.hazardlib`."""
    import_hazardlib()
    return import_module(f"openquake.hazardlib.{name}")


def _convert_to_engine_imt(imt: str) -> Any:
    """Convert `imt` to OpenQuake's IMT object."""
    return _import_hazardlib_module("imt").from_string(imt)


def compute_cross_correlation(model: str, imts: Sequence[str]) -> Floats:
    """Return the matrix (imt, imt) of `model`, a value of `cross_correlation` such as BakerJayaram2008."""
    correlation, engine_imts = (
        getattr(_import_hazardlib_module("cross_correlation"), model)(),
        list(map(_convert_to_engine_imt, imts)),
    )
    return np.array(
        [[correlation.get_correlation(first, second) for first in engine_imts] for second in engine_imts],
        float,
    )


def compute_between_event_models(imts: Sequence[str]) -> dict[str, Floats]:
    """Return the matrix at `imts` of each `cross_correlation`, a job's model of the event terms."""
    return {name: compute_cross_correlation(name, imts) for name in _BETWEEN_EVENT_MODELS}


def compute_total_residual_models(imts: Sequence[str]) -> dict[str, Floats]:
    """Return the matrix of each `corr_func` of AvgSA. `imts` must be SA within `AVGSA_PERIOD_RANGE`."""
    models = _import_hazardlib_module("gsim.mgmpe.generic_gmpe_avgsa").CORRELATION_FUNCTION_HANDLES
    periods = np.array([get_period(imt) for imt in imts])
    return {name: np.array(model(periods).rho, float) for name, model in models.items() if name != "none"}


def compute_spatial_models(imt: str, separations: Floats) -> dict[str, Floats]:
    """Return the correlation of each `ground_motion_correlation_model` at `imt` and `separations` (km)."""
    models, engine_imt = _import_hazardlib_module("correlation"), _convert_to_engine_imt(imt)
    return {
        **{
            name: models.jbcorrelation(separations, engine_imt, clustering)
            for clustering, name in JB2009.items()
        },
        "HM2018": models.hmcorrelation(separations, engine_imt),
        NO_MODEL: np.zeros_like(separations),
    }
