"""What the tables say of a run, and the ways to fit them to a paper."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from occbench import Ranking, Results, run
from occbench.benchmarks import metrics
from occbench.benchmarks.metrics import Metric
from occbench.benchmarks.records.run_json import ConfigRecord, ScenarioRecord
from occbench.benchmarks.report.markup import Bold
from occbench.benchmarks.report.page import write_report
from occbench.benchmarks.report.protocol_note import protocol
from occbench.benchmarks.report.rankings import ranked_table
from occbench.benchmarks.report.tables import TableStyle, document
from occbench.cli import app


def printed(*arguments):
    return CliRunner().invoke(app, ["table", *map(str, arguments)], catch_exceptions=False).stdout


def csv_of(ranking):
    return pd.read_csv(io.StringIO(ranking.table("csv")))


@pytest.mark.parametrize(
    ("style", "row", "n_bold"),
    [
        ({}, ["0.956 (1)", "0.956 (2)", "0.955 (3)"], 2),
        ({"decimals": 4, "ranks": False}, ["0.9564", "0.9557", "0.9552"], 1),
        ({"percent": True, "ranks": False}, ["95.6", "95.6", "95.5"], 2),
        ({"percent": True, "decimals": 0, "ranks": False}, ["96", "96", "96"], 3),
    ],
)
def test_cells_that_print_alike_are_bolded_alike(results_of, style, row, n_bold):
    ranking = Ranking.of(results_of({"a": [0.9564], "b": [0.9557], "c": [0.9552]}))
    ((_, *cells),) = ranked_table(ranking, TableStyle(**style)).rows
    assert cells == row
    assert [isinstance(cell, Bold) for cell in cells] == [place < n_bold for place in range(3)]


def test_latex_is_ready_to_paste(results_of):
    ranking = Ranking.of(results_of({"$k_1$ & co": [0.5, 0.7], "b": [0.4, 0.4]}), reference="b")
    text = ranking.table("latex", label="tab:main", transpose=True, ranks=False, math=True)
    assert re.findall(r"\\label\{(.*)\}", text) == ["tab:main", "tab:main-reference"]
    assert r"Detector & s0 & s1 & Mean \\" in text
    assert r"$k_1$ \& co & \textbf{0.500} & \textbf{0.700} & \textbf{0.600} \\" in text
    assert r"\$k\_1\$ \& co" in ranking.table("latex")


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        (None, {"label": r"a}\input{b"}, "a label has"),
        (None, {"decimals": -1}, "decimals must"),
        (None, {"form": "tex"}, "no format"),
        ("fit_seconds", {"percent": True}, "cannot be a percentage"),
    ],
)
def test_options_that_make_no_sense_are_refused(results_of, metric, options, message):
    with pytest.raises(ValueError, match=message):
        Ranking.of(results_of({"a": [0.5]}), metric).table(**options)


def test_results_are_a_table_in_a_notebook(results_of):
    results = results_of({"<b>": [0.5], "c": [0.25]})
    assert '<th scope="col">&lt;b&gt;</th>' in results._repr_html_()
    assert "<strong>0.250 (1)</strong>" in Ranking.of(results, "false_alarm_rate")._repr_html_()


@pytest.mark.parametrize("rule", ["test-share", "best"])
def test_a_threshold_from_the_test_labels_is_owned_up_to_in_every_table(results_of, rule):
    published = {"source": "them", "figures": {"a": {"s0": 0.5}}}
    results = results_of({"a": [0.5, 0.6], "b": [0.4, 0.4]}, reference="a", published=published)
    results.runs.loc[results.runs.detector == "a", "threshold"] = rule
    ranking = Ranking.of(results)
    for form, heading in (("markdown", "## "), ("latex", r"\caption"), ("html", "<h4>")):
        headings = [line for line in ranking.table(form).splitlines() if line.startswith(heading)]
        assert ["use test labels" in line for line in headings] == [True] * 4
    assert list(csv_of(ranking).uses_test_labels) == [True, False] * 2
    assert "use test labels" in document(Ranking.of(results_of({"a": [0.5]})), other=ranking)
    assert "test labels" not in Ranking.of(results, "roc_auc").table()


def test_the_note_describes_each_scenarios_real_protocol(results_of):
    cells = [
        ConfigRecord(scenario=s, label=d, detector=d, params={}, threshold=rule, prepare=steps)
        for s in ("s0", "s1")
        for d, rule, steps in (("a", 0.01, ["contrast", {"pca": 0.95}]), ("b", "best", []))
    ]
    stop = {"stopped_early": True, "stop_within": 0.01}
    results = results_of({name: [[0.5, 0.6]] * 2 for name in "ab"}, cells=cells, **stop)
    results.record.contamination = 0.2
    results.record.scenarios["s1"] = ScenarioRecord(
        split="ordered", train_fraction=0.5, mix=(97, 3)
    )
    results.runs["true_contamination"] = 0.034
    results.runs["n_calibration"] = (results.runs.detector == "a") * 10
    note = protocol(Ranking.of(results))
    for fact in (
        "On s0, training draws on a random 80%",
        "On s1, training draws on the earliest 50%",
        "40 training rows, and 10 more calibrate",
        "Anomalies are 3.4% of the training rows",
        "contrast, then pca 0.95 (for a); none (for b)",
        "1% false alarms, set on rows held out of training (for a)",
        "USES THE TEST LABELS to find the best threshold (for b)",
        "on s1 as in the whole data, with 3% anomalies",
        "stopped early, after 2 repeats",
    ):
        assert fact in note


@pytest.mark.parametrize(("scale", "text"), [(-400, "−240.000"), (1e-5, "0.00000600")])
def test_a_plug_ins_metric_need_not_lie_between_zero_and_one(results_of, scale, text):
    cost = Metric("cost", higher_is_better=False, largest=None, smallest=None)
    results = results_of({"a": [[0.5, 0.7]]}, many_rows=True, own_metrics={"cost": cost})
    results.record.configs[0].jackknife.bounds["cost"] = -1e5 * abs(scale), 1e5 * abs(scale)
    results.runs["cost"] = scale * results.runs.macro_f1
    ranking = Ranking.of(results, "cost")
    (cell,) = csv_of(ranking).itertuples()
    assert (cell.ci_low + cell.ci_high) / 2 == pytest.approx(0.6 * scale, rel=1e-3)
    assert f"| {text} ±" in ranking.table()


def test_a_plug_ins_metric_is_measured_again_at_another_threshold(lab, fits, monkeypatch):
    monkeypatch.setattr(metrics, "_registered", {})
    plugin = lab.plugin("""
        from occbench import register_metric
        register_metric("alarms", needs_threshold=True)(lambda truth, flagged: flagged.sum())
    """)
    run(lab.suite(detectors=["knn"], metric="alarms"), lab.out, plugins=[plugin])
    metrics._registered.clear()
    assert "## Alarms" in printed(lab.out)
    # There are 174 eights.
    assert "174.000 ± 0.000" in printed(lab.out, "--threshold", "test-share", "--plugin", plugin)


def test_a_searchs_losers_can_be_seen(lab, fits):
    grid = {"knn": {"grid": {"n_neighbors": [100, 1, -1]}}}
    suite = lab.suite(detectors=grid, metric="roc_auc", sweep={"contamination": [0, 0.1]})
    figures = run(suite, lab.out, repeats=1, exhaustive=True).candidates.figure
    rows = [
        line.split("|") for line in printed(lab.out, "--candidates").splitlines() if "=" in line
    ]
    assert [row[-2].strip() for row in rows] == ["chosen", "lost", "failed"] * 2
    assert [row[-3].strip() for row in rows] == [f"{f:.3f}".replace("nan", "–") for f in figures]
    as_csv = printed(lab.out, "--candidates", "--format", "csv")
    assert as_csv.count("\n") == 1 + len(Results.load(lab.out).candidates)


def test_hundreds_of_scenarios_are_summed_up_and_each_is_in_the_csv(results_of):
    figures = dict(zip("abc", np.random.default_rng(0).random((3, 200)), strict=True))
    figures["c"][:3] = np.nan
    published = {"source": "them", "figures": {"a": {f"s{i}": 0.5 for i in range(200)}}}
    results = results_of(figures, published=published)
    results.runs["warnings"] = results.runs.scenario + " is odd"
    ranking = Ranking.of(results)
    wins = (figures["a"] > figures["b"]).sum()
    assert f"{wins}–{200 - wins}" in ranking.table()
    assert f"{np.median(figures['b']):.3f}" in ranking.table()
    assert max(len(ranking.table(form).splitlines()) for form in ("markdown", "latex")) < 100
    assert csv_of(ranking).scenario.nunique() == 200
    page = write_report(results).read_text()
    assert "Rank against time" in page
    assert page.count("<tr>") < 100


def test_adbenchs_forty_three_are_each_shown(results_of):
    assert "| s42 " in Ranking.of(results_of({"a": [0.5] * 43})).table()
