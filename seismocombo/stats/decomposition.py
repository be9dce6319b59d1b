"""Principal and independent components (Xu 2004, section 3.4)."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from seismocombo.stats.arrays import Floats

Method = Literal["pca", "ica"]
Contrast = Literal["logcosh", "exp"]
Algorithm = Literal["symmetric", "deflation"]
ContrastDerivatives = Callable[[Floats], tuple[Floats, Floats]]

# A direction whose variance is below this fraction of the largest is treated as round-off.
_RANK_TOLERANCE = 1e-12
_CONVERGENCE_TOLERANCE = 1e-7
# The undamped fixed-point iteration can cycle indefinitely, so later steps are damped (Hyvarinen 1999).
_STEP_SIZES = (1.0,) * 25 + (0.5,) * 25 + (0.25,) * 10
# E[G(Z)] for a standard normal Z.
_NORMAL_CONTRAST = {"logcosh": 0.3745672075, "exp": -np.sqrt(0.5)}


def decompose(
    data: Floats,
    *,
    method: Method = "ica",
    component_count: int | None = None,
    contrast: Contrast = "exp",
    algorithm: Algorithm = "symmetric",
    restarts: int = 1,
    seed: int = 0,
    centre: bool = True,
) -> Floats:
    """Compute the loadings (k, component) that transform the columns of `data` (n, k) into components.

    The components `data @ loadings` are uncorrelated and have unit variance (unit mean square when `centre`
    is false). `component_count` is capped at the rank. Independent components are a rotation of the leading
    principal ones, found by FastICA (3.26-3.30); of `restarts` runs, the one with the largest negentropy is
    returned. Principal components are sorted by variance, and independent ones by
    `compute_mixing_importance`. Each is signed so that its largest mixing coefficient is positive.
    """
    values = data - data.mean(axis=0) if centre else data
    loadings = _compute_whitening_matrix(values, float(np.abs(data).max(initial=0.0)))[:, :component_count]
    if method == "pca" or loadings.shape[1] < 2:
        return loadings
    whitened = np.ascontiguousarray((values @ loadings).T)
    generator = np.random.default_rng(seed)
    rotate = _fit_symmetric_rotation if algorithm == "symmetric" else _fit_deflation_rotation
    derivatives = _compute_logcosh_derivatives if contrast == "logcosh" else _compute_exp_derivatives
    rotations = [
        rotate(whitened, _draw_initial_directions(whitened, generator), derivatives) for _ in range(restarts)
    ]
    best = max(rotations, key=lambda rotation: compute_negentropy((rotation @ whitened).T, contrast).sum())
    loadings = loadings @ best.T
    order = np.argsort(-compute_mixing_importance(loadings), kind="stable")
    return (loadings * _compute_column_signs(compute_mixing_matrix(loadings)))[:, order]


def compute_mixing_matrix(loadings: Floats) -> Floats:
    """Compute W (k, component) of 3.15 from `loadings`, such that data = components @ W.T."""
    return np.asarray(np.linalg.pinv(loadings).T)


def compute_mixing_importance(loadings: Floats) -> Floats:
    """Compute each component's mean absolute mixing coefficient from `loadings` (3.31)."""
    return np.asarray(np.abs(compute_mixing_matrix(loadings)).mean(axis=0))


def compute_negentropy(components: Floats, contrast: Contrast) -> Floats:
    """Compute (E[G(u)] - E[G(Z)])^2 for each standardised column u of `components` (3.27, 3.28).

    G is the `contrast` function, and Z is standard normal.
    """
    if contrast == "logcosh":
        magnitudes = np.abs(components)
        values = magnitudes + np.log1p(np.exp(-2 * magnitudes)) - np.log(2)
    else:
        values = -np.exp(-0.5 * components**2)
    return np.asarray((values.mean(axis=0) - _NORMAL_CONTRAST[contrast]) ** 2)


def _compute_whitening_matrix(values: Floats, magnitude: float) -> Floats:
    """Compute the principal directions of `values` over their standard deviations, largest first (3.20).

    `magnitude` is the largest absolute value before centring.
    """
    _, singular, directions = np.linalg.svd(np.linalg.qr(values, mode="r"), full_matrices=False)
    sds = singular / np.sqrt(len(values))
    # Centring constant columns leaves round-off in proportion to their magnitude.
    floor = max(np.sqrt(_RANK_TOLERANCE) * sds.max(initial=0.0), _RANK_TOLERANCE * magnitude)
    is_retained = sds > floor
    directions = directions[is_retained].T
    return np.asarray(directions * _compute_column_signs(directions) / sds[is_retained])


