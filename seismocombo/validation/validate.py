"""Validation: how well the composite and the baselines predict records that are held out of the fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from seismocombo.candidates import PoolLike
from seismocombo.core.arrays import Bools, Floats, Ints
from seismocombo.core.errors import InputError
from seismocombo.core.messages import Message, to_json_value
from seismocombo.core.parallel import limit_blas_threads, stream_tasks, use_cluster
from seismocombo.core.tectonics import parse_setting
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.model.recipe import Recipe
from seismocombo.records import RecordsLike
from seismocombo.stats.error_estimators import estimate_bootstrap_error
from seismocombo.stats.sampling.resampling import Split
from seismocombo.stats.scoring.criteria import CRITERIA
from seismocombo.study.scenario_grid import find_pool_tectonic_region
from seismocombo.study.study import Study
from seismocombo.validation import score_table
from seismocombo.validation.baselines import compute_effective_weights
from seismocombo.validation.fold import LossSums, Refit
from seismocombo.validation.nonergodic import is_at_stations, select_held_out_stations, select_nonergodic_imts
from seismocombo.validation.score_table import compute_replicates
from seismocombo.validation.splits import BOOTSTRAPS, build_fold_blocks, plan_splits

_MIN_EVENT_COUNT = 3
# The near field, which controls hazard: the minimum magnitude and the maximum Rrup in km, in the crust and
# in subduction zones.
_NEAR_FIELD = ((5.5, 40.0), (6.0, 100.0))
# For a model of small earthquakes, the near field starts this far below the maximum magnitude covered.
_NEAR_FIELD_MAGNITUDE_SPAN = 2.0


def validate(
    records: RecordsLike,
    pool: PoolLike | None = None,
    recipe: Recipe | None = None,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Score a recipe on earthquakes held out of its fit, beside baselines that use the same candidates.

    Each fold repeats the whole fit. docs/validation.md defines the methods, splits and columns.

    Args:
        records: Anything that `read_flatfile` takes.
        pool: Anything that `load_candidates` takes. By default, the pool for the records' setting.
        recipe: Its `validation` names the estimator and the split: by default five folds of whole sequences.
        jobs: Threads for the refits; -1 uses every core. The scores do not depend on it.
        scheduler: The address of a Dask scheduler that is to run the refits instead.

    Returns:
        One row per `imt` and `method`, after rows for "all" the measures. Every earthquake counts once in
        `mse` (ln units squared), `llh` (bits) and `cover90`. `mse_ratio` is to the best single candidate's,
        and `near_ratio` the same for large, near earthquakes. The non-ergodic terms are scored at up to
        three measures, also at recorded stations and at new sites. Empty if the records cannot be validated.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where=["mag >= 5", "rrup < 100"])
        >>> scores = sc.validate(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
        >>> scores.query("imt == 'all' and method == 'best_single'")["mse_ratio"].item()
        1.0
    """
    with use_cluster(scheduler):
        return validate_pipeline(Pipeline.from_records(records, pool, recipe or Recipe(), jobs=jobs))


def validate_pipeline(pipeline: Pipeline) -> pd.DataFrame:
    """Rerun `pipeline` on each training set of its recipe's validation, and score it. See `validate`."""
    study, recipe = pipeline.study, pipeline.recipe
    event_counts = [np.count_nonzero(np.bincount(study.events[rows])) for rows in study.recorded]
    if max(event_counts) < _MIN_EVENT_COUNT:
        return _build_empty_table(
            Message(
                "It takes at least {min_count} earthquakes, and the records have {event_count}.",
                code="too_few_events",
                min_count=_MIN_EVENT_COUNT,
                event_count=max(event_counts),
            )
        )
    options = recipe.validation
    splits = plan_splits(study, options, recipe.seed)
    blocks = build_fold_blocks(study, options) if options.chosen_split == "sequence" else None
    groups = blocks.groups if blocks else np.arange(study.events.max() + 1)
    # The test records are corrected for truncation even if the recipe adjusts nothing.
    adjusted = pipeline if recipe.adjust else replace(pipeline, recipe=recipe.changed(adjust=True))
    scorer = _SplitScorer(study, adjusted.screened.study, recipe, select_nonergodic_imts(study, recipe))
    try:
        with limit_blas_threads():
            zones = _estimate_losses(scorer, splits, groups, pipeline.jobs)
    except _RefitError as error:
        return _build_empty_table(
            Message("A fit to part of the records failed: {cause}", code="refit_failed", cause=error.args[0])
        )
    for _, sums in zones:
        sums.scored[np.less(event_counts, _MIN_EVENT_COUNT)] = False
    if not zones[0][1].scored.any():
        return _build_empty_table(
            Message("No measure has records on both sides of the split.", code="no_imt_on_both_sides")
        )
    training_counts = [len(np.unique(study.events[split.train])) for split in splits] or event_counts
    table = score_table.build_score_table(
        zones, groups, study.imts, scorer.nonergodic_imts, float(np.mean(training_counts))
    )
    return table.assign(
        estimator=options.chosen_estimator, split=blocks.kind if blocks else options.chosen_split
    )


