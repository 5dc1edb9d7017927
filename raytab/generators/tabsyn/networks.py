"""TabSyn's two networks, and the scaling between the tokens of one and the latent vectors of the other."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from raytab.generators.tabsyn.autoencoder import Autoencoder
from raytab.generators.tabsyn.diffusion import Denoiser
from raytab.generators.tabsyn.recipe import TabSynRecipe

CHUNK_ROWS = {"cpu": 1024, "cuda": 10_000}
_LATENT_SCALE = 2  # tokens of unit variance become vectors of the deviation that the denoiser expects


class Networks(nn.Module):
    """The autoencoder and the denoiser, for `numeric` numbers and discrete columns with so many `labels` each."""

    center: Tensor  # the training rows' mean latent vector

    def __init__(self, recipe: TabSynRecipe, numeric: int, labels: Sequence[int], seed: int) -> None:
        super().__init__()
        rng = torch.Generator().manual_seed(seed)
        width = recipe.token_width * (numeric + len(labels))
        self.autoencoder = Autoencoder(recipe, numeric, labels, rng)
        self.denoiser = Denoiser(recipe, width, rng)
        self.register_buffer("center", torch.zeros(width))

    @torch.no_grad()
    def latents(self, numbers: Tensor, codes: Tensor) -> Tensor:
        """Return each row's latent vector, as rows × width."""
        chunk = CHUNK_ROWS[numbers.device.type]
        parts = map(self.autoencoder.encode, numbers.split(chunk), codes.split(chunk))
        return torch.cat([tokens.flatten(0, 1).T for tokens in parts]) / _LATENT_SCALE - self.center

    def tokens(self, latents: Tensor) -> Tensor:
        """Turn latent vectors into the tokens that the autoencoder decodes."""
        return (_LATENT_SCALE * (latents + self.center)).T.contiguous().unflatten(0, self.autoencoder.shape)
