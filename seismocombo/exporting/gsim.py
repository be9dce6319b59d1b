"""The composite as an OpenQuake GMPE. Importing this module adds the class to the engine's GMPE registry."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from openquake.hazardlib import const
from openquake.hazardlib import imt as engine_imts
from openquake.hazardlib.gsim.base import GMPE

import seismocombo.exporting.avgsa_gsim
import seismocombo.exporting.converted_gsim  # noqa: F401 (these register the other classes that trees name)
from seismocombo.core.arrays import Floats
from seismocombo.core.columns import select_columns_by_kind
from seismocombo.core.errors import InputError
from seismocombo.core.imts import AVGSA, IMT_TYPES, SA, get_imt_type
from seismocombo.exporting.engine_context import ENGINE_COMPONENTS, encode_table, list_requirements
from seismocombo.exporting.engine_patches.file_arguments import parse_file_argument
from seismocombo.exporting.engine_patches.patch import Scope
from seismocombo.exporting.engine_patches.registry import PATCHES, apply_patches
from seismocombo.exporting.logic_trees.nrml import is_named_by_content
from seismocombo.exporting.logic_trees.options import check_sigma_choice
from seismocombo.exporting.prediction_cache import (
    PredictionRequest,
    draw_epsilons,
    fill_cache,
    predict_cached,
)
from seismocombo.exporting.registration import is_hook_loaded
from seismocombo.exporting.serialization import RELATIONS_VARIABLE, deserialize_model, serialize_model
from seismocombo.exporting.stations import check_station, check_station_location, get_station_coordinates
from seismocombo.model.amplification import Amplification
from seismocombo.model.average_sa import AverageSAConfig
from seismocombo.model.branches import Branch
from seismocombo.model.conditional import list_conditional_imts
from seismocombo.model.conversions.conversion import Conversion
from seismocombo.model.soil_distribution import SoilDistribution
from seismocombo.model.variant import Variant

_REGIONS = {region.value: region for region in const.TRT}


def _get_engine_imt_types(imts: Iterable[str]) -> frozenset[Any]:
    """Return the engine's types of `imts`, with AvgSA if they include SA."""
    imt_types = set(map(get_imt_type, imts))
    if SA in imt_types:
        imt_types.add(AVGSA)
    return frozenset(getattr(engine_imts, imt_type.name) for imt_type in imt_types)


def _check_slopes(slopes: Sequence[float], scaling_file: str | None) -> None:
    if len(slopes) != 2 * bool(scaling_file):
        raise InputError(
            "`slopes` needs 2 values when `scaling_file` is set, and none otherwise; got {count}. "
            "Export the model again.",
            code="invalid_slope_count",
            count=len(slopes),
        )


def _build_amplification(
    reference_vs30: float, columns: Sequence[Sequence[Any]], optional_columns: Sequence[Sequence[float]]
) -> Amplification | None:
    """Return the amplification that a branch's arguments describe, or None if they are all absent.

    `columns` and `optional_columns` are those of `Amplification`.
    """
    lengths = list(map(len, [*columns, *filter(None, optional_columns)]))
    if len(set(lengths)) > 1 or bool(reference_vs30) != any(lengths):
        raise InputError(
            "`amplified_imts`, `amplification`, `amplification_sigma` and any `rock_levels` and "
            "`amplification_scatter` need equal lengths and go with `reference_vs30`; got the lengths "
            "{lengths} and {reference_vs30}. Export the model again.",
            code="inconsistent_amplification",
            lengths=lengths,
            reference_vs30=reference_vs30,
        )
    if not reference_vs30:
        return None
    return Amplification(float(reference_vs30), *map(tuple, [*columns, *optional_columns]))


def _warn_if_unresolved(path: Path) -> None:
    """Warn if an unpatched engine may have passed `path` without its directory."""
    if not (path.is_absolute() or is_named_by_content(path) or PATCHES["resolve_file_arguments"].is_applied):
        warnings.warn(
            f"`model_file` is read from {path.absolute()}, relative to the working directory. To have it "
            "resolved against its logic tree, run `seismocombo register` in this environment.",
            stacklevel=1,
        )


