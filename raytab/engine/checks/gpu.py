"""Checking that torch can use a GPU, and that the GPU computes what the CPU does."""

import time

import torch
from torch import Tensor

from raytab.engine.checks.check import Check, CheckStatus
from raytab.generators import Journal
from raytab.generators.tabddpm.network import Denoiser
from raytab.generators.tabddpm.recipe import TabDDPMRecipe
from raytab.generators.tabddpm.training import Trainer
from raytab.support.devices import Precision, gpu_problem, has_bfloat16

_CPU = torch.device("cpu")
_GPU = torch.device("cuda")
_OCCUPIED = ("out of memory", "busy or unavailable")  # CUDA's words; a check reserves nothing, so it may meet a job
_COLUMNS = 8
_COMPARED_STEPS = 3
_TIMED_STEPS = 20
# The most by which the GPU's change to the weights may differ from the CPU's, as a share of that change.
_TOLERANCES: dict[Precision, float] = {"float32": 0.005, "bfloat16": 0.15}


class _Warnings(Journal):
    def __init__(self) -> None:
        self.given: list[str] = []

    def warn(self, message: str) -> None:
        self.given.append(message)


def check_gpu(label: str, thorough: bool) -> Check:
    """Check the GPU that this process sees, which messages call `label`.

    The quick check runs one kernel. The `thorough` one also trains a few steps on the GPU and on the CPU, compares
    the weights, and times both.
    """
    problem = gpu_problem()
    if problem and any(cause in problem for cause in _OCCUPIED):
        return _check("warning", f"{label} could not be checked, since other work fills it: {problem}")
    if problem:
        return _check("problem", f"torch cannot use {label}: {problem}")
    name = f"{label} ({torch.cuda.get_device_name()})"
    if not thorough:
        return _check("ok", f"{name} works.")
    try:
        return _check_training(name)
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        return _check("problem", f"{name} cannot train: {cause}. Check it with nvidia-smi.")


def _check_training(name: str) -> Check:
    expected = _change_in_weights(_CPU, "float32")
    for precision, tolerance in _TOLERANCES.items():
        if precision == "bfloat16" and not has_bfloat16(_GPU):
            continue
        difference = float((_change_in_weights(_GPU, precision) - expected).norm() / expected.norm())
        if not difference <= tolerance:  # NaN is no pass
            message = f"{name} trains to other weights than the CPU: in {precision}, they differ by {difference:.1%}."
            return _check("problem", f"{message} Take it out of the cluster.")

    journal = _Warnings()
    on_gpu = _step_seconds(_GPU, journal)
    on_cpu = _step_seconds(_CPU, journal)
    message = f"{name} agrees with the CPU. A training step takes {on_gpu * 1e3:.2f} ms, against {on_cpu * 1e3:.1f} ms."
    if journal.given:
        return _check("warning", f"{message} {journal.given[0]}")
    if on_gpu > on_cpu:
        return _check("warning", f"{message} Look in nvidia-smi for another program that is using it.")
    return _check("ok", message)


def _trainer(device: torch.device, precision: Precision) -> Trainer:
    recipe = TabDDPMRecipe(precision=precision)
    rows = torch.randn(1000, _COLUMNS, generator=torch.Generator().manual_seed(0))
    return Trainer(Denoiser(_COLUMNS, recipe.layers, seed=0).to(device), recipe, rows.to(device), seed=0)


def _change_in_weights(device: torch.device, precision: Precision) -> Tensor:
    """Take a few steps of plain gradient descent, and return how far each weight moved.

    The batches are drawn on the CPU, since a GPU has other random numbers. Adam would magnify the rounding errors.
    """
    batches = _trainer(_CPU, "float32")
    network = _trainer(device, precision).flat
    start = network.weights.clone()
    for _ in range(_COMPARED_STEPS):
        network.backpropagate(*(part.to(device) for part in batches.draw_batch()))
        network.weights.sub_(network.gradient, alpha=0.1)
    return (network.weights - start).cpu()


def _step_seconds(device: torch.device, journal: Journal) -> float:
    """Return the time of one training step of the default TabDDPM, taken as a job takes it."""
    trainer = _trainer(device, "auto")
    step = trainer.fastest_step(journal)
    step()
    trainer.tensors["loss"].item()  # waits for a GPU to finish
    start = time.perf_counter()
    for _ in range(_TIMED_STEPS):
        step()
    trainer.tensors["loss"].item()
    return (time.perf_counter() - start) / _TIMED_STEPS


def check_for_undeclared_gpu() -> list[Check]:
    """On a node for which Ray lists no GPU, return a warning if torch sees one."""
    if not torch.cuda.is_available():
        return []
    return [_check("warning", "torch sees a GPU that Ray does not list. Start the node with --num-gpus to use it.")]


def _check(status: CheckStatus, message: str) -> Check:
    return Check(subject="gpu", status=status, message=message)
