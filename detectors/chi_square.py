"""The default detector for logs: the χ² control chart, on columns that are already whitened."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from occbench.common.arrays import Array
from occbench.detectors._numerics.rows import map_blocks, squared_norms
from occbench.detectors.base import Detector
from occbench.detectors.registry import register


@register("chi-square")
@dataclass(kw_only=True, eq=False, repr=False)
class ChiSquare(Detector):
    """A row's mean squared distance from the training mean, on a log scale.

    ::

        score = −log(1 + ‖x − μ‖² / d)

    It does not rescale the columns, so each keeps the weight that the preprocessing gave it.
    After the step ``history`` it is the mean of that step's six control charts.

    Parameters
    ----------
    threshold, random_state
        See `Detector`.

    Examples
    --------
    >>> chart = ChiSquare(threshold="mean-std").fit([[-1, 0], [0, 0], [1, 0]])
    >>> chart.explain([[1, 3]]).tolist()
    [[1.0, 9.0]]
    """

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> None:
        self.centre_ = X.mean(axis=0, dtype=np.float64)

    def _score(self, X: Array) -> Array:
        squares = map_blocks(lambda block: squared_norms(block - self.centre_), X)
        return -np.log1p(squares / X.shape[1])

    def explain(self, X: ArrayLike) -> Array:
        """Return each column's term of the sum."""
        return np.square(self._validated(X) - self.centre_)
