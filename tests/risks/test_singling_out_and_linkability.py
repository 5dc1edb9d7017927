import numpy as np
import pandas as pd
import pytest

from raytab.attacks.model_free.subsets.matching import Subset
from raytab.attacks.model_free.subsets.views import Stack, View
from raytab.risks.singling_out import SinglingOut, equal_on
from tests.risks.cases import FRESH, TRAIN, evidence_of, risks_of, shuffled
from tests.samples import patients


def risk(name, *tables, **settings):
    return risks_of(*tables, risks=name, **settings)[name]


def test_rivals_are_the_other_people_who_meet_a_condition():
    evidence, _ = evidence_of(FRESH[:60])
    people = np.arange(800) // 4
    stack = Stack(evidence.candidates, evidence.reference, evidence.synthetic)
    ages = evidence.candidates.values[:, 0]
    expected = [len(set(people[ages == age])) - 1 if age in evidence.synthetic.values[:, 0] else np.inf for age in ages]
    assert equal_on(Subset.of(stack, View("exact", (0,))), people).rivals.tolist() == expected


@pytest.mark.parametrize("holdout_rows", [100, 2000])
def test_people_are_singled_out_in_a_table_of_the_training_size_whatever_the_holdouts(holdout_rows):
    def coded(rows, seed):
        return pd.DataFrame({"code": np.random.default_rng(seed).integers(0, 600, rows), "constant": 1})

    train = coded(400, 0)
    evidence, is_member = evidence_of(train, train, coded(holdout_rows, 1), coded(50, 2))
    [equal] = [attempt for attempt in SinglingOut().attempts(evidence) if attempt.attacker == "equal_row"]
    assert equal.success[is_member].mean() == pytest.approx(1 - train.duplicated(keep=False).mean(), abs=0.06)


def test_one_real_column_singles_out_but_links_nothing():
    risks = risks_of(FRESH.assign(weight=TRAIN["weight"]), risks=["singling_out", "linkability"])
    assert risks["singling_out"].risk > 0.8 and risks["singling_out"].by_columns[0].columns == ("weight",)
    assert risks["linkability"].columns == ()


def test_ranges_single_out_rows_that_have_noise_in_every_number():
    rng = np.random.default_rng(0)
    train, holdout, reference = (pd.DataFrame(rng.normal(size=(300, 8))).add_prefix("x") for _ in range(3))
    found = risk("singling_out", train + rng.normal(0, 0.1, train.shape), train, holdout, reference)
    assert found.risk > 0.85 and "ranges" in found.attacker


def test_a_condition_that_several_people_meet_singles_nobody_out():
    train, holdout, reference = (pd.concat([patients(40, seed)] * 10) for seed in range(3))
    assert risk("singling_out", train, train, holdout, reference).risk < 0.05


def test_two_sets_of_columns_are_linked_only_if_the_release_keeps_them_together():
    link = [["age", "weight"], ["dose", "admitted"]]
    together = risk("linkability", shuffled(TRAIN, "ward", "smoker"), link=link)
    assert together.risk > 0.9 and {together.known, together.by_columns[0].columns} == set(map(tuple, link))
    assert risk("linkability", shuffled(TRAIN, "age", "weight"), link=link).columns == ()


def test_the_search_finds_two_columns_that_are_kept_together():
    found = risk("linkability", FRESH.assign(weight=TRAIN["weight"], admitted=TRAIN["admitted"]))
    assert found.risk > 0.7 and {*found.known, *found.by_columns[0].columns} == {"weight", "admitted"}


def test_a_record_that_many_share_is_picked_no_more_often_than_by_luck():
    found = risk("linkability", TRAIN, link=[["weight", "admitted"], ["smoker"]])
    [to_smoker] = [own for own in found.by_columns if own.columns == ("smoker",)]
    assert 0.005 < to_smoker.member_rate < 0.05
