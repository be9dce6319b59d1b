"""Combine published ground-motion prediction equations with regional records into one composite.

Public names are imported on first use, so that OpenQuake can import the GMPE class without the
package's other dependencies.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seismocombo.core.version import __version__ as __version__

if TYPE_CHECKING:
    from seismocombo import plot as plot
    from seismocombo.assessment.localised_error import localised_errors as localised_errors
    from seismocombo.assessment.pairs import compare_pairs as compare_pairs
    from seismocombo.assessment.ranking import assess as assess
    from seismocombo.assessment.ranking import choose as choose
    from seismocombo.assessment.residuals import residual_summary as residual_summary
    from seismocombo.assessment.residuals import residuals as residuals
    from seismocombo.candidates import gmpe as gmpe
    from seismocombo.core.errors import InputError as InputError
    from seismocombo.core.progress import show_progress as show_progress
    from seismocombo.exporting.writers.export import export as export
    from seismocombo.fitting.combine_settings import combine_settings as combine_settings
    from seismocombo.fitting.pipeline import combine as combine
    from seismocombo.model.candidate_sources import load_candidates as load_candidates
    from seismocombo.model.composite import Composite as Composite
    from seismocombo.model.recipe import Recipe as Recipe
    from seismocombo.records import read_flatfile as read_flatfile
    from seismocombo.records import read_waveforms as read_waveforms
    from seismocombo.records import select_records as select_records
    from seismocombo.report import create_explorer as create_explorer
    from seismocombo.report import write_report as write_report
    from seismocombo.review.comparison import compare_models as compare_models
    from seismocombo.review.sensitivity import compute_sensitivity as compute_sensitivity
    from seismocombo.validation.validate import validate as validate
    from seismocombo.validation.verdict import verdict as verdict

_MODULES_BY_NAME = {
    "Composite": "model.composite",
    "InputError": "core.errors",
    "Recipe": "model.recipe",
    "assess": "assessment.ranking",
    "choose": "assessment.ranking",
    "combine": "fitting.pipeline",
    "combine_settings": "fitting.combine_settings",
    "compare_models": "review.comparison",
    "compare_pairs": "assessment.pairs",
    "compute_sensitivity": "review.sensitivity",
    "create_explorer": "report",
    "export": "exporting.writers.export",
    "gmpe": "candidates",
    "load_candidates": "model.candidate_sources",
    "localised_errors": "assessment.localised_error",
    "read_flatfile": "records",
    "read_waveforms": "records",
    "residual_summary": "assessment.residuals",
    "residuals": "assessment.residuals",
    "select_records": "records",
    "show_progress": "core.progress",
    "validate": "validation.validate",
    "verdict": "validation.verdict",
    "write_report": "report",
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("seismocombo.plot")
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module 'seismocombo' has no attribute {name!r}")
    return getattr(import_module(f"seismocombo.{_MODULES_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_MODULES_BY_NAME, "plot"])
