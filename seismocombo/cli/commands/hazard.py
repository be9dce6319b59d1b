"""`seismocombo hazard`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from seismocombo.cli import branch_options
from seismocombo.cli.options import Json, Models, NonErgodic, OutputDirectory, Quiet, Relations
from seismocombo.cli.output import print_note, print_table


def run_command(
    models: Models,
    job: Annotated[Path, typer.Argument(metavar="JOB.ini", help="Your OpenQuake job. It is not changed.")],
    output: OutputDirectory,
    branches: branch_options.Branches = None,
    sigma_spread: branch_options.SigmaSpread = 0.0,
    station: branch_options.Station = None,
    nonergodic: NonErgodic = False,
    samples: branch_options.Samples = None,
    region: branch_options.Region = None,
    weight: branch_options.Weight = 1.0,
    sigma_mu_floor: branch_options.SigmaMuFloor = 0.0,
    sigma: branch_options.Sigma = "fitted",
    scaling: branch_options.Scaling = False,
    amplification: branch_options.Amplification = None,
    correlation: branch_options.Correlation = None,
    avg_periods: branch_options.AvgPeriods = None,
    avg_band: branch_options.AvgBand = None,
    component: branch_options.Component = None,
    damping: branch_options.Damping = None,
    vertical_ratio: branch_options.VerticalRatio = None,
    relations: Relations = None,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", help="Workers; -1 uses every core. [default: all, for a large job]"),
    ] = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Run an OpenQuake job with composites and with its own GMPEs, and compare the results.

    Classical and event-based jobs give hazard curves, fractiles and uniform hazard spectra, as CSV and
    figures, with any disaggregation or conditional spectrum. A scenario gives its fields, conditioned on any
    station data. Other tectonic regions keep their GMPEs. With --nonergodic there are three trees:
    nonergodic, the ergodic composite, and the original. A second model of one region runs as the tree
    "alternative".

    \b
    Examples:
      seismocombo hazard socal/model.json job.ini -o hazard
      seismocombo hazard old/model.json new/model.json job.ini -o hazard
      seismocombo hazard japan/*/model.json job.ini --weight 0.4 -o hazard
      seismocombo hazard socal/model.json scenario.ini --nonergodic -o fields
      seismocombo hazard socal/model.json site.ini --station CI.CCC --branches 5 -o hazard
    """
    from seismocombo.cli import hazard_output
    from seismocombo.core.io.outputs import protect_input_files
    from seismocombo.exporting.hazard.launcher import run_engine
    from seismocombo.exporting.hazard.output_files import check_output_directory, move_outputs
    from seismocombo.exporting.hazard.plan import HazardPlan, list_job_files

    plan = HazardPlan(
        models,
        job,
        relations=tuple(relations or ()),
        branches=branches,
        sigma_spread=sigma_spread,
        station=station,
        region=region,
        workers=jobs,
        nonergodic=nonergodic,
        samples=samples,
        weight=weight,
        sigma_mu_floor=sigma_mu_floor,
        sigma=sigma,
        scaling=scaling,
        amplification=amplification,
        correlation=correlation,
        avg_periods=branch_options.parse_numbers(avg_periods, "--avg-periods"),
        avg_band=branch_options.parse_numbers(avg_band, "--avg-band"),
        component=component,
        damping=damping,
        vertical_ratio=vertical_ratio,
    )
    with protect_input_files(list_job_files(job)):
        check_output_directory(output)
        with run_engine(plan, partial(print_note, quiet=quiet)) as (tables, outputs):
            tables.write_tables(outputs)
            hazard_output.draw_figures(tables, outputs)
            move_outputs(outputs, output, hazard_output.RUN_OUTPUT_PATTERNS)
    if as_json:
        print_table(tables.side_by_side(), as_json=True)
    elif not quiet:
        hazard_output.print_tables(tables)
    for note in hazard_output.list_notes(tables):
        print_note(note, quiet=quiet)
    print_note(f"Wrote {output}. Its CSV files have the full tables.", quiet=quiet)
