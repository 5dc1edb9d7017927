"""Audits of linked tables, on the airlines and Berka databases in $RAYTAB_DATA/linked.

python benchmarks/linked.py attacks [RELEASE ...]     the whole command on each release, with its time and memory
python benchmarks/linked.py growth [RELEASE]          the same with ten times the people
python benchmarks/linked.py null TRIALS [PEOPLE]      false alarms, when the release is other real people
python benchmarks/linked.py berka                     jobs/berka-linked.yaml, beside tables sampled independently

In `null`, each person keeps a random share of their rows, so that people have very unequal numbers of them.
"""

import json
import resource
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from timing import data_folder, run_raytab

import raytab
from raytab.engine.lab import LocalLab
from raytab.engine.opening import open_store
from raytab.engine.store import Store
from raytab.metrics.quality.relational import measure_relational_quality
from raytab.workflows.assess import attack
from raytab.workflows.leakage import Leakage
from raytab.workflows.linked.audit import prepare_linked_audit
from raytab.workflows.linked.copies import check_linked_copies
from raytab.workflows.linked.targets import with_releases
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import AuditJob, RunJob, read_job

Database = dict[str, pd.DataFrame]
REAL = ("train", "holdout", "reference")
ROOT, CHILD, KEY = "loyalty_history", "activity", "loyalty_history_id"
LABELS = "country province city postal_code gender education marital_status loyalty_card enrollment_type"
METADATA = {
    "METADATA_SPEC_VERSION": "V1",
    "tables": {
        ROOT: {"primary_key": KEY, "columns": {name: {"sdtype": "categorical"} for name in LABELS.split()}},
        CHILD: {"primary_key": "activity_id", "columns": {}},
    },
    "relationships": [
        {"parent_table_name": ROOT, "child_table_name": CHILD, "parent_primary_key": KEY, "child_foreign_key": KEY}
    ],
}


def folder_of(name: str) -> Path:
    return data_folder() / "linked/airlines" / name


def load(name: str) -> Database:
    return {table: pd.read_csv(folder_of(name) / f"{table}.csv") for table in (ROOT, CHILD)}


