"""Probing diffusion models through Ray Data. The features stay in Ray's object store until an attack reads them."""

import functools
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import ray
import ray.data

from raytab.attacks.lab import BLOCK_ROWS, Block, Probe, ProbeRequest
from raytab.engine.lab import load_denoiser
from raytab.engine.store import Store
from raytab.generators import Denoising
from raytab.generators.specs import ModelSpec
from raytab.support.errors import RunError


@functools.lru_cache(maxsize=4)
def _cached_denoiser(store: Store, key: str) -> Denoising:
    return load_denoiser(store, key)


@dataclass(frozen=True)
class _StoredBlock:
    """A block of features in Ray's object store. Calling it fetches them."""

    ref: ray.ObjectRef
    number: int  # among all the pipeline's blocks

    def __call__(self) -> np.ndarray:
        block: pa.Table = ray.get(self.ref)
        if block["number"][0].as_py() != self.number or block["number"][-1].as_py() != self.number:
            raise RunError("Ray Data returned feature blocks out of order")  # they would get wrong labels
        return block["features"].chunk(0).flatten().to_numpy().reshape(len(block), -1)


def stream_features(
    probe: Probe, requests: Sequence[ProbeRequest], store: Store, cpus: int, gpus: float
) -> list[list[Block]]:
    """Apply `probe` to each request's model and rows, and return each request's blocks of features.

    One pipeline covers all the models. Each block of rows is a task, which reserves `cpus` and `gpus`.
    """
    # A stored model travels as its key, and so leaves its training rows behind.
    sources = [ray.put((model.key if isinstance(model, ModelSpec) else model, rows)) for model, rows in requests]
    # For each block: the index of its request, and its first row.
    origins = [(index, start) for index, (_, rows) in enumerate(requests) for start in range(0, len(rows), BLOCK_ROWS)]

    def make_features(batch: dict[str, np.ndarray]) -> pa.Table:
        number = int(batch["data"][0])
        index, start = origins[number]
        model, rows = ray.get(sources[index])
        denoiser = _cached_denoiser(store, model) if isinstance(model, str) else model
        features = probe(denoiser, rows.take(slice(start, start + BLOCK_ROWS)))
        column = pa.FixedSizeListArray.from_arrays(features.ravel(), features.shape[1])
        return pa.table({"number": np.full(len(features), number), "features": column})

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # failures reach the caller as exceptions
    pipeline = ray.data.from_arrow([pa.table({"data": [number]}) for number in range(len(origins))])
    pipeline.context.execution_options.preserve_order = True
    pipeline.context.enable_progress_bars = False
    pipeline.context.raise_original_map_exception = True
    refs = pipeline.map_batches(make_features, batch_size=1, num_cpus=cpus, num_gpus=gpus).materialize().to_arrow_refs()

    blocks: list[list[Block]] = [[] for _ in requests]
    for number, (ref, (index, _)) in enumerate(zip(refs, origins, strict=True)):
        blocks[index].append(_StoredBlock(ref, number))
    return blocks
