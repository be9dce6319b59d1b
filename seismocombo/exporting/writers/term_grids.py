"""Source and site terms on H3 grids, which OpenQuake's GridAdjustedGMPE (from 3.26) adds to a GMPETable.

A cell holds a term for one reference scenario, and the variance that the term explains. The class has no
terms that vary with magnitude, or with both ends of a path; their variance stays in sigma.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import h3
import h5py
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import COORDINATES
from seismocombo.core.errors import InputError
from seismocombo.core.sphere import EARTH_RADIUS, to_cartesian, to_lon_lat
from seismocombo.exporting.logic_trees.nrml import rename_by_content
from seismocombo.exporting.writers.table_case import TableCase
from seismocombo.model.terms.nonergodic.posterior import NonErgodicTerms

REFERENCE_MAGNITUDE, REFERENCE_DISTANCE = 6.5, 30.0
# By axis: the engine's name for its location, its columns, and the H3 resolutions with the number of rings of
# cells around each recorded location. Cells of resolution 4, 6, 8 and 10 have edges of 26, 3.7, 0.53 and
# 0.08 km.
_LOCATIONS = {"source": "hypo", "site": "site"}
_COLUMNS = {"source": ("hypo_lon", "hypo_lat"), "site": ("lon", "lat")}
_RING_COUNTS = {"source": {4: 4, 6: 4}, "site": {4: 3, 6: 2, 8: 1, 10: 1}}
# The most that the two terms together may explain of the tables' least variance. It keeps sigma real.
_MAX_EXPLAINED_SHARES = {"source": 0.25, "site": 0.55}
_ERROR_PAIR_COUNT, _ERROR_OFFSET_DEGREES, _MAX_ERROR_DISTANCE = 300, 0.05, 200.0


@dataclass(frozen=True)
class TermGrid:
    """The `means` in ln units and the `explained_variances`, each (imt, cell), of a term in H3 `cells`."""

    cells: list[str]
    means: Floats
    explained_variances: Floats

    def look_up(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """Return the values (imt, point) of the finest cell at each of `coordinates` (point, 2), or 0."""
        indices = {cell: index for index, cell in enumerate(self.cells)}
        resolutions = sorted(set(map(h3.get_resolution, self.cells)), reverse=True)
        point_cells = (
            [h3.latlng_to_cell(lat, lon, level) for level in resolutions] for lon, lat in coordinates
        )
        columns = [next((indices[cell] for cell in cells if cell in indices), -1) for cells in point_cells]
        means, variances = np.pad([self.means, self.explained_variances], [(0, 0), (0, 0), (0, 1)])[
            ..., columns
        ]
        return means, variances


@dataclass(frozen=True)
class TermGrids:
    """The `grids` of the source and site terms at `imts`, for the ergodic tables of `case`."""

    case: TableCase
    imts: tuple[str, ...]
    grids: dict[str, TermGrid]

    @classmethod
    def from_case(cls, case: TableCase, min_sigma_factor: float) -> Self:
        """Evaluate the terms of `case`. `min_sigma_factor` is the branches' least factor on sigma."""
        if columns := sorted(case.equation.requires.intersection(COORDINATES)):
            raise InputError(
                "A candidate needs {column}, which a table holds fixed and the non-ergodic terms vary. "
                "Export --to openquake.",
                code="nonergodic_table",
                column=columns[0],
            )
        imts, (low, high) = case.list_imts(), case.equation.magnitude_range
        reference = case.build_scenarios([np.clip(REFERENCE_MAGNITUDE, low, high)], [REFERENCE_DISTANCE])
        table_scenarios = case.build_scenarios(case.build_magnitudes(0.25), np.geomspace(1, 1000, 12))
        min_sigmas = min_sigma_factor * case.evaluate(table_scenarios, imts)["sigma"].min(
            axis=1, keepdims=True
        )
        # The source grid also holds the terms that depend on no location, so the site grid must omit them.
        baselines = {
            "source": _compute_moments(case, reference, imts),
            "site": _compute_moments(case, reference, imts, dict.fromkeys(COORDINATES, np.nan)),
        }
        grids = {}
        for axis, (baseline_mean, baseline_variance) in baselines.items():
            cells = _build_cells(_list_recorded_coordinates(case, axis), _RING_COUNTS[axis])
            lat, lon = np.array(list(map(h3.cell_to_latlng, cells))).T
            coordinates = dict.fromkeys(COORDINATES, np.nan) | dict(
                zip(_COLUMNS[axis], (lon, lat), strict=True)
            )
            mean, variance = _compute_moments(case, reference.iloc[[0] * len(cells)], imts, coordinates)
            explained = np.clip(baseline_variance - variance, 0, _MAX_EXPLAINED_SHARES[axis] * min_sigmas**2)
            grids[axis] = TermGrid(cells, mean - baseline_mean, explained)
        return cls(case, imts, grids)

    def write(self, directory: Path) -> str:
        """Write the grids to `directory` in the layout of GridAdjustedGMPE, and return the file's name."""
        adjustment = {"sig_adjustment": "sub", "sig_comp_modified": "sig"}
        with h5py.File(path := directory / "grids.hdf5", "w") as file:
            file.attrs["res_terms"] = json.dumps(
                {axis: {"location": _LOCATIONS[axis], **adjustment} for axis in self.grids}
            )
            for axis, grid in self.grids.items():
                file[f"{axis}_cells"] = np.array(grid.cells, "S")
                for imt, means, variances in zip(
                    self.imts, grid.means, grid.explained_variances, strict=True
                ):
                    group = file.create_group(f"{axis}/{imt}")
                    group["cell_id"] = file[f"{axis}_cells"]
                    group[axis], group[f"{axis}_sig"] = np.array([means, np.sqrt(variances)], np.float32)
        return rename_by_content(path)

    def compute_errors(self) -> pd.DataFrame:
        """Compute the errors in ln units against the exact terms, beside those of the tables without grids.

        The scenarios pair recorded epicentres with recorded sites, and with sites about 5 km from those.
        """
        case, rng = self.case, np.random.default_rng(0)
        sources, stations = (
            rng.choice(_list_recorded_coordinates(case, axis), _ERROR_PAIR_COUNT) for axis in self.grids
        )
        imts = case.fitted_imts
        imt_indices, (low, high) = list(map(self.imts.index, imts)), case.equation.magnitude_range
        offsets = rng.normal(0, _ERROR_OFFSET_DEGREES / np.sqrt(2), stations.shape)
        rows = []
        for label, sites in {"at stations": stations, "between stations": stations + offsets}.items():
            distances = np.linalg.norm(to_cartesian(*sources.T) - to_cartesian(*sites.T), axis=1)
            is_used = distances <= max(_MAX_ERROR_DISTANCE, np.median(distances))
            pairs = sources[is_used], sites[is_used]
            coordinates = dict(zip(COORDINATES, np.hstack(pairs).T, strict=True))
            shift, explained = np.sum(list(map(TermGrid.look_up, self.grids.values(), pairs)), axis=0)[
                :, imt_indices
            ]
            for magnitude in np.unique(np.clip(REFERENCE_MAGNITUDE + np.array([-1, 0, 1]), low, high)):
                scenarios = case.build_scenarios([magnitude], distances[is_used])
                mean, variance = _compute_moments(case, scenarios, imts)
                exact_mean, exact_variance = _compute_moments(case, scenarios, imts, coordinates)
                error, sigma_error = (
                    mean + shift - exact_mean,
                    np.sqrt(variance - explained) - np.sqrt(exact_variance),
                )
                errors = _compute_rms(error), np.abs(error).max(), _compute_rms(sigma_error)
                rows.append((f"M {magnitude:g} {label}", *errors, _compute_rms(mean - exact_mean)))
        return pd.DataFrame(
            rows, columns=["case", "median_rms", "median_largest", "sigma_rms", "ergodic_median_rms"]
        )


