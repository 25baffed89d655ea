"""Count the copies of rows, which add nothing to a sample, apart from rows that tie by chance."""

import numpy as np

from occbench.detectors._numerics.rows import Array, row_hashes


def mean_copies(normal: Array, anomalous: Array) -> tuple[float, float]:
    """Return the normal rows for each independent one, and likewise the anomalies.

    Counts and categories make equal rows by chance. Shuffling each column of the normal rows keeps
    those ties and breaks up true copies, so the share that is then distinct discounts them.
    """
    per_distinct = [len(X) / _n_distinct(X) for X in (normal, anomalous)]
    if max(per_distinct) == 1:
        return 1, 1
    share = _n_distinct(np.random.default_rng(0).permuted(normal, axis=0)) / len(normal)
    of_normal, of_anomalous = (max(1, round(share * each, 3)) for each in per_distinct)
    return of_normal, of_anomalous


def _n_distinct(X: Array) -> int:
    return len(np.unique(row_hashes(X)))
