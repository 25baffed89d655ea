"""The two Wisconsin breast cancer sets, by W. H. Wolberg and others, from the UCI repository."""

import numpy as np

from occbench.datasets.dataset import Dataset
from occbench.datasets.files import DataFile
from occbench.datasets.preprocessing.steps import MinMax
from occbench.datasets.registry import SCENARIOS, BuiltInScenario, register_dataset

FILE = DataFile(
    "wisconsin/breast-cancer-wisconsin.data",
    "402c585309c399237740f635ef9919dc512cca12cbeb20de5e563a4593f22b64",
    (
        "https://archive.ics.uci.edu/ml/machine-learning-databases/breast-cancer-wisconsin/"
        "breast-cancer-wisconsin.data",
    ),
)
BENIGN = 2

for _name in "wisconsin", "wisconsin-diagnostic":
    SCENARIOS[_name] = BuiltInScenario(_name, ["benign"], ["malignant"])


@register_dataset("wisconsin")
def load_original() -> Dataset:
    """The Original set's 683 complete rows in 9 columns; benign and malignant."""
    table = np.genfromtxt(FILE.open(), delimiter=",")
    table = table[~np.isnan(table).any(axis=1)]
    labels = np.where(table[:, -1] == BENIGN, "benign", "malignant")
    return Dataset(_min_max(table[:, 1:-1]), labels)  # The first column is an ID.


@register_dataset("wisconsin-diagnostic")
def load_diagnostic() -> Dataset:
    """The Diagnostic set's 569 rows in 30 columns; benign and malignant. Needs no download."""
    from sklearn.datasets import load_breast_cancer

    cancer = load_breast_cancer()
    return Dataset(_min_max(cancer.data), cancer.target_names[cancer.target])


def _min_max(X: np.ndarray) -> np.ndarray:
    return MinMax.fit(X, by_column=True).transform(X)
