"""The selection of candidates, their prior weights, and the codes of the reasons."""

from dataclasses import replace

import numpy as np
import pytest
from assertions import raises_input_error
from simulated_records import POOL, simulate_records

import seismocombo as sc
from seismocombo.assessment.selection.prior_weights import choose_candidates, compute_prior_weights
from seismocombo.core.errors import suggest_names
from seismocombo.screening.preparation import prepare_study

LN_10 = np.log(10)
STEPWISE = sc.Recipe(choice={"method": "stepwise"})


class ShiftedRelation:
    """A candidate's relation with `shift(imt, mag)` added to its ln median."""

    def __init__(self, relation, shift):
        self.relation, self.shift = relation, shift

    def to_spec(self):
        return self.relation.to_spec()

    def compute(self, columns, imts, out):
        self.relation.compute(columns, imts, out)
        for index, imt in enumerate(imts):
            out[0, index] += self.shift(imt, columns["mag"])


def append_copy(pool, original, shift=lambda imt, mag: 0.0, **changes):
    """Append to `pool` a candidate "copy" of the one at index `original`, with `shift` and `changes`."""
    return (
        *pool,
        replace(
            pool[original], name="copy", relation=ShiftedRelation(pool[original].relation, shift), **changes
        ),
    )


def list_reason_codes(choice):
    """Return the codes of all the reasons in `choice`, in the order of the pool."""
    return [reason.code for reasons in choice.reasons for reason in reasons]


@pytest.fixture(scope="module")
def pool():
    return sc.load_candidates(POOL)


@pytest.fixture(scope="module")
def study(small_records, pool):
    return prepare_study(small_records, pool)


def test_distinct_candidates_keep_their_logic_tree_weights(study):
    weights = [0.4, 0.3, 0.2, 0.1, 0.0]
    tree = tuple(
        replace(candidate, prior_weight=weight) for candidate, weight in zip(study.pool, weights, strict=True)
    )
    choice = compute_prior_weights(replace(study, pool=tree), sc.Recipe())
    assert list(choice.table["kept"]) == [True, True, True, True, False]
    assert list(choice.table["prior_weight"]) == pytest.approx(weights, abs=0.01)
    assert [reason.code for reason in choice.reasons[4]] == ["zero_tree_weight"]


def test_copy_shares_its_weight_only_at_its_imts(small_records, pool, study):
    before = compute_prior_weights(study, sc.Recipe()).prior_weights
    choice = compute_prior_weights(
        prepare_study(small_records, append_copy(pool, 1, period_range=None)), sc.Recipe()
    )
    expected = np.column_stack([before, np.zeros(3)])
    expected[0, [1, 5]] = before[0, 1] / 2
    np.testing.assert_allclose(choice.prior_weights, expected, atol=1e-9)
    (reason,) = choice.reasons[5]
    assert (reason.code, reason.values["nearest"]) == ("shared_weight", "ChiouYoungs2014")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shift", "limit"),
    [
        (lambda imt, mag: 0.0, 0.03),
        (lambda imt, mag: 0.03 + 0.02 * (mag - 6), 0.03),
        (lambda imt, mag: LN_10, 0.05),
        (lambda imt, mag: -LN_10, 0.05),
    ],
    ids=["copy", "near-copy", "ten-times", "a-tenth"],
)
@pytest.mark.parametrize("original", [0, 4])
def test_composite_is_insensitive_to_a_copied_or_biased_candidate(
    small_records, small_model, pool, original, shift, limit
):
    model = sc.combine(small_records, append_copy(pool, original, shift))
    change = model.predict(small_records)["ln_median"] - small_model.predict(small_records)["ln_median"]
    assert np.abs(change).mean("record").max() < limit


@pytest.mark.parametrize("size", [1, 2, 5])
def test_candidate_biased_tenfold_is_excluded_from_a_pool_of_any_size(small_records, pool, size):
    study = prepare_study(small_records, append_copy(pool[:size], 0, lambda imt, mag: LN_10))
    choice = compute_prior_weights(study, sc.Recipe())
    assert list(choice.table["kept"]) == [True] * size + [False]
    (reason,) = choice.reasons[size]
    assert reason.code == "excluded_at_all_imts"
    assert reason.values["cause"].values["factor"] == pytest.approx(10)
    assert choose_candidates(study, sc.Recipe(choice={"method": "all"}))["kept"].all()


def test_distant_candidate_is_kept_if_it_fits_the_records(small_records, pool):
    shifted = small_records.assign(PGA=small_records["PGA"] * 5)
    shifted_study = prepare_study(
        shifted, append_copy(pool, 0, lambda imt, mag: np.log(5)), "PGA", confirm_units=True
    )
    assert choose_candidates(shifted_study, sc.Recipe())["kept"].all()


