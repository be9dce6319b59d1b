"""`seismocombo assess`: rank candidates against records."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from seismocombo.cli import options, record_options
from seismocombo.cli.output import print_note, print_table

if TYPE_CHECKING:
    import pandas as pd

    from seismocombo.model.recipe import Recipe
    from seismocombo.study.study import Study


class Table(StrEnum):
    """The values of --table."""

    RANKING = "ranking"
    CHOICE = "choice"
    PAIRS = "pairs"
    LOCALISED = "localised"
    TRENDS = "trends"
    RESIDUALS = "residuals"


_TABLE_HELP = (
    "ranking: scores and ranks. choice: which candidates `build` would keep, and why. pairs: diversity and "
    "error covariance. localised: error along each predictor. trends: bias, tau, phi and slopes of the "
    "residuals. residuals: each record's event, station and remaining terms."
)
_RANK_HELP = "llh, multivariate_llh, lh, edr, stochastic_area or error."


def run_command(
    records: record_options.Records,
    candidates: options.Candidates = None,
    imts: options.Imts = None,
    output: options.OutputFile = None,
    table: Annotated[Table, typer.Option(case_sensitive=False, help=_TABLE_HELP)] = Table.RANKING,
    rank_by: Annotated[str, typer.Option(metavar="SCORE", help=_RANK_HELP)] = "llh",
    recipe_file: options.RecipeFile = None,
    convert_components: Annotated[
        bool, typer.Option(help="Convert the candidates' medians to the records' horizontal component.")
    ] = True,
    nonergodic: options.NonErgodic = False,
    include_fitted: options.IncludeFitted = False,
    relations: options.Relations = None,
    columns: record_options.Columns = None,
    units: record_options.Units = None,
    map_file: record_options.MapFile = None,
    fill: record_options.Fill = None,
    where: record_options.Where = None,
    to_mw: record_options.ToMw = None,
    keep_flagged: record_options.KeepFlagged = False,
    component: record_options.Component = None,
    encoding: options.Encoding = None,
    confirm_units: options.ConfirmUnits = False,
    jobs: options.Jobs = 1,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
) -> None:
    """Score and rank candidates against records.

    The screen shows the main scores. The CSV file (-o) and --json hold every column. A saved composite or
    its exported tree is a candidate too, and the earthquakes of its fit are then left out.

    \b
    Examples:
      seismocombo assess ridgecrest --imt PGA
      seismocombo assess esm.csv -c europe-middle-east -o ranking.csv
      seismocombo assess new.csv -c socal/model.json -c active-crust
      seismocombo assess esm.csv -c tree.xml --table choice
      seismocombo assess esm.csv -c BindiEtAl2014Rjb --table residuals -o residuals.csv
    """
    from seismocombo.assessment.candidate_scores import parse_ranking_score
    from seismocombo.assessment.ranking import prepare_assessment_study
    from seismocombo.core.io.csv_writer import write_csv
    from seismocombo.core.progress import show_progress

    rank_by = parse_ranking_score(rank_by)
    recipe = options.load_recipe(recipe_file, imts, confirm_units)
    loaded = record_options.load_records(
        records,
        columns,
        units,
        map_file,
        fill,
        where,
        to_mw,
        keep_flagged,
        encoding,
        component=component,
        quiet=quiet,
    )
    with show_progress(not quiet):
        pool = options.load_pool(candidates, encoding, nonergodic=nonergodic, relations=relations)
        study = prepare_assessment_study(
            loaded, pool, None, recipe, convert_components, confirm_units, include_fitted=include_fitted
        )
        result = _compute_table(table, study, recipe, rank_by, jobs)
    record_options.print_history(study.records.attrs["history"], after=loaded, quiet=quiet)
    if output:
        write_csv(result, output)
    if as_json:
        print_table(result, as_json=True)
    elif table is Table.RANKING and not (output and quiet):
        _print_ranking(result, rank_by, by_imt=not output)
    elif not output:
        _print_result(table, result)
    if table is Table.RANKING:
        for caveat in _list_caveats(study, result, rank_by):
            print_note(caveat, quiet=quiet)
    if output:
        print_note(f"Wrote {len(result)} rows to {output}.", quiet=quiet)


def _compute_table(table: Table, study: "Study", recipe: "Recipe", rank_by: str, jobs: int) -> "pd.DataFrame":
    """Compute the requested `table` for `study`."""
    from seismocombo.assessment.localised_error import compute_localised_errors
    from seismocombo.assessment.pairs import compute_pair_table
    from seismocombo.assessment.ranking import assess_study, compute_choice_table
    from seismocombo.assessment.residuals import (
        build_residual_table,
        build_summary_table,
        compute_candidate_residuals,
    )

    builders = {
        Table.RANKING: lambda: assess_study(study, recipe, rank_by=rank_by, jobs=jobs),
        Table.CHOICE: lambda: compute_choice_table(study, recipe),
        Table.PAIRS: lambda: compute_pair_table(study, recipe, rank_by),
        Table.LOCALISED: lambda: compute_localised_errors(study, recipe),
        Table.TRENDS: lambda: build_summary_table(compute_candidate_residuals(study)),
        Table.RESIDUALS: lambda: build_residual_table(compute_candidate_residuals(study)),
    }
    return builders[table]()


def _print_ranking(ranking: "pd.DataFrame", rank_by: str, *, by_imt: bool) -> None:
    """Print the main scores of `ranking`: for each measure if `by_imt`, and then their means."""
    from seismocombo.assessment.ranking import compute_overall_ranking

    imt_count = ranking["imt"].nunique()
    scores = list(dict.fromkeys([rank_by, "llh", "lh", "edr", "mean_z", "std_z"]))
    for imt, rows in ranking.groupby("imt", sort=False) if by_imt or imt_count == 1 else ():
        print(
            f"{imt}: {rows['records'].iloc[0]} records of {rows['events'].iloc[0]} earthquakes, by {rank_by}"
        )
        columns = rows[["candidate", *scores]].copy()
        columns.insert(0, "rank", rows["rank"].map("{:.0f}".format, na_action="ignore"))
        if rows["rank_low"].notna().any():
            spans = zip(rows["rank_low"], rows["rank_high"], strict=True)
            columns["90% of ranks"] = [f"{low:.0f}-{high:.0f}" if low > 0 else "" for low, high in spans]
            columns["first_share"] = rows["first_share"]
        print_table(columns)
        print()
    overall = compute_overall_ranking(ranking, rank_by)
    if imt_count > 1 and len(overall):
        print(
            f"Means over the measures that every candidate has: {overall['measures'].iloc[0]} of {imt_count}"
        )
        print_table(overall.drop(columns="measures"))


def _print_result(table: Table, result: "pd.DataFrame") -> None:
    """Print `result`, the requested `table`. Tables that are too large to read are printed as CSV."""
    from seismocombo.core.io.csv_writer import write_csv

    if table is Table.CHOICE:
        width = result["candidate"].str.len().max()
        print(f"{'candidate':{width}}  prior_weight  reason")
        for row in result.itertuples():
            print(f"{row.candidate:{width}}  {row.prior_weight:12.3f}  {row.reason}")
    else:
        write_csv(result, None)


def _list_caveats(study: "Study", ranking: "pd.DataFrame", rank_by: str) -> list[str]:
    """List the limitations of `ranking`: missing measures, missing ranks and too few earthquakes."""
    from seismocombo.assessment.candidate_scores import MIN_EVENT_COUNT

    caveats = []
    for candidate, is_available in zip(study.pool, study.available.T, strict=True):
        if not is_available.all():
            caveats.append(
                f"{candidate.name} does not cover {study.format_imts((~is_available).nonzero()[0])}."
            )
    if unranked := list(ranking.loc[ranking["rank"].isna(), "candidate"].unique()):
        caveats.append(
            f"No {rank_by} for {', '.join(unranked)}: it needs a standard deviation or more records. "
            "--rank-by error ranks every candidate."
        )
    sparse_imts = [
        study.imts.index(imt) for imt in ranking.loc[ranking["events"] < MIN_EVENT_COUNT, "imt"].unique()
    ]
    if sparse_imts:
        location = "" if len(sparse_imts) == len(study.imts) else f" at {study.format_imts(sparse_imts)}"
        caveats.append(
            f"With fewer than {MIN_EVENT_COUNT} earthquakes{location} there are no intervals, and another "
            "earthquake could change the ranking."
        )
    return caveats
