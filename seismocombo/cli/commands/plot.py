"""`seismocombo plot`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seismocombo.cli import branch_options, options, record_options
from seismocombo.cli.output import print_note
from seismocombo.core.columns import VERTICAL_COMPONENTS
from seismocombo.core.errors import InputError

if TYPE_CHECKING:
    from seismocombo.report.figure_catalog import FigureCatalog


def run_command(
    model: Annotated[
        Path | None,
        typer.Argument(metavar="MODEL", help="A model.json. Leave it out to plot candidates alone."),
    ] = None,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="A .png, .svg or .pdf file for one figure, or a directory for several."
        ),
    ] = Path("figures"),
    figures: Annotated[
        list[str] | None,
        typer.Option(
            "--figure",
            "-f",
            metavar="NAME",
            help="A figure. Repeat for more. [default: attenuation in a file, all in a directory]",
        ),
    ] = None,
    file_format: Annotated[str, typer.Option("--format", help="For a directory: png, svg or pdf.")] = "png",
    candidates: Annotated[
        list[str] | None,
        typer.Option(
            "--candidate",
            "-c",
            metavar="NAME",
            help="A pool, a GMPE or a saved composite to plot with no MODEL. Repeat for more.",
        ),
    ] = None,
    records: Annotated[
        str | None, typer.Option(help="A flatfile, or `ridgecrest`, to draw and to score on.")
    ] = None,
    hazard: Annotated[
        Path | None, typer.Option(help="A CSV of curves or spectra from `seismocombo hazard`.")
    ] = None,
    site: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LON LAT", help="Draw the hazard at the site nearest this."),
    ] = None,
    imts: Annotated[
        list[str] | None,
        typer.Option("--imt", metavar="IMT", help="The measure; several for a trellis. [default: PGA]"),
    ] = None,
    mags: Annotated[
        list[float] | None, typer.Option("--mag", metavar="M", help="The magnitude; several for a trellis.")
    ] = None,
    scenario_pairs: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="PREDICTOR=VALUE",
            help="Part of the scenario, as vs30=400 or rjb=10. Repeat for more.",
        ),
    ] = None,
    nonergodic: Annotated[
        bool,
        typer.Option(
            "--nonergodic",
            help="Draw the maps of MODEL's non-ergodic terms, or add the terms to composites given with -c.",
        ),
    ] = False,
    include_fitted: options.IncludeFitted = False,
    component: branch_options.Component = None,
    damping: branch_options.Damping = None,
    distance: Annotated[str, typer.Option(help="The distance axis: rjb, rrup, rhypo or repi.")] = "rjb",
    adjust: Annotated[
        bool, typer.Option(help="Adjust the records to the scenario, or draw a bin as recorded.")
    ] = True,
    dpi: Annotated[
        int, typer.Option(min=30, max=600, help="Resolution of PNG files and of dense clouds of points.")
    ] = 200,
    columns: record_options.Columns = None,
    units: record_options.Units = None,
    map_file: record_options.MapFile = None,
    fill: record_options.Fill = None,
    where: record_options.Where = None,
    to_mw: record_options.ToMw = None,
    keep_flagged: record_options.KeepFlagged = False,
    encoding: options.Encoding = None,
    relations: options.Relations = None,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
) -> None:
    """Draw a composite or a pool of candidates, as PNG, SVG or PDF.

    \b
    Figures:
      MODEL or -c     attenuation, magnitude-scaling, vs30-scaling, spectra,
                      trellis, sigma, model-space
      and --records   coverage, ranking, localised-error, residuals
      MODEL           uncertainty-map, pool-ratio, components, memberships,
                      regimes, local-models, weights, held-out,
                      held-out-by-measure
      --nonergodic    site-map, source-map, path-map, network-map,
                      sigma-mu-map, hazard-change-map, site-spectra
      --hazard        hazard-curves, hazard-spectra, hazard-ratio-map

    \b
    Examples:
      seismocombo plot socal/model.json --records ridgecrest -o figures
      seismocombo plot socal/model.json --mag 7 --set vs30=400 -o pga.pdf
      seismocombo plot socal/model.json --nonergodic --imt 'SA(1.0)' -o maps
      seismocombo plot -c old.json -c new.json -c BooreEtAl2014 -o models.png
      seismocombo plot -c active-crust -f trellis --mag 5 --mag 7 -o trellis.svg
    """
    from seismocombo.core.progress import show_progress
    from seismocombo.model.composite import Composite
    from seismocombo.model.conversions.conversion import Conversion
    from seismocombo.plot.plot_data import PlotData
    from seismocombo.report.figure_catalog import FigureCatalog
    from seismocombo.report.hazard_reader import read_hazard_table

    if model and candidates:
        raise InputError(
            "A model is drawn with its own candidates. Give MODEL or -c, not both.",
            code="model_and_candidates",
        )
    if nonergodic and not (model or hazard or candidates):
        raise InputError(
            "--nonergodic draws a model's terms. Give a model.json.", code="nonergodic_needs_model"
        )
    if not (model or candidates or records or hazard):
        raise InputError(
            "There is nothing to plot. Give a model.json, candidates with -c, --records or --hazard.",
            code="nothing_to_plot",
        )
    with show_progress(not quiet):
        plotted = (
            Composite.load(model, relations or ())
            if model
            else options.load_pool(
                candidates, encoding, nonergodic=nonergodic and bool(candidates), relations=relations
            )
        )
        conversion = Conversion.from_options(component, damping)
        source = PlotData.from_model(plotted).component if plotted else conversion.component
        conversion.check_source(source or "")
        # Vertical and V/H motions are not conversions: they select the columns of the records.
        vertical_component = source if source in VERTICAL_COMPONENTS else None
        gallery = FigureCatalog(
            model=plotted,
            records=record_options.load_records(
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
                component=vertical_component,
            )
            if records
            else None,
            hazard=read_hazard_table(hazard, encoding) if hazard else None,
            imts=imts or (),
            mags=mags or (),
            scenario=_parse_scenario(scenario_pairs),
            distance=distance,
            adjust=adjust,
            site=site,
            nonergodic=nonergodic and not candidates,
            include_fitted=include_fitted,
            conversion=replace(conversion, component=None) if vertical_component else conversion,
        )
        record_options.print_history(gallery.fitted_history, quiet=quiet)
        written = _write_figures(
            gallery, [gallery.resolve_figure_name(name) for name in figures or ()], output, file_format, dpi
        )
    if as_json:
        print(json.dumps({name: str(path) for name, path in written.items()}))
    print_note(
        f"Wrote {output}."
        if len(written) == 1 and output in written.values()
        else f"Wrote {len(written)} figures to {output}.",
        quiet=quiet,
    )


def _parse_scenario(scenario_pairs: list[str] | None) -> dict[str, float]:
    """Parse the `scenario_pairs` of --set. True and false become 1 and 0."""
    scenario = {}
    for name, text in record_options.parse_pairs(scenario_pairs, "--set").items():
        try:
            scenario[name.lower()] = float({"true": "1", "false": "0"}.get(text.lower(), text))
        except ValueError:
            raise InputError(
                "--set {name}={text} is not a number. Write, say, --set vs30=400.",
                code="invalid_option_value",
                name=name,
                text=text,
            ) from None
    return scenario


def _write_figures(
    gallery: "FigureCatalog", names: list[str], output: Path, file_format: str, dpi: int
) -> dict[str, Path]:
    """Draw the figures `names` of `gallery`, and return their paths by name.

    `output` is a file for one figure, or a directory for several in `file_format`. Without `names`, a file
    gets the first possible figure and a directory gets all.
    """
    from seismocombo.core.io.outputs import stage_directory
    from seismocombo.core.progress import track_progress
    from seismocombo.plot.figures import parse_figure_format, save

    is_file = bool(output.suffix[1:].isalpha()) and not output.is_dir()
    suffix = parse_figure_format(output if is_file else f"figure.{file_format}")
    names = list(dict.fromkeys(names)) or gallery.available_figures[: 1 if is_file else None]
    names = names or [gallery.resolve_figure_name("attenuation")]  # Raises, and says what is missing.
    if "trellis" not in names and max(len(gallery.imts), len(gallery.mags)) > 1:
        raise InputError(
            "Only a trellis takes several --imt or --mag. Give one of each, or add -f trellis.",
            code="several_values_need_trellis",
        )
    if is_file:
        if len(names) > 1:
            raise InputError(
                "{path} can hold one figure. Give a directory with -o for several.",
                code="several_figures_in_file",
                path=output,
            )
        save(gallery.draw(names[0]), output, dpi=dpi)
        return {names[0]: output}
    with stage_directory(output) as directory:
        for name in track_progress(names, "Drawing"):
            save(gallery.draw(name), directory / f"{name}.{suffix}", dpi=dpi)
    return {name: output / f"{name}.{suffix}" for name in names}
