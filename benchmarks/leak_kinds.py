"""Ways in which a release can leak, for `controls.py leaks` and for the tests.

Each takes the training rows, as many fresh real rows and a random generator, and returns a release. The tables must
have four or more numeric columns. Where a kind uses only some, it takes those with the most distinct values.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import Generator
from pandas import DataFrame
from scipy.spatial import cKDTree

Kind = Callable[[DataFrame, DataFrame, Generator], DataFrame]


def numbers(table: DataFrame) -> list[str]:
    return list(table.select_dtypes("number").nunique().sort_values(ascending=False, kind="stable").index)


def noise(values: DataFrame, share: float, rng: Generator) -> DataFrame:
    return values + rng.normal(size=values.shape) * share * values.std().to_numpy()


def rounding(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """Every number is rounded to two significant digits."""
    return train.assign(**train[numbers(train)].map(lambda value: float(f"{value:.2g}")))


def rank_swapping(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """Every number is swapped with one within 10% of its rank."""
    swapped = {}
    for name in numbers(train):
        moved = train[name].rank(pct=True) + rng.uniform(-0.1, 0.1, len(train))
        swapped[name] = np.sort(train[name])[moved.argsort().argsort()]
    return train.assign(**swapped)


def microaggregation(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """Every number is the mean of a group of about four similar rows."""
    ranks = train[numbers(train)].rank(method="first")
    group = pd.Series(0, index=train.index)
    for depth in range(round(np.log2(len(train) / 4))):
        column = ranks.iloc[:, depth % ranks.shape[1]]
        group = 2 * group + (column > column.groupby(group).transform("median"))
    return train.assign(**train[numbers(train)].groupby(group).transform("mean"))


def top_coding(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """The highest and lowest fifth of every number are clipped."""
    values = train[numbers(train)]
    return train.assign(**values.clip(values.quantile(0.2), values.quantile(0.8), axis=1))


def noise_on_some_columns(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """Half of the numbers get noise as large as their spread."""
    return train.assign(**noise(train[numbers(train)[::2]], 1, rng))


def rare_subgroup_copied(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """The 4% of rows that are highest in one column are real, with 0.5% noise."""
    name, count = numbers(train)[0], round(0.04 * len(train))
    subgroup = train.nlargest(count, name)
    subgroup = subgroup.assign(**noise(train[numbers(train)], 0.005, rng).loc[subgroup.index])
    return pd.concat([subgroup, fresh.nsmallest(len(fresh) - count, name)])


def missing_patterns(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """The values are fresh, and which of them are missing is real. Apply `with_gaps` to the real tables first."""
    return fresh.fillna(fresh.sample(frac=1, random_state=rng).ffill().bfill()).mask(train.isna())


def real_order(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """Each row is the fresh one that is nearest in rank, on one column, to the training row in the same place."""
    name = numbers(train)[0]
    return fresh.sort_values(name).iloc[train[name].argsort().argsort()]


def interpolation(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """Each row lies between a training row and its nearest neighbour, as in SMOTE."""
    values = train[numbers(train)]
    scaled = (values / values.std()).to_numpy()
    neighbor = values.iloc[cKDTree(scaled).query(scaled, k=2)[1][:, 1]].to_numpy()
    return train.assign(**(values + rng.random((len(train), 1)) * (neighbor - values)))


def one_column_resampled(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """One column is drawn with replacement from the real values."""
    name = numbers(train)[0]
    return fresh.assign(**{name: rng.choice(train[name], len(fresh))})


def one_column_rounded(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """One column is real, rounded to about a thousandth of its spread."""
    name = numbers(train)[0]
    return fresh.assign(**{name: train[name].round(3 - round(np.log10(train[name].std())))})


def one_column_jittered(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """One column is real, with noise of a hundred-thousandth of its spread."""
    return fresh.assign(**noise(train[numbers(train)[:1]], 1e-5, rng))


def one_column_offset(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """One column is real, moved by the same amount in every row, as dates often are."""
    name = numbers(train)[0]
    return fresh.assign(**{name: train[name] + round(0.1 * train[name].std(), 1)})


def three_columns_with_noise(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """Three columns are real, with 1% noise."""
    return fresh.assign(**noise(train[numbers(train)[:3]], 0.01, rng))


def ratio_kept(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """Two columns are real, multiplied by one random factor in each row."""
    return fresh.assign(**train[numbers(train)[:2]].mul(rng.uniform(0.7, 1.3, len(train)), axis=0))


def product_kept(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """Two columns are real, one multiplied and one divided by a random factor in each row."""
    first, second = numbers(train)[:2]
    factor = rng.uniform(0.7, 1.3, len(train))
    return fresh.assign(**{first: train[first] * factor, second: train[second] / factor})


def one_column_scaled(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """One column is real, raised by 7% in every row and rounded to two decimals."""
    name = numbers(train)[0]
    return fresh.assign(**{name: (1.07 * train[name]).round(2)})


def sum_kept(train: DataFrame, fresh: DataFrame, rng: Generator) -> DataFrame:
    """One column is fresh, and another is set so that their sum is real."""
    first, second = numbers(train)[:2]
    small, large = sorted([first, second], key=lambda name: train[name].std())
    return fresh.assign(**{large: train[large] + train[small] - fresh[small]})


def with_gaps(table: DataFrame, rng: Generator) -> DataFrame:
    """Return a table of 16 numeric columns, in which a third of the values are missing at random."""
    names = numbers(table)
    wide = pd.DataFrame({f"test_{j}": rng.permutation(table[names[j % 4]]) for j in range(16)})
    return wide.mask(rng.random(wide.shape) < 1 / 3)


KINDS: list[Kind] = [
    *(rounding, rank_swapping, microaggregation, top_coding, noise_on_some_columns, rare_subgroup_copied),
    *(missing_patterns, real_order, interpolation, one_column_resampled, one_column_rounded, one_column_jittered),
    *(one_column_offset, three_columns_with_noise, ratio_kept, product_kept, one_column_scaled, sum_kept),
]


def leaky_tables(kind: Kind, table: DataFrame, rows: int, seed: int = 0) -> list[DataFrame]:
    """Return `rows` training rows of `table`, twice as many holdout rows, and a release that leaks in this way."""
    rng = np.random.default_rng(seed)
    table = table.sample(4 * rows, random_state=seed, ignore_index=True)
    if kind is missing_patterns:
        table = with_gaps(table, rng)
    train, fresh, holdout = (
        table[a:b].reset_index(drop=True) for a, b in ((0, rows), (rows, 2 * rows), (2 * rows, None))
    )
    release = kind(train, fresh, rng)
    return [train, holdout, release if kind is real_order else release.sample(frac=1, random_state=seed)]
