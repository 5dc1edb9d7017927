import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, fisher_exact

from raytab.metrics.checks.copies import copies_a_distinctive_row
from raytab.metrics.checks.matches import Matches, collision_p_value, graded_p_value, reuse_p_value, value_surprise
from raytab.metrics.checks.reused_values import Reuse, reused_identifiers, reused_values

ITEMS = np.arange(200)
IS_MEMBER = ITEMS < 100


def matches(found, surprise=1.0, key=ITEMS, person=ITEMS, is_member=IS_MEMBER):
    """Look for 200 items in a release of 50, which holds the keys `found`."""
    release = np.r_[found, -1 - np.arange(50 - len(found))]
    return Matches.of(key, np.broadcast_to(surprise, 200), is_member, person, release)


def fisher(members, others, among=(100, 100)):
    return fisher_exact([[members, among[0] - members], [others, among[1] - others]], "greater").pvalue


def test_equally_surprising_items_get_fishers_test():
    assert graded_p_value(matches(np.r_[:12, 100:103])) == pytest.approx(fisher(12, 3))


def test_common_matches_do_not_drown_rare_ones_and_each_level_is_paid_for():
    surprise = np.where(ITEMS % 100 < 10, 21.0, np.where(ITEMS % 100 < 20, 9.0, 1.0))
    found = matches(np.r_[:10, 10, 20:30, 110:115, 120:135], surprise)
    assert graded_p_value(found) == pytest.approx(2 * 2 * fisher(10, 0, (10, 10)))
    only_common = matches(np.r_[0, 20:45, 100], surprise)
    assert graded_p_value(only_common) == pytest.approx(2 * fisher(26, 1))


def test_one_persons_items_count_once():
    assert graded_p_value(matches(np.r_[:10], person=ITEMS // 10)) == pytest.approx(fisher(1, 0, (10, 10)))


def test_members_with_more_items_are_not_taken_for_copies():
    person = np.where(IS_MEMBER, ITEMS // 10, ITEMS)
    assert graded_p_value(matches(np.r_[0:100:10, 100:110], person=person)) == pytest.approx(fisher(10, 10))


def test_matches_are_compared_with_coincidences_among_real_items():
    key = np.r_[ITEMS[:197], 196, 196, 196]  # six equal pairs
    share = 100 * 50 / (200 * 50 + 200 * 199 / 2)
    assert collision_p_value(matches(np.r_[:9], key=key)) == pytest.approx(binomtest(9, 15, share, "greater").pvalue)


def test_a_holdout_match_leaves_only_more_surprising_items_and_counts_as_chance():
    found = matches(np.r_[:5, 50:55, 160, 190], np.where(ITEMS % 100 < 50, 9.0, np.where(ITEMS == 190, 1.0, 2.0)))
    share = 50 * 50 / (100 * 50 + 100 * 199 / 2)
    assert collision_p_value(found) == pytest.approx(binomtest(5, 6, share, "greater").pvalue)


def test_either_test_can_show_reuse():
    small_holdout = matches(np.r_[:12], is_member=ITEMS < 195)
    assert reuse_p_value(small_holdout) < 0.01 < graded_p_value(small_holdout)
    with_a_holdout_match = matches(np.r_[:30, 150])
    assert reuse_p_value(with_a_holdout_match) < 0.01 < collision_p_value(with_a_holdout_match)


def test_surprise_is_minus_the_log_of_the_values_shares():
    values = np.array([[0, 5], [0, 5], [0, 6], [1, 7.0]])
    assert np.exp(-value_surprise(values)) == pytest.approx([3 / 8, 3 / 8, 3 / 16, 1 / 16])


@pytest.mark.parametrize(
    ("found", "surprise", "duplicates", "expected"),
    [
        ([3], 23, 0, True),
        ([3], 22, 0, False),
        ([3, 150], 23, 0, False),
        ([3], 23, 1, False),
        ([3], 33, 1, True),
        ([3], 33, 2, False),
        ([3, 4, 5, 6, 7], 23, 1, True),
    ],
)
def test_one_copy_is_enough_where_such_rows_never_coincide(found, surprise, duplicates, expected):
    key = np.r_[ITEMS[: 200 - duplicates], ITEMS[50 : 50 + duplicates]]  # and log(100 * 50 / 1e-6) is 22.3
    assert copies_a_distinctive_row(matches(found, surprise, key)) is expected


@pytest.mark.parametrize(("copies", "surprise", "expected"), [(3, 23, False), (4, 23, True), (1, 33, True)])
def test_it_takes_more_when_a_column_is_left_out(copies, surprise, expected):
    assert copies_a_distinctive_row(matches(ITEMS[:copies], surprise), whole_rows=False) is expected


def text(values):
    return pd.Series(values, dtype="str")


NAMES = text([f"name {item}" for item in ITEMS])
NUMBERS = text(ITEMS + 5000)


@pytest.mark.parametrize(
    ("real", "released", "expected"),
    [
        (NAMES, ["NAME  3"], Reuse(1, 0)),
        (NAMES, ["name 3", "name 150"], None),
        (NAMES, [*NAMES[:30], "name 150"], Reuse(30, 1)),
        (NAMES.mask(ITEMS < 2, "unknown"), ["unknown"], None),
        (NAMES.mask(ITEMS == 0, ""), [""], None),
        (NUMBERS, ["5003"], None),  # a made-up short number can hit a real one
        (NUMBERS.mask(ITEMS == 4, "name 4"), ["5003", "name 4"], Reuse(2, 0)),
    ],
)
def test_reused_identifiers(real, released, expected):
    assert reused_identifiers(real, text(released), IS_MEMBER, ITEMS) == expected


def test_short_ids_of_most_members_are_reuse_even_with_no_holdout_ids():
    real = NUMBERS.mask(~IS_MEMBER, "")
    assert reused_identifiers(real, NUMBERS[:51], IS_MEMBER, ITEMS) == Reuse(51, 0)
    assert reused_identifiers(real, NUMBERS[:49], IS_MEMBER, ITEMS) is None


def test_reused_values_pay_for_every_test():
    assert reused_values([NUMBERS], [NUMBERS[:10]], IS_MEMBER, ITEMS, tests=1) == Reuse(10, 0)
    assert reused_values([NUMBERS], [NUMBERS[:10]], IS_MEMBER, ITEMS, tests=100) is None
    assert reused_values([NAMES], [NAMES[:1]], IS_MEMBER, ITEMS, tests=100) == Reuse(1, 0)


def test_a_holdout_from_another_year_is_no_sign_of_reuse():
    years = text(np.where(IS_MEMBER, 2020 + ITEMS % 2, 2022))
    assert reused_values([years], [years[:100]], IS_MEMBER, ITEMS, tests=1) is None
