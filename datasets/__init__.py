"""Built-in data sets, users' own tables and images, and the scenarios cut from them."""

# Each of these registers its data sets and scenarios.
from occbench.datasets.builtin import (  # noqa: F401
    adbench,
    arrhythmia,
    digits,
    elpv,
    kddcup99,
    logs,
    macrodata,
    mnist,
    wisconsin,
)
from occbench.datasets.dataset import Dataset, Scenario
from occbench.datasets.files import DataUnavailableError
from occbench.datasets.registry import load_dataset, load_scenario
from occbench.datasets.user_files import load_file

__all__ = [
    "DataUnavailableError",
    "Dataset",
    "Scenario",
    "load_dataset",
    "load_file",
    "load_scenario",
]
