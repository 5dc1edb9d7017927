"""A copy stays a copy, however its columns are spelt or coarsened."""

import numpy as np
import pandas as pd
import pytest

from raytab import InputError
from raytab.tables import TableOptions, read_tables
from tests.tables.respellings import FORMS, SPELLINGS, people

TRAIN = people(400)


def cases(changes):
    return [
        pytest.param(name, change, id=f"{name} {i}") for name, each in changes.items() for i, change in enumerate(each)
    ]


def read(train, synthetic, **options):
    return read_tables({"train": train, "synthetic": synthetic}, TableOptions.parse(options))


def is_copy(found):
    return np.array_equal(found.tables["train"].row_keys, found.tables["synthetic"].row_keys)


@pytest.mark.parametrize("respelt_role", ["train", "synthetic"])
@pytest.mark.parametrize(("name", "respell"), cases(SPELLINGS))
def test_a_respelt_column_reads_the_same(name, respell, respelt_role):
    plain = TRAIN[[name, "age"]]
    tables = {"train": plain, "synthetic": plain} | {respelt_role: plain.assign(**{name: respell(plain[name])})}
    found = read(*tables.values())
    assert found.tables["train"].schema.names == [name, "age"] and not found.forms
    assert is_copy(found)


@pytest.mark.parametrize(("name", "coarsen"), cases(FORMS))
def test_the_real_table_is_put_in_the_form_of_a_coarser_release(name, coarsen):
    found = read(TRAIN[[name]], coarsen(TRAIN[name]).to_frame(name))
    assert is_copy(found) and list(found.forms) == [name]
    assert len(np.unique(found.tables["train"].values)) == coarsen(TRAIN[name]).nunique()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rows", [12, 400])
def test_no_form_is_seen_in_a_release_that_has_none(rows, seed):
    found = read(people(400, seed), people(rows, seed + 9))
    assert (found.forms, found.absent, found.suppressed) == ({}, [], {})


@pytest.mark.parametrize(
    ("name", "released", "form"),
    [
        ("zip", TRAIN["zip"].str[:3].astype(int), "prefix:3"),
        ("code", TRAIN["code"].where(TRAIN["code"] < "2", "Sonstige"), "pooled:Sonstige"),
        ("ward", TRAIN["ward"].replace(["medical", "surgical"], "acute"), {"acute": ["medical", "surgical"]}),
        ("born", TRAIN["born"].dt.to_period("M").dt.start_time, "year"),
    ],
)
def test_a_form_can_be_declared(name, released, form):
    found = read(TRAIN[[name]], released.to_frame(), forms={name: form})
    assert is_copy(found) and len(np.unique(found.tables["train"].values)) < TRAIN[name].nunique()


def test_a_declared_form_can_stop_recognition_and_must_exist():
    months = TRAIN[["born"]].assign(born=TRAIN["born"].dt.strftime("%Y-%m-01"))
    assert not read(TRAIN[["born"]], months, forms={"born": "exact"}).forms
    with pytest.raises(InputError, match="--form takes exact, bands"):
        read(TRAIN[["born"]], months, forms={"born": "monthly"})


