"""Compare `occbench fit` and `score` with anomalib's PatchCore, on a sample of the solar cells."""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from parts import ONE_THREAD
from sklearn.metrics import roc_auc_score

from occbench.benchmarks.report.markup import TextTable, markdown
from occbench.datasets import load_dataset

DRAWS = 2000


def lay_out(folder: Path, n_train: int, n_test: int) -> None:
    dataset, rng = load_dataset("elpv"), np.random.default_rng(0)
    assert dataset.photos is not None
    good, defective = (
        rng.permutation(np.flatnonzero(s)) for s in dataset.sides(["good"], ["defective"])
    )
    parts = {"train": good[n_test : n_test + n_train], "test/good": good[:n_test]}
    for name, places in (parts | {"test/defective": defective[:n_test]}).items():
        (folder / name).mkdir(parents=True)
        for path in dataset.photos.select(places).paths:
            shutil.copy(path, folder / name)


def timed(folder: Path, *commands: list[str]) -> tuple[float, str]:
    """Return the CPU seconds of some commands, with nothing cached, and what the last printed."""
    environment = os.environ | ONE_THREAD | {"OCCBENCH_CACHE": str(folder / "cache")}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = [subprocess.check_output(c, cwd=folder, env=environment, text=True) for c in commands]
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, printed[-1].strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="the Python that has anomalib")
    parser.add_argument("--out", type=Path, required=True, help="the file to write")
    parser.add_argument("--train", type=int, default=40, help="good images to train on")
    parser.add_argument("--test", type=int, default=40, help="images of each class to test on")
    options = parser.parse_args()
    occbench = [sys.executable, "-m", "occbench.cli"]
    script = str(Path(__file__).resolve().with_name("patchcore.py"))
    with tempfile.TemporaryDirectory() as name:
        lay_out(folder := Path(name), options.train, options.test)
        ours, _ = timed(
            folder,
            [*occbench, "fit", "train", "--out", "cells.model"],
            [*occbench, "score", "cells.model", "test", "--out", "ours.csv"],
        )
        python = os.path.abspath(shutil.which(options.python) or options.python)  # noqa: PTH100
        theirs, rival = timed(folder, [python, script, "train", "test", "theirs.csv"])
        scored = [
            pd.read_csv(folder / f"{side}.csv").sort_values("file") for side in ("ours", "theirs")
        ]

    labels = scored[0]["file"].str.contains("defective").to_numpy()
    scores = [frame["anomaly_score"].to_numpy() for frame in scored]
    draws = np.random.default_rng(0).integers(len(labels), size=(DRAWS, len(labels)))
    gaps = [np.subtract(*(roc_auc_score(labels[at], s[at]) for s in scores)) for at in draws]
    low, high = np.quantile(gaps, [0.025, 0.975])
    sides = zip(["patch-knn", f"PatchCore, {rival}"], scores, [ours, theirs], strict=True)
    rows = [
        [name, f"{roc_auc_score(labels, s):.3f}", f"{seconds:.0f}"] for name, s, seconds in sides
    ]
    note = (
        f"Both have their defaults, train on the same {options.train} good cells, and score "
        f"{options.test} good and {options.test} defective ones. The 95% bootstrap interval of the "
        f"difference in ROC-AUC is {low:+.3f} to {high:+.3f}. Times are for whole processes on one "
        "thread, with no features cached."
    )
    header = ["Detector", "ROC-AUC", "CPU seconds"]
    text = markdown(TextTable("Against anomalib's PatchCore", header, rows, notes=[note])) + "\n"
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
