"""Guessing the canaries' coins from the releases, and holding a run's verdict to what that shows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from raytab.engine.lab import BaseLab
from raytab.metrics.leakage.claims import CanaryKind, CanaryResult, KindResult, measure_kind
from raytab.support.errors import RunError, describe
from raytab.support.seeds import derive_seed
from raytab.tables import Table
from raytab.workflows.canaries.kinds import CanarySet
from raytab.workflows.canaries.plan import CanaryModel, CanaryPlan
from raytab.workflows.result import Result

Scores = dict[str, np.ndarray]  # of each canary, by attack


def measure_canaries(plan: CanaryPlan, lab: BaseLab) -> CanaryResult:
    """Attack the plan's samples, which `lab` must have built, and return what the canaries show."""
    settings = plan.settings
    kinds: dict[CanaryKind, KindResult] = {}
    for kind, models in plan.models.items():
        lab.progress("Canaries", len(kinds), len(plan.models))
        scores, failure = _attack(models, lab)
        included = np.concatenate([model.included for model in models])
        found = measure_kind(scores, included, len(plan.models), settings.claimed_epsilon, settings.delta)
        kinds[kind] = found.model_copy(update={"failure": failure})
    lab.progress("Canaries", len(kinds), len(plan.models))
    return CanaryResult.of(kinds, plan.not_tried, settings.claimed_epsilon, settings.delta)


def _attack(models: Sequence[CanaryModel], lab: BaseLab) -> tuple[Scores, str | None]:
    """Return each attack's scores, joined over the models, and the first failure if there was one.

    A canary whose model or attack failed gets the lowest score. It is not dropped, since a failure can depend on the
    coins, and the thresholds and the correction must not.
    """
    failures = []
    calls = {}
    for model in models:
        try:
            seed = derive_seed(model.sample.seed, "attacks")
            calls[model.sample] = partial(_score, model.canaries, lab.rows(model.sample), seed)
        except RunError as error:
            failures.append(str(error))
    scored: dict[object, Scores] = {}
    for sample, (scores, failed) in zip(calls, lab.gather(list(calls.values())), strict=True):
        scored[sample] = scores
        failures += failed
    joined = {}
    for attack in models[0].canaries.attacks:
        parts = [scored.get(model.sample, {}).get(attack, np.full(len(model.canaries), -np.inf)) for model in models]
        joined[attack] = np.concatenate(parts)
    return joined, next(iter(failures), None)


def _score(canaries: CanarySet, synthetic: Table, seed: int) -> tuple[Scores, list[str]]:
    """Return the scores of the attacks that work, and why the others did not. No attack is given the coins."""
    scores = {}
    failures = []
    for attack in canaries.attacks:
        try:
            scores[attack] = canaries.score(attack, synthetic, seed)
        except Exception as error:  # the other attacks may still refute the claim
            failures.append(f"the attack {attack} failed: {describe(error)}")
    return scores, failures


def with_canaries(result: Result, plan: CanaryPlan | None, lab: BaseLab) -> Result:
    """Return `result` with what the canaries show, if there are any.

    A refuted claim fails the run, and an untested one stops a pass. A claim that stands earns no pass.
    """
    if plan is None:
        return result
    found = measure_canaries(plan, lab)
    changes = {"canaries": found, "warnings": (*result.warnings, *found.gaps)}
    if found.outcome == "refuted":
        earlier = result.reasons if result.verdict == "fail" else ()
        changes |= {"verdict": "fail", "reasons": (found.sentence, *earlier), "outlook": None}
    elif found.outcome == "untested" and result.verdict != "fail":
        earlier = result.reasons if result.verdict == "inconclusive" else ()
        changes |= {"verdict": "inconclusive", "reasons": (found.sentence, *earlier)}
    return result.model_copy(update=changes)
