"""Simulated records whose truth changes from one candidate to another at 23 km, or does not change."""

import numpy as np
from simulated_records import POOL, compute_ln_medians, simulate_records

import seismocombo as sc
from thesis.markdown import format_number, format_table


def build_two_regime_truth(near, far):
    def evaluate_truth(scenarios, imt):
        return np.where(scenarios["rrup"] < 23, *compute_ln_medians([near, far], scenarios, imt))

    return evaluate_truth


TWO_REGIMES = build_two_regime_truth("CauzziEtAl2014", "AkkarEtAlRjb2014")


def evaluate_one_regime_truth(scenarios, imt):
    return compute_ln_medians(["AkkarEtAlRjb2014"], scenarios, imt)[0]


def _simulate_records(truth, seed, events=60, per_event=20):
    """Simulate records of `truth` with event terms of 0.2 and a residual scatter of 0.45."""
    return simulate_records(
        truth, events=events, per_event=per_event, imts=["PGA"], tau=0.2, phi_s2s=0, seed=seed
    )


def fit_and_score(truth, seed, max_regimes=3, size=(60, 20), thesis=None):
    """Fit the published recipe to records of `truth`; return it and its mean squared test error."""
    recipe = sc.Recipe(method="published", max_regimes=max_regimes, thesis=thesis or {})
    model, test_records = (
        sc.combine(_simulate_records(truth, seed, *size), POOL, recipe),
        _simulate_records(truth, seed + 1000),
    )
    predicted = model.predict(test_records)["ln_median"].to_numpy()[:, 0]
    return model, float(np.mean((predicted - truth(test_records, "PGA")) ** 2))


def get_regimes(model):
    return model.equation.median.layout.regimes


def compute_error_over_sigma_mu(pool, draw_count):
    """Compute the rms error of the median of `pool` in units of sigma_mu: 1 if that is calibrated."""
    scores = []
    for seed in range(draw_count):
        records = simulate_records(
            evaluate_one_regime_truth, events=20, imts=["PGA"], tau=0.35, phi_s2s=0, phi_ss=0.55, seed=seed
        )
        prediction = (
            sc.combine(records, pool, sc.Recipe(method="published", max_regimes=1))
            .predict(records)
            .sel(imt="PGA")
        )
        scores.append(
            (prediction["ln_median"] - evaluate_one_regime_truth(records, "PGA")) / prediction["sigma_mu"]
        )
    return float(np.sqrt(np.mean(np.square(scores))))


def _generate_cells(truth, size, draw_count):
    """Yield the count of split fits and the error ratio for `truth`, with and without the evidence test."""
    one_regime_errors = [fit_and_score(truth, seed, 1, size)[1] for seed in range(draw_count)]
    for thesis in ({}, {"regime_evidence": 0}):
        models, errors = zip(
            *(fit_and_score(truth, seed, 3, size, thesis) for seed in range(draw_count)), strict=True
        )
        yield sum(get_regimes(model).count > 1 for model in models)
        yield format_number(sum(errors) / sum(one_regime_errors))


def format_tables(draw_count):
    """Yield the tables of planted regimes and of sigma_mu as Markdown, from `draw_count` draws."""
    rows = [
        [name, size[0] * size[1], *_generate_cells(truth, size, draw_count)]
        for name, truth in {
            "Changes at 23 km": TWO_REGIMES,
            "Does not change": evaluate_one_regime_truth,
        }.items()
        for size in ((10, 10), (60, 20), (100, 40))
    ]
    header = [
        "Truth",
        "Records",
        "Draws divided",
        "Error over one regime's",
        "Divided, 7.29 alone",
        "Error, 7.29 alone",
    ]
    yield format_table(f"Planted regimes, {draw_count} draws", header, rows)
    rows = [
        [len(pool), format_number(compute_error_over_sigma_mu(pool, 5 * draw_count))]
        for pool in (["AkkarEtAlRjb2014"], POOL)
    ]
    yield format_table(
        f"sigma_mu on 300 records, {5 * draw_count} draws", ["Candidates", "rms error over sigma_mu"], rows
    )
