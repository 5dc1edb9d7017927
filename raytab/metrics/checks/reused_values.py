"""Whether a release repeats training values in columns that the attacks do not compare as features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raytab.metrics.checks.matches import Matches, collision_p_value, excess_p_value, graded_p_value
from raytab.metrics.doubts import SIGNIFICANCE
from raytab.tables.identifiers import plain_text

_GUESSABLE = r"[\W_]*(?:\d[\W_]*){1,8}"  # a made-up number this short can hit a real one by luck
_ID_LIKE_SHARE = 0.9  # of values that are distinct


@dataclass(frozen=True)
class Reuse:
    """How many distinct training values, and holdout values, a release repeats."""

    train: int
    holdout: int


def reused_identifiers(real: pd.Series, released: pd.Series, is_member: np.ndarray, person: np.ndarray) -> Reuse | None:
    """Test one column of IDs or text, whose `real` values have these labels and people. None means no sign of reuse."""
    matches, text = _matches([real], [released], is_member, person)
    if matches.members_found and (graded_p_value(matches) < SIGNIFICANCE or _repeats_a_unique_value(matches, text)):
        return _counts(matches)
    return None


def reused_values(
    real: Sequence[pd.Series], released: Sequence[pd.Series], is_member: np.ndarray, person: np.ndarray, tests: int
) -> Reuse | None:
    """Test some columns of any kind together, as one of `tests` such tests. None means no sign of reuse."""
    matches, text = _matches(real, released, is_member, person)
    if not matches.members_found:
        return None
    members = matches.take(matches.is_member)
    if _holdout_differs(matches):
        # A harmless release would also resemble the training rows more, so only they can serve as the baseline.
        own = Matches.of(members.key, members.surprise, members.is_member, members.person, _keys(released))
        p_value = collision_p_value(own)
    else:
        p_value = graded_p_value(matches)
    id_like = len(real) == 1 and len(np.unique(members.key)) > _ID_LIKE_SHARE * len(np.unique(members.person))
    if p_value * tests < SIGNIFICANCE or (id_like and _repeats_a_unique_value(matches, text)):
        return _counts(matches)
    return None


def _matches(
    real: Sequence[pd.Series], released: Sequence[pd.Series], is_member: np.ndarray, person: np.ndarray
) -> tuple[Matches, pd.Series]:
    """Return an item for each person and value that is not blank, with its text in the first column."""
    keys = _keys(real)
    kept = np.any([(values != "").to_numpy() for values in real], axis=0)
    kept &= ~pd.DataFrame({"key": keys, "person": person}).duplicated().to_numpy()
    surprise = np.zeros(kept.sum())
    for values in real:
        value = pd.factorize(plain_text(values[kept]))[0]
        surprise -= np.log(np.bincount(value)[value] / len(value))
    return Matches.of(keys[kept], surprise, is_member[kept], person[kept], _keys(released)), real[0][kept]


def _keys(columns: Sequence[pd.Series]) -> np.ndarray:
    frame = pd.DataFrame({j: plain_text(values).to_numpy() for j, values in enumerate(columns)})
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


def _repeats_a_unique_value(matches: Matches, text: pd.Series) -> bool:
    """Say whether a name or long code of one member alone was repeated, and none of a non-member was.

    One such match is too many, though no test could say so. Values that several people share, such as "unknown",
    play no part.
    """
    unique = ~pd.Series(matches.key).duplicated(keep=False).to_numpy()
    repeated = unique & matches.found
    if (repeated & ~matches.is_member).any():
        return False
    most_members = repeated.sum() > matches.is_member.sum() / 2
    return bool(most_members or not text[repeated].str.fullmatch(_GUESSABLE).all())


def _holdout_differs(matches: Matches) -> bool:
    """Say whether holdout values occur among the training values less often than these occur among each other."""
    members = pd.Series(matches.key[matches.is_member])
    others = np.isin(matches.key[~matches.is_member], members)
    return not len(others) or excess_p_value(members.duplicated(keep=False).to_numpy(), others) < SIGNIFICANCE


def _counts(matches: Matches) -> Reuse:
    train, holdout = (np.unique(matches.key[matches.found & side]) for side in (matches.is_member, ~matches.is_member))
    return Reuse(len(train), len(holdout))
