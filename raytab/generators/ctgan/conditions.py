"""Conditional vectors and training by sampling (Xu et al., 2019, section 4.3)."""

import numpy as np
import torch
from torch import Tensor

from raytab.generators.modes import ModeCodec


class Conditions:
    """The conditions that the generator can be given. Each asks for one label of one categorical column.

    They are numbered through all the categorical columns, and networks see them as one-hot vectors.
    """

    def __init__(self, codec: ModeCodec, device: torch.device) -> None:
        self.columns = np.flatnonzero(codec.schema.categorical).tolist()
        self.sizes = [codec.sizes[j] for j in self.columns]
        self.count = sum(self.sizes)
        shares = [share for j in self.columns for share in codec.modes[j][:, 2]]
        self._shares = torch.tensor(shares, device=device)

    def for_sampling(self, rows: int, rng: torch.Generator) -> Tensor:
        """Return `rows` conditional vectors. Columns are equally likely, and labels as frequent as in training."""
        if not self.count:
            return torch.empty(rows, 0, device=rng.device)
        drawn = torch.multinomial(self._shares, rows, replacement=True, generator=rng)
        return self.vectors(drawn)

    def vectors(self, conditions: Tensor) -> Tensor:
        """Return the one-hot vector of each numbered condition."""
        empty = torch.zeros(len(conditions), self.count, device=conditions.device)
        return empty.scatter_(1, conditions[:, None], 1)


class TrainingSampler:
    """Draws a column, then a label by the log of its frequency, and then a real row that has that label.

    The logarithm lets the critic see rare labels often enough to learn them.
    """

    def __init__(self, conditions: Conditions, choices: Tensor) -> None:
        self._conditions = conditions
        self._rows = len(choices)
        if not conditions.count:
            return
        labels = choices[:, conditions.columns].T
        counts = [column.bincount() for column in labels]
        self._chances = torch.cat([count.log1p() / count.log1p().sum() for count in counts])
        # The rows that meet condition c are the `_counts[c]` entries of `_rows_by_condition` from `_starts[c]` on.
        self._counts = torch.cat(counts)
        self._starts = self._counts.cumsum(0) - self._counts
        self._rows_by_condition = labels.argsort(dim=1, stable=True).flatten()

    def draw(self, size: int, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        """Return `size` conditional vectors, and for each the position of a training row that meets it."""
        if not self._conditions.count:
            rows = torch.randint(self._rows, (size,), generator=rng, device=rng.device)
            return torch.empty(size, 0, device=rng.device), rows
        drawn = torch.multinomial(self._chances, size, replacement=True, generator=rng)
        within = torch.randint(2**62, (size,), generator=rng, device=rng.device) % self._counts[drawn]
        return self._conditions.vectors(drawn), self._rows_by_condition[self._starts[drawn] + within]