def _compute_column_signs(columns: Floats) -> Floats:
    """Return the sign of the largest entry in each of `columns`; the first, if tied within round-off."""
    magnitudes = np.abs(columns)
    largest = np.argmax(magnitudes >= (1 - 1e-9) * magnitudes.max(axis=0), axis=0)
    return np.asarray(np.sign(columns[largest, np.arange(columns.shape[1])]))


def _draw_initial_directions(whitened: Floats, generator: np.random.Generator) -> Floats:
    """Draw starting directions that rotate with the axes of `whitened` (component, observation).

    Each is a sum of the observations, weighted by a random cosine of their norm. The components therefore do
    not change when the data's rows or columns are reordered, or a column is duplicated.
    """
    component_count = len(whitened)
    frequencies, phases = (
        generator.uniform(1, 30, (component_count, 1)),
        generator.uniform(0, 2 * np.pi, (component_count, 1)),
    )
    waves = np.cos(frequencies * np.linalg.norm(whitened, axis=0) + phases)
    # The sums vanish if all observations have the same norm.
    return np.asarray(waves @ whitened.T + 1e-9 * np.eye(component_count))


def _compute_logcosh_derivatives(projected: Floats) -> tuple[Floats, Floats]:
    """Compute g(u) = tanh(u) at `projected`, and each row's mean of g'(u)."""
    slope = np.tanh(projected)
    return slope, 1 - np.einsum("ij,ij->i", slope, slope) / slope.shape[1]


def _compute_exp_derivatives(projected: Floats) -> tuple[Floats, Floats]:
    """Compute g(u) = u exp(-u^2 / 2) at `projected`, and each row's mean of g'(u)."""
    gaussian = np.exp(-0.5 * projected * projected)
    slope = projected * gaussian
    return slope, (gaussian.sum(axis=1) - np.einsum("ij,ij->i", slope, projected)) / slope.shape[1]


def _iterate_fixed_point(
    whitened: Floats, start: Floats, derivatives: ContrastDerivatives, normalise: Callable[[Floats], Floats]
) -> Floats:
    """Iterate w = E[x g(w.x)] - E[g'(w.x)] w on each row w of `start`, with `normalise` after each step."""
    rows = normalise(start)
    for step in _STEP_SIZES:
        slope, mean_curvature = derivatives(rows @ whitened)
        target = slope @ whitened.T / whitened.shape[1] - mean_curvature[:, None] * rows
        target = normalise(target + 1e-12 * rows)  # the update vanishes along a Gaussian direction
        cosines = np.einsum("ij,ij->i", target, rows)
        if np.abs(cosines).min() > 1 - _CONVERGENCE_TOLERANCE:
            return target
        target *= np.where(cosines < 0, -1.0, 1.0)[:, None]
        rows = target if step == 1 else normalise(rows + step * (target - rows))
    return rows


def _fit_symmetric_rotation(whitened: Floats, start: Floats, derivatives: ContrastDerivatives) -> Floats:
    """Fit all directions of `whitened` simultaneously, from the rows of `start`."""

    def find_nearest_rotation(rows: Floats) -> Floats:
        left, _, right = np.linalg.svd(rows)
        return np.asarray(left @ right)  # (W W')^(-1/2) W, equation 3.30

    return _iterate_fixed_point(whitened, start, derivatives, find_nearest_rotation)


def _fit_deflation_rotation(whitened: Floats, start: Floats, derivatives: ContrastDerivatives) -> Floats:
    """Fit one direction of `whitened` for each row of `start`, orthogonal to the previous directions."""
    directions = []
    remaining = np.eye(len(whitened))
    for initial_direction in start[:-1]:
        direction = _iterate_fixed_point(
            remaining @ whitened,
            (remaining @ initial_direction)[None],
            derivatives,
            lambda row: row / np.linalg.norm(row),
        )
        directions.append(direction @ remaining)
        remaining = np.linalg.svd(direction)[2][1:] @ remaining
    return np.vstack([*directions, remaining])
