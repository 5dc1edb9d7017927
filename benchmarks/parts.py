"""Each heavy part at the paper's size, against plain eager float32. It needs no Ray and no data."""

import copy
import importlib.util
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch
from eager import EagerTabDDPM
from timing import race

from raytab.attacks.diffusion.loss_classifier import ClassifierSettings, fit_classifier
from raytab.attacks.diffusion.probes import Losses
from raytab.attacks.lab import BLOCK_ROWS
from raytab.generators import Journal, Training
from raytab.generators.nn.layers import seeded_mlp
from raytab.generators.tabddpm import TabDDPM, TabDDPMRecipe
from raytab.generators.tabddpm.training import Trainer
from raytab.support.devices import best_device, has_bfloat16, hidden_dtype, matmul_rate
from raytab.tables import Table, read_tables
from raytab.tables.geometry.search import nearest

DEVICE = best_device()
SCALE = 50 if DEVICE.type == "cuda" else 1  # how much more work a timing needs
PAPER = {"layers": (512, 1024, 1024, 1024, 1024, 512), "timesteps": 2000, "batch_size": 4096, "learning_rate": 6e-4}
PROBE = Losses(noises=300, timesteps=None, seed=0)
Work = Callable[[], object]
Contest = tuple[float, Work, Work]  # the FLOPs that raytab must do, then eager's way and its own


class Printing(Journal):
    def warn(self, message: str) -> None:
        print(message)


def eager_twin(model: TabDDPM) -> EagerTabDDPM:
    return EagerTabDDPM(model.recipe, model.codec, copy.deepcopy(model.network))


def repeated(work: Work) -> Work:
    return lambda: [work() for _ in range(SCALE)]


def folded_flops(model: TabDDPM) -> float:
    """Of one pass at inference, where the input feeds the first hidden layer directly."""
    widths = np.array([model.codec.width, *model.recipe.layers, model.codec.width])
    return 2.0 * widths[:-1] @ widths[1:]


def training(model: TabDDPM, table: Table) -> Contest:
    recipe = model.recipe.model_copy(update={"steps": 10**6})
    trainer = Trainer(copy.deepcopy(model.network), recipe, model.encode(table), 0)
    eager, ours = eager_twin(model).training_step(table, 0), trainer.fastest_step(Printing())
    flops = 3 * recipe.batch_size * SCALE * recipe.pass_flops(table.schema)
    # The default argument keeps alive the tensors that a CUDA graph works on.
    return flops, repeated(partial(eager, recipe.learning_rate)), repeated(lambda _=trainer: ours())


def features(model: TabDDPM, table: Table) -> Contest:
    rows = table.take(slice(12 * SCALE))
    return len(rows) * 2100 * folded_flops(model), partial(PROBE, eager_twin(model), rows), partial(PROBE, model, rows)


def sampling(model: TabDDPM, table: Table) -> Contest:
    """On a CPU ten timesteps, since each costs the same."""
    short = TabDDPM(model.recipe.model_copy(update={"timesteps": 10 * SCALE}), model.codec, model.network)
    rng = torch.Generator(DEVICE)
    eager, ours = partial(eager_twin(short).denoise, 2000, rng), partial(short.denoise, 2000, rng, None, Printing())
    return 2000 * short.timesteps * folded_flops(model), eager, ours


def classifier(model: TabDDPM, table: Table) -> Contest:
    """The baseline is handed the whole matrix on the device, where raytab fetches and standardises blocks."""
    rng, steps = np.random.default_rng(0), 30 * SCALE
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

    return steps * 6000 * 2 * (2 * 2100 * 200 + 3 * 200 * 200), eager, partial(fit_classifier, blocks, [], settings, 0)


def neighbors(model: TabDDPM, table: Table) -> Contest:
    """The nearest 20 of 20,000 rows for 2,000, in 64 columns, which is too many for a tree. Always in float32."""
    queries, rows = np.split(np.random.default_rng(0).normal(size=(22_000, 64)).astype(np.float32), [2000])
    x, y = torch.tensor(queries, device=DEVICE), torch.tensor(rows, device=DEVICE)
    ours = partial(nearest, queries, rows, 20)
    return 2 * queries.size * len(rows), lambda: torch.cdist(x, y).topk(20, largest=False), ours


def peer_work(model: TabDDPM, table: Table) -> dict[str, Work]:
    if DEVICE.type != "cpu" or not importlib.util.find_spec("midst_toolkit"):
        return {}
    from toolkit import same_work

    return same_work(model, table, PROBE)


def time_parts() -> None:
    table = read_tables({"train": pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 8)))}).tables["train"]
    print(f"{DEVICE.type}, {torch.get_num_threads()} threads")
    for precision in ["bfloat16"] * has_bfloat16(DEVICE) + ["float32"]:
        model = TabDDPM.fit(TabDDPMRecipe(**PAPER, steps=1, precision=precision), table, Training(0))
        measure_rate = partial(matmul_rate, hidden_dtype(model.recipe.precision, DEVICE), DEVICE, rounds=30)
        peer, rates, found = peer_work(model, table), [measure_rate()], {}
        for part in (training, features, sampling, classifier, *[neighbors] * (precision == "float32")):
            flops, *contenders = part(model, table)
            found[part.__name__] = flops, *race(*contenders, *filter(None, [peer.get(part.__name__)]))
            rates.append(measure_rate())  # the best over the whole run, or a slow spell would flatter the parts
        print(f"\n{precision}: matrix multiply {max(rates) / 1e9:,.0f} GFLOP/s")
        for name, (flops, eager, ours, *theirs) in found.items():
            line = f"  {name:<10} eager {eager:6.3f} s  raytab {ours:6.3f} s  {eager / ours:5.2f}×"
            line += f"  {flops / ours / max(rates):4.0%} of that rate"
            print(line + "".join(f"  midst-toolkit {took:.3f} s" for took in theirs), flush=True)
