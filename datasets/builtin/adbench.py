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
    content = DataFile(f"adbench/{file}", sha256, (MIRROR + file,)).read()
    with np.load(io.BytesIO(content)) as arrays:
        # The columns come in their raw units.
        return Dataset(arrays["X"].astype(np.float64), arrays["y"], prepare=("standardise",))


_MANIFEST = Path(__file__).with_name("adbench.csv").read_text(encoding="utf-8")
for _entry in csv.DictReader(_MANIFEST.splitlines()):
    _name = PREFIX + _entry["file"].removesuffix(".npz").partition("_")[2].lower()
    DATASETS[_name] = partial(_load, **_entry)
    SCENARIOS[_name] = BuiltInScenario(_name, [0], [1])
