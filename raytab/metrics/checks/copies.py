"""Verbatim reuse of training rows, which duplicates can hide from an AUC."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raytab.metrics.checks.reuse import Matches, reuse_p_value, value_surprise
from raytab.metrics.doubts import SIGNIFICANCE, Doubt, describe_p
from raytab.support.settings import Record
from raytab.tables import Table

_INCONCEIVABLE = 1e-6  # expected chance matches, were columns independent; the margin is for their dependence
_STRAY_DUPLICATES = 0.002  # of the distinctive rows; with more, such rows do coincide


class Copies(Record):
    """How many real rows a release holds verbatim, and whether that is more than chance explains."""

    train_share: float  # of synthetic rows that equal a training row
    holdout_share: float  # the same for holdout rows; smaller by chance alone if the holdout is smaller
    train_rows: int  # training rows that appear in the synthetic table
    holdout_rows: int
    p_value: float
    excess: bool

    def doubt(self) -> Doubt:
        if self.p_value < SIGNIFICANCE:
            why = f"{describe_p(self.p_value)}, with rare rows weighed more"
        else:
            why = "real rows this distinctive never coincide"
        message = (
            f"{self.train_rows:,} training rows appear verbatim in the synthetic table, against "
            f"{self.holdout_rows:,} holdout rows. That is more than chance explains ({why})."
        )
        return Doubt(code="copies", title="training rows are copied verbatim", message=message)


@dataclass(frozen=True)
class Compared:
    """A release, and the real rows that are looked for in it."""

    train: Table
    holdout: Table
    synthetic: Table
    person: np.ndarray | None = None  # of each training row and then each holdout row; by default, one a row

    def matches(self) -> Matches:
        real = Table.concat([self.train, self.holdout])
        position = np.arange(len(real))
        person = position if self.person is None else self.person
        is_member = position < len(self.train)
        return Matches.of(real.row_keys, value_surprise(real.values), is_member, person, self.synthetic.row_keys)


def check_copies(releases: Sequence[Compared]) -> Copies:
    """Look for every real row in its release, and test all the releases together."""
    each = [release.matches() for release in releases]
    matches = Matches.concat(each)
    p_value = reuse_p_value(matches)
    in_train = [np.isin(release.synthetic.row_keys, release.train.row_keys) for release in releases]
    in_holdout = [np.isin(release.synthetic.row_keys, release.holdout.row_keys) for release in releases]
    return Copies(
        train_share=np.concatenate(in_train).mean(),
        holdout_share=np.concatenate(in_holdout).mean(),
        train_rows=matches.members_found,
        holdout_rows=matches.others_found,
        p_value=p_value,
        excess=p_value < SIGNIFICANCE or any(map(copies_a_distinctive_row, each)),
    )


def copies_a_distinctive_row(matches: Matches) -> bool:
    """Say whether a row was copied that chance could not produce. One is too many, though no test could say so.

    The rule is off if rows that surprising do coincide, which shows that their columns are far from independent.
    """
    pairs = matches.is_member.sum() * matches.released
    distinctive = matches.take(matches.surprise > np.log(pairs / _INCONCEIVABLE))
    duplicates = len(distinctive.key) - len(np.unique(distinctive.key))
    if distinctive.others_found or duplicates > max(1, _STRAY_DUPLICATES * len(distinctive.key)):
        return False
    return distinctive.members_found > 0
