"""The exception for invalid input."""

from collections.abc import Iterable
from difflib import get_close_matches

from seismocombo.core.messages import Message


class InputError(Message, ValueError):
    """Input that cannot be used. The text names the file, the column or row, and the remedy.

    It takes the arguments of `Message`, so `code` identifies the error and `values` holds its particulars.
    """

    def __init__(self, template: str, /, code: str = "invalid_input", **values: object) -> None:
        super().__init__(template, code, **values)
        # Pickling calls the class with `args`, and then restores the attributes.
        self.args = (str(self),)


def suggest_names(name: str, known_names: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that offers the `known_names` closest to `name`, or ""."""
    by_lower_case = {known_name.lower(): known_name for known_name in known_names}
    matches = get_close_matches(name.lower(), by_lower_case, n=4)
    return f" Did you mean {', '.join(by_lower_case[match] for match in matches)}?" if matches else ""
