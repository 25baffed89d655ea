"""Test whether a detector is transductive: whether a score depends on the rest of its batch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from occbench.common.arrays import Array

TOLERANCE = 1e-3  # Of the scores' spread.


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
        rng, order = np.random.default_rng(0), np.arange(len(self.rows))
        # Half of the rows keep their places, so only the rows around them change.
        stays = rng.random(len(order)) < 0.5
        order[~stays] = rng.permutation(order[~stays])
        first, again, among_others = (
            self.score_samples(rows)[stays] for rows in (self.rows, self.rows, self.rows[order])
        )
        # A sequence method's scores move on many rows, and by more than any noise of its own.
        moved, noise = (np.quantile(abs(each - first), 0.75) for each in (among_others, again))
        return bool(moved > 2 * noise + TOLERANCE * self._spread)

    @property
    def _spread(self) -> float:
        # Far outliers would widen it until it hid everything.
        most_normal = self.scores[self.scores >= np.median(self.scores)]
        return max(self.training_std, float(most_normal.std()))

    def _are_close(self, scores: Array, others: Array) -> bool:
        return np.allclose(scores, others, rtol=1e-4, atol=TOLERANCE * self._spread)
