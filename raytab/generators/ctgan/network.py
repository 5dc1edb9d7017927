"""The generator and the critic (Xu et al., 2019, section 4.4)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from raytab.generators.nn.layers import linear


class RowGenerator(nn.Module):
    """Noise and a condition to a row's logits. Each layer's output is appended to its input."""

    def __init__(self, noise: int, conditions: int, layers: Sequence[int], width: int, seed: int) -> None:
        super().__init__()
        rng = torch.Generator().manual_seed(seed)
        self.noise, self.blocks = noise, nn.ModuleList()
        inputs = noise + conditions
        for size in layers:
            self.blocks.append(nn.Sequential(linear(inputs, size, rng), nn.BatchNorm1d(size), nn.ReLU()))
            inputs += size
        self.output = linear(inputs, width, rng)

    def forward(self, conditions: Tensor, rng: torch.Generator) -> Tensor:
        z = torch.randn(len(conditions), self.noise, generator=rng, device=rng.device)
        h = torch.cat([z, conditions], dim=1)
        for block in self.blocks:
            h = torch.cat([h, block(h)], dim=1)
        return self.output(h)


class Critic(nn.Module):
    """One score for each `pac` rows with their conditions, so that a lack of variety shows."""

    def __init__(self, width: int, layers: Sequence[int], pac: int, seed: int) -> None:
        super().__init__()
        rng = torch.Generator().manual_seed(seed)
        self.pac = pac
        self.hidden = nn.ModuleList(linear(a, b, rng) for a, b in pairwise((pac * width, *layers)))
        self.output = linear(layers[-1], 1, rng)

    def forward(self, rows: Tensor, rng: torch.Generator) -> Tensor:
        h = rows.reshape(len(rows) // self.pac, -1)
        for layer in self.hidden:
            h = nn.functional.leaky_relu(layer(h), 0.2)
            h = h * torch.rand(h.shape, generator=rng, device=h.device).lt_(0.5).mul_(2)  # dropout
        return self.output(h)

    def gradient_penalty(self, real: Tensor, fake: Tensor, rng: torch.Generator) -> Tensor:
        """How far the slope is from 1 between real and fake pacs (Gulrajani et al., 2017)."""
        pacs = len(real) // self.pac
        share = torch.rand(pacs, 1, generator=rng, device=real.device).repeat_interleave(self.pac, dim=0)
        between = torch.lerp(fake, real, share).requires_grad_()
        (slope,) = torch.autograd.grad(self(between, rng).sum(), between, create_graph=True)
        return (slope.reshape(pacs, -1).norm(dim=1) - 1).square().mean()
