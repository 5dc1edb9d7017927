"""Calibrated neighbours: is a synthetic row nearer than it would be, had this row not been trained on?"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from pydantic import PositiveInt

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence, Release, Shadow
from raytab.attacks.learning import ShadowFitted, learn_from_known, masked_mean, other_shadows
from raytab.attacks.model_free.geometry import matched_reference
from raytab.attacks.neighbors.features import Neighborhoods, Space, profile
from raytab.attacks.neighbors.set_network import SetNetwork, fit_set_network
from raytab.support.seeds import derive_seed
from raytab.tables import Table

_MOST_CALIBRATORS = 32


class FromFiles(Attack):
    """Real reference rows calibrate, and the attacker knows some members other than those being scored."""

    needs = ("synthetic", "reference", "known_members")

    def score(self, evidence: Evidence) -> np.ndarray:
        return learn_from_known(evidence, evidence.once_for_target("neighborhoods", lambda: self._features(evidence)))

    def _features(self, evidence: Evidence) -> np.ndarray:
        reference = matched_reference(evidence)
        space = Space.fit(Table.concat([evidence.synthetic, reference]))
        points = space.embed(evidence.candidates)
        background = profile(space.search(points, space.embed(reference))[0])
        return Neighborhoods.around(space, points, evidence.synthetic, background).features()


class FromShadows(ShadowFitted):
    """Shadow releases that did not train on the row calibrate, and supply the labels."""

    needs = ("synthetic", "shadows")
    network_from: PositiveInt = 100_000  # shadows' members; with fewer, trees do as well for less
    epochs: PositiveInt = 6

    def compute(self, evidence: Evidence, releases: Sequence[Release]) -> list[np.ndarray]:
        return [neighborhoods.features() for neighborhoods in _calibrated(evidence, releases)]

    def score(self, evidence: Evidence) -> np.ndarray:
        shadows = evidence.shadows[:_MOST_CALIBRATORS]
        if len(shadows) < 3 or sum(len(shadow.training) for shadow in shadows) < self.network_from:
            return super().score(evidence)
        network = evidence.once(("set network", repr(self)), lambda: self._fit_network(evidence, shadows))
        return network.score(_calibrated(evidence, [evidence.target])[0])

    def _fit_network(self, evidence: Evidence, shadows: list[Shadow]) -> SetNetwork:
        releases = [(shadow.training, evidence.lab.rows(shadow.synthetic)) for shadow in shadows]
        space, seed = _shadow_space(evidence), derive_seed(evidence.seed, "set network")
        return evidence.lab.gather([partial(_fit_on_twins, space, releases, self.epochs, seed)])[0]


def _shadow_space(evidence: Evidence) -> Space:
    def fit() -> Space:
        return Space.fit(Table.concat([evidence.lab.rows(s.synthetic) for s in evidence.shadows[:_MOST_CALIBRATORS]]))

    return evidence.once("shadow space", fit)


def _calibrated(evidence: Evidence, releases: Sequence[Release]) -> list[Neighborhoods]:
    space = _shadow_space(evidence)

    def embedded(shadow: Shadow) -> np.ndarray:
        return evidence.once(("embedded", shadow.name), lambda: space.embed(evidence.lab.rows(shadow.synthetic)))

    calls = []
    for release in releases:
        panel = other_shadows(evidence, release, _MOST_CALIBRATORS)
        others = [(embedded(shadow), ~shadow.trained_on(release.candidates)) for shadow in panel]
        calls.append(partial(_against, space, release.candidates, evidence.rows_of(release), others))
    return evidence.lab.gather(calls)


def _against(
    space: Space, candidates: Table, synthetic: Table, others: list[tuple[np.ndarray, np.ndarray]]
) -> Neighborhoods:
    """`others` has each calibrating release's points, and which candidates it never saw."""
    points = space.embed(candidates)
    background = np.zeros((len(points), 4), dtype=np.float32)
    if others:
        profiles = [profile(space.search(points, rows)[0]) for rows, _ in others]
        background = masked_mean(profiles, [unseen for _, unseen in others])
        background = np.where(np.isnan(background), np.mean(profiles, axis=0), background)
    return Neighborhoods.around(space, points, synthetic, background)


def _fit_on_twins(space: Space, releases: list[tuple[Table, Table]], epochs: int, seed: int) -> SetNetwork:
    return fit_set_network(twins(space, releases), epochs, seed)


def twins(space: Space, releases: list[tuple[Table, Table]]) -> Neighborhoods:
    """Each (training, synthetic) release's members under it, then the same rows under the next release.

    Twins share one background, from the remaining releases, so only their neighbours tell them apart.
    """
    training = Table.concat([rows for rows, _ in releases])
    _, first, identity = np.unique(training.row_keys, return_index=True, return_inverse=True)
    points, count = space.embed(training.take(first)), len(releases)
    members = np.split(identity, np.cumsum([len(rows) for rows, _ in releases])[:-1])
    pairs = [np.setdiff1d(members[i], members[(i + 1) % count]) for i in range(count)]
    synthetic = [space.embed(rows) for _, rows in releases]
    offsets = np.cumsum([0, *map(len, synthetic)], dtype=np.int32)
    total, unseen_by = np.zeros((len(points), 4), dtype=np.float32), np.zeros((len(points), 1), dtype=np.float32)
    inside: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    outside: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    for i in range(count):
        log_distances, index = space.search(points, synthetic[i])
        unseen = np.ones_like(unseen_by)
        unseen[members[i]] = 0
        total += unseen * profile(log_distances)
        unseen_by += unseen
        for side, owner in ((inside, i), (outside, (i - 1) % count)):
            side[owner] = log_distances[pairs[owner]], index[pairs[owner]] + offsets[i]
    found = [side[i] for side in (inside, outside) for i in range(count)]
    log_distances, index = (np.concatenate(part) for part in zip(*found, strict=True))
    rows = np.concatenate(pairs)
    as_non_member = profile(log_distances[len(rows) :])
    background = (total[rows] - as_non_member) / np.maximum(unseen_by[rows] - 1, 1)
    both = Neighborhoods(
        space, points[np.tile(rows, 2)], np.concatenate(synthetic), log_distances, index, np.tile(background, (2, 1))
    )
    return both.take(np.flatnonzero(np.tile(unseen_by[rows, 0] > 1, 2)))
