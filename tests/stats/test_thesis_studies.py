"""Short, seeded versions of the thesis's studies. Each checks the direction of a published result."""

import numpy as np
import pytest
from thesis import components, mixture, selection, weighting
from thesis.examples import compute_mean_ratio, evaluate_potential_well, evaluate_sinc


@pytest.mark.slow
@pytest.mark.parametrize("criterion", selection.CRITERIA)
def test_fuzzy_selection_beats_crisp(criterion):
    crisp, fuzzy = (
        selection.simulate_errors(evaluate_sinc, 20, 0.2, criterion, fuzzy, 30) for fuzzy in (False, True)
    )
    assert compute_mean_ratio(crisp, fuzzy) > 1.1


@pytest.mark.slow
def test_fuzzy_selection_beats_crisp_on_a_step_and_under_unknown_noise():
    assert (
        compute_mean_ratio(
            *(
                selection.simulate_errors(evaluate_potential_well, 50, 0.2, "bic", fuzzy, 15)
                for fuzzy in (False, True)
            )
        )
        > 1.05
    )
    assert compute_mean_ratio(*weighting.simulate_two_stage_errors("Laplace", 30)) > 1.1


@pytest.mark.parametrize(("noise", "min_ratio"), [("log-normal sigma", 2.0), ("Laplace", 1.03)])
def test_the_weighted_fit_beats_least_squares_under_heavy_tails(noise, min_ratio):
    least_squares, ml, reml = weighting.simulate_weighting_errors(noise, evaluate_sinc, 60)
    assert min(compute_mean_ratio(least_squares, ml), compute_mean_ratio(least_squares, reml)) > min_ratio


def test_the_weighted_fit_equals_least_squares_under_normal_noise():
    least_squares, *weighted = weighting.simulate_weighting_errors("normal", evaluate_sinc, 100)
    for errors in weighted:
        assert compute_mean_ratio(least_squares, errors) == pytest.approx(1, abs=0.03)
        assert np.mean(errors == least_squares) >= 0.9


@pytest.mark.parametrize(
    ("study", "labels"),
    [
        (components, ["3.2", "3.3"]),
        (weighting, ["5.1 and 5.2", "6.1"]),
        (mixture, ["7.1"]),
    ],
)
def test_a_study_reports_its_tables(study, labels):
    tables = list(study.format_tables(2))
    assert all(label in table and "nan" not in table for label, table in zip(labels, tables, strict=True))
