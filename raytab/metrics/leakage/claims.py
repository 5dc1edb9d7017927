"""What canaries show about a claim of differential privacy. A claim can be refuted, and never confirmed."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from raytab.metrics.leakage.epsilon import ALPHA, Trials
from raytab.support.settings import Record

CanaryKind = Literal["rare_combination", "out_of_range", "unseen_label"]
ClaimOutcome = Literal["refuted", "not_refuted", "untested"]
KIND_TITLES: dict[CanaryKind, str] = {
    "rare_combination": "rare combinations",
    "out_of_range": "values out of range",
    "unseen_label": "unseen labels",
}


class KindResult(Record):
    """What one kind of canary showed. Its bound and p-value allow for every attack, threshold and kind tried."""

    canaries: int
    included: int
    epsilon_lower_bound: float
    reach: float  # the bound that perfect attacks would have given
    p_value: float | None  # of the claim, if there is one
    attack: str | None = None  # this and the next two gave the bound, if it is above 0
    guesses: int | None = None
    correct: int | None = None
    failure: str | None = None  # why some of these canaries have no score

    @property
    def refutes(self) -> bool:
        """Whether these canaries refute the claim."""
        return self.p_value is not None and self.p_value < ALPHA


def measure_kind(
    scores: Mapping[str, np.ndarray], included: np.ndarray, kinds: int, claimed: float | None, delta: float
) -> KindResult:
    """Return what each attack's `scores` show about one kind of canary, of so many `kinds` that were tried."""
    trials = Trials.of(scores, included, kinds)
    bound, best = trials.bound(delta)
    perfect = Trials.of(dict.fromkeys(scores, included.astype(float)), included, kinds)
    return KindResult(
        canaries=len(included),
        included=np.count_nonzero(included),
        epsilon_lower_bound=bound,
        reach=perfect.bound(delta)[0],
        p_value=None if claimed is None else trials.p_value(claimed, delta),
        attack=best.attack if best else None,
        guesses=best.made if best else None,
        correct=best.correct if best else None,
    )


class CanaryResult(Record):
    """What all the canaries showed. The bound holds with 95% confidence, at this δ."""

    claimed_epsilon: float | None
    delta: float
    outcome: ClaimOutcome | None  # None without a claim
    refuted_by: tuple[CanaryKind, ...]  # strongest first
    epsilon_lower_bound: float
    reach: float
    p_value: float | None
    kinds: dict[CanaryKind, KindResult]
    not_tried: dict[CanaryKind, str]  # the reason for each

    @classmethod
    def of(
        cls, kinds: dict[CanaryKind, KindResult], not_tried: dict[CanaryKind, str], claimed: float | None, delta: float
    ) -> "CanaryResult":
        """Judge the claim. It is untested if, for some kind, a model or attack failed or no scores could refute it."""
        strongest_first = sorted(kinds, key=lambda kind: -kinds[kind].epsilon_lower_bound)
        refuted_by = tuple(kind for kind in strongest_first if kinds[kind].refutes)
        outcome: ClaimOutcome | None = None
        if refuted_by:
            outcome = "refuted"
        elif claimed is not None:
            complete = all(kind.reach > claimed and not kind.failure for kind in kinds.values())
            outcome = "not_refuted" if complete else "untested"
        return cls(
            claimed_epsilon=claimed,
            delta=delta,
            outcome=outcome,
            refuted_by=refuted_by,
            epsilon_lower_bound=max(kind.epsilon_lower_bound for kind in kinds.values()),
            reach=max(kind.reach for kind in kinds.values()),
            p_value=min((kind.p_value for kind in kinds.values() if kind.p_value is not None), default=None),
            kinds=kinds,
            not_tried=not_tried,
        )

    @property
    def failed(self) -> bool:
        """Whether any canary's model or attack failed."""
        return any(kind.failure for kind in self.kinds.values())

    @property
    def claim(self) -> str:
        """The claim, as sentences name it."""
        return f"the claim of ε = {self.claimed_epsilon:g}" + (f" with δ = {self.delta:g}" if self.delta else "")

    @property
    def sentence(self) -> str:
        """What the canaries showed, in words."""
        bound = f"ε is at least {_rounded_down(self.epsilon_lower_bound)}, with 95% confidence"
        if self.outcome == "refuted":
            return f"Canaries with {_titles(self.refuted_by)} refute {self.claim}: {bound}."
        if self.outcome == "untested":
            why = "some of their models or attacks failed" if self.failed else "some were too few to refute it"
            return f"Canaries did not test {self.claim} in full: {why}."
        found = bound if self.epsilon_lower_bound else "they give no lower bound above 0"
        limit = f"They could have shown up to {_rounded_down(self.reach)}, and the true ε may be far higher."
        if self.outcome is None:
            return f"Canaries were used to measure ε at δ = {self.delta:g}: {found}. {limit}"
        return f"Canaries did not refute {self.claim}, which is no evidence that it holds: {found}. {limit}"

    @property
    def gaps(self) -> list[str]:
        """A sentence on each kind of canary that could not have refuted the claim, with the remedy."""
        gaps = [
            f"No canaries with {KIND_TITLES[kind]} were tried, because {why}." for kind, why in self.not_tried.items()
        ]
        for kind, found in self.kinds.items():
            if found.failure:
                gaps.append(
                    f"Some canaries with {KIND_TITLES[kind]} have no score: {found.failure.rstrip('.')}. "
                    "Mend that, or leave them out with canaries.kinds."
                )
            elif not self.refuted_by and self.claimed_epsilon is not None and self.claimed_epsilon >= found.reach:
                setting = "models and canaries.count" if kind == "out_of_range" else "count"
                gaps.append(
                    f"The {found.canaries:,} canaries with {KIND_TITLES[kind]} could show an ε of at most "
                    f"{_rounded_down(found.reach)}, so they could not refute the claim. Raise canaries.{setting}, or "
                    "leave them out with canaries.kinds."
                )
        return gaps


def _titles(kinds: tuple[CanaryKind, ...]) -> str:
    *others, last = (KIND_TITLES[kind] for kind in kinds)
    return f"{', '.join(others)} and {last}" if others else last


def _rounded_down(epsilon: float) -> str:
    return f"{np.floor(100 * epsilon) / 100:.2f}"
