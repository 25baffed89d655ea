"""MacrOData's OddBench and OvRBench (Ding et al., 2026), each set with its own training part.

The 200 sets odd-NAME and ovr-NAME are for developing detectors. The 100 sets board-NAME are the
leaderboard's, and no detector may be developed on those. The sets oddbench-NAME are all of OddBench
that we could obtain, as its published protocol has them.
"""

from pathlib import PurePosixPath

import numpy as np

from occbench.datasets.dataset import Dataset, RowMetadata
from occbench.datasets.files import GITHUB, DataFile, checksums_in
from occbench.datasets.registry import register_family

MOST_ROWS = 100_000
MIRROR = f"{GITHUB}psorus/Outformer/99aebce03692d1a21a4e9ccaac097fe2cc73eceb/benchmarks/"


def _load(file: DataFile) -> Dataset:
    # Some files also hold a pickled note, which is never read.
    with np.load(file.open(), allow_pickle=False) as arrays:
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


def _listed(manifest: str, under: str = "", folder: str = "") -> dict[str, DataFile]:
    """The files ``under`` a folder of the mirror, by their stems. They are kept in ``folder``."""
    return {
        PurePosixPath(path).stem: DataFile(folder + path, sha256, (MIRROR + path,))
        for path, sha256 in checksums_in(manifest).items()
        if path.startswith(under)
    }


BOARD = _listed("macrodata-board.csv", folder="leaderboard/")
register_family("odd-", _load, _listed("macrodata.csv", "oddbench/"))
register_family("ovr-", _load, _listed("macrodata.csv", "ovrbench/"))
register_family("board-", _load, BOARD)
register_family("oddbench-", _load_sampled, _listed("oddbench.csv"))
