"""What openml.org can answer, given to scikit-learn's own client in place of a connection."""

import io
from http.client import IncompleteRead
from urllib.error import HTTPError, URLError
from urllib.response import addinfourl

import pytest

from raytab import InputError, RunError
from raytab.workflows.run.population import read_population
from raytab.workflows.settings import Data


@pytest.mark.filterwarnings("ignore:A network error", "ignore:Invalid cache")
@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (HTTPError("", 412, "Unknown dataset", {}, io.BytesIO()), InputError),
        (URLError("no route"), RunError),
        (IncompleteRead(b""), RunError),
        (b"<html>Down for maintenance</html>", RunError),
    ],
    ids=["unknown", "unreachable", "cut off", "not JSON"],
)
def test_a_dataset_that_cannot_be_had_is_a_clear_error(answer, expected, monkeypatch, tmp_path):
    def urlopen(request):
        if isinstance(answer, Exception):
            raise answer
        return addinfourl(io.BytesIO(answer), {}, request.full_url)

    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr("sklearn.datasets._openml.urlopen", urlopen)
    monkeypatch.setattr("sklearn.datasets._openml.time.sleep", lambda seconds: None)
    with pytest.raises(expected, match=r"dataset 123 .*openml\.org.*a local file"):
        read_population(Data(openml=123))
