"""Run suites of detectors on scenarios, and rank the results."""

from occbench.benchmarks.experiment import run
from occbench.benchmarks.ranking import Ranking
from occbench.benchmarks.results import Results
from occbench.benchmarks.suite import Suite
from occbench.benchmarks.suite_file import load_suite

__all__ = ["Ranking", "Results", "Suite", "load_suite", "run"]
