"""The names of `occbench`."""

from occbench.benchmarks import Ranking, Results, merge, register_metric, run, verify
from occbench.benchmarks.audit import audit
from occbench.benchmarks.catalogue import catalogue
from occbench.benchmarks.models import Model, Monitor, fit, load, scan, schema, score, score_file
from occbench.comparison import compare
from occbench.datasets import Scenario, load_dataset, load_scenario
from occbench.datasets.schema import Schema
from occbench.detectors import Detector, load_plugin, register
from occbench.preflight import check, fetch
from occbench.presentation import report, scores, table
from occbench.standings import Leaderboard, leaderboard

# ruff: noqa: RUF022
# The reference page keeps this order.
__all__ = ["compare", "fit", "Model", "load", "score", "score_file", "Monitor", "scan"]
__all__ += ["schema", "Schema"]
__all__ += ["run", "audit", "Results", "Ranking", "table", "report", "scores", "verify", "merge"]
__all__ += ["leaderboard", "Leaderboard"]
__all__ += ["register", "register_metric", "load_plugin", "Detector", "check", "catalogue"]
__all__ += ["Scenario", "load_dataset", "load_scenario", "fetch"]
