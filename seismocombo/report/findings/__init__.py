"""Automatic checks of a composite. Each problem detected is a `Finding`; docs/figures.md defines them."""

from collections.abc import Sequence

from seismocombo.model.composite import Composite
from seismocombo.plot.plot_data import PlotData
from seismocombo.report.findings import bias_and_trends, data_support, large_earthquakes, unused_records
from seismocombo.report.findings.finding import FigureKey, Finding
from seismocombo.report.residual_diagnostics import ResidualDiagnostics

__all__ = ["FigureKey", "Finding", "collect_findings", "format_findings"]


def collect_findings(model: Composite, diagnostics: ResidualDiagnostics | None) -> tuple[Finding, ...]:
    """Run every check on `model`, and return the findings, the most severe first.

    Without `diagnostics`, the checks that need records are skipped.
    """
    plot_data = PlotData.from_model(model)
    findings = [
        *unused_records.check_adjustment(model),
        *unused_records.check_exclusions(model),
        *unused_records.check_truncation(model),
        *unused_records.check_units(model),
        *data_support.check_pool_range(plot_data),
    ]
    if diagnostics:
        findings += bias_and_trends.check_bias(diagnostics)
        findings += bias_and_trends.check_trends(diagnostics)
        findings += data_support.check_design_coverage(diagnostics, plot_data)
        findings += data_support.check_dominant_sequence(diagnostics, plot_data)
        findings += large_earthquakes.check_event_means(diagnostics)
        findings += large_earthquakes.check_event_attenuation(diagnostics)
        findings += large_earthquakes.check_group_mean(diagnostics, plot_data.design)
        if model.recipe.adjust:
            findings += data_support.check_distance_site_confounding(diagnostics, plot_data)
    return tuple(sorted(findings, key=lambda finding: -finding.severity))


def format_findings(findings: Sequence[Finding]) -> str:
    """Format `findings` as a numbered list for the terminal."""
    lines = (f"{number:>3}. {finding.text}" for number, finding in enumerate(findings, start=1))
    return "\n".join(["Findings, the worst first:", *lines]) if findings else "Findings: none."
