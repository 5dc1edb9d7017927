"""The model-free attacks and Gower features on Berka, beside Synth-MIA and `gower` where those can be imported.

python benchmarks/model_free.py [attacks] [gower]
"""

import importlib.util
import sys

import numpy as np
from timing import data_folder, race, seconds

from raytab.attacks import Evidence, Release
from raytab.attacks.ensemble.gower import gower_distances, gower_features
from raytab.attacks.registry import select_attacks
from raytab.tables import Table, TableOptions, read_tables


def berka() -> list[Table]:
    train = data_folder() / "midst/train"
    files = {
        "train": train / "tabddpm_1/train_with_id.csv",
        "synthetic": train / "tabddpm_1/trans_synthetic.csv",
        "reference": train / "tabddpm_2/train_with_id.csv",
    }
    return list(read_tables(files, TableOptions(preset="berka")).tables.values())


def attacks(members: Table, synthetic: Table, reference: Table) -> None:
    candidates = members.take(slice(2000))
    evidence = Evidence(Release("release", candidates, synthetic, None), 0, {"reference": reference})
    planned = select_attacks(["default"], {}, evidence.available).planned
    del planned["subsets"], planned["linkage"], planned["mama_mia"]  # Synth-MIA has nothing like them
    ours = seconds(lambda: [attack.score(evidence) for attack in planned.values()])
    print(f"raytab, {len(planned)} attacks on 2,000 × 20,000 × 20,000 rows: {ours:.1f} s")
    if not importlib.util.find_spec("synth_mia"):
        return
    from synth_mia import attackers

    # It gets category codes: its KDE fails on one-hot columns, and fewer columns only make it faster.
    mean, std = reference.values.mean(axis=0), reference.values.std(axis=0)
    arrays = [(table.values - mean) / std for table in (candidates, synthetic, reference)]
    total = 0.0
    for name in (
        "DCR",
        "DCRDiff",
        "DensityEstimate",
        "DOMIAS",
        "DPI",
        "MC",
        "LocalNeighborhood",
        "Classifier",
        "LOGAN",
        "GenLRA",
    ):
        took = seconds(lambda name=name: getattr(attackers, name)()._compute_attack_scores(*arrays))
        total += took
        print(f"  Synth-MIA {name}: {took:.1f} s", flush=True)
    print(f"Synth-MIA, 10 attacks: {total:.1f} s, {total / ours:.0f}× as long")


def gower(members: Table, synthetic: Table, reference: Table) -> None:
    candidates = members.take(slice(1000))
    if not importlib.util.find_spec("gower"):
        print(
            f"raytab, Gower features of 1,000 × 20,000 rows: "
            f"{race(lambda: gower_features(candidates, synthetic))[0]:.3f} s"
        )
        return
    from gower import gower_matrix

    def theirs() -> np.ndarray:
        return np.sort(gower_matrix(candidates.values, synthetic.values, cat_features=candidates.schema.categorical))

    slow, fast = race(theirs, lambda: gower_features(candidates, synthetic), rounds=3)
    gap = np.abs(theirs()[:, :50] - gower_distances(candidates, synthetic, 50)).max()
    print(
        f"Gower, 1,000 × 20,000 rows: package {slow:.2f} s, raytab {fast:.3f} s, {slow / fast:.0f}×; "
        f"values differ by {gap:.1g}"
    )


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ["attacks", "gower"]:
        {"attacks": attacks, "gower": gower}[chosen](*berka())
