"""Ranking a table's own rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import occbench
from occbench.cli import app
from occbench.commands import scan
from occbench.detectors import load_plugin

PLUGINS = """
import numpy as np
from occbench.detectors import register

@register("moody")
class Moody:
    '''Every fit has a scale of its own.'''
    def fit(self, X):
        self.shift, self.stretch = np.exp(3 * X[::7].sum() % 5), np.exp(X[::3].sum() % 5)

    def score_samples(self, X):
        return self.shift - self.stretch * np.linalg.norm(X, axis=1)
"""


def cloud(count, columns="abc"):
    rows = np.random.default_rng(0).normal(size=(count, len(columns)))
    return pd.DataFrame(rows, columns=list(columns))


def test_no_row_is_scored_by_a_model_that_saw_it():
    # To a model that saw it, every row is its own nearest neighbour, at no distance.
    table = cloud(200).set_axis(range(1000, 1200))
    table.loc[1017] = 4, -4, 4
    found = occbench.scan(table, "knn", params={"n_neighbors": 1}, threshold=0.1)
    assert found.anomaly_score.min() > 0 and found.anomaly_rank[1017] == 1
    assert found.anomaly_rank.equals(found.anomaly_score.rank(ascending=False).astype(int))
    assert found.is_anomaly.equals((found.anomaly_rank <= 20).astype(int))


@pytest.mark.parametrize("option", ["group", "time"])
def test_rows_that_belong_together_cannot_vouch_for_each_other(option):
    table = cloud(300).assign(unit=np.arange(300) // 20)
    table.loc[120:139, ["a", "b", "c"]] = 3 + table.loc[120:139, ["a", "b", "c"]] / 100
    together = occbench.scan(table, "knn", **{option: "unit"})
    apart = occbench.scan(table, "knn", ignore=["unit"], split="random")
    # In a log, the rows just after a fault still have it in their history.
    assert together.anomaly_rank.loc[120:139].max() <= {"group": 22, "time": 50}[option]
    assert apart.anomaly_rank.loc[120:139].min() > 250


def test_scores_are_comparable_across_folds(folder):
    Path("moody.py").write_text(PLUGINS)
    load_plugin("moody.py")
    found = occbench.scan(table := cloud(1000), "moody")
    assert found.anomaly_score.corr((table**2).sum(axis=1), method="spearman") > 0.98


def test_the_command_keeps_every_row_and_prints_the_worst(readings, folder):
    table = readings(200).astype({"id": "Int64"})
    table.loc[50, "temp"] = 31
    table.loc[9, table.columns != "id"] = None
    table.to_csv("plant.csv", index=False, sep=";", decimal=",")
    command = "scan plant.csv --detector knn --explain --ignore site --out ranked.csv"
    printed = CliRunner().invoke(app, command.split(), catch_exceptions=False).stdout
    ranked = pd.read_csv("ranked.csv", sep=";", decimal=",", dtype={"id": "Int64"})
    pd.testing.assert_frame_equal(ranked[table.columns], table)
    assert ranked.anomaly_rank[50] == 1 and ranked.is_anomaly[9]
    assert ranked.sort_values("anomaly_rank").is_anomaly.is_monotonic_decreasing
    assert "blank" in ranked.explanation[9] and ranked.explanation[50].startswith("temp")
    assert f"line 52: {ranked.anomaly_score[50]:.4g}  temp" in printed


def test_what_cannot_be_scanned_is_refused():
    with pytest.raises(ValueError, match="a scan needs 10"):
        occbench.scan(cloud(9), "knn")
    with pytest.raises(ValueError, match="the share of the rows to flag"):
        occbench.scan(cloud(50), "knn", threshold="native")
    with pytest.raises(ValueError, match="all have the same subject"):
        occbench.scan(cloud(50).assign(who="me"), "knn", group="who")


@pytest.mark.parametrize("n_machines", [1, 3])
def test_a_log_is_scanned_alike_in_batches_of_any_size(n_machines, monkeypatch):
    places = np.arange(1500)
    log = cloud(1500).assign(
        meter=np.random.default_rng(1).random(1500).cumsum(),
        machine=[f"m{at % n_machines}" for at in places],
        time=pd.to_datetime(places // n_machines, unit="h"),
    )
    log.loc[[400, 1203], "a"] = 30
    log.iloc[[7, 900]] = None
    whole = occbench.scan(log, explain=True)
    monkeypatch.setattr(scan, "LOG_BATCH_VALUES", 4 * 130)
    parts = occbench.scan(log, explain=True)
    pd.testing.assert_frame_equal(parts, whole, rtol=1e-9)
    assert parts.attrs == whole.attrs
    assert parts.explanation[[400, 1203]].str.startswith("a is far above").all()
