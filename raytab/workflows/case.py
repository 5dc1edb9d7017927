"""A job with its inputs read and its models named, but nothing yet trained."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from raytab.attacks import Evidence, Release, Shadow
from raytab.attacks.evidence import Knowledge, Memo, WarmShadow
from raytab.attacks.linked.evidence import database_of
from raytab.attacks.registry import Selection, select_attacks
from raytab.attacks.suite import Challenge, plan_attacks
from raytab.engine.lab import BaseLab
from raytab.generators import Denoising, Recipe
from raytab.generators.clavaddpm import LinkedModel
from raytab.generators.clavaddpm.specs import LinkedModelSpec, LinkedSampleSpec
from raytab.generators.saved import SavedModel
from raytab.generators.specs import ModelSpec, SampleSpec, Spec, with_inputs
from raytab.metrics.checks.shift import Shift
from raytab.metrics.doubts import Doubt
from raytab.metrics.quality.summary import target_column
from raytab.risks import Risk
from raytab.risks.linked import plan_views
from raytab.support.caching import cached_property
from raytab.support.errors import InputError
from raytab.support.seeds import derive_rng, derive_seed
from raytab.tables import Schema, Table
from raytab.tables.io.digests import InputTable
from raytab.tables.io.files import Source
from raytab.tables.linked import LinkedTables, People
from raytab.tables.linked.keys import Keys
from raytab.tables.linked.names import all_columns, in_summary
from raytab.tables.splits import Membership, shadow_split
from raytab.workflows.canaries.plan import CanaryPlan
from raytab.workflows.candidates import Candidates, Rows
from raytab.workflows.policy import Policy
from raytab.workflows.settings import MIN_ROWS, Assessment

_WARM_SHADOWS = 2  # a third adds under 0.01 to the TPR at 10% FPR


@dataclass(frozen=True)
class PendingRelease:
    """A synthetic database that exists only once a lab has built `specs`."""

    specs: Sequence[Spec]
    assemble: Callable[[BaseLab], LinkedTables]


@dataclass(frozen=True)
class Target:
    """A release under audit, with the real rows that it is compared with."""

    name: str
    members: Rows  # all its training rows
    non_members: Rows
    candidates: Candidates  # those of both that the attacks score
    synthetic: Table | SampleSpec
    model: ModelSpec | Denoising | None
    holdout: Table  # for heuristics and utility
    unseen: Rows  # for the copy check
    knowledge: Knowledge = field(default_factory=lambda: Knowledge())  # what the attacker has on this target alone
    pending: PendingRelease | None = None  # if it is set, `synthetic` is empty until `with_releases` fills it
    linked_model: LinkedModelSpec | LinkedModel | None = None  # these two are as in `Release`
    linked_sample: LinkedSampleSpec | None = None


@dataclass(frozen=True)
class Case:
    """An audit or a run that is ready to start, with what its inputs have already shown."""

    job: Assessment
    targets: list[Target]
    reference: Table
    shadows: list[Shadow]
    inputs: dict[str, Table]  # whose digests are recorded
    shift: Shift | None = None
    doubts: list[Doubt] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    sampling: list[str] = field(default_factory=list)
    forms: dict[str, str] = field(default_factory=dict)  # of the columns that the release has coarsened or dropped
    files: tuple[InputTable, ...] = ()  # from which the inputs were read
    canaries: CanaryPlan | None = None
    policy: Policy | None = None
    sources: Mapping[str, Source] = field(default_factory=dict, repr=False)  # of an audit, for its remedies
    caveats: list[str] = field(default_factory=list)  # what a pass does not cover
    keys: Keys | None = None  # the faults in the keys of a linked release's files

    @property
    def linked(self) -> bool:
        """Whether the inputs are linked tables. Each row of the case's tables then summarises a person."""
        return isinstance(self.reference, People)

    @property
    def schema(self) -> Schema:
        """The user's columns. Those of linked tables are named `table.column`."""
        return all_columns(database_of(self.reference)) if self.linked else self.reference.schema

    @property
    def target_column(self) -> int:
        """The position of the column that utility models predict. An unknown name raises `InputError`."""
        name = self.job.target_column
        if self.linked:
            name = in_summary(name, database_of(self.reference))
        return target_column(self.reference.schema, name)

    @property
    def training_people(self) -> int:
        """The number of people in the first target's training rows, scored or not."""
        return len(np.unique(self.targets[0].members.people))

    @cached_property
    def candidates(self) -> Candidates:
        """Every target's candidates, one target after another."""
        return Candidates.concat([target.candidates for target in self.targets])

    @cached_property
    def challenges(self) -> list[Challenge]:
        """Each target's evidence, with the answers."""
        tables = [target.candidates.table for target in self.targets]
        known = Knowledge(reference=self.reference, known_members=None, all_candidates=tables)
        if self.shadows:
            known["shadows"] = self.shadows
        seed = derive_seed(self.job.seed, "attacks")
        shared = Memo()
        challenges = []
        for target in self.targets:
            release = Release(target.name, target.candidates.table, target.synthetic, target.model)
            release = replace(release, linked_model=target.linked_model, linked_sample=target.linked_sample)
            evidence = Evidence(release, seed, known | target.knowledge, shared)
            challenges.append(Challenge(evidence, target.candidates.is_member, target.candidates.group))
        return challenges

    @cached_property
    def selection(self) -> Selection:
        """The attacks that the job runs."""
        evidence = self.challenges[0].evidence
        recipe = evidence.recipe if self.shadows else None
        return select_attacks(self.job.attacks, self.job.attack_settings, evidence.available, recipe)

    @cached_property
    def risks(self) -> dict[str, Risk]:
        """The risks that the job measures, checked against the real rows."""
        risks = self.job.planned_risks()
        for risk in risks.values():
            if self.linked:
                plan_views(risk, database_of(self.targets[0].candidates.table), database_of(self.reference))
            else:
                risk.check(self.candidates.table)
        return risks

    @property
    def released(self) -> list[Spec]:
        """The targets' samples, if the job has to draw them."""
        pending = [spec for target in self.targets if target.pending for spec in target.pending.specs]
        return [*(target.synthetic for target in self.targets if isinstance(target.synthetic, SampleSpec)), *pending]

    @cached_property
    def plan(self) -> list[Spec]:
        """Every model and sample that the job needs. Settings that cannot work are refused here, before any is made."""
        _ = self.risks
        canaries = self.canaries.samples if self.canaries else []
        specs = with_inputs([*self.released, *canaries, *plan_attacks(self.selection.planned, self.challenges)])
        for spec in specs:
            if isinstance(spec, ModelSpec):
                spec.recipe.check(spec.rows.schema)
        return specs


