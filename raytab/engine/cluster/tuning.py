"""Trials on Ray Tune. They reserve no CPU, since their heavy work goes to the shared trainers and tasks."""

import contextlib
import io
import json
import logging
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import optuna
import ray
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from raytab.engine.cluster.nodes import this_node
from raytab.support.errors import describe

Outcome = dict[str, Any]  # JSON; has "error" if the trial failed, and "objective" in a search
Trial = Callable[[dict[str, Any]], Outcome]


def run_grid(
    trial: Trial, points: Sequence[dict[str, Any]], concurrency: int, report: Callable[[int], None]
) -> list[Outcome]:
    """The outcome at each point, in order."""
    space = {"index": tune.grid_search(list(range(len(points))))}
    config = tune.TuneConfig(max_concurrent_trials=concurrency, reuse_actors=True)
    found = _tune(lambda chosen: trial(points[chosen["index"]]), space, config, report) if points else []
    outcomes = {chosen["index"]: outcome for chosen, outcome in found}
    return [outcomes[index] for index in range(len(points))]


def run_search(
    trial: Trial,
    space: Mapping[str, optuna.distributions.BaseDistribution],
    trials: int,
    seed: int,
    report: Callable[[int], None],
) -> list[tuple[dict[str, Any], Outcome]]:
    """Optuna maximises the objective one trial at a time, so that a rerun makes the same suggestions."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(trials // 3, 2))
    search = OptunaSearch(dict(space), metric="objective", mode="max", sampler=sampler)
    config = tune.TuneConfig(search_alg=search, num_samples=trials, max_concurrent_trials=1, reuse_actors=True)
    return _tune(trial, None, config, report)


class _Counting(tune.Callback):
    def __init__(self, report: Callable[[int], None]) -> None:
        self._report, self._ended = report, 0

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        self._ended += 1
        self._report(self._ended)

    on_trial_error = on_trial_complete

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return tune.Callback, ()  # Tune saves its callbacks, and a progress bar cannot be saved


def _tune(
    trial: Trial, space: dict[str, Any] | None, config: tune.TuneConfig, report: Callable[[int], None]
) -> list[tuple[dict[str, Any], Outcome]]:
    shared = ray.put(trial)  # it holds the tables

    def cell(chosen: dict[str, Any]) -> dict[str, Any]:
        try:
            outcome = ray.get(shared)(chosen)
        except Exception as error:  # a failed cell is a finding, and the others go on
            outcome = {"error": describe(error)}
        return {"objective": outcome.get("objective", -2), "outcome": json.dumps(outcome)}

    # Beside the driver: on a worker, a trial would hold up scaling down, and be lost with the node.
    place = tune.PlacementGroupFactory([{"memory": 2**20}], bundle_label_selector=[{"ray.io/node-id": this_node()}])
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    # Finished cells are in the store, so Tune's own records need not outlive the call.
    with tempfile.TemporaryDirectory(prefix="raytab-tune-") as folder, contextlib.redirect_stdout(io.StringIO()):
        results = tune.Tuner(
            tune.with_resources(cell, place),
            param_space=space,
            tune_config=config,
            run_config=tune.RunConfig(storage_path=folder, verbose=0, callbacks=[_Counting(report)]),
        ).fit()
        return [(dict(results[i].config or {}), _outcome(results[i])) for i in range(len(results))]


def _outcome(result: tune.Result) -> Outcome:
    if result.metrics and "outcome" in result.metrics:
        return json.loads(result.metrics["outcome"])
    return {"error": f"its process was lost ({type(result.error).__name__})"}
