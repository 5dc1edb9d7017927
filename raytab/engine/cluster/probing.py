"""Probing diffusion models through Ray Data. The features stay in Ray's object store until an attack reads them."""

import functools
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import ray
import ray.data

from raytab.attacks.lab import BLOCK_ROWS, Block, Probe, ProbeRequest
from raytab.engine.cluster.nodes import Reservation
from raytab.engine.cluster.relay import relaying_warnings
from raytab.engine.cluster.work import check_reserved_gpu
from raytab.engine.lab import load_denoiser
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.generators import Denoising
from raytab.generators.specs import ModelSpec
from raytab.support.errors import RunError
from raytab.support.given import with_given

_FEWEST_BLOCKS_ON_GPU = 100  # in one task, whose new process takes longer to start than a GPU takes for so many
_fetch_seconds: ContextVar[float | None] = ContextVar("fetch_seconds", default=None)
T = TypeVar("T")


class BlockUnavailableError(RunError):
    """A block of features did not arrive in time. It may have been lost with its node."""


@functools.lru_cache(maxsize=4)
def _cached_denoiser(store: Store, key: str) -> Denoising:
    return load_denoiser(store, key)


@dataclass(frozen=True)
class _StoredBlock:
    """A block of features in Ray's object store. Calling it fetches them."""

    ref: ray.ObjectRef
    number: int  # among all the pipeline's blocks

    def __call__(self) -> np.ndarray:
        try:
            block: pa.Table = ray.get(self.ref, timeout=_fetch_seconds.get())
        except ray.exceptions.GetTimeoutError:
            raise BlockUnavailableError("a block of features did not arrive") from None
        if block["number"].to_pylist() != [self.number]:
            raise RunError("Ray Data returned feature blocks out of order")  # they would get wrong labels
        return block["features"].chunk(0).flatten().to_numpy().reshape(block["rows"][0].as_py(), -1)


def refs_of(blocks: Sequence[Block]) -> list[ray.ObjectRef]:
    """Return the references to the objects that hold `blocks`, each once."""
    return list({block.ref for block in blocks if isinstance(block, _StoredBlock)})


def with_fetch_limit(seconds: float, call: Callable[[], T]) -> T:
    """Make a call in which a block that takes more than `seconds` to fetch raises `BlockUnavailableError`."""
    token = _fetch_seconds.set(seconds)
    try:
        return call()
    finally:
        _fetch_seconds.reset(token)


def stream_features(
    probe: Probe,
    requests: Sequence[ProbeRequest],
    store: Store,
    resources: Resources,
    reservation: Reservation,
    coordinator: Any,
) -> list[list[Block]]:
    """Apply `probe` to each request's model and rows, and return each request's blocks of features.

    One pipeline covers all the models. Each of its tasks holds `reservation`, and sends warnings to `coordinator`.
    """
    # A stored model travels as its key, and so leaves its training rows behind.
    sources = [ray.put((model.key if isinstance(model, ModelSpec) else model, rows)) for model, rows in requests]
    # For each block: the index of its request, and its first row.
    origins = [(index, start) for index, (_, rows) in enumerate(requests) for start in range(0, len(rows), BLOCK_ROWS)]
    blocks_per_task = 1
    if reservation.gpus:
        blocks_per_task = max(math.ceil(len(origins) / max(reservation.slots(), 1)), _FEWEST_BLOCKS_ON_GPU)

    load = with_given(_cached_denoiser)

    def make_features(batch: dict[str, np.ndarray]) -> Iterator[pa.Table]:
        first = int(batch["first"][0])
        with relaying_warnings(coordinator):
            check_reserved_gpu(resources)
            for number, (index, start) in enumerate(origins[first : first + blocks_per_task], first):
                model, rows = ray.get(sources[index])
                denoiser = load(store, model) if isinstance(model, str) else model
                yield _as_one_row(number, probe(denoiser, rows.take(slice(start, start + BLOCK_ROWS))))

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # failures reach the caller as exceptions
    # `from_arrow` would start a task, and often a worker, only to read each table's schema.
    pipeline = ray.data.from_blocks([pa.table({"first": [first]}) for first in range(0, len(origins), blocks_per_task)])
    pipeline.context.execution_options.preserve_order = True
    pipeline.context.enable_progress_bars = False
    pipeline.context.raise_original_map_exception = True
    pipeline.context.target_max_block_size = 1  # so that a task's blocks are stored one by one, and never joined
    options = reservation.options()
    del options["scheduling_strategy"]  # Ray Data has its own, which spreads the tasks
    if reservation.gpus:
        options["max_calls"] = 1  # torch stays bound to the first GPU that it sees
    refs = pipeline.map_batches(make_features, batch_size=1, **options).materialize().to_arrow_refs()

    blocks: list[list[Block]] = [[] for _ in requests]
    for number, (ref, (index, _)) in enumerate(zip(refs, origins, strict=True)):
        blocks[index].append(_StoredBlock(ref, number))
    return blocks


def _as_one_row(number: int, features: np.ndarray) -> pa.Table:
    """Pack a block's rows × features into one row of a table, which Ray Data cannot split."""
    values = pa.ListArray.from_arrays([0, features.size], features.ravel())
    return pa.table({"number": [number], "rows": [len(features)], "features": values})
