"""Stop repeating once more repeats would change nothing that a reader would act on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import stats

from occbench.benchmarks.splitting.uncertainty import error_factor
from occbench.datasets.dataset import SplitKind

FEWEST_REPEATS = 3


@dataclass(frozen=True)
class Estimate:
    """A cell's mean, signed so that higher is better, and how far its 95% interval reaches."""

    mean: float
    margin: float

    @classmethod
    def of(cls, figures: list[float], split: SplitKind, n_learned: int, n_test: int) -> "Estimate":
        error = np.std(figures, ddof=1) * error_factor(split, len(figures), n_learned, n_test)
        return cls(float(np.mean(figures)), float(stats.t.ppf(0.975, len(figures) - 1) * error))


def checkpoints(repeats: int) -> Iterator[int]:
    """The counts short of ``repeats`` at which to look."""
    count = FEWEST_REPEATS
    while count < repeats:
        yield count
        count += (count + 1) // 2


def is_settled(rivals: list[Estimate], within: float) -> bool:
    """Whether each interval is narrow, or lies wholly below another."""
    floor = max((each.mean - each.margin for each in rivals), default=0)
    return all(each.margin <= within or each.mean + each.margin < floor for each in rivals)
