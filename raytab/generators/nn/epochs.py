"""Settings and a resumable loop for the generators that train by epochs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import nn

from raytab.generators.base import Journal, Recipe, State
from raytab.generators.nn.checkpoints import make_checkpoint, restore_checkpoint
from raytab.support.errors import RunError


class EpochRecipe(Recipe):
    """The settings of a generator that trains by epochs.

    Unless `epochs` is given, it trains for `usual_epochs`, or for fewer if those would take more than `step_budget`
    steps.
    """

    usual_epochs: ClassVar[int] = 300
    step_budget: ClassVar[int]

    epochs: PositiveInt | None = None
    batch_size: PositiveInt = 500
    learning_rate: PositiveFloat = 1e-3

    def steps_per_epoch(self, rows: int) -> int:
        """Return the number of batches in one epoch over `rows` rows."""
        return math.ceil(rows / self.batch_size)

    def epochs_for(self, rows: int) -> int:
        """Return the number of epochs to train for on a table of `rows` rows."""
        affordable = math.ceil(self.step_budget / self.steps_per_epoch(rows))
        return self.epochs or min(self.usual_epochs, affordable)


@dataclass(frozen=True)
class EpochLoop:
    """A loop over epochs that survives interruption. Its fields must hold everything that training changes."""

    module: nn.Module
    optimizers: Sequence[torch.optim.Optimizer]
    rng: torch.Generator

    def epochs(self, count: int, journal: Journal) -> Iterator[int]:
        """Restore the journal's checkpoint, if it has one, and yield the epochs out of `count` that remain.

        After each epoch, the loop checks for divergence, reports progress, and saves a checkpoint if one is due.
        """
        checkpoint = journal.resume()
        first = self._restore(checkpoint) if checkpoint else 0
        for epoch in range(first, count):
            yield epoch
            done = epoch + 1
            if self._diverged():
                raise RunError(f"training diverged by epoch {done}. Lower generator.learning_rate.")
            journal.report(done / count)
            if journal.checkpoint_due():
                journal.checkpoint(self._snapshot(done))

    def _diverged(self) -> bool:
        sums = torch.stack([weight.detach().sum() for weight in self.module.parameters()])
        return not sums.isfinite().all()

    def _snapshot(self, epochs_done: int) -> State:
        tensors = dict(self.module.state_dict())
        for number, optimizer in enumerate(self.optimizers):
            for parameter, moments in optimizer.state_dict()["state"].items():
                for name, tensor in moments.items():
                    tensors[f"optimizer{number}/{parameter}/{name}"] = tensor
        return make_checkpoint(tensors, self.rng, epochs=epochs_done)

    def _restore(self, checkpoint: State) -> int:
        """Load a checkpoint, and return the number of epochs that it had finished."""
        restore_checkpoint(checkpoint, self.module.state_dict(), self.rng)
        # An optimiser has no moments before its first step, so they cannot be overwritten in place.
        for number, optimizer in enumerate(self.optimizers):
            moments: dict[int, dict[str, torch.Tensor]] = {}
            for key, array in checkpoint.arrays.items():
                if key.startswith(f"optimizer{number}/"):
                    _, parameter, name = key.split("/")
                    moments.setdefault(int(parameter), {})[name] = torch.tensor(array)
            optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
        return checkpoint.facts["epochs"]
