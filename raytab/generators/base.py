"""What every generator is made of."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import torch

from raytab.support.settings import Settings
from raytab.tables import Schema, Table


class Recipe(Settings):
    """A generator's name and settings. It is stored with the model, so it holds no secret."""

    name: str
    not_in_key: ClassVar[frozenset[str]] = frozenset()  # settings that change how the work runs, not its result

    def check(self, schema: Schema) -> None:
        """Raise `InputError` now if training on such a table could not work."""

    def pass_flops(self, schema: Schema) -> float:
        """One row through a denoiser, if there is one."""
        return 0

    def training_flops(self, rows: int, schema: Schema) -> float:
        """For the time estimate of a dry run; 0 if unknown."""
        return 0

    def sampling_flops(self, rows: int, schema: Schema) -> float:
        return 0


@dataclass(frozen=True)
class State:
    """Whatever must outlive a process: arrays for safetensors, and facts for JSON."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


class Journal:
    """Where one fit or sampling run leaves word of itself. This one forgets; the engine's uses the store."""

    def resume(self) -> State | None:
        """The last checkpoint of this same work, if it was interrupted."""
        return None

    def checkpoint_due(self) -> bool:
        return False

    def checkpoint(self, state: State) -> None:
        pass

    def report(self, share_done: float) -> None:
        pass

    def warn(self, message: str) -> None:
        """A fact that belongs among the result's warnings. It must hold no cell value."""


NO_JOURNAL = Journal()


@dataclass(frozen=True)
class Training:
    seed: int
    parent: "Generator | None" = None  # a model to fine-tune
    journal: Journal = NO_JOURNAL


class Generator(ABC):
    """A fitted model. The same recipe, rows and seed give the same model on the same CPU."""

    recipe_class: ClassVar[type[Recipe]]
    fine_tunes: ClassVar[bool] = False  # whether `fit` can start from `Training.parent`
    numerics: ClassVar[int] = 1  # raise it when the same inputs come to give another model, rounding aside
    recipe: Any
    schema: Schema

    @classmethod
    @abstractmethod
    def fit(cls, recipe: Any, table: Table, training: Training) -> Self: ...

    @abstractmethod
    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table: ...

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def restore(cls, recipe: Any, schema: Schema, state: State) -> Self: ...


class Denoising(ABC):
    """A diffusion model as the white-box attacks see it."""

    @property
    @abstractmethod
    def timesteps(self) -> int:
        """T. Valid timesteps are 0 to T − 1, the least noisy first."""

    @abstractmethod
    def encode(self, table: Table) -> torch.Tensor:
        """Rows × d, through this model's own transform and on its device. d depends on the schema alone."""

    @abstractmethod
    def residuals(self, x: torch.Tensor, noise: torch.Tensor, t: int) -> torch.Tensor:
        """Rows × noises × d: the prediction error for each encoded row under each standard normal vector."""
