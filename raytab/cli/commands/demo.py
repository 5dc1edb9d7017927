"""`raytab demo`: a release that leaks, its cause, the fix, and a second audit with shadow models."""

from typing import TYPE_CHECKING

from raytab.cli import options as o
from raytab.support.errors import RunError
from raytab.support.files import default_out

if TYPE_CHECKING:
    import pandas as pd

    from raytab.support.folders import Location
    from raytab.workflows.demo import Demo
    from raytab.workflows.remedies.advice import Remedy


def demo(out: o.OptionalOut = None, seed: o.Seed = None, store: o.StoreAt = None, dry_run: o.DryRun = False) -> None:
    """Audit a leaky release of made-up patients, find the cause, fix it, and audit it again with shadow models."""
    from raytab.api import store_location
    from raytab.cli.display import say, show_estimate
    from raytab.cli.running import run_and_exit, store_for_estimate
    from raytab.generators.specs import with_inputs
    from raytab.support.folders import Folder, discard_result
    from raytab.workflows.amend import amend
    from raytab.workflows.demo import LEAKING_COLUMN, Demo
    from raytab.workflows.dry_run import estimate_specs

    out = out or default_out("demo")
    story = Demo.of(seed or 0)
    if dry_run:  # the shadows do not depend on the release's values, so the training rows can stand in for it
        shadows = story.audit(story.parts.train.drop(columns=LEAKING_COLUMN), shadows=True).plan
        show_estimate(estimate_specs(with_inputs([story.sample, *shadows]), 0, store_for_estimate(out, store)))
        return
    Folder.at(out).create()
    discard_result(Folder.at(out))
    release = _make_release(story, store_location(out, store))
    remedy = _first_audit(story, release, f"{out.rstrip('/')}/before")

    say(f"\n3. {remedy.description}, and audit again. This attacker also trains shadow models.", "bold cyan")
    run_and_exit(story.audit(amend(release, remedy).table, shadows=True), out, store, address=None, dry_run=False)


def _make_release(story: "Demo", store: "Location | None") -> "pd.DataFrame":
    from raytab.cli import display
    from raytab.engine.lab import LocalLab
    from raytab.engine.opening import open_store
    from raytab.report.progress import showing_progress
    from raytab.workflows.demo import LEAKING_COLUMN
    from raytab.workflows.synthesis import fit_and_sample

    display.say(
        f"1. A diffusion model learns {len(story.parts.train):,} made-up patients. The column '{LEAKING_COLUMN}' is "
        "not modelled, but drawn at random from the real ones.",
        "bold cyan",
    )
    with open_store(store) as opened, showing_progress() as progress:
        synthetic, _ = fit_and_sample(story.sample, LocalLab(opened, progress=progress))
    return story.with_leak(synthetic)


def _first_audit(story: "Demo", release: "pd.DataFrame", out: str) -> "Remedy":
    """Audit the release from files, and return the confirmed remedy that only drops columns."""
    from raytab.api import execute
    from raytab.cli import display
    from raytab.report.progress import showing_progress
    from raytab.workflows.demo import MAX_AUC

    display.say(f"\n2. Audit that release, against a budget of --max-auc {MAX_AUC}.", "bold cyan")
    with showing_progress() as progress:
        result = execute(story.audit(release, shadows=False), out, None, None, progress)
    display.show_result(result, out)
    passed = [remedy for remedy in (result.advice.remedies if result.advice else ()) if remedy.verdict == "pass"]
    if not passed:
        raise RunError("with this seed no remedy was confirmed, so the demo ends here. Try another --seed.")
    return passed[-1]
