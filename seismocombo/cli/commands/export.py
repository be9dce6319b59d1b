"""`seismocombo export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from seismocombo.cli import branch_options
from seismocombo.cli.options import Models, NonErgodic, OutputDirectory, Quiet, Relations
from seismocombo.cli.output import print_note
from seismocombo.cli.record_options import parse_pairs
from seismocombo.core.errors import InputError


def run_command(
    models: Models,
    output: OutputDirectory,
    to: Annotated[
        str,
        typer.Option(
            "--to",
            metavar="openquake|table|csv",
            help="A logic tree with the model itself; one with GMPETable files; or tables for other codes.",
        ),
    ] = "openquake",
    branches: branch_options.Branches = None,
    sigma_spread: branch_options.SigmaSpread = 0.0,
    station: branch_options.Station = None,
    nonergodic: NonErgodic = False,
    samples: branch_options.Samples = None,
    tree: Annotated[
        Path | None,
        typer.Option("--tree", help="Your logic tree, to copy with each composite in its region."),
    ] = None,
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
    vs30: Annotated[float | None, typer.Option(help="Tables: the site's Vs30 in m/s. [default: 760]")] = None,
    rake: Annotated[
        float | None, typer.Option(help="Tables: the rake in degrees. [default: 0 in the crust]")
    ] = None,
    state: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="Tables: another predictor, as hypo_depth=8. Repeat for more."
        ),
    ] = None,
    distance: Annotated[
        str | None, typer.Option(help="Tables: their distance, as rjb. [default: the best for the model]")
    ] = None,
    relations: Relations = None,
    quiet: Quiet = False,
) -> None:
    """Write composites for OpenQuake or another hazard code.

    \b
    Examples:
      seismocombo export socal/model.json --tree my_tree.xml -o with_composite
      seismocombo export japan/*/model.json --tree my_tree.xml --weight 0.4 --scaling -o national
      seismocombo export socal/model.json --nonergodic --samples 50 -o maps
      seismocombo export socal/model.json --to table --vs30 400 --rake 90 -o tables
      seismocombo export socal/model.json --to csv -o tables
    """
    from seismocombo.exporting.writers import readme
    from seismocombo.exporting.writers.export import export
    from seismocombo.model.composite import Composite

    stated = {name: _parse_state_value(name, text) for name, text in parse_pairs(state, "--state").items()}
    stated |= {name: value for name, value in (("vs30", vs30), ("rake", rake)) if value is not None}
    export(
        [Composite.load(model, relations or []) for model in models],
        output,
        to,
        branches=branches,
        sigma_spread=sigma_spread,
        station=station,
        tree=tree,
        region=region,
        stated=stated,
        distance=distance,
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
        vertical_ratio=Composite.load(vertical_ratio, relations or []) if vertical_ratio else None,
    )
    print_note(f"{(output / readme.README_FILE).read_text(encoding='utf-8')}\nWrote {output}.", quiet=quiet)


def _parse_state_value(name: str, text: str) -> Any:
    """Parse `text`, the value of the predictor `name` in --state. True and false become 1 and 0."""
    if name.endswith("geology"):
        return text
    try:
        return float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        raise InputError(
            "--state gives {name} as {text!r}. Write a number, or true or false.",
            code="invalid_option_value",
            name=name,
            text=text,
        ) from None
