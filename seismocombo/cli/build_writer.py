"""The stages of `build` and `rebuild`. A background process draws the reports while this one validates."""

import shlex
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import pandas as pd

from seismocombo.candidates import Pool, import_hazardlib
from seismocombo.cli import build_output
from seismocombo.cli.build_result import BuildResult
from seismocombo.cli.output import print_note
from seismocombo.cli.record_options import print_history
from seismocombo.core.background import Submit, start_background_process
from seismocombo.core.io.outputs import stage_directory
from seismocombo.core.parallel import use_cluster
from seismocombo.core.progress import show_progress
from seismocombo.fitting.combine_settings import SettingFit, fit_settings
from seismocombo.model.composite import Composite
from seismocombo.model.recipe import Recipe
from seismocombo.records import recorded_imts
from seismocombo.report.findings import Finding
from seismocombo.report.page import Report, prepare_report_data
from seismocombo.report.residual_diagnostics import ResidualDiagnostics
from seismocombo.screening.tectonic_subsets import SettingSubset
from seismocombo.study.study import Study
from seismocombo.validation.validate import validate_pipeline

# The requested pool, and the subsets of a table of several tectonic settings.
SettingPools = tuple[Pool | None, list[SettingSubset]]

# With fewer records and fewer measures, validation takes less time than the imports of a second process.
_MIN_BACKGROUND_RECORD_COUNT, _MIN_BACKGROUND_IMT_COUNT = 4000, 8
# The reports that await their scores, by path. They stay in the process that drew them.
_drawn_reports: dict[Path, Report] = {}


def run_build(
    table: pd.DataFrame,
    recipe: Recipe,
    load_pools: Callable[[], SettingPools],
    output: Path,
    *,
    validation: bool,
    jobs: int,
    scheduler: str | None = None,
    quiet: bool,
) -> tuple[dict[str, SettingFit], dict[str, BuildResult]]:
    """Fit `recipe` to `table`, and write the build to `output`. Return the fits and results by setting.

    `load_pools` is called while the background process starts.
    """
    with _start_report_process(table, recipe, enabled=validation and jobs != 1) as submit:
        pool, subsets = load_pools()
        stale_files = build_output.check_output_directory(output, [subset.setting for subset in subsets])
        with show_progress(not quiet), stage_directory(output, stale_files) as directory:
            print_note("Evaluating the candidates...", quiet=quiet)
            fits = fit_settings(table, pool, subsets, recipe, jobs)
            return fits, _write_builds(
                fits,
                table,
                recipe,
                directory,
                submit,
                validation=validation,
                scheduler=scheduler,
                quiet=quiet,
            )


def _start_report_process(
    table: pd.DataFrame, recipe: Recipe, *, enabled: bool
) -> AbstractContextManager[Submit]:
    """Start the process that draws reports, if `enabled` and validating `recipe` on `table` takes long."""
    is_large = (
        len(table) >= _MIN_BACKGROUND_RECORD_COUNT
        or len(recipe.imts or recorded_imts(table)) >= _MIN_BACKGROUND_IMT_COUNT
    )
    return start_background_process(_import_report_modules, enabled=enabled and is_large)


def _import_report_modules() -> None:
    """Import hazardlib. Unpickling this function has imported the other modules of a report."""
    import_hazardlib()


def _write_builds(
    fits: Mapping[str, SettingFit],
    table: pd.DataFrame,
    recipe: Recipe,
    directory: Path,
    submit: Submit,
    *,
    validation: bool,
    scheduler: str | None,
    quiet: bool,
) -> dict[str, BuildResult]:
    """Validate the `fits` of `recipe` to `table`, and write their models, reports and tree to `directory`."""
    builds, pending_reports, command_line = {}, [], shlex.join(["seismocombo", *sys.argv[1:]])
    for setting, fit in fits.items():
        print_note(f"The {setting} records:", quiet=quiet or len(fits) == 1)
        print_history(fit.model.provenance["records"]["history"], after=table, quiet=quiet)
        setting_directory = build_output.get_setting_directory(setting, fits, directory)
        report_path = setting_directory / "report.html"
        wait_for_findings = submit(
            partial(
                _draw_report,
                report_path,
                fit.model,
                *prepare_report_data(fit.model, fit.records, fit.pipeline.study),
            )
        )
        # A setting with too few records has an unadjusted recipe, and nothing to validate on.
        validated = validation and fit.pipeline.recipe.adjust == recipe.adjust
        with use_cluster(scheduler if validated else None):
            model = fit.model.with_validation(validate_pipeline(fit.pipeline)) if validated else fit.model
        print_note("Writing the model and its report...", quiet=quiet)
        pending_reports.append(submit(partial(_write_report, report_path, model.validation, command_line)))
        model.save(setting_directory / "model.json")
        builds[setting] = model, validated, wait_for_findings
    build_output.export_models([model for model, _, _ in builds.values()], directory)
    results = {
        setting: BuildResult(model, validated, wait_for_findings())
        for setting, (model, validated, wait_for_findings) in builds.items()
    }
    for wait_until_written in pending_reports:
        wait_until_written()
    build_output.write_index_page(results, directory)
    return results


def _draw_report(
    path: Path, model: Composite, study: Study | None, diagnostics: ResidualDiagnostics | None
) -> tuple[Finding, ...]:
    """Draw the figures of the report at `path` that need no validation of `model`. Return its findings."""
    report = _drawn_reports[path] = Report.from_diagnostics(model, study, diagnostics)
    report.draw_sections()
    return report.findings


def _write_report(path: Path, scores: pd.DataFrame, command_line: str) -> None:
    """Complete the drawn report at `path` with the validation's `scores`, and write it."""
    _drawn_reports.pop(path).with_validation(scores).write(path, command_line)
