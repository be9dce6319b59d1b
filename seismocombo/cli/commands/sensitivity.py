"""`seismocombo sensitivity`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seismocombo.cli import options, record_options
from seismocombo.cli.output import print_note, print_table

if TYPE_CHECKING:
    import pandas as pd

_PRINTED_COUNT = 10
_SCENARIOS_HELP = "A table of scenarios, as for `predict`. [default: the design scenarios]"
_REFITS_HELP = "How many sequences, earthquakes and stations to omit, each; twice as many candidates."


def run_command(
    records: record_options.Records,
    output: options.OutputDirectory,
    candidates: options.Candidates = None,
    imts: options.Imts = None,
    recipe_file: options.RecipeFile = None,
    scenarios: Annotated[Path | None, typer.Option(help=_SCENARIOS_HELP)] = None,
    refit_count: Annotated[int, typer.Option("--refits", min=1, help=_REFITS_HELP)] = 6,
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
    jobs: options.Jobs = 2,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
) -> None:
    """Refit without each influential sequence, earthquake, station and candidate.

    Writes sensitivity.csv, with the change in the ergodic median and sigma at each scenario, and a tornado
    plot of each. Give the records, candidates and recipe as for `build`.

    \b
    Examples:
      seismocombo sensitivity ridgecrest --imt PGA --imt 'SA(1.0)' -o sensitivity
      seismocombo sensitivity esm.csv --scenarios site.csv --refits 20 -o sensitivity
    """
    from seismocombo import plot
    from seismocombo.core.io.csv_writer import write_csv
    from seismocombo.core.io.outputs import stage_directory
    from seismocombo.core.progress import show_progress
    from seismocombo.fitting.pipeline import Pipeline
    from seismocombo.records import read_scenarios
    from seismocombo.review.sensitivity import SensitivityStudy

    recipe = options.load_recipe(recipe_file, imts, confirm_units).changed(nonergodic=False)
    scenario_table = read_scenarios(scenarios, encoding=encoding) if scenarios else None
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
    with show_progress(not quiet), stage_directory(output) as directory, plot.off_screen():
        pipeline = Pipeline.from_records(loaded, options.load_pool(candidates, encoding), recipe, jobs=jobs)
        record_options.print_history(pipeline.history, after=loaded, quiet=quiet)
        table = SensitivityStudy.from_pipeline(pipeline, scenario_table).run(refit_count)
        write_csv(table, directory / "sensitivity.csv")
        for name, quantity in (("median", "ln_median"), ("sigma", "sigma")):
            plot.save(plot.tornado(table, quantity=quantity), directory / f"tornado_{name}.png")
    if as_json:
        print_table(table, as_json=True)
    elif not quiet:
        _print_leading_omissions(table)
    print_note(f"Wrote sensitivity.csv and two tornado plots to {output}.", quiet=quiet)


def _print_leading_omissions(table: "pd.DataFrame") -> None:
    """Print the omissions of `table` that change the median most, each at its largest change."""
    from seismocombo.core.columns import DISTANCES
    from seismocombo.plot.sensitivity import summarise_omissions

    leading = summarise_omissions(table).head(_PRINTED_COUNT)
    scenario_columns = [name for name in ("mag", *DISTANCES) if name in leading]
    print("Each omission at its largest change in ln median; sigma_mu is that of the full fit")
    results = ["imt", "ln_median_change", "sigma_change", "sigma_mu"]
    print_table(
        leading[["kind", "id", *scenario_columns, *results]].astype(dict.fromkeys(scenario_columns, str))
    )
