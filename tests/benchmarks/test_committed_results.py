"""The folders under results/ open with today's code, and their tables are the ones it prints."""

from pathlib import Path

import pytest

from occbench.benchmarks import Ranking, Results

RESULTS = Path(__file__).parents[2] / "results"
FOLDERS = sorted(path.parent.relative_to(RESULTS) for path in RESULTS.rglob("run.json"))
UNCOMMITTED = {"custom", "demo"}


@pytest.mark.parametrize("name", [str(f) for f in FOLDERS if UNCOMMITTED.isdisjoint(f.parts)])
def test_the_table_follows_from_the_runs(name):
    printed = Ranking.of(Results.load(RESULTS / name)).table()
    assert printed == (RESULTS / name / "table.md").read_text(encoding="utf-8")
