"""The scores are neither optimistic for aftershocks nor biased against the truncation correction."""

import numpy as np
import pandas as pd
import pytest
from assertions import find_history
from simulated_records import POOL, build_mixture_truth, simulate_records

import seismocombo as sc
from seismocombo.screening.preparation import prepare_study
from seismocombo.validation.splits import plan_splits
from seismocombo.validation.verdict import Verdict


@pytest.fixture(scope="module")
def sequences():
    """Six sequences of ten earthquakes, years apart, each with its own offset. Two share a location."""
    records = simulate_records(
        build_mixture_truth({"BooreEtAl2014": 1.0}), events=60, per_event=8, imts=["PGA"], tau=0.1
    )
    event = records["event_id"].str[1:].astype(int)
    sequence = event // 10
    return records.assign(
        sequence=sequence,
        PGA=records["PGA"] * np.exp(np.array([0.6, -0.6, 0.3, -0.3, 0.0, 0.0])[sequence]),
        hypo_lon=(179.97 + sequence % 5 + event % 10 / 100 + 180) % 360 - 180,
        hypo_lat=-20.0,
        event_time=pd.Timestamp("2000-01-01") + pd.to_timedelta(1000 * sequence + event, "D"),
    )


def list_held_out_values(records, column, **options):
    """Return the sorted values of `column` in each test set of `records`, for the validation `options`."""
    study = prepare_study(records, POOL[0])
    splits = plan_splits(study, sc.Recipe(validation=options).validation, seed=0)
    return sorted(sorted(set(study.records[column][split.test])) for split in splits)


@pytest.mark.slow
def test_whole_sequences_are_held_out(sequences):
    assert list_held_out_values(sequences, "sequence", folds=6) == [[0], [1], [2], [3], [4], [5]]
    assert list_held_out_values(sequences.drop(columns="event_time"), "sequence") == [
        [0, 5],
        [1],
        [2],
        [3],
        [4],
    ]
    assert sc.validate(sequences, POOL[:2])["split"][0] == "sequence"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("missing_columns", "split"),
    [([], "time block"), (["hypo_lon"], "time block"), (["event_time"], "place")],
)
def test_one_sequence_is_held_out_in_blocks(sequences, missing_columns, split):
    records = sequences.query("sequence == 1").drop(columns=missing_columns)
    assert list_held_out_values(records, "event_id") == [
        [f"e0{number}", f"e0{number + 1}"] for number in range(10, 20, 2)
    ]
    scores = sc.validate(records, POOL[:2])
    assert scores["split"][0] == split
    assert "too few sequences" in sc.verdict(scores)


@pytest.mark.slow
def test_random_folds_understate_the_error_on_a_new_sequence():
    def compute_ratios(seed):
        # Each sequence has its own magnitudes, so the fit can mistake its offset for a regional one.
        records = simulate_records(
            events=120, per_event=8, magnitudes=(4, 7.5), imts=["PGA"], tau=0.1, seed=seed
        )
        sequence = ((records["mag"] - 4) / 3.5 * 2.999).astype(int)
        factor = np.exp(0.8 * (-1.0) ** sequence)
        records = records.assign(PGA=records["PGA"] * factor, hypo_lon=10.0 + sequence, hypo_lat=40.0)
        return [
            sc.validate(records, POOL, sc.Recipe(validation={"split": split}))["mse_ratio"][0]
            for split in (None, "earthquake")
        ]

    # One region's ratio scatters by about 0.05, so the optimism is averaged over several.
    by_sequence, by_earthquake = np.transpose([compute_ratios(seed) for seed in range(5)])
    assert by_earthquake.max() < 1 < by_sequence.min()
    assert by_earthquake.mean() < 0.9


@pytest.mark.slow
def test_the_near_field_has_its_own_score(small_records):
    scores = sc.validate(small_records, POOL, sc.Recipe(imts="PGA"))
    study, coverage_by_fold = prepare_study(small_records, POOL, "PGA"), []
    for train, test in plan_splits(study, sc.Recipe().validation, seed=0):
        near = small_records.iloc[test].query("mag >= 5.5 and rrup <= 40")
        out = sc.combine(small_records.iloc[train], POOL, sc.Recipe(imts="PGA")).predict(near).isel(imt=0)
        inside = (
            np.abs(np.log(near["PGA"]) - out.ln_median)
            <= 1.645 * np.hypot(out.sigma, out.sigma_mu).to_numpy()
        )
        coverage_by_fold.append(inside.groupby(near["event_id"]).mean())
    composite = scores.iloc[0]
    assert composite["near_events"] == len(pd.concat(coverage_by_fold))
    assert composite["near_cover90"] == pytest.approx(pd.concat(coverage_by_fold).mean())
    near_field = Verdict.from_scores(scores).table.set_index("Test").loc["Near field"]
    assert near_field[["Composite", "Baseline"]].tolist() == [f"{composite['near_ratio']:.2f}", "1.00"]
    assert "decided is unknown" in sc.verdict(sc.validate(small_records.query("mag < 5.5"), POOL[:2]))


@pytest.mark.slow
def test_a_composite_nearer_the_truth_is_not_called_worse_on_triggered_records():
    def compute_truth(table, imt):
        return build_mixture_truth({"BooreEtAl2014": 0.5, "AkkarEtAlRjb2014": 0.5})(table, imt) - 0.25

    records = simulate_records(
        compute_truth, events=120, per_event=50, stations=600, imts=["PGA"], distances=(5, 300)
    )
    triggered = records[records["PGA"] > 0.01]
    assert find_history(sc.combine(triggered, POOL).provenance["records"]["history"], "below_trigger_level")
    scores = sc.validate(triggered, POOL).query("imt == 'all'").set_index("method")
    assert scores.loc["composite", "ratio_high"] < 1
    # A baseline that fits an offset gets the same correction, and also gains by it.
    assert scores.loc["best_recalibrated", "mse_ratio"] < 1
