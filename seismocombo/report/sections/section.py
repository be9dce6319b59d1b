"""The input and the output of every section's `build_section`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from matplotlib.axes import Axes

from seismocombo.model.composite import Composite
from seismocombo.plot.plot_data import PlotData
from seismocombo.report.findings import FigureKey, Finding
from seismocombo.report.html.tables import HtmlTable
from seismocombo.report.residual_diagnostics import ResidualDiagnostics
from seismocombo.study.study import Study

# Each item is a figure's axes, its caption, and the keys by which findings link to it. A figure has one
# panel, so that the page can reflow. One that would show nothing is omitted, unless a finding links to it.
Figures = Iterator[tuple[Axes, str, *tuple[FigureKey, ...]]]

# The smallest range of a ln median or a ln term for which its figure is included.
MIN_PLOTTED_LN_CHANGE = 0.1
# The fewest records that are ranked or examined for trends, and the fewest points that make a curve.
MIN_RECORD_COUNT, MIN_POINT_COUNT = 20, 3


@dataclass(frozen=True, eq=False)
class ReportInputs:
    """Everything that the sections are built from.

    Attributes:
        model: The composite.
        study: Its records and the candidates' values there; None if no records were given.
        diagnostics: Its residuals on those records; None if no records were given.
        findings: The findings, the most severe first.
        command: The command line that built the model; None if it was fitted from Python.
    """

    model: Composite
    study: Study | None
    diagnostics: ResidualDiagnostics | None
    findings: tuple[Finding, ...]
    command: str | None

    @cached_property
    def plot_data(self) -> PlotData:
        return PlotData.from_model(self.model)

    def list_figure_keys(self, name: str, defaults: Iterable[tuple[str, Any]] = ()) -> list[FigureKey]:
        """List the figures of kind `name`: the (imt, variant) `defaults`, then any that findings link to."""
        linked = (finding.figure for finding in self.findings if finding.figure.name == name)
        return list(dict.fromkeys([*(FigureKey(name, *default) for default in defaults), *linked]))


@dataclass(frozen=True, eq=False)
class Section:
    """The contents of one section, which its template lays out.

    Attributes:
        anchor: The HTML id of the heading.
        title: The heading, and its entry in the navigation bar.
        figures: Groups of figures by name, in the order of the page. They are drawn as they are iterated,
            so that only one figure is in memory at a time.
        tables: The tables, by the stem of their CSV file's name.
        variables: The template's other variables.
    """

    anchor: str
    title: str
    figures: Mapping[str, Figures] = field(default_factory=dict)
    tables: Mapping[str, HtmlTable] = field(default_factory=dict)
    variables: Mapping[str, Any] = field(default_factory=dict)
