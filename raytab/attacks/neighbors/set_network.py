"""A kernel over a row's neighbours whose shape the row itself sets. It needs about 100,000 members."""

import numpy as np
import torch
from torch import Tensor, nn

from raytab.attacks.neighbors.features import NEIGHBORS, Neighborhoods, profile
from raytab.generators.nn.layers import seeded_mlp
from raytab.support.seeds import derive_rng, derive_seed

_WIDTH = 64
_PAIRS_A_STEP = 256
_LEARNING_RATE = 5e-3


def _inputs(rows: Neighborhoods) -> list[Tensor]:
    """Of each row, and of each of its neighbours. The constants only bring them near unit scale."""
    categorical, gaps, own = rows.space.schema.categorical, rows.gaps(NEIGHBORS), rows.log_distances
    numeric = gaps[..., ~categorical]
    row = [rows.space.one_hot(rows.points), rows.background + 1.5, 2 * (rows.background - profile(own))]
    neighbor = [
        (3 * numeric).clip(-2, 2),
        np.log(np.abs(numeric) + 2e-3) / 2 + 1.5,
        gaps[..., categorical],
        own[..., None] + 1.5,
        2 * (rows.background[:, -1:] - own)[..., None],
    ]
    return [torch.from_numpy(part) for part in (np.hstack(row), np.concatenate(neighbor, axis=2), rows.unlearned)]


class SetNetwork(nn.Module):
    def __init__(self, example: Neighborhoods, seed: int) -> None:
        super().__init__()
        row, neighbor, _ = _inputs(example)
        self.row = seeded_mlp([row.shape[1], 128, 128, 3 * _WIDTH], nn.SiLU, derive_seed(seed, "row"))
        self.neighbor = seeded_mlp([neighbor.shape[2], _WIDTH, _WIDTH], nn.SiLU, derive_seed(seed, "neighbor"))
        self.head = seeded_mlp([3 * _WIDTH, 128, 64, 1], nn.SiLU, derive_seed(seed, "head"))

    def forward(self, rows: Neighborhoods) -> Tensor:
        row, neighbor, unlearned = _inputs(rows)
        scale, shift, context = self.row(row).chunk(3, dim=1)
        shaped = torch.addcmul(shift[:, None], self.neighbor[0](neighbor), 1 + scale[:, None])
        kernel = nn.functional.silu(self.neighbor[1:](shaped))
        return self.head(torch.hstack([kernel.sum(dim=1) / 4, kernel[:, 0], context]))[:, 0] + unlearned / 2

    @torch.no_grad()
    def score(self, rows: Neighborhoods) -> np.ndarray:
        parts = np.array_split(np.arange(len(rows.points)), 1 + len(rows.points) // 2048)
        return torch.cat([self(rows.take(part)) for part in parts]).numpy()


def fit_set_network(twins: Neighborhoods, epochs: int, seed: int) -> SetNetwork:
    """The first half of `twins` are members, and the second half the same rows as non-members."""
    pairs, rng = len(twins.points) // 2, derive_rng(seed, "batches")
    network = SetNetwork(twins.take(np.arange(1)), seed)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    batches = [b for _ in range(epochs) for b in np.array_split(rng.permutation(pairs), 1 + pairs // _PAIRS_A_STEP)]
    for step, batch in enumerate(batches):
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(10 * (step + 1), len(batches) - step) / len(batches)
        rows = np.concatenate([batch, batch + pairs])
        optimizer.zero_grad()
        logits = network(twins.take(rows))
        nn.functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(rows < pairs).float()).backward()
        optimizer.step()
    return network
