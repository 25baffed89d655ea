"""The type of any array, and runs of True values, such as incidents among labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def true_runs(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return starts and stops, so that each run is ``mask[start:stop]``."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]
