"""The Gaussian process posterior of the source, site and path terms at any hypocentre and site."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from dataclasses import field as dataclass_field
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from seismocombo.core.arrays import Floats, Ints, Scenarios
from seismocombo.core.columns import COORDINATES
from seismocombo.model.terms.nonergodic.common_error import compute_absorbed_variance
from seismocombo.model.terms.nonergodic.cross_covariance import (
    CrossCovariance,
    WeightGrid,
    find_unique_points,
    split_into_blocks,
)
from seismocombo.model.terms.nonergodic.kernels import (
    AxisCorrelations,
    Field,
    Points,
    build_points,
    compute_variance_fraction,
    count_points,
    select_points,
)
from seismocombo.model.terms.nonergodic.magnitude_scaling import MagnitudeScaling
from seismocombo.model.terms.protocol import TermEffect
from seismocombo.model.terms.shared_sites import SharedSites, combine_site_posteriors
from seismocombo.model.terms.stations import compute_retained_fraction, compute_soil_softness

PARTS = ("source", "site", "path")
# A source or site without coordinates is located this far from the Earth and from every other such point.
UNKNOWN_LOCATION_KM = 1e5
# `station_id` takes precedence over coordinates within this distance. Beyond it, the id is a collision.
_SAME_STATION_KM = 5.0
_REMOTE_SITE_KM = 300.0
_NEIGHBOUR_COUNT = 4
# Sufficient for a job that requests one intensity measure at a time.
_MAX_CACHED_GRIDS = 400


@dataclass(frozen=True)
class NonErgodicTerms:
    """The posterior of several Gaussian random fields, stored as weights on the records.

    Attributes:
        fields: The random fields, each of which belongs to one of `PARTS`.
        trend_field: The name of the field for the regional trend with magnitude and distance.
        station_ids: The ids of the first site nodes.
        nodes: The records' distinct points on each axis.
        node_indices: Each record's node on each axis.
        variances: The fields' prior variances (imt, field).
        weights: The records' weights (imt, record) in the posterior mean.
        period_blending: A matrix (imt, imt) that smooths `weights` across periods. It applies to all fields
            but those of a site, since only a site can resonate. From format 3 it is the identity.
        band_indices: Each intensity measure's period band. The measures of a band share their uncertainty.
        band_variances: The fields' prior variances (band, field).
        variance_weights: The weights (band, field, record) on the squared kernels, whose sum is the
            variance that the records explain.
        aleatory_variances: The non-repeatable variances (imt, 2), between and within earthquakes.
        aleatory_shares: Those as fractions of the squared ergodic tau and phi_SS at the records.
        station_excesses: The part (imt, site) of a station's term that applies to that station alone.
        station_length: The distance in km over which that excess decays.
        max_ln_medians: The ln median (imt, site) up to which a site term is verified, as in `StationTerms`.
        nonlinear_share: The fraction of a soft site's term that decays in stronger shaking.
        linear_vs30: The Vs30 in m/s from which a site's response is linear.
        decay_length: The excess in ln median over which that fraction decays.
        shared_sites: The site terms from other tectonic settings' records, if any.
        scaling: The limit on the terms' decrease with magnitude. Files before format 3 have none.
        station_errors: The amount (imt, site) that the limits on one record's influence withhold from a
            station's term. It adds to sigma_mu. Files before format 3 have none.
    """

    tag: ClassVar[str] = "nonergodic"
    requires: ClassVar[frozenset[str]] = frozenset({*COORDINATES, "mag", "hypo_depth", "rrup", "vs30"})
    output_names: ClassVar[tuple[str, ...]] = tuple(f"{part}_term" for part in PARTS)

    fields: tuple[Field, ...]
    trend_field: str
    station_ids: tuple[str, ...]
    nodes: Mapping[str, Points]
    node_indices: Mapping[str, Ints]
    variances: Floats
    weights: Floats
    period_blending: Floats
    band_indices: Ints
    band_variances: Floats
    variance_weights: Floats
    aleatory_variances: Floats
    aleatory_shares: Floats
    station_excesses: Floats
    station_length: float
    max_ln_medians: Floats
    nonlinear_share: float
    linear_vs30: float
    decay_length: float
    shared_sites: SharedSites | None = None
    scaling: MagnitudeScaling | None = None
    station_errors: Floats | None = None
    _grids: dict[object, WeightGrid] = dataclass_field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def compute_effect(
        self, scenarios: Scenarios, imt_indices: Sequence[int], outputs: Mapping[str, Floats]
    ) -> TermEffect:
        """Compute the terms at `scenarios`, and repartition the ergodic variance in `outputs`.

        The repeatable part of the ergodic variance leaves sigma. What the records do not explain of it
        becomes epistemic.
        """
        points, indices = self.locate_scenarios(scenarios), list(imt_indices)
        bands, band_rows = np.unique(self.band_indices[indices], return_inverse=True)
        mag = points["source"]["mag"]
        magnitudes = self.scaling.select_magnitudes(mag) if self.scaling else None
        means, posterior_variances = self.compute_posterior(
            points, indices, bands, 0 if magnitudes is None else len(magnitudes)
        )
        neighbours, neighbour_weights, distances = self._weight_nearest_sites(points["site"]["place"])
        max_ln_medians = np.sum(self.max_ln_medians[indices][:, neighbours] * neighbour_weights, axis=2)
        nonlinear_share = self.nonlinear_share * compute_soil_softness(
            points["site"]["vs30"], self.linear_vs30
        )
        retained = compute_retained_fraction(
            outputs["ln_median"] - max_ln_medians, nonlinear_share, self.decay_length
        )

        prior_variances = self.compute_prior_variances(points, bands)
        # The ergodic sigma_mu is the uncertainty of this same trend, so it must not count twice.
        trend_index = [field.name for field in self.fields].index(self.trend_field)
        explained_shares = (1 - posterior_variances / prior_variances).clip(0.0, 1.0)
        double_counted = explained_shares[trend_index, band_rows] * outputs["sigma_mu"] ** 2
        is_in_part = np.array([[field.part == part for field in self.fields] for part in PARTS], float)
        part_variances = (is_in_part @ self.band_variances[bands].T)[:, band_rows, None]
        prior_variances, posterior_variances = (
            np.einsum("pf,fbs->pbs", is_in_part, values)[:, band_rows]
            for values in (prior_variances, posterior_variances)
        )
        withheld = self._interpolate_station_values(
            self.station_errors, indices, neighbours, neighbour_weights, distances
        )
        if self.shared_sites:
            site_coordinates, site_variances = (
                points["site"]["place"],
                (posterior_variances[1], prior_variances[1]),
            )
            # The mean is needed at each of `magnitudes`, and the variance at the scenario's own.
            for_mean, for_variance = (
                self.shared_sites.evaluate(indices, site_coordinates, values, self.station_length)
                for values in (mag if magnitudes is None else magnitudes[:, None, None], mag)
            )
            means[1] = combine_site_posteriors(
                means[1], site_variances[0] + withheld**2, site_variances[1], *for_mean
            )[0]
            posterior_variances[1] = combine_site_posteriors(np.zeros(()), *site_variances, *for_variance)[1]
        means[1] *= retained
        if self.scaling:
            means = self.scaling.interpolate_terms(means, indices, mag, scenarios["rrup"])
        posterior_variances[1] += (1 - retained**2) * (prior_variances[1] - posterior_variances[1])
        tau_variance, site_variance, within_variance = (
            outputs[name] ** 2 for name in ("tau", "phi_s2s", "phi_ss")
        )
        between_share, within_share = self.aleatory_shares[indices].T[:, :, None]
        # The variance of a field that has been averaged away along a long rupture stays aleatory.
        source_scale = (1 - between_share) * tau_variance / part_variances[0]
        site_path_variance = site_variance + (1 - within_share) * within_variance
        site_path_scale = site_path_variance / part_variances[1:].sum(axis=0)
        source_posterior = posterior_variances[0].clip(min=0.0)
        site_path_posterior = posterior_variances[1:].sum(axis=0).clip(min=0.0)
        unexplained = source_scale * source_posterior + site_path_scale * site_path_posterior
        epistemic = np.maximum(unexplained - double_counted, 0.0)
        explained = np.array(
            [
                source_scale * prior_variances[0],
                site_path_scale * prior_variances[1:].sum(axis=0) - site_variance,
            ]
        )
        # Where the ergodic sigma is smaller than at the records, as for large earthquakes, there is no
        # evidence that the non-repeatable variance is smaller too. The deficit moves back from the epistemic
        # variance, so the total is unchanged.
        aleatory_variances = self.aleatory_variances[indices].T[:, :, None]
        aleatory_deficit = np.maximum(
            explained - np.maximum(np.array([tau_variance, within_variance]) - aleatory_variances, 0.0), 0.0
        )
        restored = aleatory_deficit * np.minimum(epistemic / (aleatory_deficit.sum(axis=0) + 1e-12), 1.0)
        variance = np.maximum(epistemic - restored.sum(axis=0), 0.0)
        return TermEffect(
            means.sum(axis=0),
            variance + (retained * withheld) ** 2,
            {"phi_s2s": site_variance, **dict(zip(("tau", "phi_ss"), explained - restored, strict=True))},
            dict(zip(self.output_names, means, strict=True)),
            compute_absorbed_variance(
                outputs,
                variance,
                explained_shares.max(axis=0)[band_rows],
                source_posterior + site_path_posterior,
            ),
        )

    def compute_prior_variances(self, points: Mapping[str, Points], bands: Ints) -> Floats:
        """Compute each field's prior variance (field, band, scenario) at `points`, for `bands`."""
        fractions_by_kernel = {
            field.first: compute_variance_fraction(field.first, points[field.first.axis])
            for field in self.fields
        }
        fractions = np.array([fractions_by_kernel[field.first] for field in self.fields], float)
        variances: Floats = self.band_variances[bands].T[:, :, None] * fractions[:, None]
        return variances

    def compute_posterior(
        self,
        points: Mapping[str, Points],
        imt_indices: Sequence[int],
        bands: Ints,
        node_count: int = 0,
    ) -> tuple[Floats, Floats]:
        """Compute the weak-shaking means (part, imt, scenario) and the variances (field, band, scenario).

        The means are for `imt_indices` and the variances for `bands`, both at `points`. With a `node_count`,
        the means are (part, magnitude, imt, scenario): each scenario's at that many magnitudes of `scaling`.
        """
        variances, indices = self.compute_prior_variances(points, bands), tuple(imt_indices)
        shape = (node_count, len(indices)) if node_count else (len(indices),)
        means = np.zeros((len(PARTS), *shape, variances.shape[2]))
        # Files before format 3 keep their medians within 1e-6, which interpolation would not.
        exact = self.scaling is None
        for rows in split_into_blocks(points, self.nodes, exact=exact):
            block = {axis: select_points(axis_points, rows) for axis, axis_points in points.items()}
            covariance, block_means = (
                CrossCovariance(block, self.nodes, exact=exact),
                np.zeros((len(PARTS), len(rows), *shape)),
            )
            for index, field in enumerate(self.fields):
                grid = self._build_cached_grid(index, tuple(bands), is_variance=True)
                explained = covariance.compute_weighted_sums(field, grid, squared=True)
                grid = self._build_cached_grid(index, indices)
                if node_count:
                    factor = self._magnitude_factors[index][:node_count]
                    sums = covariance.compute_sums_by_magnitude(field, grid, factor)
                else:
                    sums = covariance.compute_weighted_sums(field, grid).T
                if self.scaling and field.name == self.scaling.path_field:
                    mag, rrup = block["source"]["mag"], block["distance"]["rrup"]
                    explained *= self.scaling.compute_path_fraction(mag, rrup) ** 2
                    sums.T[:] *= self.scaling.compute_path_fraction(
                        self.scaling.magnitudes[:node_count, None] if node_count else mag, rrup
                    )
                variances[index][:, rows] -= explained
                block_means[PARTS.index(field.part)] += sums
            means[..., rows] = np.moveaxis(block_means, 1, -1)
        nearest_sites = self._weight_nearest_sites(points["site"]["place"])
        means[1] += self._interpolate_station_values(self.station_excesses, imt_indices, *nearest_sites)
        return means, variances

    def _interpolate_station_values(
        self,
        values: Floats | None,
        imt_indices: Sequence[int],
        neighbours: Ints,
        weights: Floats,
        distances: Floats,
    ) -> Floats:
        """Evaluate `values` (imt, site) at the result of `_weight_nearest_sites`, giving (imt, point).

        They decay over `station_length`, and None stands for zeros.
        """
        if values is None:
            return np.zeros((len(imt_indices), len(neighbours)))
        decayed_weights = weights * np.exp(-distances / self.station_length)
        interpolated: Floats = np.sum(values[list(imt_indices)][:, neighbours] * decayed_weights, axis=2)
        return interpolated

    @cached_property
    def _magnitude_factors(self) -> list[Floats]:
        """The factor (magnitude, node) of each field's first kernel at the magnitudes of `scaling`."""
        assert self.scaling
        return [
            AxisCorrelations({"mag": self.scaling.magnitudes}, self.nodes[field.first.axis])
            .compute_magnitude_factor(field.first)
            .astype(float)
            for field in self.fields
        ]

    @property
    def site_variances(self) -> Floats:
        """The prior variance of the site term for each intensity measure."""
        is_site_field = [field.part == "site" for field in self.fields]
        variances: Floats = self.band_variances[:, is_site_field].sum(axis=1)[self.band_indices]
        return variances

    def compute_site_terms(self, sites: Points, magnitudes: Floats) -> tuple[Floats, Floats]:
        """Compute the weak-shaking terms and errors (imt, site, magnitude) of `sites` at `magnitudes`.

        They use only this model's records, and not `shared_sites`.
        """
        is_site_field = [field.part == "site" for field in self.fields]
        site_only = replace(
            self,
            fields=tuple(compress(self.fields, is_site_field)),
            variances=self.variances[:, is_site_field],
            band_variances=self.band_variances[:, is_site_field],
            variance_weights=self.variance_weights[:, is_site_field],
        )
        site_indices, magnitude_indices = np.indices((count_points(sites), len(magnitudes))).reshape(2, -1)
        points = {
            "site": select_points(sites, site_indices),
            "magnitude": {"mag": magnitudes[magnitude_indices]},
        }
        means, variances = site_only.compute_posterior(
            points, range(len(self.band_indices)), np.arange(len(self.band_variances))
        )
        shape = len(self.band_indices), count_points(sites), len(magnitudes)
        withheld = self._interpolate_station_values(
            self.station_errors, range(shape[0]), *self._weight_nearest_sites(points["site"]["place"])
        )
        errors = np.sqrt(variances.sum(axis=0).clip(min=0.0)[self.band_indices] + withheld**2)
        return means[1].reshape(shape), errors.reshape(shape)

    def _build_cached_grid(
        self, field_index: int, rows: tuple[int, ...], is_variance: bool = False
    ) -> WeightGrid:
        """Build the weights of the mean of field `field_index` for the measures `rows`, or reuse them.

        If `is_variance`, build its variance weights for the bands `rows` instead.
        """
        if (grid := self._grids.get(key := (field_index, rows, is_variance))) is None:
            if len(self._grids) > _MAX_CACHED_GRIDS:
                self._grids.clear()
            field = self.fields[field_index]
            weights: NDArray[Any]
            if is_variance:
                weights = self.variance_weights[list(rows), field_index].astype(np.float32)
            else:
                is_blended = field.part != "site" and field.second.length != self.station_length
                weights = self.variances[list(rows), field_index, None] * (
                    self.period_blending[list(rows)] @ self.weights
                    if is_blended
                    else self.weights[list(rows)]
                )
            grid = self._grids[key] = WeightGrid(
                weights, (self.node_indices[field.first.axis], self.node_indices[field.second.axis])
            )
        return grid

    def locate_scenarios(self, scenarios: Scenarios) -> dict[str, dict[str, Floats]]:
        """Build the points of `scenarios`, moving a recorded `station_id` to its recorded coordinates."""
        points = build_points(scenarios)
        for axis in ("source", "site"):
            points[axis]["place"] = np.nan_to_num(points[axis]["place"], nan=-UNKNOWN_LOCATION_KM)
        if self.scaling:
            points["distance"]["rrup"] = points["distance"]["rrup"].clip(min=self.scaling.min_distance)
        station_ids, station_coordinates = (
            (self.shared_sites.station_ids, self.shared_sites.coordinates)
            if self.shared_sites
            else (self.station_ids, self.nodes["site"]["place"])
        )
        if "station_id" in scenarios and station_ids:
            station_indices = pd.Index(station_ids, dtype=object).get_indexer(scenarios["station_id"])
            stated, recorded = points["site"]["place"], station_coordinates[station_indices]
            distances = np.linalg.norm(stated - recorded, axis=1)
            is_same_station = (distances < _SAME_STATION_KM) | (distances > UNKNOWN_LOCATION_KM)
            points["site"]["place"] = np.where(
                ((station_indices >= 0) & is_same_station)[:, None], recorded, stated
            )
        return points

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.nodes["site"]["place"])

    def find_nearest_sites(self, coordinates: Floats, count: int) -> tuple[Floats, Ints]:
        """Find the distances in km and the indices (point, `count`) of the sites nearest to `coordinates`.

        If there are fewer than `count` sites, the remaining distances are infinite.
        """
        distances, site_indices = self._tree.query(coordinates, range(1, count + 1))
        return distances, np.minimum(site_indices, self._tree.n - 1)

    def describe_remote_sites(self, scenarios: Scenarios) -> str:
        """Describe how many sites of `scenarios` are far from all records, or return "".

        A swapped longitude and latitude would otherwise give an ergodic prediction unnoticed.
        """
        sites, codes = find_unique_points({"place": self.locate_scenarios(scenarios)["site"]["place"]})
        if remote_count := np.count_nonzero(
            self.find_nearest_sites(sites["place"], 1)[0][codes] > _REMOTE_SITE_KM
        ):
            return (
                f"{remote_count:,} of {len(codes):,} sites are over {_REMOTE_SITE_KM:g} km from any "
                "record, and get almost no site term. Check lon and lat."
            )
        return ""

    def _weight_nearest_sites(self, coordinates: Floats) -> tuple[Ints, Floats, Floats]:
        """Return the indices, smooth weights and distances (point, neighbour) of sites near `coordinates`."""
        sites, codes = find_unique_points({"place": coordinates})
        distances, site_indices = self.find_nearest_sites(sites["place"], _NEIGHBOUR_COUNT + 1)
        inverse_distances = 1 / (distances + 0.01)
        weights = ((inverse_distances[:, :-1] - inverse_distances[:, -1:]) ** 2 + 1e-30) * np.isfinite(
            distances[:, :-1]
        )
        weights /= weights.sum(axis=1, keepdims=True)
        return site_indices[codes, :-1], weights[codes], distances[codes, :-1]
