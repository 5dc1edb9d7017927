"""The interfaces that a generator implements, and the values that pass through them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import torch

from raytab.support.devices import GpuUse
from raytab.support.settings import Settings
from raytab.tables import Schema, Table


class Recipe(Settings):
    """A generator's name and settings. A recipe is stored with its model, so it must hold no secret.

    Every field outside `not_in_key` is part of a model's key, so adding or renaming one orphans the stored models.
    The `*_flops` methods feed a dry run's time estimate, and return 0 if the cost is unknown.
    """

    name: str
    not_in_key: ClassVar[frozenset[str]] = frozenset()  # settings that change how the work runs, not its result
    can_shorten: ClassVar[bool] = False  # whether `shortened` works, which the fine-tuned copy attack needs

    def check(self, schema: Schema) -> None:
        """Raise `InputError` if this recipe cannot work on a table with this schema, before any time is spent."""

    def may_use_gpu(self) -> bool:
        """Return False if these settings keep the generator off the GPU, whatever its `gpu_use` says."""
        return True

    def shortened(self, share: float, rate_share: float = 1) -> Self:
        """Return this recipe with `share` of its work, at `rate_share` of its learning rate, for fine-tuning.

        Only a recipe whose `can_shorten` is true has this.
        """
        raise NotImplementedError

    def pass_flops(self, schema: Schema) -> float:
        """Return the floating-point operations of one row's pass through the denoiser, if there is one."""
        return 0

    def training_flops(self, rows: int, schema: Schema) -> float:
        """Return the floating-point operations of training on `rows` rows."""
        return 0

    def sampling_flops(self, rows: int, schema: Schema) -> float:
        """Return the floating-point operations of sampling `rows` rows."""
        return 0


@dataclass(frozen=True)
class State:
    """A model or checkpoint in a form that is stored without pickle: `arrays` as safetensors, and `facts` as JSON."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


class Journal:
    """Receives the checkpoints, progress and warnings of one fit or one sampling run.

    This base class discards them all. The engine's subclass keeps them in the store.
    """

    def resume(self) -> State | None:
        """Return the last checkpoint of this same work if it was interrupted, and otherwise None."""
        return None

    def checkpoint_due(self) -> bool:
        """Return whether it is time to save another checkpoint."""
        return False

    def checkpoint(self, state: State) -> None:
        """Save `state`, for `resume` to return after an interruption."""

    def report(self, share_done: float) -> None:
        """Record how much of the work is done, from 0 to 1."""

    def warn(self, message: str) -> None:
        """Add `message` to the result's warnings. It must hold no cell value."""


NO_JOURNAL = Journal()


@dataclass(frozen=True)
class Training:
    """What `Generator.fit` needs besides a recipe and rows."""

    seed: int
    parent: "Generator | None" = None  # a model to fine-tune
    journal: Journal = NO_JOURNAL
    first_timesteps: int | None = None  # fine-tune only at so many of the least noisy; for recipes that `can_shorten`


class Generator(ABC):
    """A fitted model of a table. The same recipe, rows and seed give the same model on the same CPU."""

    recipe_class: ClassVar[type[Recipe]]
    fine_tunes: ClassVar[bool] = False  # whether `fit` can start from `Training.parent`
    # A version that is part of each model's key. Raise it when a change to the code gives the same inputs a different
    # model, beyond rounding, so that stored models are trained again.
    numerics: ClassVar[int] = 1
    gpu_use: ClassVar[GpuUse] = "unknown"  # a cluster reserves part of a GPU for the work, unless this is "never"
    trains: ClassVar[bool] = True  # False if `fit` only keeps the rows, and so needs no GPU
    recipe: Any
    schema: Schema

    @classmethod
    @abstractmethod
    def fit(cls, recipe: Any, table: Table, training: Training) -> Self:
        """Train on `table` with `recipe`, which is an instance of `recipe_class`, and return the model."""

    @abstractmethod
    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        """Return `rows` synthetic rows with the training table's schema. The same seed gives the same rows."""

    @abstractmethod
    def state(self) -> State:
        """Return what `restore` needs to rebuild this model, apart from its recipe and schema."""

    @classmethod
    @abstractmethod
    def restore(cls, recipe: Any, schema: Schema, state: State) -> Self:
        """Rebuild a model from its recipe, its schema and what `state` returned."""


class Denoising(ABC):
    """The interface that the white-box attacks need from a diffusion model."""

    @property
    @abstractmethod
    def timesteps(self) -> int:
        """The number of timesteps, T. They run from 0, the least noisy, to T − 1."""

    @abstractmethod
    def encode(self, table: Table) -> torch.Tensor:
        """Return `table` in this model's own encoding and on its device, as rows × d.

        The width d must depend on the schema alone, so that a target and its shadows can share noise vectors.
        """

    @abstractmethod
    def residuals(self, x: torch.Tensor, noise: torch.Tensor, t: int) -> torch.Tensor:
        """Add noise to encoded rows, and return the model's error in undoing it.

        Args:
            x: The output of `encode`, as rows × d.
            noise: Standard normal vectors, as noises × d. Each is applied to every row.
            t: The timestep, which sets how strong the noise is.

        Returns:
            The errors, as rows × noises × d. They tend to be smaller for training rows.
        """


class Autoencoding(ABC):
    """The interface that the white-box attacks need from a latent diffusion model's autoencoder."""

    @abstractmethod
    def reconstruction_errors(self, table: Table) -> torch.Tensor:
        """Encode and decode each row, and return the loss in each column, as rows × d.

        The width d must depend on the schema alone, so that a target can be compared with its shadows.
        """
