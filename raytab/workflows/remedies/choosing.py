"""Choosing changes. Nothing here reads a score or a label of the people on whom they will be confirmed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raytab.attacks.registry import BUILT_IN, DEFAULT
from raytab.attacks.suite import run_attacks
from raytab.engine.lab import BaseLab
from raytab.metrics.checks.copies import Compared, check_copies
from raytab.metrics.quality.summary import target_column
from raytab.metrics.verdict import Finding
from raytab.support.errors import InputError
from raytab.tables import Table
from raytab.tables.changes import DROP, Change
from raytab.workflows.case import Case
from raytab.workflows.leakage import Leakage
from raytab.workflows.remedies.coarsenings import coarsenings, rare_label_pooling
from raytab.workflows.remedies.trials import Inputs, among, without_columns
from raytab.workflows.risks import assess_risks

Changes = tuple[Change, ...]
_MOST_COLUMNS = 8
_AUC_NOISE = 0.02
_RARE_ROWS = 3
_HINT_P_VALUE = 0.5
_QUICK_ATTACKS = ("subsets", "linkage", "identifiers", "dcr_diff")


@dataclass(frozen=True)
class Trial:
    """What the choosing people show about a changed release."""

    changes: Changes
    leaks: bool  # in a way that may break the budget
    auc: float  # the worst case
    exposure_p_value: float
    suspects: list[str]  # every column, the likeliest cause of a leak first

    def is_as_safe_as(self, other: "Trial") -> bool:
        """Say whether this shows no more of a leak than `other`. Even a hint counts, since more people may prove it."""
        hints_at_exposure = self.exposure_p_value < min(_HINT_P_VALUE, other.exposure_p_value)
        return not (self.leaks or hints_at_exposure or self.auc > max(other.auc, 0.5) + _AUC_NOISE)


@dataclass(frozen=True)
class Chooser:
    """Tries changes on some of an audit's people."""

    inputs: Inputs
    people: np.ndarray  # their codes
    audit: Case  # of the release before any change
    lab: BaseLab

    @property
    def release(self) -> Table:
        """The synthetic rows before any change."""
        return self.lab.rows(self.audit.targets[0].synthetic)

    def drops(self) -> Iterator[Trial]:
        """Yield the fewest drops that leave these people no leak, and then ever more, in case a faint one is left.

        From the second on, rare labels are pooled too.
        Nothing is yielded if the leak outlasts the most columns that may go.
        """
        trial = self._try(())
        while trial and (trial.leaks or not trial.changes):
            trial = self._drop_another(trial)
        trial = trial and self._without_idle(trial)
        if trial:
            yield trial
            trial = self._drop_another(trial)
        while trial:
            yield self._pool_rare_labels(trial) or trial
            trial = self._drop_another(trial)

    def gentler(self, dropped: Trial) -> Changes:
        """Keep each dropped column in its finest coarser form that leaks no more, if it has one."""
        changes = dropped.changes
        for drop in (change for change in dropped.changes if change.how == DROP):
            for way in coarsenings(self.release, drop.column):
                trial = self._try(tuple(way if change.column == way.column else change for change in changes))
                if not (trial and trial.is_as_safe_as(dropped)):
                    break
                changes = trial.changes
        return changes

    def _drop_another(self, trial: Trial) -> Trial | None:
        if len(trial.changes) >= most_columns(self.release):
            return None
        more = (self._try((*trial.changes, Change(column=name, how=DROP))) for name in trial.suspects)
        return next(filter(None, more), None)

    def _pool_rare_labels(self, trial: Trial) -> Trial | None:
        """Pool the rarest labels of every column that is left. Each exposes a few people, too few to trace."""
        changed = {change.column for change in trial.changes}
        left = [column.name for column in self.release.schema.features if column.name not in changed]
        pools = [pooling for name in left for pooling in rare_label_pooling(self.release, name)]
        return self._try((*trial.changes, *pools)) if pools else None

    def _without_idle(self, trial: Trial) -> Trial:
        """Take back each drop that the later ones made needless."""
        for drop in trial.changes[:-1]:
            fewer = self._try(tuple(change for change in trial.changes if change != drop))
            if fewer and not fewer.leaks:
                trial = fewer
        return trial

    def _try(self, changes: Changes) -> Trial | None:
        """Attack the changed release. Return None if the job forbids the changes, as for a column that is a secret."""
        try:
            case = self._case(changes)
            _ = case.risks
            target_column(case.reference.schema, case.job.target_column)
        except InputError:
            return None
        leakage = _attack(case, self.lab)
        target = case.targets[0]
        release = self.lab.rows(target.synthetic)
        findings = list(leakage.findings)
        if case.job.budget.max_risk is not None:
            findings += assess_risks(case, [release], leakage.unit, self.lab).findings
        too_high = [finding for finding in findings if _may_break_the_budget(finding, case)]
        people = np.concatenate([target.members.people, target.unseen.people])
        copies = check_copies([Compared(target.members.table, target.unseen.table, release, people)])

        groups = [subset.columns for subset in leakage.leaking_subsets] + [finding.columns for finding in too_high]
        groups.append(tuple(release.schema.names))
        suspects = list(dict.fromkeys(name for group in groups for name in _most_detailed_first(group, release)))
        leaks = bool(too_high or leakage.doubts or copies.excess)
        return Trial(
            changes=changes,
            leaks=leaks,
            auc=max(success.auc for success in leakage.attacks.values()),
            exposure_p_value=leakage.exposure.p_value,
            suspects=suspects if leaks else _most_rare_values_first(suspects, release),
        )

    def _case(self, changes: Changes) -> Case:
        """Return the choosing people's audit of the changed release. Drops alone need no new reading of the tables."""
        dropped = [change.column for change in changes if change.how == DROP]
        if len(dropped) == len(changes) and set(dropped) < set(self.release.schema.names):
            whole = without_columns(replace(self.audit, job=self.inputs.job, shadows=[]), dropped)
        else:
            whole = self.inputs.case(changes)
        return among(whole, np.isin(whole.candidates.group, self.people))


def most_columns(release: Table) -> int:
    """Return how many columns a remedy may drop. With more gone, it would be another release."""
    return min(_MOST_COLUMNS, len(release.schema.columns) // 2)


def _attack(case: Case, lab: BaseLab) -> Leakage:
    """Run the few attacks that between them find most leaks, and the user's own."""
    case = replace(case, job=case.job.model_copy(update={"attacks": (*case.job.attacks, DEFAULT)}))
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


def _most_rare_values_first(names: Sequence[str], release: Table) -> list[str]:
    """Order columns by how many of their values few rows have, which is where a leak too faint to see tends to lie."""
    rare = {
        name: (pd.Series(own).value_counts() <= _RARE_ROWS).sum()
        for name, own in zip(release.schema.names, release.values.T, strict=True)
    }
    return sorted(names, key=lambda name: -rare.get(name, 0))
