"""The median of the published recipe: Xu (2004), chapters 3 to 7.

In each distance regime, ln Y is regressed on components of the candidates, with records treated as
independent. There is no anchor, taper or monotonicity constraint, so the result is unbounded away from the
records. docs/thesis.md lists the departures from the printed text.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.errors import InputError
from seismocombo.core.parallel import run_tasks
from seismocombo.core.priors import PRIORS
from seismocombo.fitting.median_fit import MedianFit
from seismocombo.model.median import DesignLayout, Median, zero_absent_candidates
from seismocombo.model.recipe import Recipe
from seismocombo.stats.boundaries import (
    RegimeSearch,
    Response,
    compute_fitting_weights,
    search_regimes,
    select_best_regimes,
)
from seismocombo.stats.local_models import (
    LocalModel,
    LocalModelConfig,
    compute_mixture_covariances,
    fit_local_model,
)
from seismocombo.stats.regimes import Regimes
from seismocombo.stats.structures import Grouping
from seismocombo.stats.two_stage import NoiseModel, Selector
from seismocombo.study.study import Study

# An intercept, one component and a variance.
_MIN_RECORD_COUNT = 4
# Residuals at neighbouring periods are correlated, so a few measures suffice to locate the boundaries.
_SEARCHED_IMT_COUNT = 5


@dataclass(frozen=True)
class _ImtFit:
    """One measure's local `models`, by regime, and roots of the two covariances of their coefficients."""

    models: list[LocalModel]
    parameter_root: Floats
    structure_root: Floats


def fit_published(study: Study, recipe: Recipe, jobs: int = 1) -> MedianFit:
    """Fit the median of every measure in `study` to its selected pool, on `jobs` threads."""
    responses = [_build_response(study, imt_index) for imt_index in range(len(study.imts))]
    regimes = _select_regimes(study, responses, recipe)
    regime_weights = regimes.compute_memberships(study.scenarios[recipe.regime_distance])
    fits = run_tasks(
        lambda imt_index: _fit_imt(study, imt_index, responses[imt_index], regime_weights, recipe),
        range(len(responses)),
        jobs,
        "Fitting the measures",
    )
    available = study.available.astype(float)
    median = Median(
        DesignLayout(regimes, recipe.regime_distance),
        prior_weights=available / available.sum(axis=1, keepdims=True),
        anchor=np.zeros_like(available),
        loadings=available[:, :, None] * np.eye(len(study.pool)),
        coefficients=np.array([np.concatenate([model.coefficients for model in fit.models]) for fit in fits]),
        parameter_root=np.array([fit.parameter_root for fit in fits]),
        structure_root=np.array([fit.structure_root for fit in fits]),
    )
    return MedianFit(median, _build_membership_table(study, fits), _build_imt_table(study, fits))


def _build_local_model_config(recipe: Recipe) -> LocalModelConfig:
    """Collect the options of `recipe` that govern the regression within one regime."""
    thesis = recipe.thesis
    return LocalModelConfig(
        recipe.decomposition,
        recipe.ica_contrast,
        recipe.ica_algorithm,
        recipe.ica_restarts,
        Selector(
            recipe.fuzzy, thesis.criterion, thesis.ordering, thesis.search, thesis.alpha_cut, recipe.seed
        ),
        NoiseModel(recipe.noise, thesis.noise_estimator, thesis.significance, thesis.weight_shrinkage),
        thesis.selection_folds,
        recipe.seed,
    )


def _build_response(study: Study, imt_index: int) -> Response:
    """Build the regression data of `study` at `imt_index`, and reject a measure with too few records."""
    rows = study.find_recorded_rows(imt_index)
    if len(rows) < _MIN_RECORD_COUNT:
        raise InputError(
            "The published recipe needs at least {min_count} records of {imt}, and has {count}. Remove {imt} "
            "from `imts`, or use the default recipe, which accepts any number.",
            code="too_few_records_for_published_recipe",
            imt=study.imts[imt_index],
            count=len(rows),
            min_count=_MIN_RECORD_COUNT,
        )
    ln_medians = zero_absent_candidates(
        study.values.ln_median[imt_index], study.available[imt_index].astype(float)
    )
    return Response(rows, ln_medians.T[rows], study.ln_observed[imt_index, rows])


