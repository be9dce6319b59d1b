"""`seismocombo predict`."""

from pathlib import Path
from typing import Annotated

import typer

from seismocombo.cli import branch_options, options
from seismocombo.cli.output import print_note, print_table


def run_command(
    model: options.Model,
    scenarios: Annotated[
        Path, typer.Argument(metavar="SCENARIOS", help="A table with mag, a distance and vs30 at least.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .csv file, or .nc for netCDF. [default: standard output]"),
    ] = None,
    imts: options.Imts = None,
    station_terms: Annotated[
        bool, typer.Option("--station-terms", help="Use the term and sigma of each recorded station_id.")
    ] = False,
    nonergodic: options.NonErgodic = False,
    amplification: branch_options.Amplification = None,
    correlation: branch_options.Correlation = None,
    avg_periods: branch_options.AvgPeriods = None,
    avg_band: branch_options.AvgBand = None,
    component: branch_options.Component = None,
    damping: branch_options.Damping = None,
    vertical_ratio: branch_options.VerticalRatio = None,
    relations: options.Relations = None,
    encoding: options.Encoding = None,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
) -> None:
    """Predict ground motion for a table of scenarios.

    The result has a row per scenario and measure, with medians in g or cm/s and sigmas in ln units.
    A column `side` says "hanging wall" or "footwall". --nonergodic needs hypo_lon, hypo_lat, lon and lat.

    \b
    Examples:
      seismocombo predict socal/model.json scenarios.csv
      seismocombo predict socal/model.json scenarios.csv --imt 'SA(0.35)' --imt 'AvgSA(1.0)' -o motions.nc
    """
    from seismocombo.core.io.csv_writer import write_csv
    from seismocombo.model.composite import Composite
    from seismocombo.model.prediction_output import build_prediction_table, write_netcdf
    from seismocombo.records import read_scenarios

    composite = Composite.load(model, relations or ())
    if composite.caveat:
        print_note(composite.caveat, quiet=quiet)
    table = read_scenarios(scenarios, encoding=encoding)
    predicted = composite.predict(
        table,
        imts=imts,
        station_terms=station_terms,
        nonergodic=nonergodic,
        amplification=amplification,
        correlation=correlation,
        avg_periods=branch_options.parse_numbers(avg_periods, "--avg-periods"),
        avg_band=branch_options.parse_numbers(avg_band, "--avg-band"),
        component=component,
        damping=damping,
        vertical_ratio=Composite.load(vertical_ratio, relations or ()) if vertical_ratio else None,
    )
    for count, description in (
        (
            int(predicted["outside_data"].sum()),
            "lie outside the records' range (see outside_data and sigma_mu)",
        ),
        (
            int((predicted["phi_s2s"] > 0).all("imt").sum()) * station_terms,
            "have no recorded station and stay ergodic",
        ),
    ):
        if count:
            print_note(f"{count:,} of {len(table):,} scenarios {description}.", quiet=quiet)
    if derived := sorted(
        composite.equation.requires - {*table.columns, *(["vs30"] if amplification else [])}
    ):
        print_note(f"Derived for every scenario: {', '.join(derived)}.", quiet=quiet)
    if predicted.attrs["assumed"]:
        print_note(predicted.attrs["assumed"], quiet=quiet)
    if output and output.suffix.lower() == ".nc":
        write_netcdf(table, predicted, output)
    elif output or not as_json:
        write_csv(build_prediction_table(table, predicted), output)
    if as_json:
        print_table(build_prediction_table(table, predicted), as_json=True)
