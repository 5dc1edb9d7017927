"""Verbatim reuse of training rows, which duplicates can hide from an AUC."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raytab.metrics.checks.matches import Matches, graded_p_value, reuse_p_value, value_surprise
from raytab.metrics.doubts import SIGNIFICANCE, Doubt, describe_p
from raytab.support.caching import cached_property
from raytab.support.settings import Record
from raytab.tables import Schema, Table

_INCONCEIVABLE = 1e-6  # expected chance matches, were columns independent; the margin is for their dependence
_PARTIAL_TESTS = 10  # for each column: copies apart from a column get a tenth of the false alarms between them
_STRAY_DUPLICATES = 0.002  # of the distinctive rows; with more, such rows do coincide
_FURTHER_SURPRISE = 10.0  # that a lone copy needs where there is reason to expect a coincidence
_FEW_COPIES = 3


class Copies(Record):
    """How many real rows a release holds verbatim, and whether that is more than chance explains."""

    train_share: float  # of synthetic rows that equal a training row
    holdout_share: float  # the same for holdout rows; smaller by chance alone if the holdout is smaller
    train_rows: int  # training rows that appear in the synthetic table
    holdout_rows: int
    p_value: float
    excess: bool
    except_column: str | None = None  # if the rows are equal only without this column
    view: str | None = None  # of linked tables, the view that these figures are from

    def doubt(self) -> Doubt:
        if self.p_value < SIGNIFICANCE:
            why = f"{describe_p(self.p_value)}, with rare rows weighed more"
        else:
            why = "real rows this distinctive never coincide"
        apart = f" apart from the column '{self.except_column}'" if self.except_column else ""
        message = (
            f"{self.train_rows:,} training rows appear verbatim in the synthetic table{apart}, against "
            f"{self.holdout_rows:,} holdout rows. That is more than chance explains ({why})."
        )
        if self.view:
            title = f"there are verbatim copies in {self.view}"
            return Doubt(code="copies", title=title, message=f"In {self.view}: {message}")
        return Doubt(code="copies", title="training rows are copied verbatim", message=message)


@dataclass(frozen=True)
class RowKeys:
    """A hash of each row. It is a sum over the columns, so leaving one out takes a subtraction."""

    table: Table

    def without(self, column: str | None) -> np.ndarray:
        """Return each row's key without this column, or with all columns for None."""
        return self._whole if column is None else self._whole - self._of(self.table.schema.names.index(column))

    @cached_property
    def _whole(self) -> np.ndarray:
        return sum(map(self._of, range(self.table.values.shape[1])), np.zeros(len(self.table), dtype=np.uint64))

    def _of(self, j: int) -> np.ndarray:
        column = Table(Schema(columns=(self.table.schema.features[j],)), self.table.values[:, [j]])
        return pd.util.hash_array(column.row_keys ^ np.uint64(j))


@dataclass(frozen=True)
class Compared:
    """A release, and the real rows that are looked for in it."""

    train: Table
    holdout: Table
    synthetic: Table
    person: np.ndarray | None = None  # of each training row and then each holdout row; by default, one a row

    def matches(self, except_column: str | None) -> Matches:
        """Look for each real row in the release, leaving one column out of the comparison unless it is None."""
        surprise = self._surprise
        if except_column is not None:
            j = self.train.schema.names.index(except_column)
            surprise = surprise - value_surprise(self._real.table.values[:, [j]])
        position = np.arange(len(surprise))
        person = position if self.person is None else self.person
        keys, released = self._real.without(except_column), self._released.without(except_column)
        return Matches.of(keys, surprise, position < len(self.train), person, released)

    def released_among(self, keys: np.ndarray, except_column: str | None) -> np.ndarray:
        """Mark the synthetic rows that have one of these keys."""
        return np.isin(self._released.without(except_column), keys)

    @cached_property
    def _real(self) -> RowKeys:
        return RowKeys(Table.concat([self.train, self.holdout]))

    @cached_property
    def _released(self) -> RowKeys:
        return RowKeys(self.synthetic)

    @cached_property
    def _surprise(self) -> np.ndarray:
        return value_surprise(self._real.table.values)


def check_copies(releases: Sequence[Compared], tests: int = 1, derived: bool = False) -> Copies:
    """Look for every real row in its release, and test all the releases together.

    One column that is renumbered, misread or given noise would hide every copy, so each is also left out in turn.
    The p-value is corrected for `tests` such checks. In a `derived` table, such as a join, columns and rows repeat one
    another, so one coincidence can look like many copies. There, whole rows are only counted against the holdout's.
    """
    best = whole = _test(releases, None, tests, derived)
    names = releases[0].train.schema.names
    for name in names if len(names) > 1 and not derived else ():
        partial = _test(releases, name, tests * _PARTIAL_TESTS * len(names))
        clearly_more = not whole.excess or _margin(partial) > 2 * _margin(whole)
        if partial.excess and clearly_more and (best is whole or _margin(partial) > _margin(best)):
            best = partial
    return best


def _margin(copies: Copies) -> float:
    return copies.train_share - copies.holdout_share


def _test(releases: Sequence[Compared], except_column: str | None, tests: int, derived: bool = False) -> Copies:
    each = [release.matches(except_column) for release in releases]
    matches = Matches.concat(each)
    p_value = min((graded_p_value if derived else reuse_p_value)(matches) * tests, 1)
    distinctive = not derived and any(copies_a_distinctive_row(own, except_column is None) for own in each)
    in_train, in_holdout = [], []
    for release, own in zip(releases, each, strict=True):
        in_train.append(release.released_among(own.key[own.found & own.is_member], except_column))
        in_holdout.append(release.released_among(own.key[own.found & ~own.is_member], except_column))
    return Copies(
        train_share=np.concatenate(in_train).mean(),
        holdout_share=np.concatenate(in_holdout).mean(),
        train_rows=matches.members_found,
        holdout_rows=matches.others_found,
        p_value=p_value,
        excess=p_value < SIGNIFICANCE or distinctive,
        except_column=except_column,
    )


def copies_a_distinctive_row(matches: Matches, whole_rows: bool = True) -> bool:
    """Say whether a row was copied that chance could not produce. One is too many, though no test could say so.

    The rule is off if rows that surprising do coincide, which shows that their columns are far from independent.
    After a stray duplicate among them, or with a column left out, it takes several copies or a far more surprising one.
    """
    if not matches.members_found:
        return False
    threshold = np.log(matches.is_member.sum() * matches.released / _INCONCEIVABLE)
    distinctive = matches.take(matches.surprise > threshold)
    duplicates = len(distinctive.key) - len(np.unique(distinctive.key))
    if distinctive.others_found or duplicates > max(1, _STRAY_DUPLICATES * len(distinctive.key)):
        return False
    if whole_rows and not duplicates:
        return distinctive.members_found > 0
    far_more_surprising = matches.take(matches.surprise > threshold + _FURTHER_SURPRISE)
    return far_more_surprising.members_found > 0 or distinctive.members_found > _FEW_COPIES + duplicates
