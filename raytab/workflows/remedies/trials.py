"""An audit's tables with changes made to the release, and its people parted into those who choose and confirm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raytab.attacks.evidence import Identifiers, Knowledge
from raytab.attacks.registry import DEFAULT, make_attack
from raytab.support.seeds import derive_rng
from raytab.tables import Schema, Table
from raytab.tables.changes import Change, apply_changes
from raytab.tables.io.files import Source, name_key, read_frame
from raytab.tables.io.loading import is_real
from raytab.workflows.audit.prepare import prepare_audit
from raytab.workflows.candidates import Candidates
from raytab.workflows.case import Case
from raytab.workflows.settings import AuditJob

BEYOND_FILES = {"shadows", "weights", "encoding"}  # what some attacks need, and a changed release does not bring
_CHOOSING_SHARE = 1 / 3  # the rest confirm, since a pass needs narrow bounds and a choice does not
_MOST_CHOOSING = 2000  # members, and as many non-members


@dataclass(frozen=True)
class Inputs:
    """An audit's job, and its tables as the user gave them, by role."""

    job: AuditJob
    frames: dict[str, pd.DataFrame]

    @classmethod
    def read(cls, job: AuditJob, sources: Mapping[str, Source]) -> "Inputs":
        """Read the tables again. The job loses its shadows, which would have to be trained anew for each change."""
        frames = {role: read_frame(source, role, job.data.for_table(role)) for role, source in sources.items()}
        return cls(job.model_copy(update={"generator": None, "quality": False, "attacks": _from_files(job)}), frames)

    @property
    def releases(self) -> dict[str, pd.DataFrame]:
        """The synthetic tables, by role."""
        return {role: frame for role, frame in self.frames.items() if not is_real(role)}

    def changed_releases(self, changes: Sequence[Change]) -> dict[str, pd.DataFrame]:
        """Return each release as `raytab amend` would write it."""
        changed = {}
        for role, frame in self.releases.items():
            own = [change for change in changes if name_key(change.column) in map(name_key, frame)]
            changed[role] = apply_changes(frame, own, self.job.data.for_table(role), "the release")
        return changed

    def case(self, changes: Sequence[Change]) -> Case:
        """Prepare the audit that the user would run on the changed release. It draws the same candidates."""
        return prepare_audit(self.job, self.frames | self.changed_releases(changes))


def _from_files(job: AuditJob) -> tuple[str, ...]:
    """Return the job's attacks without those that need shadows or the model. If none is left, the default ones."""
    return tuple(
        name
        for name in job.attacks
        if name == DEFAULT or not BEYOND_FILES & set(make_attack(name, job.attack_settings.get(name, {})).needs)
    ) or (DEFAULT,)


def choosing_people(case: Case) -> np.ndarray:
    """Draw the people on whom changes are chosen, members and non-members alike, and return their codes."""
    candidates = case.candidates
    rng = derive_rng(case.job.seed, "remedies")
    sides = [np.unique(candidates.group[side]) for side in (candidates.is_member, ~candidates.is_member)]
    drawn = [rng.permutation(side)[: round(_CHOOSING_SHARE * len(side))] for side in sides]
    return np.concatenate([people[:_MOST_CHOOSING] for people in drawn])


def among(case: Case, rows: np.ndarray) -> Case:
    """Return an audit of only those candidates that the mask `rows` marks, and of no other real people."""
    target = case.targets[0]
    whole = target.candidates
    candidates = Candidates(
        table=whole.table.take(rows),
        person=pd.factorize(whole.group[rows])[0],
        group=whole.group[rows],
        is_member=whole.is_member[rows],
        source_row=whole.source_row[rows],
    )
    knowledge = Knowledge(**target.knowledge)
    if identifiers := knowledge.get("identifiers"):
        own = {name: values[rows] for name, values in identifiers.candidates.items()}
        knowledge["identifiers"] = Identifiers(own, identifiers.released)
    members, non_members = (
        side.take(np.isin(side.people, candidates.group)) for side in (target.members, target.non_members)
    )
    narrowed = replace(
        target, members=members, non_members=non_members, unseen=non_members, candidates=candidates, knowledge=knowledge
    )
    return replace(case, targets=[narrowed])


def without_columns(case: Case, names: Sequence[str]) -> Case:
    """Return an audit from files as it would be had the release lacked these features, but for its checks of input."""
    target = case.targets[0]
    schema = case.reference.schema
    narrower = Schema(columns=tuple(column for column in schema.columns if column.name not in names))
    kept = ~np.isin(schema.names, names)

    def narrowed(table: Table) -> Table:
        return Table(narrower, table.values[:, kept])

    knowledge = Knowledge()
    if releases := target.knowledge.get("separate_releases"):
        knowledge["separate_releases"] = list(map(narrowed, releases))
    if identifiers := target.knowledge.get("identifiers"):
        own = {name: values for name, values in identifiers.candidates.items() if name not in names}
        released = [values for values in identifiers.released if values.name not in names]
        if own and released:
            knowledge["identifiers"] = Identifiers(own, released)
    assert isinstance(target.synthetic, Table)
    sides = {name: getattr(target, name) for name in ("members", "non_members", "candidates", "unseen")}
    target = replace(
        target,
        **{name: replace(side, table=narrowed(side.table)) for name, side in sides.items()},
        holdout=narrowed(target.holdout),
        synthetic=narrowed(target.synthetic),
        model=None,
        knowledge=knowledge,
    )
    return replace(case, targets=[target], reference=narrowed(case.reference))
