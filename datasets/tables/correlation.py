"""Measure how alike a table's rows are: in time, and within a subject.

Columns are ranked first, so that neither units nor outliers matter. The rows' order plays no part.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from occbench.datasets.tables.parsing import Mask, Values

LEAST = 0.3  # A smaller correlation is ignored.
STANDARD_ERRORS = 4.5  # Independent rows exceed this once in 300,000 columns.
MOST_ROWS = 10_000


def are_autocorrelated(
    columns: Sequence[Values], time: Values, series: NDArray[Any], window: int | None = None
) -> Mask:
    """Whether each column is alike in rows of adjacent times: beyond a trend, with a ``window``."""
    moments = pd.DataFrame({"series": series, "time": time}).groupby(["series", "time"]).ngroup()
    ranks, rows = _first_ranks(columns, moments.to_numpy())
    moment = moments.to_numpy()[rows]
    windows = series[rows] * len(series) + moment // (window or len(series))
    ranks -= ranks.groupby(windows).transform("mean")
    means, window_of = ranks.groupby(moment).mean(), pd.Series(windows).groupby(moment).first()
    products = (means * means.shift())[window_of.diff() == 0]
    # The products' own spread gives the standard error, so one coincidence proves nothing.
    is_significant = products.sum() > STANDARD_ERRORS * np.sqrt((products**2).sum())
    return np.asarray(is_significant & (products.mean() > LEAST * (ranks**2).mean()))


def intraclass(columns: Sequence[Values], subjects: NDArray[Any]) -> float:
    """The share of the columns' variance that lies between subjects, beyond what chance gives."""
    ranks, rows = _first_ranks(columns, subjects)
    within = ranks - ranks.groupby(subjects[rows]).transform("mean")
    n_free = len(rows) - len(np.unique(subjects[rows]))
    shares = 1 - (within**2).sum() / max(n_free, 1) / ranks.var()
    return float(np.nan_to_num(shares.mean()))


def _first_ranks(
    columns: Sequence[Values], keys: NDArray[Any]
) -> tuple[pd.DataFrame, NDArray[Any]]:
    """Rank the rows with the lowest keys, and say which they are. A blank has the middle rank."""
    lowest = np.unique(keys)
    last = max(np.sort(keys)[:MOST_ROWS][-1], lowest[: MOST_ROWS // 1000][-1])
    rows = np.flatnonzero(keys <= last)
    ranks = pd.DataFrame(
        np.column_stack([np.empty((len(rows), 0)), *(c[rows] for c in columns)])
    ).rank()
    return (ranks - ranks.mean()).fillna(0), rows
