"""One composite that `build` has fitted: its files and its printed summary."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seismocombo.cli.output import print_table
from seismocombo.model.composite import Composite
from seismocombo.report.findings import Finding, format_findings
from seismocombo.report.findings.finding import format_count
from seismocombo.validation.verdict import verdict

_MAX_LISTED_OUTLIERS = 10
_METHOD_LABELS = {"composite": "composite", "best_single": "best single", "llh_weights": "LLH weights"}


@dataclass(frozen=True)
class BuildResult:
    """A written `model`, whether it was `validated`, and the `findings` of its report."""

    model: Composite
    validated: bool
    findings: tuple[Finding, ...]

    @property
    def verdict(self) -> str:
        return verdict(self.model.validation) if self.validated else "The composite was not validated."

    def to_dict(self, directory: Path) -> dict[str, Any]:
        """Return the results and the paths in `directory`, in JSON types."""
        return {
            "model": str(directory / "model.json"),
            "report": str(directory / "report.html"),
            "verdict": self.verdict,
            "findings": [{"kind": finding.kind, "text": finding.text} for finding in self.findings],
            "set_aside": self.model.set_aside.to_dict("records"),
            "validation": json.loads(self.model.validation.to_json(orient="records")),
        }

    def print_summary(self) -> None:
        """Print the model, what it excluded, its held-out errors, the verdict and the findings."""
        model = self.model
        print(f"\n{model}\n")
        for row in model.choice[~model.choice["kept"]].itertuples():
            print(f"{row.candidate}. {row.reason}")
        for row in model.set_aside.head(_MAX_LISTED_OUTLIERS).itertuples():
            print(f"Set aside: {row.kind} {row.id}. {row.reason}")
        if len(model.set_aside):
            unlisted_count = len(model.set_aside) - _MAX_LISTED_OUTLIERS
            print(f"The report lists {unlisted_count:,} more.\n" * (unlisted_count > 0))
        if len(model.validation):
            scores = model.validation.set_index(["imt", "method"])
            table = scores["mse"].unstack().loc[model.validation["imt"].unique(), list(_METHOD_LABELS)]
            table["ratio"] = scores["mse_ratio"].xs("composite", level="method")
            print("Held-out mean squared error in ln units, and the composite's ratio to the best single one")
            print_table(table.rename(columns=_METHOD_LABELS).rename_axis(columns=None).reset_index())
            print()
        print(self.verdict)
        print(f"\n{format_findings(self.findings)}\n")
        if len(model.outliers):
            count = model.outliers["record"].nunique()
            print(f"The report lists {format_count(count, 'record')} far from the model.")
