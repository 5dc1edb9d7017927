"""Tartan Federer's membership classifier, trained on a stream of feature blocks."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from raytab.attacks.lab import BLOCK_ROWS, Block
from raytab.generators.nn.layers import seeded_mlp
from raytab.metrics.leakage.roc import Roc
from raytab.support.devices import Precision, best_device, hidden_dtype, spare_bytes
from raytab.support.settings import Settings

Labelled = tuple[Block, np.ndarray]
_EVALUATIONS = 25
_SCALING_BLOCKS = 16
_CPU_KEPT_BYTES = 2**29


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

    def inputs(self, block: Block) -> Tensor:
        features = torch.tensor(block(), device=self.scale.device)
        dtype = hidden_dtype(self.settings.precision, features.device)
        return torch.addcmul(self.shift, features, self.scale, out=features).to(dtype)

    def logits(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, x.dtype, enabled=x.dtype != torch.float32):
            hidden = self.network[:-1](x)
        return self.network[-1](hidden.float())[:, 0]

    @torch.no_grad()
    def score(self, inputs: Iterable[Tensor]) -> np.ndarray:
        return torch.cat([self.logits(x) for x in inputs]).cpu().numpy()

    def copy_to(self, device: torch.device | str) -> "LossClassifier":
        network = copy.deepcopy(self.network).to(device)
        return LossClassifier(network, self.scale.to(device), self.shift.to(device), self.settings)


class _Feed:
    """A classifier's inputs. The first blocks are kept, as many as fit, and the rest are fetched each time."""

    def __init__(self, classifier: LossClassifier) -> None:
        self._classifier, self._room = classifier, spare_bytes(classifier.scale.device, _CPU_KEPT_BYTES)
        self._kept: dict[Block, Tensor] = {}
        self._batch: Tensor | None = None

    def block(self, block: Block) -> Tensor:
        if block in self._kept:
            return self._kept[block]
        x = self._classifier.inputs(block)
        if x.nbytes <= self._room:
            self._kept[block], self._room = x, self._room - x.nbytes
        return x

    def batch(self, blocks: Iterable[Block]) -> Tensor:
        """It overwrites the last, since fresh memory of this size is slow."""
        parts = list(map(self.block, blocks))
        self._batch = torch.cat(parts, out=None if self._batch is None else self._batch.resize_(0))
        return self._batch


def fit_classifier(
    training: Sequence[Labelled], validation: Sequence[Labelled], settings: ClassifierSettings, seed: int
) -> LossClassifier:
    """The checkpoint that does best on `validation`. Memory does not grow with the blocks, past a bound."""
    classifier = _untrained([block for block, _ in training], settings, seed)
    optimizer = torch.optim.Adam(classifier.network.parameters(), lr=settings.learning_rate, fused=True)
    batches = _batches(training, max(round(settings.batch_size / BLOCK_ROWS), 1), np.random.default_rng(seed))
    feed, best, best_success = _Feed(classifier), classifier, -1.0
    for step in range(1, settings.steps + 1):
        blocks, labels = zip(*next(batches), strict=True)
        truth = torch.tensor(np.concatenate(labels), dtype=torch.float32, device=classifier.scale.device)
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(classifier.logits(feed.batch(blocks)), truth).backward()
        optimizer.step()
        if validation and (settings.steps - step) % max(settings.steps // _EVALUATIONS, 1) == 0:
            blocks, labels = zip(*validation, strict=True)
            roc = Roc.of(classifier.score(map(feed.block, blocks)), np.concatenate(labels))
            if (success := roc.tpr(0.1) + roc.auc) > best_success:  # the AUC steadies a noisy TPR
                best, best_success = classifier.copy_to("cpu"), success
    return best.copy_to("cpu")


def score_blocks(classifier: LossClassifier, blocks: Sequence[Block]) -> np.ndarray:
    here = classifier.copy_to(best_device())
    return here.score(map(here.inputs, blocks))


def _untrained(blocks: Sequence[Block], settings: ClassifierSettings, seed: int) -> LossClassifier:
    device = best_device()
    spread = np.concatenate([block() for block in blocks[:: max(len(blocks) // _SCALING_BLOCKS, 1)]])
    features = torch.from_numpy(spread).to(device)
    mean = features.mean(dim=0)
    std = features.sub_(mean).square_().mean(dim=0).sqrt()  # several times as fast as torch.std_mean
    if settings.raw_losses:
        std, mean = torch.ones_like(std), torch.zeros_like(mean)
    scale = 1 / std.clamp(min=1e-6)
    network = seeded_mlp([len(mean), 200, 200, 1], nn.Tanh, seed).to(device)
    return LossClassifier(network, scale, -mean * scale, settings)


def _batches(blocks: Sequence[Labelled], size: int, rng: np.random.Generator) -> Iterator[list[Labelled]]:
    while True:
        for batch in np.array_split(rng.permutation(len(blocks)), max(len(blocks) // size, 1)):
            yield [blocks[index] for index in batch]
