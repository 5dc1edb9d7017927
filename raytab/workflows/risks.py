"""From a case to its risks: the figures, and what they mean for the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from raytab.attacks import Evidence, Release
from raytab.attacks.evidence import Knowledge
from raytab.attacks.lab import Lab
from raytab.attacks.linked.evidence import database_of
from raytab.metrics.doubts import Doubt
from raytab.metrics.risks.figures import RiskResult
from raytab.metrics.risks.findings import risk_findings
from raytab.metrics.risks.focus import rare_subgroups
from raytab.metrics.risks.measure import Population, measure_risks
from raytab.metrics.verdict import Finding, Unit, quote_columns, risk_title
from raytab.risks.registry import BUILT_IN
from raytab.risks.suite import run_risks
from raytab.support.seeds import derive_seed
from raytab.tables import Table
from raytab.workflows.case import Case, Target

NOT_ASKED_FOR = "it is not among the risks asked for"
_TOO_NARROW = "the table has too few columns that vary"


@dataclass(frozen=True)
class Risks:
    """What became of each risk, by name."""

    measured: dict[str, RiskResult]
    failed: dict[str, str]
    unmeasured: dict[str, str]
    findings: list[Finding]
    budgeted: bool  # whether the risks have a say in the verdict

    @property
    def doubts(self) -> list[Doubt]:
        """Under a budget for the risks, a doubt for each one that has no figure."""
        if not self.budgeted:
            return []
        titles = {name: f"the {risk_title(name)} risk was not measured" for name in self.failed | self.unmeasured}
        messages = self._failures() | {
            name: f"The {risk_title(name)} risk was not measured, because {why}."
            for name, why in self.unmeasured.items()
        }
        return [Doubt(code="unmeasured_risk", title=titles[name], message=messages[name]) for name in titles]

    @property
    def warnings(self) -> list[str]:
        """A warning for each risk that failed."""
        return list(self._failures().values())

    @property
    def caveats(self) -> list[str]:
        """What a pass does not cover."""
        return [
            f"An attacker succeeds on {quote_columns(risk.floored)} for most non-members too. There, the "
            f"{risk_title(name)} risk is bounded as if it missed {risk.least_miss_rate:.0%} of them."
            for name, risk in self.measured.items()
            if self.budgeted and risk.floored
        ]

    def _failures(self) -> dict[str, str]:
        return {name: f"Measuring the {risk_title(name)} risk failed: {why}" for name, why in self.failed.items()}


def assess_risks(case: Case, released: Sequence[Table], unit: Unit, lab: Lab) -> Risks:
    """Measure the case's risks on all its targets together. `released` has each target's synthetic rows."""
    evidence = [risk_evidence(case, target, rows) for target, rows in zip(case.targets, released, strict=True)]
    attempts, failed = run_risks(case.risks, evidence, lab)
    unmeasured = {name: NOT_ASKED_FOR for name in BUILT_IN if name not in case.risks}
    unmeasured |= {name: _TOO_NARROW for name, own in attempts.items() if not own}
    attempts = {name: own for name, own in attempts.items() if own}
    floors = {name: case.risks[name].least_miss_rate for name in attempts}
    measured = measure_risks(attempts, floors, _population(case), case.job.seed) if attempts else {}
    shift = case.shift.success if case.shift and case.shift.detected else None
    findings = [finding for name, result in measured.items() for finding in risk_findings(name, result, unit, shift)]
    return Risks(measured, failed, unmeasured, findings, case.job.budget.max_risk is not None)


def narrowed_risks(planned: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Return a sentence for each risk that was tried on named columns only. `planned` has each risk's settings."""
    sentences = []
    for name, settings in planned.items():
        if name not in BUILT_IN:  # a user's own risk may mean something else by these keys
            continue
        tried = [f"with {quote_columns(settings[key])} as {key}" for key in ("secret", "known") if settings.get(key)]
        if settings.get("link"):
            first, *second = map(quote_columns, settings["link"])
            tried.append(f"between {first} on one side and {second[0] if second else 'the rest'} on the other")
        if tried:
            sentences.append(
                f"The {risk_title(name)} risk was tried only {' and '.join(tried)}. "
                "This verdict covers no other choice of columns."
            )
    return sentences


def risk_evidence(case: Case, target: Target, synthetic: Table) -> Evidence:
    """Return what a risk is given against one target. Nothing in it says who is a member."""
    candidates = target.candidates
    given = Knowledge(
        reference=case.reference,
        people=candidates.person,
        training_people=int(candidates.is_member[candidates.first_rows].sum()),
        separate_releases=target.knowledge.get("separate_releases", []),
    )
    return Evidence(Release(target.name, candidates.table, synthetic, None), derive_seed(case.job.seed, "risks"), given)


def _population(case: Case) -> Population:
    candidates = case.candidates
    subgroups = rare_subgroups(candidates.table, candidates.person)
    if case.linked:  # a table that few people have rows in must not be averaged away
        names = candidates.table.schema.names
        for table in database_of(case.reference).structure.owned[1:]:
            having = np.flatnonzero(candidates.table.values[:, names.index(f"{table} (rows)")])
            subgroups += [(f"people with rows of '{table}'", having)] if len(having) < candidates.people else []
    if len(case.targets) > 1:  # one leaky target among ten must not be averaged away
        ends = np.cumsum([target.candidates.people for target in case.targets])
        people = np.split(np.arange(candidates.people), ends[:-1])
        subgroups += [(f"the people of {target.name}", own) for target, own in zip(case.targets, people, strict=True)]
    return Population(candidates.is_member[candidates.first_rows], subgroups, candidates.person, candidates.source_row)
