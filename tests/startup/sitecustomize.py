"""Python runs this as each of the tests' Ray workers starts, because they inherit pytest's search path."""

import gc

gc.set_threshold(50_000)  # a fifth of a worker's start-up would go into collecting garbage while it imports torch
