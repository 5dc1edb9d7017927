"""TabDDPM at the paper's size against plain eager float32. It needs no Ray and no data.

python benchmarks/diffusion.py
"""

import copy
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from timing import race

from raytab.attacks.probes import Losses, default_timesteps
from raytab.devices import best_device, has_bfloat16, hidden_dtype
from raytab.generators import Training
from raytab.generators.tabddpm import TabDDPM, TabDDPMRecipe
from raytab.generators.tabddpm.training import Trainer
from raytab.tables import Table, read_tables
from raytab.workflows.estimate import matmul_rate

DEVICE = best_device()
SCALE = 50 if DEVICE.type == "cuda" else 1  # how much more work a timing needs
PAPER = {"layers": (512, 1024, 1024, 1024, 1024, 512), "timesteps": 2000, "batch_size": 4096, "learning_rate": 6e-4}
PROBE = Losses(noises=300, timesteps=None, seed=0)
Work = Callable[[], object]


def training(model: TabDDPM, table: Table) -> tuple[Work, Work, float]:
    recipe, schedule, data = model.recipe, model.schedule, model.encode(table)
    network = copy.deepcopy(model.network)
    optimizer = torch.optim.AdamW(network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay)
    step = Trainer(copy.deepcopy(model.network), recipe.model_copy(update={"steps": 10**6}), data, 0).fastest_step()

    def eager() -> None:
        x = data[torch.randint(len(data), (recipe.batch_size,), device=DEVICE)]
        t, epsilon = torch.randint(recipe.timesteps, (len(x),), device=DEVICE), torch.randn_like(x)
        loss = (network(schedule.signal[t, None] * x + schedule.noise[t, None] * epsilon, t) - epsilon).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    passes = 3 * recipe.batch_size * SCALE
    return lambda: [eager() for _ in range(SCALE)], lambda: [step() for _ in range(SCALE)], passes


def features(model: TabDDPM, table: Table) -> tuple[Work, Work, float]:
    rows = table.take(slice(12 * SCALE))
    x, noise = model.encode(rows), PROBE.noise(model.codec.width).to(DEVICE)

    @torch.no_grad()
    def eager() -> None:
        for t in default_timesteps(model.timesteps):
            noisy = model.schedule.signal[t] * x[:, None] + model.schedule.noise[t] * noise
            predicted = model.network(noisy.flatten(0, 1), torch.full((len(x) * len(noise),), t, device=DEVICE))
            (predicted.view_as(noisy) - noise).square().mean(dim=2).cpu()

    return eager, lambda: PROBE(model, rows), len(rows) * 2100


def sampling(model: TabDDPM, table: Table) -> tuple[Work, Work, float]:
    """Ten timesteps, since each costs the same."""
    short = TabDDPM(model.recipe.model_copy(update={"timesteps": 10}), model.codec, model.network)
    rows, schedule, rng = 2000 * SCALE, short.schedule, torch.Generator(DEVICE)

    @torch.no_grad()
    def eager() -> None:
        x = torch.randn(rows, model.codec.width, device=DEVICE)
        for t in reversed(range(10)):
            predicted, beta = model.network(x, torch.full((rows,), t, device=DEVICE)), schedule.beta[t]
            x = (x - beta / schedule.noise[t] * predicted) / (1 - beta).sqrt() + beta.sqrt() * torch.randn_like(x)

    return eager, lambda: short.denoise(rows, rng), rows * 10


def main() -> None:
    table = read_tables({"train": pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 8)))}).tables["train"]
    print(f"{DEVICE.type}, {torch.get_num_threads()} threads")
    for precision in ["bfloat16"] * has_bfloat16(DEVICE) + ["float32"]:
        model = TabDDPM.fit(TabDDPMRecipe(**PAPER, steps=1, precision=precision), table, Training(0))
        rate = matmul_rate(hidden_dtype(model.recipe.precision, DEVICE))
        print(f"\n{precision}: matrix multiply {rate / 1e9:,.0f} GFLOP/s")
        for benchmark in (training, features, sampling):
            eager, ours, passes = benchmark(model, table)
            slow, fast = race(eager, ours)
            share = passes * model.recipe.pass_flops(table.schema) / fast / rate
            print(
                f"  {benchmark.__name__:<9} eager {slow:6.3f} s  raytab {fast:6.3f} s  "
                f"{slow / fast:4.1f}×  {share:4.0%} of that rate"
            )


if __name__ == "__main__":
    main()
