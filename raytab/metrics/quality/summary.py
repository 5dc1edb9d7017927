"""Fidelity and utility together, on samples small enough that they never dominate an audit."""

import numpy as np

from raytab.metrics.quality import fidelity, utility
from raytab.support.errors import InputError
from raytab.support.settings import Record, unknown
from raytab.tables import Schema, Table
from raytab.tables.io.files import name_key

_FIDELITY_ROWS = 20_000
_PAIR_CELLS = 40_000_000  # rows × column pairs
_UTILITY_ROWS = 3000
EFFICACY_COLUMNS = 16


class Quality(Record):
    """None where the table has no column of the kind that a figure needs."""

    shape: float
    pair_trends: float | None
    ks: float | None
    tvd: float | None
    correlation_difference: float
    mutual_information_difference: float
    alpha_precision: float
    beta_recall: float
    delta_r2: float | None
    delta_f1: float | None
    efficacy: dict[str, float]  # by column: synthetic minus real
    target: str
    downstream_auc: dict[str, float]  # by classifier
    downstream_auc_real: dict[str, float]
    fidelity_rows: int
    utility_rows: int


def target_column(schema: Schema, name: str | None, key: str = "target_column") -> int:
    """The column that downstream classifiers predict: the last, unless one is named."""
    keys = list(map(name_key, schema.names))
    if name is not None and name_key(name) not in keys:
        raise InputError(f"{key}: " + unknown("column", name, schema.names))
    return len(keys) - 1 if name is None else keys.index(name_key(name))


def measure_quality(train: Table, holdout: Table, synthetic: Table, target: int, seed: int) -> Quality:
    """The first rows serve as samples, so the tables must be in random order."""
    schema, width = train.schema, len(train.schema.features)
    distances = fidelity.column_distances(train, synthetic)
    rows = int(np.clip(2 * _PAIR_CELLS // width**2, 500, _FIDELITY_ROWS))
    real, released = train.take(slice(rows)), synthetic.take(slice(rows))
    equal = slice(min(len(real), len(released)))  # these figures depend on the row count
    alpha, beta = fidelity.alpha_precision_beta_recall(real.take(equal), released.take(equal))

    few = [table.take(slice(_UTILITY_ROWS)) for table in (train, holdout, synthetic)]
    predictable = np.unique(np.linspace(0, width - 1, EFFICACY_COLUMNS if width > 1 else 0).round().astype(int))
    gains = {
        j: gain for j in predictable if (gain := utility.column_efficacy(few[0], few[1], few[2], j, seed)) is not None
    }
    from_real, from_synthetic = (
        utility.downstream_auc(few[0], few[1], source, target, seed) if width > 1 else {} for source in few[::2]
    )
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
        delta_r2=_mean([gain for j, gain in gains.items() if not schema.categorical[j]]),
        delta_f1=_mean([gain for j, gain in gains.items() if schema.categorical[j]]),
        efficacy={schema.names[j]: gain for j, gain in gains.items()},
        target=schema.names[target],
        downstream_auc=from_synthetic,
        downstream_auc_real=from_real,
        fidelity_rows=len(real),
        utility_rows=len(few[0]),
    )


def _mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None
