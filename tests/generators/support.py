"""What the generators' tests share: small recipes, a journal that remembers, and a stand-in LLM server."""

import csv
import json
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd

from raytab.generators import Journal, Training, generator_class, parse_recipe

SMALL = {
    "tabddpm": {"steps": 20, "layers": [16], "timesteps": 10, "batch_size": 32},
    "clavaddpm": {"steps": 20, "layers": [16], "timesteps": 10, "batch_size": 32},
    "tabdiff": {"epochs": 4, "embedding": 16, "layers": [16], "feed_forward": 8, "sampling_steps": 4},
    "tabsyn": {
        "autoencoder_steps": 10,
        "steps": 10,
        "embedding": 16,
        "layers": [16],
        "batch_size": 32,
        "sampling_steps": 4,
    },
    "ctgan": {"epochs": 4, "embedding": 8, "generator_layers": [16], "critic_layers": [16], "batch_size": 50},
    "tvae": {"epochs": 4, "embedding": 8, "layers": [16]},
}


def fit(name, table, /, seed=0, journal=None, parent=None, **settings):
    recipe = parse_recipe({"name": name, **SMALL.get(name, {}), **settings})
    recipe.check(table.schema)
    return generator_class(name).fit(recipe, table, Training(seed, parent, journal or Journal()))


def same(a, b):
    return np.array_equal(a.values, b.values, equal_nan=True)


def two_groups(rows, seed=0):
    """A label that decides both a number and another label."""
    rng = np.random.default_rng(seed)
    high = rng.random(rows) < 0.3
    return pd.DataFrame(
        {
            "level": rng.normal(np.where(high, 10, 0)),
            "colour": np.where(high, "red", "blue"),
            "group": np.where(high, "high", "low"),
        }
    )


class Interrupted(Exception):
    pass


class Notebook(Journal):
    """Keeps every checkpoint, and can stop the work right after one."""

    def __init__(self, stop_after=None, resume_from=None):
        self.checkpoints, self.warnings, self.shares = [], [], []
        self.stop_after, self.resume_from = stop_after, resume_from

    def resume(self):
        return self.resume_from

    def checkpoint_due(self):
        return True

    def checkpoint(self, state):
        json.dumps(state.facts)
        self.checkpoints.append(state)
        if len(self.checkpoints) == self.stop_after:
            raise Interrupted

    def report(self, share_done):
        self.shares.append(share_done)

    def warn(self, message):
        self.warnings.append(message)


def examples_in(request):
    prompt = request["messages"][-1]["content"]
    return list(csv.DictReader(prompt.split("as CSV:\n")[1].split("\n\n")[0].splitlines()))


def parroted_rows(request):
    wanted = int(re.search(r"Write (\d+) new rows", request["messages"][-1]["content"])[1])
    rows = random.Random(request["seed"]).choices(examples_in(request), k=wanted)
    return [{name: cell or None for name, cell in row.items()} for row in rows]


def completion(content, **message):
    return 200, {"choices": [{"message": {"role": "assistant", "content": content, **message}}]}, {}


def parrot(request):
    return completion(json.dumps({"rows": parroted_rows(request)}))


class ChatServer(ThreadingHTTPServer):
    """Answers with each of `script` in turn, and then with `usual`. Each gives a status, body and headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.usual, self.requests, self.keys = [], parrot, [], []
        self.headers = []
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.requests.append(request)
            self.server.keys.append(self.headers["Authorization"])
            self.server.headers.append(dict(self.headers))
            answer = self.server.script.pop(0) if self.server.script else self.server.usual
        status, body, headers = answer(request)
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
