from collections import Counter
from functools import partial

import numpy as np
import pytest

from raytab.attacks.diffusion import loss_classifier
from raytab.attacks.diffusion.loss_classifier import ClassifierSettings, fit_classifier, score_blocks
from raytab.attacks.lab import BLOCK_ROWS
from raytab.metrics.leakage.roc import Roc

RNG = np.random.default_rng(0)
MEMBER = RNG.random((10, BLOCK_ROWS)) < 0.5
LOSSES = (RNG.normal(5, 1, (10, BLOCK_ROWS, 40)) - 0.3 * MEMBER[..., None]).astype(np.float32)
SETTINGS = ClassifierSettings(steps=60, batch_size=2 * BLOCK_ROWS, learning_rate=1e-3)


def held_out_scores(labels=MEMBER):
    """Also how often each of the blocks was fetched."""
    fetches = Counter()

    def fetch(index):
        fetches[index] += 1
        return LOSSES[index]

    blocks = [(partial(fetch, index), labels[index]) for index in range(10)]
    classifier = fit_classifier(blocks[:6], blocks[6:8], SETTINGS, seed=0)
    return score_blocks(classifier, [block for block, _ in blocks[8:]]), fetches


def test_it_learns_lower_losses_and_nothing_from_shuffled_labels():
    truth = MEMBER[8:].ravel()
    assert Roc.of(held_out_scores()[0], truth).auc > 0.85
    shuffled = np.random.default_rng(1).permuted(MEMBER)
    assert abs(Roc.of(held_out_scores(shuffled)[0], shuffled[8:].ravel()).auc - 0.5) < 0.08


def test_keeping_blocks_saves_fetches_and_changes_no_score(monkeypatch):
    kept, few = held_out_scores()
    monkeypatch.setattr(loss_classifier, "spare_bytes", lambda *_: LOSSES[0].nbytes)
    streamed, many = held_out_scores()
    np.testing.assert_array_equal(kept, streamed)
    assert max(few.values()) == 2 and max(many.values()) > 15


@pytest.mark.parametrize(
    ("rows", "stop_early", "stops"), [(20, True, True), (20, False, False), (BLOCK_ROWS, True, False)]
)
def test_it_stops_early_only_once_it_has_memorised_its_rows(monkeypatch, rows, stop_early, stops):
    evaluations = []
    monkeypatch.setattr(loss_classifier, "_success", lambda *_: evaluations.append(1) or 0)
    blocks = [(partial(np.asarray, LOSSES[index, :rows]), MEMBER[index, :rows]) for index in range(3)]
    settings = ClassifierSettings(steps=75, learning_rate=1e-3 if rows == 20 else 1e-4, stop_early=stop_early)
    fit_classifier(blocks[:2], blocks[2:], settings, seed=0)
    assert (len(evaluations) < 25) is stops
