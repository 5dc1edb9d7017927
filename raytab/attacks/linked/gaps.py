"""How much nearer a row is to the release than to real rows, in a space of ranks."""

import numpy as np

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence
from raytab.tables import Table
from raytab.tables.geometry.clustered_search import nearest_distances
from raytab.tables.geometry.embedding import label_vectors

_REFERENCE_NEIGHBORS = 3
_FLOOR = 0.01  # added to each distance, so that its logarithm is finite
_OTHER_LABEL = 0.5  # the distance between two labels; two random numbers are 0.41 apart
_MISSING = -0.5  # the rank of a missing number


class Gaps(Attack):
    """A row's mean log distance to its three nearest reference rows, less its log distance to the release."""

    needs = ("synthetic", "reference")

    def score(self, evidence: Evidence) -> np.ndarray:
        real = Table.concat([evidence.candidates, evidence.reference])
        # Many rows of a child table can be equal, and each is looked up once.
        _, first, distinct = np.unique(evidence.candidates.row_keys, return_index=True, return_inverse=True)
        points = rank_points(evidence.candidates.take(first), real)
        usual = nearest_distances(points, rank_points(evidence.reference, real), _REFERENCE_NEIGHBORS)
        released = nearest_distances(points, rank_points(evidence.synthetic, real), 1)
        return (np.log(usual + _FLOOR).mean(axis=1) - np.log(released[:, 0] + _FLOOR))[distinct]


def rank_points(table: Table, real: Table) -> np.ndarray:
    """Return rows as points. A number becomes its mid-rank share among the `real` ones, and a label a vector."""
    parts = []
    for column, values, known in zip(table.schema.features, table.values.T, real.values.T, strict=True):
        if column.categorical:
            parts.append(label_vectors(len(column.labels))[values.astype(int)] * np.float32(_OTHER_LABEL / np.sqrt(2)))
            continue
        levels, counts = np.unique(known[~np.isnan(known)], return_counts=True)
        ranks = np.interp(values, levels, (np.cumsum(counts) - counts / 2) / counts.sum()) if len(levels) else 0
        parts.append(np.where(np.isnan(values), _MISSING, ranks)[:, None])
    return np.hstack(parts, dtype=np.float32)
