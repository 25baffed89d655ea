"""The folders under results/ open with today's code, and their tables are the ones it prints."""

import re
from pathlib import Path

import pytest

from occbench.benchmarks import Ranking, Results

RESULTS = Path(__file__).parents[2] / "results"
FOLDERS = sorted(path.parent.relative_to(RESULTS) for path in RESULTS.rglob("run.json"))
UNCOMMITTED = re.compile(r"\b(custom|demo|full)\b")


@pytest.mark.parametrize("name", [str(f) for f in FOLDERS if not UNCOMMITTED.search(str(f))])
def test_the_table_follows_from_the_runs(name):
    printed = Ranking.of(Results.load(RESULTS / name)).table()
    assert printed == (RESULTS / name / "table.md").read_text(encoding="utf-8")
