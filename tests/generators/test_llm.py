import json
import logging
import re
import sys
import threading
import traceback

import pytest

from raytab.generators import parse_recipe, save_model
from raytab.generators.llm import LLMRecipe
from raytab.generators.llm.replies import read_reply, without_cut_row
from raytab.generators.specs import ModelSpec
from raytab.support.errors import InputError, RunError
from raytab.tables import read_tables
from tests.generators.support import (
    ChatServer,
    Notebook,
    completion,
    examples_in,
    fit,
    parrot,
    parroted_rows,
    same,
    two_groups,
)
from tests.samples import patients, table_of

TABLE = table_of(patients(40))
ROW = {"age": 40, "weight": 70.5, "dose": None, "ward": "north", "admitted": "2021-02-03", "smoker": True}


def llm(server, table=TABLE, **settings):
    return fit("llm", table, **{"url": server.url, "batch_size": 10, "concurrency": 1, **settings})


def status(number, **error):
    return lambda request: (number, {"error": {"message": json.dumps(request), **error}}, {"retry-after-ms": 1})


def refusal(request):
    return completion(None, refusal="I cannot help with that.")


def cut_off(request):
    return completion(json.dumps({"rows": parroted_rows(request)})[:-30])


def wrong_columns(request):
    return completion(json.dumps({"rows": [{"name": "x"}] * 3 + parroted_rows(request)[:4]}))


def test_bad_replies_are_retried_and_counted(server):
    not_json = status(400, code="json_validate_failed")
    server.script = [status(429), status(503), refusal, cut_off, not_json, lambda _: (200, [], {}), wrong_columns]
    journal = Notebook()
    assert len(llm(server).sample(20, 0, journal)) == 20
    assert journal.warnings == [
        "The LLM gave 20 of the 20 rows asked for. Rows dropped for not suiting the columns: 3. "
        "Replies refused, cut off or not a table: 4."
    ]
    assert [len(parroted_rows(request)) for request in server.requests] == [10] * 7 + [6, 10]


def test_a_batch_that_never_fills_is_reported(server):
    server.script, journal = [refusal] * 3, Notebook()
    assert len(llm(server, retries=2).sample(20, 0, journal)) == 10
    assert "10 of the 20 rows" in journal.warnings[0]


def limited_to(characters, groq=False):
    """A model that stops at a length limit. Groq reports that as an error, with none of the text."""

    def answer(request):
        text = json.dumps({"rows": parroted_rows(request)})
        if len(text) <= characters:
            return completion(text)
        if groq:
            reason = "max completion tokens reached before generating a valid document"
            return status(400, code="json_validate_failed", failed_generation=reason)(request)
        return 200, {"choices": [{"message": {"content": text[:characters]}, "finish_reason": "length"}]}, {}

    return answer


@pytest.mark.parametrize(("groq", "asked"), [(False, [20, 6, 6, 2]), (True, [20, 5, 5, 5, 5])])
def test_after_a_reply_at_the_length_limit_fewer_rows_are_asked_for(server, groq, asked):
    server.usual, journal = limited_to(730, groq), Notebook()  # six rows and a half
    assert len(llm(server, batch_size=20, retries=1).sample(20, 0, journal)) == 20
    assert [len(parroted_rows(request)) for request in server.requests] == asked
    assert journal.warnings[0].endswith("cut off or not a table: 1.")


def test_a_limit_that_no_row_fits_is_given_up(server):
    server.usual = limited_to(50)
    with pytest.raises(RunError, match=r"larger generator\.max_tokens"):
        llm(server).sample(10, seed=0)
    assert [len(parroted_rows(request)) for request in server.requests] == [10, 2, 1]


@pytest.mark.parametrize("indent", [None, 1])
def test_wherever_a_reply_is_cut_exactly_its_finished_rows_are_kept(indent):
    rows = [{"label": 'a "}], {', "number": 1.25}, {"label": "b", "number": 100}]
    text = json.dumps({"rows": rows}, indent=indent)
    ends = [text.index("}", text.index(number)) for number in ("1.25", "100")]
    for length in range(len(text) + 1):
        assert json.loads(without_cut_row(text[:length]))["rows"] == rows[: sum(end < length for end in ends)]


