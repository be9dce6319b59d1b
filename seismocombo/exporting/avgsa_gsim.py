"""AvgSA from any of the engine's GMPEs, averaged exactly as the composite is.

The engine's GmpeIndirectAvgSA is unsuitable. Its medians depend on the number of requested intensity
measures, it interpolates Akkar's correlations with an inverted slope, and it cannot construct some
correlation models.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from openquake.hazardlib import const
from openquake.hazardlib import imt as engine_imts
from openquake.hazardlib.gsim.base import GMPE

from seismocombo.core.arrays import Floats
from seismocombo.exporting.engine_context import adopt_gmpe
from seismocombo.exporting.logic_trees.nrml import CLASS_NAME
from seismocombo.model.average_sa import AverageSAConfig


class SeismoComboAvgSA(GMPE):  # type: ignore[misc]
    """The GMPE named `averaged`, constructed with `arguments`, with AvgSA added to its intensity measures.

    `correlation`, `avg_periods` and `avg_band` are the options of `export`.
    """

    DEFINED_FOR_TECTONIC_REGION_TYPE = const.TRT.ACTIVE_SHALLOW_CRUST
    DEFINED_FOR_INTENSITY_MEASURE_TYPES = frozenset({engine_imts.AvgSA})
    DEFINED_FOR_INTENSITY_MEASURE_COMPONENT = const.IMC.RotD50
    DEFINED_FOR_STANDARD_DEVIATION_TYPES = frozenset({const.StdDev.TOTAL})
    REQUIRES_SITES_PARAMETERS = frozenset[str]()
    REQUIRES_RUPTURE_PARAMETERS = frozenset[str]()
    REQUIRES_DISTANCES = frozenset[str]()

    def __init__(
        self,
        averaged: str,
        correlation: str | None = None,
        avg_periods: Sequence[float] | None = None,
        avg_band: Sequence[float] | None = None,
        **arguments: Any,
    ) -> None:
        self.gmpe = adopt_gmpe(self, averaged, arguments)
        self.averaging = AverageSAConfig.from_options(correlation, avg_periods, avg_band)

        self.DEFINED_FOR_INTENSITY_MEASURE_TYPES = frozenset(
            {engine_imts.AvgSA, *self.gmpe.DEFINED_FOR_INTENSITY_MEASURE_TYPES}
        )

    def compute(
        self,
        ctx: np.recarray,
        imts: Sequence[Any],
        mean: Floats,
        sig: Floats,
        tau: Floats,
        phi: Floats,
    ) -> None:
        """Fill `mean`, `sig`, `tau` and `phi`, each (imt, row of `ctx`), in ln units."""
        names = [imt.string for imt in imts]
        expanded_imts = list(dict.fromkeys(imt for name in names for imt in self.averaging.expand_imt(name)))
        values = np.zeros((4, len(expanded_imts), len(ctx)))
        self.gmpe.compute(ctx, list(map(engine_imts.from_string, expanded_imts)), *values)
        outputs = dict(zip(("ln_median", "sigma", "tau", "phi"), values, strict=True))
        mean[:], sig[:], tau[:], phi[:] = self.averaging.average_outputs(
            outputs, expanded_imts, names
        ).values()


def lacks_avgsa(gsim: Any) -> bool:
    """Return whether `gsim` would treat AvgSA(T) as SA(T).

    A site term or a sigma model wrapped around a composite does so too; scalar modifications do not.
    """
    if hasattr(gsim, "gsims"):
        return any(map(lacks_avgsa, gsim.gsims))
    if "AvgSA" not in type(gsim).__name__ and type(getattr(gsim, "gmpe", None)).__name__ == CLASS_NAME:
        return not (hasattr(gsim, "params") and all(name.endswith("_scalar") for name in gsim.params))
    return engine_imts.AvgSA not in gsim.DEFINED_FOR_INTENSITY_MEASURE_TYPES
