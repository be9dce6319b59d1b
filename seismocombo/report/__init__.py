"""The HTML report, its findings, and the catalog of figures that `seismocombo plot` draws.

`page` assembles the report from `sections`, one module each, which `html` renders. `residual_diagnostics`
holds the residuals that `findings` and the sections read.
"""

from seismocombo.report.page import create_explorer, write_report

__all__ = ["create_explorer", "write_report"]
