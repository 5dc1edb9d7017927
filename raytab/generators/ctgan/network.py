"""The generator and the critic (Xu et al., 2019, section 4.4)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from raytab.generators.nn.layers import linear


class RowGenerator(nn.Module):
    """Maps noise and a conditional vector to a row's offsets and logits. Each layer's output is joined to its input."""

    def __init__(self, noise: int, conditions: int, layers: Sequence[int], width: int, seed: int) -> None:
        super().__init__()
        rng = torch.Generator().manual_seed(seed)
        self.noise = noise
        self.blocks = nn.ModuleList()
        inputs = noise + conditions
        for size in layers:
            self.blocks.append(nn.Sequential(linear(inputs, size, rng), nn.BatchNorm1d(size), nn.ReLU()))
            inputs += size
        self.output = linear(inputs, width, rng)

    def forward(self, conditions: Tensor, rng: torch.Generator) -> Tensor:
        """Return one output for each conditional vector, from fresh noise. `ModeCodec.split` takes it apart."""
        z = torch.randn(len(conditions), self.noise, generator=rng, device=rng.device)
        h = torch.cat([z, conditions], dim=1)
        for block in self.blocks:
            h = torch.cat([h, block(h)], dim=1)
        return self.output(h)


class Critic(nn.Module):
    """Scores how real rows look. It judges `pac` rows together, so that it can notice a lack of variety."""

    def __init__(self, width: int, layers: Sequence[int], pac: int, seed: int) -> None:
        super().__init__()
        rng = torch.Generator().manual_seed(seed)
        self.pac = pac
        self.hidden = nn.ModuleList(linear(a, b, rng) for a, b in pairwise((pac * width, *layers)))
        self.output = linear(layers[-1], 1, rng)

    def forward(self, rows: Tensor, rng: torch.Generator) -> Tensor:
        """Return one score for each `pac` consecutive rows, which include their conditional vectors."""
        h = rows.reshape(len(rows) // self.pac, -1)
        for layer in self.hidden:
            h = nn.functional.leaky_relu(layer(h), 0.2)
            # nn.Dropout would draw from torch's global generator.
            dropout = torch.rand(h.shape, generator=rng, device=h.device).lt_(0.5).mul_(2)
            h = h * dropout
        return self.output(h)

    def gradient_penalty(self, real: Tensor, fake: Tensor, rng: torch.Generator) -> Tensor:
        """Return the mean of (‖gradient‖ − 1)² at points between real and fake rows (Gulrajani et al., 2017)."""
        pacs = len(real) // self.pac
        share = torch.rand(pacs, 1, generator=rng, device=real.device).repeat_interleave(self.pac, dim=0)
        between = torch.lerp(fake, real, share).requires_grad_()
        (slope,) = torch.autograd.grad(self(between, rng).sum(), between, create_graph=True)
        return (slope.reshape(pacs, -1).norm(dim=1) - 1).square().mean()
