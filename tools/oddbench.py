"""Keep a compact record of the suite oddbench, whose whole folder is too large to commit.

Run ``python tools/oddbench.py FOLDER --out results/oddbench``.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from occbench import Ranking, Results, load_dataset
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.benchmarks.records import provenance

OURS, RIVAL = "ensemble", "pyod-knn"
LARGE = 10_000  # Training rows. Beyond these, the ensemble learns from a sample.
FILES = """
Only the whole run has table.csv and runs.csv. Here, roc-auc.csv has each set's ROC-AUC.
"""


def by_set(results: Results) -> pd.DataFrame:
    """A row for each set: its training rows, and each detector's ROC-AUC, empty if it failed."""
    runs = results.runs
    aucs = runs.pivot(index="scenario", columns="detector", values="roc_auc")
    sizes = runs.groupby("scenario")["n_train"].max()
    return pd.concat([sizes, aucs[runs["detector"].unique()].round(5)], axis=1)


def leads(sets: pd.DataFrame) -> str:
    """The ensemble against PyOD's kNN, with and without the sets that it was developed on."""
    is_developed = sets.index.map(load_suite("oddbench").detectors[OURS].is_developed_on)
    rest = sets[~is_developed.to_numpy(bool)]
    parts = {
        "All": sets,
        "Developed on": sets.drop(index=rest.index),
        "The rest": rest,
        f"The rest, with over {LARGE:,} training rows": rest[rest["n_train"] > LARGE],
    }
    rows = [
        [name, len(part), part[OURS].mean(), part[RIVAL].mean(), lead.mean(), lead.sem()]
        for name, part in parts.items()
        for lead in [part[OURS] - part[RIVAL]]
    ]
    header = ["Sets", "Count", OURS, RIVAL, "Lead", "Its standard error"]
    table = pd.DataFrame(rows, columns=header).to_markdown(index=False, floatfmt=".4f")
    return f"# The ensemble's lead in mean ROC-AUC\n\n{table}\n"


def earlier_pca(name: str, dtype: type) -> float:
    """ROC-AUC by PyOD 2.0.5's PCA, which divides by a variance even if it is zero. NaN if so."""
    dataset = load_dataset(name)
    is_test = np.asarray(dataset.metadata.is_test)
    Z = StandardScaler().fit(dataset.X[~is_test]).transform(dataset.X).astype(dtype)
    pca = PCA().fit(Z[~is_test])
    with np.errstate(all="ignore"):
        scores = (cdist(Z[is_test], pca.components_) / pca.explained_variance_ratio_).sum(axis=1)
    return roc_auc_score(dataset.labels[is_test], scores) if np.isfinite(scores).all() else np.nan


def pca_versions(sets: pd.DataFrame) -> str:
    rows = [["As it ran", 0, sets["pyod-pca"].mean()]]
    for dtype in np.float64, np.float32:
        aucs = pd.Series([earlier_pca(name, dtype) for name in sets.index])
        rows.append(
            [f"PyOD 2.0.5's, in {dtype.__name__}", aucs.isna().sum(), aucs.fillna(0.5).mean()]
        )
    header = ["Formula", "Sets with infinite scores", "Mean ROC-AUC, with those as 0.5"]
    table = pd.DataFrame(rows, columns=header).to_markdown(index=False, floatfmt=".4f")
    return f"# PyOD's PCA, with and without its guard against zero variances\n\n{table}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    results, out = Results.load(arguments.folder), arguments.out
    (sets := by_set(results)).to_csv(out / "roc-auc.csv")
    (out / "table.md").write_text(Ranking.of(results).table() + FILES, "utf-8")
    (out / "ensemble.md").write_text(text := leads(sets), "utf-8")
    (out / "pca.md").write_text(pca_versions(sets), "utf-8")
    origin = provenance.load(results.folder)
    kept = {key: origin[key] for key in ("finished", "commit", "seed", "versions", "hardware")}
    (out / "origin.json").write_text(json.dumps(kept, indent=1) + "\n", "utf-8")
    print(text)


if __name__ == "__main__":
    main()
