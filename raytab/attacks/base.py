"""The base of every attack."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np

from raytab.attacks.evidence import Evidence, Need
from raytab.generators.specs import ModelSpec, SampleSpec, Spec
from raytab.support.devices import GpuUse
from raytab.support.settings import Settings


class Attack(Settings):
    """A membership attack. A subclass says what it `needs` and supplies `score`; its fields are its settings."""

    needs: ClassVar[tuple[Need, ...]] = ("synthetic",)
    family: ClassVar[str] = ""  # attacks of one family share work, so they run in one process

    @abstractmethod
    def score(self, evidence: Evidence) -> np.ndarray:
        """Return a finite number for each candidate, higher for a likelier member."""

    def score_variants(self, evidence: Evidence) -> np.ndarray:
        """Return variants × candidates, for an attack that has several ways to score. It counts as the best of them."""
        return np.asarray(self.score(evidence))[None]

    def scores_by_columns(self, evidence: Evidence) -> dict[tuple[str, ...], np.ndarray]:
        """Return scores that each use only the named columns, from which a result says where a release leaks."""
        return {}

    def plan(self, evidence: Evidence) -> list[Spec]:
        """Return the models and samples that `score` will use. All attacks' plans are built together, first."""
        wanted = [evidence.target.synthetic, evidence.target.model]
        if "shadows" in self.needs:
            wanted += [shadow.model if "weights" in self.needs else shadow.synthetic for shadow in evidence.shadows]
        return [spec for spec in wanted if isinstance(spec, ModelSpec | SampleSpec)]

    def passes_per_row(self) -> int:
        """Return the denoiser passes for each row scored, for the time estimate of a dry run."""
        return 0

    def gpu_use(self) -> GpuUse:
        """Return "never" if `score` has no use for a GPU. A cluster otherwise reserves part of one for it.

        The built-in attacks send their GPU work to the lab, so only other people's attacks get one by default.
        """
        return "never" if type(self).__module__.startswith("raytab.") else "unknown"

    @property
    def threat_model(self) -> Literal["white-box", "black-box"]:
        """Whether the attack looks inside the model."""
        return "white-box" if {"weights", "encoding"} & set(self.needs) else "black-box"
