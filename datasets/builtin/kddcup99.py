"""The 10% sample of KDD Cup 1999's network connections, from the UCI KDD archive."""

from typing import Any

import numpy as np

from occbench.datasets.dataset import Dataset
from occbench.datasets.files import DataFile
from occbench.datasets.registry import SCENARIOS, BuiltInScenario, register_dataset

FILE = DataFile(
    "kddcup99/kddcup.data_10_percent.gz",
    "f8c8267ebcd9c0ed1fd7d6277fe5bfff8732e9b7db8e61b873542b2a534b6f9a",
    (
        "https://ndownloader.figshare.com/files/5976042",
        "https://archive.ics.uci.edu/ml/machine-learning-databases/kddcup99-mld/"
        "kddcup.data_10_percent.gz",
    ),
)
_BLOCK_ROWS = 4096
_TEXT_COLUMNS = 1, 2, 3
_SYMBOLIC_COLUMNS = *_TEXT_COLUMNS, 6, 11, 20, 21  # As the set's description marks them.

SCENARIOS["kdd-satan"] = BuiltInScenario("kddcup99", ["normal"], ["satan"])
SCENARIOS["kdd-smurf"] = BuiltInScenario("kddcup99", ["normal"], ["smurf"])


@register_dataset("kddcup99")
def load() -> Dataset:
    """494,021 connections in 116 columns; normal, and 22 attacks such as satan and smurf."""
    features, labels = _read()
    codes = [features[column] for column in _TEXT_COLUMNS]
    quantities = [
        (values / values.max()).astype(np.float32)
        for column, values in enumerate(features)
        if column not in _TEXT_COLUMNS and values.any()  # Two columns are all zero.
    ]

    widths = [len(quantities), *(column.max() + 1 for column in codes)]
    X = np.zeros((len(labels), sum(widths)), dtype=np.float32)
    for start in range(0, len(X), _BLOCK_ROWS):  # Transposing is quick only within the cache.
        block = slice(start, start + _BLOCK_ROWS)
        X[block, : len(quantities)] = np.array([column[block] for column in quantities]).T
    for start, column in zip(np.cumsum(widths), codes, strict=False):
        X[np.arange(len(X)), start + column] = 1
    return Dataset(X, labels)


@register_dataset("kddcup99-raw")
def load_raw() -> Dataset:
    """The same connections in their own 41 columns, which each trial encodes and standardises."""
    features, labels = _read()
    X = np.column_stack(features).astype(np.float32)
    return Dataset(X, labels, categorical=_SYMBOLIC_COLUMNS, needs_preparing=True)


def _read() -> tuple[list[np.ndarray], np.ndarray]:
    """Return the columns, with text as codes, and the labels."""
    import pyarrow.csv

    options = pyarrow.csv.ReadOptions(autogenerate_column_names=True, use_threads=False)
    *features, labels = pyarrow.csv.read_csv(pyarrow.BufferReader(FILE.read()), options).columns
    columns = [
        _encoded(feature)[1] if column in _TEXT_COLUMNS else feature.to_numpy()
        for column, feature in enumerate(features)
    ]
    names, classes = _encoded(labels)
    return columns, np.array([name.rstrip(".") for name in names])[classes]


def _encoded(column: Any) -> tuple[list[str], np.ndarray]:
    import pyarrow.compute

    names = sorted(column.unique().to_pylist())
    return names, pyarrow.compute.index_in(column, pyarrow.array(names)).to_numpy()
