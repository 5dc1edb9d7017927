"""Fidelity and utility together, measured on samples small enough that they take little of an audit's time."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch

from raytab.metrics.quality import fidelity, utility
from raytab.support.errors import InputError
from raytab.support.settings import Record, unknown
from raytab.tables import Schema, Table
from raytab.tables.io.files import name_key

_FIDELITY_ROWS = 20_000
_MAX_PAIR_VALUES = 40_000_000  # rows × pairs of columns, so that a wide table gets fewer rows
UTILITY_ROWS = 3000
EFFICACY_COLUMNS = 16  # the most columns that are each predicted from the rest
_THREADED_ROWS = 500  # with fewer, a forest's time is mostly Python's, which threads cannot share


class Quality(Record):
    """The fidelity and utility of a synthetic table. A figure is None if the table has no column that suits it."""

    shape: float  # 1 minus the mean distance between marginals
    pair_trends: float | None
    ks: float | None  # the mean over numeric columns
    tvd: float | None  # the mean over categorical columns
    correlation_difference: float
    mutual_information_difference: float
    alpha_precision: float
    beta_recall: float
    delta_r2: float | None  # the mean efficacy of numeric columns
    delta_f1: float | None  # the mean efficacy of categorical columns
    efficacy: dict[str, float]  # by column: the score from synthetic rows minus that from real ones
    target: str  # the column that the downstream classifiers predict
    downstream_auc: dict[str, float]  # by classifier
    downstream_auc_real: dict[str, float]
    fidelity_rows: int
    utility_rows: int


def target_column(schema: Schema, name: str | None, key: str = "target_column") -> int:
    """Return the index of the column called `name`, or of the last column if `name` is None.

    `key` is the setting that an error message blames for an unknown name.
    """
    keys = list(map(name_key, schema.names))
    if name is None:
        return len(keys) - 1
    if name_key(name) not in keys:
        raise InputError(f"{key}: " + unknown("column", name, schema.names))
    return keys.index(name_key(name))


def fidelity_rows(schema: Schema) -> int:
    """Return the most rows on which pairs of these columns are compared."""
    return int(np.clip(2 * _MAX_PAIR_VALUES // len(schema.features) ** 2, 500, _FIDELITY_ROWS))


def measure_quality(train: Table, holdout: Table, synthetic: Table, target: int, seed: int) -> Quality:
    """Measure how well `synthetic` resembles `train`, and how well models that learn from it do on `holdout`.

    `target` is the index of the column to predict. The first rows serve as samples, so the tables must be in random
    order.
    """
    schema = train.schema
    width = len(schema.features)
    distances = fidelity.column_distances(train, synthetic)
    real = train.take(slice(fidelity_rows(schema)))
    released = synthetic.take(slice(fidelity_rows(schema)))
    equal = slice(min(len(real), len(released)))  # for the figures that depend on the row count
    alpha, beta = fidelity.alpha_precision_beta_recall(real.take(equal), released.take(equal))

    train, holdout, synthetic = (table.take(slice(UTILITY_ROWS)) for table in (train, holdout, synthetic))
    efficacy: dict[int, float] = {}
    from_real: dict[str, float] = {}
    from_synthetic: dict[str, float] = {}
    if width > 1:  # a lone column has nothing to be predicted from
        efficacy = _efficacy_by_column(train, holdout, synthetic, seed)
        from_real = utility.downstream_auc(train, holdout, train, target, seed)
        from_synthetic = utility.downstream_auc(train, holdout, synthetic, target, seed)

    return Quality(
        shape=1 - distances.mean(),
        pair_trends=fidelity.pair_trend_similarity(real, released),
        ks=_mean(list(distances[~schema.categorical])),
        tvd=_mean(list(distances[schema.categorical])),
        correlation_difference=fidelity.correlation_difference(real, released),
        mutual_information_difference=fidelity.mutual_information_difference(
            real.values[equal], released.values[equal]
        ),
        alpha_precision=alpha,
        beta_recall=beta,
        delta_r2=_mean([gain for column, gain in efficacy.items() if not schema.categorical[column]]),
        delta_f1=_mean([gain for column, gain in efficacy.items() if schema.categorical[column]]),
        efficacy={schema.names[column]: gain for column, gain in efficacy.items()},
        target=schema.names[target],
        downstream_auc=from_synthetic,
        downstream_auc_real=from_real,
        fidelity_rows=len(real),
        utility_rows=len(train),
    )


def _efficacy_by_column(train: Table, holdout: Table, synthetic: Table, seed: int) -> dict[int, float]:
    """Return the efficacy of evenly spaced columns, by index, leaving out those that have none."""
    last = len(train.schema.features) - 1
    columns = np.unique(np.linspace(0, last, EFFICACY_COLUMNS).round().astype(int))
    measure = partial(utility.column_efficacy, train, holdout, synthetic, seed=seed)
    count = torch.get_num_threads() if min(len(train), len(synthetic)) >= _THREADED_ROWS else 1
    # Threads undo each other's warning filters, so the caller's are put back afterwards.
    with warnings.catch_warnings(), ThreadPoolExecutor(count) as threads:
        gains = list(threads.map(measure, columns))
    return {column: gain for column, gain in zip(columns, gains, strict=True) if gain is not None}


def _mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None
