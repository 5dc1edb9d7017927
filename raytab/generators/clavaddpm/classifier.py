"""The classifier of one link, which predicts a parent's label from a noised row of its child.

Its gradient guides the child's denoiser toward rows that suit a given parent (Dhariwal and Nichol, 2021). It has the
shape of a denoiser, with one output for each label, and so shares TabDDPM's training loop.
"""

from typing import Self

import torch
from torch import Tensor

from raytab.generators.base import NO_JOURNAL, Denoising, Generator, Journal, State, Training
from raytab.generators.clavaddpm.recipe import ClassifierRecipe
from raytab.generators.nn.layers import load_weights, weights_of
from raytab.generators.tabddpm.gradient import FlatDenoiser
from raytab.generators.tabddpm.network import Denoiser, FoldedDenoiser
from raytab.generators.tabddpm.schedule import Schedule
from raytab.generators.tabddpm.training import Trainer, run_trainer
from raytab.support.caching import cached_property
from raytab.support.devices import best_device
from raytab.support.errors import InputError
from raytab.support.seeds import derive_seed
from raytab.tables import Schema, Table
from raytab.tables.geometry.quantiles import GaussianCodec, NormalQuantiles


class _FlatClassifier(FlatDenoiser):
    """Backpropagates the cross-entropy against one-hot targets. The loss that it reports is the Brier score."""

    def _error(self, output: Tensor, target: Tensor) -> Tensor:
        return output.softmax(dim=1).sub_(target)


class _ClassifierTrainer(Trainer):
    flat_class = _FlatClassifier

    def __init__(self, network: Denoiser, recipe: ClassifierRecipe, labelled: Tensor, seed: int) -> None:
        super().__init__(network, recipe, labelled[:, :-1].contiguous(), seed)
        self._labels = labelled[:, -1].long()
        self._one_hot = torch.eye(network.layers[-1].out_features, device=labelled.device)

    def targets(self, rows: Tensor, epsilon: Tensor) -> Tensor:
        return self._one_hot[self._labels[rows]]


class Classifier(Generator, Denoising):
    """A model of a table's last column, the parent's label, given the others with noise added.

    It is a `Generator` so that the store and the trainers treat it like any other model, but it cannot be sampled.
    It encodes the other columns just as a TabDDPM that was fitted to them does.
    """

    recipe_class = ClassifierRecipe
    gpu_use = "torch"
    recipe: ClassifierRecipe

    def __init__(self, recipe: ClassifierRecipe, schema: Schema, codec: GaussianCodec, seed: int) -> None:
        self.recipe = recipe
        self.schema = schema
        self.codec = codec
        self.device = best_device()
        self.network = Denoiser(codec.width, recipe.layers, seed, len(schema.features[-1].labels)).to(self.device)
        self.schedule = Schedule.cosine(recipe.timesteps, self.device)

    @classmethod
    def fit(cls, recipe: ClassifierRecipe, table: Table, training: Training) -> Self:
        """Return a classifier of the last column of `table`."""
        codec = GaussianCodec.fit(Table(_without_label(table.schema), table.values[:, :-1]))
        model = cls(recipe, table.schema, codec, derive_seed(training.seed, "weights"))
        batches_seed = derive_seed(training.seed, "batches")
        run_trainer(_ClassifierTrainer(model.network, recipe, model.encode(table), batches_seed), training)
        return model

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        """Raise `InputError`, since a classifier makes no rows."""
        raise InputError(f"{self.recipe.name} is a part of clavaddpm, and cannot be used alone")

    @cached_property
    def _logits(self) -> FoldedDenoiser:
        """The network in its fast form. It derives its weights on first use, so training must be over by then."""
        return FoldedDenoiser(self.network, self.timesteps, torch.float32)

    def __getstate__(self) -> dict[str, object]:
        """Return the attributes to pickle, without the fast form."""
        return {name: value for name, value in vars(self).items() if name != "_logits"}

    @torch.no_grad()
    def gradient(self, x: Tensor, t: int | Tensor, labels: Tensor) -> Tensor:
        """Return ∇ₓ log p(label | x, t) for each of the noisy rows `x`, which share the timestep `t`."""
        chunks = zip(x.split(self._logits.chunk), labels.split(self._logits.chunk), strict=True)
        return torch.cat([self._chunk_gradient(rows, t, wanted) for rows, wanted in chunks])

    def _chunk_gradient(self, x: Tensor, t: int | Tensor, labels: Tensor) -> Tensor:
        """Backpropagate by hand, which unlike autograd can be captured in the sampler's CUDA graph."""
        _, _, _, _, *hidden, output = self.network.layers
        activations = [torch.addmm(self._logits.biases[t], x, self._logits.input).relu_()]
        for layer in hidden:
            activations.append(layer(activations[-1]).relu_())
        probabilities = output(activations[-1]).softmax(dim=1)
        delta = output.weight[labels] - probabilities @ output.weight
        for weight in (*(layer.weight for layer in reversed(hidden)), self._logits.input.T):
            delta = torch.ops.aten.threshold_backward(delta, activations.pop(), 0) @ weight
        return delta

    @property
    def timesteps(self) -> int:
        """The number of timesteps in the noise schedule."""
        return self.recipe.timesteps

    def encode(self, table: Table) -> Tensor:
        """Return the encoded rows, each followed by the code of its label, on the model's device."""
        rows = self.codec.encode(Table(self.codec.schema, table.values[:, :-1]))
        labels = table.values[:, -1:].astype("float32")
        return torch.hstack([torch.from_numpy(rows), torch.from_numpy(labels)]).to(self.device)

    def residuals(self, x: Tensor, noise: Tensor, t: int) -> Tensor:
        """Return √(−ln p) as rows × noises × 1, where p is the probability given to a noised row's own label."""
        noisy = self.schedule.signal[t] * x[:, None, :-1] + self.schedule.noise[t] * noise[:, :-1]
        losses = self._logits(noisy.flatten(0, 1), t).log_softmax(dim=1).neg_().unflatten(0, noisy.shape[:2])
        labels = x[:, None, -1:].long().expand(-1, len(noise), 1)
        return losses.gather(2, labels).sqrt_()

    def state(self) -> State:
        """Return the network's weights and the codec's arrays."""
        return State({**weights_of(self.network), "knots": self.codec.quantiles.knots, "seen": self.codec.seen})

    @classmethod
    def restore(cls, recipe: ClassifierRecipe, schema: Schema, state: State) -> Self:
        """Rebuild a classifier from its recipe, its schema and what `state` returned."""
        codec = GaussianCodec(_without_label(schema), NormalQuantiles(state.arrays["knots"]), state.arrays["seen"])
        model = cls(recipe, schema, codec, seed=0)
        load_weights(model.network, state.arrays)
        return model


def _without_label(schema: Schema) -> Schema:
    return Schema(columns=schema.columns[:-1])
