"""Reasons why the measured figures may not show all that a release reveals."""

from collections.abc import Mapping

from raytab.support.settings import Record

SIGNIFICANCE = 0.01  # a check raises a doubt when its p-value is below this


class Doubt(Record):
    """Something that stops a pass under any budget."""

    code: str  # for programs, such as "copies" or "shift"
    title: str  # a short clause for the headline
    message: str  # the evidence and the remedy, in whole sentences


def failed_attack_doubts(failed: Mapping[str, str]) -> list[Doubt]:
    """Return a doubt for each attack that failed. `failed` has the reason for each, by name."""
    return [
        Doubt(
            code="failed_attack",
            title=f"the attack {name} failed",
            message=f"The attack {name} failed, and might have found more: {why}",
        )
        for name, why in failed.items()
    ]


def describe_p(p_value: float) -> str:
    """Return a p-value as messages give it."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
