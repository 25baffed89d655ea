"""What to do before a long run: check a detector, and fetch the data."""

from typing import Any

from occbench.benchmarks.planning.estimators import named
from occbench.common.lists import as_list
from occbench.datasets import DataUnavailableError, load_dataset
from occbench.detectors.checks import check_detector

PAPERS_SETS = "mnist", "fashion-mnist", "kddcup99", "wisconsin"


def check(detector: Any) -> dict[str, str | None]:
    """Try a detector, by its name or as an estimator, on easy data.

    Return each requirement of the contract with what is wrong, or None if it is kept.
    """
    name, params = named(detector)
    return {each.requirement: each.problem for each in check_detector(name, **params)}


def fetch(names: Any = None) -> dict[str, tuple[int, ...]]:
    """Download and verify data sets, by default the RBFDD paper's four, and return their shapes."""
    shapes, missing = {}, []
    for name in as_list(names) or PAPERS_SETS:
        try:
            shapes[name] = load_dataset(name).X.shape
        except DataUnavailableError as error:
            missing.append(f"{name}: {error}")
    if missing:
        raise DataUnavailableError("\n  ".join(["some data is unavailable.", *missing]))
    return shapes
