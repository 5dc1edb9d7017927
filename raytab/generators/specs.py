"""Descriptions of models and samples that may not exist yet.

A spec lists everything that decides its result. Its `key` is a digest of that list, under which the store keeps the
result, so equal work is done only once. `tests/generators/test_keys.py` pins the keys.
"""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar, Literal

from raytab.generators.base import Journal, Recipe, State
from raytab.generators.registry import generator_class
from raytab.generators.saved import SavedModel
from raytab.support.caching import cached_property
from raytab.support.devices import GpuUse
from raytab.tables import Schema, Table


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A model to be trained with `recipe` and `seed`, on real rows or on another model's sample."""

    name: str  # shown in progress and messages, and not part of the key
    recipe: Recipe
    rows: "Table | SampleSpec | DerivedRows"
    seed: int
    parent: "ModelSpec | SavedModel | None" = None  # the model to fine-tune
    first_timesteps: int | None = None  # as in `Training`; such a model is for probing, and not for sampling

    @cached_property
    def key(self) -> str:
        """The digest under which the store keeps this model."""
        recipe = self.recipe.model_dump(mode="json", exclude=set(self.recipe.not_in_key))
        numerics = generator_class(self.recipe.name).numerics
        parent_key = self.parent.key if self.parent else None
        limit = [self.first_timesteps] if self.first_timesteps else []  # other models keep the keys that they had
        return digest_of("model", recipe, numerics, self.rows.digest, self.seed, parent_key, *limit)

    @property
    def inputs(self) -> list["Spec"]:
        """The source of the rows and the parent model, if any, that must exist before this model is trained."""
        source = self.rows.source if isinstance(self.rows, DerivedRows) else self.rows
        return [spec for spec in (source, self.parent) if isinstance(spec, Spec)]

    @property
    def flops(self) -> float:
        """The floating-point operations of training, or 0 if they are unknown."""
        return self.recipe.training_flops(len(self.rows), self.rows.schema)

    @property
    def gpu_use(self) -> GpuUse:
        """Whether training uses a GPU."""
        return _gpu_use(self.recipe) if generator_class(self.recipe.name).trains else "never"

    @property
    def workload(self) -> str:
        """A digest that is equal for models which need about the same memory to train."""
        return digest_of("model", self.recipe.model_dump(mode="json"), len(self.rows), len(self.rows.schema.features))


@dataclass(frozen=True, eq=False)
class SampleSpec:
    """A sample of `size` rows to be drawn from `model`. It can stand for a `Table` as another model's rows."""

    model: ModelSpec
    size: int
    seed: int

    def __len__(self) -> int:
        return self.size

    @property
    def name(self) -> str:
        """The name that is shown in progress and messages."""
        return f"sample of {self.model.name}"

    @property
    def schema(self) -> Schema:
        """The schema that the sample will have."""
        return self.model.rows.schema

    @cached_property
    def key(self) -> str:
        """The digest under which the store keeps this sample."""
        return digest_of("sample", self.model.key, self.size, self.seed)

    @property
    def digest(self) -> str:
        """The key again, under the name that `Table` gives to the digest of its rows."""
        return self.key

    @property
    def inputs(self) -> list["Spec"]:
        """The model that must exist before this sample is drawn."""
        return [self.model]

    @property
    def flops(self) -> float:
        """The floating-point operations of sampling, or 0 if they are unknown."""
        return self.model.recipe.sampling_flops(self.size, self.schema)

    @property
    def gpu_use(self) -> GpuUse:
        """Whether sampling uses a GPU."""
        return _gpu_use(self.model.recipe)

    @property
    def workload(self) -> str:
        """A digest that is equal for samples which need about the same memory to draw."""
        return digest_of("sample", self.model.workload, self.size)


class StepSpec(ABC):
    """Any other work whose result the store keeps, such as a clustering of linked tables. It builds itself."""

    name: str
    entry_kind: ClassVar[Literal["models", "samples"]]

    @property
    @abstractmethod
    def key(self) -> str:
        """The digest under which the store keeps the result."""

    @property
    @abstractmethod
    def inputs(self) -> list["Spec"]:
        """The entries that must exist before this one is built."""

    @abstractmethod
    def build(self, read: "Read", journal: Journal) -> State:
        """Do the work. The result's facts must have a `content`: a few words for `raytab store list`."""

    @property
    def flops(self) -> float:
        """The floating-point operations of the work, or 0 if they are few."""
        return 0

    @property
    def gpu_use(self) -> GpuUse:
        """Whether the work uses a GPU."""
        return "never"

    @property
    def workload(self) -> str:
        """A digest that is equal for steps which need about the same memory."""
        return self.key


class DerivedRows(ABC):
    """Rows that are worked out from an entry of the store. They can stand for a `Table` as a model's rows."""

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of rows, or an estimate of it."""

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """The schema that the rows will have."""

    @property
    @abstractmethod
    def digest(self) -> str:
        """A digest of all that decides the rows."""

    @property
    @abstractmethod
    def source(self) -> "Spec":
        """The entry that must exist before the rows are loaded."""

    @abstractmethod
    def load(self, read: "Read") -> Table:
        """Return the rows."""


Spec = ModelSpec | SampleSpec | StepSpec
Read = Callable[[Spec], State]  # returns the entry of a spec that has been built


def with_inputs(specs: Iterable[Spec]) -> list[Spec]:
    """Return `specs` and everything that they depend on, each once and after its inputs."""
    ordered: dict[str, Spec] = {}

    def add(spec: Spec) -> None:
        if spec.key not in ordered:
            for needed in spec.inputs:
                add(needed)
            ordered[spec.key] = spec

    for spec in specs:
        add(spec)
    return list(ordered.values())


def _gpu_use(recipe: Recipe) -> GpuUse:
    return generator_class(recipe.name).gpu_use if recipe.may_use_gpu() else "never"


def digest_of(*parts: object) -> str:
    """Return the key of whatever `parts`, which JSON must be able to hold, describe."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
