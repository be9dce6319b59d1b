"""The explorer as HTML, for the report, a notebook or a file of its own."""

import base64
import hashlib
import html
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from bokeh.util.paths import static_path

from seismocombo.core.io.outputs import stage_file
from seismocombo.model.composite import Composite
from seismocombo.report.explorer.values import build_explorer_data
from seismocombo.report.html.templating import render_template
from seismocombo.study.study import Study


@cache
def _read_scripts() -> tuple[str, ...]:
    """Read BokehJS and the explorer's script. Bokeh's Python models would take a second to import and use."""
    paths = [static_path() / "js" / name for name in ("bokeh.min.js", "bokeh-api.min.js")]
    return tuple(path.read_text("utf-8") for path in (*paths, Path(__file__).with_name("explorer.js")))


@dataclass(frozen=True, eq=False)
class Explorer:
    """Interactive figures of `model`, with the records of any `study`. They are evaluated on first use."""

    model: Composite = field(repr=False)
    study: Study | None = field(repr=False)

    @cached_property
    def data(self) -> dict[str, Any]:
        return build_explorer_data(self.model, self.study)

    @property
    def scripts(self) -> tuple[str, ...]:
        return _read_scripts()

    @property
    def content_security_policy(self) -> str:
        """A policy under which a page loads nothing, and runs only `scripts`."""
        digests = (base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in self.scripts)
        sources = " ".join(f"'sha256-{digest}'" for digest in digests)
        return f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src {sources}"

    def save(self, path: str | Path) -> Path:
        """Write the explorer to `path` as an HTML page, atomically, and return the path."""
        with stage_file(path) as staged:
            staged.write_text(self._render_page(), encoding="utf-8", newline="\n")
        return Path(path)

    def _render_page(self) -> str:
        return render_template("explorer/page.html.jinja", explorer=self)

    def _repr_html_(self) -> str:
        # Non-ASCII text is escaped, so that the scripts keep their digests in a page of any encoding.
        page = html.escape(self._render_page()).encode("ascii", "xmlcharrefreplace").decode()
        # A frame keeps the styles and scripts apart from the notebook's. The script sets its height.
        return (
            '<iframe title="Ground-motion explorer" style="width: 100%; height: 800px; border: 0" '
            f'srcdoc="{page}"></iframe>'
        )
