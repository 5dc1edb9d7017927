import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import QuantileTransformer

from raytab import InputError
from raytab.tables import TableOptions, read_tables
from raytab.tables.geometry.quantiles import GaussianCodec, NormalQuantiles
from tests.samples import patients, table_of


def kinds(table):
    return {column.name: column.kind for column in table.schema.columns}


def test_kinds_and_round_trip():
    frame = patients(100).assign(
        visit_id=np.arange(100) * 977,
        counter=np.arange(100),
        type_id=np.arange(100) % 3,
        note=[f"seen by doctor {i}" for i in range(100)],
        diagnosis=[f"V{i}" if i < 4 else str(400 + i % 50) for i in range(100)],
        constant=7.5,
        at=pd.date_range("2021-01-01", periods=100, freq="97min"),
    )
    table = table_of(frame)
    assert kinds(table) == {
        **{"age": "integer", "weight": "number", "dose": "number", "ward": "category", "admitted": "date"},
        **{"smoker": "boolean", "visit_id": "id", "counter": "id", "type_id": "integer", "note": "id"},
        **{"diagnosis": "category", "constant": "number", "at": "datetime"},
    }
    names = table.schema.names
    pd.testing.assert_frame_equal(table.to_frame()[names], frame[names], check_dtype=False)
    assert {"None", "NA"} < set(table.schema.features[3].labels)
    assert "seen" not in repr(table)


def test_a_copy_is_a_copy_however_it_is_spelt():
    train = patients(60).assign(code=np.arange(60) % 4, patient_id=np.arange(60))
    respelt = train.assign(
        code=train["code"].astype(float),
        smoker=train["smoker"].astype(int),
        weight=train["weight"].astype("float32"),
        ward=train["ward"].str.upper() + " ",
        admitted=train["admitted"].dt.strftime("%d.%m.%Y"),
        patient_id=[f"fresh-{i}" for i in range(60)],
    ).rename(columns=str.upper)
    options = TableOptions(types={"code": "category"})
    tables = read_tables({"train": train, "synthetic": respelt.iloc[:, ::-1]}, options).tables
    assert np.array_equal(tables["train"].row_keys, tables["synthetic"].row_keys)


def test_labels_that_differ_only_in_case_stay_apart_when_both_are_in_use():
    assert table_of(pd.DataFrame({"gene": ["AA", "Aa", "aa"] * 4})).schema.features[0].labels == ("AA", "Aa", "aa")


def test_missing_extra_and_misspelt_columns():
    train = patients(40).assign(row_id=range(40))
    found = read_tables({"train": train, "synthetic": patients(40, 1).assign(extra=1, ward="new")})
    assert list(found.unread["synthetic"]) == ["extra"]
    assert found.tables["synthetic"].to_frame()["ward"].eq("new").all()
    with pytest.raises(InputError, match="holdout table has no column 'age'"):
        read_tables({"train": train, "holdout": train.drop(columns="age")})
    with pytest.raises(InputError, match="train table, column 'admitted', row 1 and 39 more: not a date"):
        read_tables({"train": train.assign(admitted=45000), "holdout": train})
    with pytest.raises(InputError, match="Did you mean 'weight'"):
        read_tables({"train": train}, TableOptions(ignore=("wieght",)))


def test_labels_that_are_new_to_a_saved_schema_are_sorted_in():
    base = table_of(patients(60)).schema
    table = read_tables({"train": patients(9).assign(ward=["Annex", *["south"] * 8]).iloc[:, ::-1]}, base=base)
    ward = table.tables["train"].schema.features[3]
    assert ward.labels == ("Annex", *base.features[3].labels)
    assert table.tables["train"].values[:2, 3].tolist() == [0, ward.labels.index("south")]


@pytest.mark.parametrize("rows", [40, 900])
def test_quantiles_match_scikit_learn(rows):
    values, others = np.nan_to_num(table_of(patients(2 * rows)).values).reshape(2, rows, -1)
    oracle = QuantileTransformer(n_quantiles=max(rows // 30, 10), output_distribution="normal").fit(values)
    ours = NormalQuantiles(oracle.quantiles_)
    np.testing.assert_allclose(ours.forward(others), oracle.transform(others), atol=1e-5)
    normal = np.random.default_rng(0).normal(size=values.shape)
    np.testing.assert_allclose(ours.inverse(normal), oracle.inverse_transform(normal), atol=1e-6)
    np.testing.assert_allclose(NormalQuantiles.fit(values).knots[:, 1], oracle.quantiles_[:, 1], rtol=0.02)


def test_a_repeated_value_is_the_same_after_float32():
    values = np.array([[1.0], [30.0], *[[14.6]] * 50])
    quantiles = NormalQuantiles.fit(values.astype(np.float32).astype(float))
    assert quantiles.forward(values)[-1] == pytest.approx(0, abs=1e-4)


def test_the_gaussian_codec_keeps_values_and_missingness():
    table = table_of(patients(300))
    codec = GaussianCodec.fit(table)
    np.testing.assert_allclose(codec.decode(codec.encode(table)).values, table.values, rtol=1e-4)


def test_berka_presets_agree(data):
    options = TableOptions(preset="berka")
    files = data / "midst/train/tabddpm_[12]/train_with_id.csv"
    both = pd.concat(pd.read_csv(data / f"midst/train/tabddpm_{n}/train_with_id.csv") for n in (1, 2))
    midst = read_tables({"p": files}, options)
    raw = read_tables({"p": data / "tables/trans.asc"}, options)
    assert len(midst.tables["p"]) == both["trans_id"].nunique() < len(both)
    assert kinds(midst.tables["p"]) == kinds(raw.tables["p"])
    numbers = ["trans_date", "amount", "balance", "account"]
    a, b = (x.tables["p"].to_frame()[numbers].set_index(x.identifiers["p"]["trans_id"]) for x in (midst, raw))
    shared = a.index.intersection(b.index)
    assert len(shared) > 1000
    pd.testing.assert_frame_equal(a.loc[shared], b.loc[shared])


def test_diabetes_preset(data):
    found = read_tables(
        {"p": data / "tables/diabetic_data.csv.gz"}, TableOptions(preset="diabetes", group="patient_nbr")
    )
    columns = {column.name: column for column in found.tables["p"].schema.features}
    assert (len(columns), len(np.unique(found.people["p"]))) == (48, 71_518)
    assert "None" in columns["A1Cresult"].labels and "?" in columns["race"].labels
