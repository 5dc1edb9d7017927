"""Quality metrics beside SDMetrics 0.25 and SynthEval, which must be importable. Neither is a requirement.

python benchmarks/quality_peers.py
"""

import pandas as pd
from sdmetrics.reports.single_table import QualityReport
from syntheval.metrics import load_metrics
from timing import data_folder

from raytab.metrics.quality import fidelity, heuristics
from raytab.tables import TableOptions, read_tables

ROWS = 2000


def main() -> None:
    folder = data_folder() / "midst/train/tabddpm_1"
    files = {"train": folder / "train_with_id.csv", "synthetic": folder / "trans_synthetic.csv"}
    real, synthetic = (t.take(slice(ROWS)) for t in read_tables(files, TableOptions(preset="berka")).tables.values())
    names, categorical = real.schema.names, real.schema.categorical
    frames = [pd.DataFrame(table.values, columns=names) for table in (real, synthetic)]
    labels, numbers = (list(frames[0].columns[mask]) for mask in (categorical, ~categorical))

    report = QualityReport()
    columns = {name: {"sdtype": "categorical" if name in labels else "numerical"} for name in names}
    report.generate(*frames, {"columns": columns}, verbose=False)
    shape, pair_trends = report.get_properties()["Score"]

    def syntheval(metric: str, **settings: object) -> dict[str, float]:
        common = {
            "cat_cols": labels,
            "num_cols": numbers,
            "do_preprocessing": False,
            "verbose": False,
            "plot_figures": False,
        }
        return load_metrics()[metric](*frames, **common).evaluate(**settings)

    distances, marginals = fidelity.column_distances(real, synthetic), syntheval("ks_test", n_perms=10)
    pairs = {
        "shape (SDMetrics)": (1 - distances.mean(), shape),
        "pair trends (SDMetrics)": (fidelity.pair_trend_similarity(real, synthetic), pair_trends),
        "KS": (distances[~categorical].mean(), marginals["avg ks"]),
        "TVD": (distances[categorical].mean(), marginals["avg tvd"]),
        "correlation difference": (
            fidelity.correlation_difference(real, synthetic),
            syntheval("corr_diff", mixed_corr=False)["corr_mat_diff"],
        ),
        "mutual information difference": (
            fidelity.mutual_information_difference(real.values, synthetic.values),
            syntheval("mi_diff")["mutual_inf_diff"],
        ),
        "hitting rate": (heuristics.hitting_rate(real, synthetic), syntheval("hit_rate")["hit rate"]),
    }
    for name, (ours, theirs) in pairs.items():
        print(f"{name:<30} raytab {ours:.6f}  peer {theirs:.6f}")


if __name__ == "__main__":
    main()
