"""Calibrated residuals under every network of a ClavaDDPM, pooled by person.

Each of a person's rows is probed under its table's denoiser and under the classifier of each of its links, with the
labels that the model's own clustering gives it. As for a single table, the same row is also probed under shadows that
never saw the person. `part_scores.py` turns those statistics into a score for each person.
"""

from collections.abc import Iterator, Sequence
from typing import ClassVar, cast

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from raytab.attacks.base import Attack
from raytab.attacks.diffusion.probes import DEFAULT_TIMESTEP_COUNT, ResidualStatistics
from raytab.attacks.evidence import UNKNOWN, Evidence, Need, Release, Shadow
from raytab.attacks.lab import ProbeRequest, fetch_features
from raytab.attacks.learning import calibration_shadows, masked_mean
from raytab.attacks.linked.evidence import database_of
from raytab.attacks.linked.part_scores import PartRows, PersonScorer, Probed, unlearned_score
from raytab.generators import Denoising
from raytab.generators.clavaddpm import LinkedModel
from raytab.generators.clavaddpm.labels import Part
from raytab.generators.clavaddpm.specs import LinkedModelSpec
from raytab.generators.specs import Spec
from raytab.support.seeds import derive_rng, derive_seed
from raytab.tables.linked import NO_ROW, LinkedTables
from raytab.tables.linked.views import lookup_tables, references

_MOST_SHADOWS = 16  # to learn from; this bounds the driver's memory
Model = LinkedModelSpec | LinkedModel
_Chosen = dict[Part, tuple[np.ndarray, np.ndarray]]  # for each network: people, and beside each a row's position


class _LinkedResiduals(Attack):
    noise_pairs: PositiveInt = 8
    rows_per_person: PositiveInt = 16  # the most that are probed in one table

    def model(self, evidence: Evidence, release: Release) -> Model:
        """Return the model to probe for `release`."""
        assert release.linked_model is not None
        return release.linked_model

    def plan(self, evidence: Evidence) -> list[Spec]:
        releases = [evidence.target, *(evidence.shadows if "shadows" in self.needs else [])]
        models = [self.model(evidence, release) for release in releases]
        return [spec for model in models if isinstance(model, LinkedModelSpec) for spec in model.entries]

    def passes_per_row(self) -> int:
        return 2 * self.noise_pairs * DEFAULT_TIMESTEP_COUNT * self.rows_per_person

    def probed(self, evidence: Evidence, pairs: Sequence[tuple[Release, Sequence[Shadow]]]) -> list[Probed]:
        """Probe each release's candidates under its own model, and under the models of the shadows beside it."""
        parts = self._parts(evidence)
        chosen = [self._choose_rows(evidence, release, parts) for release, _ in pairs]
        requests = [
            request
            for (release, shadows), rows in zip(pairs, chosen, strict=True)
            for owner in (release, *shadows)
            for request in _requests(evidence, self.model(evidence, owner), database_of(release.candidates), rows)
        ]
        probe = ResidualStatistics(self.noise_pairs, None, derive_seed(evidence.seed, "noise"))
        statistics = map(fetch_features, evidence.lab.probe(probe, requests))
        return [_calibrated(*pair, rows, statistics) for pair, rows in zip(pairs, chosen, strict=True)]

    def _parts(self, evidence: Evidence) -> list[Part]:
        """Return the networks that every model has, and whose rows and labels belong to single people.

        The label of a row that many people share would depend on which of them are candidates.
        """
        releases = [*(evidence.shadows[:1] if "shadows" in self.needs else []), evidence.target]
        database = database_of(releases[0].candidates)
        impersonal = {*lookup_tables(database), *database.structure.detached}
        models = [self.model(evidence, release) for release in releases]
        return [
            part
            for part in models[0].networks
            if part in models[-1].networks and not impersonal & {part.table, part.link and part.link.parent}
        ]

    def _choose_rows(self, evidence: Evidence, release: Release, parts: Sequence[Part]) -> _Chosen:
        database = database_of(release.candidates)
        chosen = {}
        for part in parts:
            person, rows = references(database, part.table)
            order = derive_rng(evidence.seed, "probed rows", part.table).permutation(np.flatnonzero(person != NO_ROW))
            turn = pd.Series(order).groupby(person[order]).cumcount().to_numpy()
            kept = order[turn < self.rows_per_person]
            if len(kept):
                chosen[part] = person[kept], rows[kept]
        return chosen


