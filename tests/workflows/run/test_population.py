import numpy as np
import pytest

from raytab import InputError
from raytab.metrics.quality.divergence import measure_divergence
from raytab.workflows.run.population import read_population, split_for_run
from raytab.workflows.settings import RunJob, read_job
from tests.samples import patients

FRAME = patients(4000).assign(account_id=np.arange(4000) // 2 * 31)


def split_with(**settings):
    job = RunJob.parse(read_job({"targets": {"count": 2, "rows": 300}}, settings))
    return split_for_run(job, read_population(job.data, FRAME))


def sides(split):
    return FRAME.iloc[np.concatenate([rows.places for pair in split.targets for rows in pair])], FRAME.iloc[
        split.attacker.places
    ]


def test_the_attacker_can_have_other_accounts_or_a_later_period():
    for disjoint in (None, "account_id"):
        ours, theirs = sides(split_with(attacker={"disjoint": disjoint}))
        assert ours["account_id"].isin(theirs["account_id"]).any() == (disjoint is None)
    ours, theirs = sides(split_with(attacker={"later": {"column": "admitted", "after": "2022-06-30"}}))
    assert str(ours["admitted"].max()) < "2022-07-01" <= str(theirs["admitted"].min())
    with pytest.raises(InputError, match="left for the attacker"):
        split_with(attacker={"later": {"column": "age", "after": 88}})


def test_degraded_rows_diverge_as_they_should():
    same, noisy, marginals = (split_with(attacker=how) for how in ({}, {"noisy": 0.5}, {"marginals": 1}))
    assert same.targets[0][0].table.digest == noisy.targets[0][0].table.digest
    assert (~np.isclose(same.attacker.table.values, noisy.attacker.table.values, equal_nan=True)).any(axis=0).sum() == 3
    np.testing.assert_array_equal(*(np.sort(split.attacker.table.values, axis=0) for split in (same, marginals)))
    usual, uniform, shuffled = (
        measure_divergence(split.targets[0][0].table, split.attacker.table, 0)
        for split in (same, split_with(attacker={"noisy": 1}), marginals)
    )
    assert max(usual.differing_columns, shuffled.differing_columns) < 0.2 < 0.4 < uniform.differing_columns
    assert shuffled.correlation_difference > 2 * usual.correlation_difference


def test_the_test_split_is_stratified_and_holds_the_non_members():
    split = split_with(**{"targets.test_share": 0.2})
    assert len(split.holdout) == 800 and split.holdout.values[:, -1].mean() == pytest.approx(
        FRAME["smoker"].mean(), abs=0.002
    )
    for members, non_members in split.targets:
        assert np.isin(non_members.table.row_keys, split.holdout.row_keys).all()
        assert not np.isin([*members.table.row_keys, *split.attacker.table.row_keys], split.holdout.row_keys).any()
