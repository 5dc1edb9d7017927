"""A job with its inputs read and its models named, but nothing yet trained."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from raytab.attacks import Evidence, Release, Shadow
from raytab.attacks.evidence import Memo
from raytab.attacks.registry import Selection, select_attacks
from raytab.attacks.suite import Challenge, plan_attacks
from raytab.generators import Denoising, Recipe
from raytab.generators.specs import ModelSpec, SampleSpec, Spec, with_inputs
from raytab.metrics.checks.shift import Shift
from raytab.support.seeds import derive_rng, derive_seed
from raytab.tables import Table
from raytab.tables.splits import Membership, one_row_each, shadow_split
from raytab.workflows.settings import Assessment


@dataclass(frozen=True)
class Rows:
    """Real rows in random order, with their places in the user's table and their people."""

    table: Table
    places: np.ndarray
    people: np.ndarray

    @classmethod
    def of(cls, table: Table, people: np.ndarray) -> "Rows":
        return cls(table, np.arange(len(table)), people)

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: np.ndarray | slice) -> "Rows":
        return Rows(self.table.take(rows), self.places[rows], self.people[rows])

    def shuffled(self, rng: np.random.Generator) -> "Rows":
        return self.take(rng.permutation(len(self)))


@dataclass(frozen=True)
class Target:
    """A release under audit. The first `scored` members and non-members are its candidates."""

    name: str
    members: Rows
    non_members: Rows
    scored: tuple[int, int]
    synthetic: Table | SampleSpec
    model: ModelSpec | Denoising | None
    holdout: Table  # for heuristics and utility
    unseen: Table  # for the copy check

    def roster(self, seed: int) -> pd.DataFrame:
        """Every member and then every non-member, with its place among the candidates or -1."""
        sides = (self.members, self.non_members)
        chosen = np.concatenate([np.arange(len(side)) < n for side, n in zip(sides, self.scored, strict=True)])
        people = np.concatenate([side.people for side in sides])
        rng, candidate, counted = (
            derive_rng(seed, "candidates", self.name),
            np.full(len(chosen), -1),
            chosen.copy(),
        )
        candidate[chosen] = rng.permutation(chosen.sum())  # so that order betrays no label
        counted[chosen] = one_row_each(people[chosen], rng)
        return pd.DataFrame(
            {
                "target": self.name,
                "member": np.arange(len(chosen)) < len(self.members),
                "row": np.concatenate([side.places for side in sides]) + 1,
                "counted": counted,
                "person": people,
                "candidate": candidate,
            }
        )

    @property
    def real(self) -> Table:
        return Table.concat([self.members.table, self.non_members.table])


@dataclass(frozen=True)
class Case:
    job: Assessment
    targets: list[Target]
    reference: Table
    shadows: list[Shadow]
    inputs: dict[str, Table]  # whose digests are recorded
    shift: Shift | None = None
    doubts: list[str] = field(default_factory=list)  # each stops a pass
    warnings: list[str] = field(default_factory=list)
    sampling: list[str] = field(default_factory=list)

    @cached_property
    def challenges(self) -> list[Challenge]:
        given: dict[str, Any] = {"reference": self.reference, "known_members": None}
        if self.shadows:
            given["shadows"] = self.shadows
        challenges, shared = [], Memo()
        for target in self.targets:
            rows = target.roster(self.job.seed).query("candidate >= 0").sort_values("candidate")
            release = Release(target.name, target.real.take(rows.index.to_numpy()), target.synthetic, target.model)
            evidence = Evidence(release, derive_seed(self.job.seed, "attacks"), given, shared)
            challenges.append(Challenge(evidence, rows["member"].to_numpy(), rows["person"].to_numpy()))
        given["all_candidates"] = [challenge.evidence.candidates for challenge in challenges]
        return challenges

    @cached_property
    def selection(self) -> Selection:
        return select_attacks(self.job.attacks, self.job.attack_settings, self.challenges[0].evidence.available)

    @cached_property
    def plan(self) -> list[Spec]:
        """Every model and sample that the job needs."""
        released = [target.synthetic for target in self.targets if isinstance(target.synthetic, SampleSpec)]
        specs = with_inputs([*released, *plan_attacks(self.selection.planned, self.challenges)])
        for spec in specs:
            if isinstance(spec, ModelSpec):
                spec.recipe.check(spec.rows.schema)
        return specs


def released_sample(model: ModelSpec, ratio: float) -> SampleSpec:
    return SampleSpec(model, max(round(ratio * len(model.rows)), 2), derive_seed(model.seed, "sample"))


@lru_cache(maxsize=2)  # most of a study's cells share them
def _shadow_splits(people: bytes, members: int, non_members: int, seed: int, count: int) -> list[Membership]:
    return [shadow_split(np.frombuffer(people, np.int64), members, non_members, seed, index) for index in range(count)]


def make_shadows(job: Assessment, recipe: Recipe, attacker: Rows, rows: int, ratio: float) -> list[Shadow]:
    """Shadow i depends on the seed and i alone, so more shadows reuse the earlier ones."""
    shadows, scored = [], min(job.shadows.challenge // 2, rows)
    people = attacker.people.astype(np.int64).tobytes()
    for index, split in enumerate(_shadow_splits(people, rows, scored, job.seed, job.shadows.most)):
        training = attacker.table.take(split.members)
        model = ModelSpec(f"shadow {index + 1}", recipe, training, derive_seed(job.seed, "shadow model", index))
        labelled = np.concatenate([split.members[:scored], split.non_members])
        order = derive_rng(job.seed, "shadow candidates", index).permutation(len(labelled))
        candidates = attacker.table.take(labelled[order])
        shadows.append(Shadow(model.name, candidates, released_sample(model, ratio), model, training, order < scored))
    return shadows
