"""The body of `raytab midst`."""

from pathlib import Path
from typing import Any

from raytab.cli import display
from raytab.engine.opening import open_lab, open_store
from raytab.support.files import private_folder
from raytab.support.settings import merge
from raytab.workflows.midst import predict, read_phase, score_phase, write_predictions
from raytab.workflows.settings import MidstJob


def attack_phase(
    root: Path, name: str, out: Path, settings: dict[str, Any], store: str | None, address: str | None
) -> None:
    job = MidstJob.parse(merge({}, settings))
    phase = read_phase(root, name, job.seed)
    private_folder(out)
    with (
        display.progress_bars() as progress,
        open_store(store) as opened,
        open_lab(opened, job.resources, progress, address, trains=False) as lab,
    ):
        scores = predict(phase, job, lab)
    write_predictions(phase, scores, out)
    display.say(f"Wrote predictions for {len(scores)} releases to {out}.")
    if roc := score_phase(root / name, phase, scores):
        at_ten, at_one = (roc.tpr(fpr - 1e-7) for fpr in (0.1, 0.01))  # the competition stays below each FPR
        display.say(f"TPR {at_ten:.4f} at 10% FPR and {at_one:.4f} at 1%; AUC {roc.auc:.4f}.")
