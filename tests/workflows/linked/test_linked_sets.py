"""Rows that are each commonplace and unique only as a set, wherever the keys put that set."""

import numpy as np
import pandas as pd
import pytest

from raytab.tables.linked import LinkedTables
from raytab.tables.linked.views import LinkedView, copy_views
from raytab.workflows.linked import copies
from raytab.workflows.linked.copies import check_linked_copies
from tests.databases import described, read, relationship
from tests.workflows.linked.audits import PEOPLE, prepared, shuffled

ICD = [f"C{number}" for number in range(12)]


def database(seed, deep=False):
    """Return people with about nine codes each. In a deep one, each of their visits has so many."""
    rng = np.random.default_rng(seed)
    keys = np.arange(PEOPLE) + 1
    frames = {
        "patient": pd.DataFrame({"id": keys, "weight": rng.normal(70, 9, PEOPLE)}),
        "code": pd.DataFrame({"owner": rng.choice(keys, 900), "icd": rng.choice(ICD, 900)}),
    }
    return frames | ({"visit": pd.DataFrame({"id": keys, "owner": rng.choice(keys[:30], PEOPLE)})} if deep else {})


def metadata(deep=False, listed=False):
    tables = {"patient": described("id"), "code": described(None)}
    links = [relationship("visit" if deep else "patient", "code", "id", "owner")]
    if deep:
        tables["visit"] = described("id")
        links.append(relationship("patient", "visit", "id", "owner"))
    if listed:
        tables["list"] = described("icd")
        links.append(relationship("list", "code", "icd"))
    return {"tables": tables, "relationships": links}


def copied(codes, offset=0):
    """Return most of the sets, each under another key."""
    keys = np.random.default_rng(0).permutation(PEOPLE) + 1 + offset
    return shuffled(codes.query("owner > 10").assign(owner=lambda rows: keys[rows["owner"] - 1]))


def views_with_copies(case):
    return [view.kind for view in check_linked_copies(case, [case.targets[0].synthetic]).excess]


@pytest.mark.parametrize(
    ("deep", "offset", "listed", "kind"),
    [
        pytest.param(False, 5000, None, "profile", id="orphans"),
        pytest.param(True, 0, None, "family", id="given to other visits"),
        pytest.param(True, 5000, None, "family", id="orphans of visits"),
        pytest.param(False, 0, {}, "choices", id="keys to a list of codes"),
        pytest.param(False, 0, {"chronic": ["yes", "no"] * 6}, "choices", id="keys to a list that says little"),
        pytest.param(False, 0, {"price": np.arange(12) ** 2 * 1.37}, "choices", id="keys to a price list"),
    ],
)
def test_copied_sets_are_found_and_fresh_ones_are_not(deep, offset, listed, kind):
    shared = {} if listed is None else {"list": pd.DataFrame({"icd": ICD} | listed)}
    train, *others, fresh = (database(seed, deep) | shared for seed in range(4))
    for codes, expected in ((train["code"], [kind]), (fresh["code"], [])):
        case = prepared(fresh | {"code": copied(codes, offset)}, train, *others, metadata(deep, bool(shared)))
        assert views_with_copies(case) == expected


def test_the_rows_below_orphans_make_one_profile_and_those_of_two_releases_stay_apart():
    train = database(0, deep=True)
    orphaned = train | {"visit": train["visit"].assign(owner=train["visit"]["owner"] + 5000)}
    real, release = read(metadata(deep=True), train=train, synthetic=orphaned).databases.values()
    view = LinkedView("profile", "code")
    twice = view.of_release(LinkedTables.concat([release, release]))
    assert sorted(twice.row_keys) == sorted(view.of_people(real).rows.row_keys.repeat(2))


def test_the_copy_check_is_corrected_for_the_number_of_views(monkeypatch):
    train, *others, fresh = map(database, range(4))
    case = prepared(fresh | {"code": copied(train["code"])}, train, *others, metadata())
    view, released = LinkedView("profile", "code"), [case.targets[0].synthetic]
    among_all = check_linked_copies(case, released).by_view[view].p_value
    monkeypatch.setattr(copies, "copy_views", lambda database: [view])
    alone = check_linked_copies(case, released).by_view[view].p_value
    assert among_all / alone == pytest.approx(len(copy_views(case.reference.database)))
