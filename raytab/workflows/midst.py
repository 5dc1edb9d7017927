"""The `midst` job: attack one phase of the MIDST challenge, with its labelled train releases as shadows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from raytab.attacks import Evidence, Need, Release, Shadow
from raytab.attacks.evidence import Knowledge, Memo
from raytab.attacks.registry import DEFAULT, select_attacks
from raytab.attacks.suite import checked_score
from raytab.engine.lab import BaseLab
from raytab.metrics.leakage.roc import Roc
from raytab.support.errors import InputError
from raytab.support.files import write_private
from raytab.support.seeds import derive_rng
from raytab.support.settings import merge
from raytab.tables import Table, TableOptions, read_tables
from raytab.tables.io.files import read_frame
from raytab.workflows.settings import MidstJob

_SYNTHETIC, _CHALLENGE, _MEMBERS, _LABELS = (
    f"{name}.csv" for name in ("trans_synthetic", "challenge_with_id", "train_with_id", "challenge_label")
)
_LABELLED = 400  # members of each train release, and as many non-members
_OPTIONS = TableOptions(preset="berka")


@dataclass(frozen=True)
class Phase:
    targets: list[Release]
    shadows: list[Shadow]
    reference: Table


def read_phase(root: Path, phase: str, seed: int) -> Phase:
    """Read the releases of `phase` as targets, without their labels, and the train releases as shadows."""
    if phase == "train":
        raise InputError("the train releases are the attack's shadows, so they cannot be its targets too")
    train, attacked = (_releases(root / name) for name in ("train", phase))
    files = [folder / name for folder in train for name in (_MEMBERS, _SYNTHETIC)]
    files += [folder / name for folder in attacked for name in (_SYNTHETIC, _CHALLENGE)]
    # IDs are never features, and without them the preset keeps every row in its place.
    frames = {str(path): _without_ids(path) for path in files}
    tables = {Path(name): table for name, table in read_tables(frames, _OPTIONS).tables.items()}
    members = [tables[folder / _MEMBERS] for folder in train]
    shadows = [
        _shadow(f"train/{folder.name}", tables[folder / _SYNTHETIC], members[index], members[index - 1], seed)
        for index, folder in enumerate(train)
    ]
    targets = [Release(f.name, tables[f / _CHALLENGE], tables[f / _SYNTHETIC], None) for f in attacked]
    population = Table.concat(members)
    keys, first = np.unique(population.row_keys, return_index=True)
    asked = np.concatenate([release.candidates.row_keys for release in (*targets, *shadows)])
    return Phase(targets, shadows, population.take(derive_rng(seed, "midst").permutation(first[~np.isin(keys, asked)])))


def _shadow(name: str, synthetic: Table, members: Table, previous: Table, seed: int) -> Shadow:
    """Make a shadow whose non-members are the previous release's members, since its own challenge is too small."""
    rng, others = derive_rng(seed, "midst", name), previous.take(~np.isin(previous.row_keys, members.row_keys))
    if not len(others):
        raise InputError(f"{name} has no non-members: there must be several train releases, with different rows")
    count = min(_LABELLED, len(members) // 2)  # some must be left for the reference
    inside, outside = (rows.take(rng.permutation(len(rows))[:count]) for rows in (members, others))
    order = rng.permutation(len(inside) + len(outside))
    return Shadow(name, Table.concat([inside, outside]).take(order), synthetic, None, members, order < len(inside))


def predict(phase: Phase, job: MidstJob, lab: BaseLab) -> list[np.ndarray]:
    """Return each target's scores, as ranks in (0, 1) over the whole phase."""
    defaults = {"ensemble": {"primary_shadows": len(phase.shadows)}}
    available: tuple[Need, ...] = ("synthetic", "reference", "shadows")
    if job.attacks == DEFAULT:
        raise InputError("--attack takes one attack's name, such as neighbors or ensemble")
    attack = select_attacks([job.attacks], merge(defaults, job.attack_settings), available).planned[job.attacks]
    candidates = [target.candidates for target in phase.targets]
    given = Knowledge(reference=phase.reference, shadows=phase.shadows, all_candidates=candidates, lab=lab)
    shared = Memo()
    scores: list[np.ndarray] = []
    for target in phase.targets:
        lab.progress("Attacking", len(scores), len(phase.targets))
        evidence = Evidence(target, job.seed, given, shared).only(attack.needs)
        lab.build(attack.plan(evidence))
        lab.require(attack.plan(evidence))
        scores.append(checked_score(attack, evidence))
    lab.progress("Attacking", len(scores), len(phase.targets))
    pooled = np.concatenate(scores)
    return np.split(rankdata(pooled) / (len(pooled) + 1), np.cumsum(list(map(len, scores)))[:-1])


def write_predictions(phase: Phase, scores: list[np.ndarray], out: Path) -> None:
    """Write each target's scores in the challenge's layout."""
    for target, own in zip(phase.targets, scores, strict=True):
        write_private(out / target.name / "prediction.csv", "".join(f"{score:.8f}\n" for score in own).encode())


def score_phase(folder: Path, phase: Phase, scores: list[np.ndarray]) -> Roc | None:
    """Return the ROC curve of the whole phase, or None unless every release has its labels."""
    if not all((folder / target.name / _LABELS).exists() for target in phase.targets):
        return None
    labels = [_read_labels(folder / target.name, len(target.candidates)) for target in phase.targets]
    return Roc.of(np.concatenate(scores), np.concatenate(labels))


def _releases(folder: Path) -> list[Path]:
    if found := sorted(path for path in folder.glob("tabddpm_*") if path.is_dir()):
        return found
    raise InputError(f"{folder} has no tabddpm_N folders. Give the folder that holds train/ and the phase.")


def _without_ids(path: Path) -> pd.DataFrame:
    frame = read_frame(path, str(path), _OPTIONS)
    return frame[[name for name in frame if not name.lower().endswith("_id")]]


def _read_labels(folder: Path, count: int) -> np.ndarray:
    labels = read_tables({"labels": folder / _LABELS}).tables["labels"].values
    if labels.shape != (count, 1) or not np.isin(labels, (0, 1)).all():
        raise InputError(f"{folder / _LABELS} must be one column: a header, then a 0 or 1 for each of {count} rows")
    return labels[:, 0] == 1
