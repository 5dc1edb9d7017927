"""TabDDPM's training loop. The rows stay on the device, and on a GPU each step is one CUDA graph."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from raytab.generators.base import Journal, Training
from raytab.generators.nn.checkpoints import make_checkpoint, restore_checkpoint
from raytab.generators.nn.cuda_graphs import Step, graphed
from raytab.generators.tabddpm.gradient import FlatDenoiser
from raytab.generators.tabddpm.network import Denoiser
from raytab.generators.tabddpm.recipe import TabDDPMRecipe
from raytab.generators.tabddpm.schedule import Schedule
from raytab.support.devices import hidden_dtype
from raytab.support.errors import RunError
from raytab.support.seeds import derive_seed

_STEPS_BETWEEN_SYNCS = 100  # reading the loss makes the host wait for the GPU


class Trainer:
    """Trains a denoiser in place on the encoded rows in `data`.

    Everything that a step changes is in `tensors` and `rng`, so those two make a whole checkpoint.
    """

    flat_class = FlatDenoiser

    def __init__(
        self, network: Denoiser, recipe: TabDDPMRecipe, data: Tensor, seed: int, first_timesteps: int | None = None
    ) -> None:
        self.recipe = recipe
        self.data = data
        self.timesteps = min(first_timesteps or recipe.timesteps, recipe.timesteps)  # how many are trained at
        self.schedule = Schedule.cosine(recipe.timesteps, data.device)
        dtype = hidden_dtype(recipe.precision, data.device)
        self.flat = self.flat_class(network, self.timesteps, dtype)
        self.rng = torch.Generator(data.device).manual_seed(seed)
        self.tensors = {
            "weights": self.flat.weights,
            "mean": torch.zeros_like(self.flat.weights),  # this and the next are AdamW's moments
            "square": torch.zeros_like(self.flat.weights),
            "step": data.new_zeros(()),
            "loss": data.new_zeros(()),
        }

    def draw_batch(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return a batch of noised rows x_t, their timesteps t, and the noise ε that was added."""
        size = self.recipe.batch_size
        device = self.data.device
        rows = torch.randint(len(self.data), (size,), generator=self.rng, device=device)
        t = torch.randint(self.timesteps, (size,), generator=self.rng, device=device)
        epsilon = torch.randn(size, self.data.shape[1], generator=self.rng, device=device)
        x = self.schedule.signal[t, None] * self.data[rows] + self.schedule.noise[t, None] * epsilon
        return x, t, self.targets(rows, epsilon)

    def targets(self, rows: Tensor, epsilon: Tensor) -> Tensor:
        """Return what the network should predict for these rows of `data`, once `epsilon` is added to them."""
        return epsilon

    def step(self) -> None:
        """Take one AdamW step on a fresh batch. The learning rate falls linearly to 0 over the run."""
        recipe = self.recipe
        state = self.tensors
        x, t, epsilon = self.draw_batch()
        loss = self.flat.backpropagate(x, t, epsilon)
        state["loss"].copy_(loss)
        adamw(
            params=[state["weights"]],
            grads=[self.flat.gradient],
            exp_avgs=[state["mean"]],
            exp_avg_sqs=[state["square"]],
            max_exp_avg_sqs=[],
            state_steps=[state["step"]],
            lr=recipe.learning_rate * (1 - state["step"] / recipe.steps),
            weight_decay=recipe.weight_decay,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            fused=True,
            capturable=self.data.is_cuda,
        )

    def fastest_step(self, journal: Journal) -> Step:
        """Return a function that does what `step` does: a CUDA graph on a GPU, and otherwise `step` itself."""
        return graphed(self.step, self.tensors.values(), self.rng, journal)


def train(network: Denoiser, recipe: TabDDPMRecipe, data: Tensor, training: Training) -> None:
    """Train `network` in place on the encoded rows in `data`."""
    trainer = Trainer(network, recipe, data, derive_seed(training.seed, "batches"), training.first_timesteps)
    run_trainer(trainer, training)


def run_trainer(trainer: Trainer, training: Training) -> None:
    """Take all of a trainer's steps, from the journal's checkpoint if it has one.

    Raises:
        RunError: The loss is no longer finite.
    """
    recipe = trainer.recipe
    checkpoint = training.journal.resume()
    if checkpoint:
        restore_checkpoint(checkpoint, trainer.tensors, trainer.rng)
    step = trainer.fastest_step(training.journal)
    done = int(trainer.tensors["step"])
    while done < recipe.steps:
        for _ in range(min(_STEPS_BETWEEN_SYNCS, recipe.steps - done)):
            step()
        done = int(trainer.tensors["step"])
        if not trainer.tensors["loss"].isfinite():
            raise RunError(f"training diverged by step {done}. Lower generator.learning_rate.")
        training.journal.report(done / recipe.steps)
        if training.journal.checkpoint_due():
            training.journal.checkpoint(make_checkpoint(trainer.tensors, trainer.rng))
