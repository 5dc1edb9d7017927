"""Scoring people by their rows in each view of a database: each table, each join, each profile and the summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.linear_model import LogisticRegression

from raytab.attacks.base import Attack
from raytab.attacks.evidence import UNKNOWN, Evidence, Need
from raytab.attacks.linked.evidence import ViewEvidence, database_of, standardised
from raytab.attacks.linked.gaps import Gaps
from raytab.attacks.model_free.linkage import Linkage
from raytab.attacks.model_free.subsets.attack import Subsets
from raytab.tables.linked import LinkedTables
from raytab.tables.linked.views import LinkedView, views_of

ByColumns = dict[tuple[str, ...], np.ndarray]
_ROW_ATTACKS = (Gaps(), Linkage(), Subsets())
_INVERSE_PENALTY = 0.1


@dataclass(frozen=True)
class _ViewScores:
    """What one attack on rows found in one view."""

    pooled: np.ndarray  # poolings × people
    by_columns: ByColumns


def variant_views(database: LinkedTables) -> list[LinkedView]:
    """Return the view of each variant that an `OnViews` attack has."""
    return [view for view in views_of(database) for _ in _poolings(view, database)[-2:]]


def variant_count(database: LinkedTables) -> int:
    """Return how many variants all the attacks of this module have together."""
    return len(_ROW_ATTACKS) * (len(variant_views(database)) + 1) + 2


def _poolings(view: LinkedView, database: LinkedTables) -> range:
    """Return which of `ViewEvidence.pooled`'s scores can differ: one, if each person has a single row."""
    single = view.kind in ("profile", "choices", "summary") or view.table == database.structure.root
    return range(1 if single else 3)


def _view_scores(evidence: Evidence, attack: Attack) -> list[_ViewScores]:
    """Run an attack on rows in every view, once for all the attacks that use its scores."""
    database = database_of(evidence.candidates)

    def score(view: LinkedView) -> _ViewScores:
        poolings = _poolings(view, database)
        own = ViewEvidence.of(evidence, view)
        if own is None:
            return _ViewScores(np.zeros((len(poolings), len(database))), {})
        by_columns: ByColumns = {}
        for columns, rows in attack.scores_by_columns(own.rows).items():
            origins = tuple(dict.fromkeys(own.origins[name] for name in columns))
            by_columns[origins] = by_columns.get(origins, 0) + own.pooled(rows).mean(axis=0)
        return _ViewScores(own.pooled(attack.score(own.rows))[poolings], by_columns)

    return evidence.once_for_target(("views", type(attack)), lambda: list(map(score, views_of(database))))


class OnViews(Attack):
    """An attack on rows, run in every view. Each view is a variant, so that many harmless tables drown no leaky one."""

    needs: ClassVar[tuple[Need, ...]] = ("synthetic", "reference", "linked")
    family = "linked"
    on_rows: ClassVar[Attack]

    def score(self, evidence: Evidence) -> np.ndarray:
        return np.mean([view.pooled.mean(axis=0) for view in _view_scores(evidence, self.on_rows)], axis=0)

    def score_variants(self, evidence: Evidence) -> np.ndarray:
        return np.vstack([view.pooled[-2:] for view in _view_scores(evidence, self.on_rows)])

    def scores_by_columns(self, evidence: Evidence) -> ByColumns:
        # Where several views score the same columns, the first and plainest speaks for them.
        views = reversed(_view_scores(evidence, self.on_rows))
        return {columns: scores for view in views for columns, scores in view.by_columns.items()}


class LinkedDistance(OnViews):
    """How much nearer a person's rows are to the release than to real rows."""

    on_rows = Gaps()


class LinkedLinkage(OnViews):
    """The `linkage` attack in every view."""

    on_rows = Linkage()


class LinkedSubsets(OnViews):
    """The `subsets` attack in every view."""

    on_rows = Subsets()


class Combined(Attack):
    """The mean of a person's standardised scores in all views, which adds up faint traces in many tables."""

    needs: ClassVar[tuple[Need, ...]] = ("synthetic", "reference", "linked")
    family = "linked"

    def score(self, evidence: Evidence) -> np.ndarray:
        return standardised(_features(evidence).mean(axis=0))

    def score_variants(self, evidence: Evidence) -> np.ndarray:
        # A kind of leak that only one attack on rows can see would be diluted by the other two.
        return np.array([self.score(evidence), *(_features(evidence, [own]).mean(axis=0) for own in _ROW_ATTACKS)])


class KnownMembers(Combined):
    """A logistic regression on the scores in all views, which learns from known people where the release leaks."""

    needs = ("synthetic", "reference", "linked", "known_members")

    def score(self, evidence: Evidence) -> np.ndarray:
        known = evidence.known_members != UNKNOWN
        if not known.any():
            return super().score(evidence)
        features = np.vstack([_features(evidence), super().score(evidence)]).T
        regression = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000)
        return regression.fit(features[known], evidence.known_members[known]).decision_function(features)


def _features(evidence: Evidence, attacks: Sequence[Attack] = _ROW_ATTACKS) -> np.ndarray:
    """Return features × people: every pooling of every attack on rows, in every view."""
    return np.vstack([view.pooled for attack in attacks for view in _view_scores(evidence, attack)])
