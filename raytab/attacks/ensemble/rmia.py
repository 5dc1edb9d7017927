"""The Ensemble attack's RMIA shadows and features (after Zarifzadeh et al., 2024)."""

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
    synthetic: Table | SampleSpec
    training: Table


def rmia_shadows(
    recipe: Recipe, candidates: Table, others: Table, mix: Sequence[int], base_rows: int, sample_rows: int, seed: int
) -> list[RmiaShadow]:
    """`mix[0]` models from scratch, then a group for each base that is pre-trained on `others`.

    Each candidate is in half of each group's training sets.
    """
    shadows: list[RmiaShadow] = []
    for group, count in enumerate(mix):
        rng = derive_rng(seed, "rmia", group)
        chosen = rng.permuted(np.tile(np.arange(count) < count // 2, (len(candidates), 1)), axis=1)
        base = None
        if group and count:
            if not len(others):
                raise InputError("the ensemble has no reference rows left to pre-train on. Set its mix to [16].")
            pretraining = others.take(rng.permutation(len(others))[:base_rows])
            base = ModelSpec(f"RMIA base {group}", recipe, pretraining, derive_seed(seed, "rmia base", group))
        for index in range(count):
            training = rows = candidates.take(chosen[:, index])
            parent = base if generator_class(recipe.name).fine_tunes else None
            if base and not parent:  # a generator that cannot fine-tune learns from both at once
                rows = Table.concat([pretraining, training])
            name, own_seed = f"RMIA shadow {len(shadows) + 1}", derive_seed(seed, "rmia", group, index)
            model = ModelSpec(name, recipe, rows, own_seed, parent)
            shadows.append(RmiaShadow(SampleSpec(model, sample_rows, derive_seed(own_seed, "sample")), training))
    return shadows


def rmia_features(candidates: Table, synthetic: Table, shadows: Sequence[tuple[Table, np.ndarray]]) -> np.ndarray:
    """`shadows` has each one's synthetic rows, and which candidates it trained on.

    For k = 1 and 5, the mean Gower distance to the k nearest under: the release, all shadows, those that
    trained on the row, those that did not; then release ÷ all, and release ÷ not.
    """
    scale = Table.concat([candidates, synthetic])

    def signal(rows: Table) -> np.ndarray:
        distances = gower_distances(candidates, rows, 5, scale)
        return np.column_stack([distances[:, 0], distances.mean(axis=1)])

    own, others = signal(synthetic), [signal(rows) for rows, _ in shadows]
    trained = np.array([mask for _, mask in shadows])
    overall, inside, outside = (
        np.mean(others, axis=0),
        masked_mean(others, list(trained)),
        masked_mean(others, list(~trained)),
    )
    return np.hstack([own, overall, inside, outside, own / (overall + 1e-12), own / (outside + 1e-12)])
