import io
from dataclasses import replace

import pandas as pd
import pytest

from occbench import Ranking, Results, run
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.benchmarks.records.run_json import ConfigRecord
from occbench.commands.audit import audit

NAN = float("nan")


@pytest.fixture
def paper(results_of):
    """Results beside a paper whose every figure is 0.9, with each change in its folder."""

    def make(ours, best=1.0, changes=(), **block):
        figures = {name: {f"s{i}": 0.9 for i in range(len(row))} for name, row in ours.items()}
        published = {"source": "them", "figures": figures, "changes": list(changes)} | block
        results = results_of(ours, published=published)
        results.runs["best_macro_f1"] = best
        for name in changes:
            if changes[name]:
                save(results_of(*changes[name]), results.folder / "changes" / name)
        return results

    def save(results, folder):
        results.record.configs += [
            ConfigRecord(scenario=s, label=d, detector=d, params={}, threshold="mean-std")
            for s, d in zip(results.runs.scenario, results.runs.detector, strict=True)
        ]
        replace(results, folder=folder).save()

    return make


def verdicts(results, **options):
    return list(Ranking.of(results, **options).verdicts.verdict)


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ({}, [True, True, False, False]),
        ({"tolerance": 0.01}, [False, True, False, False]),
        ({"spreads": {"a": {"s0": 0.001, "s2": 0.02, "s3": 0.02}}}, [True, True, True, False]),
    ],
)
def test_reproduced_is_within_the_tolerance_or_two_published_deviations(paper, block, expected):
    found = verdicts(paper({"a": [0.88, 0.905, 0.87, 0.95]}, **block))
    assert [verdict == "reproduced" for verdict in found] == expected


def test_beyond_any_threshold_is_a_figure_that_the_best_cut_does_not_reach(paper):
    results = paper({"a": [0.89, 0.5, 0.5, 0.5, NAN]}, best=[0.89, 0.899, 0.8996, NAN, NAN])
    assert verdicts(results) == ["reproduced", "beyond any threshold", "open", "open", "open"]
    counts = "1 reproduced, 0 explained, 1 beyond any threshold and 3 open"
    for form in ("markdown", "latex", "html"):
        assert counts in Ranking.of(results).table(form)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (({"a": [0.9, 0.9, 0.5]},), "explained"),
        (({"a": [0.9], "b": [0.9]}, ["s1"]), "explained"),
        (({"a": [0.5, 0.9, 0.9]},), "beyond any threshold"),  # It loses s0.
        (({"a": [NAN, 0.9, 0.9]},), "beyond any threshold"),
        (({"a": [0.9, 0.9]}, ["s1", "s2"]), "beyond any threshold"),  # It dodges s0.
        (({"a": [0.9]}, ["s1"]), "beyond any threshold"),
        (({"a": [0.9, 0.9, 0.9], "b": [0.9, 0.5, 0.9]},), "beyond any threshold"),
        (None, "beyond any threshold"),
    ],
)
def test_only_a_general_change_that_loses_nothing_explains(paper, change, verdict):
    results = paper({"a": [0.9, 0.5, 0.5], "b": [0.9] * 3}, best=0.8, changes={"x": change})
    assert verdicts(results)[1] == verdicts(results, detectors=["a"])[1] == verdict
    assert ("not run here (x)" in Ranking.of(results).table()) == (change is None)


def test_every_metrics_verdicts_are_in_the_csv(results_of):
    published = [
        {"source": "them", "figures": {"a": {"s0": 0.5}, "theirs": {"s0": 0.7}}},
        {"source": "them", "metric": "roc_auc", "figures": {"a": {"s1": 0.9}}},
    ]
    ranking = Ranking.of(results_of({"a": [0.5, 0.5]}, published=published))
    cells = pd.read_csv(io.StringIO(ranking.table("csv")), keep_default_na=False)
    assert cells[["scenario", "metric", "verdict"]].to_numpy().tolist() == [
        ["s0", "macro_f1", "reproduced"],
        ["s1", "macro_f1", ""],
        ["s1", "roc_auc", "open"],
    ]
    assert Ranking.of(ranking.results, "accuracy").verdicts.empty


def test_an_audit_runs_the_changes_and_the_folder_keeps_their_figures(lab, fits):
    knn = {"knn": {"params": {"n_neighbors": 100}}}
    figure = Ranking.of(run(lab.suite("theirs.yaml", detectors=knn), lab.folder / "theirs")).mean
    published = {"source": "them", "figures": figure.to_dict(), "tolerance": 1e-9}
    suite = lab.suite(detectors=["knn"], published=published | {"changes": "wide.yaml"})
    lab.suite("wide.yaml", extends="suite.yaml", detectors=knn)
    assert not load_suite(lab.folder / "wide.yaml").published[0].changes
    assert verdicts(run(suite, lab.out)) == ["open"]
    audit(suite, lab.out)
    assert "explained: wide" in (lab.out / "table.md").read_text()
    assert verdicts(Results.load(lab.out.rename(lab.folder / "moved"))) == ["explained"]


def test_published_figures_are_for_one_point_of_a_sweep(lab, fits):
    def suite(at):
        published = {"source": "them", "figures": {"knn": {"3-8": 0.9}}, "at": at}
        return lab.suite(detectors=["knn"], sweep={"train_rows": [10, 80]}, published=published)

    results = run(suite({"train_rows": 80}), lab.out)
    (ours,) = Ranking.of(results).verdicts.ours
    assert ours == pytest.approx(results.runs.query("train_rows == 80").macro_f1.mean())
    assert pd.read_csv(lab.out / "table.csv").verdict.notna().tolist() == [False, True]
    for wrong in ({"train_rows": 81}, {"rows": 80}):
        with pytest.raises(ValueError, match="no point"):
            load_suite(suite(wrong))
