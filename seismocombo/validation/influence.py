"""An approximation, without refitting, of how each omission would change a composite at some scenarios.

The adjustment is a linear fit. With P = Omega^-1, W = P X, u = P (y - a - X theta) and the posterior
covariance Q, omitting the records D changes the coefficients by

    -(Q^-1 - W_D' C W_D)^-1 W_D' C u_D,   C = (P_DD)^-1

C is the covariance of those records given all others. Here it has only the effects that lie wholly within
D. The taper follows the records that remain. The record weights, anchor, priors and constraints are held
fixed, and the fit has one regime and no link between periods.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from seismocombo.candidates import PoolValues
from seismocombo.core.arrays import Floats, Ints, Scenarios
from seismocombo.core.priors import PRIORS
from seismocombo.fitting.anchored.design import NormalEquations
from seismocombo.fitting.anchored.fit import build_initial_design
from seismocombo.fitting.anchored.record_weights import WeightedSample, build_weighted_samples
from seismocombo.fitting.anchored.shrinkage import rescale_priors
from seismocombo.model.composite import Composite
from seismocombo.model.median import zero_absent_candidates
from seismocombo.model.regional_terms import transform_predictor
from seismocombo.model.support import Support
from seismocombo.study.study import Study
from seismocombo.validation.omissions import Grouping, group_records

# Of each kind, this many groups with the largest first-order change get the correction for their leverage.
_CORRECTED_GROUP_COUNT = 24


def approximate_influence(
    model: Composite, study: Study, scenarios: Scenarios, values: PoolValues, imt: str
) -> pd.DataFrame:
    """Approximate the changes in `model` at `imt`, with a row for each omission and `scenario` index.

    Args:
        model: The composite.
        study: Its screened records at `imt` alone, with the pool of `model`.
        scenarios: The arrays that `model` requires.
        values: The pool's values (1, candidate, scenario) at `scenarios` and `imt`.
        imt: A fitted measure that has records.

    Returns:
        `kind`, `id`, `scenario`, `ln_median_change` and `sigma_change`. The last is only fit for ranking.
    """
    fit = _LinearFit.from_model(model, study, scenarios, values, imt)
    changes = {
        kind: (grouping.ids, fit.compute_median_changes(grouping), fit.compute_sigma_changes(grouping))
        for kind, grouping in group_records(study).items()
    }
    if len(model.pool) > 1:
        changes["candidate"] = (
            [candidate.name for candidate in model.pool],
            *fit.compute_candidate_changes(),
        )
    count = len(scenarios["mag"])
    return pd.concat(
        pd.DataFrame(
            {
                "kind": kind,
                "id": np.repeat(np.array(ids, object), count),
                "scenario": np.tile(np.arange(count), len(ids)),
                "ln_median_change": medians.ravel(),
                "sigma_change": sigmas.ravel(),
            }
        )
        for kind, (ids, medians, sigmas) in changes.items()
        if ids
    ).reset_index(drop=True)


@dataclass(frozen=True, eq=False)
class _LinearFit:
    """The adjustment of one measure, in standardised coefficients. Rows are those of `sample`.

    Attributes:
        model: The composite.
        imt_index: The measure's index in `model`.
        sample: The records and their covariance Omega.
        scenarios: The predictors at which changes are computed.
        values: The candidates' values (1, candidate, scenario).
        outputs: The outputs (scenario,) of `model`.
        design: X (scenario, coefficient) at `scenarios`.
        weighted: [W, u], shaped (row, coefficient + 1).
        precision: Q^-1.
        coefficients: The posterior mean of the standardised coefficients.
        residuals: y - a - X theta (row,).
    """

    model: Composite
    imt_index: int
    sample: WeightedSample
    scenarios: Scenarios
    values: PoolValues
    outputs: dict[str, Floats]
    design: Floats
    weighted: Floats
    precision: Floats
    coefficients: Floats
    residuals: Floats

    @classmethod
    def from_model(
        cls, model: Composite, study: Study, scenarios: Scenarios, values: PoolValues, imt: str
    ) -> Self:
        """Repeat the linear part of the fit of `model`. See `approximate_influence` for the arguments."""
        imt_index, equation = model.imts.index(imt), model.equation
        median, weights = equation.median, equation.median.prior_weights[[imt_index]]
        trend = median.evaluate_untapered(
            imt_index, study.values.ln_median[0], median.layout.evaluate_basis(study.scenarios)
        )
        study = study.with_availability(weights > 0)
        [sample] = build_weighted_samples(study, trend[None], model.recipe, PRIORS, 1)
        design = build_initial_design(study, [sample], weights, model.recipe, PRIORS)
        augmented = design.build_augmented_matrix(sample, design.build_basis(study.scenarios)).astype(float)
        solved = sample.covariance.solve(augmented)
        gram = augmented.T @ solved
        equations = NormalEquations(gram[:-1, :-1], gram[:-1, -1], np.zeros(0))
        root = (
            rescale_priors(design, [equations], PRIORS) if model.recipe.fuzzy else design
        ).build_prior_root()
        precision = root.T @ equations.gram @ root + np.eye(root.shape[1])
        coefficients = np.linalg.solve(precision, root.T @ equations.moment)
        to_residuals = np.append(-root @ coefficients, 1.0)
        components = design.loadings[0].T @ zero_absent_candidates(values.ln_median[0], weights[0])
        outputs = equation.evaluate_from_pool_values(scenarios, [imt], values)
        return cls(
            model,
            imt_index,
            sample,
            scenarios,
            values,
            {name: output[0] for name, output in outputs.items()},
            design.layout.evaluate_basis(scenarios).build_design(components).T @ root,
            solved @ np.column_stack([np.vstack([root, np.zeros(root.shape[1])]), to_residuals]),
            precision,
            coefficients,
            augmented @ to_residuals,
        )

    @cached_property
    def gain(self) -> Floats:
        """X Q (scenario, coefficient), which maps a change in W' y to the untapered median."""
        return np.linalg.solve(self.precision, self.design.T).T

    @cached_property
    def taper(self) -> Floats:
        """The taper (scenario,) with all records."""
        return self._compute_taper(self.sample.rows)

    def _compute_taper(self, rows: Ints) -> Floats:
        """Compute the taper (scenario,) of a fit to the records at `rows` of the study."""
        study, extrapolation = self.sample.study, self.model.equation.median.extrapolation
        if extrapolation is None:
            return np.ones(len(self.design))
        support = Support.from_records(study.scenarios, study.events, study.sequences, [rows], PRIORS)
        return extrapolation.compute_taper(support.compute_distance(self.scenarios, [0])[0])

    def compute_median_changes(self, grouping: Grouping) -> Floats:
        """Compute the change (group, scenario) in ln median without each group of `grouping`."""
        codes, rows = grouping.codes[self.sample.rows], self.sample.rows
        factors, groups = self._build_covariance_root(codes)
        sums = _build_incidence(groups, len(grouping.ids))
        effects = factors @ np.column_stack([self.weighted[:, :-1] @ self.gain.T, self.weighted[:, -1]])
        changes: Floats = -self.taper * (sums @ (effects[:, :-1] * effects[:, -1:]))
        nearest_groups = set(codes[self._nearest_rows].tolist()) - {-1}
        leading_groups = np.argsort(-np.abs(changes).max(axis=1))[:_CORRECTED_GROUP_COUNT]
        for group in nearest_groups.union(leading_groups.tolist()):
            if (codes == group).all():
                changes[group] = (
                    self._average_candidates(self.values.ln_median[0]) - self.outputs["ln_median"]
                )
                continue
            block = factors[np.flatnonzero(groups == group)] @ self.weighted
            products = block[:, :-1].T @ block
            shift = np.linalg.solve(products[:, :-1] - self.precision, products[:, -1])
            taper = self._compute_taper(rows[codes != group]) if group in nearest_groups else self.taper
            changes[group] = taper * (self.design @ shift) + (taper - self.taper) * (
                self.design @ self.coefficients
            )
        return changes

    def _build_covariance_root(self, codes: Ints) -> tuple[sparse.csr_array, Ints]:
        """Return F (effect, row) and each effect's group, where F_D' F_D is C for each group D of `codes`."""
        sample, stations = self.sample, self.sample.study.stations[self.sample.rows]
        station_sd = np.full(len(codes), np.sqrt(sample.site_variance * sample.correlated_site_share))
        # A record's own effect includes its station's, if that is unknown.
        own_sd = np.sqrt(1 / sample.covariance.precisions + station_sd**2 * (stations < 0))
        factors, groups = [sparse.diags_array(own_sd, format="csr")], [codes]
        for effects, loadings in ((sample.events, np.sqrt(sample.event_variances)), (stations, station_sd)):
            extremes = pd.Series(codes).groupby(effects).agg(["min", "max"]).drop(-1, errors="ignore")
            inside = extremes[extremes["min"] == extremes["max"]]
            factors.append(_build_incidence(inside.index.get_indexer(effects), len(inside), loadings))
            groups.append(inside["min"].to_numpy())
        return sparse.vstack(factors, "csr"), np.concatenate(groups)

    def _compute_offsets(self, name: str) -> Floats:
        """Compute the differences (scenario, row) in the transformed predictor `name`."""
        recorded = self.sample.study.scenarios[name][self.sample.rows]
        return transform_predictor(name, self.scenarios[name])[:, None] - transform_predictor(name, recorded)

    @cached_property
    def _nearest_rows(self) -> Ints:
        """The row nearest each scenario. Only its omission can change the taper much."""
        gaps = np.hypot(self._compute_offsets("mag"), PRIORS.per_ln_distance * self._compute_offsets("rrup"))
        nearest: Ints = gaps.argmin(axis=1)
        return nearest

    def compute_sigma_changes(self, grouping: Grouping) -> Floats:
        """Compute the change (group, scenario) in the rms residual at similar magnitudes, for `grouping`."""
        events, sigma = self.sample.events, self.outputs["sigma"][:, None]
        weights = np.exp(-0.5 * (self._compute_offsets("mag") / PRIORS.redundancy_span) ** 2)
        weights /= np.bincount(events)[events] + PRIORS.half_weight_record_count
        weights /= weights.sum(axis=1, keepdims=True) + PRIORS.sigma_strength
        excesses = weights * (self.residuals**2 - sigma**2) / (2 * sigma)
        changes: Floats = -(
            _build_incidence(grouping.codes[self.sample.rows], len(grouping.ids)) @ excesses.T
        )
        return changes

    def _average_candidates(self, values: Floats) -> Floats:
        """Average `values` (candidate, scenario) by the prior weights."""
        weights = self.model.equation.median.prior_weights[self.imt_index]
        average: Floats = weights @ zero_absent_candidates(values, weights)
        return average

    def compute_candidate_changes(self) -> tuple[Floats, Floats]:
        """Compute the changes (candidate, scenario) in ln median and sigma without each candidate.

        Its weight goes to the others, and the adjustment undoes the part of that which the records see.
        """
        equation = self.model.equation
        median = equation.median
        anchor = (median.anchor if median.extrapolation else median.prior_weights)[self.imt_index]
        at_records, at_scenarios = (
            _compute_average_changes(ln_medians, anchor)
            for ln_medians in (self.sample.ln_medians, self.values.ln_median[0])
        )
        undone = self.taper * (at_records @ self.weighted[:, :-1] @ self.gain.T) * self.model.recipe.adjust
        sigmas = np.where(np.isnan(self.values.sigma[0]), self.outputs["sigma"], self.values.sigma[0])
        return at_scenarios - undone, _compute_average_changes(
            sigmas, equation.variability.sigma_weights[self.imt_index]
        )


def _compute_average_changes(values: Floats, weights: Floats) -> Floats:
    """Compute the change in the average of `values` (candidate, point) under `weights` without each one."""
    values = zero_absent_candidates(values, weights)
    changes: Floats = (weights / np.maximum(1 - weights, 1e-9))[:, None] * (weights @ values - values)
    return changes


def _build_incidence(codes: Ints, count: int, loadings: Floats | None = None) -> sparse.csr_array:
    """Build the matrix (`count`, row) that sums rows times `loadings` by `codes`. A code of -1 is omitted."""
    rows = np.flatnonzero(codes >= 0)
    entries = np.ones(len(rows)) if loadings is None else loadings[rows]
    return sparse.csr_array((entries, (codes[rows], rows)), (count, len(codes)))
