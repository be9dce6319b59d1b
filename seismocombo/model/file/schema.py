"""The keys of an equation in a model file, and the attributes that they map to.

Keys never change: `with_attribute` names the attribute where it differs. A key that is added with
`with_default`, or a term with a new tag, needs no new format version. See docs/model-file.md.
"""

from seismocombo.model.extrapolation import Z90, Extrapolation
from seismocombo.model.file.codecs import (
    ARRAY,
    INDICES,
    NUMBER,
    TEXT,
    Codec,
    create_list_codec,
    create_mapping_codec,
    create_optional_codec,
    create_record_codec,
    create_union_codec,
)
from seismocombo.model.median import DesignLayout, Median
from seismocombo.model.regional_terms import GaussianBasis, RegionalTerm
from seismocombo.model.support import Support
from seismocombo.model.terms.nonergodic.kernels import Field, Kernel
from seismocombo.model.terms.nonergodic.magnitude_scaling import MagnitudeScaling
from seismocombo.model.terms.nonergodic.posterior import NonErgodicTerms
from seismocombo.model.terms.shared_sites import SharedSites
from seismocombo.model.terms.stations import StationTerms
from seismocombo.model.variability import Variability
from seismocombo.stats.regimes import Regimes

_NUMBERS = create_list_codec(NUMBER)
_REGIONAL_TERM = create_record_codec(
    RegionalTerm,
    factors=create_list_codec(
        create_record_codec(GaussianBasis, predictor=TEXT, centres=_NUMBERS, width=NUMBER)
    ),
)
_LAYOUT = create_record_codec(
    DesignLayout,
    regimes=create_record_codec(Regimes, edges=create_list_codec(_NUMBERS), shape=TEXT),
    distance=TEXT,
    regional=create_list_codec(_REGIONAL_TERM),
)
_EXTRAPOLATION = create_record_codec(
    Extrapolation,
    taper_length=NUMBER,
    ramp_length=NUMBER,
    least_spread=NUMBER.with_attribute("min_spread"),
    far_parameter_sd=NUMBER,
    enough_earthquakes=NUMBER.with_attribute("sufficient_earthquake_count"),
    far=_REGIONAL_TERM.with_attribute("far_term"),
    remainders=ARRAY.with_attribute("far_coefficients"),
    adjustments=ARRAY.with_attribute("rms_adjustments"),
    max_departure_sigmas=NUMBER.with_default(Z90),
)
_MEDIAN = create_record_codec(
    Median,
    layout=_LAYOUT,
    prior_weights=ARRAY,
    anchor=ARRAY,
    loadings=ARRAY,
    coefficients=ARRAY,
    parameter_root=ARRAY,
    structure_root=ARRAY,
    extrapolation=create_optional_codec(_EXTRAPOLATION),
)
_VARIABILITY = create_record_codec(
    Variability,
    sigma_weights=ARRAY,
    typical_sigma=NUMBER,
    tau_share=NUMBER,
    magnitudes=ARRAY,
    distances=ARRAY,
    tau_factor=ARRAY,
    phi_factor=ARRAY,
    site_share=ARRAY,
)
_SUPPORT = create_record_codec(
    Support,
    ranges=create_mapping_codec(ARRAY),
    gaps=ARRAY,
    nodes=create_list_codec(ARRAY),
    earthquakes=ARRAY.with_attribute("earthquake_counts"),
    ordinary_gap=NUMBER,
    ordinary_ln_depth=NUMBER,
    per_ln_period=NUMBER,
)

_KERNEL = create_record_codec(
    Kernel,
    axis=TEXT,
    length=create_optional_codec(NUMBER),
    trait=create_optional_codec(TEXT).with_attribute("covariate"),
    trait_length=NUMBER.with_attribute("covariate_length"),
    share=NUMBER.with_attribute("covariate_share"),
    corner_magnitude=create_optional_codec(NUMBER).with_default(None),
    broadens=Codec(bool, bool).with_default(True),
)

