"""What a model file stores about its inputs, so that a fit can be traced and its candidates checked."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.candidates import Pool
from seismocombo.core.arrays import Floats
from seismocombo.core.history import HistoryEvent
from seismocombo.core.version import __version__
from seismocombo.model.fitted_earthquakes import encode_earthquakes
from seismocombo.study.study import Study

_LIBRARIES = ("openquake.engine", "numpy", "scipy", "pandas")
_CHECK_SCENARIO_COUNT = 7


def build_provenance(study: Study, history: list[HistoryEvent], kept: Pool) -> dict[str, Any]:
    """Describe the library versions, and the records of `study` by hash, counts, `history` and steps.

    The model file holds the `kept` candidates. The others are recorded here, so that the fit can be repeated.
    """
    digest, kept_names = hashlib.sha256(), {candidate.name for candidate in kept}
    for array in (study.ln_observed, study.events, study.stations, *study.scenarios.values()):
        digest.update(np.nan_to_num(array.astype("<f8"), nan=-999.0).tobytes())
    digest.update(pd.Series([*study.imts, *study.station_ids]).to_json().encode())
    return {
        "versions": {"seismocombo": __version__, **_read_library_versions()},
        "records": {
            "source": study.records.attrs.get("source"),
            "sha256": digest.hexdigest(),
            "count": len(study.records),
            "events": int(study.events.max()) + 1,
            "stations": len(study.station_ids),
            "earthquakes": encode_earthquakes(study.records, study.imts),
            "history": history,
            "steps": study.records.attrs.get("provenance", {}).get("steps", []),
        },
        "excluded_candidates": [
            candidate.to_spec() for candidate in study.pool if candidate.name not in kept_names
        ],
    }


def build_check_values(study: Study, predictors: Iterable[str]) -> dict[str, Floats]:
    """Sample the `predictors` and the candidates' ln medians at a few grid scenarios of `study`.

    Loading a model evaluates the candidates there again, to detect a change in their implementation.
    """
    scenarios = study.grid.scenarios
    indices = np.linspace(0, len(scenarios["mag"]) - 1, _CHECK_SCENARIO_COUNT + 2).astype(int)[1:-1]
    check_values = {name: scenarios[name][indices].astype(float) for name in sorted(predictors)}
    check_values["ln_median"] = study.grid_values.ln_median[:, :, indices]
    return check_values


@cache
def _read_library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}
