import numpy as np
import pandas as pd
import pytest

from raytab.metrics.checks.units import recoded_columns, respelt_text
from tests.samples import table_of
from tests.workflows.audit.audits import FRESH, audit


@pytest.mark.parametrize(
    ("name", "recode"),
    [
        ("weight", lambda weight: weight * 1000),
        ("weight", lambda weight: (weight - weight.mean()) / 100 + weight.mean()),
        ("age", lambda age: 2024 - age),
        ("ward", lambda ward: ward.map({"None": "W0", "north": "W1", "south": "W2", "NA": "W3"})),
    ],
)
def test_a_column_in_other_units_or_codes_stops_a_pass_and_is_named(name, recode):
    result = audit(synthetic=FRESH.assign(**{name: recode(FRESH[name])}))
    [doubt] = [doubt for doubt in result.doubts if doubt.code == "recoded_column"]
    assert result.verdict == "inconclusive" and f"--form '{name}=FORM'" in doubt.message


@pytest.mark.parametrize(
    ("real", "released", "doubted"),
    [
        ("{}w3", "3/{}", True),
        ("{}w3", "{}x7", False),  # the same shape
        ("{}w3", "{}", False),  # a fresh count of rows
        ("{}w3", "", False),
        ("Ann", "person {}", False),  # text without digits is no quantity
    ],
)
def test_text_with_digits_must_keep_its_shape(real, released, doubted):
    train, holdout, theirs = (
        pd.Series(map(form.format, np.arange(50)), dtype="str") for form in (real, real, released)
    )
    assert bool(respelt_text("x", train, holdout, theirs)) is doubted


def doubts_about(*columns):
    table = table_of(pd.DataFrame({"x": np.concatenate(columns)}))
    return recoded_columns(*map(table.take, np.split(np.arange(len(table)), 3)))


def test_a_quartile_that_jumps_in_a_column_of_zeros_is_no_change_of_units():
    def accounts(zeros):
        return np.r_[np.zeros(zeros), 10, 20, np.linspace(1e6, 9e6, 398 - zeros)]

    assert not doubts_about(accounts(299), accounts(299), accounts(280))


@pytest.mark.parametrize(("repeats", "doubted"), [(1, False), (10, True)])
def test_new_labels_must_be_beyond_chance(repeats, doubted):
    def labels(new):
        return np.tile(["other"] * new + ["north", "south"] * (16 - new // 2), repeats)

    assert bool(doubts_about(labels(0), labels(2), labels(10))) is doubted
