"""Conditional vectors and training by sampling (Xu et al., 2019, section 4.3)."""

import numpy as np
import torch
from torch import Tensor

from raytab.generators.modes import ModeCodec


class Conditions:
    """A condition is one label of one categorical column. They are numbered through all such columns."""

    def __init__(self, codec: ModeCodec, device: torch.device) -> None:
        self.columns = np.flatnonzero(codec.schema.categorical).tolist()
        self.sizes = [codec.sizes[j] for j in self.columns]
        self.count = sum(self.sizes)
        shares = [share for j in self.columns for share in codec.modes[j][:, 2]]
        self._shares = torch.tensor(shares, device=device)

    def for_sampling(self, rows: int, rng: torch.Generator) -> Tensor:
        """Vectors for any column, and its labels as often as the training rows have them."""
        if not self.count:
            return torch.empty(rows, 0, device=rng.device)
        return self.vectors(torch.multinomial(self._shares, rows, replacement=True, generator=rng))

    def vectors(self, conditions: Tensor) -> Tensor:
        empty = torch.zeros(len(conditions), self.count, device=conditions.device)
        return empty.scatter_(1, conditions[:, None], 1)


class TrainingSampler:
    """Draws any column, a label by the log of its frequency, and then a real row that has that label."""

    def __init__(self, conditions: Conditions, choices: Tensor) -> None:
        self._conditions, self._rows = conditions, len(choices)
        if not conditions.count:
            return
        labels = choices[:, conditions.columns].T
        counts = [column.bincount() for column in labels]
        self._chances = torch.cat([count.log1p() / count.log1p().sum() for count in counts])
        self._counts = torch.cat(counts)
        self._starts = self._counts.cumsum(0) - self._counts
        self._rows_by_condition = labels.argsort(dim=1, stable=True).flatten()

    def draw(self, size: int, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        """Conditional vectors, and the number of a row that meets each."""
        if not self._conditions.count:
            rows = torch.randint(self._rows, (size,), generator=rng, device=rng.device)
            return torch.empty(size, 0, device=rng.device), rows
        drawn = torch.multinomial(self._chances, size, replacement=True, generator=rng)
        within = torch.randint(2**62, (size,), generator=rng, device=rng.device) % self._counts[drawn]
        return self._conditions.vectors(drawn), self._rows_by_condition[self._starts[drawn] + within]
