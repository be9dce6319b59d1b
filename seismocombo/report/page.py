"""Assembling the report: one self-contained HTML file with no external resources."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import pandas as pd

from seismocombo import plot
from seismocombo.assessment.residuals import prepare_composite_study
from seismocombo.core.errors import InputError
from seismocombo.core.history import strip_history
from seismocombo.core.io.outputs import stage_file
from seismocombo.core.progress import show_progress
from seismocombo.model.composite import Composite
from seismocombo.records import RecordsLike, read_flatfile, recorded_imts
from seismocombo.report.assessment_tables import select_ranking_imt
from seismocombo.report.explorer.page import Explorer
from seismocombo.report.findings import FigureKey, Finding, collect_findings
from seismocombo.report.html.images import EmbeddedImage, ImageRenderer, freeze_existing_objects
from seismocombo.report.html.templating import render_template
from seismocombo.report.residual_diagnostics import ResidualDiagnostics
from seismocombo.report.sections import build_sections
from seismocombo.report.sections.section import ReportInputs, Section
from seismocombo.study.study import Study


def write_report(
    model: Composite,
    path: str | Path,
    *,
    records: RecordsLike | None = None,
    study: Study | None = None,
    command: str | None = None,
) -> Path:
    """Write a report that opens with the verdict and the findings, and then gives the evidence.

    The verdict needs held-out scores: `build` attaches them, and so does
    `model.with_validation(sc.validate(...))`.

    Args:
        model: The composite.
        path: The HTML file to write.
        records: The records it was fitted to, as `read_flatfile` takes them. Without them the report leaves
            out the figures that need them.
        study: The model's own study, in place of `records`. Its candidates are then not evaluated again.
        command: The command that built the model, to quote.

    Returns:
        The path.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> model = sc.combine(records, pool, sc.Recipe(imts=["PGA"]))
        >>> sc.write_report(model, "report.html").name
        'report.html'
    """
    return Report.from_model(model, records, study).write(path, command)


def create_explorer(model: Composite, records: RecordsLike | None = None) -> Explorer:
    """Create the report's interactive figures of attenuation and of the spectrum. A notebook displays them.

    Args:
        model: The composite. Its ergodic predictions are shown.
        records: Records to draw beside the curves, as `read_flatfile` takes them.

    Returns:
        The explorer. Its `save(path)` writes an HTML page that needs no network.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
        >>> sc.create_explorer(model, records).save("explorer.html").name
        'explorer.html'
    """
    return Explorer(model, prepare_report_data(model, records, None)[0])


@dataclass(frozen=True, eq=False)
class Report:
    """A composite `model` and its `findings`; if records were given, their `study` and its `diagnostics`.

    `images` caches each group of figures with their keys, by section anchor and group name.
    """

    model: Composite
    study: Study | None
    diagnostics: ResidualDiagnostics | None
    findings: tuple[Finding, ...]
    explorer: Explorer
    images: dict[tuple[str, str], list[tuple[EmbeddedImage, list[FigureKey]]]] = field(default_factory=dict)

    @classmethod
    def from_model(cls, model: Composite, records: RecordsLike | None, study: Study | None) -> Self:
        """Create the report of `model` from `study`, or else from `records`. Both may be None."""
        return cls.from_diagnostics(model, *prepare_report_data(model, records, study))

    @classmethod
    def from_diagnostics(
        cls, model: Composite, study: Study | None, diagnostics: ResidualDiagnostics | None
    ) -> Self:
        """Create the report of `model` from the `study` and `diagnostics` of `prepare_report_data`."""
        with show_progress(False):
            return cls(
                model, study, diagnostics, collect_findings(model, diagnostics), Explorer(model, study)
            )

    def with_validation(self, scores: pd.DataFrame) -> Self:
        """Return the report of the unvalidated model with `scores`. They change no figure drawn so far."""
        return replace(self, model=self.model.with_validation(scores))

    def draw_sections(self, command: str | None = None) -> dict[str, Section]:
        """Build the sections, which quote `command`, and add any figures that `images` lacks."""
        renderer = ImageRenderer()
        with show_progress(False), plot.off_screen(), freeze_existing_objects():
            sections = build_sections(
                ReportInputs(self.model, self.study, self.diagnostics, self.findings, command)
            )
            for section in sections.values():
                for group, figures in section.figures.items():
                    if (section.anchor, group) not in self.images:
                        self.images[section.anchor, group] = [
                            (renderer.render(ax, caption), keys) for ax, caption, *keys in figures
                        ]
            # Evaluated here, so that a build does it while it waits for the scores.
            _ = self.explorer.data
        return sections

    def write(self, path: str | Path, command: str | None) -> Path:
        """Write the report to `path` atomically, quoting `command` as the way to repeat the study."""
        with stage_file(path) as staged, show_progress(False):
            staged.write_text(_render_page(self, self.draw_sections(command)), encoding="utf-8", newline="\n")
        return Path(path)


def prepare_report_data(
    model: Composite, records: RecordsLike | None, study: Study | None
) -> tuple[Study | None, ResidualDiagnostics | None]:
    """Reduce `study`, or else `records`, to the measure of the ranking and the residuals of `model`."""
    if not isinstance(model, Composite):
        raise InputError(
            "A report is about a composite. Fit one with sc.combine, or load one.",
            code="composite_required",
        )
    with show_progress(False):
        if study is None and records is not None:
            study = _prepare_study(model, read_flatfile(records))
        if study is None:
            return None, None
        study = replace(study, records=strip_history(study.records))
        ranking_imt = select_ranking_imt(model, [study.imts[index] for index in study.recorded_imt_indices])
        return study.with_imts([ranking_imt]), ResidualDiagnostics.from_study(model, study)


def _prepare_study(model: Composite, records: pd.DataFrame) -> Study:
    """Prepare the study of `records`, evaluating the pool of `model` at only one measure to save memory."""
    imts = [imt for imt in recorded_imts(records) if imt in model.imts]
    if not imts:
        raise InputError(
            "The records have none of the model's measures ({imts}). Give the records it was fitted to.",
            code="no_model_imts",
            imts=", ".join(model.imts),
        )
    return prepare_composite_study(model, records, select_ranking_imt(model, imts))


def _render_page(report: Report, sections: dict[str, Section]) -> str:
    """Return the HTML page of `report`, from its drawn `sections` by template path."""
    model = report.model
    images, figure_numbers = _number_figures(report, sections)
    shared_variables = {
        "model": model,
        "summary": model.summary,
        "fitted_records": model.provenance["records"],
        "is_published": model.recipe.method == "published" and model.recipe.adjust,
        "diagnostics": report.diagnostics,
        "explorer": report.explorer,
        "figure_numbers": figure_numbers,
    }
    rendered_sections = []
    for template_path, section in sections.items():
        variables = {"images": images[section.anchor], "tables": section.tables, **section.variables}
        rendered_sections.append((section, render_template(template_path, **shared_variables, **variables)))
    return render_template("html/page.html.jinja", sections=rendered_sections, **shared_variables)


def _number_figures(
    report: Report, sections: dict[str, Section]
) -> tuple[dict[str, dict[str, list[EmbeddedImage]]], dict[FigureKey, int]]:
    """Number the images of `report` in the order of `sections`.

    Returns:
        The images by section anchor and group, and the number of the first figure that has each key.
    """
    images: dict[str, dict[str, list[EmbeddedImage]]] = {}
    figure_numbers: dict[FigureKey, int] = {}
    number = 0
    for section in sections.values():
        images[section.anchor] = {group: [] for group in section.figures}
        for group in section.figures:
            for image, keys in report.images[section.anchor, group]:
                number += 1
                images[section.anchor][group].append(replace(image, number=number))
                for key in keys:
                    figure_numbers.setdefault(key, number)
    return images, figure_numbers
