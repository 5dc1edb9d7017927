"""Attacks, risks and generators that are given as classes and instances."""

import pickle
import sys
import threading

import numpy as np
import pytest

import raytab
from raytab import InputError
from raytab.generators import parse_recipe
from raytab.generators.specs import ModelSpec
from raytab.support import given
from raytab.workflows.naming import with_names
from raytab.workflows.study.design import Study
from raytab.workflows.study.grid import prepare_study
from tests.samples import patients, table_of
from tests.workflows.audit.audits import TRAIN, audit
from tests.workflows.study.test_study import Blurring

TABLE = table_of(patients(20))
GENERATOR = """
class Mine:
    def fit(self, frame, seed): self.frame = frame
    def sample(self, rows, seed): return self.frame[:{}]
"""
ATTACK = """
class Mine(raytab.Attack):
    def score(self, evidence):
        frame = evidence.candidates.to_frame()
        return {}
"""


def from_a_cell(source):
    """Define the class `Mine` as a notebook does: in `__main__`, and in no file."""
    namespace = {"__name__": "__main__", "raytab": raytab}
    exec(compile(source, "<cell 7>", "exec"), namespace)
    return namespace["Mine"]


class SameValue(raytab.Attack):
    column: int = 1

    def score(self, evidence):
        return np.isin(evidence.candidates.values[:, self.column], evidence.synthetic.values[:, self.column])


class Released(raytab.Risk):
    def attempts(self, evidence):
        return [raytab.Attempt("look-up", ("weight",), SameValue().score(evidence))]


def attacked(*attacks, **options):
    settings = {"risks": [], "quality": False, "remedies": False}
    return raytab.audit(TRAIN, patients(400, 1), TRAIN, attacks=attacks, settings=settings, **options)


def test_classes_and_instances_are_named_by_their_settings_and_run_side_by_side(tmp_path):
    settings = {"attacks": [SameValue, SameValue(column=5), "dcr"], "risks": [Released]}
    result = audit(synthetic=TRAIN, settings=settings, out=tmp_path)
    assert result.attacks["SameValue"].auc > 0.9 and result.attacks["SameValue(column=5)"].auc == 0.5
    assert result.risks["Released"].risk > 0.9
    assert raytab.Result.load(tmp_path).job["attacks"]["SameValue(column=5)"] == {"column": 5}


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("frame['wieght']", "KeyError ('wieght') at <cell 7>, line 5, in Mine.score"),
        ("frame.wieght", "AttributeError ('wieght') at <cell 7>, line 5, in Mine.score"),
        ("frame[frame['ward'].dropna().iloc[0]]", "KeyError at <cell 7>, line 5, in Mine.score"),
    ],
)
def test_an_error_names_the_users_line_and_no_cell_value(line, says):
    assert attacked("dcr", from_a_cell(ATTACK.format(line))).failed == {"Mine": says}


def test_what_cannot_work_is_refused_at_once():
    with pytest.raises(InputError, match="both called Mine"):
        attacked(*(from_a_cell(ATTACK.format(line)) for line in ("0", "1")))
    holding = Blurring(0.1)
    holding.lock = threading.Lock()
    with pytest.raises(InputError, match="Blurring cannot be sent to a worker"):
        attacked("dcr", generator=holding)
    with pytest.raises(InputError, match="cannot hold a class or an instance"):
        raytab.submit({"attacks": [SameValue]}, address="http://127.0.0.1:9", out="s3://bucket/out")


def key_of(generator):
    [named] = with_names({"generator": generator})
    return ModelSpec("", parse_recipe(named["generator"]), TABLE, 0).key


def test_a_changed_class_or_instance_gets_new_models_and_an_importable_class_keeps_its_own():
    edited = [from_a_cell(GENERATOR.format(rows)) for rows in ("rows", "rows - 1")]
    assert len({key_of(each) for each in (*edited, Blurring(0.1), Blurring(0.2), Blurring(0.1))}) == 4
    assert key_of(Blurring) == key_of("tests.workflows.study.test_study:Blurring")


def test_a_changed_attack_makes_a_studys_cells_new():
    def key(line):
        job = {"generator": "copy", "targets": {"count": 1, "rows": 20}, "shadows": 0, "study": {}}
        [named] = with_names(job | {"attacks": [from_a_cell(ATTACK.format(line))]})
        prepared = prepare_study(Study.parse(named), TRAIN)
        return prepared.key(prepared.cells[0])

    assert key("frame['age']") != key("frame['weight']")


def test_a_worker_takes_the_newest_version_of_a_class_that_is_named_in_the_script(monkeypatch):
    calls = []
    for rows in ("1", "2"):
        monkeypatch.setattr(sys.modules["__main__"], "Mine", from_a_cell(GENERATOR.format(rows)), raising=False)
        with given.using_given(with_names({"generator": "__main__:Mine"})):
            calls.append(given.with_given(lambda: given.given_object("__main__:Mine")()))
    monkeypatch.setattr(given, "_objects", {})
    monkeypatch.setattr(given, "_pickles", {})
    models = [call() for call in calls]
    for model in models:
        model.fit(TRAIN, 0)
    assert [len(model.sample(9, 0)) for model in models] == [1, 2]


def test_an_earlier_jobs_object_is_not_sent_with_a_later_jobs_work():
    earlier = Blurring(0.1)
    earlier.rows = "what another cluster must not get"
    sent = []
    for generator in (earlier, Blurring(0.2)):
        with given.using_given(with_names({"generator": generator})):
            sent.append(earlier.rows.encode() in pickle.dumps(given.with_given(print)))
    assert sent == [True, False] and given.with_given(print) is print
