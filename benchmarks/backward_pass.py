"""Time TabDDPM's hand-written backward pass against autograd with autocast. It needs no Ray and no data.

    python benchmarks/backward_pass.py

Each contender takes whole training steps: drawing a batch, the two passes, and fused AdamW. On a CPU the clock is
the CPU time of one thread, so that other programs disturb it less. On a GPU it is wall time, and each step is
one CUDA graph.
"""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from raytab.generators import Journal
from raytab.generators.nn.cuda_graphs import graphed
from raytab.generators.tabddpm import TabDDPMRecipe
from raytab.generators.tabddpm.network import Denoiser
from raytab.generators.tabddpm.training import Trainer
from raytab.support.devices import best_device, has_bfloat16

DEVICE = best_device()
COLUMNS = 8  # as in Berka
ROUNDS = 21
# Each size has its settings, and the number of steps in one timing on a CPU.
SIZES = {
    "paper": ({"layers": (512, 1024, 1024, 1024, 1024, 512), "timesteps": 2000, "batch_size": 4096}, 1),
    "berka-small": ({"layers": (256, 256, 256, 256), "timesteps": 200, "batch_size": 512}, 50),
}


class PrintingJournal(Journal):
    """Prints warnings, because a failed graph capture would make the comparison unfair."""

    def warn(self, message: str) -> None:
        print(message)


class AutocastTrainer(Trainer):
    """The plain alternative: it runs the whole network under autocast, and steps with stock fused AdamW."""

    def __init__(self, network: Denoiser, recipe: TabDDPMRecipe, data: Tensor, seed: int) -> None:
        super().__init__(network, recipe, data, seed)
        self.network = network
        self.optimizer = torch.optim.AdamW(
            network.parameters(), recipe.learning_rate, fused=True, capturable=data.is_cuda
        )
        in_bfloat16 = recipe.precision == "bfloat16"
        self.autocast = torch.autocast(DEVICE.type, torch.bfloat16, enabled=in_bfloat16, cache_enabled=False)

    def predict(self, x: Tensor, t: Tensor) -> Tensor:
        with self.autocast:
            return self.network(x, t)

    def step(self) -> None:
        x, t, epsilon = self.draw_batch()
        self.optimizer.zero_grad()
        torch.nn.functional.mse_loss(self.predict(x, t).float(), epsilon).backward()
        self.optimizer.step()

    def fastest_step(self, journal: Journal) -> Callable[[], None]:
        return graphed(self.step, [], self.rng, journal)


class TunedAutocastTrainer(AutocastTrainer):
    """Autograd with the hand-written pass's other choices, so that only the backward pass and its buffers differ.

    It embeds each timestep once, applies ReLU in place, and keeps the input and output layers in float32.
    """

    def predict(self, x: Tensor, t: Tensor) -> Tensor:
        _, _, project, *hidden, output = self.network.layers
        h = project(x)
        with self.autocast:
            embeddings = self.network.embed_time(torch.arange(self.recipe.timesteps, device=DEVICE))
            h = h + embeddings.float().index_select(0, t)
            for layer in hidden:
                h = layer(h).relu_()
        return output(h.float())


def clock() -> float:
    """Return seconds of CPU time, or on a GPU the wall time once its queued work is done."""
    if DEVICE.type == "cpu":
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


def step_seconds(trainers: list[Trainer], steps: int) -> np.ndarray:
    """Return the seconds of one step, as trainers × rounds. Trainers take turns, so a busy spell slows them alike."""
    step_functions = [trainer.fastest_step(PrintingJournal()) for trainer in trainers]
    seconds = np.empty((len(trainers), 1 + ROUNDS))
    for round_number in range(1 + ROUNDS):
        for position, step in enumerate(step_functions):
            start = clock()
            for _ in range(steps):
                step()
            seconds[position, round_number] = (clock() - start) / steps
    return seconds[:, 1:]  # the first round warms up


def comparison(seconds: np.ndarray, by_hand: np.ndarray) -> str:
    """Format a contender's median time, and the quartiles of its ratio to the hand-written pass in the same round."""
    low, median, high = np.quantile(seconds / by_hand, [0.25, 0.5, 0.75])
    return f"{1000 * np.median(seconds):.2f}, {median:.2f}× ({low:.2f} to {high:.2f})"


def main() -> None:
    torch.set_num_threads(1)
    data = torch.randn(20_000, COLUMNS, generator=torch.Generator().manual_seed(0)).to(DEVICE)
    precisions = ["bfloat16", "float32"] if has_bfloat16(DEVICE) else ["float32"]
    print(f"Milliseconds a step on {DEVICE.type}, median of {ROUNDS}, then its ratio to by hand (with quartiles)")
    print(f"{'size':<13}{'precision':<10}{'by hand':>9}{'autocast':>32}{'tuned autocast':>32}")
    for size, (settings, cpu_steps) in SIZES.items():
        for precision in precisions:
            recipe = TabDDPMRecipe(**settings, precision=precision, steps=10**6, learning_rate=6e-4)
            trainers = [
                trainer_class(Denoiser(COLUMNS, recipe.layers, seed=0).to(DEVICE), recipe, data, seed=0)
                for trainer_class in (Trainer, AutocastTrainer, TunedAutocastTrainer)
            ]
            by_hand, *others = step_seconds(trainers, cpu_steps if DEVICE.type == "cpu" else 200)
            compared = "".join(f"{comparison(other, by_hand):>32}" for other in others)
            print(f"{size:<13}{precision:<10}{1000 * np.median(by_hand):9.2f}{compared}", flush=True)


if __name__ == "__main__":
    main()
