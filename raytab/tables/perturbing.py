"""Degrading the rows that an attacker knows, to model a weaker attacker (Shafieinejad et al., 2026, Appendix A)."""

import numpy as np

from raytab.tables.geometry.ranges import distinct_values
from raytab.tables.table import Table


def with_uniform_noise(table: Table, share: float, rng: np.random.Generator) -> Table:
    """Return `table` with a `share` of its columns replaced by uniform draws from their ranges or labels."""
    values = table.values.copy()
    for j in _some_columns(table, share, rng):
        column = table.schema.features[j]
        seen = distinct_values(values[:, j])
        if column.categorical:
            values[:, j] = rng.choice(seen, len(table))
        elif len(seen):
            drawn = rng.uniform(seen[0], seen[-1], len(table))
            values[:, j] = drawn.round() if column.whole else drawn
    return Table(table.schema, values)


def with_marginals_only(table: Table, share: float, rng: np.random.Generator) -> Table:
    """Return `table` with a `share` of its columns each shuffled on its own, which keeps only their distributions."""
    values = table.values.copy()
    for j in _some_columns(table, share, rng):
        values[:, j] = rng.permutation(values[:, j])
    return Table(table.schema, values)


def _some_columns(table: Table, share: float, rng: np.random.Generator) -> np.ndarray:
    """Return the positions of a random `share` of the numeric columns, and the same share of the categorical."""
    chosen = []
    for categorical in (False, True):
        positions = np.flatnonzero(table.schema.categorical == categorical)
        count = int(share * len(positions) + 0.5)
        chosen.append(rng.permutation(positions)[:count])
    return np.concatenate(chosen)
