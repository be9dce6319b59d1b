"""Options for estimating the error on unseen earthquakes."""

from typing import Literal, Self

from pydantic import Field, model_validator

from seismocombo.core.errors import InputError
from seismocombo.model.recipe.options import OptionTable

Estimator = Literal[
    "k-fold", "hold-out", "monte-carlo", "leave-one-out",
    "bootstrap", ".632", ".632+",
    "aic", "aicc", "bic", "gcv",
]  # fmt: skip
SplitBy = Literal["sequence", "earthquake", "station", "date", "magnitude", "record"]

_ORDERED_SPLITS = ("date", "magnitude")


class ValidationOptions(OptionTable):
    """The `[validation]` table of a recipe. It changes the scores, and never the fitted model."""

    estimator: Estimator | None = Field(
        default=None,
        description="The error estimator. Without it, k-fold; or hold-out for a split by date or magnitude.",
        examples=["k-fold"],
    )
    split: SplitBy | None = Field(
        default=None,
        description="What is held out: whole sequences; random earthquakes, stations or records; or the "
        "latest or largest earthquakes. Without it, sequences for k-fold, and earthquakes for the rest.",
        examples=["sequence"],
    )
    folds: int | None = Field(
        default=None,
        ge=2,
        le=1000,
        description="Folds of k-fold. Without it, five; or one for each of fewer than ten earthquakes.",
        examples=[5],
    )
    repeats: int = Field(default=30, ge=2, le=1000, description="Draws of monte-carlo and of the bootstraps.")
    test_share: float = Field(
        default=0.3, gt=0, lt=1, description="The share that hold-out and monte-carlo keep for testing."
    )
    test_from_magnitude: float | None = Field(
        default=None,
        gt=0,
        le=10,
        description="In a split by magnitude, test on this magnitude and above, instead of test_share.",
        examples=[6.0],
    )

    @property
    def chosen_estimator(self) -> Estimator:
        return self.estimator or ("hold-out" if self.split in _ORDERED_SPLITS else "k-fold")

    @property
    def chosen_split(self) -> SplitBy:
        return self.split or ("sequence" if self.chosen_estimator == "k-fold" else "earthquake")

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        """Reject options that are valid separately but not together."""
        if self.split in _ORDERED_SPLITS and self.chosen_estimator != "hold-out":
            raise InputError(
                "A split by {split} is one hold-out, so {estimator} cannot use it. Omit the estimator, or "
                "split by earthquake.",
                code="estimator_split_conflict",
                split=self.split,
                estimator=self.estimator,
            )
        if self.test_from_magnitude is not None and self.split != "magnitude":
            raise InputError(
                "test_from_magnitude applies to a split by magnitude. Set split to magnitude.",
                code="test_magnitude_without_split",
            )
        return self
