"""What an attack is given: a release to attack, and whatever else the attacker knows."""

import threading
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypedDict, TypeVar, Unpack, cast

import numpy as np
import pandas as pd

from raytab.attacks.lab import Lab
from raytab.generators import Denoising, Recipe, generator_class
from raytab.generators.base import Autoencoding
from raytab.generators.clavaddpm import LinkedModel
from raytab.generators.clavaddpm.specs import LinkedModelSpec, LinkedSampleSpec
from raytab.generators.specs import ModelSpec, SampleSpec
from raytab.support.errors import RunError
from raytab.tables import Schema, Table
from raytab.tables.linked import People

Need = Literal[
    "synthetic",
    "reference",
    "shadows",
    "warm_shadows",
    "weights",
    "known_members",
    "identifiers",
    "encoding",
    "autoencoder",
    "linked",
]
UNKNOWN = -1  # in `known_members`, a candidate whose membership the attacker does not know
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Release:
    """Rows to score against one model. What an attack may not see is None."""

    name: str
    candidates: Table
    synthetic: Table | SampleSpec | None
    model: ModelSpec | Denoising | None
    # For linked tables, these stand in for `model`, and for `synthetic` until it has been sampled.
    linked_model: LinkedModelSpec | LinkedModel | None = field(default=None, kw_only=True)
    linked_sample: LinkedSampleSpec | None = field(default=None, kw_only=True)

    @property
    def has_autoencoder(self) -> bool:
        """Whether the model is a latent diffusion model, whose autoencoder can be attacked too."""
        model_class = generator_class(self.model.recipe.name) if isinstance(self.model, ModelSpec) else type(self.model)
        return issubclass(model_class, Autoencoding)


@dataclass(frozen=True, eq=False)
class Shadow(Release):
    """A release of the attacker's own making, so its labels are known."""

    synthetic: Table | SampleSpec
    model: ModelSpec | None  # None if it was trained elsewhere
    training: Table
    is_member: np.ndarray  # for each candidate

    def unlabelled(self) -> Release:
        """Return this shadow as a target, without what it was trained on."""
        return Release(**{own.name: getattr(self, own.name) for own in fields(Release)})

    def trained_on(self, rows: Table) -> np.ndarray:
        """Mark the rows that this shadow was trained on."""
        return np.isin(rows.row_keys, self.training.row_keys)

    def unused(self, reference: Table) -> Table:
        """Return the reference without this shadow's own rows, as a target's is, unless no others are left."""
        spare = ~self.trained_on(reference) & ~np.isin(reference.row_keys, self.candidates.row_keys)
        return reference.take(spare) if spare.sum() > 1 else reference


@dataclass(frozen=True, eq=False)
class WarmShadow:
    """A shadow that starts from the target's weights. It is white-box, and so releases no sample."""

    model: ModelSpec  # with the target's recipe, which an attack shortens
    training: Table
    candidates: Table
    is_member: np.ndarray  # for each candidate
    target_rows: int  # how many rows the target was trained on


