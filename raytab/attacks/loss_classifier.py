"""Tartan Federer's membership classifier, trained on a stream of feature blocks."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from raytab.attacks.discriminators import seeded_mlp
from raytab.attacks.lab import BLOCK_ROWS, Block
from raytab.devices import Precision, best_device, hidden_dtype
from raytab.metrics.roc import Roc
from raytab.settings import Settings

Labelled = tuple[Block, np.ndarray]
_EVALUATIONS = 25
_SCALING_BLOCKS = 16


class ClassifierSettings(Settings):
    """The defaults suit a CPU. The paper has 5000 steps of 6000 rows at 1e-4."""

    steps: PositiveInt = 900
    batch_size: PositiveInt = 1000  # rounded to whole blocks
    learning_rate: PositiveFloat = 1e-4
    precision: Precision = "auto"
    raw_losses: bool = False  # the paper's inputs; standardised logs learn more in few steps


@dataclass(frozen=True)
class LossClassifier:
    """A 200-200 tanh network."""

    network: nn.Sequential
    scale: Tensor  # with `shift`, it standardises each feature
    shift: Tensor
    settings: ClassifierSettings

    def logits(self, blocks: Sequence[Block]) -> Tensor:
        device = self.scale.device
        dtype = hidden_dtype(self.settings.precision, device)
        x = _joined(blocks, device)
        torch.addcmul(self.shift, x, self.scale, out=x)
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            hidden = self.network[:-1](x)
        return self.network[-1](hidden.float())[:, 0]

    @torch.no_grad()
    def score(self, blocks: Sequence[Block]) -> np.ndarray:
        return torch.cat([self.logits([block]) for block in blocks]).cpu().numpy()

    def copy_to(self, device: torch.device | str) -> "LossClassifier":
        network = copy.deepcopy(self.network).to(device)
        return LossClassifier(network, self.scale.to(device), self.shift.to(device), self.settings)


def fit_classifier(
    training: Sequence[Labelled], validation: Sequence[Labelled], settings: ClassifierSettings, seed: int
) -> LossClassifier:
    """The checkpoint that does best on `validation`. One batch is in memory at a time."""
    device = best_device()
    batches = _batches(training, max(round(settings.batch_size / BLOCK_ROWS), 1), np.random.default_rng(seed))
    spread = training[:: max(len(training) // _SCALING_BLOCKS, 1)]
    std, mean = torch.std_mean(_joined([block for block, _ in spread], device), dim=0)
    if settings.raw_losses:
        std, mean = torch.ones_like(std), torch.zeros_like(mean)
    scale = 1 / std.clamp(min=1e-6)
    network = seeded_mlp([len(mean), 200, 200, 1], nn.Tanh, seed).to(device)
    classifier = LossClassifier(network, scale, -mean * scale, settings)
    optimizer = torch.optim.Adam(network.parameters(), lr=settings.learning_rate, fused=True)
    best, best_success = classifier, -1.0
    for step in range(1, settings.steps + 1):
        blocks, labels = zip(*next(batches), strict=True)
        truth = torch.tensor(np.concatenate(labels), dtype=torch.float32, device=device)
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(classifier.logits(blocks), truth).backward()
        optimizer.step()
        if validation and (settings.steps - step) % max(settings.steps // _EVALUATIONS, 1) == 0:
            blocks, labels = zip(*validation, strict=True)
            roc = Roc.of(classifier.score(blocks), np.concatenate(labels))
            if (success := roc.tpr(0.1) + roc.auc) > best_success:  # the AUC steadies a noisy TPR
                best, best_success = classifier.copy_to("cpu"), success
    return best.copy_to("cpu")


def score_blocks(classifier: LossClassifier, blocks: Sequence[Block]) -> np.ndarray:
    return classifier.copy_to(best_device()).score(blocks)


def _joined(blocks: Sequence[Block], device: torch.device) -> Tensor:
    return torch.from_numpy(np.concatenate([block() for block in blocks])).to(device)


def _batches(blocks: Sequence[Labelled], size: int, rng: np.random.Generator) -> Iterator[list[Labelled]]:
    while True:
        for batch in np.array_split(rng.permutation(len(blocks)), max(len(blocks) // size, 1)):
            yield [blocks[index] for index in batch]
