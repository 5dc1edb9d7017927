"""The Tartan Federer attack (Wu et al., 2025), which won the MIDST challenge.

A denoiser's loss is lower on a row that it was trained on, but the loss varies far more with the noise that is drawn.
So the attack fixes the noise: every row gets the same noise vectors at the same timesteps. A small network then
learns, from the shadow models, which patterns of losses mark a member.
"""

from functools import partial

import numpy as np
from pydantic import PositiveInt

from raytab.attacks.diffusion.base import DiffusionAttack, ThroughProxies
from raytab.attacks.diffusion.loss_classifier import ClassifierSettings, LossClassifier, fit_classifier, score_blocks
from raytab.attacks.diffusion.probes import Losses
from raytab.attacks.evidence import Evidence
from raytab.attacks.lab import BLOCK_ROWS
from raytab.support.seeds import derive_seed

_HELD_OUT = 0.2  # the share of the shadows on which the classifier's checkpoint is chosen


class _TartanFederer(DiffusionAttack):
    noises: PositiveInt = 300
    classifier: ClassifierSettings = ClassifierSettings()

    def score(self, evidence: Evidence) -> np.ndarray:
        noise_seed = derive_seed(evidence.seed, "noise")
        probe = Losses(self.noises, self.timesteps, noise_seed, logs=not self.classifier.raw_losses)
        classifier = evidence.once(repr(self), lambda: self._fit(evidence, probe))
        [blocks] = evidence.lab.probe(probe, [(self.denoiser(evidence, evidence.target), evidence.candidates)])
        return evidence.lab.gather([partial(score_blocks, classifier, blocks)])[0]

    def _fit(self, evidence: Evidence, probe: Losses) -> LossClassifier:
        shadows = evidence.shadows
        requests = [(self.denoiser(evidence, shadow), shadow.candidates) for shadow in shadows]
        blocks_by_shadow = evidence.lab.probe(probe, requests)
        labelled = [
            (block, shadow.is_member[index * BLOCK_ROWS : (index + 1) * BLOCK_ROWS])
            for shadow, blocks in zip(shadows, blocks_by_shadow, strict=True)
            for index, block in enumerate(blocks)
        ]
        # The checkpoint is chosen on whole shadows or, if there is only one, on a part of its rows.
        if len(shadows) > 1:
            held_out = max(round(_HELD_OUT * len(shadows)), 1)
            cut = sum(len(blocks) for blocks in blocks_by_shadow[:-held_out])
        else:
            cut = len(labelled) - round(_HELD_OUT * len(labelled))
        seed = derive_seed(evidence.seed, "loss classifier")
        fit = partial(fit_classifier, labelled[:cut], labelled[cut:], self.classifier, seed)
        return evidence.lab.learn(fit, [block for block, _ in labelled])

    def passes_per_row(self) -> int:
        return self.noises * self.timestep_count()


class WhiteBox(_TartanFederer):
    """Tartan Federer on the target's own model."""

    needs = ("weights", "shadows")


class BlackBox(_TartanFederer, ThroughProxies):
    """Tartan Federer on a proxy, trained on the target's synthetic rows."""
