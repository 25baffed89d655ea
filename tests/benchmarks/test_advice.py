"""What `occbench compare` concludes."""

import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from occbench import Ranking, Results, run
from occbench.benchmarks.analysis.advice import Performance, advice, recommended
from occbench.benchmarks.report.plots import drift_picture
from occbench.commands.compare import comparison_suite

pytestmark = pytest.mark.usefixtures("fits")


def plant(n=1000, shift=6.0, share=0.04):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["flow", "load", "temp"])
    is_bad = rng.permutation(n) < share * n
    table["flow"] += shift * is_bad
    return table.assign(status=np.where(is_bad, "bad", "ok"))


@pytest.fixture
def compared(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def compare(table, repeats=None, **reading):
        table.to_csv(file := tmp_path / "my plant.csv", index=False)
        suite = comparison_suite([file], label="status", normal=["ok"], **reading)
        return run(suite, "out", detectors=["knn", "ocsvm"], repeats=repeats)

    return compare


def test_it_names_a_detector_with_its_figures_at_the_files_own_mix(compared):
    results = compared(plant(), repeats=3)
    lead, command, _ = advice(Ranking.of(Results.load("out")))
    runs = results.runs[results.runs["detector"] == recommended(results)]
    caught, wrong = 40 * runs["detection_rate"], 960 * runs["false_alarm_rate"]
    assert lead.startswith(f"Use {recommended(results)}. It catches 100% ")
    assert lead.endswith(
        f"Where 4% of the rows are anomalies, as here, {(caught / (caught + wrong)).mean():.0%} "
        "of its alarms are real."
    )
    assert shlex.split(command)[:5] == ["occbench", "fit", "my plant.csv", "--from", "out"]


def test_labels_that_mean_nothing_give_no_advice_to_fit(compared):
    paragraphs = advice(Ranking.of(compared(plant(shift=0), repeats=3)))
    assert paragraphs[0].startswith("Nothing works: every detector is near chance.")
    assert "occbench fit" not in " ".join(paragraphs)


def test_flagging_nothing_is_not_recommended_although_it_ranks_first(compared):
    results = compared(plant(), repeats=2)
    idle = results.runs["detector"] == "knn"
    results.runs.loc[idle, ["macro_f1", "detection_rate", "false_alarm_rate"]] = 1, 0, 0
    assert recommended(results) == "ocsvm"


def test_luck_is_allowed_for():
    # Fisher's exact test gives 8 of 30 against 10 of 100 a one-sided p of 0.026.
    alone = Performance("a", 8 / 30, 0.1, 0.4, 0.63, n_normal=100, n_anomalous=30, n_rivals=1)
    assert (alone.works, alone.ranks_well) == (True, True)
    among_many = replace(alone, n_rivals=9)
    assert (among_many.works, among_many.ranks_well) == (False, False)
    assert not replace(alone, detection=0.12, n_normal=10**6, n_anomalous=10**6).works


def test_subjects_count_once_however_many_rows_they_have(compared):
    table = plant(600).assign(patient_id=np.arange(600) // 20)
    table["status"] = np.where(table["patient_id"] < 6, "bad", "ok")
    results = compared(table, repeats=2, group="patient_id")
    assert results.record.scenarios["my plant"].subjects == (24, 6)
    assert "subjects that training never saw" in advice(Ranking.of(results))[-1]


def test_drifting_rows_are_tested_on_two_fifths_and_the_drift_is_shown(compared):
    table = plant()
    table["temp"] += np.linspace(0, 20, len(table))
    results = compared(table, split="ordered")
    assert results.record.stopped_early
    assert (set(results.runs["n_train"]), set(results.runs["n_test_normal"])) == ({576}, {384})
    assert "Among the normal rows, temp drifts." in advice(Ranking.of(results))[-1]
    assert drift_picture(results).caption.startswith("Among the normal rows, temp drifts.")


def test_a_suite_of_benchmarks_gets_no_advice(lab):
    results = run(lab.suite(detectors=["knn"], repeats=1), lab.out)
    assert (advice(Ranking.of(results)), drift_picture(results), recommended(results)) == (
        [],
        None,
        "knn",
    )


@pytest.mark.parametrize(("split", "expected"), [("ordered", "ocsvm"), ("random", "knn")])
def test_a_near_tie_on_one_stretch_of_time_goes_to_the_better_ranking(compared, split, expected):
    results = compared(plant(), repeats=2, split=split)
    is_knn = results.runs["detector"] == "knn"
    results.runs["macro_f1"] = np.where(is_knn, 0.9, 0.88)
    results.runs["roc_auc"] = np.where(is_knn, 0.95, 0.99)
    assert recommended(results) == expected
    assert ("knn ranks first by macro-F1, but" in advice(Ranking.of(results))[-1]) == (
        split == "ordered"
    )


def test_copies_of_a_few_anomalies_prove_no_more_than_those_do(compared):
    table = plant(600, shift=0, share=4 / 600)
    table.loc[(table["status"] == "bad").idxmax(), "flow"] = 3.5  # One in four is caught, by luck.
    copies = np.where(table["status"] == "bad", 25, 1)
    results = compared(table.loc[table.index.repeat(copies)], repeats=3, split="random")
    assert results.runs["detection_rate"].min() >= 0.25
    assert "with 4 independent anomalies that could be luck" in advice(Ranking.of(results))[0]


def test_only_a_rival_that_works_is_offered_as_an_equal(compared):
    results = compared(plant(), repeats=2)
    assert "not significantly better than" in (basis := advice(Ranking.of(results))[-1])
    assert "only 2 repeats, the test can miss even a large difference" in basis
    results.runs.loc[results.runs["detector"] != recommended(results), "detection_rate"] = 0
    assert "significantly" not in advice(Ranking.of(results))[-1]


def test_rows_that_tie_by_chance_are_no_copies(compared):
    table = plant(3000, shift=0)
    is_bad = table["status"] == "bad"
    table[["flow", "load", "temp"]] = np.where(is_bad.to_numpy()[:, None], 3, table.iloc[:, :3] > 0)
    results = compared(table, repeats=2, split="random", keep=["flow", "load", "temp"])
    (scenario,) = results.record.scenarios.values()
    assert scenario.copies[0] == 1
    assert advice(Ranking.of(results))[0].startswith("Use ")


@pytest.mark.parametrize(
    ("copies", "few"),
    [((1, 8), "5 independent anomalies"), ((320, 1), "3 independent normal rows")],
)
def test_few_independent_rows_are_blamed_before_the_threshold(compared, copies, few):
    results = compared(plant(), repeats=2)
    scenarios = results.record.scenarios
    scenarios["my plant"] = scenarios["my plant"].model_copy(update={"copies": copies})
    results.runs[["detection_rate", "false_alarm_rate", "roc_auc"]] = 0.4, 0.3, 1
    assert f"with {few} that could be luck" in advice(Ranking.of(results))[0]