def test_real_bands_go_into_wider_ones():
    decades = pd.DataFrame({"age": [f"[{low}-{low + 10})" for low in TRAIN["age"] // 10 * 10]})
    wider = pd.cut(TRAIN["age"], [0, 29, 59, 100], labels=["<30", "30-59", "60+"]).to_frame()
    assert is_copy(read(decades, wider))


@pytest.mark.parametrize(
    ("date_format", "written"),
    [
        ("%d%m%y", TRAIN["born"].dt.strftime("%d%m%y").astype(int)),
        ("%Y week %W day %w", TRAIN["born"].dt.strftime("%Y week %W day %w")),
        ("sas", (TRAIN["born"] - pd.Timestamp("1960-01-01")).dt.days),
        ("excel", (TRAIN["born"] - pd.Timestamp("1899-12-30")).dt.days),
    ],
)
def test_a_date_format_can_be_declared_and_need_not_suit_every_table(date_format, written):
    tables = written.to_frame("born"), TRAIN[["born"]]
    assert is_copy(read(*tables, date_formats={"born": date_format}))
    own = TableOptions.parse({"synthetic": {"date_formats": {"born": date_format}}})
    assert is_copy(read_tables({"train": tables[1], "synthetic": tables[0]}, own))


@pytest.mark.parametrize(
    ("name", "mark"), [("age", "_RARE_"), ("born", "*"), ("ward", "[suppressed]"), ("died", "***")]
)
def test_a_suppression_mark_is_a_missing_value(name, mark):
    found = read(TRAIN, TRAIN.assign(**{name: TRAIN[name].astype(str).mask(TRAIN.index < 4, mark)}))
    assert found.suppressed == {name: 4} and found.tables["synthetic"].to_frame()[name].isna().sum() == 4


def test_columns_that_a_release_drops_or_empties_are_left_out():
    found = read(TRAIN, TRAIN.drop(columns="age").assign(ward="*", crp=None))
    assert found.absent == ["age", "crp", "ward"] and is_copy(found)
    with pytest.raises(InputError, match="has none of the columns"):
        read(TRAIN, pd.DataFrame({"x": range(9)}))


def test_releases_in_different_forms_are_refused():
    sources = {"train": TRAIN, "synthetic": TRAIN, "synthetic 2": TRAIN.assign(born=TRAIN["born"].dt.year)}
    with pytest.raises(InputError, match="column 'born': the releases give this column in different forms"):
        read_tables(sources)


def test_every_column_with_a_problem_is_reported_at_once():
    with pytest.raises(InputError, match=r"(?s)column 'age', row 1 .*column 'born', row 1 .*--date-format"):
        read(TRAIN, TRAIN.assign(age="1 year " + TRAIN["zip"], born=TRAIN["crp"]))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([f"{n % 60}{'ABC'[n % 3]}" for n in range(400)], "category"),
        ([f"{n % 40 + 4}th" if n % 5 else "3rd" for n in range(400)], "category"),
        ([str(n % 90) if n % 50 else "12A" for n in range(400)], "category"),
        ([f"1.2.3.{n}.{n * 7}" for n in range(400)], "id"),
        ([f"{n * 7919:010}" for n in range(400)], "id"),
        ([str(10**17 + n * 7919) for n in range(400)], "id"),
        (["<8" if n % 7 == 0 else str(8 + n / 10) for n in range(400)], "number"),
        ([">2" if n % 3 == 0 else str(n % 3) for n in range(400)], "category"),
        (pd.to_timedelta(np.arange(400) % 9, unit="D"), "number"),
    ],
)
def test_kinds_of_values_that_look_like_something_else(values, kind):
    table = read_tables({"train": pd.DataFrame({"x": values, "age": TRAIN["age"]})}).tables["train"]
    assert table.schema.columns[0].kind == kind


def test_names_that_r_has_changed_still_match():
    train = TRAIN[["weight change", "age"]].set_axis(["weight (kg)", "2nd age"], axis=1)
    found = read(train, train.set_axis(["weight..kg.", "X2nd.age"], axis=1))
    assert is_copy(found) and not found.absent


@pytest.mark.parametrize(
    ("labels", "middles"),
    [
        (["$0-$9,999", "$10,000-$29,999"], [4999.5, 19999.5]),
        (["0k-10k", "10k-30k"], [5000, 20000]),
        (["1 day", "2-30000 days"], [1, 15001]),
    ],
)
def test_bands_with_a_currency_or_a_unit(labels, middles):
    train = pd.DataFrame({"x": [1, 12_000, 1, 25_000] * 5})
    found = read(train, pd.DataFrame({"x": labels * 10}))
    assert is_copy(found) and found.tables["train"].values[:2, 0].tolist() == middles


@pytest.mark.parametrize("released", [TRAIN["age"] // 10, TRAIN["age"] % 3 * 4 + 40, TRAIN["age"] // 2 * 2])
def test_codes_a_collapsed_column_and_fine_rounding_are_not_steps(released):
    assert not read(TRAIN[["age"]], released.to_frame()).forms


def test_financial_years_are_not_taken_for_months():
    with pytest.raises(InputError, match="financial years"):
        read(TRAIN[["born"]], pd.DataFrame({"born": ["2009-10", "2010-11"] * 9}))


def test_the_special_missing_values_of_stata_and_sas():
    train = pd.DataFrame({"x": [".a", ".b", ".Z", *map(str, range(9))]})
    assert np.array_equal(read(train, train).tables["train"].values[:, 0], [np.nan] * 3 + [*range(9)], equal_nan=True)


def test_a_real_number_with_a_decimal_comma_is_no_band():
    train = pd.DataFrame({"x": ["1,9", "2,5", "3,8", "7,25"] * 5})
    assert is_copy(read(train, pd.DataFrame({"x": ["0-4", "0-4", "0-4", "5-9"] * 5})))
