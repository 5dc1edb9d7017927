import numpy as np
import pandas as pd
import pytest
from scipy.stats import gaussian_kde, spearmanr

from raytab import RunError
from raytab.attacks import Evidence, Release
from raytab.attacks.model_free.geometry import Kde, View
from raytab.attacks.registry import make_attack, select_attacks
from raytab.metrics.leakage.roc import Roc
from raytab.tables import Table, read_tables
from tests.samples import patients, table_of

MODEL_FREE = list(select_attacks(["default"], {}, {"synthetic", "reference"}).planned)


def evidence_for(candidates, synthetic, reference):
    return Evidence(Release("release", candidates, synthetic, None), seed=0, given={"reference": reference})


def test_there_are_at_least_thirteen():
    assert len(MODEL_FREE) >= 13


@pytest.mark.parametrize("name", MODEL_FREE)
def test_a_copy_leaks_and_fresh_rows_do_not(name):
    population = table_of(patients(4000))
    train, holdout, reference, fresh = (population.take(slice(start, None, 4)) for start in range(4))
    attack, labels = make_attack(name, {"max_steps": 500} if name == "logan" else {}), np.arange(2000) < 1000

    def roc(synthetic):
        evidence = evidence_for(Table.concat([train, holdout]), synthetic, reference)
        return Roc.of(attack.score(evidence.only(attack.needs)), labels)

    copied = roc(train)
    assert copied.auc_interval(0.01)[0] > 0.5
    if name in ("classifier", "linkage"):  # random scores pass that bound once in a hundred
        assert copied.auc > 0.7
    assert roc(fresh).auc == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    ("name", "least"),
    [
        *((name, 0.99) for name in ("dcr", "dcr_diff", "domias", "dpi_k20", "mc", "local_neighborhood", "density")),
        ("gen_lra_k200", 0.95),
    ],
)
def test_ranks_match_synth_mia(data, name, least):
    folder = data / "oracles/nobox"
    roles = ("candidates", "synthetic", "reference")
    tables = read_tables({role: folder / f"{role}.csv" for role in roles}).tables
    evidence = evidence_for(*tables.values())
    for role in roles[1:]:  # the oracle used the columns as they stand
        evidence.once_for_target(role, lambda role=role: View(tables["candidates"].values, tables[role].values))
    oracle = pd.read_csv(folder / "scores.csv")[name]
    assert spearmanr(make_attack(name, {}).score(evidence), oracle).statistic >= least


def test_the_kde_matches_scipy_and_survives_singular_columns():
    rng = np.random.default_rng(0)
    rows, points = rng.normal(size=(2, 300, 3)) @ (3 * np.array([[1, 0.5, 0], [0, 1, 0.3], [0, 0, 2]]))
    np.testing.assert_allclose(
        Kde(rows).log_density(points), gaussian_kde(rows.T, "silverman").logpdf(points.T), atol=5e-3
    )
    rows, points = (np.column_stack([x, x[:, 0], np.ones(300)]) for x in (rows, points))
    assert np.isfinite(Kde(rows).log_density(points)).all()


def test_an_attack_gets_only_what_it_declares():
    table = table_of(patients(20))
    evidence = evidence_for(table, table, table).adding(known_members=np.ones(20))
    assert evidence.only(["synthetic"]).available == {"synthetic"}
    for withheld in ("reference", "known_members", "shadows"):
        with pytest.raises(RunError, match=withheld):
            getattr(evidence.only(["synthetic"]), withheld)
    with pytest.raises(RunError, match="synthetic"):
        _ = evidence.only(["reference"]).synthetic
