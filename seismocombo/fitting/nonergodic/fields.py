"""The fields of the Gaussian process. `Priors` has their lengths and prior standard deviations.

Correlation lengths are fixed, with two fields where one length is not enough. Only the variances are
estimated. Each field's covariance is its variance times a product of these kernels, for points d km apart:

    S(l) = exp(-d / l)                               sites
    H(l) = S(l) l sqrt(u u') / w^3                   hypocentres; u = l^2 + length^2 / 12, w^2 = (u + u') / 2
    X(l; s) = 1 - s + s exp(-(delta X / l)^2 / 2)    a covariate X; s is 1 if not given

The rupture length is that of Wells and Coppersmith (1994), and the factor in H that of Paciorek and Schervish
(2006). The covariates are L = ln(Rrup + 5), V = ln Vs30, Z = ln(depth + 5) and F = -ln(f_c + f_0) in
magnitude units, where f_c is the source's corner frequency and f_0 that of `corner_magnitude`. With the
default priors and C = F(0.8; 0.3), the fields are:

    source                        H(100) C
    source_decay, site_decay      H(200) Z(0.5) L(1), S(200) V(0.5) L(1)
    site_far, site_near, station  S(80) V(0.5; 0.6) C, S(8) V(0.5; 0.6) C, S(1) C
    path_region, path_station     H(40) C S(80), H(40) C S(1)
    aleatory                      a constant by sequence and by earthquake, and S(80) within an earthquake
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.priors import Priors
from seismocombo.model.terms.nonergodic.kernels import Field, Kernel

TREND, REGIONAL_PATH = "source_decay", "path_region"
# The next field whose range lies within that of each key, on both axes.
_NESTED_FIELDS = {
    "site_far": "site_near",
    "site_near": "station",
    "station": "path_station",
    REGIONAL_PATH: "path_station",
}


@dataclass(frozen=True, eq=False)
class FieldSet:
    """The prior of the Gaussian process.

    Attributes:
        repeatable: The fields that repeat in future earthquakes, from broad to narrow.
        aleatory: The fields that are independent between sequences or earthquakes, as (group, kernel within
            the group). Without them, the pattern of one earthquake would be taken as repeatable.
        station_kernel: The kernel of a station's own term.
        prior_variances: The prior s_i^2 (variance,).
    """

    repeatable: tuple[Field, ...]
    aleatory: tuple[tuple[str, Kernel], ...]
    station_kernel: Kernel
    prior_variances: Floats

    @classmethod
    def from_priors(cls, priors: Priors) -> Self:
        """Build the fields from the lengths and spreads in `priors`."""
        constant, distance = Kernel("distance"), Kernel("distance", None, "rrup", priors.distance_length)
        magnitude = Kernel(
            "magnitude", None, "mag", priors.corner_length, priors.magnitude_share, priors.corner_magnitude
        )
        source, path_start = (
            replace(magnitude, axis="source", length=length)
            for length in (priors.source_length, priors.path_length)
        )
        region, neighbourhood, station = (Kernel("site", length) for length in priors.site_lengths)
        far_site, near_site = (
            Kernel("site", kernel.length, "vs30", priors.covariate_length, priors.vs30_share)
            for kernel in (region, neighbourhood)
        )
        depth, soil = (
            Kernel(axis, priors.attenuation_length, covariate, priors.covariate_length)
            for axis, covariate in (("source", "hypo_depth"), ("site", "vs30"))
        )
        repeatable = {
            Field("source", "source", source, constant): priors.source_spread,
            Field(TREND, "path", depth, distance): priors.attenuation_spread,
            Field("site_decay", "path", distance, soil): priors.attenuation_spread,
            Field("site_far", "site", magnitude, far_site): priors.site_spreads[0],
            Field("site_near", "site", magnitude, near_site): priors.site_spreads[1],
            Field("station", "site", magnitude, station): priors.site_spreads[2],
            Field(REGIONAL_PATH, "path", path_start, region): priors.path_spreads[0],
            Field("path_station", "path", path_start, station): priors.path_spreads[1],
        }
        aleatory = (
            ("sequence", constant),
            ("earthquake", constant),
            ("earthquake", region),
        )
        spreads = [*repeatable.values(), *priors.aleatory_spreads]
        return cls(tuple(repeatable), aleatory, station, np.square(spreads))

    @property
    def nested_field_indices(self) -> list[int | None]:
        """For each repeatable field, the index of the next one that is nested in it, or None."""
        indices = {field.name: index for index, field in enumerate(self.repeatable)}
        return [indices[_NESTED_FIELDS[name]] if name in _NESTED_FIELDS else None for name in indices]
