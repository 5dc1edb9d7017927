import numpy as np
import pandas as pd
import pytest

from raytab.attacks import Evidence, Release
from raytab.attacks.model_free.marginals import MamaMia, pick_marginals
from raytab.metrics.leakage.roc import Roc
from tests.samples import patients, table_of

LABELS = 12


def chain(rows, rng, columns=8):
    """Each column depends on the one before it."""
    steps = rng.choice(LABELS, (rows, columns), p=np.r_[0.45, np.full(LABELS - 1, 0.05)])
    return steps.cumsum(axis=1) % LABELS


def from_pairs(train, rows, rng):
    """Sample from the counts of adjacent pairs, as MST would if it added no noise."""
    made = np.empty((rows, train.shape[1]), int)
    made[:, 0] = rng.choice(train[:, 0], rows)
    for j in range(1, train.shape[1]):
        for label in np.unique(made[:, j - 1]):
            chosen = made[:, j - 1] == label
            made[chosen, j] = rng.choice(train[train[:, j - 1] == label, j], chosen.sum())
    return made


def evidence_of(*parts):
    table = table_of(pd.DataFrame(np.vstack(parts)))
    candidates, reference, synthetic = map(
        table.take, np.split(np.arange(len(table)), np.cumsum([*map(len, parts[:2])]))
    )
    return Evidence(Release("release", candidates, synthetic, None), 0, {"reference": reference})


def test_the_marginals_that_were_kept_are_picked():
    rng = np.random.default_rng(0)
    picks = pick_marginals(from_pairs(chain(1000, rng), 2000, rng).T, seed=0)
    assert {marginal: count for marginal, count in picks.items() if len(marginal) > 1} == {
        (j, j + 1): 4 for j in range(7)
    }


def test_a_column_with_two_parents_is_picked_with_both():
    first, second, other = np.random.default_rng(0).integers(0, 4, (3, 2000))
    assert (0, 1, 3) in pick_marginals(np.array([first, second, other, first + second]), seed=0)


@pytest.mark.parametrize(("leaks", "low", "high"), [(True, 0.72, 1), (False, 0.45, 0.55)])
def test_members_are_found_in_a_release_of_their_marginals_and_not_in_anothers(leaks, low, high):
    rng = np.random.default_rng(1)
    members, others, reference, strangers = (chain(rows, rng) for rows in (500, 500, 3000, 500))
    evidence = evidence_of(
        np.vstack([members, others]), reference, from_pairs(members if leaks else strangers, 2000, rng)
    )
    assert low < Roc.of(MamaMia().score(evidence), np.arange(1000) < 500).auc < high


def test_scores_match_a_plain_loop():
    rng = np.random.default_rng(2)
    candidates, reference, synthetic = (chain(rows, rng, columns=3) for rows in (30, 50, 200))
    real = np.vstack([candidates, reference])

    def share(rows, row, marginal):
        return np.mean((rows[:, marginal] == row[list(marginal)]).all(axis=1))

    picks = pick_marginals(synthetic.T, seed=0)
    expected = [sum(n * share(synthetic, row, m) / share(real, row, m) for m, n in picks.items()) for row in candidates]
    assert MamaMia().score(evidence_of(candidates, reference, synthetic)) == pytest.approx(expected)


@pytest.mark.parametrize("columns", [["dose"], ["age", "dose", "ward", "admitted", "site", "empty"]])
def test_missing_constant_and_lone_columns_get_finite_scores(columns):
    table = table_of(patients(90).assign(site=1, empty=[1.5] + [np.nan] * 89)[columns])
    candidates, reference, synthetic = (table.take(slice(start, start + 30)) for start in (60, 30, 0))
    evidence = Evidence(Release("release", candidates, synthetic, None), 0, {"reference": reference})
    assert np.isfinite(MamaMia().score(evidence)).all()