def test_a_hopeless_model_is_given_up_early(server):
    server.usual = refusal
    with pytest.raises(RunError, match="no valid row"):
        llm(server, retries=1).sample(1000, seed=0)
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    "change",
    [
        {"age": 40.5},
        {"age": None},
        {"age": "old"},
        {"age": 1e300},
        {"weight": float("inf")},
        {"weight": True},
        {"dose": "some"},
        {"dose": [1]},
        {"ward": "east"},
        {"ward": "\ud800"},
        {"ward": None},
        {"admitted": "02/03/2021"},
        {"admitted": "2021-13-40"},
        {"smoker": "maybe"},
        {"extra": 1},
    ],
    ids=ascii,
)
def test_a_row_that_does_not_suit_the_schema_is_dropped(change):
    reply = read_reply(json.dumps({"rows": [ROW | change, ROW, "text"]}), TABLE.schema)
    assert reply.dropped == 2
    assert reply.values[:, [0, 1, 4, 5]].tolist() == [[40, 70.5, 18_661, 1]]


def test_a_rerun_pays_for_no_finished_batch(server):
    model = llm(server, retries=0)
    whole = model.sample(40, seed=0)
    server.script, failed = [parrot, parrot, status(429)], Notebook()
    with pytest.raises(RunError, match="HTTP 429"):
        model.sample(40, 0, failed)
    server.requests.clear()
    assert same(whole, model.sample(40, 0, Notebook(resume_from=failed.checkpoints[-1])))
    assert len(server.requests) == 2


def test_concurrency_is_bounded_and_changes_nothing(server):
    alone = llm(server).sample(90, seed=0)
    together, under_way, most = threading.Barrier(3, timeout=60), set(), []

    def counted(request):
        under_way.add(request["seed"])
        together.wait()
        most.append(len(under_way))
        under_way.remove(request["seed"])
        return parrot(request)

    server.usual = counted
    assert same(alone, llm(server, concurrency=3).sample(90, seed=0))
    assert max(most) == 3


def test_settings_reach_the_request_and_every_row_is_shown_once(server):
    llm(server, temperature=0.1, model="tiny", max_tokens=900).sample(40, seed=0)
    shown = [float(row["weight"]) for request in server.requests for row in examples_in(request)]
    assert sorted(shown) == sorted(TABLE.values[:, 1]) and len(server.requests) == 4
    first = server.requests[0]
    assert (first["temperature"], first["model"], first["max_completion_tokens"]) == (0.1, "tiny", 900)
    row = first["response_format"]["json_schema"]["schema"]["properties"]["rows"]["items"]
    assert row["required"] == TABLE.schema.names and "median" in first["messages"][1]["content"]

    llm(server, summary_statistics=False, reply_format="json_object").sample(1, seed=0)
    assert "median" not in json.dumps(server.requests[-1])
    assert server.requests[-1]["response_format"] == {"type": "json_object"}


def test_a_label_of_the_holdout_is_never_sent(server):
    tables = read_tables({"train": two_groups(20), "holdout": two_groups(5).assign(colour="vermilion")}).tables
    llm(server, tables["train"]).sample(20, seed=0)
    assert "blue" in json.dumps(server.requests) and "vermilion" not in json.dumps(server.requests)


def test_the_key_reaches_the_server_and_nothing_else(server, monkeypatch, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("TEST_LLM_KEY", "made-up-key")
    model = llm(server, key_variable="TEST_LLM_KEY")
    save_model(model, tmp_path)
    server.usual = status(401, param="made-up-key")
    with pytest.raises(RunError, match="HTTP 401") as caught:
        model.sample(10, seed=0)
    assert server.keys == ["Bearer made-up-key"]
    told = "".join(traceback.format_exception(caught.value)) + caplog.text
    assert "made-up-key" not in told + (tmp_path / "model.json").read_text()
    assert examples_in(server.requests[0])[0]["admitted"] not in told


@pytest.fixture
def openai_settings(monkeypatch):
    """Every variable from which the SDK's client takes a credential or a header."""
    pytest.importorskip("openai")
    for name in ("API_KEY", "ADMIN_KEY", "WEBHOOK_SECRET", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}")
    headers = ["X-Gateway: private-HEADER", "authorization: private-HEADER", "User-Agent: private-HEADER"]
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "\n".join(headers))
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


def private_values(headers):
    return set(re.findall(r"private-(\w+)", str(headers)))


def test_settings_for_another_server_are_not_sent(server, openai_settings, monkeypatch):
    llm(server).sample(1, seed=0)
    with ChatServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        llm(server).sample(1, seed=0)
        llm(other).sample(1, seed=0)
    assert server.keys == ["Bearer none"] * 2 and not private_values([server.headers, server.requests])
    assert private_values(other.headers) == {"HEADER", "ORG_ID", "PROJECT_ID"}


