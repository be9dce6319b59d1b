"""The "Verdict" section: whether the composite is the better model, and over what range that was tested."""

from seismocombo.report.sections.section import ReportInputs, Section
from seismocombo.validation.verdict import Verdict


def build_section(inputs: ReportInputs) -> Section:
    """Build the section from the validation scores and the earthquakes' magnitudes in `inputs`."""
    scores, diagnostics = inputs.model.validation, inputs.diagnostics
    variables = {
        "verdict": Verdict.from_scores(scores) if len(scores.columns) else None,
        "magnitudes": sorted(diagnostics.earthquakes["mag"]) if diagnostics else [],
    }
    return Section("verdict", "Verdict", variables=variables)
