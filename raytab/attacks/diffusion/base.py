"""What attacks on a denoiser share: which model stands for a release, and how it is probed."""

from pydantic import Field, NonNegativeInt

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence, Release
from raytab.generators import Denoising, generator_class, parse_recipe
from raytab.generators.registry import AnyRecipe
from raytab.generators.specs import ModelSpec, Spec
from raytab.support.errors import InputError
from raytab.support.seeds import derive_seed


class DiffusionAttack(Attack):
    timesteps: tuple[NonNegativeInt, ...] | None = Field(None, min_length=1)

    def denoiser(self, evidence: Evidence, release: Release) -> ModelSpec | Denoising:
        assert release.model is not None
        return release.model

    def plan(self, evidence: Evidence) -> list[Spec]:
        releases = [evidence.target, *(evidence.shadows if "shadows" in self.needs else [])]
        models = [self.denoiser(evidence, release) for release in releases]
        specs = [model for model in models if isinstance(model, ModelSpec)]
        latest = max(self.timesteps or [0])
        if any(latest >= getattr(spec.recipe, "timesteps", latest + 1) for spec in specs):
            raise InputError(f"attack_settings: timestep {latest} is past the model's last; they count from 0")
        return list(specs)


class ThroughProxies(DiffusionAttack):
    """Black-box: a proxy, trained on a release's synthetic rows, stands in for the model behind them."""

    needs = ("synthetic", "shadows")
    proxy: AnyRecipe | None = None  # by default the shadows' recipe if that is a denoiser, else tabddpm

    def denoiser(self, evidence: Evidence, release: Release) -> ModelSpec:
        recipe = self.proxy or evidence.recipe
        if recipe is None or not issubclass(generator_class(recipe.name), Denoising):
            recipe = parse_recipe("tabddpm")
        assert release.synthetic is not None
        seed = derive_seed(evidence.seed, "proxy", release.name)
        return ModelSpec(f"proxy for {release.name}", recipe, release.synthetic, seed)
