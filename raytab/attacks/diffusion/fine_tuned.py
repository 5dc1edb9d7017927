"""The fine-tuned copy attack, which calibrates a model's errors without training a shadow from scratch.

Some rows are easy for any model, so a small error alone proves little. The attack fine-tunes a copy of the target on
all the candidates, without their labels. A non-member's error falls, and a member's has nowhere to go.

Boosted trees learn how to read that fall from *warm shadows*: the target, trained further on reference rows.
All this training keeps to the least noisy timesteps, since only those are probed.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from raytab.attacks.diffusion.base import DiffusionAttack
from raytab.attacks.diffusion.probes import ResidualStatistics, default_timesteps
from raytab.attacks.evidence import Evidence, WarmShadow
from raytab.attacks.lab import fetch_features
from raytab.attacks.learning import Trees
from raytab.generators.saved import SavedModel
from raytab.generators.specs import ModelSpec, Spec
from raytab.support.seeds import derive_seed
from raytab.tables import Table

_TRAINED_PER_PROBED = 3  # training reaches this many times as far as the last timestep that is probed


@dataclass(frozen=True)
class _Pair:
    """A model, the rows to score against it, and its copy that is fine-tuned on them."""

    model: ModelSpec | SavedModel
    candidates: Table
    copy: ModelSpec


class WhiteBox(DiffusionAttack):
    """Residuals under the target, against those under a copy that is fine-tuned on the candidates."""

    needs = ("weights", "reference", "warm_shadows")
    noise_pairs: PositiveInt = 8
    # How often a row is trained on, as a share of how often the target was trained on each of its own.
    shadow_epochs: PositiveFloat = 0.1
    copy_epochs: PositiveFloat = 0.025
    copy_rate: PositiveFloat = 0.25  # as a share of the target's learning rate

    def plan(self, evidence: Evidence) -> list[Spec]:
        self.check_timesteps([evidence.warm_shadows[0].model.recipe])
        pairs = [self._shadow_pair(evidence, shadow) for shadow in evidence.warm_shadows]
        return [pair.copy for pair in (*pairs, self._target_pair(evidence))]

    def score(self, evidence: Evidence) -> np.ndarray:
        trees = evidence.once((type(self), repr(self)), lambda: self._fit(evidence))
        return trees.score(self._features(evidence, [self._target_pair(evidence)]))

    def passes_per_row(self) -> int:
        return 2 * 2 * self.noise_pairs * self.timestep_count()

    def _fit(self, evidence: Evidence) -> Trees:
        shadows = evidence.warm_shadows
        features = self._features(evidence, [self._shadow_pair(evidence, shadow) for shadow in shadows])
        labels = np.concatenate([shadow.is_member for shadow in shadows])
        fit = partial(Trees.fit, features, labels, derive_seed(evidence.seed, "trees"))
        return evidence.lab.gather([fit])[0]

    def _features(self, evidence: Evidence, pairs: list[_Pair]) -> np.ndarray:
        """Return each candidate's values, its statistics, how far they fall under the copy, and the base score."""
        probe = ResidualStatistics(self.noise_pairs, self.timesteps, derive_seed(evidence.seed, "noise"))
        requests = [(model, pair.candidates) for pair in pairs for model in (pair.model, pair.copy)]
        statistics = [fetch_features(blocks) for blocks in evidence.lab.probe(probe, requests)]
        values = np.concatenate([pair.candidates.values for pair in pairs])
        before = np.concatenate(statistics[::2])
        fall = before - np.concatenate(statistics[1::2])
        return np.column_stack([values, before, fall, -fall.mean(axis=1)]).astype(np.float32)

    def _shadow_pair(self, evidence: Evidence, shadow: WarmShadow) -> _Pair:
        training = _in_own_codes(evidence, shadow.training)
        recipe = shadow.model.recipe.shortened(self.shadow_epochs * len(training) / shadow.target_rows)
        model = replace(shadow.model, recipe=recipe, rows=training, first_timesteps=self._trained_timesteps(shadow))
        return self._with_copy(evidence, model.name, model, shadow.candidates)

    def _target_pair(self, evidence: Evidence) -> _Pair:
        model = evidence.target.model
        assert isinstance(model, ModelSpec | SavedModel)
        return self._with_copy(evidence, evidence.target.name, model, evidence.candidates)

    def _with_copy(self, evidence: Evidence, name: str, model: ModelSpec | SavedModel, candidates: Table) -> _Pair:
        shadow = evidence.warm_shadows[0]
        # A copy would learn a few candidates far better than the shadow's copy learns its many.
        padding = evidence.reference.take(slice(max(len(shadow.candidates) - len(candidates), 0)))
        rows = _in_own_codes(evidence, Table.concat([candidates, padding]))
        recipe = shadow.model.recipe.shortened(self.copy_epochs * len(rows) / shadow.target_rows, self.copy_rate)
        seed = derive_seed(evidence.seed, "copy", name)
        copy = ModelSpec(f"copy of {name}", recipe, rows, seed, model, self._trained_timesteps(shadow))
        return _Pair(model, rows.take(slice(len(candidates))), copy)

    def _trained_timesteps(self, shadow: WarmShadow) -> int:
        total = shadow.model.recipe.model_dump()["timesteps"]
        last_probed = max(self.timesteps or default_timesteps(total))
        return _TRAINED_PER_PROBED * max(last_probed, 1)


def _in_own_codes(evidence: Evidence, rows: Table) -> Table:
    """Return `rows` as the target codes them, which is how every model that starts from it does."""
    model = evidence.target.model
    return model.recode(rows) if isinstance(model, SavedModel) else rows
