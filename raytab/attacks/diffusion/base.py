"""What the attacks on diffusion models share: the choice of the model to probe for each release."""

from collections.abc import Iterable

from pydantic import Field, NonNegativeInt

from raytab.attacks.base import Attack
from raytab.attacks.diffusion.probes import DEFAULT_TIMESTEP_COUNT
from raytab.attacks.evidence import Evidence, Release
from raytab.generators import Denoising, Recipe, generator_class, parse_recipe
from raytab.generators.registry import AnyRecipe
from raytab.generators.specs import ModelSpec, Spec
from raytab.support.errors import InputError
from raytab.support.seeds import derive_seed


class DiffusionAttack(Attack):
    """An attack that probes a denoiser at some timesteps. By default that is the release's own model."""

    timesteps: tuple[NonNegativeInt, ...] | None = Field(None, min_length=1)  # None: chosen to suit each model

    def denoiser(self, evidence: Evidence, release: Release) -> ModelSpec | Denoising:
        """Return the model to probe for `release`."""
        assert release.model is not None
        return release.model

    def plan(self, evidence: Evidence) -> list[Spec]:
        releases = [evidence.target]
        if "shadows" in self.needs:
            releases += evidence.shadows
        models = [self.denoiser(evidence, release) for release in releases]
        specs = [model for model in models if isinstance(model, ModelSpec)]
        self.check_timesteps(spec.recipe for spec in specs)
        return list(specs)

    def check_timesteps(self, recipes: Iterable[Recipe]) -> None:
        """Raise `InputError` if a model with one of these recipes would lack a timestep that is to be probed."""
        latest = max(self.timesteps or [0])
        if any(latest >= getattr(recipe, "timesteps", latest + 1) for recipe in recipes):
            raise InputError(f"attack_settings: timestep {latest} is past the model's last; they count from 0")

    def timestep_count(self) -> int:
        """Return the number of timesteps at which each row is probed."""
        return len(self.timesteps) if self.timesteps else DEFAULT_TIMESTEP_COUNT


class ThroughProxies(DiffusionAttack):
    """The black-box form of an attack. A proxy, trained on a release's synthetic rows, stands in for its model."""

    needs = ("synthetic", "shadows")
    proxy: AnyRecipe | None = None  # by default the shadows' recipe if that is a denoiser, else tabddpm

    def suits(self, recipe: Recipe | None) -> bool:
        """Return whether proxies are worth training unasked against releases of `recipe`, which is None if unknown."""
        return self.proxy is not None or recipe is None or _denoises(recipe)

    def denoiser(self, evidence: Evidence, release: Release) -> ModelSpec:
        recipe = self.proxy or evidence.recipe
        if recipe is None or not _denoises(recipe):
            recipe = parse_recipe("tabddpm")
        assert release.synthetic is not None
        seed = derive_seed(evidence.seed, "proxy", release.name)
        return ModelSpec(f"proxy for {release.name}", recipe, release.synthetic, seed)


def _denoises(recipe: Recipe) -> bool:
    return issubclass(generator_class(recipe.name), Denoising)
