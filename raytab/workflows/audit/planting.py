"""The kinds of leak that an audit plants in a release, to learn what it could have seen."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from raytab.attacks.model_free.subsets.views import View
from raytab.tables import Table

LeakKind = Literal["near_copies", "one_column", "few_columns", "difference", "across_tables"]
_NOISE = 0.001  # of a near copy, as a share of each number's interquartile range
_FEW = 3


@dataclass(frozen=True)
class Leak:
    """A way for real values to reach a release, and the views on which an attacker who knew of it would match."""

    kind: LeakKind
    columns: tuple[int, ...]

    @property
    def views(self) -> list[View]:
        """The views that the leak leaves equal."""
        if self.kind == "difference":
            return [View("difference", self.columns)]
        return [View("exact", (j,)) for j in self.columns]

    def plant(self, synthetic: Table, real: Table) -> Table:
        """Return `synthetic` with one of its first rows made to leak for each row of `real`."""
        values = synthetic.values.copy()
        leaking = values[: len(real)]
        if self.kind == "difference":
            first, second = self.columns
            leaking[:, first] = leaking[:, second] + (real.values[:, first] - real.values[:, second])
        else:
            leaking[:, self.columns] = real.values[:, self.columns]
        return Table(synthetic.schema, values)


def leaks_to_plant(real: Table) -> list[Leak]:
    """Return a leak of each kind that the table allows, in the columns that have the most distinct values."""
    features = real.schema.features
    distinct = np.array([len(pd.unique(values)) for values in real.values.T])
    ranked = np.argsort(-distinct, kind="stable").tolist()
    leaks = [Leak("near_copies", tuple(range(len(features)))), Leak("one_column", (ranked[0],))]
    if len(ranked) > _FEW:  # without the first, which would give the others away
        leaks.append(Leak("few_columns", tuple(sorted(ranked[1 : _FEW + 1]))))
    for kinds in (("number", "integer"), ("date",), ("datetime",)):
        alike = [j for j in ranked if features[j].kind in kinds and distinct[j] > 100]
        if len(alike) > 1:
            return [*leaks, Leak("difference", tuple(sorted(alike[:2])))]
    return leaks


def near_copies(real: Table, rng: np.random.Generator) -> Table:
    """Return the rows with a little noise on every number and date."""
    values = real.values.copy()
    for j, column in enumerate(real.schema.features):
        present = values[~np.isnan(values[:, j]), j]
        if not column.categorical and len(present):
            spread = np.ptp(np.quantile(present, [0.25, 0.75]))
            noise = rng.normal(0, _NOISE * spread, len(values))
            values[:, j] += noise.round() if column.whole else noise
    return Table(real.schema, values)
