"""Seeded properties of a whole audit."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from tests.samples import patients
from tests.workflows.audit.audits import audit, near

ATTACKS = {"attacks": ["dcr", "subsets", "linkage"]}


@pytest.mark.parametrize(("seed", "copied", "verdict"), [(0, 0, "pass"), (1, 30, "inconclusive"), (2, 350, "fail")])
def test_the_order_of_rows_and_columns_changes_no_conclusion(seed, copied, verdict):
    train, holdout, reference, fresh = (patients(500, 4 * seed + offset) for offset in range(4))
    tables = [train, holdout, pd.concat([fresh[copied:], near(train[:copied])]), reference]
    rng = np.random.default_rng(seed)
    shuffled = [table.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng) for table in tables]
    by_age = [table.sort_values("age") for table in tables]
    results = [
        audit(*each[:3], reference=each[3], max_auc=0.62, settings=ATTACKS) for each in (tables, shuffled, by_age)
    ]
    assert {result.verdict for result in results} == {verdict}
    assert len({tuple(doubt.code for doubt in result.doubts) for result in results}) == 1
    assert np.ptp([result.worst_case.auc for result in results]) < 0.04


@pytest.mark.parametrize("seed", range(2))
def test_more_copied_rows_never_lower_the_measured_leak(seed):
    train, holdout, reference, fresh = (patients(300, 4 * seed + offset) for offset in range(4))
    releases = (pd.concat([fresh[copied:], train[:copied]]) for copied in (3, 15, 60, 150, 300))
    worst = [audit(train, holdout, rows, reference=reference, settings=ATTACKS).worst_case for rows in releases]
    for figures in ([case.auc for case in worst], [case.tpr_at_fpr["0.01"] for case in worst]):
        assert np.diff(figures).min() > -0.02 and figures[-1] == 1


@pytest.mark.slow
def test_grouped_false_alarms_are_no_more_common_than_chance():
    def people(rng, first):
        """Sixty people of 1 to 30 rows. A person's rows resemble each other, and frequent people are older."""
        counts = rng.integers(1, 31, 60)
        who = np.repeat(np.arange(60), counts)
        values = rng.normal(size=(60, 3))[who] + 0.2 * rng.normal(size=(len(who), 3)) + counts[who, None] / 15
        return pd.DataFrame(values, columns=["a", "b", "c"]).assign(who=first + who)

    p_values = []
    for seed in range(40):
        train, holdout, reference, fresh = (people(np.random.default_rng([seed, i]), 100 * i) for i in range(4))
        settings = {"data.group": "who", "max_rows": 500, "attacks": ["dcr", "dcr_diff"]}
        options = {"reference": reference, "seed": seed, "max_auc": 0.51, "settings": settings}
        p_values.append(audit(train, holdout, fresh.drop(columns="who"), **options).worst_case.p_value)
    assert np.sum(np.array(p_values) < 0.05) <= binom.isf(0.01, 40, 0.05)
    assert 0.35 < np.mean(p_values) < 0.65
