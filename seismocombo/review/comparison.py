"""Two or more composites side by side."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from seismocombo.assessment.ranking import assess_study, prepare_assessment_study
from seismocombo.candidates import PoolLike
from seismocombo.core.columns import COORDINATES
from seismocombo.core.history import HistoryEvent
from seismocombo.core.io.csv_writer import write_csv
from seismocombo.core.io.outputs import stage_directory
from seismocombo.core.messages import Message
from seismocombo.model.composite import Composite
from seismocombo.model.recipe import Recipe
from seismocombo.records import RecordsLike, read_flatfile, recorded_imts
from seismocombo.review.aligned_models import AlignedModels, ModelSource, get_record_component, load_models
from seismocombo.review.comparison_page import render_comparison
from seismocombo.review.input_differences import (
    tabulate_differences,
    tabulate_earthquake_changes,
    tabulate_station_changes,
)
from seismocombo.screening.fitted_records import UNKNOWN_FIT_CODE

_TABLE_NAMES = ("design", "ratios", "differences", "earthquakes", "stations", "scores")
_GRID_DISTANCE_COUNT, _GRID_MAGNITUDE_STEP = 12, 0.5


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison:
    """The result of `compare_models`. The first model is the reference, and the predictions are ergodic.

    Attributes:
        aligned: The models, their common measures and their component.
        caveats: What was converted, interpolated or left out to compare the models.
        design: At the design scenarios, each model's `median`, its `ratio` to the reference's, and its
            `sigma`, `tau`, `phi` and `sigma_mu`.
        ratios: The same over a grid of magnitudes and distances.
        differences: The items of the records, pool and recipe that differ.
        earthquakes: Those added to the reference's fit, removed from it, or revised.
        stations: The terms of the stations that a model shares with the reference.
        scores: The table of `assess`; None without records.
        history: What was done to the records before scoring, which includes the earthquakes left out.
    """

    aligned: AlignedModels
    caveats: list[Message]
    design: pd.DataFrame
    ratios: pd.DataFrame
    differences: pd.DataFrame
    earthquakes: pd.DataFrame
    stations: pd.DataFrame
    scores: pd.DataFrame | None
    history: list[HistoryEvent]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables by name, without `scores` if there are none."""
        return {name: table for name in _TABLE_NAMES if (table := getattr(self, name)) is not None}

    def write(self, directory: str | Path) -> Path:
        """Write `report.html` and a CSV file of each table to `directory`, and return the report's path."""
        stale_files = ["scores.csv"]
        with stage_directory(directory, stale_files) as staged:
            for name, table in self.tables.items():
                write_csv(table, staged / f"{name}.csv")
            page = render_comparison(self.aligned, self.tables, self.caveats, self.history)
            (staged / "report.html").write_text(page, encoding="utf-8", newline="\n")
        return Path(directory, "report.html")

    def __repr__(self) -> str:
        return "\n".join([self.format_summary(), *map(str, self.caveats)])

    def format_summary(self) -> str:
        """Format the range of each model's ratio to the reference at the design scenarios, and any scores."""
        reference = self.aligned.reference_name
        compared_rows = self.design[self.design["model"] != reference]
        ranges = compared_rows.groupby(["model", "imt"], sort=False)["ratio"].agg(lowest="min", highest="max")
        parts = [
            f"Medians over those of {reference} at the design scenarios",
            _format_table(ranges.reset_index()),
        ]
        if self.scores is not None:
            columns = ["imt", "candidate", "events", "records", "llh", "mean_z", "std_z"]
            parts += ["", "Scores; a lower llh is better", _format_table(self.scores[columns])]
        return "\n".join(parts)


def _format_table(table: pd.DataFrame) -> str:
    return str(table.to_string(index=False, float_format="{:.3f}".format))


