"""Keep a compact record of the suite oddbench, whose whole folder is too large to commit.

Run ``python tools/oddbench.py FOLDER --out results/oddbench``.
"""

import argparse
import json
from pathlib import Path

import pandas as pd

from occbench.benchmarks import Ranking, Results, load_suite
from occbench.benchmarks.records import provenance

OURS, RIVAL = "ensemble", "pyod-knn"
LARGE = 10_000  # Training rows. Beyond these, the ensemble learns from a sample.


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    results, out = Results.load(arguments.folder), arguments.out
    (sets := by_set(results)).to_csv(out / "roc-auc.csv")
    (out / "table.md").write_text(Ranking.of(results).table(), "utf-8")
    (out / "ensemble.md").write_text(text := leads(sets), "utf-8")
    origin = provenance.load(results.folder)
    kept = {key: origin[key] for key in ("finished", "commit", "seed", "versions", "hardware")}
    (out / "origin.json").write_text(json.dumps(kept, indent=1) + "\n", "utf-8")
    print(text)


if __name__ == "__main__":
    main()
