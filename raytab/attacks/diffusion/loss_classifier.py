"""Tartan Federer's membership classifier, trained on a stream of feature blocks."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from raytab.attacks.lab import BLOCK_ROWS, Block
from raytab.generators.nn.adam import Adam
from raytab.generators.nn.layers import seeded_mlp
from raytab.metrics.leakage.roc import Roc
from raytab.support.devices import Precision, best_device, hidden_dtype, spare_bytes
from raytab.support.settings import Settings

LabelledBlock = tuple[Block, np.ndarray]  # features, and whether each row is a member
_EVALUATIONS = 25  # on the validation blocks, in the course of training
_SCALING_BLOCKS = 16  # about this many supply the mean and deviation of each feature
_MEMORISED_LOSS = 0.05
_PATIENCE = 2  # evaluations without a gain, after which a classifier that has memorised its rows stops
_CPU_CACHE_BYTES = 2**29


class ClassifierSettings(Settings):
    """How the classifier is trained. The defaults suit a CPU; the paper has 5000 steps of 6000 rows at 1e-4."""

    steps: PositiveInt = 900
    batch_size: PositiveInt = 1000  # rounded to whole blocks
    learning_rate: PositiveFloat = 1e-4
    precision: Precision = "auto"
    raw_losses: bool = False  # the paper's inputs; standardised logs learn more in few steps
    stop_early: bool = True  # once it knows its training rows by heart, and does no better on the held-out ones


@dataclass(frozen=True)
class LossClassifier:
    """A network that turns a row's losses into the log-odds of membership. It has two tanh layers of 200 units."""

    network: nn.Sequential
    scale: Tensor  # with `shift`, it standardises each feature
    shift: Tensor
    settings: ClassifierSettings

    def inputs(self, block: Block) -> Tensor:
        """Fetch a block, and return it standardised, on the network's device and in its precision."""
        features = torch.tensor(block(), device=self.scale.device)
        dtype = hidden_dtype(self.settings.precision, features.device)
        return torch.addcmul(self.shift, features, self.scale, out=features).to(dtype)

    def logits(self, x: Tensor) -> Tensor:
        """Return a logit for each row. The last layer is in float32, so that rounding does not tie the scores."""
        with torch.autocast(x.device.type, x.dtype, enabled=x.dtype != torch.float32):
            hidden = self.network[:-1](x)
        return self.network[-1](hidden.float())[:, 0]

    @torch.no_grad()
    def score(self, inputs: Iterable[Tensor]) -> np.ndarray:
        """Return the logits of all the rows of `inputs`, in order."""
        return torch.cat([self.logits(x) for x in inputs]).cpu().numpy()

    def copy_to(self, device: torch.device | str) -> "LossClassifier":
        """Return a copy on `device`, which further training does not change."""
        network = copy.deepcopy(self.network).to(device)
        return LossClassifier(network, self.scale.to(device), self.shift.to(device), self.settings)


class _InputCache:
    """A classifier's inputs. The first blocks are kept, as many as fit, and the rest are fetched each time."""

    def __init__(self, classifier: LossClassifier) -> None:
        self._classifier = classifier
        self._free_bytes = spare_bytes(classifier.scale.device, _CPU_CACHE_BYTES)
        self._kept: dict[Block, Tensor] = {}
        self._batch: Tensor | None = None

    def block(self, block: Block) -> Tensor:
        if block in self._kept:
            return self._kept[block]
        x = self._classifier.inputs(block)
        if x.nbytes <= self._free_bytes:
            self._kept[block] = x
            self._free_bytes -= x.nbytes
        return x

    def batch(self, blocks: Iterable[Block]) -> Tensor:
        """Return the blocks as one tensor. It overwrites the last batch, since fresh memory of this size is slow."""
        parts = [self.block(block) for block in blocks]
        self._batch = torch.cat(parts, out=None if self._batch is None else self._batch.resize_(0))
        return self._batch


def fit_classifier(
    training: Sequence[LabelledBlock], validation: Sequence[LabelledBlock], settings: ClassifierSettings, seed: int
) -> LossClassifier:
    """Train a classifier, and return on the CPU the checkpoint that does best on `validation`.

    With no validation blocks, the last checkpoint is returned. Memory use is bounded, however many blocks there are.
    """
    classifier = _untrained([block for block, _ in training], settings, seed)
    optimizer = Adam(classifier.network.parameters(), settings.learning_rate)
    blocks_per_batch = max(round(settings.batch_size / BLOCK_ROWS), 1)
    batches = _batches(training, blocks_per_batch, np.random.default_rng(seed))
    cache = _InputCache(classifier)
    steps_per_evaluation = max(settings.steps // _EVALUATIONS, 1)
    best = classifier
    best_success = -1.0
    best_step = 0
    for step in range(1, settings.steps + 1):
        blocks, labels = zip(*next(batches), strict=True)
        truth = torch.tensor(np.concatenate(labels), dtype=torch.float32, device=classifier.scale.device)
        loss = nn.functional.binary_cross_entropy_with_logits(classifier.logits(cache.batch(blocks)), truth)
        optimizer.descend(loss)
        if not validation or (settings.steps - step) % steps_per_evaluation:
            continue
        success = _success(classifier, validation, cache)
        if success > best_success:
            best = classifier.copy_to("cpu")
            best_success = success
            best_step = step
        stalled = step - best_step >= _PATIENCE * steps_per_evaluation
        if settings.stop_early and stalled and loss < _MEMORISED_LOSS:
            break
    return best.copy_to("cpu")


def _success(classifier: LossClassifier, validation: Sequence[LabelledBlock], cache: _InputCache) -> float:
    blocks, labels = zip(*validation, strict=True)
    roc = Roc.of(classifier.score(map(cache.block, blocks)), np.concatenate(labels))
    return roc.tpr(0.1) + roc.auc  # the AUC steadies a noisy TPR


def score_blocks(classifier: LossClassifier, blocks: Sequence[Block]) -> np.ndarray:
    """Return the score of each row of `blocks`. One pass of so small a network is not worth a GPU."""
    return classifier.score(map(classifier.inputs, blocks))


def _untrained(blocks: Sequence[Block], settings: ClassifierSettings, seed: int) -> LossClassifier:
    device = best_device()
    stride = max(len(blocks) // _SCALING_BLOCKS, 1)
    sample = np.concatenate([block() for block in blocks[::stride]])
    features = torch.from_numpy(sample).to(device)
    mean = features.mean(dim=0)
    std = features.sub_(mean).square_().mean(dim=0).sqrt()  # several times as fast as torch.std_mean
    if settings.raw_losses:
        std = torch.ones_like(std)
        mean = torch.zeros_like(mean)
    scale = 1 / std.clamp(min=1e-6)
    network = seeded_mlp([len(mean), 200, 200, 1], nn.Tanh, seed).to(device)
    return LossClassifier(network, scale, -mean * scale, settings)


def _batches(blocks: Sequence[LabelledBlock], size: int, rng: np.random.Generator) -> Iterator[list[LabelledBlock]]:
    """Yield batches of about `size` blocks without end, shuffling at each epoch."""
    while True:
        for batch in np.array_split(rng.permutation(len(blocks)), max(len(blocks) // size, 1)):
            yield [blocks[index] for index in batch]
