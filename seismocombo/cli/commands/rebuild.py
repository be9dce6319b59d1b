"""`seismocombo rebuild`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from seismocombo.cli import options
from seismocombo.cli.output import print_note


def run_command(
    model: options.Model,
    output: options.OutputDirectory,
    sources: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="A directory to which source files have moved. Repeat for more."),
    ] = None,
    relations: options.Relations = None,
    validation: Annotated[bool, typer.Option(help="Repeat the validation, if the model has one.")] = True,
    jobs: options.Jobs = 2,
    quiet: options.Quiet = False,
) -> None:
    """Repeat a build from the sources and steps that its model records, and compare the predictions.

    It exits 0 if they are identical and 1 if not. If a source's SHA-256 has changed, it exits 2 and writes
    nothing.

    \b
    Examples:
      seismocombo rebuild study/model.json -o check
      seismocombo rebuild study/crust/model.json --sources archive/ -o check
    """
    from tempfile import TemporaryDirectory

    from seismocombo.cli import build_output
    from seismocombo.cli.build_writer import run_build
    from seismocombo.core.io.outputs import protect_input_files, stage_directory
    from seismocombo.core.messages import join_names
    from seismocombo.model.composite import Composite
    from seismocombo.model.file.document import translate_decoding_errors
    from seismocombo.records.source_files import SourceFiles
    from seismocombo.review import rebuilding

    original = Composite.load(model, relations or ())
    # A build usually runs in the parent of its output directory, which has a level more for several settings.
    files = SourceFiles([*(sources or ()), Path(), *model.absolute().parents[:3]])
    with (
        stage_directory(output) as staging,
        TemporaryDirectory(dir=staging) as scratch,
        translate_decoding_errors(str(model)),
    ):
        inputs = rebuilding.BuildInputs.from_model(original, files, Path(scratch), relations or ())
    print_note(f"Source files with the recorded SHA-256: {len(files.paths):,}.", quiet=quiet)
    if files.missing:
        print_note(f"Not found, and so not verified: {join_names(files.missing)}.")
    with protect_input_files(files.paths.values()):
        fits, builds = run_build(
            inputs.records,
            inputs.recipe,
            lambda: (inputs.pool, inputs.subsets),
            output,
            validation=validation and not original.validation.empty,
            jobs=jobs,
            quiet=quiet,
        )
    if not quiet:
        build_output.print_summary(builds, output)
    fit = fits[inputs.setting] if inputs.subsets else next(iter(fits.values()))
    difference = rebuilding.measure_prediction_difference(original, fit.model, fit.pipeline.study)
    if difference <= rebuilding.IDENTITY_TOLERANCE:
        print(f"The predictions are identical to those of {model}.")
        return
    extent = f"by up to {difference:.3g} ln units" if difference < math.inf else "in their measures or terms"
    print(f"The predictions differ from those of {model} {extent}.")
    if changes := rebuilding.list_input_changes(original, fit.model):
        print(f"Since that build: {'; '.join(changes)}.")
    raise typer.Exit(1)
