"""Linkability: the release joins two records of one person that have no column in common.

The attacker looks one record up in the release, and reads the other record's columns from the row that agrees best.
The link is right if those values pick the person's own second record out of a line-up.
"""

from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from raytab.attacks import Evidence
from raytab.attacks.model_free.subsets.search import columns_of
from raytab.metrics.risks.attempts import Attempt
from raytab.risks.base import Risk
from raytab.risks.columns import Names, find_columns, names_of, varying_columns
from raytab.risks.links import Ranked, best_of, shortlists, weigh
from raytab.risks.subsets import search_among
from raytab.support.errors import InputError
from raytab.support.seeds import derive_rng
from raytab.tables import Table

_TIE = 1e-4  # weights this close differ only by rounding
Split = tuple[list[int], list[int]]
NameSets = Annotated[
    tuple[Names, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given), Field(max_length=2)
]


class Linkability(Risk):
    """Links between the sets of columns in `link`, or else between those of several splits. Each goes both ways."""

    link: NameSets = ()  # with one set, the second is every other column
    lineup: int = Field(100, ge=2, le=1000)  # the records from which the attacker must pick the right one

    def check(self, candidates: Table) -> None:
        if not self.link:
            return
        varying = varying_columns(candidates)
        first, second = self._declared(candidates)
        shared = names_of([j for j in first if j in second], candidates.schema)
        if shared:
            raise InputError(f"link: the column '{shared[0]}' is in both sets, which would link them with no release")
        for columns in (first, second):
            if not columns:
                raise InputError("link: one of the two sets has no column")
            if set(columns).isdisjoint(varying):
                names = ", ".join(f"'{name}'" for name in names_of(columns, candidates.schema))
                raise InputError(f"link: {names} has the same value for everyone, so it can link nobody")

    def attempts(self, evidence: Evidence) -> list[Attempt]:
        splits = {"declared": self._declared(evidence.candidates)} if self.link else _searched(evidence)
        directed: dict[str, Split] = {}
        for name, (first, second) in splits.items():
            if first and second:
                directed |= {name: (first, second), f"{name}_reversed": (second, first)}
        if not directed:
            return []
        ranked = Ranked.of(evidence)
        schema = evidence.candidates.schema
        found = shortlists(ranked.candidates, ranked.synthetic, ranked.categorical, [a for a, _ in directed.values()])
        attempts = []
        for (name, (known, sought)), shortlist in zip(directed.items(), found, strict=True):
            bridge, lead = best_of(shortlist, weigh(ranked.candidates, ranked.synthetic, shortlist, known))
            linked = self._picks_own_record(evidence, bridge, sought)
            attempts.append(Attempt(name, names_of(sought, schema), linked, lead, names_of(known, schema)))
        return attempts

    def _declared(self, candidates: Table) -> Split:
        first, *others = (find_columns(names, candidates.schema, "link") for names in self.link)
        second = others[0] if others else [j for j in varying_columns(candidates) if j not in first]
        return first, second

    def _picks_own_record(self, evidence: Evidence, bridge: np.ndarray, sought: list[int]) -> np.ndarray:
        """Say for each candidate whether their synthetic row agrees with them better than with the line-up."""
        ranked = Ranked.of(evidence)
        rng = derive_rng(evidence.seed, "line-up")
        decoys = rng.permutation(len(bridge))[: self.lineup - 1]
        own = weigh(ranked.candidates, ranked.synthetic, bridge[:, None], sought)
        rows, row_of_candidate = np.unique(bridge, return_inverse=True)
        lineups = np.broadcast_to(decoys, (len(rows), len(decoys)))
        theirs = weigh(ranked.synthetic.take(rows), ranked.candidates, lineups, sought)[row_of_candidate]
        theirs[evidence.people[:, None] == evidence.people[decoys]] = -np.inf
        # Among equally good records, the attacker picks one at random.
        tied = np.count_nonzero(np.abs(theirs - own) < _TIE, axis=1)
        return (theirs.max(axis=1) < own[:, 0] + _TIE) & (rng.random(len(bridge)) * (tied + 1) < 1)


def _searched(evidence: Evidence) -> dict[str, Split]:
    """Return the splits to try, by name. Columns that stand side by side often come from one source."""
    columns = varying_columns(evidence.candidates)
    if len(columns) < 2:
        return {}
    entropy = Ranked.of(evidence).entropy
    middle = len(columns) // 2
    splits = {"balanced": _balanced(columns, entropy), "halves": (columns[:middle], columns[middle:])}
    search = search_among(evidence, columns)
    strongest = (columns_of(views) for views in search.strongest(len(search.strengths)))
    leaking = next((subset for subset in strongest if len(subset) > 1), [])
    splits["subset"] = _balanced([columns[j] for j in leaking], entropy)
    return splits


def _balanced(columns: list[int], entropy: np.ndarray) -> Split:
    """Divide columns into two sets that tell people apart about equally well."""
    sets: Split = ([], [])
    for column in sorted(columns, key=lambda j: -entropy[j]):
        min(sets, key=lambda own: entropy[own].sum()).append(column)
    return sorted(sets[0]), sorted(sets[1])
