"""`check`: try a detector on easy data."""

from typing import Any

from occbench.benchmarks.planning.estimators import named
from occbench.detectors.checks import check_detector


def check(detector: Any) -> dict[str, str | None]:
    """Try a detector, by its name or as an estimator, on easy data.

    Return each requirement of the contract with what is wrong, or None if it is kept.
    """
    name, params = named(detector)
    return {each.requirement: each.problem for each in check_detector(name, **params)}
