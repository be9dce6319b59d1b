"""The section "Explorer": attenuation and the spectrum at a scenario that the reader selects."""

from seismocombo.report.sections.section import ReportInputs, Section


def build_section(inputs: ReportInputs) -> Section:
    """Build the section. Its template includes the report's explorer, so it needs none of `inputs`."""
    return Section("explorer", "Explorer")
