"""The folders under results/ open with today's code, and their tables are the ones it prints."""

import re
from pathlib import Path

import oddbench
import pandas as pd
import pytest

from occbench import Ranking, Results, run
from occbench.benchmarks.planning.suite_file import load_suite

RESULTS = Path(__file__).parents[2] / "results"
FOLDERS = sorted(path.parent.relative_to(RESULTS) for path in RESULTS.rglob("run.json"))
UNCOMMITTED = re.compile(r"\b(custom|demo|full)\b")


@pytest.mark.parametrize("name", [str(f) for f in FOLDERS if not UNCOMMITTED.search(str(f))])
def test_the_table_follows_from_the_runs(name):
    printed = Ranking.of(Results.load(RESULTS / name)).table()
    assert printed == (RESULTS / name / "table.md").read_text(encoding="utf-8")


def test_oddbenchs_summary_follows_from_its_record():
    sets = pd.read_csv(RESULTS / "oddbench/roc-auc.csv", index_col=0)
    assert sorted(sets.index) == sorted(load_suite("oddbench").scenarios)
    assert oddbench.leads(sets) == (RESULTS / "oddbench/ensemble.md").read_text("utf-8")
    table = (RESULTS / "oddbench/table.md").read_text("utf-8")
    for detector, mean in sets.drop(columns="n_train").mean().items():
        assert re.search(rf"\| OddBench \| {detector} +\| \**{mean:.3f}", table)


def test_a_few_of_oddbenchs_sets_refit_to_their_record(real_data, fits, tmp_path):
    pytest.importorskip("pyod")
    names = ["oddbench-AcademicPerformance", "oddbench-KidneyDisease"]
    runs = run(
        "oddbench", tmp_path, scenarios=names, detectors=["ensemble", "knn", "pyod-knn"]
    ).runs
    sets = pd.read_csv(RESULTS / "oddbench/roc-auc.csv", index_col=0)
    recorded = [sets.at[each] for each in zip(runs["scenario"], runs["detector"], strict=True)]
    assert list(runs["roc_auc"]) == pytest.approx(recorded, abs=0.002)
