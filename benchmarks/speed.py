"""Each heavy part at the paper's size, against plain eager float32. It needs no Ray and no data.

python benchmarks/speed.py
"""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch
from timing import race

from raytab.attacks.discriminators import seeded_mlp
from raytab.attacks.lab import BLOCK_ROWS
from raytab.attacks.loss_classifier import ClassifierSettings, fit_classifier
from raytab.attacks.probes import Losses, default_timesteps
from raytab.devices import best_device, has_bfloat16, hidden_dtype
from raytab.generators import Training
from raytab.generators.tabddpm import TabDDPM, TabDDPMRecipe
from raytab.generators.tabddpm.training import Trainer
from raytab.neighbors import nearest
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

    flops = 3 * recipe.batch_size * SCALE * recipe.pass_flops(table.schema)
    return lambda: [eager() for _ in range(SCALE)], lambda: [step() for _ in range(SCALE)], flops


def features(model: TabDDPM, table: Table) -> tuple[Work, Work, float]:
    rows = table.take(slice(12 * SCALE))
    x, noise = model.encode(rows), PROBE.noise(model.codec.width).to(DEVICE)

    @torch.no_grad()
    def eager() -> None:
        for t in default_timesteps(model.timesteps):
            noisy = model.schedule.signal[t] * x[:, None] + model.schedule.noise[t] * noise
            predicted = model.network(noisy.flatten(0, 1), torch.full((len(x) * len(noise),), t, device=DEVICE))
            (predicted.view_as(noisy) - noise).square().mean(dim=2).cpu()

    return eager, lambda: PROBE(model, rows), len(rows) * 2100 * model.recipe.pass_flops(table.schema)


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

    return eager, lambda: short.denoise(rows, rng), rows * 10 * model.recipe.pass_flops(table.schema)


def classifier(model: TabDDPM, table: Table) -> tuple[Work, Work, float]:
    """The baseline holds the whole matrix on the device, where raytab fetches blocks."""
    rng, steps = np.random.default_rng(0), 15
    losses, labels = rng.random((12_000, 2100), dtype=np.float32), rng.random(12_000) < 0.5
    parts = [slice(start, start + BLOCK_ROWS) for start in range(0, len(losses), BLOCK_ROWS)]
    blocks = [(partial(losses.__getitem__, part), labels[part]) for part in parts]
    settings = ClassifierSettings(steps=steps, batch_size=6000, precision=model.recipe.precision)
    x, y = torch.tensor(losses, device=DEVICE), torch.tensor(labels, device=DEVICE).float()

    def eager() -> None:
        network = seeded_mlp([2100, 200, 200, 1], torch.nn.Tanh, 0).to(DEVICE)
        optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate)
        for _ in range(steps):
            rows = torch.randint(len(x), (6000,), device=DEVICE)
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(network(x[rows])[:, 0], y[rows]).backward()
            optimizer.step()

    return eager, lambda: fit_classifier(blocks, [], settings, 0), steps * 6000 * 2 * (2 * 2100 * 200 + 3 * 200 * 200)


def neighbors(model: TabDDPM, table: Table) -> tuple[Work, Work, float]:
    """The nearest 20 of 20,000 rows for 2,000, in 64 columns, which is too many for a tree."""
    queries, rows = np.split(np.random.default_rng(0).normal(size=(22_000, 64)).astype(np.float32), [2000])
    x, y = torch.tensor(queries, device=DEVICE), torch.tensor(rows, device=DEVICE)
    return (
        lambda: torch.cdist(x, y).topk(20, largest=False),
        lambda: nearest(queries, rows, 20),
        2 * queries.size * 20_000,
    )


def main() -> None:
    table = read_tables({"train": pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 8)))}).tables["train"]
    print(f"{DEVICE.type}, {torch.get_num_threads()} threads")
    for precision in ["bfloat16"] * has_bfloat16(DEVICE) + ["float32"]:
        model = TabDDPM.fit(TabDDPMRecipe(**PAPER, steps=1, precision=precision), table, Training(0))
        rate = matmul_rate(hidden_dtype(model.recipe.precision, DEVICE))
        print(f"\n{precision}: matrix multiply {rate / 1e9:,.0f} GFLOP/s")
        for benchmark in (training, features, sampling, classifier, neighbors):
            eager, ours, flops = benchmark(model, table)
            slow, fast = race(eager, ours)
            share = flops / fast / rate
            print(
                f"  {benchmark.__name__:<10} eager {slow:6.3f} s  raytab {fast:6.3f} s  "
                f"{slow / fast:5.2f}×  {share:4.0%} of that rate"
            )


if __name__ == "__main__":
    main()
