"""The network that takes the trees' place in the calibrated neighbours attack, given about 100,000 members.

It is like a kernel density over a row's nearest synthetic rows, except that the kernel is learnt, and that its shape
depends on the row. It can so learn which columns the generator copies closely in each part of the table.
"""

import numpy as np
import torch
from torch import Tensor, nn

from raytab.attacks.neighbors.features import NEIGHBORS, Neighborhoods, distance_profile
from raytab.generators.nn.layers import seeded_mlp
from raytab.support.seeds import derive_rng, derive_seed

_WIDTH = 64
_PAIRS_PER_STEP = 256
_LEARNING_RATE = 5e-3
_SCORING_ROWS = 2048  # at a time


def _inputs(rows: Neighborhoods) -> tuple[Tensor, Tensor, Tensor]:
    """Return the features of each row, the features of each of its neighbours, and the base scores.

    The constants only bring the features near unit scale.
    """
    categorical = rows.space.schema.categorical
    gaps = rows.gaps(NEIGHBORS)
    numeric = gaps[..., ~categorical]
    log_distances = rows.log_distances
    row = [
        rows.space.one_hot(rows.points),
        rows.background + 1.5,
        2 * (rows.background - distance_profile(log_distances)),
    ]
    neighbor = [
        (3 * numeric).clip(-2, 2),
        np.log(np.abs(numeric) + 2e-3) / 2 + 1.5,
        gaps[..., categorical],
        log_distances[..., None] + 1.5,
        2 * (rows.background[:, -1:] - log_distances)[..., None],
    ]
    return (
        torch.from_numpy(np.hstack(row)),
        torch.from_numpy(np.concatenate(neighbor, axis=2)),
        torch.from_numpy(rows.base_score),
    )


class SetNetwork(nn.Module):
    """A network from a row and its neighbours to a membership score. `example` gives the sizes of its inputs."""

    def __init__(self, example: Neighborhoods, seed: int) -> None:
        super().__init__()
        row, neighbor, _ = _inputs(example)
        self.row = seeded_mlp([row.shape[1], 128, 128, 3 * _WIDTH], nn.SiLU, derive_seed(seed, "row"))
        self.neighbor = seeded_mlp([neighbor.shape[2], _WIDTH, _WIDTH], nn.SiLU, derive_seed(seed, "neighbor"))
        self.head = seeded_mlp([3 * _WIDTH, 128, 64, 1], nn.SiLU, derive_seed(seed, "head"))

    def forward(self, rows: Neighborhoods) -> Tensor:
        """Return the logit of membership for each row."""
        row, neighbor, base_score = _inputs(rows)
        scale, shift, context = self.row(row).chunk(3, dim=1)
        # The row scales and shifts its neighbours' first layer, and so sets the kernel's shape.
        shaped = torch.addcmul(shift[:, None], self.neighbor[0](neighbor), 1 + scale[:, None])
        kernel = nn.functional.silu(self.neighbor[1:](shaped))
        summary = torch.hstack([kernel.sum(dim=1) / 4, kernel[:, 0], context])  # all neighbours, the nearest, the row
        return self.head(summary)[:, 0] + base_score / 2

    @torch.no_grad()
    def score(self, rows: Neighborhoods) -> np.ndarray:
        """Return the membership score of each row."""
        parts = np.array_split(np.arange(len(rows.points)), 1 + len(rows.points) // _SCORING_ROWS)
        return torch.cat([self(rows.take(part)) for part in parts]).numpy()


def fit_set_network(paired: Neighborhoods, epochs: int, seed: int) -> SetNetwork:
    """Train a network on `paired`, whose first half are members and second half the same rows as non-members.

    Both rows of a pair are always in the same batch.
    """
    pairs = len(paired.points) // 2
    rng = derive_rng(seed, "batches")
    network = SetNetwork(paired.take(np.arange(1)), seed)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    batches = []
    for _ in range(epochs):
        batches += np.array_split(rng.permutation(pairs), 1 + pairs // _PAIRS_PER_STEP)
    for step, batch in enumerate(batches):
        # The rate rises for about a tenth of the steps, and then falls to zero.
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(10 * (step + 1), len(batches) - step) / len(batches)
        rows = np.concatenate([batch, batch + pairs])
        optimizer.zero_grad()
        logits = network(paired.take(rows))
        nn.functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(rows < pairs).float()).backward()
        optimizer.step()
    return network