_MAGNITUDE_SCALING = create_optional_codec(
    create_record_codec(
        MagnitudeScaling,
        magnitudes=ARRAY,
        distances=ARRAY,
        allowances=ARRAY,
        min_distance=NUMBER,
        path_field=TEXT,
        rupture_lengths=NUMBER,
    )
).with_default(None)

TERMS = {
    NonErgodicTerms.tag: create_record_codec(
        NonErgodicTerms,
        fields=create_list_codec(
            create_record_codec(Field, name=TEXT, part=TEXT, first=_KERNEL, second=_KERNEL)
        ),
        trend_field=TEXT,
        ids=create_list_codec(TEXT).with_attribute("station_ids"),
        nodes=create_mapping_codec(create_mapping_codec(ARRAY)),
        positions=create_mapping_codec(INDICES).with_attribute("node_indices"),
        variances=ARRAY,
        weights=ARRAY,
        blending=ARRAY.with_attribute("period_blending"),
        bands=INDICES.with_attribute("band_indices"),
        band_variances=ARRAY,
        explaining=ARRAY.with_attribute("variance_weights"),
        aleatory_variances=ARRAY,
        aleatory_shares=ARRAY,
        excesses=ARRAY.with_attribute("station_excesses"),
        station_length=NUMBER,
        strongest=ARRAY.with_attribute("max_ln_medians"),
        nonlinear_share=NUMBER,
        linear_vs30=NUMBER,
        carry_length=NUMBER.with_attribute("decay_length"),
        shared=create_optional_codec(
            create_record_codec(
                SharedSites,
                ids=create_list_codec(TEXT).with_attribute("station_ids"),
                places=ARRAY.with_attribute("coordinates"),
                means=ARRAY,
                explained=ARRAY.with_attribute("explained_variances"),
                usual_magnitude=NUMBER.with_attribute("typical_magnitude"),
                magnitude_share=NUMBER,
                carry_length=NUMBER.with_attribute("decay_length"),
            )
        )
        .with_default(None)
        .with_attribute("shared_sites"),
        scaling=_MAGNITUDE_SCALING,
        station_errors=create_optional_codec(ARRAY).with_default(None),
    ),
    StationTerms.tag: create_record_codec(
        StationTerms,
        ids=create_list_codec(TEXT).with_attribute("station_ids"),
        vs30=ARRAY,
        site=create_mapping_codec(ARRAY).with_attribute("site_parameters"),
        usual_magnitudes=ARRAY.with_attribute("typical_magnitudes"),
        counts=ARRAY.with_attribute("record_counts"),
        magnitudes=ARRAY,
        terms=ARRAY,
        errors=ARRAY.with_attribute("standard_errors"),
        strongest=ARRAY.with_attribute("max_ln_medians"),
        nonlinear_shares=ARRAY,
        carry_length=NUMBER.with_attribute("decay_length"),
        # `decode_equation` recovers the coordinates of a file that lacks them.
        coordinates=ARRAY.with_default(None),
        fills_unknown_parameters=Codec(bool, bool).with_default(False),
        scaling=_MAGNITUDE_SCALING,
    ),
}
# Every saved field of `Equation` except `pool`, which the candidates' specs describe.
EQUATION = {
    "imts": create_list_codec(TEXT),
    "horizontal": TEXT,
    "tectonic_region": create_optional_codec(TEXT),
    "magnitude_range": _NUMBERS,
    "distance_range": _NUMBERS.with_default((0.0, 500.0)),
    "median": _MEDIAN,
    "variability": _VARIABILITY,
    "support": _SUPPORT,
    "spectral_variance_share": NUMBER.with_default(0.0),
    "spectral_departure_share": NUMBER.with_default(0.0),
    "rotd100_ratios": create_mapping_codec(NUMBER).with_default({}),
    "horizontal_correlations": create_mapping_codec(_NUMBERS).with_default({}),
    "terms": create_list_codec(create_union_codec(TERMS)),
}
CHECK_VALUES = create_mapping_codec(ARRAY)
