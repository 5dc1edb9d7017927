"""Generators that tell a test where they run, through files. A node's environment says when to stall."""

import os
import time
from pathlib import Path

from raytab.generators.tabddpm import TabDDPM
from tests.heads import wait_for


def stall(stage):
    if os.environ.get("STALL_IN") == stage:
        Path(os.environ["SIGNALS"], stage).touch()
        time.sleep(600)


class Stalling(TabDDPM):
    residual_calls = 0

    @classmethod
    def fit(cls, recipe, table, training):
        checkpoint, save = training.journal.resume(), training.journal.checkpoint
        if checkpoint:
            Path(os.environ["SIGNALS"], f"resumed at {int(checkpoint.arrays['step'])}").touch()
        training.journal.checkpoint = lambda state: (save(state), stall("training"))
        return super().fit(recipe, table, training)

    def residuals(self, x, noise, t):
        Stalling.residual_calls += 1
        if Stalling.residual_calls > 2 * 7:  # so that two finished blocks go down with the node
            stall("features")
        return super().residuals(x, noise, t)


class Meeting:
    """Copies its rows, once `size` models are training at the same time."""

    def __init__(self, folder, size):
        self.folder, self.size = folder, size

    def fit(self, frame, seed):
        import ray

        place = f"{ray.get_runtime_context().get_node_id()} GPU {os.environ.get('CUDA_VISIBLE_DEVICES')}"
        Path(self.folder, str(seed)).write_text(place)
        wait_for(lambda: len(list(Path(self.folder).iterdir())) >= self.size, "the other trainers", 240)
        self.frame = frame

    def sample(self, rows, seed):
        return self.frame.sample(rows, replace=True, random_state=seed % 2**32)
