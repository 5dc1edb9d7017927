"""`--shadows auto`: double the shadows until attacks on held-out ones stop improving."""

from dataclasses import replace

import numpy as np

from raytab.attacks import Evidence
from raytab.attacks.ensemble.attack import Ensemble
from raytab.attacks.evidence import Knowledge, Memo
from raytab.attacks.suite import Challenge, plan_attacks, run_attacks
from raytab.engine.lab import BaseLab
from raytab.generators.specs import ModelSpec, Spec, with_inputs
from raytab.metrics.leakage.roc import Roc
from raytab.support.errors import RunError
from raytab.support.seeds import derive_seed
from raytab.workflows.case import Case
from raytab.workflows.result import ShadowRound
from raytab.workflows.settings import HELD_OUT_SHADOWS

_FIRST_ROUND = 2
_AUC_GAIN, _TPR_GAIN = 0.005, 0.01


def add_shadows(case: Case, lab: BaseLab) -> tuple[Case, tuple[ShadowRound, ...]]:
    """Return `case`, which names shadows up to the cap, with those that were worth training, and how each round did."""
    if case.job.shadows.count != "auto" or not case.shadows:
        return case, ()
    most, rounds = len(case.shadows) - HELD_OUT_SHADOWS, list[ShadowRound]()
    while not rounds or (rounds[-1].shadows < most and _improving(rounds)):
        count = min(2 * rounds[-1].shadows if rounds else _FIRST_ROUND, most)
        if not (judged := _judge(case, count, lab)):
            return replace(case, shadows=case.shadows[: HELD_OUT_SHADOWS + count]), tuple(rounds)
        rounds.append(judged)
    warnings = list(case.warnings)
    if _improving(rounds):
        warnings.append(
            f"The cap of {len(case.shadows)} shadows was reached before the attacks stopped improving, so more "
            "might find more. Raise shadows.max_count."
        )
    shadows = case.shadows[: HELD_OUT_SHADOWS + rounds[-1].shadows]
    return replace(case, shadows=shadows, warnings=warnings), tuple(rounds)


def _improving(rounds: list[ShadowRound]) -> bool:
    if len(rounds) < 2:
        return True
    before, last = rounds[-2:]
    return any(
        last.auc[name] - before.auc[name] >= _AUC_GAIN or last.tpr[name] - before.tpr[name] >= _TPR_GAIN
        for name in last.auc
    )


def _judge(case: Case, count: int, lab: BaseLab) -> ShadowRound | None:
    """The first shadows play the targets, and the next `count` are the attacker's. The real targets play no part."""
    attacks = {
        name: attack
        for name, attack in case.selection.planned.items()
        if "shadows" in attack.needs and not isinstance(attack, Ensemble)  # which has shadows of its own
    }
    if not attacks:
        return None
    shadows = case.shadows[HELD_OUT_SHADOWS:][:count]
    shared = Memo()
    challenges = [
        Challenge(
            Evidence(
                shadow.unlabelled(),
                derive_seed(case.job.seed, "attacks"),
                Knowledge(shadows=shadows, reference=shadow.unused(case.reference)),
                shared,
            ),
            shadow.is_member,
            np.arange(len(shadow.candidates)),
        )
        for shadow in case.shadows[:HELD_OUT_SHADOWS]
    ]
    plan = with_inputs(plan_attacks(attacks, challenges))
    lab.build(plan)
    stage = f"{count} shadows"
    scores, failed = run_attacks(attacks, challenges, lab, lambda done: lab.progress(stage, done, len(attacks)))
    for name, why in failed.items():  # too few shadows would be chosen on the word of the weaker attacks
        raise RunError(f"cannot choose the number of shadows, since {name} failed on the held-out ones: {why}")
    is_member = np.concatenate([challenge.is_member for challenge in challenges])
    best: dict[str, list[Roc]] = {}
    for name, attack in attacks.items():
        best.setdefault(attack.threat_model, []).append(Roc.of(scores[name].variants[0], is_member))
    released = [shadow.linked_sample or shadow.synthetic for shadow in case.shadows[:HELD_OUT_SHADOWS]]
    given = {spec.key for spec in with_inputs(rows for rows in released if isinstance(rows, Spec))}
    spent = [spec for spec in plan if spec.key not in given]
    models = [spec for spec in spent if isinstance(spec, ModelSpec)]
    return ShadowRound(
        shadows=count,
        models=len(models),
        flops=sum(spec.flops for spec in spent) if all(model.flops for model in models) else None,
        auc={access: max(roc.auc for roc in rocs) for access, rocs in best.items()},
        tpr={access: max(roc.tpr(0.1) for roc in rocs) for access, rocs in best.items()},
    )
