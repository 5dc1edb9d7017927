"""The Ensemble attack's RMIA shadows and features (after Zarifzadeh et al., 2024).

Each candidate is put into the training sets of half of the shadows. That shows how near synthetic rows come to it when
it is a member and when it is not, and the release under attack is compared with both.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raytab.attacks.ensemble.gower import gower_distances
from raytab.attacks.learning import masked_mean
from raytab.generators import Recipe, generator_class
from raytab.generators.specs import ModelSpec, SampleSpec
from raytab.support.errors import InputError
from raytab.support.seeds import derive_rng, derive_seed
from raytab.tables import Table


@dataclass(frozen=True)
class RmiaShadow:
    """A shadow's synthetic rows, and the rows that count as its members."""

    synthetic: Table | SampleSpec
    training: Table  # without any rows that it was pre-trained on


def rmia_shadows(
    recipe: Recipe, candidates: Table, reference: Table, mix: Sequence[int], base_rows: int, sample_rows: int, seed: int
) -> list[RmiaShadow]:
    """Describe the RMIA shadows, in a group for each count in `mix`. Nothing is trained here.

    The first group is trained from scratch. Each later group is fine-tuned from a base of its own, which is pre-trained
    on `base_rows` rows of `reference`. Each candidate is in half of each group's training sets.
    """
    shadows: list[RmiaShadow] = []
    for group, count in enumerate(mix):
        rng = derive_rng(seed, "rmia", group)
        half = np.arange(count) < count // 2
        chosen = rng.permuted(np.tile(half, (len(candidates), 1)), axis=1)  # candidates × models
        base = None
        if group and count:
            if not len(reference):
                raise InputError("the ensemble has no reference rows left to pre-train on. Set its mix to [16].")
            pretraining = reference.take(rng.permutation(len(reference))[:base_rows])
            base = ModelSpec(f"RMIA base {group}", recipe, pretraining, derive_seed(seed, "rmia base", group))
        for index in range(count):
            training = candidates.take(chosen[:, index])
            rows = training
            parent = base if generator_class(recipe.name).fine_tunes else None
            if base and not parent:  # a generator that cannot fine-tune learns from both at once
                rows = Table.concat([pretraining, training])
            model_seed = derive_seed(seed, "rmia", group, index)
            model = ModelSpec(f"RMIA shadow {len(shadows) + 1}", recipe, rows, model_seed, parent)
            sample = SampleSpec(model, sample_rows, derive_seed(model_seed, "sample"))
            shadows.append(RmiaShadow(sample, training))
    return shadows


def rmia_features(candidates: Table, synthetic: Table, shadows: Sequence[tuple[Table, np.ndarray]]) -> np.ndarray:
    """Return each candidate's RMIA features. Each shadow is its synthetic rows, and which candidates it trained on.

    The signal is the mean Gower distance to the nearest 1 and the nearest 5 synthetic rows. The features are that
    signal in the release, and its means over all shadows, those that trained on the row, and those that did not. Last
    come the ratios of the release's signal to the first and the third of those means.
    """
    scale = Table.concat([candidates, synthetic])

    def signal(rows: Table) -> np.ndarray:
        distances = gower_distances(candidates, rows, 5, scale)
        return np.column_stack([distances[:, 0], distances.mean(axis=1)])

    own = signal(synthetic)
    by_shadow = [signal(rows) for rows, _ in shadows]
    overall = np.mean(by_shadow, axis=0)
    as_member = masked_mean(by_shadow, [trained for _, trained in shadows])
    as_non_member = masked_mean(by_shadow, [~trained for _, trained in shadows])
    ratios = [own / (overall + 1e-12), own / (as_non_member + 1e-12)]
    return np.hstack([own, overall, as_member, as_non_member, *ratios])
