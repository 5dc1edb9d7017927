from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from raytab import InputError
from raytab.attacks.model_free.subsets.matching import Subset
from raytab.attacks.model_free.subsets.views import Stack, View
from raytab.risks.inference.lookups import commonest_match, nearest_ranks, nearest_rows
from raytab.risks.inference.reconstruction import reconstruct, solve
from raytab.risks.inference.risk import Inference
from raytab.risks.inference.trees import boosted_trees
from raytab.tables import Table
from raytab.workflows.settings import AuditJob
from tests.risks.cases import FRESH, TRAIN, case_of, evidence_of, risks_of, shuffled
from tests.samples import patients


def diagnosed(rows, seed):
    rng = np.random.default_rng(seed + 100)
    ward = rng.choice(["north", "south", "burns"], rows, p=[0.48, 0.48, 0.04])
    return patients(rows, seed).assign(ward=ward, diagnosis=rng.choice(list("abcdefghijkl"), rows))


def inference(*tables, **settings):
    return risks_of(*tables, risks="inference", **settings)["inference"]


def test_every_attacker_does_better_on_the_members_of_a_copy_and_not_of_fresh_rows():
    train, holdout, reference, fresh = (diagnosed(300, seed) for seed in range(4))
    for release, lowest, highest in ((train, 0.3, 1), (fresh, -0.1, 0.1)):
        evidence, is_member = evidence_of(release, train, holdout, reference)
        attempts = Inference(secret="diagnosis").attempts(evidence)
        gains = {own.attacker: own.success[is_member].mean() - own.success[~is_member].mean() for own in attempts}
        assert " ".join(gains) == "nearest_rows nearest_ranks boosted_trees reconstruction equal_rows subsets"
        assert all(lowest < gain <= highest for gain in gains.values()), gains


def test_a_true_correlation_is_no_leak():
    tables = (patients(400, seed).eval("old = age > 50") for seed in range(10, 14))
    found = inference(*tables, secret="old")
    assert found.non_member_rate > 0.7 and found.columns == ()
    assert found.least_miss_rate == 0.01


def test_a_release_that_repeats_only_the_known_columns_does_not_give_the_secret_away():
    train, *others = (diagnosed(400, seed) for seed in range(3))
    found = inference(shuffled(train, "diagnosis"), train, *others)
    assert "diagnosis" not in found.columns and "weight" in found.columns


def test_the_secret_of_2_percent_of_people_is_caught_and_named():
    train, holdout, reference, fresh = (diagnosed(1000, seed) for seed in range(4))
    found = inference(pd.concat([train[:20], fresh[20:]]), train, holdout, reference, secret="diagnosis")
    assert found.columns == ("diagnosis",) and found.risk < 0.1 and found.confident.risk_ci[0] > 0.4
    assert len(set(found.rows) & set(range(1, 21))) >= 15 and len(found.rows) < 30


def test_the_secret_of_a_rare_subgroup_is_caught_and_named():
    train, *others = (diagnosed(700, seed) for seed in range(3))
    release = shuffled(train, "diagnosis").mask(train["ward"] == "burns", train, axis=0)
    found = inference(release, train, *others, secret="diagnosis")
    assert found.columns == ("diagnosis",) and found.subgroup.among == "people with a rare label of 'ward'"
    assert found.risk < 0.1 and found.subgroup.risk == 1


def test_two_columns_that_are_kept_together_are_found_by_the_subset_search():
    found = inference(FRESH.assign(weight=TRAIN["weight"], admitted=TRAIN["admitted"]))
    assert set(found.columns) == {"weight", "admitted"} and found.risk > 0.8 and "subsets" in found.attacker


def test_only_the_known_columns_are_used():
    release = FRESH.assign(weight=TRAIN["weight"], admitted=TRAIN["admitted"])
    assert inference(release, secret="weight", known="age,ward").columns == ()
    found = inference(release, known=["ADMITTED"])
    assert found.columns == ("weight",) and found.known == ("admitted",) and len(found.by_columns) == 5


