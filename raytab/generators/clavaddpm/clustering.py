"""Clustering one link, so that each parent has a label which sums up what its children are like.

A link is given as a table of parents, a table of children, and `parent_of`: each child's position among the parents,
or a negative number if it has none.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import coo_array

from raytab.tables import Schema, Table
from raytab.tables.geometry.embedding import Embedding

UNLINKED = 0  # the label of a parent with no children, and of a child with no parent; clusters count from 1
FEWEST_PARENTS = 5  # in a cluster, so that the model keeps no mean of one person's rows
_MOST_FITTED_ROWS = 10_000
_CHUNK_ROWS = 50_000
# Numbers are scaled to the range from −1 to 1. With a lower floor, a component gains most by fixing the child's
# categories, and so says little of the parent. With a higher one, the components merge.
_VARIANCE_FLOOR = 0.1


@dataclass(frozen=True)
class Clusters:
    """A Gaussian mixture with diagonal covariances, over children joined to their parents. Keys play no part."""

    parent_embedding: Embedding
    child_embedding: Embedding
    parent_scale: float
    weights: np.ndarray  # of each component; with no components, all children are one cluster
    means: np.ndarray  # components × coordinates
    variances: np.ndarray

    @classmethod
    def fit(
        cls, parents: Table, children: Table, parent_of: np.ndarray, most: int, parent_scale: float, seed: int
    ) -> Self:
        """Return up to `most` clusters, each of which is the label of `FEWEST_PARENTS` parents or more."""
        # Every Ray worker imports this module, and scikit-learn would add seconds to its start.
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        nothing = np.empty((0, 0))
        single = cls(_embedding(parents), _embedding(children), parent_scale, np.empty(0), nothing, nothing)
        linked = np.flatnonzero(parent_of >= 0)
        count = min(most, len(np.unique(parent_of[linked])) // FEWEST_PARENTS)
        if count < 2 or not (parents.schema.features or children.schema.features):
            return single
        fitted = np.random.default_rng(seed).permutation(linked)[:_MOST_FITTED_ROWS]
        points = single._points(parents.take(parent_of[fitted]), children.take(fitted))
        mixture = GaussianMixture(
            count, covariance_type="diag", reg_covar=_VARIANCE_FLOOR, init_params="k-means++", random_state=seed
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # any mixture gives valid labels
            mixture.fit(points)
        clusters = replace(single, weights=mixture.weights_, means=mixture.means_, variances=mixture.covariances_)

        # Dropping a component moves its children's votes, which can shrink another.
        while len(clusters.weights) > 1:
            labels = clusters.label_parents(parents, children, parent_of)
            large = np.bincount(labels, minlength=len(clusters.weights) + 1)[1:] >= FEWEST_PARENTS
            if large.all():
                return clusters._only(_in_order_of_likeness(clusters.means))
            clusters = clusters._only(np.flatnonzero(large))
        return single

    def label_parents(self, parents: Table, children: Table, parent_of: np.ndarray) -> np.ndarray:
        """Return each parent's label: the commonest component of its children, counted from 1, or `UNLINKED`."""
        linked = np.flatnonzero(parent_of >= 0)
        component = np.zeros(len(linked), dtype=int)
        if len(self.weights):
            for start in range(0, len(linked), _CHUNK_ROWS):
                rows = linked[start : start + _CHUNK_ROWS]
                points = self._points(parents.take(parent_of[rows]), children.take(rows))
                component[start : start + _CHUNK_ROWS] = self._log_densities(points).argmax(axis=1)
        # No child votes for the first column, so only a parent with no children ends up there.
        shape = (len(parents), max(len(self.weights), 1) + 1)
        votes = coo_array((np.ones(len(linked)), (parent_of[linked], component + 1)), shape=shape)
        return votes.toarray().argmax(axis=1)

    def _points(self, parents: Table, children: Table) -> np.ndarray:
        """Return the coordinates of children, each beside its parent."""
        parts = [(self.parent_embedding, parents, self.parent_scale), (self.child_embedding, children, 1)]
        return np.hstack([scale * embed(rows) for embed, rows, scale in parts if rows.schema.features], dtype=float)

    def _log_densities(self, points: np.ndarray) -> np.ndarray:
        """Return log(weight × density) for each point and component, up to a constant."""
        precisions = 1 / self.variances
        squares = points**2 @ precisions.T - 2 * points @ (self.means * precisions).T
        constants = (self.means**2 * precisions + np.log(self.variances)).sum(axis=1)
        return np.log(self.weights) - (squares + constants) / 2

    def _only(self, kept: np.ndarray) -> Self:
        return replace(self, weights=self.weights[kept], means=self.means[kept], variances=self.variances[kept])

    def arrays(self) -> dict[str, np.ndarray]:
        """Return what `restore` needs besides the schemas and the scale."""
        return {
            "parent_scaling": np.array([self.parent_embedding.center, self.parent_embedding.scale]),
            "child_scaling": np.array([self.child_embedding.center, self.child_embedding.scale]),
            "weights": self.weights,
            "means": self.means,
            "variances": self.variances,
        }

    @classmethod
    def restore(cls, parents: Schema, children: Schema, parent_scale: float, arrays: dict[str, np.ndarray]) -> Self:
        """Rebuild the clusters from what `arrays` returned."""
        return cls(
            Embedding(parents, *arrays["parent_scaling"]),
            Embedding(children, *arrays["child_scaling"]),
            parent_scale,
            arrays["weights"],
            arrays["means"],
            arrays["variances"],
        )


def _in_order_of_likeness(means: np.ndarray) -> np.ndarray:
    """Order components along the direction in which they differ most.

    TabDDPM takes a label's code for a number, so it learns an ordered label better, and a near miss does less harm.
    """
    centred = means - means.mean(axis=0)
    return np.argsort(centred @ np.linalg.svd(centred, full_matrices=False).Vh[0])


def _embedding(table: Table) -> Embedding:
    if not table.values.size:
        width = len(table.schema.features)
        return Embedding(table.schema, np.zeros(width), np.ones(width))
    return Embedding.fit(table, "range")
