"""The safeguards of a linked audit that need no attack."""

import copy
import hashlib

import numpy as np
import pandas as pd
import pytest

import raytab
from raytab.attacks.model_free.identifiers import IdentifierReuse
from raytab.metrics.checks.row_order import steady_columns
from raytab.metrics.leakage.roc import Roc
from raytab.tables import read_tables
from raytab.workflows.linked.audit import prepare_linked_audit
from tests.databases import CLINIC, clinic, described, relationship
from tests.workflows.linked.audits import (
    FRESH,
    HOLDOUT,
    PEOPLE,
    REFERENCE,
    TRAIN,
    codes,
    near,
    prepared,
    shuffled,
    with_visits,
)


def changed(frames, table, **columns):
    return frames | {table: frames[table].assign(**columns)}


def keyed(frames, prefix, spell=lambda key: key):
    """Return the database with long keys for its visits."""
    rename = lambda keys: keys.map(lambda key: spell(f"{prefix}-{key * 7919:08d}-x"))  # noqa: E731
    return frames | {name: frames[name].assign(visit_id=rename(frames[name]["visit_id"])) for name in ("visit", "drug")}


KEYED = {"train": keyed(TRAIN, "a"), "holdout": keyed(HOLDOUT, "b"), "reference": keyed(REFERENCE, "c")}
ORPHANED = keyed(FRESH, "d")
ORPHANED["drug"].loc[0, "visit_id"] = KEYED["train"]["drug"]["visit_id"][0]
IN_ORDER = with_visits(TRAIN["visit"])
IN_ORDER = changed(IN_ORDER, "visit", cost=TRAIN["visit"]["cost"] * 1.01)
# The same people in the same order, each with every row twice, so that no row lines up.
TWICE = near(TRAIN["visit"]).loc[TRAIN["visit"].index.repeat(2)].reset_index(drop=True)
UNOWNED = changed(TRAIN, "visit", patient_id=TRAIN["visit"]["patient_id"].where(TRAIN["visit"].index % 3 > 0))


@pytest.mark.parametrize(
    ("given", "code", "words"),
    [
        (KEYED | {"synthetic": keyed(FRESH, "a")}, "reused_identifiers", "In the table 'visit'"),
        (KEYED | {"synthetic": ORPHANED}, "reused_identifiers", "In the table 'drug'"),
        ({"synthetic": IN_ORDER}, "row_order", "In the table 'visit'"),
        ({"synthetic": FRESH | {"visit": TWICE.assign(visit_id=TWICE.index + 1)}}, "row_order", "(mean)"),
        ({"synthetic": changed(FRESH, "drug", dose=FRESH["drug"]["dose"] * 1000)}, "recoded_column", "'dose'"),
        ({"synthetic": changed(FRESH, "ward", head="x")}, "unaudited_column", "In the table 'ward'"),
        ({"synthetic": FRESH | {"ward": FRESH["ward"][:0]}}, "unaudited_column", "name real rows of 'ward'"),
        ({"synthetic": FRESH | {"notes": TRAIN["visit"]}}, "unaudited_table", "'notes'"),
        ({"synthetic": FRESH | {"driver_license": TRAIN["visit"]}}, "unaudited_table", "'driver_license'"),
        ({"synthetic": with_visits(REFERENCE["visit"])}, "reference_copies", "In the table 'visit'"),
        ({"holdout": changed(HOLDOUT, "drug", dose=HOLDOUT["drug"]["dose"] * 2)}, "shift", "'drug.dose'"),
        ({"train": UNOWNED}, "unowned_rows", "rows of 'visit' belong to no person"),
        ({"reference": REFERENCE | {"drug": REFERENCE["drug"][:0]}}, "unaudited_table", "rows of 'drug'"),
    ],
)
def test_each_safeguard_raises_its_doubt(given, code, words):
    assert any(doubt.code == code and words in doubt.message for doubt in prepared(**given).doubts)


@pytest.mark.slow
def test_fresh_people_raise_none_whatever_their_keys():
    assert not prepared().doubts
    assert not prepared(**KEYED, synthetic=keyed(FRESH, "d")).doubts