def compare_models(
    models: Sequence[ModelSource] | Mapping[str, ModelSource],
    records: RecordsLike | None = None,
    *,
    imts: str | Sequence[str] | None = None,
    include_fitted: bool = False,
    confirm_units: bool = False,
    relations: PoolLike = (),
) -> ModelComparison:
    """Compare composites with the first: their predictions, their inputs and, given `records`, their scores.

    Each of the result's `caveats` is also a warning, so models of different components or measures are never
    compared silently.

    Args:
        models: Two or more composites or their files, in a list or in a mapping from their names.
        records: Anything that `read_flatfile` takes. The models are scored on its earthquakes that none of
            them was fitted to; a model with non-ergodic terms is scored with and without them.
        imts: The measures. By default every fitted one that all the models cover.
        include_fitted: Also score the earthquakes that a model was fitted to.
        confirm_units: Skip the check that the units of `records` are plausible.
        relations: Your own relations in the models' files, as `Composite.load` takes them.

    Returns:
        The tables `design`, `ratios`, `differences`, `earthquakes`, `stations` and `scores`, as attributes.
        Its `write(directory)` saves them with a report.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool, recipe = ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"], nonergodic=False)
        >>> old, new = (sc.combine(part, pool, recipe) for part in (records.query("mag < 7"), records))
        >>> sc.compare_models([old, new]).earthquakes[["change", "mag"]].values.tolist()
        [['added', 7.1]]
    """
    comparison = build_comparison(
        load_models(models, relations), records, imts, include_fitted, confirm_units
    )
    for caveat in comparison.caveats:
        warnings.warn(str(caveat), stacklevel=2)
    return comparison


def build_comparison(
    models: dict[str, Composite],
    records: RecordsLike | None,
    imts: str | Sequence[str] | None,
    include_fitted: bool,
    confirm_units: bool,
) -> ModelComparison:
    """Compare the loaded `models`, without warnings. The other arguments are those of `compare_models`."""
    aligned = AlignedModels.from_models(models, imts)
    caveats = aligned.list_caveats(has_requested_imts=imts is not None)
    scores = None
    history: list[HistoryEvent] = []
    if records is not None:
        table = read_flatfile(records, component=get_record_component(models))
        has_terms = any(model.equation.has_nonergodic_terms for model in models.values())
        if has_terms and not _has_all_coordinates(table):
            template = "The non-ergodic terms are not scored, since some records lack coordinates."
            caveats.append(Message(template, code="terms_not_scored"))
        scores, history = _score_models(aligned, table, include_fitted, confirm_units)
        caveats += [
            Message(
                "{count:,} {detail}.", code=UNKNOWN_FIT_CODE, count=event["count"], detail=event["detail"]
            )
            for event in history
            if event["code"] == UNKNOWN_FIT_CODE
        ]
    return ModelComparison(
        aligned,
        caveats,
        aligned.tabulate_predictions(aligned.plot_data.build_design_table(), aligned.imts),
        aligned.tabulate_predictions(_build_grid(aligned), aligned.imts),
        tabulate_differences(models),
        tabulate_earthquake_changes(models),
        tabulate_station_changes(models, aligned.imts),
        scores,
        history,
    )


def _build_grid(aligned: AlignedModels) -> pd.DataFrame:
    """Tabulate magnitudes and distances over the design range of the reference model of `aligned`."""
    design = aligned.plot_data.design
    mags = np.arange(design.magnitude_range[0], design.magnitude_range[1] + 1e-6, _GRID_MAGNITUDE_STEP)
    distances = [float(f"{rjb:.2g}") for rjb in np.geomspace(1, design.max_distance, _GRID_DISTANCE_COUNT)]
    return aligned.build_scenario_table(mags, distances)


def _has_all_coordinates(records: pd.DataFrame) -> bool:
    return bool(records.reindex(columns=COORDINATES).notna().all(axis=None))


def _score_models(
    aligned: AlignedModels, records: pd.DataFrame, include_fitted: bool, confirm_units: bool
) -> tuple[pd.DataFrame, list[HistoryEvent]]:
    """Score the models of `aligned` on `records`. Return the scores and the history that scoring added."""
    is_located = _has_all_coordinates(records)
    pool = [
        aligned.build_candidate(name, nonergodic=nonergodic)
        for name, model in aligned.models.items()
        for nonergodic in ((False, True) if is_located and model.equation.has_nonergodic_terms else (False,))
    ]
    imts = [imt for imt in aligned.imts if imt in recorded_imts(records)] or list(aligned.imts)
    study = prepare_assessment_study(
        records, pool, imts, Recipe(), True, confirm_units, include_fitted=include_fitted
    )
    return assess_study(study), study.records.attrs["history"][len(records.attrs["history"]) :]
