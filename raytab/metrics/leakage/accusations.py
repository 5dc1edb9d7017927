"""What a membership figure means in a population: how often an accusation is right, and how many people it finds."""

from raytab.metrics.leakage.roc import Interval
from raytab.metrics.leakage.worst_case import WorstCase
from raytab.support.settings import Record


class Accusations(Record):
    """What follows if an attacker tests the whole population, and accuses everyone above one threshold."""

    fpr: float
    precision: float  # the share of accusations that are right
    precision_ci: Interval
    members_found: int
    members_found_ci: tuple[int, int]
    wrongly_accused: int

    @property
    def sentence(self) -> str:
        """These figures in words."""
        return (
            f"At {100 * self.fpr:g}% false alarms, about {self.members_found:,} members are found "
            f"({self.members_found_ci[0]:,} to {self.members_found_ci[1]:,}) and {self.wrongly_accused:,} others are "
            f"wrongly accused, so {self.precision:.1%} of accusations are right "
            f"({self.precision_ci[0]:.1%} to {self.precision_ci[1]:.1%})."
        )


class InPopulation(Record):
    """The worst case, for an attacker who knows only that the members are among `size` people."""

    size: int
    members: int  # all the training people, scored or not
    accusations: tuple[Accusations, ...]  # at each FPR that the non-members can resolve

    @property
    def sentences(self) -> list[str]:
        """The base rate, and then the accusations at each FPR, in words."""
        base = (
            f"The {self.members:,} members are among {self.size:,} people, so an accusation at random is right "
            f"{self.members / self.size:.1%} of the time."
        )
        return [base, *(each.sentence for each in self.accusations)]


def in_population(worst: WorstCase, members: int, size: int) -> InPopulation:
    """Scale the worst case up to a population of `size` people, `members` of whom were trained on."""
    resolved = [key for key in worst.tpr_at_fpr if float(key) and key not in worst.unresolved_fprs]
    accusations = [
        _accusations(float(key), worst.tpr_at_fpr[key], worst.tpr_ci[key], members, size - members) for key in resolved
    ]
    return InPopulation(size=size, members=members, accusations=tuple(accusations))


def _accusations(fpr: float, tpr: float, bounds: Interval, members: int, others: int) -> Accusations:
    def precision(rate: float) -> float:
        return rate * members / (rate * members + fpr * others)

    low, high = bounds
    return Accusations(
        fpr=fpr,
        precision=precision(tpr),
        precision_ci=(precision(low), precision(high)),
        members_found=round(tpr * members),
        members_found_ci=(round(low * members), round(high * members)),
        wrongly_accused=round(fpr * others),
    )
