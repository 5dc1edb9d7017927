import math

import numpy as np
import pytest
from scipy.special import expit

from raytab.metrics.leakage.claims import CanaryResult, measure_kind
from raytab.metrics.leakage.epsilon import Guesses, Trials, thresholds


@pytest.mark.parametrize(
    ("canaries", "made", "correct", "delta", "epsilon"),
    [(100, 100, 75, 0, 0.702), (1000, 100, 75, 1e-4, 0.673), (1000, 100, 100, 1e-5, 3.465)],
)
def test_the_bound_has_the_published_values(canaries, made, correct, delta, epsilon):
    assert Guesses(canaries, made, correct).bound(delta) == pytest.approx(epsilon, abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_the_p_value_matches_a_plain_sum(seed):
    rng = np.random.default_rng(seed)
    made = int(rng.integers(1, 60))
    correct = int(rng.integers(made // 2, made + 1)) if seed else 0
    epsilon, delta = rng.random(), 10 ** -rng.uniform(3, 6)
    q = expit(epsilon)
    chances = [math.comb(made, k) * q**k * (1 - q) ** (made - k) for k in range(made + 1)]
    slope = max((sum(chances[correct - i : correct]) / i for i in range(1, correct + 1)), default=0)
    expected = min(sum(chances[correct:]) + 2 * 80 * delta * slope, 1)
    assert Guesses(80, made, correct).p_value(epsilon, delta) == pytest.approx(expected)


@pytest.mark.parametrize("canaries", [8, 9, 47, 1000])
def test_no_canary_is_guessed_twice(canaries):
    assert thresholds(canaries) and all(8 <= inside + outside <= canaries for inside, outside in thresholds(canaries))


def responses(included, epsilon, rng):
    """Randomised response: each coin is reported truly with a chance of e^ε ÷ (1 + e^ε)."""
    return (included ^ (rng.random(len(included)) > expit(epsilon))).astype(float)


@pytest.mark.parametrize(
    ("epsilon", "delta"), [(0.5, 0), (1, 0), pytest.param(1, 1e-5, marks=pytest.mark.slow), (3, 0)]
)
def test_randomised_response_is_bounded_from_below_and_by_more_than_half(epsilon, delta):
    rng = np.random.default_rng(0)
    bounds = []
    for _ in range(200):
        included = rng.random(1000) < 0.5
        bounds.append(Trials.of({"response": responses(included, epsilon, rng)}, included, 1).bound(delta)[0])
    assert np.mean(np.array(bounds) > epsilon) <= 0.05 and np.median(bounds) > epsilon / 2


@pytest.mark.parametrize(("attacks", "kinds", "canaries"), [(20, 1, 64), (1, 20, 64), (1, 1, 4000)])
def test_the_correction_covers_every_attack_kind_and_threshold(attacks, kinds, canaries):
    """Scores that know nothing would often refute ε = 0, were the luckiest trial taken at its word."""
    rng = np.random.default_rng(1)
    corrected = uncorrected = 0
    for _ in range(100):
        trials = []
        for _ in range(kinds):
            scores = {str(attack): rng.random(canaries) for attack in range(attacks)}
            trials.append(Trials.of(scores, rng.random(canaries) < 0.5, kinds))
        corrected += any(each.bound(0)[0] > 0 or each.p_value(0, 0) < 0.05 for each in trials)
        uncorrected += any(guesses.p_value(0, 0) < 0.05 for each in trials for guesses in each.tried)
    assert corrected <= 5 < 20 < uncorrected


def test_scores_in_two_groups_are_cut_between_them():
    included = np.arange(40) < 13
    scores = included + np.random.default_rng(0).normal(0, 0.1, 40)
    scores[-1] = -np.inf  # as for a model that failed
    assert Trials.of({"clear": scores}, included, 1).bound(0)[1] == Guesses(40, 40, 40, "clear")


def test_a_leak_of_a_few_included_canaries_is_enough():
    rng = np.random.default_rng(0)
    included = rng.random(1000) < 0.5
    found = measure_kind({"seen": 1.0 * (included & (rng.random(1000) < 0.15))}, included, 3, 1, 0)
    assert found.refutes and found.correct == found.guesses < 100 and 1.5 < found.epsilon_lower_bound < found.reach


def test_the_claim_is_refuted_exactly_below_the_bound_and_is_untested_beyond_reach():
    rng = np.random.default_rng(0)
    included = rng.random(400) < 0.5
    scores = {"response": responses(included, 2, rng)}

    def judged(claimed):
        kinds = {"rare_combination": measure_kind(scores, included, 1, claimed, 1e-6)}
        return CanaryResult.of(kinds, {}, claimed, 1e-6)

    unclaimed = judged(None)
    bound, reach = unclaimed.epsilon_lower_bound, unclaimed.reach
    results = [unclaimed, *map(judged, [bound - 0.01, bound + 0.01, reach - 0.01, reach + 0.01])]
    assert [result.outcome for result in results] == [None, "refuted", "not_refuted", "not_refuted", "untested"]
    assert "Raise canaries.count" in results[-1].gaps[0] and not results[-2].gaps
    assert not [result for result in results if "confirm" in result.sentence]