def _requests(evidence: Evidence, model: Model, database: LinkedTables, chosen: _Chosen) -> Iterator[ProbeRequest]:
    """Yield each of a model's networks with the chosen rows, labelled as that model would label them."""
    clustering = model.clustering if isinstance(model, LinkedModel) else model.clustering(evidence.lab.read)
    database = clustering.layout.recoded(database)
    labels = clustering.label(database)
    for part, (_, rows) in chosen.items():
        network = cast(Denoising, model.networks[part])
        yield network, clustering.layout.rows(part, database, labels).take(rows)


def _calibrated(
    release: Release, shadows: Sequence[Shadow], chosen: _Chosen, statistics: Iterator[np.ndarray]
) -> Probed:
    """Take a release's statistics, and then each shadow's, from `statistics`, and return each part's features."""
    own, *under_shadows = ({part: next(statistics) for part in chosen} for _ in range(1 + len(shadows)))
    unseen = [~shadow.trained_on(release.candidates) for shadow in shadows]
    parts = {}
    for part, (person, _) in chosen.items():
        features = [own[part] - own[part].mean(axis=0)]
        if shadows:
            expected = masked_mean([each[part] for each in under_shadows], [mask[person] for mask in unseen])
            # Where every shadow saw the person, nothing is known of how hard the row is.
            expected = np.where(np.isnan(expected), np.mean([each[part] for each in under_shadows], (0, 1)), expected)
            difference = own[part] - expected
            features.append(difference - difference.mean(axis=0))
        parts[part] = PartRows(np.hstack(features), -features[-1].mean(axis=1), person)
    return Probed(len(release.candidates), parts)


class WhiteBox(_LinkedResiduals):
    """Residuals under the target's own networks. The shadows calibrate them, and teach how to weigh them."""

    needs: ClassVar[tuple[Need, ...]] = ("weights", "shadows", "linked")
    calibrators: NonNegativeInt = 2  # the shadows that each release is compared with

    def score(self, evidence: Evidence) -> np.ndarray:
        scorer = evidence.once((type(self), repr(self)), lambda: self._fit(evidence))
        return scorer.score(self._with_calibrators(evidence, [evidence.target])[0])

    def _fit(self, evidence: Evidence) -> PersonScorer:
        shadows = evidence.shadows[:_MOST_SHADOWS]
        is_member = np.concatenate([shadow.is_member for shadow in shadows])
        return PersonScorer.fit(Probed.concat(self._with_calibrators(evidence, shadows)), is_member)

    def _with_calibrators(self, evidence: Evidence, releases: Sequence[Release]) -> list[Probed]:
        pairs = [(release, calibration_shadows(evidence, release, self.calibrators)) for release in releases]
        return self.probed(evidence, pairs)

    def passes_per_row(self) -> int:
        return (1 + self.calibrators) * super().passes_per_row()


class BlackBox(WhiteBox):
    """The same under a proxy: a ClavaDDPM with the shadows' recipe, trained on the synthetic tables."""

    needs = ("synthetic", "shadows", "linked")

    def model(self, evidence: Evidence, release: Release) -> Model:
        shadow_model = evidence.shadows[0].linked_model
        assert shadow_model is not None
        synthetic = release.linked_sample or database_of(evidence.rows_of(release))
        seed = derive_seed(evidence.seed, "proxy", release.name)
        return LinkedModelSpec(f"proxy for {release.name}", shadow_model.recipe, synthetic, seed)


class KnownMembers(_LinkedResiduals):
    """Residuals under the target's own networks, weighed by the candidates whose membership is known."""

    needs = ("weights", "known_members", "linked")

    def score(self, evidence: Evidence) -> np.ndarray:
        key = (type(self), repr(self))
        [probed] = evidence.once_for_target(key, lambda: self.probed(evidence, [(evidence.target, [])]))
        known = evidence.known_members != UNKNOWN
        if not known.any():
            return unlearned_score(probed)
        return PersonScorer.fit(probed.take(known), evidence.known_members[known] == 1).score(probed)