def test_hashed_keys_of_a_child_table_give_their_people_away():
    hashed = keyed(FRESH, "a", lambda key: hashlib.sha256(key.encode()).hexdigest())
    [challenge] = prepared(**KEYED, synthetic=hashed).challenges
    assert Roc.of(IdentifierReuse().score(challenge.evidence), challenge.is_member).auc > 0.8


@pytest.mark.parametrize("column", [{"pay": [1.5, 2.5, 3.5]}, {"badge_id": ["ann", "bob", "cy"]}])
def test_a_table_that_is_linked_to_no_person_stops_a_pass(column):
    metadata = copy.deepcopy(CLINIC)
    metadata["tables"]["nurse"] = described(None)
    metadata["relationships"].append(relationship("ward", "nurse", "ward_id"))
    nurses = {"nurse": pd.DataFrame({"ward_id": [1, 2, 2]} | column)}
    case = prepared(*(frames | nurses for frames in (FRESH, TRAIN, HOLDOUT, REFERENCE)), metadata)
    assert codes(case) == {"unaudited_table"}
    assert any("'nurse' is linked to no person" in caveat for caveat in case.caveats)


def test_real_households_cannot_go_out_as_a_lookup_table():
    metadata = copy.deepcopy(CLINIC)
    metadata["tables"]["home"] = described("home_id")
    metadata["relationships"].append(relationship("home", "patient", "home_id"))
    rng = np.random.default_rng(0)
    real, fresh = (pd.DataFrame({"home_id": np.arange(50), "rent": rng.random(50)}) for _ in range(2))
    release, *others = (
        changed(frames, "patient", home_id=rng.integers(0, 50, PEOPLE)) | {"home": real}
        for frames in (FRESH, TRAIN, HOLDOUT, REFERENCE)
    )
    assert codes(prepared(release, *others, metadata)) == {"copies"}
    assert not prepared(release | {"home": fresh}, *others, metadata).doubts


def test_real_databases_about_the_same_people_are_refused():
    with pytest.raises(raytab.InputError, match="only 0 people of its own"):
        prepared(holdout=HOLDOUT | {"patient": shuffled(TRAIN["patient"])})
    renumbered = shuffled(TRAIN["patient"]).assign(patient_id=np.arange(PEOPLE) + 1)
    with pytest.raises(raytab.InputError, match="share rows of 'patient'"):
        prepared(holdout=HOLDOUT | {"patient": renumbered})


def test_the_same_people_are_refused_although_their_root_rows_say_nothing():
    train, reference = (frames | {"patient": frames["patient"][["patient_id"]]} for frames in (TRAIN, REFERENCE))
    with pytest.raises(raytab.InputError, match="share rows of 'visit'"):
        prepared(train, train, train, reference)


def test_a_few_shared_people_are_a_doubt():
    train = pd.concat([TRAIN["patient"], clinic(200, 6)["patient"]]).assign(patient_id=np.arange(300) + 1)
    mixed = pd.concat([TRAIN["patient"][:20], clinic(280, 5)["patient"]]).assign(patient_id=np.arange(300, 0, -1))
    assert "shared_rows" in codes(prepared(train=TRAIN | {"patient": train}, holdout=HOLDOUT | {"patient": mixed}))


@pytest.mark.slow
def test_with_no_reference_half_of_the_holdout_serves_and_max_rows_counts_people():
    job = prepared(max_rows=30).job
    case = prepare_linked_audit(job, {"train": TRAIN, "holdout": HOLDOUT, "synthetic": FRESH})
    candidates = case.candidates
    assert (len(candidates), len(case.reference)) == (60, 70)
    incomes = [
        (TRAIN if member else HOLDOUT)["patient"]["income"][row - 1]
        for member, row in zip(candidates.is_member, candidates.source_row, strict=True)
    ]
    assert case.targets[0].candidates.table.database.tables["patient"].values[:, 2].tolist() == incomes


def test_a_column_that_runs_the_same_course_for_everyone_cannot_show_the_row_order():
    rng = np.random.default_rng(0)
    lengths = np.where(rng.random(200) < 0.03, 7, 12)
    month = np.concatenate([np.arange(length) for length in lengths])
    table = read_tables({"train": pd.DataFrame({"month": month, "cost": rng.random(len(month))})}).tables["train"]
    assert steady_columns(table, np.repeat(np.arange(200), lengths), rng) == [1]
