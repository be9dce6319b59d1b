"""The steps that fit the default recipe's median, in order. The package's docstring has the model."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from seismocombo.core.arrays import Floats
from seismocombo.core.imts import get_spectral_positions
from seismocombo.core.parallel import run_tasks
from seismocombo.core.priors import Priors
from seismocombo.fitting.anchored.anchor import fit_anchor, fit_components
from seismocombo.fitting.anchored.design import (
    Design,
    NormalEquations,
    build_regional_terms,
    fit_standardised_coefficients,
)
from seismocombo.fitting.anchored.monotonicity import fit_monotonic_median
from seismocombo.fitting.anchored.record_weights import (
    WeightedSample,
    build_weighted_samples,
)
from seismocombo.fitting.anchored.regimes import add_regimes
from seismocombo.fitting.anchored.shrinkage import compute_memberships, estimate_offset_spread, rescale_priors
from seismocombo.fitting.median_fit import MedianFit
from seismocombo.fitting.period_kernels import compute_period_kernel, select_key_imts
from seismocombo.model.extrapolation import Extrapolation
from seismocombo.model.median import Basis, DesignLayout, Median
from seismocombo.model.recipe import Recipe
from seismocombo.model.regional_terms import GaussianBasis, RegionalTerm
from seismocombo.model.support import Support
from seismocombo.stats.noise import NORMAL_SHAPE, NoiseFit
from seismocombo.stats.regimes import Regimes
from seismocombo.stats.solvers.ridge import Posterior, solve_linked_ridge
from seismocombo.study.study import Study


def fit_anchored(
    study: Study,
    trend: Floats,
    support: Support,
    prior_weights: Floats,
    recipe: Recipe,
    priors: Priors,
    jobs: int,
) -> MedianFit:
    """Fit the median of every intensity measure in `study`, whose pool is the selected candidates.

    1. Estimate the covariance Omega of each measure's residuals.
    2. Fit the anchor and the components.
    3. Add regime boundaries, from subsamples of the key measures.
    4. Form the normal equations, and if `recipe.fuzzy` rescale the prior by those of the key measures.
    5. Solve for the coefficients of all measures together, linked along the spectrum.
    6. Constrain the tapered median to be monotonic.

    Args:
        study: The screened records, and the candidates' values.
        trend: A preliminary ln median (imt, record), about which Omega is estimated.
        support: The extent of the records, which determines the taper.
        prior_weights: The prior weights v (imt, candidate).
        recipe: The options of the fit.
        priors: The constants of the model.
        jobs: The number of threads.
    """
    samples = build_weighted_samples(study, trend, recipe, priors, jobs)
    design = build_initial_design(study, samples, prior_weights, recipe, priors)
    key_imt_indices = select_key_imts(
        study.imts, np.array([len(sample.rows) for sample in samples], dtype=float)
    )
    subsamples = [samples[imt_index].select_subsample() for imt_index in key_imt_indices]
    design, basis = add_regimes(design, subsamples, design.build_basis(study.scenarios), recipe, priors)
    equations = run_tasks(
        partial(design.compute_normal_equations, basis=basis), samples, jobs, "Fitting the measures"
    )
    if recipe.fuzzy:
        design = rescale_priors(design, [equations[imt_index] for imt_index in key_imt_indices], priors)
    prior_root = design.build_prior_root()
    posteriors = _solve_spectrum(study, prior_root, equations, priors)
    widened_posteriors = [
        _add_station_covariance(posterior, prior_root, imt_equations)
        for posterior, imt_equations in zip(posteriors, equations, strict=True)
    ]
    median = fit_monotonic_median(study, support, prior_weights, design, widened_posteriors, priors)
    tables = _build_diagnostic_tables(
        study, design, median, posteriors, [sample.noise_fit for sample in samples]
    )
    return MedianFit(median, *tables, _estimate_type_shifts(study, design, samples, basis, median))


def _estimate_type_shifts(
    study: Study, design: Design, samples: list[WeightedSample], basis: Basis, median: Median
) -> Floats:
    """Estimate `MedianFit.type_shifts` (imt, record) from the residuals of `samples` about `median`."""
    shifts = np.zeros(study.ln_observed.shape)
    for sample in samples:
        if not len(sample.rows) or not sample.type_effect:
            continue
        residuals = design.compute_residuals(sample, basis, median.coefficients[sample.imt_index])
        shifts[sample.imt_index, sample.rows] = sample.estimate_type_shifts(residuals)
    return shifts


def build_unadjusted_fit(study: Study, prior_weights: Floats) -> MedianFit:
    """Build the median sum_k v_k f_k, where v is `prior_weights` (imt, candidate), with no adjustment.

    Its sigma_mu is the candidates' standard deviation about it.
    """
    zeros = np.zeros((len(prior_weights), 1, 0))
    empty_term = RegionalTerm((GaussianBasis("mag", (), 1.0),))
    extrapolation = Extrapolation(
        1.0, 0.0, 0.0, 0.0, 0.0, empty_term, zeros[:, 0], np.zeros(len(prior_weights))
    )
    median = Median(
        DesignLayout(Regimes()),
        prior_weights,
        prior_weights,
        np.zeros((*prior_weights.shape, 0)),
        np.zeros((len(prior_weights), 1)),
        zeros,
        zeros,
        extrapolation,
    )
    memberships = pd.DataFrame(columns=["imt", "regime", "component", "membership", "coefficient"])
    measures = {
        "imt": study.imts,
        "effective_dimension": 0.0,
        "noise_shape": NORMAL_SHAPE,
        "noise_p_value": np.nan,
    }
    return MedianFit(median, memberships, pd.DataFrame(measures))


def build_initial_design(
    study: Study, samples: list[WeightedSample], prior_weights: Floats, recipe: Recipe, priors: Priors
) -> Design:
    """Fit the anchor and the components to `samples`, and return their design with one regime.

    The prior spreads are s_c (constant) and component_spread, and those of a step are regional_spread
    (constant) and component_step.
    """
    offset_spread = estimate_offset_spread(samples, prior_weights, priors)
    anchor = fit_anchor(study, samples, prior_weights, offset_spread, priors)
    loadings, correlation_root = fit_components(study, anchor, recipe, priors)
    is_recorded = study.recorded.any(axis=0)
    records = {name: values[is_recorded] for name, values in study.scenarios.items()}
    terms, regional_spreads = (
        build_regional_terms(records, priors) if recipe.regional_terms else ((), np.zeros(0))
    )
    ones = np.ones(loadings.shape[2])
    return Design(
        DesignLayout(Regimes((), recipe.regime_shape), recipe.regime_distance, terms),
        anchor,
        loadings,
        np.append(offset_spread, priors.component_spread * ones),
        np.append(priors.regional_spread, priors.component_step * ones),
        block_diag(1.0, correlation_root),
        regional_spreads,
    )


def _solve_spectrum(
    study: Study, prior_root: Floats, equations: list[NormalEquations], priors: Priors
) -> list[Posterior]:
    """Return each measure's posterior of u, where theta = `prior_root` u, from the `equations` of all.

    A priori, each element of u is a Markov chain along the spectrum with the correlation
    exp(-|delta ln T| / coefficient_correlation_length). Residuals at neighbouring periods are correlated, so
    each measure's log-likelihood is divided by the sum of g(delta ln T / residual_correlation_length) over
    all measures.
    """
    positions = get_spectral_positions(study.imts)
    order = np.argsort(positions, kind="stable")
    period_weights = 1 / compute_period_kernel(study.imts, priors.residual_correlation_length).sum(axis=1)
    sorted_posteriors = solve_linked_ridge(
        [
            period_weights[imt_index] * prior_root.T @ equations[imt_index].gram @ prior_root
            for imt_index in order
        ],
        [period_weights[imt_index] * prior_root.T @ equations[imt_index].moment for imt_index in order],
        np.exp(-np.diff(positions[order]) / priors.coefficient_correlation_length),
    )
    return [sorted_posteriors[index] for index in np.argsort(order)]


def _add_station_covariance(
    posterior: Posterior, prior_root: Floats, equations: NormalEquations
) -> Posterior:
    """Add to `posterior` the covariance due to recurring stations, which more earthquakes do not reduce.

    It is G S G', where S is `equations.station_covariance` and G maps `equations.moment` to the mean of u
    before periods are linked.
    """
    gain = fit_standardised_coefficients(prior_root, equations).covariance @ prior_root.T
    return Posterior(posterior.mean, posterior.covariance + gain @ equations.station_covariance @ gain.T)


def _build_diagnostic_tables(
    study: Study, design: Design, median: Median, posteriors: list[Posterior], noise_fits: list[NoiseFit]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Build `MedianFit.memberships` and `MedianFit.measures` from each measure's `posteriors` of u."""
    shape = (len(study.imts), design.layout.regimes.count, len(design.spreads))
    prior_root = design.build_prior_root()
    memberships = np.array([compute_memberships(prior_root, posterior) for posterior in posteriors])
    by_component = {
        name: values[:, : shape[1] * shape[2]].reshape(shape)[:, :, 1:].ravel()
        for name, values in {
            "membership": np.clip(memberships, 0, 1),
            "coefficient": median.coefficients,
        }.items()
    }
    labels = [study.imts, range(1, shape[1] + 1), range(1, shape[2])]
    index = pd.MultiIndex.from_product(labels, names=["imt", "regime", "component"])
    measures = {
        "imt": study.imts,
        "effective_dimension": [
            len(posterior.mean) - np.trace(posterior.covariance) for posterior in posteriors
        ],
        "noise_shape": [noise_fit.shape for noise_fit in noise_fits],
        "noise_p_value": [noise_fit.p_value for noise_fit in noise_fits],
    }
    return pd.DataFrame(by_component, index).reset_index(), pd.DataFrame(measures)
