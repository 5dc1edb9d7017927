"""TabDiff's training loop.

The numeric loss fades out over the run, and the learning rate falls on plateaus. The result is not the last weights
but a moving average of them, taken at the point in the second half of training where its loss was lowest.
"""

import copy

import torch
from torch import Tensor, nn

from raytab.generators.base import Training
from raytab.generators.nn.epochs import EpochLoop
from raytab.generators.tabdiff.diffusion import Diffusion
from raytab.generators.tabdiff.recipe import TabDiffRecipe
from raytab.support.errors import RunError
from raytab.support.seeds import derive_seed

_PAPER_DECAY, _PAPER_EPOCHS = 0.997, 8000
_CANDIDATES = 20  # averages compared over the second half of training
_COMPARISON_ROWS = 4096


class Trainer(nn.Module):
    """Trains a copy of `kept`, and writes the best moving average of that copy's weights back into `kept`.

    The trainer is itself a module, so that a checkpoint includes its counters along with the weights.
    """

    lowest_loss: Tensor
    stagnant_epochs: Tensor
    rate: Tensor
    kept_loss: Tensor

    def __init__(
        self, kept: Diffusion, recipe: TabDiffRecipe, numbers: Tensor, codes: Tensor, training: Training
    ) -> None:
        super().__init__()
        self.kept = kept
        self.live = copy.deepcopy(kept)
        self.average = copy.deepcopy(kept)
        self.recipe = recipe
        self.numbers = numbers
        self.codes = codes
        self.seed = training.seed
        self.journal = training.journal
        self.epochs = recipe.epochs_for(len(numbers))
        self.optimizer = torch.optim.Adam(self.live.parameters(), recipe.learning_rate, fused=True)
        self.rng = self._stream("batches")
        self.register_buffer("lowest_loss", torch.tensor(torch.inf))
        self.register_buffer("stagnant_epochs", torch.tensor(0))
        self.register_buffer("rate", torch.tensor(recipe.learning_rate))
        self.register_buffer("kept_loss", torch.tensor(torch.inf))

    def run(self) -> None:
        """Train until the epochs or the patience run out, from the journal's checkpoint if it has one."""
        stride = max(self.epochs // (2 * _CANDIDATES), 1)
        for epoch in EpochLoop(self, [self.optimizer], self.rng).epochs(self.epochs, self.journal):
            loss = self._epoch(numeric_weight=1 - epoch / self.epochs)
            self._update_average(epoch)
            self._track_plateau(loss)
            if self.stagnant_epochs == self.recipe.patience:
                break
            if 2 * epoch >= self.epochs and epoch % stride == 0:
                self._keep_average_if_best()
        self._keep_average_if_best()
        if not self.kept_loss.isfinite():
            raise RunError("training diverged. Lower generator.learning_rate.")

    def _stream(self, purpose: str) -> torch.Generator:
        return torch.Generator(self.numbers.device).manual_seed(derive_seed(self.seed, purpose))

    def _epoch(self, numeric_weight: float) -> Tensor:
        """Train for one epoch, and return its mean loss without `numeric_weight`, so that epochs are comparable."""
        self.optimizer.param_groups[0]["lr"] = float(self.rate)
        order = torch.randperm(len(self.numbers), generator=self.rng, device=self.rng.device)
        total = self.numbers.new_zeros(())
        for rows in order.split(self.recipe.batch_size):
            numeric, categorical = self.live.losses(self.numbers[rows], self.codes[rows], self.rng)
            self.optimizer.zero_grad()
            (numeric_weight * numeric + categorical).backward()
            self.optimizer.step()
            total += (numeric + categorical).detach() * len(rows)
        return total.cpu() / len(order)

    @torch.no_grad()
    def _update_average(self, epoch: int) -> None:
        # The paper's decay would leave a short or stopped run with mostly its initial weights. So it is
        # scaled to the run's length, and warms up.
        decay = min(_PAPER_DECAY ** (_PAPER_EPOCHS / self.epochs), epoch / (epoch + 10))
        for average, live in zip(self.average.parameters(), self.live.parameters(), strict=True):
            average.lerp_(live, 1 - decay)

    def _track_plateau(self, loss: Tensor) -> None:
        if loss < self.lowest_loss:
            self.lowest_loss.copy_(loss)
            self.stagnant_epochs.zero_()
            return
        self.stagnant_epochs += 1
        if self.stagnant_epochs % self.recipe.plateau == 0:
            self.rate *= 0.9

    @torch.no_grad()
    def _keep_average_if_best(self) -> None:
        # Every average is scored on the same rows and noise, or the luckiest draw would win.
        rng = self._stream("comparison")
        rows = torch.randint(len(self.numbers), (_COMPARISON_ROWS,), generator=rng, device=rng.device)
        batches = rows[: 16 * len(self.numbers)].split(self.recipe.batch_size)
        losses = [self.average.losses(self.numbers[part], self.codes[part], rng) for part in batches]
        loss = torch.stack(losses).sum().cpu()
        if loss < self.kept_loss:
            self.kept_loss.copy_(loss)
            self.kept.load_state_dict(self.average.state_dict())
