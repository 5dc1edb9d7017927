"""CTGAN's training loop: a Wasserstein GAN with a gradient penalty, whose critic and generator take turns."""

import torch
from torch import Tensor, nn

from raytab.generators.base import Training
from raytab.generators.ctgan.conditions import Conditions, TrainingSampler
from raytab.generators.ctgan.network import Critic, RowGenerator
from raytab.generators.ctgan.recipe import CTGANRecipe
from raytab.generators.modes import ModeCodec
from raytab.generators.nn.epochs import EpochLoop
from raytab.generators.nn.layers import gumbel_like
from raytab.support.seeds import derive_rng, derive_seed
from raytab.tables import Table

_GUMBEL_TEMPERATURE = 0.2


class Trainer:
    """Trains a generator network in place on `table`, against a critic of its own."""

    def __init__(
        self, network: RowGenerator, recipe: CTGANRecipe, codec: ModeCodec, table: Table, training: Training
    ) -> None:
        self.network = network
        self.recipe = recipe
        self.codec = codec
        self.journal = training.journal
        device = network.output.weight.device

        encoded = codec.encode(table, derive_rng(training.seed, "modes"))
        self.offsets, self.choices = (torch.tensor(part, device=device) for part in encoded)
        self.conditions = Conditions(codec, device)
        self.sampler = TrainingSampler(self.conditions, self.choices)
        self.rng = torch.Generator(device).manual_seed(derive_seed(training.seed, "batches"))

        critic_width = codec.width + self.conditions.count
        critic_seed = derive_seed(training.seed, "critic")
        self.critic = Critic(critic_width, recipe.critic_layers, recipe.pac, critic_seed).to(device)
        self.optimizers = {module: self._optimizer(module) for module in (network, self.critic)}

    def run(self) -> None:
        """Train for the recipe's epochs, from the journal's checkpoint if it has one."""
        rows = len(self.choices)
        loop = EpochLoop(nn.ModuleList(self.optimizers), list(self.optimizers.values()), self.rng)
        self.network.train()
        for _ in loop.epochs(self.recipe.epochs_for(rows), self.journal):
            for _ in range(self.recipe.steps_per_epoch(rows)):
                for _ in range(self.recipe.critic_steps):
                    self._descend(self.critic, self._critic_loss())
                self._descend(self.network, self._generator_loss())
        self.network.eval()

    def _optimizer(self, module: nn.Module) -> torch.optim.Adam:
        recipe = self.recipe
        return torch.optim.Adam(
            module.parameters(), recipe.learning_rate, betas=(0.5, 0.9), weight_decay=recipe.weight_decay, fused=True
        )

    def _descend(self, module: RowGenerator | Critic, loss: Tensor) -> None:
        module.zero_grad()
        loss.backward(inputs=list(module.parameters()))  # this skips the other network's gradients
        self.optimizers[module].step()

    def _critic_loss(self) -> Tensor:
        conditions, rows = self.sampler.draw(self.recipe.batch_size, self.rng)
        with torch.no_grad():
            fake, _ = self._fake(conditions)
        real = torch.cat([self.codec.vectors(self.offsets[rows], self.choices[rows]), conditions], dim=1)
        # Shuffled, or the penalty would only ever see pairs that share their conditions.
        real = real[torch.randperm(len(real), generator=self.rng, device=real.device)]
        scores = self.critic(torch.cat([fake, real]), self.rng)
        fake_score, real_score = scores.view(2, -1).mean(dim=1)
        penalty = self.critic.gradient_penalty(real, fake, self.rng)
        return fake_score - real_score + self.recipe.gradient_penalty * penalty

    def _generator_loss(self) -> Tensor:
        conditions, _ = self.sampler.draw(self.recipe.batch_size, self.rng)
        fake, logits = self._fake(conditions)
        loss = -self.critic(fake, self.rng).mean()
        if self.conditions.count:  # the cross-entropy of the label that each row was asked for
            log_chances = torch.cat([logits[j].log_softmax(dim=0) for j in self.conditions.columns])
            loss = loss - (log_chances * conditions.T).sum() / len(fake)
        return loss

    def _fake(self, conditions: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return generated rows as the critic sees them, and each column's logits."""
        offsets, logits = self.codec.split(self.network(conditions, self.rng))
        soft_choices = []
        for block in logits:
            noisy = block + gumbel_like(block, self.rng)
            soft_choices.append((noisy / _GUMBEL_TEMPERATURE).softmax(dim=0))
        rows = torch.cat([offsets, *soft_choices]).T
        return torch.cat([rows, conditions], dim=1), logits
