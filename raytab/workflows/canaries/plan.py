"""Drawing a run's canaries, tossing their coins, and naming the models that are trained with them.

Each canary belongs to one model, and the models share only rows that the attacker knows. So all the models together
are as private as one is (parallel composition), and their canaries can be pooled in one bound.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from raytab.generators.specs import ModelSpec, SampleSpec
from raytab.metrics.leakage.claims import KIND_TITLES, CanaryKind
from raytab.metrics.leakage.epsilon import FEWEST_GUESSES
from raytab.support.errors import InputError
from raytab.support.seeds import derive_rng, derive_seed
from raytab.tables import Table
from raytab.workflows.canaries.kinds import KINDS, CanarySet
from raytab.workflows.canaries.settings import Canaries
from raytab.workflows.settings import RunJob

_USUAL_MODELS = 4
_USUAL_OUT_OF_RANGE = 48  # a model holds few of this kind, so it gets enough models for so many


@dataclass(frozen=True)
class CanaryModel:
    """One model's canaries, their coins, and the sample from which the coins are to be guessed."""

    canaries: CanarySet
    included: np.ndarray
    sample: SampleSpec


@dataclass(frozen=True)
class CanaryPlan:
    """The models for each kind of canary, and the reason for each kind that has none."""

    settings: Canaries
    models: dict[CanaryKind, list[CanaryModel]]
    not_tried: dict[CanaryKind, str]

    @property
    def samples(self) -> list[SampleSpec]:
        """The samples that must be built."""
        return [model.sample for models in self.models.values() for model in models]


def plan_canaries(job: RunJob, population: Table, base: Table) -> CanaryPlan | None:
    """Return the job's canaries, or None if it has none. Each model is trained on `base` and its included canaries.

    Raises:
        InputError: The table allows none of the kinds that the job asks for.
    """
    settings = job.canaries
    if settings is None:
        return None
    models = {}
    not_tried = {}
    for kind, kind_class in KINDS.items():
        if kind not in settings.kinds:
            not_tried[kind] = "canaries.kinds leaves them out"
            continue
        draw = partial(_draw, job.seed, kind, population, base, settings.count)
        sets = draw(settings.models or _USUAL_MODELS)
        if kind == "out_of_range" and not settings.models and len(sets[0]):
            sets = draw(max(math.ceil(min(_USUAL_OUT_OF_RANGE, settings.count) / len(sets[0])), _USUAL_MODELS))
        if sum(map(len, sets)) < FEWEST_GUESSES:
            not_tried[kind] = f"the table has too few {kind_class.needs}"
        else:
            models[kind] = [_toss_coins(job, kind, index, own) for index, own in enumerate(sets) if len(own)]
    if not models:
        reasons = "; ".join(f"{KIND_TITLES[kind]}, because {not_tried[kind]}" for kind in settings.kinds)
        raise InputError(f"canaries: there can be none with {reasons}. Change canaries.kinds or canaries.models.")
    return CanaryPlan(settings, models, not_tried)


def _draw(seed: int, kind: CanaryKind, population: Table, base: Table, count: int, models: int) -> list[CanarySet]:
    """Return up to `count` canaries of one kind, shared out among so many models."""
    shares = np.array_split(np.arange(count), models)
    return [
        KINDS[kind].draw(population, base, len(share), derive_rng(seed, "canaries", kind, index))
        for index, share in enumerate(shares)
    ]


def _toss_coins(job: RunJob, kind: CanaryKind, index: int, canaries: CanarySet) -> CanaryModel:
    included = derive_rng(job.seed, "canary coins", kind, index).random(len(canaries)) < 0.5
    return canary_model(job, kind, index, canaries, included)


def canary_model(job: RunJob, kind: CanaryKind, index: int, canaries: CanarySet, included: np.ndarray) -> CanaryModel:
    """Name the model and the sample for some canaries and their coins.

    A coin must change nothing but whether its own row is there, or an honest generator could be refuted. So the order
    of the rows, the seeds and the size of the sample are all settled without the coins.
    """
    base_rows = len(canaries.base)
    turn = derive_rng(job.seed, "canary order", kind, index).random(base_rows + len(canaries))
    present = np.concatenate([np.ones(base_rows, bool), included])
    training = canaries.with_base(included).take(np.argsort(turn[present]))
    seed = derive_seed(job.seed, "canary model", kind, index)
    model = ModelSpec(f"{KIND_TITLES[kind]} {index + 1}", job.generator, training, seed)
    size = max(round(job.targets.synthetic_ratio * (base_rows + len(canaries) / 2)), 2)
    return CanaryModel(canaries, included, SampleSpec(model, size, derive_seed(seed, "sample")))
