"""Any of the engine's GMPEs, converted to a component and damping exactly as the composite is."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from openquake.hazardlib import const
from openquake.hazardlib.gsim.base import GMPE

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import ROTD50, VERTICAL
from seismocombo.core.errors import InputError
from seismocombo.core.imts import parse_imt
from seismocombo.exporting.engine_context import (
    ENGINE_COMPONENTS,
    adopt_gmpe,
    encode_table,
    list_requirements,
)
from seismocombo.exporting.engine_patches.file_arguments import parse_file_argument
from seismocombo.exporting.logic_trees.components import get_gsim_component
from seismocombo.exporting.prediction_cache import PredictionBatch, PredictionRequest
from seismocombo.exporting.serialization import RELATIONS_VARIABLE, deserialize_model, serialize_model
from seismocombo.model.conversions import vertical
from seismocombo.model.conversions.conversion import Conversion
from seismocombo.model.conversions.random_ratio import build_outputs
from seismocombo.model.variant import Variant


class SeismoComboConverted(GMPE):  # type: ignore[misc]
    """The GMPE named `converted`, constructed with `arguments`, in another component or damping.

    `component` and `damping` are the options of `export`. `ratio_file` is a V/H model, by which the GMPE is
    multiplied. No branch carries that model's sigma_mu here, so it is added to tau.
    """

    DEFINED_FOR_TECTONIC_REGION_TYPE = const.TRT.ACTIVE_SHALLOW_CRUST
    DEFINED_FOR_INTENSITY_MEASURE_TYPES = frozenset[Any]()
    DEFINED_FOR_INTENSITY_MEASURE_COMPONENT = const.IMC.RotD50
    DEFINED_FOR_STANDARD_DEVIATION_TYPES = frozenset({const.StdDev.TOTAL})
    REQUIRES_SITES_PARAMETERS = frozenset[str]()
    REQUIRES_RUPTURE_PARAMETERS = frozenset[str]()
    REQUIRES_DISTANCES = frozenset[str]()

    def __init__(
        self,
        converted: str,
        component: str | None = None,
        damping: float | None = None,
        ratio_file: str | None = None,
        **arguments: Any,
    ) -> None:
        self.gmpe = adopt_gmpe(self, converted, arguments)
        if hasattr(self.gmpe, "weights_signs") or converted == "AvgPoeGMPE":
            raise InputError(
                "{gmpe} is a mixture, which has no single median to convert. Give each member a branch.",
                code="conversion_of_mixture",
                gmpe=converted,
            )
        self.conversion = Conversion.from_options(component, damping)
        self.source = get_gsim_component(self.gmpe)
        self.serialized_ratio, required = None, {"mag", "rrup"}
        if ratio_file:
            path = parse_file_argument(ratio_file)

            relation_paths = os.environ.get(RELATIONS_VARIABLE, "")
            self.serialized_ratio = serialize_model(path.read_bytes(), path.name, relation_paths)
            ratio = deserialize_model(self.serialized_ratio)
            vertical.check_vertical_ratio(self.source, ratio)
            required |= ratio.requires
        unconverted = VERTICAL if ratio_file else self.source
        self.conversion.check_source(unconverted)
        for name, columns in list_requirements(required).items():
            setattr(self, name, columns.union(getattr(self, name)))
        self.DEFINED_FOR_INTENSITY_MEASURE_COMPONENT = ENGINE_COMPONENTS[
            self.conversion.component or unconverted
        ]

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
        names = [_parse_convertible_imt(imt.string, self.gmpe) for imt in imts]
        self.gmpe.compute(ctx, imts, mean, sig, tau, phi)
        outputs, source = build_outputs(mean, sig, tau, phi), self.source
        scenarios = {"mag": ctx.mag.astype(float), "rrup": ctx.rrup.astype(float)}
        if self.serialized_ratio:
            equation = deserialize_model(self.serialized_ratio)
            request = PredictionRequest(self.serialized_ratio, Variant(), tuple(names))
            ratio = PredictionBatch(request, [encode_table(sorted(equation.requires), ctx)]).outputs
            outputs = vertical.multiply_by_vertical_ratio(
                Conversion(ROTD50).apply(outputs, scenarios, names, source, {}),
                ratio,
                vertical.interpolate_correlations(equation, names),
            )
            outputs |= {name: np.hypot(outputs[name], ratio["sigma_mu"]) for name in ("sigma", "tau")}
            source = VERTICAL
        outputs = self.conversion.apply(outputs, scenarios, names, source, {})
        has_parts = np.hypot(tau, phi) > 0
        mean[:], sig[:] = outputs["ln_median"], outputs["sigma"]
        tau[:], phi[:] = has_parts * outputs["tau"], has_parts * outputs["phi"]


def _parse_convertible_imt(name: str, gmpe: Any) -> str:
    """Return the standard spelling of the measure `name` of `gmpe`. No ratio converts any other."""
    if imt := parse_imt(name):
        return imt
    raise InputError(
        "No ratio converts the {imt} of {gmpe} to another component or damping. Request SA, or for AvgSA "
        "give the tree a GMPE of SA.",
        code="unconvertible_imt",
        imt=name,
        gmpe=type(gmpe).__name__,
    )
