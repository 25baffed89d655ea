"""Time the store, the tables and the report at Table 2's number of trials, and ten times that."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL, Popen

import numpy as np
import yaml

from occbench.benchmarks.report.markup import TextTable, markdown

N_SCENARIOS, N_DETECTORS, ROWS_PER_CLASS = 7, 4, 7000
REPEATS = (20, 200)
# The fits cost next to nothing, so what is timed is the harness.
PLUGIN = """
from sklearn.base import BaseEstimator
from occbench.detectors import register

@register("centroid")
class Centroid(BaseEstimator):
    def __init__(self, power=2):
        self.power = power
    def fit(self, X):
        self.mean_ = X.mean(axis=0)
        return self
    def score_samples(self, X):
        return -(abs(X - self.mean_) ** self.power).sum(axis=1)
"""
RUN = "run", "suite.yaml", "--out", "out", "--plugin", "centroid.py"
STEPS = {
    "run, from nothing": RUN,
    "run, finished": RUN,
    "table": ("table", "out"),
    "table --threshold": ("table", "out", "--threshold", "0.01"),
    "report": ("report", "out"),
}


def prepare(folder: Path, repeats: int) -> None:
    labels = np.repeat(np.arange(N_SCENARIOS + 1), ROWS_PER_CLASS)
    X = np.random.default_rng(0).normal(labels[:, None], size=(len(labels), 4))
    np.savez(folder / "rows.npz", X=X, y=labels)
    suite = {
        "repeats": repeats,
        "scenarios": {
            f"class-{label}": {"file": "rows.npz", "normal": label, "anomalous": label + 1}
            for label in range(N_SCENARIOS)
        },
        "detectors": {
            f"power-{power}": {"detector": "centroid", "params": {"power": power}}
            for power in range(1, N_DETECTORS + 1)
        },
    }
    (folder / "suite.yaml").write_text(yaml.safe_dump(suite))
    (folder / "centroid.py").write_text(PLUGIN)


def measured(folder: Path, arguments: tuple[str, ...]) -> str:
    began = time.perf_counter()
    command = [sys.executable, "-m", "occbench.cli", *arguments]
    _, status, usage = os.wait4(Popen(command, cwd=folder, stdout=DEVNULL, stderr=DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"occbench {' '.join(arguments)} failed")
    return f"{time.perf_counter() - began:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder to write")
    out, columns = parser.parse_args().out, []
    for repeats in REPEATS:
        with tempfile.TemporaryDirectory() as scratch:
            prepare(folder := Path(scratch), repeats)
            column = [measured(folder, arguments) for arguments in STEPS.values()]
            size = (folder / "out" / "store.sqlite").stat().st_size
            columns.append([*column, f"{size / 2**20:.0f} MB"])
    names = [*STEPS, "size of the store"]
    header = ["Command", *(f"{N_SCENARIOS * N_DETECTORS * n:,} trials" for n in REPEATS)]
    note = (
        "Wall time, and the peak memory of the largest process, with a detector that costs nothing."
    )
    rows = [list(row) for row in zip(names, *columns, strict=True)]
    text = (
        markdown(TextTable("The harness at ten times the trials", header, rows, notes=[note]))
        + "\n"
    )
    out.mkdir(parents=True, exist_ok=True)
    (out / "store.md").write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
