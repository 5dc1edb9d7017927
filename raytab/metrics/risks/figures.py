"""A risk's figures, as a result holds them."""

from collections.abc import Iterator

from raytab.metrics.leakage.roc import Interval
from raytab.support.settings import Record


class Figure(Record):
    """A risk among some people: 0 if the attacker does no better on members, and 1 if it succeeds on all of them."""

    risk: float
    risk_ci: Interval
    attacker: str
    columns: tuple[str, ...]  # that a success reveals
    known: tuple[str, ...] = ()  # that the attacker was given, unless they are all the others
    among: str | None = None  # such as "the most confident guesses"; None is everyone
    members: int
    non_members: int
    member_rate: float  # of success
    non_member_rate: float

    @property
    def significant(self) -> bool:
        """Whether the lower bound is above 0."""
        return self.risk_ci[0] > 0


class ColumnRisk(Figure):
    """The worst of several attempts: the highest estimate and bounds, with the rates of the clearest attempt."""

    confident: Figure | None = None  # among the most confident guesses, if the attackers rank theirs
    subgroup: Figure | None = None  # in the subgroup that leaks most clearly, if any does

    def figures(self) -> Iterator[Figure]:
        """Yield the figure for everyone, and then the two for fewer people where they exist."""
        yield from (figure for figure in (self, self.confident, self.subgroup) if figure)

    @property
    def leaks(self) -> bool:
        """Whether any of those figures has a lower bound above 0."""
        return any(figure.significant for figure in self.figures())


class RiskResult(ColumnRisk):
    """One risk, over all its attackers and columns.

    Its `columns` are all those that leak, the clearest first. Its attacker and rates are those of `by_columns[0]`.
    """

    chance: float  # what `risk` comes to on average with no leak
    p_value: float
    detected: bool  # at p < 0.01 for everyone, for the confident guesses or for a subgroup
    rows: tuple[int, ...]  # the training rows of the people who are given away, counted from 1
    by_columns: tuple[ColumnRisk, ...]  # for each secret, or each set of columns, the clearest first
    least_miss_rate: float  # the floor under the non-members' miss rate, where no leak shows
    floored: tuple[str, ...]  # the columns whose upper bound rests on that floor
