"""ADBench's tabular sets (Han et al., 2022), each a data set and a scenario: adbench-NAME."""

import numpy as np

from occbench.datasets.dataset import Dataset
from occbench.datasets.files import GITHUB, DataFile, checksums_in
from occbench.datasets.registry import register_family

MIRROR = f"{GITHUB}Minqi824/ADBench/3dac8221081e190f157d78e93bfa8867f90d0965/adbench/datasets/"
CHECKSUMS = checksums_in("adbench.csv")


def _load(name: str) -> Dataset:
    file = DataFile(f"adbench/{name}", CHECKSUMS[name], (f"{MIRROR}Classical/{name}",))
    with np.load(file.open()) as arrays:
        # The columns come in their raw units.
        return Dataset(arrays["X"].astype(np.float64), arrays["y"], prepare=("standardise",))


_FILES = {name.removesuffix(".npz").partition("_")[2].lower(): name for name in CHECKSUMS}
register_family("adbench-", _load, _FILES)
