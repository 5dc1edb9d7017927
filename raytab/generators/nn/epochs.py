"""Training by epochs: how many, and a loop over them that survives interruption."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import nn

from raytab.generators.base import Journal, Recipe, State
from raytab.generators.nn.layers import load_weights, weights_of
from raytab.support.errors import RunError


class EpochRecipe(Recipe):
    usual_epochs: ClassVar[int] = 300
    step_budget: ClassVar[int]

    epochs: PositiveInt | None = None  # None: `usual_epochs`, or as many as fit in `step_budget`
    batch_size: PositiveInt = 500
    learning_rate: PositiveFloat = 1e-3

    def steps_per_epoch(self, rows: int) -> int:
        return math.ceil(rows / self.batch_size)

    def epochs_for(self, rows: int) -> int:
        return self.epochs or min(self.usual_epochs, math.ceil(self.step_budget / self.steps_per_epoch(rows)))


@dataclass(frozen=True)
class Progress:
    """All that changes during training."""

    module: nn.Module
    optimizers: Sequence[torch.optim.Optimizer]
    rng: torch.Generator

    def epochs(self, count: int, journal: Journal) -> Iterator[int]:
        """The epochs still to run. After each come a check for divergence, a report and any checkpoint."""
        checkpoint = journal.resume()
        for epoch in range(self._restore(checkpoint) if checkpoint else 0, count):
            yield epoch
            if not torch.stack([weight.detach().sum() for weight in self.module.parameters()]).isfinite().all():
                raise RunError(f"training diverged by epoch {epoch + 1}. Lower generator.learning_rate.")
            journal.report((epoch + 1) / count)
            if journal.checkpoint_due():
                journal.checkpoint(self._snapshot(epoch + 1))

    def _snapshot(self, epochs_done: int) -> State:
        arrays = {**weights_of(self.module), "rng": self.rng.get_state().numpy()}
        for number, optimizer in enumerate(self.optimizers):
            for weight, moments in optimizer.state_dict()["state"].items():
                for name, tensor in moments.items():
                    arrays[f"optimizer{number}/{weight}/{name}"] = tensor.cpu().numpy().copy()
        return State(arrays, {"epochs": epochs_done, "device": self.rng.device.type})

    def _restore(self, state: State) -> int:
        load_weights(self.module, state.arrays)
        for number, optimizer in enumerate(self.optimizers):
            moments: dict[int, dict[str, torch.Tensor]] = {}
            for key, array in state.arrays.items():
                if key.startswith(f"optimizer{number}/"):
                    _, weight, name = key.split("/")
                    moments.setdefault(int(weight), {})[name] = torch.tensor(array)
            optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
        if state.facts["device"] == self.rng.device.type:  # CPU and CUDA generators share no state
            self.rng.set_state(torch.tensor(state.arrays["rng"]))
        return state.facts["epochs"]