def audit(folders: dict[str, Path], label: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        Path(out, "metadata.json").write_text(json.dumps(METADATA))
        flags = [str(part) for role, folder in folders.items() for part in (f"--{role}", folder)]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        took, peak = run_raytab("audit", *flags, "--metadata", f"{out}/metadata.json", "--out", out)
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        result = raytab.Result.load(out)
    print(f"{label}: {took:.0f} s, {cpu:.0f} s of CPU, {peak:.2f} GiB; leaking tables {result.linked.leaking_tables}")
    figures = {name: own for name, own in result.attacks.items() if name.startswith("linked")}
    for name, own in (figures | {f"worst case ({result.worst_case.attack})": result.worst_case}).items():
        print(f"  {name}: AUC {own.auc:.3f}, TPR at 1% {own.tpr_at_fpr['0.01']:.3f}")
    print(f"  by chance: AUC {result.worst_case.chance_auc:.3f}, TPR at 1% {result.worst_case.chance_tpr['0.01']:.3f}")
    print(f"  p = {result.worst_case.p_value:.3f}; doubts: {[doubt.title for doubt in result.doubts]}", flush=True)


def attacks(*releases: str) -> None:
    for release in releases or ("clavaddpm", "reldiff", "realtabformer", "reference"):
        # When the reference people are the release, half of the holdout takes their place.
        audit({role: folder_of(role) for role in REAL if role != release} | {"synthetic": folder_of(release)}, release)


def growth(release: str = "clavaddpm") -> None:
    """Each person is repeated ten times under new keys, with their amounts scaled by a factor for each repeat."""
    amounts = {ROOT: ["salary", "clv"], CHILD: ["distance", "points_accumulated"]}
    with tempfile.TemporaryDirectory() as scratch:
        folders = {role: Path(scratch, role) for role in (*REAL, "synthetic")}
        for role, folder in folders.items():
            folder.mkdir()
            for table, rows in load(release if role == "synthetic" else role).items():
                repeats = []
                for repeat in range(10):
                    keys = {name: rows[name] * 10 + repeat for name in rows if name.endswith("_id")}
                    repeats.append(rows.assign(**keys, **(rows[amounts[table]] * (1 + repeat / 29)).round(2)))
                pd.concat(repeats).to_csv(folder / f"{table}.csv", index=False)
        audit(folders, f"{release}, ten times the people")


def null(trials: str, people: str = "200") -> None:
    real = {table: pd.concat([load(role)[table] for role in REAL], ignore_index=True) for table in (ROOT, CHILD)}
    alarms: Counter[str] = Counter()
    p_values = []
    for seed in range(int(trials)):
        rng = np.random.default_rng(seed)
        share = pd.Series(rng.random(len(real[ROOT])) ** 2, real[ROOT][KEY])
        kept = real | {CHILD: real[CHILD][rng.random(len(real[CHILD])) < share[real[CHILD][KEY]].to_numpy()]}
        keys = rng.permutation(real[ROOT][KEY])[: 4 * int(people)].reshape(4, -1)
        parts = [{table: rows[rows[KEY].isin(own)] for table, rows in kept.items()} for own in keys]
        job = AuditJob.parse({"seed": seed, "data": {"metadata": METADATA}})
        case = prepare_linked_audit(job, dict(zip((*REAL, "synthetic"), parts, strict=True)))
        with open_store(None) as store:
            leakage = Leakage(case, attack(case, LocalLab(store))[0])
        copies = check_linked_copies(case, [case.targets[0].synthetic])
        p_values.append(leakage.worst_case(np.zeros(len(case.candidates), dtype=bool)).p_value)
        codes = {doubt.code for doubt in (*case.doubts, *leakage.doubts, *copies.doubts())}
        alarms.update(codes | {"a lower bound above chance" for finding in leakage.findings if finding.significant})
    print(f"{trials} trials; p-values {np.sort(p_values).round(2).tolist()}; alarms: {dict(alarms)}")


def berka_transactions() -> pd.DataFrame:
    """Return the transactions in MIDST's train releases, with the column names and dates of the bank's own file."""
    files = sorted(data_folder().glob("midst/train/*/train_with_id.csv"))
    rows = pd.concat(map(pd.read_csv, files)).drop_duplicates("trans_id")
    rows = rows.rename(columns={"trans_date": "date", "trans_type": "type"})
    dates = pd.Timestamp("1993-01-01") + pd.to_timedelta(rows["date"], unit="D")
    return rows.assign(date=dates.dt.strftime("%y%m%d"))


def berka() -> None:
    """The baselines shuffle each synthetic table, and each real one, under its keys. That removes the trends."""
    job_file = Path(__file__).parents[1] / "jobs/berka-linked.yaml"
    with tempfile.TemporaryDirectory() as scratch:
        data, store, out = (f"{scratch}/{name}" for name in ("data", "store", "out"))
        shutil.copytree(data_folder() / "linked/berka", data, copy_function=shutil.copyfile)
        berka_transactions().to_csv(f"{data}/trans.csv", index=False)
        took, peak = run_raytab("run", str(job_file), "--set", f"data.path={data}", "--store", store, "--out", out)
        result = raytab.Result.load(out)
        job = RunJob.parse(read_job(job_file, {"data.path": data}))
        target = with_releases(prepare_run(job, read_population(job.data)), LocalLab(Store.at(store))).targets[0]
    worst = result.worst_case
    print(f"{took:.0f} s, {peak:.2f} GiB; AUC {worst.auc:.3f} ({worst.attack}), by chance {worst.chance_auc:.3f}")
    real = target.members.table.database
    print(real)
    rng = np.random.default_rng(0)
    releases = {"clavaddpm": target.synthetic.database}
    for name, database in {"real": real, "synthetic": target.synthetic.database}.items():
        shuffled = {table: rows.take(rng.permutation(len(rows))) for table, rows in database.tables.items()}
        releases[f"{name} tables, each shuffled"] = replace(database, tables=shuffled)
    releases["other real people"] = target.non_members.table.database
    print(f"valid keys: {result.linked.quality.valid_keys}")
    for name, release in releases.items():
        quality = measure_relational_quality(real, release)
        trends = f"{quality.cross_table_trends:.3f} across one link, {quality.distant_trends:.3f} across more"
        print(f"{name}: cardinality {quality.cardinality:.3f}; trends {trends}")
        print("  ", {link: round(own.trends, 3) for link, own in quality.links.items() if own.trends is not None})


if __name__ == "__main__":
    commands = {"attacks": attacks, "growth": growth, "null": null, "berka": berka}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