@dataclass(frozen=True, eq=False)
class Identifiers:
    """The text that is not among a table's features: IDs, names and notes."""

    candidates: Mapping[str, pd.Series]  # by column, each candidate's value
    released: Sequence[pd.Series]  # every column of IDs, text or labels in the release
    # For a column that has any number of values for each candidate, as a child table's has: whose each value is.
    owners: Mapping[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Encoding:
    """What a saved model keeps in order to encode rows. It was all read from the training rows."""

    schema: Schema  # the model's own, with only the labels that it knows
    quantiles: np.ndarray  # evenly spaced levels × features
    training_rows: int


class Knowledge(TypedDict, total=False):
    """What an attacker has besides the target. The properties of `Evidence` describe each field."""

    reference: Table
    shadows: list[Shadow]
    warm_shadows: list[WarmShadow]
    known_members: np.ndarray | None  # None until the suite reveals some
    identifiers: Identifiers
    encoding: Encoding
    separate_releases: list[Table]
    all_candidates: list[Table]
    people: np.ndarray
    training_people: int
    lab: Lab


class Memo:
    """A cache of work that attacks share. Each item is computed once, even when attacks run side by side."""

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
    given: Knowledge
    once: Memo = field(default_factory=Memo)  # shared among a job's targets
    once_for_target: Memo = field(default_factory=Memo)

    @property
    def available(self) -> set[Need]:
        """The needs that this evidence can meet."""
        present: dict[Need, bool] = {
            "synthetic": self.target.synthetic is not None,
            "weights": self.target.model is not None or self.target.linked_model is not None,
            "autoencoder": self.target.has_autoencoder,
            "reference": "reference" in self.given,
            "shadows": "shadows" in self.given,
            "warm_shadows": "warm_shadows" in self.given,
            "known_members": "known_members" in self.given,
            "identifiers": "identifiers" in self.given,
            "encoding": "encoding" in self.given or isinstance(self.target.linked_model, LinkedModel),
            "linked": isinstance(self.candidates, People),
        }
        return {need for need, there in present.items() if there}

    def only(self, needs: Collection[Need]) -> "Evidence":
        """Return this evidence without whatever `needs` does not name."""
        target = replace(
            self.target,
            synthetic=self.target.synthetic if "synthetic" in needs else None,
            model=self.target.model if "weights" in needs else None,
            linked_model=self.target.linked_model if "weights" in needs else None,
            linked_sample=self.target.linked_sample if "synthetic" in needs else None,
        )
        allowed = {*needs, "lab", "all_candidates"}
        if "synthetic" in needs:
            allowed.add("separate_releases")
        given = {name: value for name, value in self.given.items() if name in allowed}
        return replace(self, target=target, given=cast(Knowledge, given))

    def adding(self, **given: Unpack[Knowledge]) -> "Evidence":
        """Return this evidence with more knowledge."""
        return replace(self, given=self.given | given)

    def against(self, synthetic: Table) -> "Evidence":
        """Return this evidence with other synthetic rows, and without the work that was done on the present ones."""
        return replace(
            self, target=replace(self.target, synthetic=synthetic, linked_sample=None), once_for_target=Memo()
        )

    @property
    def candidates(self) -> Table:
        """The real rows to score, members and non-members in random order."""
        return self.target.candidates

    @property
    def synthetic(self) -> Table:
        """The target's synthetic rows. Several releases are joined into one table."""
        return self.rows_of(self.target)

    @property
    def separate_releases(self) -> list[Table]:
        """The releases that `synthetic` joins, if there are several."""
        return self.given.get("separate_releases", [])

    def rows_of(self, release: Release) -> Table:
        """Return the synthetic rows of the target or of a shadow."""
        rows = _declared("synthetic", release.synthetic)
        return rows if isinstance(rows, Table) else self.lab.rows(rows)

    @property
    def reference(self) -> Table:
        """Real rows from the same population, in random order, none of them candidates."""
        return _declared("reference", self.given.get("reference"))

    @property
    def shadows(self) -> list[Shadow]:
        """The attacker's own releases, whose members are known."""
        return _declared("shadows", self.given.get("shadows"))

    @property
    def warm_shadows(self) -> list[WarmShadow]:
        """Shadows to be trained from the weights of the job's first target, on rows whose membership is known."""
        return _declared("warm_shadows", self.given.get("warm_shadows"))

    @property
    def all_candidates(self) -> list[Table]:
        """Every target's candidates, so that models which train on candidates can serve the whole job."""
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
    def identifiers(self) -> Identifiers:
        """The candidates' IDs and text, and the text of the release."""
        return _declared("identifiers", self.given.get("identifiers"))

    @property
    def encoding(self) -> Encoding:
        """The labels and numbers that a saved model keeps beside its weights."""
        return _declared("encoding", self.given.get("encoding"))

    @property
    def people(self) -> np.ndarray:
        """For a risk: each candidate's person, numbered from 0 in order of appearance."""
        return _declared("people", self.given.get("people"))

    @property
    def training_people(self) -> int:
        """For a risk: how many of the candidates' people are members."""
        return _declared("training_people", self.given.get("training_people"))

    @property
    def lab(self) -> Lab:
        """The engine, which builds models and does heavy work."""
        return _declared("shadows or weights", self.given.get("lab"))


def _declared(need: str, value: T | None) -> T:
    if value is None:
        raise RunError(f"the attack asked for evidence that its `needs` do not include: {need}")
    return value
