"""Descriptions of models and samples that may not exist yet.

A spec lists everything that decides its result. Its `key` is a digest of that list, under which the store keeps the
result, so equal work is done only once. `tests/generators/test_keys.py` pins the keys.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from raytab.generators.base import Recipe
from raytab.generators.registry import generator_class
from raytab.generators.saved import SavedModel
from raytab.support.devices import GpuUse
from raytab.tables import Schema, Table


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A model to be trained with `recipe` and `seed`, on real rows or on another model's sample."""

    name: str  # shown in progress and messages, and not part of the key
    recipe: Recipe
    rows: "Table | SampleSpec"
    seed: int
    parent: "ModelSpec | SavedModel | None" = None  # the model to fine-tune

    @cached_property
    def key(self) -> str:
        """The digest under which the store keeps this model."""
        recipe = self.recipe.model_dump(mode="json", exclude=set(self.recipe.not_in_key))
        numerics = generator_class(self.recipe.name).numerics
        parent_key = self.parent.key if self.parent else None
        return _digest("model", recipe, numerics, self.rows.digest, self.seed, parent_key)

    @property
    def inputs(self) -> list["Spec"]:
        """The sample and the parent model, if any, that must exist before this model is trained."""
        return [spec for spec in (self.rows, self.parent) if isinstance(spec, ModelSpec | SampleSpec)]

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
        return _digest("model", self.recipe.model_dump(mode="json"), len(self.rows), len(self.rows.schema.features))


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
        return _digest("sample", self.model.key, self.size, self.seed)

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
        return _digest("sample", self.model.workload, self.size)


Spec = ModelSpec | SampleSpec


def with_inputs(specs: Iterable[Spec]) -> list[Spec]:
    """Return `specs` and everything that they depend on, each once and after its inputs."""
    ordered: dict[str, Spec] = {}
    for spec in specs:
        for needed in (*with_inputs(spec.inputs), spec):
            ordered.setdefault(needed.key, needed)
    return list(ordered.values())


def _gpu_use(recipe: Recipe) -> GpuUse:
    return generator_class(recipe.name).gpu_use if recipe.may_use_gpu() else "never"


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
