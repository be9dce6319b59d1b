"""What the GMPE classes of this package share: the engine's names, contexts and wrapped GMPEs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from openquake.hazardlib import const
from openquake.hazardlib.contexts import ContextMaker
from openquake.hazardlib.gsim.base import registry

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import GEOLOGY, select_columns_by_role
from seismocombo.core.errors import InputError

ENGINE_COMPONENTS = {
    "RotD50": const.IMC.RotD50,
    "RotD100": const.IMC.RotD100,
    "GMRotI50": const.IMC.GMRotI50,
    "geometric_mean": const.IMC.GEOMETRIC_MEAN,
    "larger": const.IMC.GREATER_OF_TWO_HORIZONTAL,
    "random": const.IMC.RANDOM_HORIZONTAL,
    "vertical": const.IMC.VERTICAL,
    "V/H": const.IMC.VERTICAL_TO_HORIZONTAL_RATIO,
}


def list_requirements(columns: Iterable[str]) -> dict[str, frozenset[str]]:
    """Divide `columns` among the attributes in which a GMPE declares them."""
    required = frozenset(columns)
    return {
        "REQUIRES_DISTANCES": required.intersection(select_columns_by_role("distance")),
        "REQUIRES_SITES_PARAMETERS": required.intersection(select_columns_by_role("site")),
        "REQUIRES_RUPTURE_PARAMETERS": required.intersection(select_columns_by_role("rupture")),
    }


def _encode_geology(geology: Any) -> Floats:
    """Convert the engine's `geology` column, which holds byte strings, to indices into `GEOLOGY`."""
    unique_names, indices = np.unique(geology, return_inverse=True)
    eras = [name.decode().upper() for name in unique_names]
    if unknown_eras := [era for era in eras if era not in GEOLOGY]:
        raise InputError(
            "The job has the geology {geology!r}. Give one of {choices}.",
            code="unknown_job_geology",
            geology=unknown_eras[0],
            choices=", ".join(GEOLOGY),
        )
    return np.array([GEOLOGY.index(era) for era in eras], float)[indices]


def encode_table(predictors: Sequence[str], ctx: Any) -> bytes:
    """Return the `predictors` in the engine's context `ctx` as the bytes of an array (predictor, row)."""
    table = np.empty((len(predictors), len(ctx)))
    for column, name in zip(table, predictors, strict=True):
        column[:] = _encode_geology(ctx.geology) if name == "geology" else getattr(ctx, name)
    return table.tobytes()


def adopt_gmpe(wrapper: Any, name: str, arguments: dict[str, Any]) -> Any:
    """Construct the GMPE `name` with `arguments`, give `wrapper` its declarations, and return it."""
    gmpe = registry[name](**arguments)
    for attribute in dir(gmpe):
        # The engine locates its bundled tables through `gmpe_table`.
        if attribute.startswith(("REQUIRES_", "DEFINED_FOR_")) or attribute == "gmpe_table":
            setattr(wrapper, attribute, getattr(gmpe, attribute))
    # The ContextMaker adds the site parameters that a ModifiableGMPE's modifications require.
    maker = ContextMaker("*", [gmpe], {"imtls": {}})
    wrapper.REQUIRES_SITES_PARAMETERS = frozenset(maker.REQUIRES_SITES_PARAMETERS)
    return gmpe
