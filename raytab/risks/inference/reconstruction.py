"""Linear reconstruction, after Annamalai et al. (2024).

A release that is faithful to its training rows says how many people in each cell of each pair of known columns have
each value of the secret. An attacker who has everyone's known columns solves those equations for the secrets. This
one solves them by least squares, for members and non-members together, since it cannot tell them apart.
"""

import itertools

import numpy as np
from scipy import sparse

from raytab.attacks import Evidence
from raytab.risks.inference.guesses import Guesses, Questions, commonest_values
from raytab.risks.links import Ranked, cut_into_levels

_MOST_COLUMNS = 12  # whose pairs give the equations
_BINS = 32  # of a number
_MOST_LABELS = 64  # further labels share a cell with others
_VALUES = 32  # which the secrets share, as unknowns for each person
_FEWEST_VALUES = 2
_LEAST_COVERED = 0.5  # a secret is left to the other attackers unless its commonest values cover this share
_STEPS = 8


def reconstruct(evidence: Evidence, questions: Questions) -> dict[int, Guesses]:
    """Guess each secret that has a few common values."""
    values, released = {}, []
    for secret in questions:
        own, codes = commonest_values(
            evidence.synthetic.values[:, secret], max(_VALUES // len(questions), _FEWEST_VALUES)
        )
        if len(own) > 1 and np.mean(codes >= 0) >= _LEAST_COVERED:
            values[secret] = own
            released.append(codes[:, None] == np.arange(len(own)))
    if not values:
        return {}
    secret_of_unknown = np.repeat(list(values), [len(own) for own in values.values()])

    ranked = Ranked.of(evidence)
    known = sorted(set().union(*questions.values()), key=lambda j: -ranked.entropy[j])[:_MOST_COLUMNS]
    pairs = list(itertools.combinations(known, 2)) or [(known[0], known[0])]
    ours, theirs, pair_of_cell = _cells(ranked, pairs)
    # A cell that is defined by a secret gives no equation for that secret.
    usable = (np.array(pairs)[:, :, None] != secret_of_unknown).all(axis=1)[pair_of_cell]
    chances = solve(ours, theirs, np.hstack(released).astype(np.float32), usable)

    guesses = {}
    for secret, own in values.items():
        own_chances = chances[:, secret_of_unknown == secret]
        guesses[secret] = Guesses(own[own_chances.argmax(axis=1)], own_chances.max(axis=1), exact=False)
    return guesses


def _cells(ranked: Ranked, pairs: list[tuple[int, int]]) -> tuple[sparse.csr_array, sparse.csr_array, np.ndarray]:
    """Return candidates × cells and synthetic rows × cells, which mark each row's cells, and each cell's pair."""
    levels = {}
    for j in set(itertools.chain(*pairs)):
        middle = np.concatenate([ranked.candidates.middle[j], ranked.synthetic.middle[j]])
        cut = cut_into_levels(middle, ranked.categorical[j], _BINS, _MOST_LABELS)
        levels[j] = np.unique(cut, return_inverse=True)[1].astype(np.int32)
    sizes = [(levels[first].max() + 1) * (levels[second].max() + 1) for first, second in pairs]
    starts = np.cumsum([0, *sizes], dtype=np.int32)
    cells = np.column_stack(
        [start + levels[a] * (levels[b].max() + 1) + levels[b] for start, (a, b) in zip(starts, pairs, strict=False)]
    )
    row_starts = np.arange(0, cells.size + 1, len(pairs))
    marks = sparse.csr_array((np.ones(cells.size, np.float32), cells.ravel(), row_starts), (len(cells), starts[-1]))
    candidates = len(ranked.candidates)
    return marks[:candidates], marks[candidates:], np.repeat(np.arange(len(pairs)), sizes)


def solve(ours: sparse.csr_array, theirs: sparse.csr_array, released: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Return candidates × unknowns, whose mean in each cell is as near as can be to that of `released`.

    `ours` and `theirs` mark the cells of the candidates and of the synthetic rows. `usable` has cells × unknowns.
    The method is conjugate gradients on the normal equations, for all unknowns at once.
    """
    our_sizes, their_sizes = ours.sum(axis=0)[:, None], theirs.sum(axis=0)[:, None]
    prior = released.mean(axis=0)
    totals = our_sizes * (theirs.T @ (released - prior)) / np.maximum(their_sizes, 1)
    # A total's error grows with the cell's candidates, and more so where few synthetic rows speak for them.
    weights = usable * their_sizes / np.maximum(our_sizes * (our_sizes + their_sizes), 1)

    solution = np.zeros((ours.shape[0], released.shape[1]), dtype=np.float32)
    gradient = ours @ (weights * totals)
    direction = gradient.copy()
    size = np.square(gradient).sum(axis=0)
    for _ in range(_STEPS):
        change = ours @ (weights * (ours.T @ direction))
        step = size / np.maximum((direction * change).sum(axis=0), 1e-20)
        solution += step * direction
        gradient -= step * change
        previous, size = size, np.square(gradient).sum(axis=0)
        direction = gradient + size / np.maximum(previous, 1e-20) * direction
    return prior + solution
