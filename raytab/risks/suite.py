"""Running the risks against many targets. No label comes here, so no risk can see one."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from raytab.attacks import Evidence
from raytab.attacks.lab import Lab
from raytab.metrics.risks.attempts import Attempt, join_targets
from raytab.risks.base import Risk
from raytab.risks.linked import by_view, on_everyone
from raytab.support.errors import RunError, describe

_log = logging.getLogger(__name__)
Outcome = list[Attempt] | str  # a risk's attempts, or why it failed


def run_risks(
    risks: Mapping[str, Risk], targets: Sequence[Evidence], lab: Lab
) -> tuple[dict[str, list[Attempt]], dict[str, str]]:
    """Return each risk's attempts on people, joined over the targets, and the reason for each risk that failed."""
    if not risks:
        return {}, {}
    try:
        by_target = lab.gather([partial(_run_on_target, risks, evidence) for evidence in targets])
    except RunError as error:
        return {}, dict.fromkeys(risks, str(error))
    people = [evidence.people.max() + 1 for evidence in targets]
    attempts, failed = {}, {}
    for name in risks:
        outcomes = [own[name] for own in by_target]
        reasons = [outcome for outcome in outcomes if isinstance(outcome, str)]
        if reasons:
            failed[name] = reasons[0]
        else:
            attempts[name] = join_targets([own for own in outcomes if isinstance(own, list)], people)
    return attempts, failed


def _run_on_target(risks: Mapping[str, Risk], evidence: Evidence) -> dict[str, Outcome]:
    # Harmless releases can drown a leaky one when they are joined, so each is also attacked alone.
    releases = {"": evidence.against(evidence.synthetic)}
    for number, release in enumerate(evidence.separate_releases, 1):
        releases[f" on release {number}"] = evidence.against(release)
    outcomes: dict[str, Outcome] = {}
    for name, risk in risks.items():
        try:
            outcomes[name] = [
                replace(attempt, attacker=attempt.attacker + suffix)
                for suffix, release in releases.items()
                for attempt in _checked_attempts(risk, release)
            ]
        except Exception as error:  # one risk's failure is reported, and must not lose the others
            _log.debug("the risk %s failed", name, exc_info=True)
            outcomes[name] = describe(error)
    return outcomes


def _checked_attempts(risk: Risk, evidence: Evidence) -> list[Attempt]:
    """Return the risk's attempts on people, or raise `RunError` unless each has an outcome for every candidate."""
    if "linked" in evidence.available:
        views = by_view(risk, evidence)
        return [
            each for own, view, name in views for each in on_everyone(_checked_attempts(own, view.rows), view, name)
        ]
    shape = (len(evidence.candidates),)
    attempts = []
    for attempt in risk.attempts(evidence):
        if not isinstance(attempt, Attempt):
            raise RunError("it did not return a list of raytab.Attempt")
        success = np.asarray(attempt.success)
        if success.shape != shape or success.dtype != bool:
            raise RunError(f"its attempt '{attempt.attacker}' does not have one True or False for each candidate")
        confidence = None if attempt.confidence is None else np.asarray(attempt.confidence, dtype=float)
        if confidence is not None and (confidence.shape != shape or np.isnan(confidence).any()):
            raise RunError(f"its attempt '{attempt.attacker}' does not have one confidence for each candidate")
        names = (attempt.columns, attempt.known)
        if any(isinstance(own, str) or not all(isinstance(name, str) for name in own) for own in names):
            raise RunError(f"its attempt '{attempt.attacker}' does not give its columns as a tuple of names")
        checked = Attempt(str(attempt.attacker), tuple(attempt.columns), success, confidence, tuple(attempt.known))
        attempts.append(checked.of_people(evidence.people))
    return attempts
