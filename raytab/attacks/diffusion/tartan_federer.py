"""The MIDST winner (Wu et al., 2025): a classifier on a row's losses under fixed noise vectors."""

from functools import partial

import numpy as np
from pydantic import PositiveInt

from raytab.attacks.diffusion.base import DiffusionAttack, ThroughProxies
from raytab.attacks.diffusion.loss_classifier import ClassifierSettings, LossClassifier, fit_classifier, score_blocks
from raytab.attacks.diffusion.probes import Losses
from raytab.attacks.evidence import Evidence
from raytab.attacks.lab import BLOCK_ROWS
from raytab.support.seeds import derive_seed

_HELD_OUT = 0.2


class _TartanFederer(DiffusionAttack):
    noises: PositiveInt = 300
    classifier: ClassifierSettings = ClassifierSettings()

    def score(self, evidence: Evidence) -> np.ndarray:
        probe = Losses(self.noises, self.timesteps, derive_seed(evidence.seed, "noise"), not self.classifier.raw_losses)
        classifier = evidence.once(repr(self), lambda: self._fit(evidence, probe))
        [blocks] = evidence.lab.probe(probe, [(self.denoiser(evidence, evidence.target), evidence.candidates)])
        return evidence.lab.gather([partial(score_blocks, classifier, blocks)])[0]

    def _fit(self, evidence: Evidence, probe: Losses) -> LossClassifier:
        shadows = evidence.shadows
        features = evidence.lab.probe(probe, [(self.denoiser(evidence, s), s.candidates) for s in shadows])
        labelled = [
            (block, shadow.is_member[index * BLOCK_ROWS :][:BLOCK_ROWS])
            for shadow, blocks in zip(shadows, features, strict=True)
            for index, block in enumerate(blocks)
        ]
        # The checkpoint is chosen on whole shadows or, if there is only one, on a part of its rows.
        if len(shadows) > 1:
            cut = sum(map(len, features[: -max(round(_HELD_OUT * len(shadows)), 1)]))
        else:
            cut = len(labelled) - round(_HELD_OUT * len(labelled))
        seed = derive_seed(evidence.seed, "loss classifier")
        fit = partial(fit_classifier, labelled[:cut], labelled[cut:], self.classifier, seed)
        return evidence.lab.gather([fit])[0]

    def passes_per_row(self) -> int:
        return self.noises * len(self.timesteps or range(7))


class WhiteBox(_TartanFederer):
    needs = ("weights", "shadows")


class BlackBox(_TartanFederer, ThroughProxies):
    pass
