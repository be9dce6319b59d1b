"""The "Findings" section, which lists the results of `report.findings` and links each to its figure."""

from seismocombo.report.sections.section import ReportInputs, Section


def build_section(inputs: ReportInputs) -> Section:
    """Build the section from the findings in `inputs`."""
    return Section("findings", "Findings", variables={"findings": inputs.findings})
