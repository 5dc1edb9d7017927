"""The remedies that a result holds, and how it puts them in words."""

import shlex

from raytab.metrics.verdict import Verdict
from raytab.support.settings import Record
from raytab.tables.changes import DROP, Change

_KEEP_NEAR_ROWS = "Do not delete the synthetic rows that lie near real ones: the holes would mark the members."


class Usefulness(Record):
    """A release's quality, on the columns and in the detail that it had before any change. Higher is better."""

    shape: float
    pair_trends: float | None
    downstream_auc: float | None  # the mean over classifiers


class Remedy(Record):
    """Changes to a release, and the verdict on the changed release."""

    changes: tuple[Change, ...]
    verdict: Verdict  # "pass" only if it passed on the people who had no part in the choice, and on everyone
    reasons: tuple[str, ...]
    auc: float  # the worst case among those people
    auc_ci: tuple[float, float]
    before: Usefulness | None = None  # None if the job measures no quality
    after: Usefulness | None = None

    @property
    def description(self) -> str:
        """The changes as one instruction."""
        dropped = [f"'{change.column}'" for change in self.changes if change.how == DROP]
        steps = [change.description for change in self.changes if change.how != DROP]
        if dropped:
            steps.insert(0, "drop " + " and ".join(filter(None, [", ".join(dropped[:-1]), dropped[-1]])))
        text = ", and ".join(steps)
        return text[0].upper() + text[1:]

    @property
    def arguments(self) -> list[str]:
        """The arguments with which `raytab amend` makes the changes."""
        return [argument for change in self.changes for argument in change.arguments]

    @property
    def command(self) -> str:
        """The command that makes the changes, quoted for a shell, with FILE and NEW_FILE left to fill in."""
        return shlex.join(["raytab", "amend", "FILE", *self.arguments, "--out", "NEW_FILE"])

    @property
    def outcome(self) -> str:
        """What the confirmation showed, in a sentence or more."""
        if self.verdict == "pass":
            return f"That passed on people who had no part in choosing it (AUC at most {self.auc_ci[1]:.3f})."
        return f"That was not confirmed. {self.reasons[0]}"

    @property
    def cost(self) -> str:
        """The cost in quality as a sentence, or nothing if it was not measured."""
        if not (self.before and self.after):
            return ""
        titles = {"shape": "column shapes", "pair_trends": "pair trends", "downstream_auc": "downstream AUC"}
        pairs = {title: (getattr(self.before, name), getattr(self.after, name)) for name, title in titles.items()}
        figures = [f"{title} {old:.3f} to {new:.3f}" for title, (old, new) in pairs.items() if None not in (old, new)]
        return f"Its cost in quality: {', '.join(figures)}."


class Advice(Record):
    """What the search for a remedy found."""

    remedies: tuple[Remedy, ...]  # those that passed come first, the smallest of them at the front
    chosen_on: int  # people, members and non-members together
    confirmed_on: int
    obstacle: str | None = None  # why there is no remedy, in whole sentences

    @property
    def notes(self) -> list[str]:
        """The sentences that follow the remedies."""
        if not self.remedies:
            return [*filter(None, [self.obstacle]), _KEEP_NEAR_ROWS]
        method = f"The changes were chosen on {self.chosen_on:,} people and tried on {self.confirmed_on:,} others."
        return [f"{method} Audit the changed file before you release it.", _KEEP_NEAR_ROWS]
