"""Options for assessing and choosing candidates (Xu 2004, chapter 2)."""

from typing import Literal, Self

from pydantic import Field, model_validator

from seismocombo.core.errors import InputError
from seismocombo.model.recipe.options import OptionTable


class ExpertJudgement(OptionTable):
    """An expert's prior for a candidate's error, stated before seeing the records."""

    candidate: str = Field(description="The candidate's name in the pool.")
    error: float = Field(gt=0, le=100, description="Its expected mean loss, of residuals in ln units.")
    sd: float = Field(ge=1e-6, le=1e6, description="The standard deviation of that expectation.")


class DiversityScore(OptionTable):
    """An expert's score of how much two candidates differ in authors, data and functional form."""

    first: str = Field(description="One candidate's name in the pool.")
    second: str = Field(description="The other candidate's name.")
    score: float = Field(ge=0, le=1, description="From 0, the same, to 1, wholly different.")


class ChoiceOptions(OptionTable):
    """The `[choice]` table of a recipe. `assess` reads it too."""

    method: Literal["screen", "stepwise", "all"] = Field(
        default="screen",
        description="screen excludes only candidates far from both the pool and the records. stepwise then "
        "adds candidates by preference until their combination stops improving. all keeps every one.",
    )
    loss: Literal["squared", "absolute"] = Field(
        default="squared", description="The loss function of a residual."
    )
    resamples: int = Field(default=200, ge=20, le=10_000, description="Bootstrap draws of the earthquakes.")
    duplicate_distance: float = Field(
        default=0.2,
        ge=0,
        le=2,
        description="Candidates closer than this, in rms ln units, share one prior weight, the more so "
        "the closer they are. 0 disables sharing.",
    )
    far_factor: float = Field(
        default=3.5,
        gt=1,
        description="A candidate is far from the pool if it typically differs by this factor.",
    )
    accuracy: float = Field(
        default=1.0, ge=0, description="Importance of a small error in the preference score."
    )
    diversity: float = Field(
        default=1.0, ge=0, description="Importance of diversity in the preference score."
    )
    independence: float = Field(
        default=1.0, ge=0, description="Importance of independent errors in the preference score."
    )
    max_candidates: int | None = Field(
        default=None,
        ge=1,
        description="Stepwise choice stops at this many, if not saturated before.",
        examples=[5],
    )
    experts: tuple[ExpertJudgement, ...] = Field(
        default=(),
        description="Experts' expected error of candidates, blended with the measured one by precision.",
        examples=[[{"candidate": "BooreEtAl2014", "error": 0.5, "sd": 0.1}]],
    )
    diversity_scores: tuple[DiversityScore, ...] = Field(
        default=(),
        description="Subjective diversity of pairs, from 0 to 1. If any is given, the other pairs score 0.5.",
        examples=[[{"first": "BooreEtAl2014", "second": "BooreAtkinson2008", "score": 0.1}]],
    )

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        """Reject options that are valid separately but not together."""
        if self.max_candidates is not None and self.method != "stepwise":
            raise InputError(
                "max_candidates applies to stepwise choice, and method is {method}. Set method to stepwise.",
                code="max_candidates_without_stepwise",
                method=self.method,
            )
        pairs = [frozenset((pair.first, pair.second)) for pair in self.diversity_scores]
        if len(set(pairs)) < len(pairs) or any(len(pair) < 2 for pair in pairs):
            raise InputError(
                "Each of diversity_scores must name two different candidates, and a pair only once.",
                code="invalid_diversity_pairs",
            )
        return self
