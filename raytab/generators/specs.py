"""Models and samples as values: each is described before it exists, and named by a digest."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from raytab.generators.base import Recipe
from raytab.generators.registry import generator_class
from raytab.tables import Schema, Table


@dataclass(frozen=True, eq=False)
class ModelSpec:
    name: str  # for people; not part of the key
    recipe: Recipe
    rows: "Table | SampleSpec"
    seed: int
    parent: "ModelSpec | None" = None

    @cached_property
    def key(self) -> str:
        recipe = self.recipe.model_dump(mode="json", exclude=set(self.recipe.not_in_key))
        numerics = generator_class(self.recipe.name).numerics
        return _digest("model", recipe, numerics, self.rows.digest, self.seed, self.parent and self.parent.key)

    @property
    def inputs(self) -> list["Spec"]:
        return [spec for spec in (self.rows, self.parent) if isinstance(spec, ModelSpec | SampleSpec)]

    @property
    def flops(self) -> float:
        return self.recipe.training_flops(len(self.rows), self.rows.schema)


@dataclass(frozen=True, eq=False)
class SampleSpec:
    model: ModelSpec
    size: int
    seed: int

    def __len__(self) -> int:
        return self.size

    @property
    def name(self) -> str:
        return f"sample of {self.model.name}"

    @property
    def schema(self) -> Schema:
        return self.model.rows.schema

    @cached_property
    def key(self) -> str:
        return _digest("sample", self.model.key, self.size, self.seed)

    @property
    def digest(self) -> str:
        return self.key

    @property
    def inputs(self) -> list["Spec"]:
        return [self.model]

    @property
    def flops(self) -> float:
        return self.model.recipe.sampling_flops(self.size, self.schema)


Spec = ModelSpec | SampleSpec


def with_inputs(specs: Iterable[Spec]) -> list[Spec]:
    """`specs` and all that they are made from, each once and after its inputs."""
    ordered: dict[str, Spec] = {}
    for spec in specs:
        for needed in (*with_inputs(spec.inputs), spec):
            ordered.setdefault(needed.key, needed)
    return list(ordered.values())


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
