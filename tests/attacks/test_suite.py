import numpy as np
import pytest

from raytab.attacks import Attack, Evidence, Release
from raytab.attacks.evidence import UNKNOWN
from raytab.attacks.folds import assign_folds, score_from_earlier_folds
from raytab.attacks.registry import make_attack
from raytab.attacks.suite import Challenge, run_attacks
from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.metrics.leakage.roc import Roc
from tests.samples import patients, table_of

TABLE = table_of(patients(1000))


class RepeatsWhatItIsTold(Attack):
    """Scores a row by the known labels of the rows of its own person."""

    needs = ("known_members",)

    def score(self, evidence):
        known = evidence.known_members.reshape(-1, 2)
        return np.repeat(np.where(known == UNKNOWN, 0, 2 * known - 1).sum(axis=1), 2)


class Broken(Attack):
    returns: str = "nothing"

    def score(self, evidence):
        return {"short": np.zeros(3), "nan": np.full(1000, np.nan)}[self.returns]


def run(attacks, tmp_path):
    people = np.arange(1000) // 2
    evidence = Evidence(Release("release", TABLE, TABLE, None), 0, {"known_members": None})
    return run_attacks(attacks, [Challenge(evidence, people % 2 == 0, people)], LocalLab(Store.at(tmp_path)), print)


def test_no_row_is_scored_knowing_its_own_persons_label(tmp_path):
    scores, failed = run({"parrot": RepeatsWhatItIsTold()}, tmp_path)
    assert not failed
    assert Roc.of(scores["parrot"].variants[0], np.arange(1000) // 2 % 2 == 0).auc == 0.5
    assert Roc.of(scores["parrot"].fully_trained, np.arange(1000) // 2 % 2 == 0).auc == 0.5


def test_no_two_folds_learn_from_each_other():
    folds, is_member, seen = np.arange(80) % 8, np.arange(80) % 3 == 0, []

    def score(known):
        seen.append(set(folds[known != UNKNOWN]))
        return np.zeros(80)

    score_from_earlier_folds(score, folds, is_member)
    assert seen == [set(range(fold)) for fold in range(8)]


class LearnsSlowly(Attack):
    """Knows who is a member once it has been told about most candidates."""

    needs = ("known_members",)

    def score(self, evidence):
        return (np.arange(1000) // 2 % 2 == 0) * (np.mean(evidence.known_members != UNKNOWN) > 0.4)


def test_the_fully_trained_scores_are_those_of_an_attacker_who_knows_the_most(tmp_path):
    scored, is_member = run({"slow": LearnsSlowly()}, tmp_path)[0]["slow"], np.arange(1000) // 2 % 2 == 0
    assert Roc.of(scored.variants[0], is_member).auc < 0.9
    assert Roc.of(scored.fully_trained, is_member).auc == 1


@pytest.mark.parametrize(("returns", "why"), [("nothing", "KeyError"), ("short", "one finite"), ("nan", "one finite")])
def test_a_broken_attack_is_listed_and_the_rest_go_on(tmp_path, returns, why):
    scores, failed = run({"broken": Broken(returns=returns), "dcr": make_attack("dcr", {})}, tmp_path)
    assert list(scores) == ["dcr"] and why in failed["broken"]


def test_folds_follow_the_smaller_side_and_share_one_scale():
    is_member = np.arange(2300) < 300
    folds = assign_folds(np.arange(2300), is_member, 0)
    scores = score_from_earlier_folds(lambda known: 1000.0 * folds + np.arange(2300) % 7, folds, is_member)
    assert [scores[folds == fold].mean() for fold in np.unique(folds)] == pytest.approx([0.5] * 3)
