"""Anonymeter's three risks for one release, as JSON. `risks.py` runs this in Anonymeter's own environment.

python benchmarks/anonymeter_peer.py FOLDER [--variants]

FOLDER has train, holdout and synthetic as Parquet, and link.json with two lists of columns. Every setting is
Anonymeter's default: 500 attacks, three columns a predicate, one neighbour, and numbers that must be equal.
`--variants` adds univariate singling out, and numbers that may be 5% off.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from anonymeter.evaluators import InferenceEvaluator, LinkabilityEvaluator, SinglingOutEvaluator


def figure(evaluator: InferenceEvaluator | LinkabilityEvaluator | SinglingOutEvaluator) -> list[float]:
    risk = evaluator.risk()
    return [float(risk.value), *map(float, risk.ci)]


def main(folder: Path, variants: bool) -> None:
    warnings.simplefilter("ignore")
    np.random.seed(0)  # noqa: NPY002 (its linkability and inference take no seed)
    train, holdout, synthetic = (
        pd.read_parquet(folder / f"{name}.parquet") for name in ("train", "holdout", "synthetic")
    )
    tables = {"ori": train, "syn": synthetic, "control": holdout}
    # Its correction for a control of another size can wipe out a real risk, so singling out is spared it.
    equal = tables | {"control": holdout.sample(min(len(train), len(holdout)), random_state=0)}
    link = json.loads((folder / "link.json").read_text())

    def inference(secret: str, regression: bool) -> list[float]:
        known = [name for name in train if name != secret]
        return figure(InferenceEvaluator(**tables, aux_cols=known, secret=secret, regression=regression).evaluate(1))

    # Numba compiles on first use, which is left out of the time.
    LinkabilityEvaluator(train[:20], synthetic[:20], link, n_attacks=5).evaluate(1)
    InferenceEvaluator(train[:20], synthetic[:20], link[0], link[1][0], n_attacks=5).evaluate(1)

    measures = {
        "singling_out": lambda: figure(SinglingOutEvaluator(**equal, seed=0).evaluate()),
        "linkability": lambda: figure(LinkabilityEvaluator(**tables, aux_cols=link).evaluate(1)),
        "inference": lambda: {secret: inference(secret, False) for secret in train},
    }
    if variants:
        measures["univariate"] = lambda: figure(SinglingOutEvaluator(**equal, seed=0).evaluate("univariate"))
        measures["regression"] = lambda: {secret: inference(secret, True) for secret in train.select_dtypes("number")}
    found: dict[str, object] = {}
    seconds = {}
    for name, measure in measures.items():
        start = time.process_time()
        found[name] = measure()
        seconds[name] = time.process_time() - start
    print(json.dumps(found | {"seconds": seconds}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--variants" in sys.argv)
