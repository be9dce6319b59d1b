"""`seismocombo validate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from seismocombo.cli import options, record_options
from seismocombo.cli.output import print_note, print_table
from seismocombo.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from seismocombo.fitting.pipeline import Pipeline

Estimator = Annotated[
    str | None,
    typer.Option(
        help="k-fold, hold-out, monte-carlo, leave-one-out, bootstrap, .632, .632+, aic, aicc, bic or gcv. "
        "[default: k-fold]"
    ),
]
Split = Annotated[
    str | None,
    typer.Option(
        help="Hold out by sequence, earthquake, station or record; or the latest by date, or the largest by "
        "magnitude. [default: sequence for k-fold, else earthquake]"
    ),
]
Folds = Annotated[int | None, typer.Option(help="Folds of k-fold. [default: 5]")]
Repeats = Annotated[int | None, typer.Option(help="Draws of monte-carlo and the bootstraps. [default: 30]")]
TestShare = Annotated[
    float | None, typer.Option(help="The share tested by hold-out and monte-carlo. [default: 0.3]")
]
TestFromMagnitude = Annotated[
    float | None,
    typer.Option(help="Fit below this magnitude and test on the rest. Implies --split magnitude."),
]

_OVERALL_COLUMNS = ["method", "mse", "mse_ratio", "ratio_low", "ratio_high", "near_ratio", "llh", "cover90"]
_IMT_COLUMNS = ["imt", *_OVERALL_COLUMNS[1:], "records", "events"]


def run_command(
    records: record_options.Records,
    candidates: options.Candidates = None,
    imts: options.Imts = None,
    recipe_file: options.RecipeFile = None,
    estimator: Estimator = None,
    split: Split = None,
    folds: Folds = None,
    repeats: Repeats = None,
    test_share: TestShare = None,
    test_from_magnitude: TestFromMagnitude = None,
    columns: record_options.Columns = None,
    units: record_options.Units = None,
    map_file: record_options.MapFile = None,
    fill: record_options.Fill = None,
    component: record_options.Component = None,
    where: record_options.Where = None,
    to_mw: record_options.ToMw = None,
    keep_flagged: record_options.KeepFlagged = False,
    encoding: options.Encoding = None,
    confirm_units: options.ConfirmUnits = False,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    output: options.OutputFile = None,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
) -> None:
    """Score the composite on earthquakes left out of its fit, beside the usual alternatives.

    The findings are those that `build` would give. With -o, every score of every measure is written as CSV.

    \b
    Examples:
      seismocombo validate ridgecrest --imt PGA --imt 'SA(1.0)'
      seismocombo validate ridgecrest --imt PGA --test-from-magnitude 6
      seismocombo validate esm.csv --estimator .632+ --jobs -1 -o scores.csv
    """
    from seismocombo.core.io.csv_writer import write_csv
    from seismocombo.core.parallel import use_cluster
    from seismocombo.core.progress import show_progress
    from seismocombo.fitting.pipeline import Pipeline
    from seismocombo.validation.validate import validate_pipeline
    from seismocombo.validation.verdict import verdict

    recipe = options.load_recipe(recipe_file, imts, confirm_units)
    arguments = {
        "estimator": estimator,
        "split": split or (None if test_from_magnitude is None else "magnitude"),
        "folds": folds,
        "repeats": repeats,
        "test_share": test_share,
        "test_from_magnitude": test_from_magnitude,
    }
    overrides = {name: value for name, value in arguments.items() if value is not None}
    recipe = recipe.changed(validation={**recipe.validation.model_dump(), **overrides})
    with show_progress(not quiet):
        table = record_options.load_records(
            records,
            columns,
            units,
            map_file,
            fill,
            where,
            to_mw,
            keep_flagged,
            encoding,
            quiet=quiet,
            component=component,
        )
        pipeline = Pipeline.from_records(table, options.load_pool(candidates, encoding), recipe, jobs=jobs)
        record_options.print_history(pipeline.history, after=table, quiet=quiet)
        with use_cluster(scheduler):
            scores = validate_pipeline(pipeline)
    if scores.empty:
        raise InputError(
            "{source}: {verdict}", code="cannot_validate", source=records, verdict=verdict(scores)
        )
    if as_json:
        print_table(scores, as_json=True)
        if not quiet:
            print_note(f"{verdict(scores)}\n\n{_compute_findings(pipeline, quiet)}")
    elif not (quiet and output):
        findings_text = _compute_findings(pipeline, quiet)
        _print_scores(scores)
        print(verdict(scores), findings_text, sep="\n\n")
    if output:
        write_csv(scores, output)


def _compute_findings(pipeline: "Pipeline", quiet: bool) -> str:
    """Run `pipeline` on all its records, and format the findings about that composite."""
    from seismocombo.core.progress import show_progress
    from seismocombo.report.findings import collect_findings, format_findings
    from seismocombo.report.residual_diagnostics import ResidualDiagnostics

    # The findings concern the ergodic composite, so the non-ergodic terms are not needed.
    with show_progress(not quiet):
        model = pipeline.run(nonergodic_imts=()).model
    return format_findings(collect_findings(model, ResidualDiagnostics.from_study(model, pipeline.study)))


def _print_scores(scores: "pd.DataFrame") -> None:
    """Print every method's overall `scores`, and then the composite's at each measure."""
    is_overall = scores["imt"] == "all"
    print(
        "Mean squared error in ln units, its ratio to the best single candidate's (90% interval; near field),"
    )
    print("LLH in bits, and the share of records inside the 90% band. Each earthquake counts once.\n")
    print_table(scores.loc[is_overall, _OVERALL_COLUMNS])
    print("\nThe composite, by measure\n")
    print_table(scores.loc[~is_overall & (scores["method"] == "composite"), _IMT_COLUMNS])
    print()