class SeismoComboGMPE(GMPE):  # type: ignore[misc]
    """One branch of a composite: ln median + `epsilon` sigma_mu, with the sigmas times `sigma_factor`.

    The required predictors and the supported intensity measures are those of the model. Constructing or
    unpickling a branch applies the patches of `Scope.COMPOSITE_LOADED`.

    Args:
        model_file: A model file that seismocombo built.
        station: A recorded station, with its term and single-station sigma. Every site must be at it.
        terms: The tags of other terms of the model to add, such as "nonergodic".
        sample: The number, from 1 to `samples`, of a non-ergodic map. The maps are drawn with `seed`.
        slopes: The shifts in scaling with magnitude and distance. They require `scaling_file`.
        amplification: A factor for each of `amplified_imts`, relative to `reference_vs30` (m/s), with the
            standard errors `amplification_sigma` and the scatter `amplification_scatter` in ln units.
        rock_levels: The motion on rock at which each factor applies, if a measure has several.
        site_epsilon: With `rock_levels`, the number of standard errors by which the factors are raised.
        total_variance: Whether the sigmas include sigma_mu. A branch with a reduced sigma and a weight of 1
            always includes it.
        ratio_file: A V/H model, by which the horizontal motion is multiplied.

    The other arguments are options of `export`.
    """

    DEFINED_FOR_TECTONIC_REGION_TYPE = const.TRT.ACTIVE_SHALLOW_CRUST
    DEFINED_FOR_INTENSITY_MEASURE_TYPES = _get_engine_imt_types(IMT_TYPES)
    DEFINED_FOR_INTENSITY_MEASURE_COMPONENT = const.IMC.RotD50
    DEFINED_FOR_STANDARD_DEVIATION_TYPES = frozenset(
        {const.StdDev.TOTAL, const.StdDev.INTER_EVENT, const.StdDev.INTRA_EVENT}
    )
    # The composite has a site term, so it is valid at any reference Vs30 of an amplification job.
    DEFINED_FOR_REFERENCE_VELOCITY = None
    REQUIRES_SITES_PARAMETERS = frozenset({"vs30"})
    REQUIRES_RUPTURE_PARAMETERS = frozenset({"mag"})
    REQUIRES_DISTANCES = frozenset({"rrup"})

    def __init__(
        self,
        model_file: str,
        epsilon: float = 0.0,
        sigma_factor: float = 1.0,
        station: str | None = None,
        terms: Sequence[str] = (),
        sample: int | None = None,
        samples: int = 0,
        seed: int = 0,
        slopes: Sequence[float] = (),
        scaling_file: str | None = None,
        sigma: str = "fitted",
        sigma_mu_floor: float = 0.0,
        reference_vs30: float = 0.0,
        amplified_imts: Sequence[str] = (),
        amplification: Sequence[float] = (),
        amplification_sigma: Sequence[float] = (),
        correlation: str | None = None,
        avg_periods: Sequence[float] | None = None,
        avg_band: Sequence[float] | None = None,
        total_variance: bool = False,
        component: str | None = None,
        damping: float | None = None,
        ratio_file: str | None = None,
        rock_levels: Sequence[float] = (),
        amplification_scatter: Sequence[float] = (),
        site_epsilon: float | None = None,
    ) -> None:
        check_sigma_choice(sigma)
        self.conversion = Conversion.from_options(component, damping)
        _check_slopes(slopes, scaling_file)
        site = _build_amplification(
            reference_vs30,
            (amplified_imts, amplification, amplification_sigma),
            (rock_levels, amplification_scatter),
        )
        averaging, term_tags = AverageSAConfig.from_options(correlation, avg_periods, avg_band), tuple(terms)
        self.variant = Variant(
            term_tags, station, site, float(sigma_mu_floor), averaging, bool(total_variance), self.conversion
        )
        file_arguments = {"model_file": model_file, "scaling_file": scaling_file, "ratio_file": ratio_file}
        paths = {key: parse_file_argument(argument) for key, argument in file_arguments.items() if argument}
        self.file_uris = {key: path.absolute().as_uri() for key, path in paths.items()}
        model_path = parse_file_argument(model_file)
        _warn_if_unresolved(model_path)
        # The files are read now: the engine deletes them after this call if they came from a datastore.
        relation_paths, ratio_path = os.environ.get(RELATIONS_VARIABLE, ""), paths.get("ratio_file")
        self.serialized_model = serialize_model(
            model_path.read_bytes(),
            model_path.name,
            relation_paths,
            term_tags,
            sigma == "candidates",
            paths["scaling_file"].read_bytes() if scaling_file else b"",
            ratio_path
            and serialize_model(ratio_path.read_bytes(), ratio_path.name, relation_paths, term_tags),
        )
        self.branch = Branch(
            float(epsilon),
            float(sigma_factor),
            sample=sample,
            slopes=tuple(slopes),
            site_epsilon=float(site_epsilon or 0) if self.variant.has_nonlinear_site else None,
        )
        self.sample_count, self.seed = int(samples), int(seed)
        equation = deserialize_model(self.serialized_model)
        check_station(equation, station)
        self.variant.check_conversions(equation)
        if sample is not None:
            if not (equation.has_nonergodic_terms and 1 <= sample <= samples and samples > 1):
                raise InputError(
                    "`sample` = {sample} of `samples` = {samples} needs non-ergodic terms, at least 2 "
                    "samples, and a number from 1 to `samples`. Export the model again.",
                    code="invalid_sample",
                    sample=sample,
                    samples=samples,
                )
            apply_patches(Scope.SAMPLED_TREE)
        self.predictors = sorted(equation.list_required_columns(term_tags))
        required = frozenset(self.predictors)
        if unavailable := required.intersection(select_columns_by_kind("text", "time")):
            raise InputError(
                "These `terms` need {column}, which no job has. Remove them from the branch.",
                code="column_unavailable_in_jobs",
                column=min(unavailable),
            )
        if station is not None and get_station_coordinates(equation, station) is not None:
            required |= {"lon", "lat"}
        self.__dict__.update(list_requirements(required))
        self.DEFINED_FOR_INTENSITY_MEASURE_TYPES = _get_engine_imt_types(
            [*equation.imts, *list_conditional_imts(equation)]
        )
        self.DEFINED_FOR_INTENSITY_MEASURE_COMPONENT = ENGINE_COMPONENTS[
            self.conversion.component or equation.output_component
        ]
        if equation.tectonic_region in _REGIONS:
            self.DEFINED_FOR_TECTONIC_REGION_TYPE = _REGIONS[equation.tectonic_region]
        _apply_branch_patches(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a branch in a worker, which unpickles it without calling `__init__`."""
        self.__dict__.update(state)
        _apply_branch_patches(self)

    # The engine's metaclass requires exactly this annotation of `ctx`.
    def compute(
        self,
        ctx: np.recarray,
        imts: Sequence[Any],
        mean: Floats,
        sig: Floats,
        tau: Floats,
        phi: Floats,
    ) -> None:
        """Fill `mean`, `sig`, `tau` and `phi`, each (imt, row of `ctx`), in ln of each measure's unit."""
        if self.variant.station is not None and hasattr(ctx, "lon"):
            check_station_location(
                deserialize_model(self.serialized_model), self.variant.station, ctx.lon, ctx.lat
            )
        table, branch = encode_table(self.predictors, ctx), self.branch
        outputs = predict_cached(request := _build_request(self, imts), table)
        if branch.sample:
            epsilons = draw_epsilons(request, table, branch.sample - 1, self.sample_count, self.seed)
            branch = replace(branch, epsilon=epsilons)
        mean[:], sig[:], tau[:], phi[:] = branch.apply(outputs).values()


# These are functions because the engine's metaclass forbids additional methods.


def _apply_branch_patches(gsim: SeismoComboGMPE) -> None:
    apply_patches(Scope.COMPOSITE_LOADED)
    if gsim.variant.has_nonlinear_site:
        apply_patches(Scope.NONLINEAR_SITE)


def has_nonlinear_site(gsim: Any) -> bool:
    """Return whether `gsim`, which may be any GMPE, is a composite on nonlinear soil."""
    return isinstance(gsim, SeismoComboGMPE) and gsim.variant.has_nonlinear_site


def build_soil_distributions(maker: Any, ctx: Any) -> dict[int, list[SoilDistribution]]:
    """Build the distributions at `ctx` by measure, for each GMPE of `maker` that `has_nonlinear_site`."""
    distributions = {}
    for index, gsim in enumerate(maker.gsims):
        if has_nonlinear_site(gsim):
            request = _build_request(gsim, maker.imts)
            distributions[index] = SoilDistribution.from_outputs(
                gsim.variant.amplification,
                predict_cached(request, encode_table(gsim.predictors, ctx)),
                request.normalize_imts(),
                gsim.branch,
                total_variance=request.variant.total_variance,
            )
    return distributions


def _build_request(gsim: SeismoComboGMPE, imts: Sequence[Any]) -> PredictionRequest:
    variant = replace(gsim.variant, total_variance=True) if is_only_median(gsim) else gsim.variant
    return PredictionRequest(gsim.serialized_model, variant, tuple(imt.string for imt in imts))


def is_only_median(gsim: SeismoComboGMPE) -> bool:
    """Return whether `gsim` is a median with a reduced sigma that has all the weight of its tree."""
    return (
        gsim.variant.has_reduced_sigma
        and gsim.branch.is_median
        and getattr(gsim, "weight", {"weight": 0})["weight"] == 1
    )


def prefetch_predictions(gsims: Iterable[Any], contexts: Sequence[Any], imts: Sequence[Any]) -> None:
    """Evaluate the composites among `gsims` on all `contexts` at once, and cache the result for each."""
    gsims_by_request = {
        _build_request(gsim, imts): gsim for gsim in gsims if isinstance(gsim, SeismoComboGMPE)
    }
    fill_cache(
        (request, [encode_table(gsim.predictors, ctx) for ctx in contexts])
        for request, gsim in gsims_by_request.items()
    )


# An installed hook, of any release, does nothing but import this module after hazardlib.
if is_hook_loaded():
    apply_patches(Scope.REGISTERED)
