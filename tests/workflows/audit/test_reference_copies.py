import pandas as pd
import pytest

from tests.risks.cases import case_of
from tests.samples import patients
from tests.workflows.audit.audits import FRESH, REFERENCE, audit


def doubted(*tables):
    return "reference_copies" in [doubt.code for doubt in case_of(*tables).doubts]


def test_a_release_of_reference_rows_does_not_pass():
    result = audit(synthetic=REFERENCE.sample(390, random_state=1), max_auc=0.65, settings={"attacks": ["dcr"]})
    assert result.verdict == "inconclusive" and [doubt.code for doubt in result.doubts] == ["reference_copies"]


def test_a_few_reference_rows_are_found_and_so_are_those_with_one_column_changed():
    assert doubted(pd.concat([FRESH, REFERENCE.head(8)]))
    assert doubted(REFERENCE.assign(weight=FRESH["weight"]))


@pytest.mark.parametrize("columns", [["ward", "smoker"], ["age", "ward", "smoker"]])
def test_rows_that_coincide_by_chance_raise_no_doubt(columns):
    fresh, train, holdout, reference = (patients(n, seed)[columns] for seed, n in enumerate([400, 200, 100, 800]))
    assert not doubted(fresh, train, holdout, reference)
