import numpy as np
import pandas as pd
import pytest

from raytab.attacks import Evidence, Release, Shadow
from raytab.attacks.ensemble.gower import gower_distances, gower_features
from raytab.attacks.ensemble.rmia import rmia_features, rmia_shadows
from raytab.attacks.neighbors.features import Space
from raytab.attacks.neighbors.pairs import matched_pairs
from raytab.attacks.registry import make_attack
from raytab.attacks.suite import Challenge, plan_attacks, run_attacks
from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.generators import parse_recipe
from raytab.generators.specs import ModelSpec, SampleSpec
from raytab.metrics.leakage.roc import Roc
from raytab.tables import Table
from tests.samples import patients, table_of

POPULATION = table_of(patients(4000))
PARTS = [POPULATION.take(slice(start, None, 10)) for start in range(10)]
LABELS = np.arange(800) < 400


def blurred(table):
    noise = np.random.default_rng(len(table)).normal(size=table.values.shape) * ~table.schema.categorical
    return Table(table.schema, table.values + 0.3 * noise)


def naive_gower(candidates, synthetic):
    both = np.vstack([candidates.values, synthetic.values])
    gaps = np.abs(candidates.values[:, None] - synthetic.values)
    return np.sort(np.where(candidates.schema.categorical, gaps > 0, gaps / np.ptp(both, axis=0)).mean(axis=2))


@pytest.mark.parametrize("copies", [1, 4], ids=["tree", "chunks"])
def test_gower_features_match_a_whole_matrix(copies):
    frames = [patients(700, seed).drop(columns="dose").add_suffix(f"_{seed}") for seed in range(copies)]
    table = table_of(pd.concat(frames, axis=1))
    candidates, synthetic = table.take(slice(101)), table.take(np.r_[101:700, [0] * 70])
    matrix = naive_gower(candidates, synthetic)
    means = [matrix[:, :k].mean(axis=1) for k in (5, 10, 20, 30, 40, 50)]
    count = (matrix < np.median(matrix[:, 0]) - 1e-9).sum(axis=1)
    expected = np.column_stack([matrix[:, 0], np.nan_to_num(matrix[:, 0] / (matrix[:, 1] + 1e-30)), *means, count])
    assert count[0] >= 70
    np.testing.assert_allclose(gower_features(candidates, synthetic), expected, atol=1e-5)


def test_rmia_features_split_shadows_by_membership():
    candidates = POPULATION.take(slice(30))
    first = np.arange(30) < 10
    releases = [Table.concat([candidates.take(mask), PARTS[9].take(slice(5, None))]) for mask in (first, ~first)]
    features = rmia_features(candidates, releases[0], list(zip(releases, (first, ~first), strict=True)))
    own, overall, inside, outside, _, against_out = features[:, ::2].T
    np.testing.assert_allclose(own, gower_distances(candidates, releases[0], 1)[:, 0])
    np.testing.assert_allclose(overall, outside / 2)
    assert not inside.any() and outside.all()
    np.testing.assert_allclose(against_out, ~first)


@pytest.mark.parametrize("generator", ["tabddpm", "independent"])
def test_the_papers_mix_of_rmia_shadows(generator):
    shadows = rmia_shadows(parse_recipe(generator), PARTS[0], PARTS[1], (8, 4, 4), 300, 100, seed=0)
    trained = np.array([np.isin(PARTS[0].row_keys, shadow.training.row_keys) for shadow in shadows])
    assert [set(trained[group].sum(axis=0)) for group in (slice(8), slice(8, 12), slice(12, 16))] == [{4}, {2}, {2}]
    models = [shadow.synthetic.model for shadow in shadows]
    if generator == "tabddpm":
        assert [model.parent and model.parent.name for model in models[7:13]] == [
            None,
            *["RMIA base 1"] * 4,
            "RMIA base 2",
        ]
    else:
        assert len(models[8].rows) == 300 + trained[8].sum()


def test_a_matched_pair_is_one_row_inside_and_outside_with_one_background():
    space, members = Space.fit(POPULATION), [POPULATION.take(slice(start, start + 100)) for start in (0, 80, 200, 300)]
    both = matched_pairs(space, [(rows, rows) for rows in members])
    pairs = len(both.points) // 2
    assert pairs == 380  # the first two releases share 20 rows
    assert (both.points[:pairs] == both.points[pairs:]).all() and (
        both.background[:pairs] == both.background[pairs:]
    ).all()
    assert not both.gaps(1)[:pairs].any() and both.gaps(1)[pairs:].any(axis=(1, 2)).all()
    last = [space.profile(both.points[-1:], space.embed(rows)) for rows in members[1:3]]
    np.testing.assert_allclose(both.background[-1:], np.mean(last, axis=0), atol=1e-5)


def shadows(trained_here):
    made = []
    for index in (3, 5, 7):
        training, candidates = PARTS[index], Table.concat(PARTS[index : index + 2])
        model = ModelSpec(f"shadow {index}", parse_recipe("copy"), training, 0) if trained_here else None
        synthetic = SampleSpec(model, 400, 0) if model else blurred(training)
        made.append(Shadow(f"shadow {index}", candidates, synthetic, model, training, LABELS))
    return made


@pytest.mark.parametrize(
    ("name", "settings", "trained_here"),
    [
        ("neighbors_known_members", {}, False),
        ("neighbors", {}, False),
        ("neighbors", {"network_from": 100}, False),
        ("ensemble", {"trials": 2}, False),
        ("ensemble", {"trials": 2, "features": ["rmia"], "mix": [2, 2]}, True),
        ("ensemble", {"trials": 2, "features": ["gower"]}, True),
    ],
)
def test_a_blurred_copy_leaks_and_fresh_rows_do_not(tmp_path, name, settings, trained_here):
    def auc(synthetic):
        given = {"reference": Table.concat(PARTS[3:]), "shadows": shadows(trained_here), "known_members": None}
        evidence = Evidence(Release("target", Table.concat(PARTS[:2]), synthetic, None), 0, given)
        attacks, lab = {name: make_attack(name, settings)}, LocalLab(Store.at(tmp_path))
        challenges = [Challenge(evidence, LABELS, np.arange(800))]
        lab.build(plan_attacks(attacks, challenges))
        scores, failed = run_attacks(attacks, challenges, lab, lambda done: None)
        assert not failed
        return Roc.of(scores[name].variants[0], LABELS).auc

    assert auc(PARTS[0] if trained_here else blurred(PARTS[0])) > 0.9
    assert auc(blurred(PARTS[2])) == pytest.approx(0.5, abs=0.06)