def test_a_number_is_right_within_the_tolerance():
    release = TRAIN.assign(weight=TRAIN["weight"] + np.random.default_rng(0).uniform(0.3, 0.6, 400))
    assert inference(release, secret="weight").risk > 0.95
    assert inference(release, secret="weight", risk_settings={"inference": {"tolerance": 0.001}}).risk < 0.1


@pytest.mark.parametrize("attacker", [nearest_rows, nearest_ranks, boosted_trees, reconstruct])
def test_no_guess_depends_on_the_persons_own_secret(attacker):
    evidence, _ = evidence_of(TRAIN)
    questions = {secret: [j for j in range(6) if j != secret] for secret in range(6)}
    values = evidence.candidates.values.copy()
    values[:, 3] = np.random.default_rng(0).permutation(values[:, 3])
    target = replace(evidence.target, candidates=Table(evidence.candidates.schema, values))
    before, after = (
        attacker(own, questions)[3] for own in (evidence, replace(evidence, target=target).against(evidence.synthetic))
    )
    assert np.array_equal(before.values, after.values) and before.confidence == pytest.approx(after.confidence)


def test_the_commonest_match_is_that_of_a_plain_count():
    evidence, _ = evidence_of(FRESH[:150])
    stack = Stack(evidence.candidates, evidence.reference, evidence.synthetic)
    ages, wards = evidence.synthetic.values[:, [0, 3]].T
    guesses = commonest_match(Subset.of(stack, View("exact", (0,))), wards, np.full(800, -1.0))
    for age, guess, confidence in zip(
        evidence.candidates.values[:, 0], guesses.values, guesses.confidence, strict=True
    ):
        votes = np.bincount(wards[ages == age].astype(int))
        assert votes[int(guess)] == votes.max() if len(votes) else (guess, confidence) == (-1, -np.inf)


def test_reconstruction_recovers_secrets_from_exact_counts():
    rng = np.random.default_rng(0)
    cells = sparse.csr_array((rng.random((60, 600)) < 0.05).astype(np.float32))
    secrets = (rng.random((60, 2)) < 0.4).astype(np.float32)
    assert np.array_equal(solve(cells, cells, secrets, np.ones((600, 2), dtype=bool)).round(), secrets)


@pytest.fixture(scope="module")
def small_case():
    tables = (patients(12, n).assign(site="A", id=range(12 * n, 12 * n + 12), note=1.5) for n in range(4))
    return case_of(*tables, data={"types": {"id": "id"}, "ignore": ["note"]})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"secret": "wieght"}, "secret: unknown column 'wieght'. Did you mean 'weight'"),
        ({"known": "age, height"}, "known: unknown column 'height'"),
        ({"secret": "site"}, "'site' is constant"),
        ({"secret": "age", "known": ["ward", "age"]}, "'age' is also among the known"),
        ({"secret": "id"}, "'id' was left out as IDs"),
        ({"secret": "note"}, "'note'.* ignored"),
        ({"known": "site"}, "'site' has the same value for everyone"),
        ({"known": list(TRAIN)}, "none is left"),
        ({"secret": "age", "risks": "linkability"}, "secret is for the risk inference"),
        ({"link": ["age,ward", "ward"]}, "'ward' is in both sets"),
        ({"link": ["site"]}, "'site' has the same value for everyone"),
        ({"link": [["age"], []]}, "no column"),
        ({"risks": ["inferrence"]}, "Did you mean 'inference'"),
        ({"risks": [], "budget": {"max_risk": 0.1}}, "`risks` is empty"),
        ({"risks": ["raytab:Attack"]}, "not a subclass of raytab.Risk"),
        ({"risk_settings": {"linkability": {"lineup": 1}}}, "risk_settings.linkability.lineup"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name_before_any_training(small_case, settings, message):
    with pytest.raises(InputError, match=message):
        _ = replace(small_case, job=AuditJob.parse(settings)).plan
