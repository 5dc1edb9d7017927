import numpy as np
import pytest

from raytab.metrics.leakage.permutation import relabellings
from raytab.metrics.leakage.success import Success
from raytab.metrics.risks.attempts import Attempt, join_targets
from raytab.metrics.risks.findings import risk_findings
from raytab.metrics.risks.measure import Population, measure_risks
from raytab.metrics.verdict import Budget, judge
from raytab.support.seeds import derive_rng

PEOPLE = 2000
IS_MEMBER = np.arange(PEOPLE) % 2 == 0
FEW = np.arange(PEOPLE) < 60  # 30 members and 30 others


def measure(attempts, subgroups=(), is_member=IS_MEMBER, floor=0.25):
    everyone = np.arange(len(is_member))
    people = Population(is_member, subgroups, everyone, everyone + 1)
    return measure_risks({"inference": attempts}, {"inference": floor}, people, seed=0)["inference"]


def verdict(result, limit=0.3, shift=None):
    return judge(risk_findings("inference", result, "row", shift), [], Budget(max_risk=limit))[0]


def lucky(rate, seed=0, people=PEOPLE):
    return np.random.default_rng(seed).random(people) < rate


def test_the_bounds_and_the_p_value_allow_for_the_number_of_secrets():
    rng = np.random.default_rng(0)
    subgroups = [(f"group {start}", np.arange(start, PEOPLE, 21)) for start in range(21)]
    attempts = [Attempt("a", (f"c{j}",), lucky(0.5, j), rng.random(PEOPLE)) for j in range(150)]
    result = measure(attempts, subgroups)
    assert result.columns == () and result.p_value > 0.05 and result.risk == pytest.approx(result.chance, abs=0.03)
    [luckiest] = [attempt for attempt in attempts if attempt.columns == result.by_columns[0].columns]
    assert measure([luckiest]).significant


def test_the_chance_level_is_that_of_memberships_relabellings():
    successes = [lucky(0.4, seed) for seed in range(2)]
    worst = []
    for labels in np.vstack(list(relabellings(IS_MEMBER, derive_rng(0, "chance")))):
        worst.append(max(0, *(1 - (~own[labels]).mean() / (~own[~labels]).mean() for own in successes)))
    assert measure([Attempt("a", ("x",), own) for own in successes]).chance == pytest.approx(np.mean(worst))


def test_a_few_confident_guesses_are_not_averaged_away():
    exposed = FEW & IS_MEMBER
    confidence = np.random.default_rng(1).random(PEOPLE) + exposed
    result = measure([Attempt("a", ("x",), lucky(0.3) | exposed, confidence), Attempt("a", ("y",), lucky(0.3, 2))])
    assert result.risk_ci[1] < 0.15 and not result.significant and result.confident.risk_ci[0] > 0.5
    assert (result.columns, result.detected, verdict(result)) == (("x",), True, "fail")
    assert set(np.flatnonzero(exposed) + 1) <= set(result.rows) and len(result.rows) <= 32


def test_being_sure_about_members_is_no_inference_unless_the_guesses_are_better():
    confidence = np.random.default_rng(1).random(PEOPLE) + IS_MEMBER
    result = measure([Attempt("a", ("x",), lucky(0.6), confidence)])
    assert (result.columns, result.rows, verdict(result)) == ((), (), "pass")


def test_confident_guesses_that_are_better_for_everyone_are_no_leak_and_stop_no_pass():
    confidence = np.random.default_rng(1).random(PEOPLE)
    result = measure([Attempt("a", ("x",), lucky(0.1) | (confidence > 0.95), confidence)])
    assert result.columns == () and result.confident.risk_ci[1] > 0.1 and verdict(result, limit=0.1) == "pass"


def test_a_rare_subgroup_is_not_averaged_away():
    subgroups = [("the few", np.flatnonzero(FEW)), ("others", np.arange(60, 200))]
    result = measure([Attempt("a", ("x",), lucky(0.1) | (FEW & IS_MEMBER))], subgroups)
    assert result.risk_ci[1] < 0.15 and result.subgroup.among == "the few"
    assert verdict(result) == "fail" and result.rows == tuple(range(1, 60, 2))


def test_a_secret_that_anyone_can_guess_stops_no_pass_unless_it_leaks_or_is_named():
    harmless, leaky = ([Attempt("a", ("x",), lucky(0.98) | extra)] for extra in (False, IS_MEMBER))
    assert verdict(measure(harmless)) == "pass" and measure(harmless).floored == ("x",)
    assert verdict(measure(harmless, floor=0.01)) == "inconclusive"
    assert verdict(measure(leaky)) == "fail" and measure(leaky).risk == 1


def test_a_shift_excuses_only_the_risk_that_it_could_cause():
    shift = Success(auc=0.7, auc_ci=(0.67, 0.73), tpr_at_fpr={}, tpr_ci={})
    slight, gross = (measure([Attempt("a", ("x",), lucky(rate) & IS_MEMBER)]) for rate in (0.4, 0.9))
    assert [verdict(slight), verdict(slight, shift=shift), verdict(gross, shift=shift)] == [
        "fail",
        "inconclusive",
        "fail",
    ]


def test_a_person_counts_once_by_the_surest_guess_or_else_by_any_row():
    person, success = np.array([0, 1, 0, 1, 2]), np.array([True, False, False, True, False])
    assert Attempt("a", (), success).of_people(person).success.tolist() == [True, True, False]
    surest = Attempt("a", (), success, np.array([1, 0, 2, 5, -np.inf])).of_people(person)
    assert (surest.success.tolist(), surest.confidence.tolist()) == ([False, True, False], [2, 5, -np.inf])


def test_targets_are_joined_by_attacker_and_secret():
    yes, no = np.array([True]), np.array([False])
    first = [Attempt("a", ("x",), yes), Attempt("a", ("y",), no), Attempt("search", ("x",), yes)]
    second = [Attempt("a", ("y",), yes), Attempt("search", ("y",), yes)]
    joined = [(own.columns, own.success.tolist()) for own in join_targets([first, second], [1, 1])]
    assert joined == [(("x",), [True, False]), (("y",), [False, True]), (("x", "y"), [True, True])]
