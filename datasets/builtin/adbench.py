"""ADBench's tabular sets (Han et al., 2022), each a data set and a scenario: adbench-NAME."""

import csv
import io
from functools import partial
from pathlib import Path

import numpy as np

from occbench.datasets.dataset import Dataset
from occbench.datasets.files import DataFile
from occbench.datasets.registry import DATASETS, SCENARIOS, BuiltInScenario

PREFIX = "adbench-"
MIRROR = (
    "https://raw.githubusercontent.com/Minqi824/ADBench/"
    "3dac8221081e190f157d78e93bfa8867f90d0965/adbench/datasets/Classical/"
)


def _load(file: str, sha256: str) -> Dataset:
    with np.load(
        io.BytesIO(DataFile(f"adbench/{file}", sha256, (MIRROR + file,)).read())
    ) as arrays:
        # The columns come in their raw units.
        return Dataset(arrays["X"].astype(np.float64), arrays["y"], prepare=("standardise",))


def _register_all() -> None:
    manifest = Path(__file__).with_name("adbench.csv").read_text(encoding="utf-8")
    for entry in csv.DictReader(manifest.splitlines()):
        name = PREFIX + entry["file"].removesuffix(".npz").partition("_")[2].lower()
        DATASETS[name] = partial(_load, **entry)
        SCENARIOS[name] = BuiltInScenario(name, [0], [1])


_register_all()