def _compute_rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _list_recorded_coordinates(case: TableCase, axis: str) -> Floats:
    """List the longitudes and latitudes (point, 2) of the records' sources or sites, by `axis`."""
    points = case.equation.nonergodic.nodes[axis]["place"][:, :3]
    return np.column_stack(to_lon_lat(points[np.linalg.norm(points, axis=1) < 2 * EARTH_RADIUS]))


def _build_cells(coordinates: Floats, ring_counts: dict[int, int]) -> list[str]:
    """List the cells around `coordinates` (point, 2), with `ring_counts` rings by resolution."""
    centres = {
        (h3.latlng_to_cell(lat, lon, level), count)
        for lon, lat in coordinates
        for level, count in ring_counts.items()
    }
    return sorted({cell for centre, count in centres for cell in h3.grid_disk(centre, count)})


def _compute_moments(
    case: TableCase,
    scenarios: pd.DataFrame,
    imts: Sequence[str],
    coordinates: Mapping[str, ArrayLike] | None = None,
) -> tuple[Floats, Floats]:
    """Compute the ln median and the total variance (imt, scenario): ergodic, or at `coordinates`.

    A source or site whose coordinates are NaN is far from all records.
    """
    variant = case.variant if coordinates is None else replace(case.variant, term_tags=(NonErgodicTerms.tag,))
    table = scenarios.assign(**(coordinates or {}))
    columns = {
        name: table[name].to_numpy() for name in case.equation.list_required_columns(variant.term_tags)
    }
    outputs = variant.evaluate(case.equation, columns, imts)
    return outputs["ln_median"], outputs["sigma"] ** 2 + outputs["sigma_mu"] ** 2
