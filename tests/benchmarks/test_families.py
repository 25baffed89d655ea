"""The table of pooled results for a suite's families of scenarios."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, recall_score, roc_auc_score

from occbench import Ranking, Results, merge, run, verify
from occbench.benchmarks.analysis.pooling import by_detector
from occbench.benchmarks.analysis.verdicts import Audit
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.benchmarks.report.families import family_tables
from occbench.benchmarks.report.page import page_text
from occbench.datasets.registry import SCENARIOS

SUITE = {
    "repeats": 2,
    "threshold": "mean-std",
    "scenarios": {
        "3-8": {"dataset": "digits", "normal": [3], "anomalous": [8]},
        "3-rest": {"dataset": "digits", "normal": [3]},
        "7-1": {"dataset": "digits", "normal": [7], "anomalous": [1]},
    },
    "families": {"Threes": "3-*", "Sevens": ["7-1"]},
    "detectors": {"pca": None, "one": {"detector": "pca", "params": {"n_components": 1}}},
    "published": [
        {"source": "A paper", "metric": "detection_rate", "figures": {"theirs": {"Threes": 0.78}}}
    ],
}


def cells(results, **options):
    (table,) = family_tables(Ranking.of(results, **options))
    frame = pd.DataFrame([*table.rows, *table.totals], columns=table.header)
    return frame.set_index(["Family", "Detector"])


def test_the_table_is_scikit_learns_metrics_on_the_joined_rows(tmp_path, fits):
    run(SUITE, tmp_path)
    results = Results.load(tmp_path)
    table, scores = cells(results), results.scores(detector="pca").query("scenario != '7-1'")
    repeats = [(e["is_anomalous"], e["is_flagged"]) for _, e in scores.groupby("repeat")]
    files = [e for _, e in scores.groupby(["scenario", "repeat"])]
    expected = {
        "ROC-AUC": [roc_auc_score(e["is_anomalous"], e["anomaly_score"]) for e in files],
        "F1": [f1_score(*each) for each in repeats],
        "Detection": [recall_score(*each) for each in repeats],
        "Misses": [1 - recall_score(*each) for each in repeats],
        "False alarms": [1 - recall_score(*each, pos_label=0) for each in repeats],
    }
    assert dict(table.loc["Threes", "pca"]) == {k: f"{np.mean(v):.3f}" for k, v in expected.items()}
    labels = repeats[0][0]
    assert table.at[("Threes", "flag every row"), "F1"] == f"{f1_score(labels, labels * 0 + 1):.3f}"
    assert list(table.loc["Threes", "theirs (published)"]) == ["–", "–", "0.78", "0.22", "–"]
    *by_family, mean = table.xs("pca", level="Detector")["F1"].astype(float)
    assert mean == pytest.approx(np.mean(by_family), abs=0.001)

    texts = [(tmp_path / name).read_text("utf-8") for name in ("table.md", "table.tex")]
    assert all("theirs (published)" in t for t in [*texts, page_text(results, None, lambda _: "")])
    assert verify(tmp_path, trials=1).agrees


def test_incidents_and_normal_rows_are_pooled_not_files():
    runs = pd.DataFrame({"n_test": [1100, 3100], "n_test_normal": [1000, 3000]}).assign(
        n_incidents=[1, 3], events_caught=[0, 1], delay=[100, 4], false_episodes=[8, 0]
    )
    runs = runs.assign(vus_pr=[0.2, 0.6], roc_auc=1, detection_rate=1, false_alarm_rate=0)
    found = by_detector(runs.assign(detector="a", repeat=0, status="ok"), ["a"]).loc["a"]
    names = ["events_caught", "delay", "false_episodes", "vus_pr"]
    assert list(found[names]) == pytest.approx([3 / 4, 112 / 4, 8 / 4, 0.4])


def test_a_part_of_a_family_says_so_until_a_merge_completes_it(tmp_path, fits):
    parts = [run(SUITE, tmp_path / name, scenarios=[name]) for name in ("3-8", "3-rest")]
    names = "pca", "one", "flag every row"
    assert list(cells(parts[0]).index) == [("Threes (1 of 2)", name) for name in names]
    assert ("Threes", "theirs (published)") in cells(merge(parts, tmp_path / "both")).index


def test_a_detector_that_failed_in_a_family_has_no_values_there(tmp_path, fits):
    results = run(SUITE, tmp_path)
    runs = results.runs.copy()
    runs.loc[runs.query("scenario == '3-8' and detector == 'one'").index[0], "status"] = "it broke"
    table = cells(replace(results, runs=runs))
    blank = table.index[(table == "–").all(axis=1)]
    assert list(blank) == [("Threes", "one"), ("Mean", "one")]


def test_each_point_of_a_sweep_has_a_table_and_the_first_has_the_published_rows(tmp_path, fits):
    changes = {"sweep": {"train_rows": [50, 100]}, "repeats": 1, "threshold": "best"}
    tables = family_tables(Ranking.of(run(SUITE | changes, tmp_path)))
    assert [len(table.rows) for table in tables] == [7, 6]
    assert all("use test labels" in table.title for table in tables)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"families": {"Threes": "4-*"}}, r"families.Threes: there is no scenario .* '4-\*'"),
        (
            {"published": {"source": "A paper", "figures": {"theirs": {"Threes": 0.5}}}},
            "there is no metric for a family called 'macro_f1'",
        ),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        load_suite(SUITE | change)


def test_the_suites_of_logs_have_each_built_in_log_in_one_family():
    families = load_suite("logs").families | load_suite("logs-artificial").families
    prefixes = "tep-", "skab-", "batadal-", "nab-", "occupancy", "jumpstarter-"
    logs = [name for name in SCENARIOS if name.startswith(prefixes)]
    assert sorted(name for each in families.values() for name in each) == sorted(logs)
    assert list(map(len, families.values())) == [21, 34, 2, 7, 1, 10, 10, 6]
    assert load_suite("skab").families == {"SKAB": families["SKAB"]}


def test_a_familys_published_value_gets_a_verdict_only_if_the_whole_family_ran(tmp_path, fits):
    runs = run(SUITE, tmp_path / "first").runs
    mean = runs.query("detector == 'pca' and scenario != '7-1'")["roc_auc"].mean()
    figures = {"pca": {"Threes": mean + 0.005}, "one": {"Threes": 0.1}, "theirs": {"Threes": 0.5}}
    published = {"source": "A paper", "metric": "roc_auc", "tolerance": 0.01, "figures": figures}
    one = SUITE["detectors"]["one"] | {"notes": {"Threes": "theirs has more components."}}
    noted = SUITE | {"published": published, "detectors": {"pca": None, "one": one}}
    audit = Audit.of(Ranking.of(run(noted, tmp_path / "whole")))
    assert {c.detector: audit.verdict(c) for c in audit.claims} == {
        "pca": "reproduced",
        "one": "open",
    }
    _, verdicts = (tmp_path / "whole" / "table.md").read_text("utf-8").split("## Verdicts")
    assert "one on Threes: theirs has more components." in verdicts
    part = run(SUITE | {"published": published}, tmp_path / "part", scenarios="3-8")
    assert not Audit.of(Ranking.of(part)).claims
