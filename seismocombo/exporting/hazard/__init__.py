"""Comparison of a user's OpenQuake job under the composite and under its original logic tree.

`launcher` starts the engine in a separate process. There, `engine_runs` validates the job, runs it with each
tree, and returns the tables of `curve_results` or `field_results`.
"""

from seismocombo.exporting.hazard.comparison import compare_hazard
from seismocombo.exporting.hazard.curve_results import HazardTables
from seismocombo.exporting.hazard.field_results import FieldTables
from seismocombo.exporting.hazard.launcher import create_engine_environment
from seismocombo.exporting.hazard.plan import HazardPlan

__all__ = ["FieldTables", "HazardPlan", "HazardTables", "compare_hazard", "create_engine_environment"]
