"""The calibrated neighbours attack.

A training row tends to have a synthetic row unusually close to it. What is unusual depends on how crowded its part of
the table is, so the attack first measures the row's normal distance, in tables that were made without it.

The base score is how much nearer the row's nearest synthetic row is than its eight nearest normally are. Boosted
trees correct that score from the row's values, its distances, and its differences from its neighbours in each column.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from pydantic import PositiveInt

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence, Release, Shadow
from raytab.attacks.learning import ShadowFitted, calibration_shadows, learn_from_known, masked_mean
from raytab.attacks.model_free.geometry import matched_reference
from raytab.attacks.neighbors.features import PROFILE_WIDTH, Neighborhoods, Space
from raytab.attacks.neighbors.pairs import matched_pairs
from raytab.attacks.neighbors.set_network import SetNetwork, fit_set_network
from raytab.support.seeds import derive_seed
from raytab.tables import Table

_MOST_CALIBRATORS = 32
_FEWEST_FOR_NETWORK = 3  # shadows: two make a pair, and a third gives its background


class FromFiles(Attack):
    """Calibrated neighbours with no shadow models.

    The normal distances are those to the real reference rows. The trees learn from candidates whose membership the
    attacker knows, which are never those being scored.
    """

    needs = ("synthetic", "reference", "known_members")

    def score(self, evidence: Evidence) -> np.ndarray:
        features = evidence.once_for_target("neighborhoods", lambda: self._features(evidence))
        return learn_from_known(evidence, features)

    def _features(self, evidence: Evidence) -> np.ndarray:
        reference = matched_reference(evidence)
        space = Space.fit(Table.concat([evidence.synthetic, reference]))
        points = space.embed(evidence.candidates)
        background = space.profile(points, space.embed(reference))
        return Neighborhoods.around(space, points, evidence.synthetic, background).features()


class FromShadows(ShadowFitted):
    """Calibrated neighbours with shadow models.

    The normal distances are those in the shadow releases that did not train on the row. The shadows also supply the
    labels. If they have `network_from` members or more, a `SetNetwork` learns in place of the trees.
    """

    needs = ("synthetic", "shadows")
    network_from: PositiveInt = 100_000  # shadows' members; with fewer, trees do as well and cost less
    epochs: PositiveInt = 6  # of the network

    def compute(self, evidence: Evidence, releases: Sequence[Release]) -> list[np.ndarray]:
        return [neighborhoods.features() for neighborhoods in _calibrated_neighborhoods(evidence, releases)]

    def score(self, evidence: Evidence) -> np.ndarray:
        shadows = evidence.shadows[:_MOST_CALIBRATORS]
        members = sum(len(shadow.training) for shadow in shadows)
        if len(shadows) < _FEWEST_FOR_NETWORK or members < self.network_from:
            return super().score(evidence)
        network = evidence.once(("set network", repr(self)), lambda: self._fit_network(evidence, shadows))
        return network.score(_calibrated_neighborhoods(evidence, [evidence.target])[0])

    def _fit_network(self, evidence: Evidence, shadows: list[Shadow]) -> SetNetwork:
        releases = [(shadow.training, evidence.lab.rows(shadow.synthetic)) for shadow in shadows]
        space = _shadow_space(evidence)
        seed = derive_seed(evidence.seed, "set network")
        return evidence.lab.gather([partial(_fit_on_pairs, space, releases, self.epochs, seed)])[0]


def _shadow_space(evidence: Evidence) -> Space:
    """Return the space that all releases share, fitted to the shadows' synthetic rows."""

    def fit() -> Space:
        shadows = evidence.shadows[:_MOST_CALIBRATORS]
        return Space.fit(Table.concat([evidence.lab.rows(shadow.synthetic) for shadow in shadows]))

    return evidence.once("shadow space", fit)


def _calibrated_neighborhoods(evidence: Evidence, releases: Sequence[Release]) -> list[Neighborhoods]:
    """Return the neighbourhoods of each release's candidates, with backgrounds from the other shadows."""
    space = _shadow_space(evidence)

    def embedded(shadow: Shadow) -> np.ndarray:
        return evidence.once(("embedded", shadow.name), lambda: space.embed(evidence.lab.rows(shadow.synthetic)))

    calls = []
    for release in releases:
        shadows = calibration_shadows(evidence, release, _MOST_CALIBRATORS)
        calibrators = [(embedded(shadow), ~shadow.trained_on(release.candidates)) for shadow in shadows]
        calls.append(partial(_neighborhoods, space, release.candidates, evidence.rows_of(release), calibrators))
    return evidence.lab.gather(calls)


def _neighborhoods(
    space: Space, candidates: Table, synthetic: Table, calibrators: list[tuple[np.ndarray, np.ndarray]]
) -> Neighborhoods:
    """Calibrate one release. Each calibrator is a shadow's synthetic points, and which candidates it never saw."""
    points = space.embed(candidates)
    background = np.zeros((len(points), PROFILE_WIDTH), dtype=np.float32)
    if calibrators:
        profiles = [space.profile(points, rows) for rows, _ in calibrators]
        background = masked_mean(profiles, [unseen for _, unseen in calibrators])
        # A row that every calibrator trained on gets their plain mean.
        background = np.where(np.isnan(background), np.mean(profiles, axis=0), background)
    return Neighborhoods.around(space, points, synthetic, background)


def _fit_on_pairs(space: Space, releases: list[tuple[Table, Table]], epochs: int, seed: int) -> SetNetwork:
    return fit_set_network(matched_pairs(space, releases), epochs, seed)
