import itertools

import numpy as np
import pytest

from raytab.metrics.leakage.columns import leaking_subsets
from raytab.metrics.leakage.exposure import detects_leak, exposure_test, measure_exposure
from raytab.metrics.leakage.roc import Roc
from tests.metrics.scores import labels, normal, people


def exposure(scores):
    rows = np.arange(scores.shape[1])
    return measure_exposure(people(scores), rows, rows + 1)


def test_the_p_value_matches_a_count_of_all_labellings():
    scores = np.arange(16.0)
    members = [15, 14, 13, 12, 11, 10, 3]
    roc = Roc.of(scores, np.isin(scores, members))
    hits = [Roc.of(scores, np.isin(scores, chosen)).hits(0) for chosen in itertools.combinations(range(16), 7)]
    assert exposure_test(roc, tests=3) == (pytest.approx(np.mean(np.array(hits) >= 6) * 4 * 3), 0)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_few_members_who_stand_out_are_listed(sign):
    scores = normal(2000, attacks=10)
    scores[3, 100:120] += 10 * sign
    found = exposure(scores)
    assert (found.detected, found.attack, found.opposite) == (True, "3", sign < 0)
    assert set(range(101, 121)) <= set(found.rows) and len(found.rows) < 26
    assert "101, 102" in found.doubt().message


def test_a_few_non_members_at_the_top_do_not_hide_them():
    scores = normal(2000)
    scores[0, :30] += 10
    scores[0, -3:] += 20
    found = exposure(scores)
    assert (found.detected, found.alarms) == (True, 3) and set(range(1, 31)) <= set(found.rows)
    assert max(found.rows) <= 2000


def test_attacks_that_expose_different_people_list_them_all():
    scores = normal(1000, attacks=2)
    scores[0, :40] += 10
    scores[1, 50:70] += 10
    assert {*range(1, 41), *range(51, 71)} <= set(exposure(scores).rows)


@pytest.mark.parametrize("rows", [32, 500])
def test_the_alarm_is_corrected_for_every_attack(rows):
    found = [exposure(normal(rows, attacks=10, seed=seed)) for seed in range(60)]
    assert sum(each.detected for each in found) <= 2
    assert not any(each.rows for each in found if not each.detected)
    once, often = (exposure(normal(rows, 2)[[0] * attacks]).p_value for attacks in (1, 5))
    assert often == pytest.approx(5 * once, rel=1e-9, abs=0)


def test_only_subsets_that_leak_and_add_a_column_are_named():
    scores = {("a",): 0.5, ("b", "c"): 2, ("c",): 1, ("d",): 0}
    found = leaking_subsets({columns: normal(500, shift) for columns, shift in scores.items()}, labels(500))
    assert [subset.columns for subset in found] == [("b", "c"), ("a",)]


def test_a_planted_leak_is_detected_by_exposure_or_by_its_auc_alone():
    harmless = normal(1000)
    few = harmless + 9 * (np.arange(2000) < 20)
    faint = np.minimum(harmless + 0.3 * labels(1000), 1)  # the highest scores tie
    assert [detects_leak(scores, labels(1000), 1, 0.001) for scores in (harmless, few, faint)] == [False, True, True]
