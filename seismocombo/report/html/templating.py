"""Rendering the Jinja templates of the `report` package. Every value is HTML-escaped."""

from functools import cache
from typing import Any

import jinja2


@cache
def _create_environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("seismocombo.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render_template(path: str, /, **variables: Any) -> str:
    """Render the template at `path`, relative to the `report` package, with `variables`."""
    return _create_environment().get_template(path).render(variables)
