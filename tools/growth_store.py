"""Time the store, the tables and the report at Table 2's number of trials, and ten times that."""

import tempfile
from pathlib import Path

import numpy as np
import yaml
from measuring import measure_command
from parts import Part, table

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
RUN = "run", "suite.yaml", "--out", "out", "--plugin", "centroid.py", "--jobs", "1"
STEPS = {
    "run, from nothing": RUN,
    "run, finished": RUN,
    "table": ("table", "out"),
    "table --threshold": ("table", "out", "--threshold", "0.01"),
    "report": ("report", "out"),
}
METHOD = """\
CPU seconds and peak memory of each command with its one worker, with a detector that costs \
nothing."""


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


def store(share: float) -> Part:
    rows = []
    for repeats in (max(2, round(share * count)) for count in REPEATS):
        with tempfile.TemporaryDirectory() as scratch:
            prepare(folder := Path(scratch), repeats)
            row: dict[str, float] = {"trials": N_SCENARIOS * N_DETECTORS * repeats}
            for step, arguments in STEPS.items():
                row[f"{step} seconds"], row[f"{step} mb"], _ = measure_command(folder, *arguments)
            rows.append(row | {"store_mb": (folder / "out" / "store.sqlite").stat().st_size / 1e6})
    steps = {step: f"{{{step} seconds:.1f}} s, {{{step} mb:.0f}} MB" for step in STEPS}
    columns = {"Trials": "{trials:,}", **steps, "Size of the store": "{store_mb:.0f} MB"}
    return Part("The harness at ten times the trials", rows, [METHOD, table(rows, columns)])
