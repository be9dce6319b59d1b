"""Statistical estimators on NumPy arrays, independent of ground motion and of file formats.

This layer may not import `core`, so invalid arguments raise `ValueError`.

The default recipe uses:

| Package or module | Contents |
|---|---|
| solvers | ridge, constrained and truncated regression; the non-ergodic Gaussian process |
| random_effects | event and station effects: REML, generalised least squares, standard errors |
| scoring | scores, information criteria and diversity of candidates |
| sampling | splits, bootstrap and jackknife that keep groups of rows together |
| outliers | the mixture model that classifies outliers |
| decomposition, noise, regimes | components, noise shape and memberships; both recipes use them |
| error_estimators | estimates of the generalisation error, for validation |

Only the published recipe (Xu 2004) uses the following. Those that docs/thesis.md names are public, so they
are at the top level, and their helpers are in `published`.

| Chapter | Modules |
|---|---|
| 3, crisp selection of components | stepwise |
| 4, fuzzy selection | regression, fuzzy |
| 6, the two-stage fit and its uncertainty | two_stage, structures |
| 7, regimes | boundaries, local_models |
"""
