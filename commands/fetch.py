"""`fetch`: get data sets ahead of a run."""

from pathlib import Path
from typing import Any

from occbench.benchmarks.planning.suite_file import built_in_suites, load_suite
from occbench.common.lists import as_list, names_by_reason
from occbench.common.wording import check_name
from occbench.datasets import DataUnavailableError, load_dataset
from occbench.datasets.builtin import vision
from occbench.datasets.registry import DATASETS

PAPERS_SETS = "mnist", "fashion-mnist", "kddcup99", "wisconsin"
MOST_REASONS = 5  # With no network, each of a hundred files would wait for its own time-out.


def fetch(names: Any = None) -> dict[str, tuple[int, ...]]:
    """Download and verify data sets, and return their shapes.

    A suite stands for all of its built-in sets. The default is the RBFDD paper's four.
    """
    wanted = [each for name in as_list(names) or PAPERS_SETS for each in _data_sets(name)]
    shapes, missing, ending = {}, {}, []
    for name in dict.fromkeys(wanted):
        try:
            shapes[name] = load_dataset(name).X.shape
        except DataUnavailableError as error:
            missing[name] = str(error)
            # A host's limit is one reason, however many files it holds back.
            if len(set(missing.values())) == MOST_REASONS:
                ending = ["Any others were not tried."]
                break
    if missing:
        lines = [f"{sets}: {why}" for why, sets in names_by_reason(missing).items()]
        raise DataUnavailableError("\n  ".join(["some data is unavailable.", *lines, *ending]))
    return shapes


def _data_sets(name: Any) -> list[str]:
    if name in DATASETS or str(name).startswith(vision.PREFIX):
        return [name]
    if not Path(name).suffix:
        check_name("data set or suite", name, [*built_in_suites(), *DATASETS])
    suite = load_suite(name)
    return [found for each in suite.scenarios if (found := suite.scenario(each).dataset)]
