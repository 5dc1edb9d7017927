"""The `run` job: train targets and shadows on one population, and attack the targets."""
