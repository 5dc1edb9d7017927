"""What an attack is handed."""

import threading
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np

from raytab.attacks.lab import Lab
from raytab.generators import Denoising, Recipe
from raytab.generators.specs import ModelSpec, SampleSpec
from raytab.support.errors import RunError
from raytab.tables import Table

Need = Literal["synthetic", "reference", "shadows", "weights", "known_members"]
UNKNOWN = -1
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Release:
    """Rows to score against one model. What an attack may not see is None."""

    name: str
    candidates: Table
    synthetic: Table | SampleSpec | None
    model: ModelSpec | Denoising | None


@dataclass(frozen=True, eq=False)
class Shadow(Release):
    """A release of the attacker's own making, so its labels are known."""

    synthetic: Table | SampleSpec
    model: ModelSpec | None  # None if it was trained elsewhere
    training: Table
    is_member: np.ndarray  # for each candidate

    def trained_on(self, rows: Table) -> np.ndarray:
        return np.isin(rows.row_keys, self.training.row_keys)

    def unused(self, reference: Table) -> Table:
        """The reference as it stands to a target: without this shadow's own rows, if any others are left."""
        spare = ~self.trained_on(reference) & ~np.isin(reference.row_keys, self.candidates.row_keys)
        return reference.take(spare) if spare.sum() > 1 else reference


class Memo:
    """Work that attacks share, done once even when they run side by side."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def __call__(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Memo, ()  # another process starts afresh


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that an attacker has against one target. Asking for something undeclared is an error."""

    target: Release
    seed: int
    given: dict[str, Any]
    once: Memo = field(default_factory=Memo)  # shared among a job's targets
    once_for_target: Memo = field(default_factory=Memo)

    @property
    def available(self) -> set[Need]:
        present: dict[Need, bool] = {
            "synthetic": self.target.synthetic is not None,
            "weights": self.target.model is not None,
            "reference": "reference" in self.given,
            "shadows": "shadows" in self.given,
            "known_members": "known_members" in self.given,
        }
        return {need for need, there in present.items() if there}

    def only(self, needs: Collection[Need]) -> "Evidence":
        target = replace(
            self.target,
            synthetic=self.target.synthetic if "synthetic" in needs else None,
            model=self.target.model if "weights" in needs else None,
        )
        given = {name: value for name, value in self.given.items() if name in (*needs, "lab", "all_candidates")}
        return replace(self, target=target, given=given)

    def adding(self, **given: Any) -> "Evidence":
        return replace(self, given=self.given | given)

    @property
    def candidates(self) -> Table:
        return self.target.candidates

    @property
    def synthetic(self) -> Table:
        return self.rows_of(self.target)

    def rows_of(self, release: Release) -> Table:
        """The synthetic rows of the target or of a shadow."""
        rows = _declared("synthetic", release.synthetic)
        return rows if isinstance(rows, Table) else self.lab.rows(rows)

    @property
    def reference(self) -> Table:
        """Real rows from the same population, in random order, none of them candidates."""
        return _declared("reference", self.given.get("reference"))

    @property
    def shadows(self) -> list[Shadow]:
        return _declared("shadows", self.given.get("shadows"))

    @property
    def all_candidates(self) -> list[Table]:
        """Every target's, so that models which train on candidates can serve the whole job."""
        return self.given.get("all_candidates", [self.candidates])

    @property
    def recipe(self) -> Recipe | None:
        """How the shadows were trained, if they were trained here."""
        model = self.shadows[0].model
        return model.recipe if model else None

    @property
    def known_members(self) -> np.ndarray:
        """For each candidate 1, 0 or UNKNOWN. Only the scores of unknown rows are used."""
        return _declared("known_members", self.given.get("known_members"))

    @property
    def lab(self) -> Lab:
        return _declared("shadows or weights", self.given.get("lab"))


def _declared(need: str, value: T | None) -> T:
    if value is None:
        raise RunError(f"the attack asked for evidence that its `needs` do not include: {need}")
    return value
