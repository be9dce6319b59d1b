"""`seismocombo compare`."""

from pathlib import Path
from typing import Annotated

import typer

from seismocombo.cli import options, record_options
from seismocombo.cli.output import print_note

_MODELS_HELP = "Two or more model files. The first is the reference."
_RECORDS_HELP = "A flatfile, or `ridgecrest`, on whose new earthquakes the models are scored."


def run_command(
    models: Annotated[list[Path], typer.Argument(metavar="MODEL MODEL...", help=_MODELS_HELP)],
    output: options.OutputDirectory,
    records: Annotated[str | None, typer.Option(help=_RECORDS_HELP)] = None,
    imts: options.Imts = None,
    include_fitted: options.IncludeFitted = False,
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
    relations: options.Relations = None,
    quiet: options.Quiet = False,
) -> None:
    """Set models side by side, and write report.html and its tables.

    It compares their medians, sigma, sigma_mu and non-ergodic terms, and their records, pool and recipe.

    \b
    Examples:
      seismocombo compare old/model.json new/model.json -o changes
      seismocombo compare old/model.json new/model.json --records recent.csv -o changes
    """
    from seismocombo.core.progress import show_progress
    from seismocombo.review.aligned_models import get_record_component, load_models
    from seismocombo.review.comparison import build_comparison

    loaded_models, table = load_models(models, relations or ()), None
    if records:
        component = component or get_record_component(loaded_models)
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
            component=component,
            quiet=quiet,
        )
    with show_progress(not quiet):
        comparison = build_comparison(loaded_models, table, imts or None, include_fitted, confirm_units)
        report_path = comparison.write(output)
    record_options.print_history(comparison.history, quiet=quiet)
    if not quiet:
        print(comparison.format_summary())
    # These qualify the comparison itself, so --quiet does not hide them.
    for caveat in comparison.caveats:
        print_note(f"Caution: {caveat}")
    print_note(f"Wrote {report_path} and its tables.", quiet=quiet)
