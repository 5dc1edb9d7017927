"""The adversarial game."""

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
    def __init__(
        self, network: RowGenerator, recipe: CTGANRecipe, codec: ModeCodec, table: Table, training: Training
    ) -> None:
        self.network, self.recipe, self.codec, self.journal = network, recipe, codec, training.journal
        device = network.output.weight.device
        encoded = codec.encode(table, derive_rng(training.seed, "modes"))
        self.offsets, self.choices = (torch.tensor(part, device=device) for part in encoded)
        self.conditions = Conditions(codec, device)
        self.sampler = TrainingSampler(self.conditions, self.choices)
        width, seed = codec.width + self.conditions.count, derive_seed(training.seed, "critic")
        self.critic = Critic(width, recipe.critic_layers, recipe.pac, seed).to(device)
        self.rng = torch.Generator(device).manual_seed(derive_seed(training.seed, "batches"))
        self.optimizers = {
            player: torch.optim.Adam(
                player.parameters(),
                recipe.learning_rate,
                betas=(0.5, 0.9),
                weight_decay=recipe.weight_decay,
                fused=True,
            )
            for player in (network, self.critic)
        }

    def run(self) -> None:
        rows = len(self.choices)
        progress = EpochLoop(nn.ModuleList(self.optimizers), list(self.optimizers.values()), self.rng)
        self.network.train()
        for _ in progress.epochs(self.recipe.epochs_for(rows), self.journal):
            for _ in range(self.recipe.steps_per_epoch(rows)):
                for _ in range(self.recipe.critic_steps):
                    self._descend(self.critic, self._critic_loss())
                self._descend(self.network, self._generator_loss())
        self.network.eval()

    def _descend(self, player: RowGenerator | Critic, loss: Tensor) -> None:
        player.zero_grad()
        loss.backward(inputs=list(player.parameters()))  # the other player's gradients are never computed
        self.optimizers[player].step()

    def _critic_loss(self) -> Tensor:
        conditions, rows = self.sampler.draw(self.recipe.batch_size, self.rng)
        with torch.no_grad():
            fake, _ = self._fake(conditions)
        real = torch.cat([self.codec.vectors(self.offsets[rows], self.choices[rows]), conditions], dim=1)
        # Shuffled, or the penalty would only ever see pairs that share their conditions.
        real = real[torch.randperm(len(real), generator=self.rng, device=real.device)]
        fake_score, real_score = self.critic(torch.cat([fake, real]), self.rng).view(2, -1).mean(dim=1)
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
        """Rows as the critic sees them, and the logits behind them."""
        offsets, logits = self.codec.split(self.network(conditions, self.rng))
        soft = [((block + gumbel_like(block, self.rng)) / _GUMBEL_TEMPERATURE).softmax(dim=0) for block in logits]
        return torch.cat([torch.cat([offsets, *soft]).T, conditions], dim=1), logits
