"""Running a study's trials on Ray Tune.

A trial reserves no CPU, since it sends its heavy work to the trainers and tasks that all trials share.
"""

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
from raytab.engine.lab import Trial, TrialResult, attempt_trial
from raytab.support.given import with_given

_FAILED_OBJECTIVE = -2  # below that of any trial that ended


def objective_of(result: TrialResult) -> float:
    """Return the value that a search maximises. A trial that failed ranks below all the others."""
    return result.get("objective", _FAILED_OBJECTIVE)


def run_grid(
    trial: Trial, points: Sequence[dict[str, Any]], concurrency: int, report: Callable[[int], None]
) -> list[TrialResult]:
    """Call `trial` at each point, `concurrency` at a time, and return the results in the points' order.

    `report` is called with the number of trials that have ended.
    """
    if not points:
        return []
    space = {"index": tune.grid_search(list(range(len(points))))}
    config = tune.TuneConfig(max_concurrent_trials=concurrency, reuse_actors=True)
    ended = _tune(lambda chosen: trial(points[chosen["index"]]), space, config, report)
    results = {chosen["index"]: result for chosen, result in ended}
    return [results[index] for index in range(len(points))]


def run_search(
    trial: Trial,
    space: Mapping[str, optuna.distributions.BaseDistribution],
    trials: int,
    seed: int,
    report: Callable[[int], None],
) -> list[tuple[dict[str, Any], TrialResult]]:
    """Let Optuna maximise the objective of `trial` over `space`. Return each point tried, with its result.

    Trials run one at a time, so that a rerun makes the same suggestions.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(trials // 3, 2))
    search = OptunaSearch(dict(space), metric="objective", mode="max", sampler=sampler)
    config = tune.TuneConfig(search_alg=search, num_samples=trials, max_concurrent_trials=1, reuse_actors=True)
    return _tune(trial, None, config, report)


class _CountEndedTrials(tune.Callback):
    def __init__(self, report: Callable[[int], None]) -> None:
        self._report = report
        self._ended = 0

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        self._ended += 1
        self._report(self._ended)

    on_trial_error = on_trial_complete

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return tune.Callback, ()  # Tune saves its callbacks, and a progress bar cannot be saved


def _tune(
    trial: Trial, space: dict[str, Any] | None, config: tune.TuneConfig, report: Callable[[int], None]
) -> list[tuple[dict[str, Any], TrialResult]]:
    shared = ray.put(with_given(trial))  # it holds the tables, so it is sent only once

    def trainable(chosen: dict[str, Any]) -> dict[str, Any]:
        result = attempt_trial(lambda point: ray.get(shared)(point), chosen)
        return {"objective": objective_of(result), "result_json": json.dumps(result)}

    # Trials run beside the driver. On a worker, one would hold up scaling down, and be lost with the node.
    placement = tune.PlacementGroupFactory([{"memory": 2**20}], bundle_label_selector=[{"ray.io/node-id": this_node()}])
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    # Finished cells are in the store, so Tune's own records need not outlive the call.
    with tempfile.TemporaryDirectory(prefix="raytab-tune-") as folder, contextlib.redirect_stdout(io.StringIO()):
        run_config = tune.RunConfig(
            storage_path=folder,
            verbose=0,
            callbacks=[_CountEndedTrials(report)],
            progress_reporter=tune.CLIReporter(),  # Tune's reporter for notebooks would clear the cell's output
        )
        placed = tune.with_resources(trainable, placement)
        results = tune.Tuner(placed, param_space=space, tune_config=config, run_config=run_config).fit()
        return [(dict(results[i].config or {}), _trial_result(results[i])) for i in range(len(results))]


def _trial_result(result: tune.Result) -> TrialResult:
    if result.metrics and "result_json" in result.metrics:
        return json.loads(result.metrics["result_json"])
    return {"error": f"its process was lost ({type(result.error).__name__})"}
