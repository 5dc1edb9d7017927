"""Running many attacks against many targets. This is the only code that holds both evidence and labels."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.stats import rankdata

from raytab.attacks.base import Attack
from raytab.attacks.evidence import UNKNOWN, Evidence, Memo
from raytab.attacks.lab import Lab
from raytab.generators.specs import Spec
from raytab.support.errors import RunError, describe
from raytab.support.seeds import derive_rng

_FOLDS = 8
_FEWEST_IN_FOLD = 200
_log = logging.getLogger(__name__)
Outcome = np.ndarray | str  # scores, or why there are none


@dataclass(frozen=True)
class Challenge:
    """One target's evidence, and the answers that no attack sees."""

    evidence: Evidence
    is_member: np.ndarray
    people: np.ndarray


def plan_attacks(attacks: Mapping[str, Attack], challenges: Sequence[Challenge]) -> list[Spec]:
    return [
        spec
        for attack in attacks.values()
        for challenge in challenges
        for spec in attack.plan(challenge.evidence.only(attack.needs))
    ]


def run_attacks(
    attacks: Mapping[str, Attack], challenges: Sequence[Challenge], lab: Lab, report: Callable[[int], None]
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Scores pooled over the challenges, and the reason for each attack that failed."""
    families: dict[str, dict[str, Attack]] = defaultdict(dict)
    for name, attack in attacks.items():
        families[attack.family or name][name] = attack
    outcomes: dict[str, list[Outcome]] = {}

    def run(family: dict[str, Attack]) -> None:
        by_challenge = _run_family(family, challenges, lab)
        outcomes.update({name: [outcome[name] for outcome in by_challenge] for name in family})
        report(len(outcomes))

    # The longest first, so that the short ones fill the gaps.
    ordered = sorted(families.values(), key=lambda family: not any(map(_uses_lab, family.values())))
    if lab.parallelism == 1:  # in this thread, where Ctrl-C can reach it
        list(map(run, ordered))
    else:
        threads = ThreadPoolExecutor(lab.parallelism)
        try:
            list(threads.map(run, ordered))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
    failed = {name: why for name in attacks for why in outcomes[name] if isinstance(why, str)}
    return {name: np.concatenate(outcomes[name]) for name in attacks if name not in failed}, failed


def _uses_lab(attack: Attack) -> bool:
    return "shadows" in attack.needs or "weights" in attack.needs


def _run_family(family: dict[str, Attack], challenges: Sequence[Challenge], lab: Lab) -> list[dict[str, Outcome]]:
    if any(map(_uses_lab, family.values())):  # these stay here, and send their heavy parts out themselves
        return [_attempt(family, replace(c, evidence=c.evidence.adding(lab=lab))) for c in challenges]
    needs = {need for attack in family.values() for need in attack.needs}
    try:
        portable = [replace(c, evidence=_self_contained(c.evidence.only(needs), lab)) for c in challenges]
        return lab.gather([partial(_attempt, family, challenge) for challenge in portable])
    except RunError as error:
        return [dict.fromkeys(family, str(error)) for _ in challenges]


def _self_contained(evidence: Evidence, lab: Lab) -> Evidence:
    synthetic = evidence.target.synthetic
    return replace(evidence, target=replace(evidence.target, synthetic=synthetic and lab.rows(synthetic)))


def _attempt(family: dict[str, Attack], challenge: Challenge) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    shared = replace(challenge.evidence, once_for_target=Memo())  # freed when the family is done
    for name, attack in family.items():
        evidence = shared.only(attack.needs)
        try:
            if _uses_lab(attack):
                evidence.lab.require(attack.plan(evidence))
            if "known_members" in attack.needs:
                outcomes[name] = _score_in_folds(attack, evidence, challenge)
            else:
                outcomes[name] = checked_score(attack, evidence)
        except Exception as error:  # one attack's failure is reported, and must not lose the others
            _log.debug("the attack %s failed", name, exc_info=True)
            outcomes[name] = describe(error)
    return outcomes


def checked_score(attack: Attack, evidence: Evidence) -> np.ndarray:
    scores = np.array(attack.score(evidence), dtype=float)
    if scores.shape != (len(evidence.candidates),) or not np.isfinite(scores).all():
        raise RunError("it did not return one finite score for each candidate")
    return scores


def _score_in_folds(attack: Attack, evidence: Evidence, challenge: Challenge) -> np.ndarray:
    """Score each fold of people knowing the labels of earlier folds only.

    In ordinary cross-fitting, every pair of folds learns from each other. That doubles the variance of the
    AUC when nothing leaks, and the p-values would be wrong.
    """
    folds = _folds(challenge)
    scores = np.empty(len(folds))
    for fold in np.unique(folds):
        known = np.where(folds < fold, challenge.is_member, UNKNOWN)
        own = checked_score(attack, evidence.adding(known_members=known))[folds == fold]
        scores[folds == fold] = (rankdata(own) - 0.5) / len(own)  # each fold's model has its own scale
    return scores


def _folds(challenge: Challenge) -> np.ndarray:
    sides = [challenge.is_member, ~challenge.is_member]
    people = [np.unique(challenge.people[side], return_inverse=True) for side in sides]
    count = np.clip(2 * min(len(distinct) for distinct, _ in people) // _FEWEST_IN_FOLD, 1, _FOLDS)
    rng, folds = derive_rng(challenge.evidence.seed, "folds"), np.empty(len(challenge.people), dtype=int)
    for side, (distinct, person) in zip(sides, people, strict=True):
        folds[side] = rng.permutation(len(distinct))[person] % count
    return folds
