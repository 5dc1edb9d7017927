"""`raytab midst`: write predictions for the MIDST challenge."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from raytab.cli import options as o
from raytab.support.files import private_folder

_JUST_BELOW = 1e-7  # the competition takes the TPR strictly below each FPR


def midst(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that holds train/ and the phase.")],
    phase: Annotated[str, Option(metavar="dev|final", help="The releases to attack.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for tabddpm_N/prediction.csv.")],
    attack: Annotated[str, Option(metavar="NAME", help="Any black-box attack.")] = "neighbors",
    seed: o.Seed = None,
    assignments: o.Set = None,
    store: o.StoreAt = None,
    address: o.Address = None,
) -> None:
    """Attack a phase of the MIDST challenge, with its train releases as shadows."""
    from raytab.cli import display
    from raytab.engine.opening import open_lab, open_store
    from raytab.report.progress import showing_progress
    from raytab.support.settings import merge
    from raytab.workflows.midst import predict, read_phase, score_phase, write_predictions
    from raytab.workflows.settings import MidstJob

    settings = o.overrides({"attacks": attack, "seed": seed, "assignments": assignments})
    job = MidstJob.parse(merge({}, settings))
    releases = read_phase(folder, phase, job.seed)
    private_folder(out)
    with (
        showing_progress() as progress,
        open_store(store) as opened,
        open_lab(opened, job.resources, progress, address, trains=False) as lab,
    ):
        scores = predict(releases, job, lab)
    write_predictions(releases, scores, out)
    display.say(f"Wrote predictions for {len(scores)} releases to {out}.")

    roc = score_phase(folder / phase, releases, scores)
    if roc:
        at_ten = roc.tpr(0.1 - _JUST_BELOW)
        at_one = roc.tpr(0.01 - _JUST_BELOW)
        display.say(f"TPR {at_ten:.4f} at 10% FPR and {at_one:.4f} at 1%; AUC {roc.auc:.4f}.")
