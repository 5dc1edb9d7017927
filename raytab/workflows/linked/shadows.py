"""The shadows of linked tables: ClavaDDPMs of the attacker's own people."""

import numpy as np

from raytab.attacks import Shadow
from raytab.generators import Recipe
from raytab.generators.clavaddpm.specs import LinkedModelSpec, LinkedSampleSpec, linked_recipe
from raytab.support.seeds import derive_rng, derive_seed
from raytab.tables.linked import LinkedTables, People
from raytab.tables.splits import shadow_split
from raytab.workflows.settings import Assessment


def released_database(model: LinkedModelSpec, ratio: float) -> LinkedSampleSpec:
    """Return the sample that a model releases, with `ratio` times as many people as it was trained on."""
    return LinkedSampleSpec(model, max(round(ratio * len(model.database)), 2), derive_seed(model.seed, "sample"))


def make_linked_shadows(
    job: Assessment, recipe: Recipe, attacker: LinkedTables, people: int, ratio: float
) -> list[Shadow]:
    """Name the job's shadows, each of so many `people`. Shadow i depends on the seed and i alone."""
    shadows = []
    scored = min(job.shadows.challenge // 2, people)
    nobody = People.of(attacker.take(slice(0)))
    for index in range(job.shadows.most):
        split = shadow_split(np.arange(len(attacker)), people, scored, job.seed, index)
        training = attacker.take(split.members)
        seed = derive_seed(job.seed, "shadow model", index)
        model = LinkedModelSpec(f"shadow {index + 1}", linked_recipe(recipe), training, seed)
        labelled = np.concatenate([split.members[:scored], split.non_members])
        order = derive_rng(job.seed, "shadow candidates", index).permutation(len(labelled))
        shadow = Shadow(
            name=model.name,
            candidates=People.of(attacker.take(labelled[order])),
            synthetic=nobody,
            model=None,
            training=People.of(training),
            is_member=order < scored,
            linked_model=model,
            linked_sample=released_database(model, ratio),
        )
        shadows.append(shadow)
    return shadows
