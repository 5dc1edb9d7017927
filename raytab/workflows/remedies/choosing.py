"""Choosing changes. Nothing here reads a score or a label of the people on whom they will be confirmed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raytab.attacks.registry import BUILT_IN
from raytab.attacks.suite import run_attacks
from raytab.engine.lab import BaseLab
from raytab.metrics.checks.copies import Compared, check_copies
from raytab.metrics.verdict import Finding
from raytab.support.errors import InputError
from raytab.tables import Table
from raytab.tables.changes import DROP, Change
from raytab.workflows.case import Case
from raytab.workflows.leakage import Leakage
from raytab.workflows.remedies.coarsenings import coarsenings
from raytab.workflows.remedies.trials import Inputs, among
from raytab.workflows.risks import assess_risks

Changes = tuple[Change, ...]
MOST_COLUMNS = 8  # and never more than half of them
_QUICK_ATTACKS = ("subsets", "linkage", "identifiers", "dcr_diff")


@dataclass(frozen=True)
class Chooser:
    """Tries changes on some of an audit's people."""

    inputs: Inputs
    people: np.ndarray  # their codes
    release: Table  # before any change
    lab: BaseLab

    def choose(self) -> list[Changes]:
        """Return columns to drop and then, if any can be kept in a coarser form, that gentler remedy.

        The list is empty if these people show no leak, or one that no few columns account for.
        """
        drops = self._without_idle(self._drop_until_clear())
        gentler = drops
        for drop in drops:
            others = [change for change in gentler if change != drop]
            kept = next((way for way in coarsenings(self.release, drop.column) if self._clear([*others, way])), drop)
            gentler = tuple(kept if change == drop else change for change in gentler)
        return list(dict.fromkeys([drops, gentler])) if drops else []

    def _drop_until_clear(self) -> Changes:
        """Drop the likeliest cause of the leak, again and again. Return nothing if the leak outlasts that."""
        drops: Changes = ()
        suspects = self._suspects(drops)
        while suspects and len(drops) < min(MOST_COLUMNS, len(self.release.schema.columns) // 2):
            for name in suspects:
                more = (*drops, Change(column=name, how=DROP))
                if (left := self._suspects(more)) is not None:
                    drops, suspects = more, left
                    break
            else:
                break
        return () if suspects else drops

    def _without_idle(self, drops: Changes) -> Changes:
        """Take back each drop that the later ones made needless."""
        for drop in drops[:-1]:
            fewer = tuple(change for change in drops if change != drop)
            if self._clear(fewer):
                drops = fewer
        return drops

    def _clear(self, changes: Sequence[Change]) -> bool:
        return self._suspects(changes) == []

    def _suspects(self, changes: Sequence[Change]) -> list[str] | None:
        """Return the columns that may still leak, likeliest first, or None if the job's options forbid the changes.

        A job that names a column as its secret, for one, cannot do without it.
        """
        try:
            whole = self.inputs.case(changes)
            case = among(whole, np.isin(whole.candidates.group, self.people))
            _ = case.risks
        except InputError:
            return None
        leakage = _attack(case, self.lab)
        target = case.targets[0]
        release = self.lab.rows(target.synthetic)
        findings = list(leakage.findings)
        if case.job.budget.max_risk is not None:
            findings += assess_risks(case, [release], leakage.unit, self.lab).findings
        leaks = [finding for finding in findings if _may_break_the_budget(finding, case)]
        people = np.concatenate([target.members.people, target.unseen.people])
        copies = check_copies([Compared(target.members.table, target.unseen.table, release, people)])
        if not (leaks or leakage.doubts or copies.excess):
            return []

        groups = [subset.columns for subset in leakage.leaking_subsets] + [finding.columns for finding in leaks]
        groups.append(tuple(release.schema.names))
        return list(dict.fromkeys(name for group in groups for name in _most_detailed_first(group, release)))


def _attack(case: Case, lab: BaseLab) -> Leakage:
    """Run the few attacks that between them find most leaks, and the user's own."""
    if case.job.attacks != ("default",):
        case = replace(case, job=case.job.model_copy(update={"attacks": (*case.job.attacks, "default")}))
    attacks = {
        name: attack
        for name, attack in case.selection.planned.items()
        if name in _QUICK_ATTACKS or name not in BUILT_IN
    }
    scored, _ = run_attacks(attacks, case.challenges, lab, lambda done: None)
    return Leakage(case, scored)


def _may_break_the_budget(finding: Finding, case: Case) -> bool:
    """Say whether a finding shows a leak, and one that may be too large. Wide bounds alone are no reason to change."""
    return finding.significant and finding.high > case.job.budget.limits.get(finding.measure, 1)


def _most_detailed_first(names: Sequence[str], release: Table) -> list[str]:
    """Order columns by their number of distinct values. IDs and text, which are no features, come first."""
    distinct = {name: len(pd.unique(own)) for name, own in zip(release.schema.names, release.values.T, strict=True)}
    return sorted(names, key=lambda name: -distinct.get(name, len(release) + 1))
