"""What an audit that found nothing could have seen.

The candidates get new, random labels, so that the release says nothing about them. Leaks of the pretended members
are then planted in the release, larger and larger, until the attacks detect one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from raytab.attacks import Attack, Evidence
from raytab.attacks.evidence import UNKNOWN
from raytab.attacks.lab import Lab
from raytab.attacks.model_free.geometry import MAX_REFERENCE_ROWS
from raytab.attacks.model_free.subsets.matching import Subset
from raytab.attacks.model_free.subsets.views import Stack
from raytab.attacks.suite import checked_score
from raytab.metrics.doubts import Doubt
from raytab.metrics.leakage.exposure import detects_leak
from raytab.metrics.leakage.people import pool_rows
from raytab.metrics.leakage.roc import Roc
from raytab.metrics.leakage.success import bonferroni_tail
from raytab.support.seeds import derive_rng
from raytab.support.settings import Record
from raytab.tables import Table
from raytab.workflows.audit.planting import Leak, LeakKind, leaks_to_plant, near_copies
from raytab.workflows.case import Case

_GROSS_AUC = 0.75  # for an attacker who knows where to look
_SMALLEST = 8
_GROWTH = 1.25
# Multiples of the size at which the informed attacker succeeds. The first leaves a margin for a lucky draw.
_RETRIES = (1.5, 3, 10)
_FILES = ("synthetic", "reference", "known_members")


class PlantedLeak(Record):
    """The smallest planted leak of one kind that the attacks detected. Its size is None if they detected none."""

    kind: LeakKind
    columns: tuple[str, ...]  # empty for near copies, which have them all
    rows: int | None
    share: float | None  # of the training rows
    informed_auc: float  # of an attacker who knows the columns, on the largest such leak
    table: str | None = None  # of linked tables, the one whose rows it was planted in

    @property
    def description(self) -> str:
        """The leak in words, without its size."""
        names = ", ".join(f"'{name}'" for name in self.columns)
        return {
            "near_copies": f"near copies of '{self.table}'" if self.table else "near copies",
            "across_tables": f"real columns of linked tables together ({names})",
            "one_column": f"one real column ({names})",
            "few_columns": f"three real columns together ({names})",
            "difference": f"a real difference of two columns ({names})",
        }[self.kind]

    def doubts(self) -> list[Doubt]:
        """Return a doubt if the leak was gross and the audit missed it."""
        if self.rows is not None or self.informed_auc < _GROSS_AUC:
            return []
        message = (
            f"As a test, the audit planted {self.description} for every training row, and did not detect that. "
            "It could miss a real leak as large. Give more rows, or run the default attacks."
        )
        return [Doubt(code="insensitive", title="the audit missed a gross leak that it planted", message=message)]


@dataclass(frozen=True)
class Trial:
    """An audit's evidence, with pretended labels."""

    evidence: Evidence
    person: np.ndarray
    is_member: np.ndarray  # for each person
    variants: int  # how many scores the audit's bounds are corrected for
    training_rows: int

    def smallest_detected(self, leak: Leak, attacks: Sequence[Attack]) -> PlantedLeak:
        """Plant `leak` at rising sizes until one of `attacks` detects it.

        The attacks are slow, so an attacker who knows the columns first finds the size below which nobody could.
        """
        members = self.evidence.candidates.take(self.is_member[self.person])
        members = members.take(derive_rng(self.evidence.seed, "planted rows").permutation(len(members)))
        most = min(len(members), len(self.evidence.synthetic))
        sizes = np.geomspace(min(_SMALLEST, most), most, 2 + int(np.log(most / min(_SMALLEST, most)) / np.log(_GROWTH)))
        informed = partial(self._informed_scores, leak, members)
        floor = next((size for size in sizes.round().astype(int) if self._detects(informed(size))), most)
        informed_auc = max(Roc.of(scores, self.is_member).auc for scores in pool_rows(informed(most), self.person))

        if leak.kind == "near_copies":
            members = near_copies(members, derive_rng(self.evidence.seed, "planted noise"))
        share = None
        for size in sorted({*(min(round(floor * factor), most) for factor in _RETRIES), most}):
            planted = self.evidence.against(leak.plant(self.evidence.synthetic, members.take(slice(size))))
            if any(self._detects(checked_score(attack, planted.only(attack.needs))) for attack in attacks):
                share = size / len(members)
                break
        names = members.schema.names
        return PlantedLeak(
            kind=leak.kind,
            columns=() if leak.kind == "near_copies" else tuple(names[j] for j in leak.columns),
            rows=None if share is None else round(share * self.training_rows),
            share=share,
            informed_auc=informed_auc,
        )

    def _informed_scores(self, leak: Leak, members: Table, size: int) -> np.ndarray:
        planted = leak.plant(self.evidence.synthetic, members.take(slice(size)))
        return Subset.of(Stack(self.evidence.candidates, self.evidence.reference, planted), *leak.views).scores()

    def by_person(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return variants × people from the scores of rows, and those people's pretended labels."""
        return pool_rows(scores, self.person), self.is_member

    def _detects(self, scores: np.ndarray) -> bool:
        return detects_leak(*self.by_person(scores), 2 * self.variants, bonferroni_tail(self.variants))


def measure_sensitivity(case: Case, guards: Mapping[str, Attack], variants: int, lab: Lab) -> list[PlantedLeak]:
    """Return the smallest detected leak of each kind.

    `guards` has the subset and linkage attacks, which an audit that is about to pass has always run. `variants` is
    the number of scores that its bounds are corrected for.
    """
    candidates = case.candidates
    evidence = case.challenges[0].evidence
    evidence = Evidence(
        replace(evidence.target, model=None),
        evidence.seed,
        {
            "reference": case.reference.take(slice(MAX_REFERENCE_ROWS)),
            "known_members": np.full(len(candidates), UNKNOWN),
        },
    )
    pretended = derive_rng(case.job.seed, "planted labels").permutation(candidates.is_member[candidates.first_rows])
    trial = Trial(evidence, candidates.person, pretended, variants, len(case.targets[0].members))

    # The job's own attacks must find near copies. If they cannot, the figures that they gave mean nothing.
    own = {name: attack for name, attack in case.selection.planned.items() if set(attack.needs) <= set(_FILES)}
    own = own or dict(guards)
    for_copies = [own[name] for name in ("linkage", "subsets") if name in own] or list(own.values())
    calls = [
        partial(trial.smallest_detected, leak, for_copies if leak.kind == "near_copies" else [guards["subsets"]])
        for leak in leaks_to_plant(candidates.table)
    ]
    return lab.gather(calls)
