"""Put a log's rows in order, though some came late, the clock was put back or it runs backwards."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from occbench.datasets.dataset import RowMetadata


def positions(metadata: RowMetadata, n_rows: int) -> NDArray[np.int64]:
    """Each row's place in order of time or, if the clock was put back, in the file."""
    in_file, time = np.arange(n_rows), metadata.time
    if time is None or not (n_backward := count_backward_steps(metadata)):
        return in_file
    steps = _steps(metadata)
    if n_backward > (steps > 0).sum():  # The newest come first.
        return positions(metadata[in_file[::-1]], n_rows)[::-1]
    # A clock that is put back shows some times again. Rows that came late only fill gaps.
    ticks = pd.DataFrame({"time": time, "series": metadata.group})[steps != 0]
    was_put_back = not is_shuffled(metadata) and ticks.duplicated().any()
    return in_file if was_put_back else np.argsort(np.argsort(time, kind="stable"))


def count_backward_steps(metadata: RowMetadata) -> int:
    return 0 if metadata.time is None else int((_steps(metadata) < 0).sum())


def is_shuffled(metadata: RowMetadata) -> bool:
    """Whether time runs backwards often, and not just where a few rows came late."""
    n_backward = count_backward_steps(metadata)
    return n_backward > 1 and bool(n_backward > (_steps(metadata) > 0).sum() / 10)


def _steps(metadata: RowMetadata) -> pd.Series:
    time = pd.Series(metadata.time)
    return time.diff() if metadata.group is None else time.groupby(metadata.group).diff()