@dataclass(frozen=True)
class _SplitScorer:
    """The task of one split: refit `recipe` on the unscreened `study`, and score on the `screened` one.

    Scoring on outliers or truncated records would reward a method for sharing their bias.
    """

    study: Study
    screened: Study
    recipe: Recipe
    nonergodic_imts: tuple[str, ...]

    def __call__(self, task: tuple[int, Split, int]) -> list[LossSums]:
        """Return the losses on all test rows and in each zone, for a `task` (index, split, threads).

        For the plain bootstrap, return those on all records and on the drawn ones instead.
        """
        split_index, split, jobs = task
        try:
            refit = Refit.fit(self.study, self.recipe, split.train, self.nonergodic_imts, jobs)
        except InputError as error:
            raise _RefitError(error) from error
        if self.recipe.validation.chosen_estimator == "bootstrap":
            all_rows = np.arange(len(self.study.records))
            return [*refit.score(self.screened, all_rows), *refit.score(self.screened, split.train)]
        is_near = _find_near_field(self.study)
        if not self.nonergodic_imts:
            return refit.score(self.screened, split.test, [None, is_near])
        at_recorded_station = is_at_stations(self.study, refit.recorded_stations)
        held_out_stations = select_held_out_stations(self.study, split_index, self.recipe.seed)
        reduced_refit = refit.refit_without_stations(held_out_stations, jobs)
        # A record without a station id may be from a site in the training set.
        at_new_site = ~is_at_stations(self.study, reduced_refit.recorded_stations) & (
            self.study.stations >= 0
        )
        return [
            *refit.score(self.screened, split.test, [None, is_near, at_recorded_station]),
            *reduced_refit.score(self.screened, split.test[at_new_site[split.test]], [at_new_site]),
        ]


def _find_near_field(study: Study) -> Bools:
    """Mark the records of `study` that are in the near field of large earthquakes."""
    is_subduction = parse_setting(find_pool_tectonic_region(study.pool)) in ("interface", "slab")
    min_magnitude, max_distance = _NEAR_FIELD[is_subduction]
    min_magnitude = min(min_magnitude, study.grid.coverage.magnitudes[1] - _NEAR_FIELD_MAGNITUDE_SPAN)
    return (study.scenarios["mag"] >= min_magnitude) & (study.scenarios["rrup"] <= max_distance)


class _RefitError(Exception):
    """The `InputError` of a training set that is too small for the recipe. All records may still suffice."""


def _build_empty_table(reason: Message) -> pd.DataFrame:
    """Build the result for records that cannot be validated, with the `reason` in its `attrs`."""
    table = pd.DataFrame(columns=score_table.COLUMNS)
    table.attrs.update(reason=str(reason), code=reason.code, values=to_json_value(reason.values))
    return table


def _estimate_losses(
    scorer: _SplitScorer, splits: Sequence[Split], groups: Ints, jobs: int
) -> list[tuple[Floats, LossSums]]:
    """Return the jackknife replicates of the estimated losses, and the sums of the records behind them.

    The first pair is for all records. If `splits` hold records out, one for each zone follows.
    """
    study, options = scorer.screened, scorer.recipe.validation
    estimator = options.chosen_estimator

    def compute_group_replicates(sums: LossSums) -> Floats:
        return compute_replicates(sums.sum_by_group(groups))

    if estimator not in (*BOOTSTRAPS, *CRITERIA):
        held_out = [sums.normalise_weights() for sums in _sum_over_splits(scorer, splits, jobs)]
        return [(compute_group_replicates(sums), sums) for sums in held_out]
    rows = np.arange(len(study.records))
    refit = Refit.fit(scorer.study, scorer.recipe, rows)
    [training_sums] = refit.score(study, rows)
    apparent = compute_group_replicates(training_sums)
    if estimator in CRITERIA:
        counts = _count_independent_records(study, options.chosen_split)
        return [
            (
                score_table.apply_criterion_penalty(
                    apparent, counts, refit.count_parameters(study), estimator
                ),
                training_sums,
            )
        ]
    loss_sums = _sum_over_splits(scorer, splits, jobs)
    if estimator == "bootstrap":
        return [(estimate_bootstrap_error(apparent, *map(compute_group_replicates, loss_sums)), loss_sums[0])]
    out_of_bag = loss_sums[0].normalise_weights()
    return [
        (
            score_table.estimate_632_losses(
                apparent, compute_group_replicates(out_of_bag), plus=estimator == ".632+"
            ),
            out_of_bag,
        )
    ]


def _sum_over_splits(scorer: _SplitScorer, splits: Sequence[Split], jobs: int) -> list[LossSums]:
    """Add up the results of `scorer` in the order of `splits`, so that `jobs` does not affect them."""
    totals: list[LossSums] = []
    # A last split that has no other beside it would leave workers idle, so it gets their threads.
    last_jobs = jobs if jobs > 1 and len(splits) % jobs == 1 else 1
    tasks = [(index, split, last_jobs if split is splits[-1] else 1) for index, split in enumerate(splits)]
    with stream_tasks(scorer, tasks, jobs, "Validating") as results:
        for loss_sums in results:
            totals = (
                [total + sums for total, sums in zip(totals, loss_sums, strict=True)] if totals else loss_sums
            )
    return totals


def _count_independent_records(study: Study, split: str) -> Floats:
    """Return each measure's sample size for an information criterion. If `split` is "record", all count."""
    return np.array(
        [
            rows.sum() if split == "record" else compute_effective_weights(study.events[rows]).sum()
            for rows in study.recorded
        ],
        float,
    )
