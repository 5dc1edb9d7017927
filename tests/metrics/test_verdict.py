import numpy as np
import pytest

from raytab import InputError
from raytab.metrics.leakage.worst_case import measure
from raytab.metrics.verdict import Budget, judge, reversed_attacks


def measured(rows, shift, fprs=()):
    labels = np.arange(2 * rows) < rows
    scores = np.random.default_rng(0).normal(size=2 * rows) + shift * labels
    return measure({"attack": scores}, labels, np.zeros_like(labels), 0, fprs)


@pytest.mark.parametrize(
    ("rows", "shift", "doubts", "verdict"),
    [
        (2000, 0, [], "pass"),
        (2000, 0, ["an attack failed"], "inconclusive"),
        (20, 0, [], "inconclusive"),
        (2000, 1, [], "fail"),
        (2000, 1, ["an attack failed"], "fail"),
    ],
)
@pytest.mark.parametrize("budget", [Budget(max_auc=0.55), Budget(max_tpr="12%@5%")])
def test_the_three_verdicts(rows, shift, doubts, verdict, budget):
    worst = measured(rows, shift, budget.fprs)[1]
    assert judge(worst, budget, doubts)[0] == verdict
    assert judge(worst, Budget(), doubts) == (None, [])


def test_an_open_verdict_says_how_many_rows_would_settle_it():
    assert (
        "members and as many non-members would settle it" in judge(measured(60, 0)[1], Budget(max_auc=0.53), [])[1][0]
    )


def test_an_attack_that_is_reliably_wrong_is_a_leak():
    assert reversed_attacks(measured(500, -1)[0], Budget(max_auc=0.6))
    assert not reversed_attacks(measured(500, 0)[0], Budget(max_auc=0.51))


@pytest.mark.parametrize("budget", [{"max_auc": 0.4}, {"max_auc": 60}, {"max_tpr": "0.05"}, {"max_tpr": "0.01@0.1"}])
def test_impossible_budgets_are_refused(budget):
    with pytest.raises(InputError, match=next(iter(budget))):
        Budget.parse(budget)
