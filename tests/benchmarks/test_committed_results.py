"""The folders under results/ open with today's code, and their tables are the ones it prints."""

from pathlib import Path

import pytest

from occbench.benchmarks import Ranking, Results
from occbench.benchmarks.report.tables import document

RESULTS = Path(__file__).parents[2] / "results"
SUITES = ["table2", "table3", "table3-fair", "tuned", "adbench", "kcm", "dwsvdd", "one-vs-rest"]
AUDITS = sorted(f"audit/{path.parent.name}" for path in RESULTS.glob("audit/*/run.json"))


@pytest.mark.parametrize("name", SUITES + AUDITS)
def test_the_table_follows_from_the_runs(name):
    printed = document(Ranking.of(Results.load(RESULTS / name)))
    assert printed == (RESULTS / name / "table.md").read_text(encoding="utf-8")
