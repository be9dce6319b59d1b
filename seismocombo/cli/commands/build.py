"""`seismocombo build`."""

from typing import Annotated

import typer

from seismocombo.cli import options, record_options


def run_command(
    records: record_options.Records,
    output: options.OutputDirectory,
    candidates: options.Candidates = None,
    imts: options.Imts = None,
    recipe_file: options.RecipeFile = None,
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
    validation: Annotated[
        bool, typer.Option(help="Score the recipe on earthquakes left out of the fit.")
    ] = True,
    jobs: options.Jobs = 2,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
) -> None:
    """Fit a composite to records, validate it, and write model.json, report.html and openquake/.

    A table of several tectonic settings gets a model and a report for each, in a directory of its name, with
    one logic tree and an index.html.

    \b
    Examples:
      seismocombo build ridgecrest -o socal
      seismocombo build esm.csv -c europe-middle-east --imt PGA --imt 'SA(1.0)' -o study
      seismocombo build mine.xlsx --column mag=Mw --column PGA=pga_gal --unit PGA=cm/s2 -o study
    """
    from seismocombo.cli import build_output
    from seismocombo.cli.build_writer import SettingPools, run_build
    from seismocombo.screening.tectonic_subsets import split_by_setting

    recipe = options.load_recipe(recipe_file, imts, confirm_units)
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

    def load_pools() -> SettingPools:
        pool = options.load_pool(candidates, encoding)
        return pool, split_by_setting(table, pool, recipe.imts)

    _, builds = run_build(
        table, recipe, load_pools, output, validation=validation, jobs=jobs, scheduler=scheduler, quiet=quiet
    )
    if as_json:
        build_output.print_json(builds, output)
    elif not quiet:
        build_output.print_summary(builds, output)
