"""Controls of singling out, linkability and inference, and those risks beside Anonymeter's.

python benchmarks/risks.py tables                  every table: a copy, and fresh real rows
python benchmarks/risks.py false-alarms [N]        N no-leak audits of each of three kinds, by default 200
python benchmarks/risks.py few                     releases that keep the secret of 2% of people, or of a rare group
python benchmarks/risks.py peer PYTHON [FOLDER...] SMOTE, TabDDPM, and each FOLDER's train, holdout and synthetic.csv
python benchmarks/risks.py speed PYTHON            20,000 rows × 15 columns, every secret

PYTHON is the interpreter of an environment that has Anonymeter, which cannot share raytab's. The audits here
leave out the membership attacks, on which the risks do not depend.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from controls import AUDITS, quarters, read
from scipy.stats import binom
from timing import data_folder

from raytab.engine.lab import LocalLab
from raytab.engine.opening import open_store
from raytab.generators import parse_recipe
from raytab.metrics.risks.figures import Figure, RiskResult
from raytab.metrics.verdict import judge
from raytab.tables import Table, read_tables
from raytab.workflows.audit.prepare import audit_sources, prepare_audit
from raytab.workflows.candidates import Rows, draw_candidates
from raytab.workflows.case import Case, Target
from raytab.workflows.risks import assess_risks
from raytab.workflows.settings import AuditJob
from raytab.workflows.synthesis import fit_and_sample, plan_synthesis

ROLES = ("train", "holdout", "synthetic")
ADULT = "age work fnlwgt school years married job family race sex gain loss hours country income"
STAYS = (
    "race gender age admission_type_id discharge_disposition_id time_in_hospital medical_specialty num_lab_procedures "
    "num_procedures num_medications diag_1 diag_2 number_diagnoses insulin readmitted"
)
TABDDPM = {"layers": [256] * 4, "timesteps": 200, "steps": 8000, "batch_size": 512, "learning_rate": 0.002}


def measure(*tables: pd.DataFrame, **settings: Any) -> tuple[dict[str, RiskResult], str | None, float]:
    """Return the risks, the verdict on them alone and their CPU seconds. A fourth table is the reference."""
    return measure_case(prepare_audit(AuditJob.parse(settings), audit_sources(*[*tables, None][:4])))


def measure_case(case: Case) -> tuple[dict[str, RiskResult], str | None, float]:
    with open_store(None) as store:
        start = time.process_time()
        risks = assess_risks(case, [case.targets[0].synthetic], "row", LocalLab(store))
    if risks.failed:
        sys.exit(str(risks.failed))
    return risks.measured, judge(risks.findings, risks.doubts, case.job.budget)[0], time.process_time() - start


def shown(figure: Figure | list[float] | None) -> str:
    if figure is None:
        return "none"
    return "{:.2f} ({:.2f} to {:.2f})".format(*(figure if isinstance(figure, list) else [figure.risk, *figure.risk_ci]))


def adult() -> pd.DataFrame:
    return pd.read_csv(data_folder() / "tables/adult.data", names=ADULT.split(), skipinitialspace=True)


def stays() -> pd.DataFrame:
    frame = pd.read_csv(data_folder() / "tables/diabetic_data.csv.gz", keep_default_na=False, low_memory=False)
    return frame.drop_duplicates("patient_nbr")[STAYS.split()]


def tables() -> None:
    for path in sorted(path for path in (data_folder() / "tables").rglob("*") if path.is_file()):
        train, holdout, reference, fresh = quarters(read(path.name), 1000, seed=0)
        print(f"{path.name:<24} {len(train):>5} rows, {1 - train.duplicated(keep=False).mean():.0%} unique", end="")
        for name, synthetic in (("copy", train), ("fresh", fresh)):
            risks, verdict, _ = measure(train, holdout, synthetic, reference, budget={"max_risk": 0.3})
            print(f"   {name}: {verdict}", *(f"{risk.risk:.2f}" for risk in risks.values()), end="")
        print(flush=True)


def harmless(population: Table, sizes: tuple[int, int, int], **settings: Any) -> dict[str, RiskResult]:
    """Audit fresh rows of a table that was read once. `sizes` has the training, holdout and synthetic rows."""
    job = AuditJob.parse(settings)
    rows = Rows.of(population, np.arange(len(population))).shuffled(np.random.default_rng(job.seed))
    train, holdout, fresh, reference, _ = map(rows.take, np.split(np.arange(len(rows)), np.cumsum([*sizes, 300])))
    candidates = draw_candidates(train, holdout, job.max_rows, job.seed, "release")
    target = Target("release", train, holdout, candidates, fresh.table, None, holdout.table, holdout)
    return measure_case(Case(job, [target], reference.table, [], {}))[0]


def false_alarms(audits: int | str = AUDITS) -> None:
    people = adult()
    noise = np.random.default_rng(0).random(len(people)) < 0.03
    frames = [read(name) for name in ("adult.data", "abalone.csv", "winequality-white.csv", "birdstrikes.csv")]
    frames.append(people.assign(income=np.where((people["years"] > 10) ^ noise, "high", "low")))
    *usual, predictable = (read_tables({"train": frame}).tables["train"] for frame in frames)
    found: dict[str, list[dict[str, RiskResult]]] = {
        "equal tables": [],
        "a predictable secret": [],
        "unequal tables": [],
    }
    for seed in range(int(audits)):
        table, unequal = usual[seed % 4], (600, 100, 300) if seed % 8 < 4 else (100, 600, 300)
        found["equal tables"].append(harmless(table, (300, 300, 300), seed=3 * seed))
        found["a predictable secret"].append(harmless(predictable, (300, 300, 300), seed=3 * seed + 1, secret="income"))
        found["unequal tables"].append(harmless(table, unequal, seed=3 * seed + 2))
        if (seed + 1) % 20 == 0 or seed + 1 == int(audits):
            for kind, results in found.items():
                count_alarms(kind, results)


def count_alarms(kind: str, audits: list[dict[str, RiskResult]]) -> None:
    allowed = [int(binom.isf(0.025, len(audits), rate)) for rate in (0.025, 0.01, 0.01, 0.05)]
    print(f"{len(audits)} audits with {kind}; chance allows {allowed}")
    for name in audits[0]:
        risks = [audit[name] for audit in audits]
        print(
            f"  {name:<13} lower bound over 0: {sum(risk.significant for risk in risks)} for everyone, "
            f"{sum(bool(risk.confident and risk.confident.significant) for risk in risks)} confident, "
            f"{sum(bool(risk.subgroup) for risk in risks)} subgroup; p < 0.05: "
            f"{sum(risk.p_value < 0.05 for risk in risks)}; "
            f"mean risk {np.mean([risk.risk for risk in risks]):.3f}, "
            f"chance {np.mean([risk.chance for risk in risks]):.3f}",
            flush=True,
        )


def few_releases(frame: pd.DataFrame, secret: str, seed: int) -> Iterator[tuple[str, list[pd.DataFrame]]]:
    """Yield releases that keep a few true secrets: among fresh rows, or among real rows with shuffled secrets."""
    train, holdout, reference, fresh = (part.reset_index(drop=True) for part in quarters(frame, 2000, seed))
    shuffled = train.assign(**{secret: train[secret].sample(frac=1, random_state=seed).to_numpy()})
    rare = train["race"].isin(["Asian-Pac-Islander", "Hispanic"])
    for who, kept in (("2% of people", train.index < 40), ("a rare race", rare)):
        for rest, others in (("fresh rows", fresh), ("shuffled secrets", shuffled)):
            yield f"{who}, among {rest}", [train, holdout, pd.concat([train[kept], others[~kept]]), reference]


def few(seeds: int = 5) -> None:
    for frame, secret in ((adult(), "income"), (adult(), "job"), (adult(), "fnlwgt"), (stays(), "diag_1")):
        caught: dict[str, list[list[bool]]] = {}
        for seed in range(seeds):
            for name, frames in few_releases(frame, secret, seed):
                found = (measure(*frames, risks="inference", seed=seed, **named) for named in ({"secret": secret}, {}))
                caught.setdefault(name, []).append([secret in risks["inference"].columns for risks, _, _ in found])
        for name, outcomes in caught.items():
            declared, searched = np.sum(outcomes, axis=0)
            print(
                f"{secret:<8} {name:<40} named in {declared} of {seeds} with --secret, {searched} without", flush=True
            )


def anonymeter(python: str, frames: list[pd.DataFrame], link: list[list[str]], *flags: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        for role, frame in zip(ROLES, frames, strict=True):
            frame[list(frames[2])].astype(frames[0].dtypes[list(frames[2])], errors="ignore").to_parquet(
                f"{folder}/{role}.parquet", index=False
            )
        Path(folder, "link.json").write_text(json.dumps(link))
        command = [python, str(Path(__file__).with_name("anonymeter_peer.py")), folder, *flags]
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return json.loads(subprocess.check_output(command, env=environment | {"POLARS_MAX_THREADS": "1"}))


def generated() -> Iterator[tuple[str, list[pd.DataFrame]]]:
    housing = read("cal_housing.data").astype(float)
    for table, frame in (("Adult", adult()), ("housing", housing)):
        for name, rows, recipe in (("SMOTE", 2000, {"name": "smote"}), ("TabDDPM", 500, {"name": "tabddpm"} | TABDDPM)):
            train, holdout = np.split(frame.sample(3 * rows, random_state=0).index, [rows])
            train, holdout = frame.loc[train], frame.loc[holdout]
            sample = plan_synthesis(read_tables({"train": train}).tables["train"], parse_recipe(recipe), rows, 0)
            with open_store(os.environ.get("RAYTAB_BENCHMARK_STORE")) as store:
                yield f"{name} on {table}", [train, holdout, fit_and_sample(sample, LocalLab(store))[0]]


def peer(python: str, *folders: str) -> None:
    given = [(Path(folder).name, [pd.read_csv(f"{folder}/{role}.csv") for role in ROLES]) for folder in folders]
    for name, frames in (*generated(), *given):
        group = next((column for column in frames[0] if column not in frames[2]), None)  # Anonymeter has no people
        columns = list(frames[2])
        link = [columns[::2], columns[1::2]]
        theirs = anonymeter(python, frames, link, "--variants")
        # Anonymeter is told each secret and the two sets of columns, so raytab is too.
        ours = measure(*frames, secret=columns, link=link, data={"group": group})[0]
        secrets = {own.columns[0]: own for own in ours["inference"].by_columns}
        print(name)
        print(
            f"  singling out: {shown(ours['singling_out'])}, confident {shown(ours['singling_out'].confident)}; "
            f"Anonymeter {shown(theirs['singling_out'])}, univariate {shown(theirs['univariate'])}\n"
            f"  linkability: {shown(ours['linkability'])}; Anonymeter {shown(theirs['linkability'])}"
        )
        for variant in ("inference", "regression"):
            figures = {secret: figure for secret, figure in theirs[variant].items() if secret in secrets}
            clearest = max(figures, key=lambda secret: figures[secret][1::-1])
            behind = [
                f"{secret} {shown(secrets[secret])} against {shown(figure)}"
                for secret, figure in figures.items()
                if figure[1] > secrets[secret].risk_ci[1]
            ]
            print(
                f"  {variant}: {shown(ours['inference'])}; Anonymeter's clearest {shown(figures[clearest])}; mean of "
                f"{len(figures)} secrets {np.mean([secrets[secret].risk for secret in figures]):.2f} against "
                f"{np.mean([figure[0] for figure in figures.values()]):.2f}; behind on {behind}",
                flush=True,
            )


def speed(python: str) -> None:
    drawn = stays().sample(60_000, random_state=0)
    frames = [drawn[start::3] for start in range(3)]
    columns = list(drawn)
    _, _, ours = measure(*frames)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    theirs = anonymeter(python, frames, [columns[::2], columns[1::2]])["seconds"]
    total = sum(theirs.values())
    print(f"raytab: {ours:.1f} CPU s, {memory:.2f} GiB. Anonymeter: {total:.1f} CPU s, {theirs}. {ours / total:.3f}")
    print(f"raytab on 2,000 rows: {measure(*(frame[:2000] for frame in frames))[2]:.2f} CPU s")


if __name__ == "__main__":
    commands = {"tables": tables, "false-alarms": false_alarms, "few": few, "peer": peer, "speed": speed}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
