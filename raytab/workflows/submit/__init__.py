"""The `submit` job: send a run or a study to a cluster, and follow it."""
