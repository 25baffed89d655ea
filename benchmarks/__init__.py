"""Run suites of detectors on scenarios, and rank the results."""

from occbench.benchmarks.experiment import run
from occbench.benchmarks.merging import merge
from occbench.benchmarks.metrics import register_metric
from occbench.benchmarks.planning.suite import Suite
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.benchmarks.verifying.verification import verify
from occbench.benchmarks.views import Ranking, Results

__all__ = ["Ranking", "Results", "Suite", "load_suite", "merge", "register_metric", "run", "verify"]
