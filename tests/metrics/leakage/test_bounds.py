"""The bounds over many attacks, on which a verdict rests."""

import numpy as np
import pytest
from scipy.stats import norm

from raytab.metrics.leakage.people import PersonScores, normal_scores, pool_rows
from raytab.metrics.leakage.roc import Roc
from raytab.metrics.leakage.subgroups import measure_by_row_count, measure_subgroups
from raytab.metrics.leakage.success import fpr_levels, measure_attacks, measure_opposites
from tests.metrics.scores import findings, labels, normal, people, success, worst_case

LEVELS = fpr_levels()


def test_the_best_of_many_harmless_attacks_is_seldom_called_a_leak():
    alarms = sum(success(normal(100, attacks=20, seed=seed)).auc_ci[0] > 0.5 for seed in range(40))
    assert alarms <= 4  # about 16 with no correction


def test_each_bound_is_corrected_for_every_attack_and_subgroup():
    scores = normal(200, 0.5, attacks=5)
    pooled, roc = people(scores), Roc.of(scores[0], labels(200))
    assert measure_attacks(pooled, LEVELS)["0"].auc_ci == roc.auc_interval(0.025 / 5)
    assert measure_attacks(pooled, LEVELS, subgroups=3)["0"].tpr_ci["0.1"] == roc.tpr_interval(0.1, 0.05 / 30)
    opposite = Roc.of(-scores[0], labels(200))
    expected = opposite.auc_interval(0.025 / 5)[0], opposite.auc_interval(0.025)[1]
    assert measure_opposites(pooled, LEVELS)["0"].auc_ci == expected


def test_the_upper_bound_of_many_opposites_covers_the_strongest():
    def upper_bound(seed):
        scores = np.vstack([normal(100, -0.5, seed=seed), normal(100, attacks=4, seed=1000 + seed)])
        return max(opposite.auc_ci[1] for opposite in measure_opposites(people(scores), {}).values())

    assert sum(upper_bound(seed) < norm.cdf(0.5 / 2**0.5) for seed in range(200)) <= 10


def test_epsilon_is_corrected_for_every_attack_and_rate():
    scores = normal(500, 2)
    alone, repeated = (worst_case(rows).epsilon_lower_bound for rows in (scores, scores[[0] * 10]))
    roc = Roc.of(scores[0], labels(500))
    assert alone == max(roc.epsilon_low(fpr, 0.05 / 4) for fpr in (0, 0.001, 0.01, 0.1))
    assert 1 < repeated < alone
    assert worst_case(scores, shifted=True).epsilon_lower_bound is None


def test_the_worst_case_bounds_every_attack_and_not_only_the_one_with_the_best_auc():
    broad, sharp = normal(2000, 0.3), normal(2000, seed=1)
    sharp[0, :200] += 10
    worst = worst_case(np.vstack([broad, sharp]))
    assert worst.attack == "0"
    assert 0.07 < worst.tpr_ci["0.01"][0] < worst.tpr_at_fpr["0.01"] < worst.tpr_ci["0.01"][1]


def test_a_noisy_attack_sets_the_upper_bound_when_a_steady_one_has_the_best_auc():
    steady = np.r_[np.linspace(0.08, 1, 30), np.linspace(0, 0.92, 30)]
    noisy = np.r_[[9] * 17, [-9] * 13, np.zeros(30)]
    each = measure_attacks(people([steady, noisy]), LEVELS)
    worst = worst_case([steady, noisy])
    assert each["0"].auc > each["1"].auc
    assert worst.auc_ci == (each["0"].auc_ci[0], each["1"].auc_ci[1]) != each["0"].auc_ci


def test_ties_count_for_the_attacker_in_an_upper_bound():
    flags = np.r_[np.arange(5000) < 4500, np.arange(5000) < 100]
    measured = success([flags])
    assert measured.tpr_at_fpr["0.01"] == 0
    assert measured.tpr_ci["0.01"][1] > 0.9


@pytest.mark.parametrize("flagged", [1, 0.3])
def test_a_tie_that_says_nothing_leaves_the_upper_bound_near_the_rate(flagged):
    flags = np.tile(np.arange(5000) < 5000 * flagged, 2)
    assert 0.01 < success([flags]).tpr_ci["0.01"][1] < 0.02


