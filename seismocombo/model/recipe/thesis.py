"""Options for the estimators of the published recipe."""

from typing import Literal

from pydantic import Field

from seismocombo.model.recipe.options import OptionTable


class ThesisOptions(OptionTable):
    """Choices that Xu (2004) leaves open. The default recipe ignores them."""

    criterion: Literal["aic", "bic", "gcv", "cv", "hybrid"] = Field(
        default="bic",
        description="What the selection of components minimises; hybrid is BIC, then cross-validation.",
    )
    ordering: Literal["greedy", "mixing", "correlation", "reduction", "achievement"] = Field(
        default="greedy",
        description="With fuzzy = false, the order of trying components; greedy tries every unused one.",
    )
    search: Literal["gradient", "evolution"] = Field(
        default="gradient",
        description="How memberships are found; evolution is a global search, then the local one.",
    )
    alpha_cut: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="Keep in full the components with at least this membership, and drop the rest.",
        examples=[0.1],
    )
    selection_folds: int = Field(default=10, ge=2, le=100, description="Folds of the cv and hybrid criteria.")
    noise_estimator: Literal["ml", "reml"] = Field(
        default="ml",
        description="Fit the noise's shape with the coefficients, or once to least-squares residuals.",
    )
    significance: float = Field(
        default=0.05, gt=0, lt=1, description="Level of the test against normal noise."
    )
    weight_shrinkage: float = Field(
        default=1.0,
        ge=0,
        description="Added to each absolute residual before weighting, in units of the noise's scale.",
    )
    regime_folds: int = Field(
        default=5, ge=2, le=100, description="Folds that score the regimes' boundaries."
    )
    regime_records: int = Field(default=20, ge=8, description="The fewest records in a regime.")
    regime_evidence: float = Field(
        default=1.645,
        ge=0,
        description="Standard errors by which a further regime must help; 0 is equation 7.29 alone.",
    )
    split_by: Literal["event", "record"] = Field(
        default="event",
        description="What the folds inside the fit keep together. The thesis splits by record.",
    )
