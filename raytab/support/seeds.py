"""Independent random streams named by purpose, so that no result depends on call order."""

import hashlib

import numpy as np


def derive_seed(seed: int, *purpose: str | int) -> int:
    """Return a seed for one `purpose` under a job's `seed`. It has 31 bits, which every library accepts.

    Seeds are part of models' keys, so renaming a purpose orphans the stored models.
    """
    name = "/".join(str(part) for part in (seed, *purpose))
    digest = hashlib.sha256(name.encode()).digest()
    return int.from_bytes(digest[:4]) >> 1


def derive_rng(seed: int, *purpose: str | int) -> np.random.Generator:
    """Return a NumPy generator that is seeded by `derive_seed`."""
    return np.random.default_rng(derive_seed(seed, *purpose))
