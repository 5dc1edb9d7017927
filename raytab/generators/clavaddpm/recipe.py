"""ClavaDDPM's settings. The defaults suit a CPU; docs/generators.md has the paper's."""

from typing import Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from raytab.generators.tabddpm import TabDDPMRecipe
from raytab.support.errors import InputError
from raytab.support.settings import Settings
from raytab.tables import Schema


class ClassifierSize(Settings):
    """Where a link's classifier differs from a table's denoiser."""

    layers: tuple[PositiveInt, ...] = Field((128, 128), min_length=1)
    steps: int = Field(2000, ge=1, le=2**24)
    learning_rate: PositiveFloat = 2e-3


class ClassifierRecipe(TabDDPMRecipe):
    """The recipe of one link's classifier, which is a part of a ClavaDDPM and generates nothing itself."""

    name: str = "clavaddpm.classifier"

    def check(self, schema: Schema) -> None:
        """Raise `InputError` unless the table ends with a label to predict."""
        if len(schema.features) < 2 or not schema.features[-1].categorical:
            raise InputError(f"{self.name} is a part of clavaddpm, and cannot be used alone")


class ClavaDDPMRecipe(TabDDPMRecipe):
    """The settings of TabDDPM, which apply to each table's denoiser, and those that tie the tables together."""

    name: str = "clavaddpm"
    clusters: int = Field(20, ge=1, le=1000)  # the most for one link
    parent_scale: NonNegativeFloat = 1.5  # the weight of the parent's columns in clustering; the child's is 1
    guidance: NonNegativeFloat = 1  # η, the weight of the classifier's gradient in sampling
    classifier: ClassifierSize = ClassifierSize()

    @property
    def guided(self) -> bool:
        """Whether sampling uses classifiers. If not, none is trained."""
        return self.guidance > 0

    def for_denoisers(self) -> TabDDPMRecipe:
        """Return the recipe of each table's denoiser. It has no other setting, so a change to one reuses them."""
        return TabDDPMRecipe(**self._shared())

    def for_classifiers(self) -> ClassifierRecipe:
        """Return the recipe of each link's classifier."""
        return ClassifierRecipe(**self._shared() | self.classifier.model_dump())

    def _shared(self) -> dict[str, Any]:
        return self.model_dump(include=set(TabDDPMRecipe.model_fields) - {"name"})
