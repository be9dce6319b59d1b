"""The top-level options of a fit, and reading them from a TOML file or a saved model."""

import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from seismocombo.core.columns import COLUMNS
from seismocombo.core.errors import InputError
from seismocombo.core.imts import normalize_imts
from seismocombo.core.io.contents import read_text
from seismocombo.core.io.nesting import parse_toml
from seismocombo.model.recipe.choice import ChoiceOptions
from seismocombo.model.recipe.options import OptionTable
from seismocombo.model.recipe.thesis import ThesisOptions
from seismocombo.model.recipe.validation import ValidationOptions

# The defaults that differ in the published recipe (Xu 2004, sections 3.4.3 and 7.2.2).
_PUBLISHED_DEFAULTS = {
    "ica_contrast": "exp",
    "ica_algorithm": "deflation",
    "regime_shape": "trapezoid",
    "set_aside": False,
}


class Recipe(OptionTable):
    """The options of a fit. `Recipe()` is the default; `Recipe(method="published")` is Xu (2004).

    Args:
        **options: Those that `seismocombo recipe` prints, each with its meaning, unit and default.

    Examples:
        >>> Recipe(imts=["pga", "SA(1)"]).imts
        ('PGA', 'SA(1.0)')
    """

    method: Literal["default", "published"] = Field(
        default="default", description="The anchored recipe, or the thesis as printed (not for design use)."
    )
    imts: tuple[str, ...] | None = Field(
        default=None,
        min_length=1,
        description="Measures to fit. Without it, all that the records and the pool support.",
        examples=[["PGA", "SA(0.2)", "SA(1.0)"]],
    )
    magnitudes: tuple[float, float] | None = Field(
        default=None,
        description="The least and greatest magnitude to cover. Without it, the pool's and the records'.",
        examples=[[1.0, 5.5]],
    )
    distances: tuple[float, float] | None = Field(
        default=None,
        description="The least and greatest distance to cover, in km. Without it, likewise.",
        examples=[[0.0, 100.0]],
    )
    seed: int = Field(
        default=0,
        ge=0,
        lt=2**32,
        description="Seed of random splits, bootstraps and the published recipe. The default fit has none.",
    )
    adjust: bool = Field(
        default=True,
        description="False gives the candidates' average and their own sigma, with no adjustment to records.",
    )
    decomposition: Literal["ica", "pca"] = Field(
        default="ica", description="How candidates are split into components."
    )
    ica_contrast: Literal["logcosh", "exp"] = Field(
        default="logcosh", description="FastICA's contrast function."
    )
    ica_algorithm: Literal["symmetric", "deflation"] = Field(
        default="symmetric", description="Find the components together, or one at a time."
    )
    ica_restarts: int = Field(default=3, ge=1, le=100, description="Seeded FastICA runs to choose from.")
    fuzzy: bool = Field(
        default=True,
        description="Learn a membership for each component. False selects crisply (published recipe) "
        "or keeps the memberships that the prior gives (default recipe).",
    )
    noise: Literal["auto", "normal", "exponential-power"] = Field(
        default="auto",
        description="With auto, exponential-power noise is used when a likelihood-ratio test calls for it.",
    )
    max_regimes: int = Field(default=3, ge=1, le=6, description="The most distance regimes to try.")
    regime_distance: Literal["rrup", "rjb", "rhypo", "repi"] = Field(
        default="rrup", description="The distance that regimes divide."
    )
    regime_shape: Literal["cosine", "trapezoid"] = Field(
        default="cosine", description="The shape of the transition between regimes."
    )
    regional_terms: bool = Field(
        default=True, description="Smooth terms in magnitude, distance, Vs30 and depth (default recipe)."
    )
    nonergodic: bool = Field(
        default=True, description="Fit source, site and path terms too, if the records have coordinates."
    )
    confirm_units: bool = Field(
        default=False,
        description="Continue although the records are as far from typical values as wrong units imply.",
    )
    set_aside: bool = Field(
        default=True, description="Exclude outlying earthquakes, stations and records from the fit."
    )
    keep_earthquakes: tuple[str, ...] = Field(
        default=(), description="Earthquakes to fit even if they are outliers.", examples=[["ci38457511"]]
    )
    keep_stations: tuple[str, ...] = Field(
        default=(), description="Stations to fit even if they are outliers.", examples=[["CI.CCC"]]
    )
    choice: ChoiceOptions = Field(default=ChoiceOptions(), description="Which candidates enter the fit.")
    thesis: ThesisOptions = Field(default=ThesisOptions(), description="Estimators of the published recipe.")
    validation: ValidationOptions = Field(
        default=ValidationOptions(), description="How held-out error is measured."
    )

    @model_validator(mode="before")
    @classmethod
    def _apply_published_defaults(cls, options: Any) -> Any:
        is_published = isinstance(options, dict) and options.get("method") == "published"
        return _PUBLISHED_DEFAULTS | options if is_published else options

    @field_validator("imts", mode="before")
    @classmethod
    def _normalize_imts(cls, names: Any) -> Any:
        return normalize_imts(names) if isinstance(names, str) or hasattr(names, "__iter__") else names

    @field_validator("magnitudes", "distances")
    @classmethod
    def _check_range(
        cls, bounds: tuple[float, float] | None, info: ValidationInfo
    ) -> tuple[float, float] | None:
        """Reject `bounds` that are not increasing, or that exceed the column's physical range."""
        column = COLUMNS["mag" if info.field_name == "magnitudes" else "rjb"]
        if bounds and not column.low <= bounds[0] < bounds[1] <= column.high:
            raise InputError(
                "[{bounds[0]:g}, {bounds[1]:g}] is not a valid range. Give the minimum and then the maximum, "
                "from {low:g} to {high:g}.",
                code="invalid_option_range",
                option=info.field_name,
                bounds=bounds,
                low=column.low,
                high=column.high,
            )
        return bounds

    @field_validator("keep_earthquakes", "keep_stations", mode="before")
    @classmethod
    def _normalize_ids(cls, ids: Any) -> Any:
        """Convert `ids`, which is one id or several, to a list of strings."""
        return [
            str(identifier)
            for identifier in (ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids])
        ]

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a recipe from a TOML file.

        Args:
            path: A file like the one that `seismocombo recipe` prints. Omitted options take their defaults.

        Examples:
            >>> _ = Path("recipe.toml").write_text("max_regimes = 1")
            >>> Recipe.load("recipe.toml").max_regimes
            1
        """
        text = read_text(Path(path))
        try:
            return cls(**parse_toml(text, "it"))
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                "Recipe {path} is not valid TOML: {cause}. Quote text, write decimals with a point and "
                "true or false in lower case. `seismocombo recipe` prints an example.",
                code="invalid_recipe_toml",
                path=path,
                cause=str(error),
            ) from None
        except InputError as error:
            values = error.values | {"path": path, "problem": error}
            raise InputError("Recipe {path}: {problem}", code=error.code, **values) from None

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Restore a saved model's recipe, dropping any option or value that this release rejects.

        Args:
            record: The options as a model file stores them.

        Examples:
            >>> Recipe.from_record({"seed": 3, "retired": True}).seed
            3
        """
        try:
            return cls(**record)
        except InputError:
            pass
        accepted: dict[str, Any] = {}
        for name, value in record.items():
            for part in [{key: item} for key, item in value.items()] if isinstance(value, dict) else [value]:
                trial = accepted | {name: accepted.get(name, {}) | part if isinstance(part, dict) else part}
                with suppress(InputError):
                    cls(**trial)
                    accepted = trial
        return cls(**accepted)

    @property
    def caveat(self) -> str:
        """The warning that every user of a model of this recipe must see; empty for the default."""
        if self.method == "published" and self.adjust:
            return "NOT FOR DESIGN: the published recipe is unbounded beyond its records."
        return ""

    def changed(self, **options: Any) -> Self:
        """Return a validated copy with some options replaced.

        Args:
            **options: The new values. A table, such as `choice`, is replaced whole.

        Examples:
            >>> Recipe(seed=3).changed(max_regimes=1).seed
            3
        """
        return type(self)(**{**self.model_dump(exclude_unset=True), **options})
