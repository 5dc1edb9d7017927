"""The base of every attack."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np

from raytab.attacks.evidence import Evidence, Need
from raytab.generators.specs import ModelSpec, SampleSpec, Spec
from raytab.support.settings import Settings


class Attack(Settings):
    """Fields are the attack's settings."""

    needs: ClassVar[tuple[Need, ...]] = ("synthetic",)
    family: ClassVar[str] = ""  # attacks of one family share work, so they run in one process

    @abstractmethod
    def score(self, evidence: Evidence) -> np.ndarray:
        """A finite number for each candidate, higher for a likelier member."""

    def plan(self, evidence: Evidence) -> list[Spec]:
        """The models and samples that `score` will use. All attacks' plans are built together, first."""
        wanted = [evidence.target.synthetic, evidence.target.model]
        if "shadows" in self.needs:
            wanted += [shadow.model if "weights" in self.needs else shadow.synthetic for shadow in evidence.shadows]
        return [spec for spec in wanted if isinstance(spec, ModelSpec | SampleSpec)]

    def passes_per_row(self) -> int:
        """Denoiser passes for each row scored, for the time estimate of a dry run."""
        return 0

    @property
    def threat_model(self) -> Literal["white-box", "black-box"]:
        return "white-box" if "weights" in self.needs else "black-box"
