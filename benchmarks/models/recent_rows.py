"""Carry each series' latest rows from batch to batch, so that batches score as the whole would."""

import numpy as np
import pandas as pd

from occbench.datasets.dataset import Excerpt, RowMetadata
from occbench.datasets.preprocessing.history import LONG
from occbench.datasets.preprocessing.series import LONGEST_GAP, Series
from occbench.detectors._numerics.rows import Array

DEPTH = LONG + 2 * LONGEST_GAP  # A window of steps reaches further back, as does a counter's rate.


class RecentRows:
    def __init__(self, window: int = 0) -> None:
        self._depth = DEPTH + window
        self._kept: Excerpt | None = None

    def before(self, X: Array, metadata: RowMetadata) -> Excerpt:
        """Return the batch among its history, and remember it for the next."""
        batch, kept = Excerpt(X, metadata), self._kept
        arrived = batch[Series(metadata, len(X)).order].alone()
        every = _joined(kept, arrived) if kept else arrived
        n_later = pd.Series(series := _series(every)).groupby(series).cumcount(ascending=False)
        self._kept = every[n_later.to_numpy() < self._depth].alone()
        if not kept:
            return batch
        history = kept[np.isin(_series(kept), _series(batch))].alone()
        return _joined(history, batch)[len(history) :]


def _series(rows: Excerpt) -> Array:
    return np.zeros(len(rows)) if rows.metadata.group is None else rows.metadata.group


def _joined(earlier: Excerpt, later: Excerpt) -> Excerpt:
    return Excerpt(np.vstack([earlier.X, later.X]), earlier.metadata.joined(later.metadata))