def test_candidate_biased_at_one_imt_is_excluded_only_there(small_records, pool):
    study = prepare_study(small_records, append_copy(pool, 0, lambda imt, mag: LN_10 * (imt == "SA(0.2)")))
    choice = compute_prior_weights(study, sc.Recipe())
    assert list(choice.prior_weights[:, 5] > 0) == [True, False, True]
    reason = choice.reasons[5][0]
    assert (reason.code, reason.values["imts"]) == ("excluded_at_some_imts", "SA(0.2)")


def test_reason_column_renders_the_decision_and_the_values(small_records, pool):
    study = prepare_study(small_records, append_copy(pool, 0, lambda imt, mag: LN_10))
    reasons = choose_candidates(study, sc.Recipe())["reason"]
    assert reasons[0] == "Kept: consistent with the pool or the records."
    assert reasons[5].startswith("Left out: at PGA it is BooreEtAl2014 off by a factor of 10, ")


def test_stepwise_selects_the_two_planted_candidates(pool):
    records = simulate_records(events=40, tau=0.02, phi_s2s=0.02, phi_ss=0.05)
    recipe = sc.Recipe(choice={"method": "stepwise", "accuracy": 10})
    choice = compute_prior_weights(prepare_study(records, append_copy(pool, 0)), recipe)
    table = choice.table.set_index("candidate")
    reasons = dict(zip(table.index, choice.reasons, strict=True))
    assert table["kept"][["BooreEtAl2014", "AkkarEtAlRjb2014"]].all()
    assert reasons["BooreEtAl2014"][0].code == "smallest_error"
    (reason,) = reasons["copy"]
    assert (reason.code, reason.values["original"]) == ("duplicate_of_selected", "BooreEtAl2014")
    assert list_reason_codes(choice).count("step_rejected") == 1
    assert table["prior_weight"].sum() == pytest.approx(1)


def test_combine_uses_the_stepwise_choice(small_records, pool):
    model = sc.combine(small_records, pool, sc.Recipe(choice={"method": "stepwise", "max_candidates": 1}))
    assert len(model.pool) == 1
    assert sc.choose(small_records, pool, model.recipe).equals(model.choice)
    assert list(model.choice.query("kept")["candidate"]) == [model.pool[0].name]


def test_every_measure_keeps_a_candidate(small_records, pool):
    disjoint_pool = (replace(pool[0], period_range=None), replace(pool[2], non_spectral_imts=frozenset()))
    recipe = sc.Recipe(choice={"method": "stepwise", "max_candidates": 1})
    choice = compute_prior_weights(prepare_study(small_records, disjoint_pool), recipe)
    np.testing.assert_array_equal(choice.prior_weights, [[1, 0], [0, 1], [0, 1]])
    assert list_reason_codes(choice).count("fallback") == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("recipe", [sc.Recipe(), STEPWISE])
def test_weights_sum_to_one_with_one_event_and_an_unrecorded_imt(study, recipe):
    fold = study.select_rows(np.arange(5))
    fold.ln_observed[1] = np.nan
    np.testing.assert_allclose(compute_prior_weights(fold, recipe).prior_weights.sum(axis=1), 1)


def test_only_a_precise_expert_judgement_changes_the_weight(study):
    def compute_weight(sd):
        recipe = sc.Recipe(choice={"experts": [{"candidate": "CauzziEtAl2014", "error": 5.0, "sd": sd}]})
        return choose_candidates(study, recipe)["prior_weight"][3]

    assert compute_weight(100.0) == pytest.approx(
        choose_candidates(study, sc.Recipe())["prior_weight"][3], abs=1e-4
    )
    assert compute_weight(0.01) < 0.05


def test_judgement_of_an_unknown_candidate_is_rejected(study):
    recipe = sc.Recipe(choice={"experts": [{"candidate": "BooreEtAl2041", "error": 0.5, "sd": 0.1}]})
    with raises_input_error("unknown_judged_candidate", name="BooreEtAl2041") as raised:
        choose_candidates(study, recipe)
    assert raised.value.values["hint"] == suggest_names("BooreEtAl2041", POOL) != ""


@pytest.mark.parametrize(
    ("options", "code", "values"),
    [
        ({"max_candidates": 3}, "max_candidates_without_stepwise", {}),
        ({"diversity_scores": [{"first": "a", "second": "a", "score": 0.5}]}, "invalid_diversity_pairs", {}),
        (
            {"diversity_scores": [{"first": "a", "second": "b", "score": 2}]},
            "invalid_option",
            {"option": "score"},
        ),
    ],
)
def test_invalid_choice_options_are_rejected(options, code, values):
    with raises_input_error(code, **values):
        sc.Recipe(choice=options)
