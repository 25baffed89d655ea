"""Stop early, once more repeats would hardly narrow any confidence interval that matters."""

from collections.abc import Iterator

from occbench.benchmarks.metrics import Metric
from occbench.benchmarks.statistics.confidence_intervals import Estimate

FEWEST_REPEATS = 3
SLACK = 0.1
"""An interval is settled if it is at most this much wider than all the repeats would leave it."""


def checkpoints(repeats: int) -> Iterator[int]:
    """The counts short of ``repeats`` at which to look."""
    count = FEWEST_REPEATS
    while count < repeats:
        yield count
        count += (count + 1) // 2


def is_settled(rivals: list[Estimate], metric: Metric, within: float, most_repeats: int) -> bool:
    """Whether each interval is narrow, or as narrow as the rows allow, or wholly behind another."""
    ends = [sorted(metric.sign * end for end in each.interval()) for each in rivals]
    floor = max((worst for worst, _ in ends), default=0)

    def will_do(estimate: Estimate, worst: float, best: float) -> bool:
        low, high = estimate.interval(most_repeats)
        return best < floor or best - worst <= max(2 * within, (1 + SLACK) * (high - low))

    return all(will_do(each, *own) for each, own in zip(rivals, ends, strict=True))
