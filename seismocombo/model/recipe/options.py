"""The base class of a recipe and of each table of options in it."""

from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.messages import Message


def list_choices(annotation: Any) -> tuple[Any, ...]:
    """List the values of the `Literal` in a field's `annotation`, or return () if it has none."""
    literals = [member for member in (annotation, *get_args(annotation)) if get_origin(member) is Literal]
    return get_args(literals[0]) if literals else ()


class OptionTable(BaseModel):
    """Options that are frozen and validated on creation.

    Invalid options raise one `InputError`, which describes them all and has the first one's code and values.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(**self._normalize_case(options))
        except ValidationError as error:
            problems = list(map(self._convert_error, error.errors()))
            values = problems[0].values | {"description": " ".join(map(str, problems))}
            raise InputError("{description}", code=problems[0].code, **values) from None

    @classmethod
    def _normalize_case(cls, options: dict[str, Any]) -> dict[str, Any]:
        """Strip and lower-case the names in `options`, and the values that are chosen from a list."""
        normalized: dict[str, Any] = {}
        for raw_name, value in options.items():
            name = raw_name.strip().lower()
            if name in normalized:
                raise InputError(
                    "The option {option} is given twice. Keep one.", code="duplicate_option", option=name
                )
            has_choices = name in cls.model_fields and list_choices(cls.model_fields[name].annotation)
            normalized[name] = value.strip().lower() if has_choices and isinstance(value, str) else value
        return normalized

    @classmethod
    def _convert_error(cls, details: Any) -> Message:
        """Convert the `details` of one pydantic error to a message."""
        option = ".".join(str(part) for part in details["loc"])
        if details["type"] == "extra_forbidden":
            return Message(
                "There is no option {option!r}.{suggestion}",
                code="unknown_option",
                option=option,
                suggestion=suggest_names(option, cls.model_fields),
            )
        # Our own validators and nested tables raise an `InputError`, which pydantic wraps.
        if isinstance(cause := details.get("ctx", {}).get("error"), InputError):
            values = cause.values | {"location": option, "problem": cause}
            return Message("In {location}: {problem}", code=cause.code, **values) if option else cause
        return Message(
            "Option {option} = {value!r}: {reason}.",
            code="invalid_option",
            option=option,
            value=details["input"],
            reason=details["msg"],
        )