def test_a_known_members_attack_is_bounded_above_by_the_fully_trained_attacker():
    learning, trained = normal(1000, 0.2), normal(1000, 0.8)
    plain = measure_attacks(people(learning), LEVELS)["0"]
    both = measure_attacks(people(learning, fully_trained={"0": trained[0]}), LEVELS)["0"]
    assert (both.auc, both.auc_ci[0], both.tpr_ci["0.1"][0]) == (plain.auc, plain.auc_ci[0], plain.tpr_ci["0.1"][0])
    roc = Roc.of(trained[0], labels(1000))
    assert (both.auc_ci[1], both.tpr_ci["0.1"][1]) == (roc.auc_interval(0.0028)[1], roc.tpr_interval(0.1, 0.0028)[1])


def test_pooling_matches_a_plain_loop():
    rng = np.random.default_rng(0)
    person = rng.permutation(np.repeat(np.arange(40), rng.integers(1, 9, 40)))
    scores = rng.normal(size=len(person))
    highest, total = pool_rows(scores, person)
    assert highest.tolist() == [scores[person == i].max() for i in range(40)]
    normal_scores = norm.ppf((scores.argsort().argsort() + 0.5) / len(scores))
    plain = [normal_scores[person == i].sum() / np.sqrt(np.sum(person == i)) for i in range(40)]
    assert total == pytest.approx(plain, abs=1e-8)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("rows_leaked", "shift"), [(1, 9), (25, 0.6)])
def test_a_person_is_found_by_one_clear_row_or_by_a_trace_in_all(rows_leaked, shift, sign):
    person = np.arange(5000) // 25
    is_member = person < 100
    scores = np.random.default_rng(0).normal(size=5000) + shift * (is_member & (np.arange(5000) % 25 < rows_leaked))
    pooled = PersonScores.pool({"a": sign * scores}, person, is_member)
    measure = measure_attacks if sign > 0 else measure_opposites
    assert pooled.variants == 2 and measure(pooled, LEVELS)["a"].auc > 0.95


def test_one_leaky_subgroup_shows_in_its_own_figure():
    scores, group = normal(1000), np.arange(2000) % 10
    scores[0, (group == 3) & labels(1000)] += 3
    subgroups = measure_subgroups(people(scores), group, LEVELS)
    assert [number for number, found in subgroups.items() if found.auc_ci[0] > 0.5] == [3]
    assert subgroups[3].auc_ci == Roc.of(scores[0, group == 3], labels(100)).auc_interval(0.05 / 20)
    assert list(measure_by_row_count(people(scores), group + 1, LEVELS)) == ["1", "2-3", "4-7", "8-15"]


def test_rare_rows_get_the_best_attack_among_them_alone():
    scores = normal(500, attacks=2)
    rare = np.arange(1000) % 10 == 0
    scores[1] += 2 * (labels(500) & rare)
    found = worst_case(scores, rare=rare, unusual=rare & labels(500))
    assert (found.rare_rows.attack, found.rare_rows.rows, found.unusual_rows) == ("1", 100, None)
    assert found.rare_rows.auc == Roc.of(scores[1, rare], labels(50)).auc and found.rare_rows.p_value == 0.001


@pytest.mark.parametrize("shift", [0.3, 2.5])
def test_a_shift_excuses_a_fifth_of_its_gain_or_of_what_is_left(shift):
    own = success(normal(500, shift))
    margin = own.auc - 0.5 if shift < 1 else 1 - own.auc_ci[1]
    assert findings(normal(500), shift=own)[0].shift_reach == pytest.approx(own.auc_ci[1] + margin / 5)


def test_a_subgroup_needs_both_sides_and_names_its_best_attack():
    scores = np.vstack([normal(50), normal(50, 3)])
    subgroups = measure_subgroups(people(scores), (np.arange(100) < 5).astype(int), LEVELS)
    assert {group: found.attack for group, found in subgroups.items()} == {0: "1"}


def test_tied_normal_scores_are_centred_so_that_more_rows_earn_nothing():
    assert normal_scores(1.0 * (np.arange(100) < 10)).mean() == pytest.approx(0)
