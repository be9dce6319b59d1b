"""Predictions of a composite at the records of a study."""

from seismocombo.core.arrays import Floats
from seismocombo.model.composite import Composite
from seismocombo.study.study import Study


def predict_study(model: Composite, study: Study, *, with_sigma_mu: bool = True) -> dict[str, Floats]:
    """Compute the outputs (imt, record) of `model` from the candidate values that `study` already holds."""
    names = [candidate.name for candidate in study.pool]
    study = study.with_candidates([names.index(candidate.name) for candidate in model.pool])
    return model.equation.evaluate_from_pool_values(
        study.scenarios, study.imts, study.values, with_sigma_mu=with_sigma_mu
    )
