from dataclasses import replace

import numpy as np
import pytest

from raytab.metrics.leakage.roc import Roc
from raytab.workflows.candidates import Candidates, Rows, draw_candidates
from tests.samples import patients, table_of

TABLE = table_of(patients(9000))


def rows(counts, first_person, seed=0):
    people = first_person + np.repeat(np.arange(len(counts)), counts)
    return Rows.of(TABLE.take(slice(len(people))), people).shuffled(np.random.default_rng(seed))


def row_counts(candidates):
    counts, is_member = np.bincount(candidates.person), candidates.is_member[candidates.first_rows]
    return counts[is_member], counts[~is_member]


def test_neither_order_nor_numbering_betrays_a_label():
    candidates = draw_candidates(rows([2] * 500, 0), rows([2] * 500, 500), 10_000, 0, "release")
    for clue in (np.arange(2000), candidates.person):
        assert Roc.of(clue, candidates.is_member).auc == pytest.approx(0.5, abs=0.06)
    assert np.array_equal(candidates.table.row_keys, TABLE.row_keys[candidates.source_row - 1])


def test_people_are_drawn_whole_and_frequent_ones_are_no_likelier():
    counts = np.tile([1, 29], 300)
    candidates = draw_candidates(rows(counts, 0), rows(counts, 600, seed=1), 3000, 0, "release")
    for side in row_counts(candidates):
        assert set(side) == {1, 29} and 2970 < side.sum() <= 3000
        assert np.mean(side == 1) == pytest.approx(0.5, abs=0.1)


def test_sides_that_differ_in_rows_per_person_are_matched():
    candidates = draw_candidates(rows([2] * 50 + [9] * 150, 0), rows([2] * 150 + [9] * 50, 200), 9000, 0, "release")
    members, non_members = map(sorted, row_counts(candidates))
    assert members == non_members == [2] * 50 + [9] * 50
    assert not candidates.doubts()


@pytest.mark.parametrize(
    ("members", "non_members", "unmatched"),
    [
        ([2] * 150 + [30] * 50, [2] * 200, 50),
        ([1] * 900 + [4] * 250, [1] * 1900 + [4] * 6, 244),
        ([1] * 600 + [2] * 600 + [30] * 40, [1] * 900 + [2] * 300, 40),
    ],
)
def test_members_like_few_or_no_non_members_are_a_doubt(members, non_members, unmatched):
    candidates = draw_candidates(rows(members, 0), rows(non_members, 5000), 9000, 0, "release")
    assert candidates.doubts()[0].message.startswith(f"{unmatched} training people")


def test_joined_candidates_keep_their_labels_and_stay_different_people():
    part = draw_candidates(rows([2] * 20, 0), rows([2] * 30, 100), 1000, 0, "release")
    joined = Candidates.concat([part, part])
    assert np.array_equal(joined.is_member, joined.group < 100)
    assert np.array_equal(np.unique(joined.person), np.arange(100))


def test_sides_are_not_matched_if_one_would_be_left_empty():
    candidates = draw_candidates(rows([30] * 50, 0), rows([2] * 200, 200), 9000, 0, "release")
    assert (candidates.unmatched, candidates.people) == (None, 250)


@pytest.mark.parametrize(
    ("unmatched", "members", "doubted"), [(9, 400, False), (10, 400, True), (5, 100, False), (6, 100, True)]
)
def test_a_few_unmatched_members_are_tolerated(unmatched, members, doubted):
    candidates = draw_candidates(rows([1] * members, 0), rows([1] * members, 1000), 9000, 0, "release")
    assert bool(replace(candidates, unmatched=unmatched).doubts()) is doubted
