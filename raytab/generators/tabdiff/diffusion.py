"""The forward process, and the errors that the denoiser makes in undoing it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from raytab.generators.tabdiff.network import Denoiser
from raytab.generators.tabdiff.recipe import TabDiffRecipe
from raytab.generators.tabdiff.schedule import Schedules

_GUMBEL_TEMPERATURE = 0.01
_EDGE = 1e-6  # keeps t and uniform draws clear of log 0


class Diffusion(nn.Module):
    """All that TabDiff learns: the denoiser and the columns' noise schedules.

    `numeric` is the number of numeric columns, and `labels` the number of labels in each discrete one.
    """

    def __init__(self, recipe: TabDiffRecipe, numeric: int, labels: Sequence[int], seed: int) -> None:
        super().__init__()
        self.denoiser = Denoiser(recipe, numeric, labels, seed)
        self.schedules = Schedules(numeric, len(labels), recipe.learn_schedules)

    def errors(
        self, numbers: Tensor, codes: Tensor, t: Tensor, epsilon: Tensor, masked: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Corrupt rows with the given noise, denoise them, and return the errors.

        Args:
            numbers: The clean numbers, as rows × numeric columns.
            codes: The true labels, as rows × discrete columns.
            t: The times, as rows × 1, or 1 × 1 for all rows.
            epsilon: Standard normal noise, shaped as `numbers`.
            masked: 1 where a label is hidden and 0 elsewhere, shaped as `codes`.

        Returns:
            The error in ε of each number, and −ln p of each true label, which is 0 where it was not masked.
        """
        sigma = self.schedules.sigma(t)
        denoised, logits = self.denoiser(numbers + sigma * epsilon, codes, masked, t, sigma)
        log_chances = [
            block.log_softmax(dim=0).gather(0, code[None]) for block, code in zip(logits, codes.T, strict=True)
        ]
        surprise = -torch.cat(log_chances).T * masked.detach() if logits else masked
        return (numbers - denoised) / sigma, surprise

    def losses(self, numbers: Tensor, codes: Tensor, rng: torch.Generator) -> Tensor:
        """Return the mean numeric loss and the mean categorical loss of a batch, with a time drawn for each row."""
        t = torch.rand(len(numbers), 1, generator=rng, device=rng.device).clamp_(min=_EDGE)
        epsilon = torch.randn(numbers.shape, generator=rng, device=rng.device)
        masked = draw_mask(self.schedules.masking(t), rng)
        error, surprise = self.errors(numbers, codes, t, epsilon, masked)
        numeric = (1 + self.schedules.sigma(t) ** 2) * error**2
        categorical = self.schedules.masked_weight(t) * surprise
        # A table may have no column of one kind, and the mean of nothing would be NaN.
        return torch.stack([cells.sum() / max(cells.numel(), 1) for cells in (numeric, categorical)])


def draw_mask(chance: Tensor, rng: torch.Generator) -> Tensor:
    """Return 1 with probability `chance` and otherwise 0, in a way that passes a gradient back to `chance`.

    This is the straight-through Gumbel-softmax, which over two outcomes is a sigmoid under logistic noise.
    """
    u = torch.rand(chance.shape, generator=rng, device=rng.device)
    soft = torch.sigmoid((chance.logit() - u.logit(_EDGE)) / _GUMBEL_TEMPERATURE)
    return (u < chance).float() + (soft - soft.detach())
