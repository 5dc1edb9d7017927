"""Running many attacks against many targets. This is the only code that holds both evidence and labels."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence, Memo
from raytab.attacks.folds import assign_folds, score_from_earlier_folds, score_from_other_folds
from raytab.attacks.lab import Lab
from raytab.generators.specs import Spec
from raytab.metrics.leakage.people import normal_scores
from raytab.support.errors import RunError, describe

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Challenge:
    """One target's evidence, and the answers that no attack sees."""

    evidence: Evidence
    is_member: np.ndarray
    people: np.ndarray


@dataclass(frozen=True)
class Scored:
    """One attack's scores for the candidates."""

    variants: np.ndarray  # variants × candidates; several come from several releases, or from linked tables
    fully_trained: np.ndarray | None = None  # of a known-members attack, for its upper bounds
    by_columns: dict[tuple[str, ...], np.ndarray] = field(default_factory=dict)

    @classmethod
    def concat(cls, parts: Sequence["Scored"]) -> "Scored":
        """Join several targets' scores. Columns that an attack did not use on a target score 0 there."""
        trained = [part.variants[0] if part.fully_trained is None else part.fully_trained for part in parts]
        by_columns = {
            columns: np.concatenate([part.by_columns.get(columns, np.zeros(part.variants.shape[1])) for part in parts])
            for columns in dict.fromkeys(columns for part in parts for columns in part.by_columns)
        }
        learnt = any(part.fully_trained is not None for part in parts)
        return cls(
            np.hstack([part.variants for part in parts]), np.concatenate(trained) if learnt else None, by_columns
        )


Outcome = Scored | str  # scores, or why there are none


def plan_attacks(attacks: Mapping[str, Attack], challenges: Sequence[Challenge]) -> list[Spec]:
    """Return the models and samples that the attacks will use."""
    return [
        spec
        for attack in attacks.values()
        for challenge in challenges
        for spec in attack.plan(challenge.evidence.only(attack.needs))
    ]


def run_attacks(
    attacks: Mapping[str, Attack], challenges: Sequence[Challenge], lab: Lab, report: Callable[[int], None]
) -> tuple[dict[str, Scored], dict[str, str]]:
    """Return each attack's scores, joined over the challenges, and the reason for each attack that failed.

    `report` is called with the number of attacks that have finished.
    """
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
    scored = {name: [outcome for outcome in outcomes[name] if isinstance(outcome, Scored)] for name in attacks}
    return {name: Scored.concat(parts) for name, parts in scored.items() if name not in failed}, failed


def _uses_lab(attack: Attack) -> bool:
    return "shadows" in attack.needs or "weights" in attack.needs


def _run_family(family: dict[str, Attack], challenges: Sequence[Challenge], lab: Lab) -> list[dict[str, Outcome]]:
    if any(map(_uses_lab, family.values())):  # these stay here, and send their heavy parts out themselves
        return [_attempt(family, replace(c, evidence=c.evidence.adding(lab=lab))) for c in challenges]
    needs = {need for attack in family.values() for need in attack.needs}
    try:
        portable = [replace(c, evidence=_self_contained(c.evidence.only(needs), lab)) for c in challenges]
        gpu = any(attack.gpu_use() != "never" for attack in family.values())
        return lab.gather([partial(_attempt, family, challenge) for challenge in portable], gpu)
    except RunError as error:
        return [dict.fromkeys(family, str(error)) for _ in challenges]


def _self_contained(evidence: Evidence, lab: Lab) -> Evidence:
    synthetic = evidence.target.synthetic
    target = replace(evidence.target, synthetic=synthetic and lab.rows(synthetic), linked_sample=None)
    return replace(evidence, target=target)


def _attempt(family: dict[str, Attack], challenge: Challenge) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    joined = replace(challenge.evidence, once_for_target=Memo())  # freed when the family is done
    separate = [joined.against(release) for release in joined.separate_releases]
    for name, attack in family.items():
        try:
            outcomes[name] = _score(attack, replace(challenge, evidence=joined.only(attack.needs)), separate)
        except Exception as error:  # one attack's failure is reported, and must not lose the others
            _log.debug("the attack %s failed", name, exc_info=True)
            outcomes[name] = describe(error, type(attack))
    return outcomes


def _score(attack: Attack, challenge: Challenge, separate: Sequence[Evidence]) -> Scored:
    """Score one challenge. `separate` has the evidence against each of several releases."""
    evidence = challenge.evidence
    if _uses_lab(attack):
        evidence.lab.require(attack.plan(evidence))
    if "known_members" in attack.needs:
        return _score_in_folds(attack, challenge)
    variants = list(_checked_variants(attack, evidence))
    if separate and "synthetic" in attack.needs and not _uses_lab(attack):
        # Harmless releases can drown a leaky one when they are joined, and faint traces add up over releases.
        each = np.array([_checked_variants(attack, release.only(attack.needs)) for release in separate])
        variants += [*np.concatenate(each), *normal_scores(each).mean(axis=0)]
    return Scored(np.array(variants), by_columns=attack.scores_by_columns(evidence))


def _score_in_folds(attack: Attack, challenge: Challenge) -> Scored:
    def score(known: np.ndarray) -> np.ndarray:
        return checked_score(attack, challenge.evidence.adding(known_members=known))

    folds = assign_folds(challenge.people, challenge.is_member, challenge.evidence.seed)
    honest = score_from_earlier_folds(score, folds, challenge.is_member)
    fully_trained = score_from_other_folds(score, folds, challenge.is_member) if folds.any() else None
    return Scored(honest[None], fully_trained)


def checked_score(attack: Attack, evidence: Evidence) -> np.ndarray:
    """Return the attack's scores, or raise `RunError` unless it gave one finite score for each candidate."""
    return _checked(np.asarray(attack.score(evidence))[None], evidence)[0]


def _checked_variants(attack: Attack, evidence: Evidence) -> np.ndarray:
    return _checked(attack.score_variants(evidence), evidence)


def _checked(variants: np.ndarray, evidence: Evidence) -> np.ndarray:
    scores = np.array(variants, dtype=float)
    if scores.shape[1:] != (len(evidence.candidates),) or not np.isfinite(scores).all():
        raise RunError("it did not return one finite score for each candidate")
    return scores
