"""A generator that lets a test start an outage while a model is training."""

import os
from pathlib import Path

from tests.engine.watched import Stalling
from tests.heads import wait_for


class Pausing(Stalling):
    """On a node with PAUSE set, the first checkpoint waits until the test makes the file `go`."""

    @classmethod
    def fit(cls, recipe, table, training):
        signals, save = Path(os.environ.get("SIGNALS", "/tmp")), training.journal.checkpoint

        def checkpoint(state):
            if "PAUSE" in os.environ:
                (signals / "paused").touch()
                wait_for((signals / "go").exists, "the outage")
            save(state)

        training.journal.checkpoint = checkpoint
        model = super().fit(recipe, table, training)
        with (signals / "trained").open("a") as seeds:
            print(training.seed, file=seeds)
        return model
