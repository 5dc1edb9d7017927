from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import normalized_mutual_info_score

from raytab.metrics.quality import fidelity, heuristics
from raytab.metrics.quality.summary import measure_quality
from raytab.tables import read_tables
from tests.samples import patients


def tables(**frames):
    return read_tables(frames).tables.values()


def scrambled(frame):
    return frame.apply(lambda column: column.sample(frac=1, random_state=len(column.name)).to_numpy())


def test_fidelity_on_a_table_small_enough_to_work_by_hand():
    real, synthetic = tables(
        train=pd.DataFrame({"x": [1, 2, 3, 4], "y": [1, 2, 3, 4], "c": list("aabb")}),
        synthetic=pd.DataFrame({"x": [1, 2, 3, 4], "y": [6, 5, 4, 3], "c": list("aaab")}),
    )
    assert fidelity.column_distances(real, synthetic).tolist() == [0, 0.5, 0.25]
    assert fidelity.correlation_difference(real, synthetic) == pytest.approx(8**0.5)
    assert fidelity.pair_trend_similarity(real, synthetic) == pytest.approx((0 + 0.75 + 0.25) / 3)


def test_mutual_information_matches_scikit_learn():
    real, synthetic = (np.nan_to_num(t.values) for t in tables(train=patients(200), synthetic=patients(200, 1)))
    gaps = [
        np.subtract(*(normalized_mutual_info_score(*v[:, pair].astype(str).T) for v in (real, synthetic)))
        for pair in map(list, combinations(range(6), 2))
    ]
    assert fidelity.mutual_information_difference(real, synthetic) == pytest.approx(np.linalg.norm(gaps * 2))


def test_alpha_and_beta_tell_fresh_rows_from_a_collapsed_generator():
    real, fresh, collapsed = tables(
        train=patients(800), holdout=patients(800, 1), synthetic=patients(8).iloc[[0, 1] * 400]
    )
    assert fidelity.alpha_precision_beta_recall(real, real) == pytest.approx((1, 1), abs=0.005)
    assert fidelity.alpha_precision_beta_recall(real, fresh) == pytest.approx((1, 0.5), abs=0.06)
    assert fidelity.alpha_precision_beta_recall(real, collapsed)[1] < 0.05


def test_utility_falls_when_columns_are_independent():
    frames = {"train": patients(500), "holdout": patients(500, 1), "fresh": patients(500, 2)}
    train, holdout, fresh, broken = tables(**frames, synthetic=scrambled(frames["train"]))
    good, bad = (measure_quality(train, holdout, synthetic, target=1, seed=0) for synthetic in (fresh, broken))
    assert bad.shape == 1 and bad.correlation_difference > 2 * good.correlation_difference
    assert bad.efficacy["weight"] < -0.25 < -0.12 < good.efficacy["weight"]
    assert len(good.downstream_auc) >= 5
    assert bad.downstream_auc["random_forest"] < 0.6 < 0.75 < good.downstream_auc["random_forest"]


def test_heuristics_match_whole_matrices():
    rng = np.random.default_rng(0)
    train, holdout, synthetic = rng.normal(size=(3, 150, 2))
    to_train, to_holdout = np.sort(cdist(synthetic, train)), np.sort(cdist(synthetic, holdout))
    assert heuristics.closer_share(synthetic, train, holdout) == np.mean(to_train[:, 0] < to_holdout[:, 0])
    assert heuristics.closer_share(synthetic, train, train) == 0.5
    assert heuristics.distance_ratio(synthetic, train) == pytest.approx(np.mean(to_train[:, 0] / to_train[:, 1]))
    nearer = cdist(train, synthetic).min(axis=1) < np.sort(cdist(train, train))[:, 1]
    assert heuristics.identifiability(train, synthetic) == nearer.mean()
    hits = (np.abs(train[:, None] - synthetic) <= np.ptp(train, axis=0) / 30).all(axis=2).any(axis=1)
    assert heuristics.hitting_rate(*tables(train=pd.DataFrame(train), synthetic=pd.DataFrame(synthetic))) == hits.mean()


def test_heuristics_flag_a_copy_and_not_fresh_rows():
    train, holdout, fresh = tables(train=patients(1500), holdout=patients(1000, 1), synthetic=patients(1500, 2))
    assert not any(figure.looks_safe for figure in heuristics.privacy_heuristics(train, holdout, train).values())
    assert all(figure.looks_safe for figure in heuristics.privacy_heuristics(train, holdout, fresh).values())