def _get_fold_groups(study: Study, recipe: Recipe) -> Ints:
    """Return each record's cross-validation group: its earthquake or itself, by `recipe.thesis.split_by`."""
    return study.original_events if recipe.thesis.split_by == "event" else np.arange(len(study.events))


def _select_regimes(study: Study, responses: list[Response], recipe: Recipe) -> Regimes:
    """Select the regimes that all measures share, by cross-validation on the best-recorded `responses`."""
    max_row_count = max(len(response.rows) for response in responses)
    well_observed = [response for response in responses if 2 * len(response.rows) >= max_row_count]
    searched_indices = np.unique(
        np.linspace(0, len(well_observed) - 1, _SEARCHED_IMT_COUNT).round().astype(int)
    )
    thesis = recipe.thesis
    search = RegimeSearch(
        recipe.max_regimes,
        thesis.regime_records,
        recipe.regime_shape,
        thesis.regime_folds,
        thesis.regime_evidence,
        recipe.seed,
    )
    searched = [well_observed[index] for index in searched_indices]
    distances = study.scenarios[recipe.regime_distance]
    return select_best_regimes(search_regimes(distances, searched, _get_fold_groups(study, recipe), search))


def _fit_imt(
    study: Study, imt_index: int, response: Response, regime_weights: Floats, recipe: Recipe
) -> _ImtFit:
    """Fit one local model to `response` for each row of `regime_weights` (regime, record)."""
    config = _build_local_model_config(recipe)
    regime_weights = regime_weights[:, response.rows]
    groups = _get_fold_groups(study, recipe)[response.rows]
    models = [
        fit_local_model(response.candidates, response.target, config, weights, groups)
        for weights in compute_fitting_weights(
            regime_weights, regime_weights.sum(axis=1), recipe.thesis.regime_records
        )
    ]
    event_grouping = Grouping(study.events[response.rows], _compute_event_variance_share(study, imt_index))
    parameter_covariance, structure_covariance = compute_mixture_covariances(models, config, event_grouping)
    return _ImtFit(
        models, _compute_covariance_root(parameter_covariance), _compute_covariance_root(structure_covariance)
    )


def _compute_event_variance_share(study: Study, imt_index: int) -> float:
    """Return the candidates' mean tau^2 / sigma^2 at `imt_index`.

    The residuals of a few earthquakes would underestimate it.
    """
    shares = (study.values.tau[imt_index] / study.values.sigma[imt_index]) ** 2
    finite_shares = shares[np.isfinite(shares)]
    return float(finite_shares.mean()) if len(finite_shares) else PRIORS.tau_share**2


def _compute_covariance_root(covariance: Floats) -> Floats:
    """Return a root of `covariance`, which may be singular."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    return np.asarray(eigenvectors * np.sqrt(np.maximum(eigenvalues, 0.0)))


def _build_membership_table(study: Study, fits: list[_ImtFit]) -> pd.DataFrame:
    """Build `MedianFit.memberships` from `fits`, one for each measure of `study`."""
    rows = [
        (imt, regime, component + 1, membership, model.fit.coefficients[component + 1])
        for imt, fit in zip(study.imts, fits, strict=True)
        for regime, model in enumerate(fit.models, start=1)
        for component, membership in enumerate(model.fit.memberships)
    ]
    return pd.DataFrame(rows, columns=["imt", "regime", "component", "membership", "coefficient"])


def _build_imt_table(study: Study, fits: list[_ImtFit]) -> pd.DataFrame:
    """Build `MedianFit.measures` from `fits`. The noise is that of the regime with the most records."""
    rows = []
    for imt, fit in zip(study.imts, fits, strict=True):
        regime_fits = [model.fit for model in fit.models]
        largest = max(regime_fits, key=lambda regime_fit: regime_fit.regression.observation_count)
        dimension = sum(
            regime_fit.regression.compute_dimension(regime_fit.memberships) for regime_fit in regime_fits
        )
        rows.append((imt, dimension, largest.shape, largest.p_value))
    return pd.DataFrame(rows, columns=["imt", "effective_dimension", "noise_shape", "noise_p_value"])
