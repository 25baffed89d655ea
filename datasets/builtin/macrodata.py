"""MacrOData's OddBench and OvRBench (Ding et al., 2026), each set with its own training part.

The 200 sets odd-NAME and ovr-NAME are for developing detectors. The 100 sets board-NAME are the
leaderboard's, and no detector may be developed on those. The sets oddbench-NAME are all of OddBench
that we could obtain, as its published protocol has them.
"""

import csv
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from occbench.datasets.dataset import Dataset, RowMetadata
from occbench.datasets.files import DataFile
from occbench.datasets.registry import DATASETS, SCENARIOS, BuiltInScenario, Loader

PREFIXES = {"oddbench": "odd-", "ovrbench": "ovr-"}
BOARD_PREFIX = "board-"
WHOLE_PREFIX = "oddbench-"
MOST_ROWS = 100_000
MIRROR = (
    "https://raw.githubusercontent.com/psorus/Outformer/"
    "99aebce03692d1a21a4e9ccaac097fe2cc73eceb/benchmarks/"
)


def _load(file: DataFile) -> Dataset:
    # Some files also hold a pickled note, which is never read.
    with np.load(io.BytesIO(file.read()), allow_pickle=False) as arrays:
        train, test, test_labels = arrays["train"], arrays["test"], arrays["test_labels"]
    labels = np.append(np.zeros(len(train)), test_labels).astype(np.int64)
    return Dataset(
        np.vstack([train, test], dtype=np.float64),
        labels,
        needs_preparing=True,
        metadata=RowMetadata(is_test=np.arange(len(labels)) >= len(train)),
        split="official",
        prepare=("standardise",),
    )


def _load_sampled(file: DataFile) -> Dataset:
    """A larger set is cut to `MOST_ROWS`, with the same shares of training rows and anomalies."""
    dataset = _load(file)
    if (share := MOST_ROWS / len(dataset.X)) >= 1:
        return dataset
    rng, strata = np.random.default_rng(0), dataset.labels + dataset.metadata.is_test
    members = (np.flatnonzero(strata == each) for each in np.unique(strata))
    drawn = [rng.permutation(rows)[: max(1, round(share * len(rows)))] for rows in members]
    return dataset.select(np.sort(np.concatenate(drawn)))


def _listed(manifest: str, folder: str = "") -> Iterator[tuple[PurePosixPath, DataFile]]:
    text = Path(__file__).with_name(manifest).read_text(encoding="utf-8")
    for entry in csv.DictReader(text.splitlines()):
        path = entry["file"]
        yield PurePosixPath(path), DataFile(folder + path, entry["sha256"], (MIRROR + path,))


def _register(name: str, loader: Loader) -> None:
    DATASETS[name] = loader
    SCENARIOS[name] = BuiltInScenario(name, [0], [1])


FILES = {PREFIXES[path.parent.name] + path.stem: file for path, file in _listed("macrodata.csv")}
FILES |= {BOARD_PREFIX + p.stem: file for p, file in _listed("macrodata-board.csv", "leaderboard/")}
for _name, _file in FILES.items():
    _register(_name, partial(_load, _file))
for _path, _file in _listed("oddbench.csv"):
    _register(WHOLE_PREFIX + _path.stem, partial(_load_sampled, _file))