def released_sample(model: ModelSpec, ratio: float) -> SampleSpec:
    """Return the sample that a model releases, with `ratio` times as many rows as it was trained on."""
    return SampleSpec(model, max(round(ratio * len(model.rows)), 2), derive_seed(model.seed, "sample"))


@lru_cache(maxsize=2)  # most of a study's cells share them
def _shadow_splits(people: bytes, members: int, non_members: int, seed: int, count: int) -> list[Membership]:
    return [shadow_split(np.frombuffer(people, np.int64), members, non_members, seed, index) for index in range(count)]


def make_shadows(job: Assessment, recipe: Recipe, attacker: Rows, rows: int, ratio: float) -> list[Shadow]:
    """Name the job's shadows. Shadow i depends on the seed and i alone, so more shadows reuse the earlier ones."""
    shadows = []
    scored = min(job.shadows.challenge // 2, rows)
    people = attacker.people.astype(np.int64).tobytes()
    for index, split in enumerate(_shadow_splits(people, rows, scored, job.seed, job.shadows.most)):
        training = attacker.table.take(split.members)
        model = ModelSpec(f"shadow {index + 1}", recipe, training, derive_seed(job.seed, "shadow model", index))
        candidates, is_member = _labelled(attacker, split, scored, derive_rng(job.seed, "shadow candidates", index))
        shadows.append(Shadow(model.name, candidates, released_sample(model, ratio), model, training, is_member))
    return shadows


def shadow_room(job: Assessment, attacker_rows: int) -> int:
    """Return the most rows that a shadow can train on, and leave enough of the attacker's as its non-members."""
    return attacker_rows - min(attacker_rows // 2, job.shadows.challenge // 2)


def with_warm_shadows(job: Assessment, targets: list[Target], attacker: Rows) -> list[Target]:
    """Give the attacker shadows that start from the first target's weights, if they can be fine-tuned on its rows."""
    first = targets[0]
    start = first.model
    rows = min(len(first.members), shadow_room(job, len(attacker)))
    if not isinstance(start, ModelSpec | SavedModel) or not start.recipe.can_shorten or rows < MIN_ROWS:
        return targets
    scored = min(max(job.shadows.challenge, len(first.candidates)) // 2, rows)
    seed = derive_seed(job.seed, "warm shadow")
    shadows = []
    for index in range(_WARM_SHADOWS):
        try:
            split = shadow_split(attacker.people, rows, scored, seed, index)
        except InputError:  # the rows belong to too few people to hold any out
            return targets
        training = attacker.table.take(split.members)
        model = ModelSpec(f"warm shadow {index + 1}", start.recipe, training, derive_seed(seed, index), parent=start)
        candidates, is_member = _labelled(attacker, split, scored, derive_rng(seed, "candidates", index))
        shadows.append(WarmShadow(model, training, candidates, is_member, target_rows=len(first.members)))
    return [replace(target, knowledge=target.knowledge | Knowledge(warm_shadows=shadows)) for target in targets]


def _labelled(attacker: Rows, split: Membership, members: int, rng: np.random.Generator) -> tuple[Table, np.ndarray]:
    """Return `members` of a shadow's members and its non-members in random order, and which rows are the members."""
    rows = np.concatenate([split.members[:members], split.non_members])
    order = rng.permutation(len(rows))
    return attacker.table.take(rows[order]), order < members
