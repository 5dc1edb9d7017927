"""Advice on sizes, against simulated scores."""

import numpy as np
import pytest

from raytab.metrics.leakage.accusations import in_population
from raytab.metrics.leakage.findings import membership_findings
from raytab.metrics.leakage.people import PersonScores
from raytab.metrics.leakage.success import fpr_levels, highest, measure_attacks
from raytab.metrics.leakage.worst_case import measure_worst_case
from raytab.metrics.outlook import more_holdout, tightest_budget
from raytab.metrics.risks.rates import LEAST_MISS_RATE, Counts
from raytab.metrics.sample_size import fewest, harmless_bounds
from raytab.metrics.verdict import RISK, Budget, judge

ATTACKS = 4


def scores_of(members, non_members, rng, signal=0.0):
    is_member = np.arange(members + non_members) < members
    scores = rng.normal(size=(ATTACKS, len(is_member)))
    scores[0] += signal * is_member
    return PersonScores.pool({"attack": scores}, np.arange(len(is_member)), is_member)


def findings_of(members, non_members, budget, rng, signal=0.0):
    levels = {f"{fpr:g}": fpr for fpr in budget.fprs}
    worst = highest(measure_attacks(scores_of(members, non_members, rng, signal), levels).values())
    return membership_findings(worst, members, non_members, "row", None)


def pass_rate(members, non_members, budget, signal=0.0, trials=150):
    rng = np.random.default_rng(0)
    each = (findings_of(members, non_members, budget, rng, signal) for _ in range(trials))
    return np.mean([judge(findings, [], budget)[0] == "pass" for findings in each])


@pytest.mark.parametrize(
    "budget",
    [
        Budget(max_auc=0.6),
        *(pytest.param(Budget(max_tpr=tpr), marks=pytest.mark.slow) for tpr in ("0.05@0.01", "0.25@0.1")),
    ],
)
def test_the_advised_holdout_passes_harmless_scores_and_half_of_it_often_does_not(budget):
    def enough(non_members):
        bounds = harmless_bounds(budget, 2000, non_members, ATTACKS)
        return all(bounds[measure] <= limit for measure, limit in budget.limits.items())

    needed = fewest(enough, 8, 100_000)
    assert pass_rate(2000, needed, budget) >= 0.83
    assert pass_rate(2000, needed // 2, budget, trials=40) <= 0.7


@pytest.mark.parametrize("miss_rate", [0.1, 0.25, 0.6, 0.99])
def test_the_bound_on_a_harmless_risk_holds_at_any_rate_of_success(miss_rate):
    rng = np.random.default_rng(0)
    hits = [rng.binomial(size, 1 - miss_rate, (10, 300)) for size in (3000, 1500)]
    highest_bounds = Counts.of(hits[0], 3000, hits[1], 1500).upper_bound(LEAST_MISS_RATE).max(axis=0)
    assert np.mean(highest_bounds <= harmless_bounds(Budget(max_risk=0.1), 3000, 1500, 1)[RISK]) >= 0.85


def test_more_holdout_settles_a_harmless_release_with_the_members_that_exist():
    budget = Budget(max_auc=0.58)
    findings = findings_of(1400, 60, budget, np.random.default_rng(0))
    [outlook] = more_holdout(findings, budget, ATTACKS, 1)
    assert (outlook.members, outlook.leads_to, outlook.assumes) == (1400, "pass", "no leak")
    assert pass_rate(1400, outlook.needed, budget, trials=30) >= 0.83

    tight = Budget(max_auc=0.52)
    [hopeless] = more_holdout(findings, tight, ATTACKS, 1)
    assert hopeless.needed is None and "With 1,400 members" in hopeless.sentence
    assert "members" not in " ".join(judge(findings, [], tight)[1])


def test_a_leak_over_the_budget_is_not_promised_a_pass():
    budget = Budget(max_auc=0.65)
    findings = findings_of(1400, 60, budget, np.random.default_rng(1), signal=0.8)
    [outlook] = more_holdout(findings, budget, ATTACKS, 1)
    assert outlook.leads_to == "fail" and "over the budget" in outlook.sentence


@pytest.mark.parametrize("seed", range(5))
def test_the_tightest_budget_passes_and_no_tighter_one_does(seed):
    budget = Budget(max_auc=0.51, max_tpr=(0.11, 0.1))
    findings = findings_of(300, 200, budget, np.random.default_rng(seed), signal=0.1 * seed)
    tightest = tightest_budget(findings, budget)
    assert judge(findings, [], tightest)[0] == "pass"
    for tighter in ({"max_auc": tightest.max_auc - 0.001}, {"max_tpr": (tightest.max_tpr[0] - 0.001, 0.1)}):
        assert judge(findings, [], tightest.model_copy(update=tighter))[0] == "inconclusive"
    assert tightest_budget(findings, Budget(max_risk=0.1)) is None


def test_accusations_match_a_count_over_a_whole_population():
    rng = np.random.default_rng(0)
    sample = scores_of(500, 900, rng, signal=1.5)
    worst = measure_worst_case(sample, measure_attacks(sample, fpr_levels()), 0)
    figures = in_population(worst, members=2000, size=100_000)
    assert [each.fpr for each in figures.accusations] == [0.01, 0.1]  # 900 non-members cannot resolve 0.1%
    members, others = rng.normal(1.5, 1, 2000), rng.normal(0, 1, 98_000)
    for each in figures.accusations:
        found = (members > np.quantile(others, 1 - each.fpr)).sum()
        assert each.wrongly_accused == round(98_000 * each.fpr)
        assert each.members_found_ci[0] < found < each.members_found_ci[1]
        assert each.precision_ci[0] < found / (found + each.wrongly_accused) < each.precision_ci[1]
        assert each.precision == pytest.approx(each.members_found / (each.members_found + each.wrongly_accused), 0.01)
