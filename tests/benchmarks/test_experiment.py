"""The protocol, from a suite to its folder."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from occbench import Ranking, Results, run
from occbench.benchmarks.report.page import write_report
from occbench.benchmarks.report.tables import document
from occbench.datasets import DataUnavailableError, load_scenario
from occbench.datasets.dataset import RowMetadata
from occbench.datasets.registry import DATASETS
from occbench.detectors import OCSVM
from occbench.models.from_comparison import winning_configs

UNKNOWN = RowMetadata(), RowMetadata()
TWO_WITH_THE_SAME_NORMAL_ROWS = {
    "3-8": {"dataset": "digits", "normal": [3], "anomalous": [8]},
    "3-rest": {"dataset": "digits", "normal": 3},
}


def numbers(results):
    return results.runs.drop(columns=["fit_seconds", "score_seconds"]).reset_index(drop=True)


def test_a_row_of_runs_csv_is_what_scikit_learn_gives_on_the_same_split(lab, fits):
    scenarios = {"wisconsin-diagnostic": {"standardise": True}}
    detectors = {"ocsvm": {"params": {"nu": 0.2, "gamma": 0.02, "tol": 1e-8}}}
    run(lab.suite(scenarios=scenarios, detectors=detectors, repeats=1), lab.out)

    data, ((trial,),) = load_scenario("wisconsin-diagnostic"), fits
    rows, _ = trial.split.rows(trial.facts, UNKNOWN)
    scaler = StandardScaler().fit(data.normal[rows.train])
    X = scaler.transform(data.normal[rows.train])
    Z = scaler.transform(np.vstack([data.normal[rows.test], data.anomalous]))
    y = np.arange(len(Z)) >= len(rows.test)
    model = OneClassSVM(nu=0.2, gamma=0.02, tol=1e-9).fit(X)
    own, scores = model.score_samples(X), model.score_samples(Z)

    (row,) = pd.read_csv(lab.out / "runs.csv").itertuples()
    assert (row.status, row.n_train, row.n_test) == ("ok", 285, 72 + 212)
    assert row.roc_auc == pytest.approx(roc_auc_score(y, -scores))
    assert row.macro_f1 == pytest.approx(
        f1_score(y, scores < own.mean() - own.std(), average="macro")
    )


def test_adding_a_detector_or_a_scenario_changes_no_other_number(lab, fits):
    alone = run(lab.suite(detectors=["rbfdd"]), lab.folder / "alone")
    suite = lab.suite(detectors=["iforest", "rbfdd"], scenarios=TWO_WITH_THE_SAME_NORMAL_ROWS)
    together = numbers(run(suite, lab.out))
    same = together[(together.detector == "rbfdd") & (together.scenario == "3-8")]
    pd.testing.assert_frame_equal(same.reset_index(drop=True), numbers(alone))


def test_scenarios_with_the_same_normal_rows_share_a_fit(lab, fits):
    results = run(lab.suite(detectors=["knn"], scenarios=TWO_WITH_THE_SAME_NORMAL_ROWS), lab.out)
    assert (len(fits), len(results.runs)) == (3, 6)


def test_a_finished_run_fits_nothing_and_changes_no_file(lab, fits):
    suite = lab.suite(detectors=["knn"])
    run(suite, lab.out)
    before = {path.name: path.read_bytes() for path in lab.out.iterdir()}
    run(suite, lab.out)
    assert len(fits) == 3
    assert {path.name: path.read_bytes() for path in lab.out.iterdir()} == before
    provenance = json.loads(before["provenance.json"])
    assert provenance["data"]["3-8"]["normal_rows"] == 183
    assert provenance["versions"]["numpy"] == np.__version__


def test_a_variation_reuses_trials_and_leaves_the_suites_tables_alone(lab, fits, monkeypatch):
    monkeypatch.chdir(lab.folder)
    suite = lab.suite(detectors=["knn", "ocsvm"])
    table = run(suite).folder / "table.md"
    before = table.read_text()
    fits.clear()
    varied = run(suite, detectors=["knn", "lof"], repeats=2)
    assert [fit[0].detector for fit in fits] == ["lof", "lof"]
    assert set(varied.runs.threshold) == {"mean-std"}
    assert (varied.folder, table.read_text()) == (table.parent / "custom", before)


@pytest.mark.parametrize("rule", [0.2, "mean-std", "native"])
def test_a_held_out_fit_serves_every_rule_without_a_refit(lab, fits, rule):
    run(lab.suite(detectors=["ocsvm"], scenarios=["wisconsin-diagnostic"], threshold=0.05), lab.out)
    changed = Results.load(lab.out).at_threshold(rule)
    assert len(fits) == 3

    data, (trial,) = load_scenario("wisconsin-diagnostic"), fits[0]
    X = data.normal[trial.split.rows(trial.facts, UNKNOWN)[0].train]
    model = OCSVM(threshold=0.3, random_state=trial.split.detector_seed(trial.facts)).fit(X)
    caught = model.score_samples(data.anomalous) < model.calibration_.threshold(rule)
    assert changed.runs.detection_rate[0] == caught.mean()
    assert changed.runs.detection_rate[0] != Results.load(lab.out).runs.detection_rate[0]


def test_a_fit_on_all_rows_cannot_serve_a_rate_and_names_the_run_that_can(lab, fits):
    results = run(lab.suite(detectors=["ocsvm", "knn"]), lab.out)
    with pytest.raises(ValueError, match=r"occbench run SUITE --threshold 0\.05"):
        results.at_threshold(0.05)
    (problem,) = results.at_threshold("native").problems()
    assert problem.startswith("knn failed")
    assert "no boundary" in problem


def test_a_folder_without_its_store_still_gives_its_tables(lab, fits):
    run(lab.suite(detectors=["ocsvm", "knn"]), lab.out)
    copy = shutil.copytree(lab.out, lab.folder / "copy", ignore=shutil.ignore_patterns("store*"))
    assert document(Ranking.of(Results.load(copy))) == (lab.out / "table.md").read_text()
    with pytest.raises(ValueError, match="needs the scores"):
        Results.load(copy).at_threshold("native")


def test_a_missing_data_set_does_not_stop_the_others(lab, fits, monkeypatch):
    monkeypatch.setenv("OCCBENCH_DATA", str(lab.folder))
    results = run(
        lab.suite(detectors=["knn"], scenarios=["wisconsin", "wisconsin-diagnostic"]), lab.out
    )
    assert set(results.runs.scenario) == {"wisconsin-diagnostic"}
    (problem,) = results.problems()
    assert str(lab.folder / "wisconsin" / "breast-cancer-wisconsin.data") in problem
    assert "unavailable" in (lab.out / "table.md").read_text()
    assert str(lab.folder) not in (lab.out / "run.json").read_text()


def test_a_run_that_lacks_data_does_not_replace_the_suites_whole_tables(lab, fits, monkeypatch):
    def lose_the_digits():
        raise DataUnavailableError("gone")

    monkeypatch.chdir(lab.folder)
    scenarios = TWO_WITH_THE_SAME_NORMAL_ROWS | {"wisconsin-diagnostic": None}
    whole = run(lab.suite(detectors=["knn"], scenarios=scenarios))
    monkeypatch.setitem(DATASETS, "digits", lose_the_digits)
    assert run(lab.folder / "suite.yaml").folder == whole.folder / "custom"
    assert not Results.load(whole.folder).problems()


def test_a_file_of_the_users_is_never_overwritten(lab, fits):
    (lab.folder / "table.csv").write_text("mine")
    with pytest.raises(ValueError, match=r"would overwrite .*table\.csv"):
        run(lab.suite(detectors=["knn"]), lab.folder)
    assert (lab.folder / "table.csv").read_text() == "mine"


def test_a_report_never_outlives_its_results(lab, fits, blank_figures):
    run(lab.suite(detectors=["knn"]), lab.out, report=True)
    run(lab.suite(detectors=["lof"]), lab.out)
    assert "lof ranks first" in (lab.out / "report.html").read_text()


def test_rows_shared_by_training_and_test_are_counted(lab, fits):
    rng = np.random.default_rng(0)
    normal = np.repeat(rng.random((5, 3)), 40, axis=0)
    X = np.vstack([normal, normal[:3], rng.random((7, 3)) + 2])
    np.savez(lab.folder / "rows.npz", X=X, y=np.arange(len(X)) >= 200)
    scenarios = {"rows": {"file": "rows.npz", "normal": [False]}}
    runs = run(lab.suite(detectors=["ocsvm"], scenarios=scenarios), lab.out).runs
    assert set(zip(runs.normal_duplicates, runs.anomalous_duplicates, strict=True)) == {(40, 3)}


def test_the_winner_of_a_comparison_has_its_parameters(lab, fits):
    detectors = {"bad": {"detector": "ocsvm", "params": {"gamma": 5e4}}}
    detectors["good"] = {"detector": "knn", "grid": {"n_neighbors": [120, 2]}}
    results = run(lab.suite(detectors=detectors, metric="roc_auc"), lab.out)
    (best,), (bad,) = winning_configs(results, None), winning_configs(results, "bad")
    assert (best.detector, best.params) == ("knn", {"n_neighbors": 2})
    assert (bad.detector, bad.params) == ("ocsvm", {"gamma": 5e4})


def test_a_pyod_detector_ranks_rows_as_its_scikit_learn_twin_does(lab, fits):
    pytest.importorskip("pyod")
    twins = ["pyod.models.ocsvm.OCSVM", "sklearn.svm.OneClassSVM"]
    suite = lab.suite(detectors={name: {"params": {"gamma": 0.1}} for name in twins})
    means = Ranking.of(run(suite, lab.out), "roc_auc").mean.iloc[0]
    assert means[twins[0]] == pytest.approx(means[twins[1]])
    assert means[twins[0]] > 0.5


def test_a_setting_overrides_a_grid_a_scenarios_own_value_and_a_sweep(lab, fits, monkeypatch):
    monkeypatch.chdir(lab.folder)
    detectors = {
        "near": {"detector": "knn", "grid": {"n_neighbors": [1, 2]}},
        "far": {"detector": "knn", "scenarios": {"3-8": {"n_neighbors": 9}}},
        "lof": None,
    }
    suite = lab.suite(detectors=detectors, sweep={"lof.n_neighbors": [4, 5]}, repeats=1)
    results = run(suite, params={"knn.n_neighbors": 3, "lof.n_neighbors": 7})
    assert [config.params["n_neighbors"] for config in results.record.configs] == [3, 3, 7]
    assert results.folder.name == "custom"
    for name in ("table.md", "table.tex"):
        assert "Changed from the suite: near." in (results.folder / name).read_text("utf-8")
    assert results.suite().detectors["lof"].params == {"n_neighbors": 7}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("n_neighbors=3", "DETECTOR.PARAMETER=VALUE"),
        ("knn.n_neighbors", "NAME=VALUE"),
        ("kn.n_neighbors=3", "no detector in this run called 'kn'; did you mean 'knn'"),
        ("knn.n_neighbours=3", "did you mean 'n_neighbors'"),
    ],
)
def test_a_bad_setting_is_named(lab, setting, message):
    done = lab.occbench("run", lab.suite(detectors=["knn"]), "--set", setting)
    assert (done.returncode, message in done.stderr) == (1, True)


def test_a_folder_from_before_a_metric_was_added_opens_without_it(lab, fits, blank_figures):
    results = run(lab.suite(detectors=["knn", "lof"]), lab.out, report=False)
    results.runs.drop(columns="accuracy").to_csv(lab.out / "runs.csv", index=False)
    older = Results.load(lab.out)
    assert older.runs["accuracy"].isna().all()
    assert Ranking.of(older).table() == Ranking.of(results).table()
    assert write_report(older).exists()
    with pytest.raises(ValueError, match="does not record accuracy"):
        Ranking.of(older, "accuracy")
