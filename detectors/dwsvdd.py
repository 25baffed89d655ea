"""Density-weighted support vector data description, of Cha, Kim and Baek (2014)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.neighbours import nearest
from occbench.detectors.base import SearchSpace
from occbench.detectors.registry import register
from occbench.detectors.svdd import SVDD


@register("dwsvdd")
@dataclass(kw_only=True, eq=False, repr=False)
class DWSVDD(SVDD):
    """SVDD in which leaving out a row costs more where the rows are dense.

    With d_k the distance to the k-th nearest other training row::

        ρ_i = 1 − d_k(x_i) / max_j d_k(x_j)        0 ≤ α_i ≤ ρ_i·C        ν = 1 / (C·Σρ)

    This is a reconstruction: we could not read the paper's own equations.

    Parameters
    ----------
    n_neighbors : int
        k, or all the other rows if there are fewer. The other hyperparameters are `SVDD`'s.

    Examples
    --------
    The lone row at 10 has no weight, so the sphere leaves it out.

    >>> model = DWSVDD(kernel="linear", C=1, n_neighbors=1, threshold="native")
    >>> model.fit([[0], [1], [2], [10]]).predict([[2], [10]]).tolist()
    [1, -1]
    """

    n_neighbors: int = 5
    search_space: ClassVar[SearchSpace] = SVDD.search_space | {"n_neighbors": [2, 5, 20]}

    def _slack_weights(self, rows: Array, counts: Array) -> Array:
        self._require_positive("n_neighbors", whole=True)
        return density_weights(rows, counts, self.n_neighbors)


def density_weights(rows: Array, counts: Array, k: int) -> Array:
    """Return ρ for distinct rows that each occur ``counts`` times."""
    if len(rows) == 1:
        return np.ones(1)
    copies = np.minimum(counts, k + 1)  # Further copies are never among a row's k nearest.
    found = nearest(np.repeat(rows, copies, axis=0), k, share=True)
    reach = found.distances[np.cumsum(copies) - 1, -1]
    if np.ptp(reach) <= 1e-9 * reach.max():  # No row is denser than another.
        return np.ones(len(rows))
    return 1 - reach / reach.max()
