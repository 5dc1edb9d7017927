import numpy as np
import pytest

from raytab import InputError
from raytab.metrics.doubts import failed_attack_doubts
from raytab.metrics.leakage.findings import membership_findings, reversed_attack_doubts
from raytab.metrics.leakage.success import Success, fpr_levels, measure_opposites
from raytab.metrics.verdict import AUC, Budget, Finding, judge
from tests.metrics.scores import findings, normal, people, success

DOUBT = failed_attack_doubts({"dcr": "no memory"})
ORDER = ["pass", "inconclusive", "fail"]


def finding(low, high, **fields):
    fields = {"estimate": (low + high) / 2, "members": 100, "non_members": 100} | fields
    return Finding(unit="row", measure=AUC, low=low, high=high, guessing=0.5, **fields)


@pytest.mark.parametrize(
    ("rows", "shift", "doubts", "verdict"),
    [
        (2000, 0, [], "pass"),
        (2000, 0, DOUBT, "inconclusive"),
        (20, 0, [], "inconclusive"),
        (2000, 1, [], "fail"),
        (2000, 1, DOUBT, "fail"),
    ],
)
@pytest.mark.parametrize("budget", [Budget(max_auc=0.55), Budget(max_tpr="12%@5%")])
def test_the_three_verdicts(rows, shift, doubts, verdict, budget):
    found = findings(normal(rows, shift), budget.fprs)
    assert judge(found, doubts, budget)[0] == verdict
    assert judge(found, doubts, Budget()) == (None, [])


@pytest.mark.parametrize(
    ("found", "verdict", "reason"),
    [
        ([finding(0.5, 0.6)], "pass", "The worst-case AUC is at most 0.600"),
        ([finding(0.5, 0.601)], "inconclusive", "between 0.500 and 0.601"),
        ([finding(0.6, 0.7)], "inconclusive", "on both sides"),
        ([finding(0.601, 0.7)], "fail", "at least 0.601"),
        ([finding(0.65, 0.7, shift_reach=0.65)], "inconclusive", "shift between the real tables could explain"),
        ([finding(0.65, 0.7, shift_reach=0.64)], "fail", "at least 0.650"),
        ([finding(0.5, 0.55), finding(0.65, 0.7, opposite=True)], "fail", "AUC of the attacks' opposites"),
        ([finding(0.5, 0.55), finding(0.51, 0.7, subgroup="target 2")], "inconclusive", "AUC for target 2"),
        ([finding(0.5, 0.55), finding(0.5, 0.55, opposite=True), finding(0.51, 0.55, subgroup="x")], "pass", "0.550"),
        ([finding(0.5, 0.55, risk="inference")], "inconclusive", "was not measured"),
    ],
)
def test_each_finding_is_held_to_its_limit(found, verdict, reason):
    judged, [given] = judge(found, [], Budget(max_auc=0.6))
    assert judged == verdict and reason in given


@pytest.mark.parametrize("seed", range(40))
def test_a_looser_budget_or_one_fewer_never_makes_a_verdict_worse(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([30, 300, 3000]))
    scores = normal(rows, rng.normal(0, 0.4), attacks=3, seed=seed)
    scores[0, : int(rng.choice([0, 0.05]) * rows)] += rng.choice([-9, 9])
    shift = success(normal(rows, 0.3, seed=seed)) if seed % 4 == 0 else None
    found = findings(scores, shift=shift) + findings(-scores, shift=shift, opposite=True)

    def badness(auc, tpr):
        return ORDER.index(judge(found, [], Budget(max_auc=auc, max_tpr=tpr and (tpr, 0.01)))[0])

    aucs, tprs = np.sort(rng.uniform(0.5, 0.75, 4)), np.sort(rng.uniform(0.01, 0.2, 4))
    grid = np.array([[badness(auc, tpr) for tpr in tprs] + [badness(auc, None)] for auc in aucs])
    grid = np.vstack([grid, [badness(None, tpr) for tpr in tprs] + [0]])
    assert (np.diff(grid, axis=0) <= 0).all() and (np.diff(grid, axis=1) <= 0).all()


def test_a_shift_reaches_as_far_as_its_own_figure_on_each_measure():
    def figures(auc, tpr):
        return Success(auc=auc, auc_ci=(auc - 0.02, auc + 0.02), tpr_at_fpr={"0.01": tpr}, tpr_ci={"0.01": (0, tpr)})

    auc, tpr = membership_findings(figures(0.7, 0.2), 9, 9, "row", figures(0.6, 0.005))
    assert (auc.shift_reach, tpr.shift_reach) == pytest.approx((0.62 + 0.2 * 0.1, 0.005))
    assert (auc.guessing, tpr.guessing, auc.significant, tpr.significant) == (0.5, 0.01, True, False)


@pytest.mark.parametrize(("rows", "shift", "doubted"), [(500, -1, True), (30, 0, False), (50_000, -0.06, False)])
def test_an_attack_that_is_reliably_wrong_is_a_doubt_unless_it_gains_next_to_nothing(rows, shift, doubted):
    opposites = measure_opposites(people(normal(rows, shift)), fpr_levels())
    assert bool(reversed_attack_doubts(opposites)) == doubted


@pytest.mark.parametrize(
    "budget", [{"max_auc": 0.4}, {"max_auc": 60}, {"max_tpr": "0.05"}, {"max_tpr": "0.01@0.1"}, {"max_tpr": "1@0"}]
)
def test_impossible_budgets_are_refused(budget):
    with pytest.raises(InputError, match=next(iter(budget))):
        Budget.parse(budget)
