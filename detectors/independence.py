"""Test whether a detector is transductive: whether a score depends on the rest of its batch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from occbench.detectors._numerics.rows import Array


@dataclass(frozen=True)
class ScoredRows:
    """Some rows of one batch, or all of them, with the scores that they got in it."""

    score_samples: Callable[[Array], Array]
    rows: Array
    scores: Array
    training_std: float
    """The training scores' standard deviation, which tells real differences from rounding."""

    def agree_with(self, scores: Array) -> bool:
        return self._are_close(scores, self.scores)

    def are_random(self) -> bool:
        return not self._are_close(self.score_samples(self.rows), self.score_samples(self.rows))

    def depend_on_batch(self) -> bool:
        """Score the rows again in other batches. Scores that are random do not count."""
        half = (len(self.rows) + 1) // 2
        parts = np.s_[:half, : -half - 1 : -1, :1, -1:]
        are_same = (
            self._are_close(self.score_samples(self.rows[p]), self.scores[p]) for p in parts
        )
        return not all(are_same) and not self.are_random()

    def depend_on_order(self) -> bool:
        """Whether it reads a batch as a sequence, as a recurrent or sliding-window method does."""
        order = np.random.default_rng(0).permutation(len(self.rows))
        in_turn, shuffled = self.score_samples(self.rows), self.score_samples(self.rows[order])
        return not self._are_close(shuffled, in_turn[order]) and not self.are_random()

    def _are_close(self, scores: Array, others: Array) -> bool:
        # Far outliers would widen the tolerance until it hid everything.
        most_normal = self.scores[self.scores >= np.median(self.scores)]
        spread = max(self.training_std, float(most_normal.std()))
        return np.allclose(scores, others, rtol=1e-4, atol=1e-3 * spread)
