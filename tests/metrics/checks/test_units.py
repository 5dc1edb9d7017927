import numpy as np
import pandas as pd
import pytest

from raytab.metrics.checks.units import respelt_text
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
