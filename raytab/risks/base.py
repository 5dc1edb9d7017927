"""The base of every risk."""

from abc import abstractmethod

from raytab.attacks import Evidence
from raytab.metrics.risks.attempts import Attempt
from raytab.metrics.risks.rates import LEAST_MISS_RATE
from raytab.support.settings import Settings
from raytab.tables import Table


class Risk(Settings):
    """Something that an attacker may learn about a person. A subclass supplies `attempts`; its fields are its settings.

    The risk is how much more often an attempt succeeds on members than on non-members. A subclass never learns
    which are which.
    """

    @abstractmethod
    def attempts(self, evidence: Evidence) -> list[Attempt]:
        """Attack every candidate in one or more ways. Return no attempt if the table has too few columns for any.

        The evidence has `candidates`, `people`, `training_people`, `synthetic`, `reference` and `seed`.
        """

    def check(self, candidates: Table) -> None:
        """Raise `InputError` if the settings do not suit these real rows. This is called before any training."""

    @property
    def least_miss_rate(self) -> float:
        """The floor under the non-members' miss rate, by which an attempt that shows no leak is divided."""
        return LEAST_MISS_RATE
