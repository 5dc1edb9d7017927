"""The `canaries` section of a job."""

from typing import Annotated, Any, Self, get_args

from pydantic import BeforeValidator, Field, NonNegativeFloat, model_validator

from raytab.metrics.leakage.claims import CanaryKind
from raytab.metrics.leakage.epsilon import FEWEST_GUESSES
from raytab.support.settings import Settings

_MOST_CANARIES = 100_000
_MOST_MODELS = 1000


def _name_alone(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


class Canaries(Settings):
    """The claim to test, if there is one, and the canaries to test it with."""

    claimed_epsilon: NonNegativeFloat | None = None
    delta: float = Field(0, ge=0, lt=1)
    count: int = Field(1000, ge=FEWEST_GUESSES, le=_MOST_CANARIES)  # the most of each kind
    models: int | None = Field(None, ge=1, le=_MOST_MODELS)  # for each kind; None chooses a number
    kinds: Annotated[tuple[CanaryKind, ...], BeforeValidator(_name_alone)] = Field(get_args(CanaryKind), min_length=1)

    @model_validator(mode="after")
    def _a_canary_for_each_model(self) -> Self:
        if self.models and self.models > self.count:
            raise ValueError("each model needs a canary, so `models` can be at most `count`")
        return self


def _on_or_off(given: Any) -> Any:
    return ({} if given else None) if isinstance(given, bool) else given


# The type of a job's `canaries` key, where `true` stands for the defaults.
OptionalCanaries = Annotated[Canaries | None, BeforeValidator(_on_or_off)]
