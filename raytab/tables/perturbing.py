"""Degrading the attacker's rows (Shafieinejad et al., 2026, Appendix A)."""

import numpy as np

from raytab.tables.table import Table


def with_uniform_noise(table: Table, share: float, rng: np.random.Generator) -> Table:
    """A share of the columns, drawn afresh and uniformly from their ranges or labels."""
    values = table.values.copy()
    for j in _some_columns(table, share, rng):
        column, seen = table.schema.features[j], np.unique(values[~np.isnan(values[:, j]), j])
        if column.categorical:
            values[:, j] = rng.choice(seen, len(table))
        elif len(seen):
            drawn = rng.uniform(seen[0], seen[-1], len(table))
            values[:, j] = drawn.round() if column.whole else drawn
    return Table(table.schema, values)


def with_marginals_only(table: Table, share: float, rng: np.random.Generator) -> Table:
    """A share of the columns, each shuffled on its own."""
    values = table.values.copy()
    for j in _some_columns(table, share, rng):
        values[:, j] = rng.permutation(values[:, j])
    return Table(table.schema, values)


def _some_columns(table: Table, share: float, rng: np.random.Generator) -> np.ndarray:
    """The same share of the numeric columns as of the categorical ones."""
    kinds = (np.flatnonzero(table.schema.categorical == categorical) for categorical in (False, True))
    return np.concatenate([rng.permutation(kind)[: int(share * len(kind) + 0.5)] for kind in kinds])
