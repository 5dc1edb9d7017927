import torch
from torch import nn

from raytab.generators.nn.adam import Adam
from raytab.generators.nn.layers import seeded_mlp


def test_it_takes_the_steps_of_torchs_own(device):
    ours, theirs = (seeded_mlp([4, 8, 1], nn.Tanh, seed=0).to(device) for _ in range(2))
    x = torch.randn(16, 4, generator=torch.Generator().manual_seed(0)).to(device)
    optimizer = Adam(ours.parameters(), learning_rate=0.01)
    oracle = torch.optim.Adam(theirs.parameters(), lr=0.01, fused=True)
    for _ in range(5):
        optimizer.descend(ours(x).square().mean())
        oracle.zero_grad()
        theirs(x).square().mean().backward()
        oracle.step()
    assert all(torch.equal(a, b) for a, b in zip(ours.parameters(), theirs.parameters(), strict=True))
