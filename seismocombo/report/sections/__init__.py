"""The sections of the report. Each is a module with `build_section`, and a template of the same name."""

from seismocombo.report.sections import (
    branches,
    candidates,
    correlation,
    data,
    explorer,
    extrapolation,
    findings,
    model,
    nonergodic,
    provenance,
    residuals,
    scores,
    sensitivity,
    sigma,
    verdict,
)
from seismocombo.report.sections.section import ReportInputs, Section

# In the order of the page.
_MODULES = (
    *(verdict, findings, scores, data, candidates, model, explorer, residuals),
    *(extrapolation, sensitivity, sigma, correlation, nonergodic, branches, provenance),
)


def build_sections(inputs: ReportInputs) -> dict[str, Section]:
    """Build the sections that apply to `inputs`, keyed by the path of their template."""
    return {
        f"sections/{module.__name__.rpartition('.')[2]}.html.jinja": section
        for module in _MODULES
        if (section := module.build_section(inputs))
    }
