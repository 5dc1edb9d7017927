import numpy as np
import pytest

from raytab.metrics.leakage.roc import Roc
from raytab.workflows.candidates import Rows, draw_candidates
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
