"""Other papers' protocols: splits, preparation, thresholds, metrics and sweeps."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.preprocessing import MinMaxScaler

from occbench import Results, register_metric, run
from occbench.benchmarks import metrics
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.datasets.preprocessing import Preprocessor, Recipe
from occbench.detectors import create, register


@pytest.fixture
def calls(lab):
    """Register a detector called spy, and list the rows that it is fitted to."""
    seen = []

    @register("spy")
    class Spy(BaseEstimator):
        def __init__(self, power=2):
            self.power = power

        def fit(self, X):
            seen.append(X)
            self.mean_, self.loss_curve_ = X.mean(axis=0), [3, 2, self.power]
            return self

        def score_samples(self, X):
            return -(np.abs(X - self.mean_) ** self.power).sum(axis=1)

    return seen


def ready_split(path, seed=0):
    rng = np.random.default_rng(seed)
    train, test = rng.normal(5, [1, 20, 3], size=(2, 200, 3))
    labels = rng.random(200) < 0.2
    test[labels] += [2, 0, 4]
    np.savez(path, train=train, test=test, test_labels=labels.astype(int))
    return train, test, labels


def test_an_official_split_with_steps_is_what_scikit_learn_gives(lab, fits, calls):
    train, test, labels = ready_split(lab.folder / "rows.npz")
    suite = {
        "repeats": 2,
        "threshold": "test-share",
        "prepare": ["min-max", {"pca": 2}],
        "scenarios": {"rows": {"file": str(lab.folder / "rows.npz")}},
        "detectors": ["spy"],
    }
    runs = run(suite, lab.out).runs
    scaler = MinMaxScaler().fit(train)
    distances = (PCA(2).fit(scaler.transform(train)).transform(scaler.transform(test)) ** 2).sum(1)
    flagged = distances >= np.sort(distances)[-labels.sum()]
    assert runs.roc_auc.tolist() == pytest.approx([sk.roc_auc_score(labels, distances)] * 2)
    assert runs.f1.tolist() == pytest.approx([sk.f1_score(labels, flagged)] * 2)
    assert runs.n_flagged.tolist() == [labels.sum()] * 2


def test_the_best_threshold_is_the_best_of_all_cuts(lab, fits, calls):
    results = run(lab.suite(detectors=["spy"], threshold="best", metric="f1", repeats=1), lab.out)
    raw, row = results.scores(), results.runs.iloc[0]
    by_cut = [(raw.is_anomalous, raw.anomaly_score >= cut) for cut in raw.anomaly_score]
    assert row.f1 == row.best_f1 == pytest.approx(max(sk.f1_score(*pair) for pair in by_cut))
    best_macro = max(sk.f1_score(*pair, average="macro") for pair in by_cut)
    assert row.best_macro_f1 == pytest.approx(best_macro)
    assert row.f1 == pytest.approx(sk.f1_score(raw.is_anomalous, raw.is_flagged))


@pytest.mark.parametrize("rule", ["best", "test-share"])
def test_no_model_can_have_a_threshold_that_uses_test_labels(rule):
    with pytest.raises(ValueError, match="looks at test labels"):
        create("knn", threshold=rule).fit(np.eye(5))


def test_contrast_and_then_one_range_for_all_pixels():
    recipe = Recipe(("contrast", "min-max"), image_shape=(2, 2))
    preprocessor, rows = Preprocessor.fit(np.array([[0.0, 0, 0, 4], [1, 1, 3, 3]]), recipe)
    # Contrast gives -2/3, -2/3, -2/3, 2 and -1, -1, 1, 1, so the range is -1 to 2.
    assert rows == pytest.approx(np.array([[1, 1, 1, 9], [0, 0, 6, 6]]) / 9)
    assert preprocessor.transform(np.full((1, 4), 7.0)) == pytest.approx(1 / 3)


def test_a_detectors_steps_replace_the_scenarios_which_replace_the_suites(lab, fits, calls):
    scenario = {"dataset": "digits", "normal": [3], "anomalous": [8]}
    scenarios = {"plain": scenario, "own": scenario | {"prepare": {"pca": 3}}}
    detectors = {"spy": None, "narrow": {"detector": "spy", "prepare": [{"pca": 2}]}}
    run(
        lab.suite(scenarios=scenarios, detectors=detectors, prepare=[{"pca": 5}], repeats=1),
        lab.out,
    )
    assert sorted(X.shape[1] for X in calls) == [2, 3, 5]


def test_training_and_calibration_rows_are_counted_apart(lab, fits, calls):
    runs = run(lab.suite(detectors=["spy"], max_train_rows=100, threshold=0.1), lab.out).runs
    assert {len(X) for X in calls} == set(runs.n_train) == {100}
    assert set(runs.n_calibration) == {25}


def test_a_fixed_split_gives_a_detector_without_randomness_no_spread(lab, fits, calls):
    ready_split(lab.folder / "rows.npz")
    scenarios = {"rows": {"file": "rows.npz"}}
    suite = lab.suite(detectors=["spy"], scenarios=scenarios, threshold=0.1, max_train_rows=80)
    assert run(suite, lab.out).runs[["macro_f1", "roc_auc"]].nunique().tolist() == [1, 1]


@pytest.mark.parametrize(
    ("split", "message"), [("official", "no official test part"), ("grouped", "under group")]
)
def test_a_split_that_the_data_cannot_give_is_refused(lab, fits, split, message):
    with pytest.raises(ValueError, match=f"3-8: .*{message}"):
        run(lab.suite(detectors=["knn"], split=split), lab.out)


def test_a_pattern_gives_a_scenario_for_each_file_and_the_record_names_no_local_folder(
    lab, fits, calls, monkeypatch, tmp_path_factory
):
    (data := tmp_path_factory.mktemp("data") / "odd").mkdir()
    monkeypatch.setenv("OCCBENCH_DATA", str(data.parent))
    for seed, name in enumerate(["a", "b"]):
        ready_split(data / f"{name}.npz", seed)
    suite = lab.suite(detectors=["spy"], scenarios={"odd": {"file": "odd/*.npz"}}, repeats=1)
    assert list(run(suite, lab.out).runs.scenario) == ["odd-a", "odd-b"]
    assert data.parent.name not in (lab.out / "run.json").read_text()
    assert Results.load(lab.out).suite().scenarios["odd-b"].file == [data / "b.npz"]
    assert list(load_suite(suite).with_options(scenarios=["*-b"]).scenarios) == ["odd-b"]


def test_a_sweep_has_a_column_for_each_axis(lab, fits, calls):
    sweep = {"train_rows": [20, 60], "spy.power": [1, 2.5], "contamination": [0, 0.2]}
    results = run(lab.suite(detectors=["spy", "knn"], sweep=sweep, repeats=2), lab.out)
    runs = pd.read_csv(lab.out / "runs.csv")
    assert set(runs.scenario) == {"3-8"}
    assert runs.groupby([*sweep, "detector"]).size().tolist() == [2] * 16
    assert runs.true_contamination.tolist() == pytest.approx(runs.contamination.tolist())
    assert (runs.n_train * (1 - runs.contamination)).tolist() == pytest.approx(runs.train_rows)
    assert runs.n_test.nunique() == 1
    assert sum(fit[0].detector == "knn" for fit in fits) == 2 * 2 * 2  # Not one for each power.

    loaded = Results.load(lab.out)
    pd.testing.assert_frame_equal(loaded.runs, results.runs)
    part = loaded.at({"train_rows": 60, "spy.power": 2.5, "contamination": 0})
    assert (len(part.runs), part.record.configs[0].loss_curve) == (4, [3, 2, 2.5])


def test_a_metric_of_the_users_own_ranks_selects_and_is_read_back_without_it(
    lab, fits, calls, monkeypatch
):
    monkeypatch.setattr(metrics, "_registered", {})
    register_metric("mcc", needs_threshold=True)(sk.matthews_corrcoef)
    with pytest.raises(ValueError, match="has a column 'status' already"):
        register_metric("status")
    register_metric("auc")(sk.roc_auc_score)
    results = run(lab.suite(detectors={"spy": {"grid": {"power": [1, 9]}}}, metric="mcc"), lab.out)
    raw = results.scores(repeat=1)
    assert results.runs.mcc[1] == sk.matthews_corrcoef(raw.is_anomalous, raw.is_flagged)
    assert results.runs.auc.tolist() == pytest.approx(results.runs.roc_auc.tolist())
    metrics._registered.clear()
    assert Results.load(lab.out).runs.mcc.equals(results.runs.mcc)


def test_the_losing_candidates_are_kept(lab, fits, calls):
    run(lab.suite(detectors={"spy": {"grid": {"power": [1, 2, 30]}}}, metric="roc_auc"), lab.out)
    results = Results.load(lab.out)
    first = results.candidates[results.candidates["round"] == 1]
    assert sorted(json.loads(text)["power"] for text in first.params) == [1, 2, 30]
    assert (first.kept.tolist(), first.figure.is_monotonic_decreasing) == ([1, 1, 0], True)


def test_the_record_has_every_parameter_and_a_suite_that_runs_the_same_trials(lab, fits):
    parent = lab.suite("parent.yaml", detectors={"ocsvm": {"params": {"nu": 0.3}}})
    (child := lab.folder / "child.yaml").write_text("extends: parent.yaml\nseed: 4\n")
    first = run(child, lab.out)
    parent.unlink()
    assert first.record.configs[0].all_params.items() >= {"nu": 0.3, "gamma": "scale"}.items()
    again = run(Results.load(lab.out).suite(), lab.folder / "again")
    assert again.runs.trial.equals(first.runs.trial)


def test_the_datas_own_mix_weighs_the_classes(lab, fits, calls):
    results = run(lab.suite(detectors=["spy"], mix="data", repeats=1), lab.out)
    raw = results.scores()
    weights = np.where(raw.is_anomalous, 1, 183 / 37)
    expected = sk.precision_score(raw.is_anomalous, raw.is_flagged, sample_weight=weights)
    assert results.runs.precision[0] == pytest.approx(expected)


@pytest.mark.parametrize(("within", "repeats"), [(0.5, 3), (1e-9, 5)])
def test_repeats_stop_once_the_intervals_are_narrow(lab, fits, calls, within, repeats):
    # No sample of anomalies keeps this metric's interval wide.
    suite = lab.suite(detectors=["spy"], repeats=5, stop_within=within, metric="false_alarm_rate")
    results = run(suite, lab.out)
    assert (len(fits), results.repeats) == (repeats, repeats)
    assert Results.load(lab.out).record.stopped_early == (repeats < 5)