@pytest.mark.parametrize(
    ("url", "base_url", "sent"),
    [
        ("https://api.openai.com/v1", "", {"HEADER", "ORG_ID", "PROJECT_ID"}),
        ("https://eu.api.openai.com:443/v1", "", {"HEADER", "ORG_ID", "PROJECT_ID"}),
        ("https://api.openai.com/v1", "https://gateway.invalid/v1", {"ORG_ID", "PROJECT_ID"}),
        ("https://gateway.invalid/v1", "https://Gateway.invalid:443/", {"HEADER", "ORG_ID", "PROJECT_ID"}),
        ("http://api.openai.com/v1", "", set()),
        ("https://api.openai.com.invalid/v1", "", set()),
        ("https://api.groq.com/openai/v1", "", set()),
    ],
)
def test_which_hosts_the_settings_are_for(url, base_url, sent, openai_settings, monkeypatch):
    """This only builds the headers, and sends no request."""
    from raytab.generators.llm.server import Server

    monkeypatch.setenv("OPENAI_BASE_URL", base_url)
    with Server(LLMRecipe(url=url)).client as client:
        assert private_values(client.default_headers) == sent


def test_rows_follow_neither_a_redirect_nor_a_proxy(server, monkeypatch):
    with ChatServer() as other:
        monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        server.usual = lambda _: (307, {}, {"Location": f"{other.url}/chat/completions"})
        with pytest.raises(RunError, match="HTTP 307"):
            llm(server).sample(10, seed=0)
    assert not other.requests


def test_a_remote_host_needs_the_opt_in(server, monkeypatch):
    model = llm(server)
    monkeypatch.setattr(LLMRecipe, "on_loopback", False)
    monkeypatch.setenv("no_proxy", "*")
    with pytest.raises(InputError, match=r"real training rows.*allow_remote"):
        model.sample(5, seed=0)
    assert not server.requests
    assert len(llm(server, allow_remote=True).sample(5, seed=0)) == 5


@pytest.mark.parametrize(
    ("host", "loopback"),
    [("localhost", True), ("127.0.0.2:80", True), ("[::1]", True), ("127.0.0.1.invalid", False), ("192.0.2.1", False)],
)
def test_which_hosts_are_loopback(host, loopback):
    assert LLMRecipe(url=f"http://{host}/v1").on_loopback == loopback


@pytest.mark.parametrize(
    "setting",
    [
        {"url": "http://me:secret@localhost/v1"},
        {"url": "http://localhost/v1?key=secret"},
        {"key_variable": "sk-secret"},
    ],
)
def test_a_secret_cannot_be_put_in_the_recipe(setting):
    with pytest.raises(InputError) as caught:
        parse_recipe({"name": "llm", **setting})
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(("preset", "variable"), [("gpt-4o-mini", "OPENAI_API_KEY"), ("groq", "GROQ_API_KEY")])
def test_a_preset_needs_the_opt_in_and_its_key(preset, variable, monkeypatch):
    pytest.importorskip("openai")
    monkeypatch.delenv(variable, raising=False)
    with pytest.raises(InputError, match="allow_remote"):
        LLMRecipe(preset=preset, model="any").check(TABLE.schema)
    with pytest.raises(InputError, match=variable):
        LLMRecipe(preset=preset, model="any", allow_remote=True).check(TABLE.schema)
    assert LLMRecipe(preset=preset, model="newer").model == "newer"


def test_groqs_preset_asks_for_a_model():
    with pytest.raises(InputError, match=r"names no model.*generator\.model"):
        parse_recipe({"name": "llm", "preset": "groq"})


def test_the_retired_preset_keeps_its_key():
    recipe = parse_recipe({"name": "llm", "preset": "llama-3.3-70b"})
    assert ModelSpec("model", recipe, TABLE, 0).key == "7cd4e49b6958073f8dd57913f5bc45fb"


def test_a_model_that_the_server_has_retired_is_named_as_the_cause(server):
    server.usual = status(400, code="model_decommissioned")
    with pytest.raises(RunError, match=r"does not serve generator\.model"):
        llm(server).sample(1, seed=0)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(InputError, match=r"pip install '\.\[llm\]'"):
        LLMRecipe().check(TABLE.schema)
