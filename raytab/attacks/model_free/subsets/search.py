"""The search for subsets of views on which a release matches the candidates too often."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from raytab.attacks.model_free.subsets.matching import Subset
from raytab.attacks.model_free.subsets.views import Stack, View

_SINGLES = 40  # the views that the beam search may add
_BEAM_WIDTH = 6
_MOST_VIEWS = 8  # that the beam search joins
_PAIRS = 60  # the views of two columns that are tried on all rows
_SCREENING_ROWS = 2500
_WINDOW_WIDTHS = (4, 8, 16, 32)
_SIGNIFICANT_Z = 4.5  # which the strongest of a few thousand harmless subsets seldom reaches
_MOVED_Z = 7.0  # higher, since such a view is already the best of thousands
_MOST_CHOSEN = 20
_KEPT_STRENGTH = 0.99  # a view is dropped if its subset is still this strong without it


@dataclass(frozen=True)
class Search:
    """The strength of every subset that was tried."""

    stack: Stack
    strengths: dict[frozenset[View], float]

    def strongest(self, count: int) -> list[frozenset[View]]:
        """Return the `count` strongest subsets. Of equally strong ones, the smaller comes first."""
        return heapq.nlargest(count, self.strengths, key=lambda views: (self.strengths[views], -len(views)))

    def weakest(self, count: int) -> list[frozenset[View]]:
        """Return the `count` subsets on which the release most avoids the candidates, as a filter would make it."""
        return heapq.nsmallest(count, self.strengths, key=lambda views: (self.strengths[views], len(views)))

    def chosen(self) -> list[Subset]:
        """Return the strongest subset, and the significant ones that use other columns, each without idle views."""
        chosen: list[Subset] = []
        used: set[int] = set()
        for views in self.strongest(len(self.strengths)):
            if chosen and (self.strengths[views] < _SIGNIFICANT_Z or len(chosen) == _MOST_CHOSEN):
                break
            if used.isdisjoint(columns_of(views)):
                chosen.append(_pruned(Subset.of(self.stack, *views)))
                used.update(columns_of(chosen[-1].views))
        return chosen


def columns_of(views: Iterable[View]) -> list[int]:
    """Return the columns that the views read, in order."""
    return sorted({column for view in views for column in view.columns})


def search_subsets(stack: Stack) -> Search:
    """Try every single view, then the natural groups of columns, and then a beam search from the best views."""
    views = [*stack.exact_views(), *stack.binned_views(), *stack.missing_views(), *stack.rounded_views()]
    views += [view for view in stack.moved_views() if Subset.of(stack, view).strength > _MOVED_Z]
    views += _promising_pairs(stack)
    alone = {view: Subset.of(stack, view).strength for view in views}
    strengths = {frozenset([view]): strength for view, strength in alone.items()}
    strengths |= {subset.views: subset.strength for subset in _natural_groups(stack)}
    _beam_search(stack, heapq.nlargest(_SINGLES, alone, key=alone.__getitem__), strengths)
    return Search(stack, strengths)


def _promising_pairs(stack: Stack) -> list[View]:
    """Screen the views of two columns on a sample of rows, since their number grows with the square of the columns'."""
    pairs = stack.pair_views()
    if len(pairs) <= _PAIRS:
        return pairs
    sample = stack.first(_SCREENING_ROWS)
    return heapq.nlargest(_PAIRS, pairs, key=lambda view: Subset.of(sample, view).strength)


def _natural_groups(stack: Stack) -> Iterator[Subset]:
    """Yield the groups that a beam search would miss, because they are large or none of their columns leaks alone."""
    exact = stack.exact_views()
    everything = Subset.of(stack, *exact)
    yield everything
    for view in exact:
        yield everything.without(view)
    labels = [view for view in exact if stack.features[view.columns[0]].categorical]
    yield Subset.of(stack, *labels)
    yield Subset.of(stack, *(view for view in exact if view not in labels))
    yield Subset.of(stack, *stack.missing_views())
    for width in _WINDOW_WIDTHS:
        for start in range(0, len(exact) - width + 1, width // 4):
            yield Subset.of(stack, *exact[start : start + width])


def _beam_search(stack: Stack, singles: list[View], strengths: dict[frozenset[View], float]) -> None:
    """Grow the strongest subsets by one view at a time, and record each in `strengths`."""
    beam = [Subset.of(stack, view) for view in singles[:_BEAM_WIDTH]]
    for _ in range(_MOST_VIEWS - 1):
        grown = heapq.nlargest(_BEAM_WIDTH, _grown(beam, singles, strengths), key=lambda subset: subset.strength)
        # While most rows match by chance, a leak can still be hidden, so the search goes on without a gain.
        if not grown or (grown[0].strength <= beam[0].strength and grown[0].matched_share < 0.5):
            return
        beam = grown


def _grown(beam: list[Subset], singles: list[View], strengths: dict[frozenset[View], float]) -> Iterator[Subset]:
    tried = set()
    for subset in beam:
        read = {view.columns for view in subset.views}
        for view in singles:
            if view.columns not in read and subset.views | {view} not in tried:
                larger = subset.adding(view)
                tried.add(larger.views)
                strengths[larger.views] = larger.strength
                yield larger


def _pruned(subset: Subset) -> Subset:
    """Drop the views that add nothing, so that the subset names only the columns that leak."""
    needed = _KEPT_STRENGTH * subset.strength
    for view in sorted(subset.views, key=repr):
        smaller = subset.without(view)
        if smaller.views and smaller.strength >= needed:
            subset = smaller
    return subset
