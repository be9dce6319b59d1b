"""The index page of a build for several tectonic settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from seismocombo.core.io.outputs import stage_file
from seismocombo.model.composite import Composite
from seismocombo.report.html.templating import render_template
from seismocombo.validation.verdict import Verdict

INDEX_TITLE = "Composite ground-motion models by tectonic setting"


@dataclass(frozen=True)
class IndexEntry:
    """One tectonic setting's composite, with the text of its findings."""

    model: Composite
    findings: Sequence[str]

    @property
    def verdict(self) -> Verdict | None:
        return Verdict.from_scores(self.model.validation) if len(self.model.validation.columns) else None


def write_index(entries: Mapping[str, IndexEntry], path: Path) -> None:
    """Write the index of `entries` to `path`. It links to a directory beside `path` for each setting."""
    page = render_template(
        "html/index.html.jinja",
        title=INDEX_TITLE,
        entries=entries,
        correlations=_tabulate_site_term_correlations(entries),
    )
    with stage_file(path) as staged:
        staged.write_text(page, encoding="utf-8", newline="\n")


def _tabulate_site_term_correlations(entries: Mapping[str, IndexEntry]) -> pd.DataFrame:
    """Tabulate the site-term correlations of `entries`: a row per measure, a column per pair of settings."""
    settings = list(entries)
    return pd.DataFrame(
        {
            f"{setting} and {other}": by_imt
            for setting, entry in entries.items()
            for other, by_imt in entry.model.provenance.get("site_term_correlations", {}).items()
            if settings.index(setting) < settings.index(other)
        }
    )
